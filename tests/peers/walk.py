"""Finding the members of a class that a library itself uses, from the names in its methods and by watching it run.

`python -m tests.peers.walk` writes rlcore's `_ignored.toml` from what it finds.
"""

import contextlib
import dis
import inspect
import itertools
import sys
import textwrap
import types
from functools import cache
from pathlib import Path

import rlcore
from rlcore._overrides import Guarded, _Guard

from .examples import EXAMPLES, library
from .test_surface import CLASSES, PAIRS

READS = ("LOAD_ATTR", "LOAD_METHOD")
TABLE = Path(rlcore.__file__).with_name("_ignored.toml")

#: Members whose value changes no result in TorchRL, so that a user may have them freely.
HARMLESS = {
    # They choose how something is computed, or only describe the class.
    *("cache_values", "daemon", "deactivate_vmap", "no_cuda_sync"),
    *("non_blocking", "recurrent_backend", "vectorized", "vmap_randomness"),
    *("SEP", "SPEC_HANDLED_FUNCTIONS", "SUPPORTED_VALUE_ESTIMATORS", "TARGET_NET_WARNING"),
    *("available_envs", "git_url", "lib", "libname"),
    # They are TorchRL's own bookkeeping.
    *("counter", "initialized", "is_locked", "is_spec_locked", "locked", "validated"),
    # Only a network's constructor reads them.
    *("activate_last_layer", "activation_class", "aggregator_class"),
    *("aggregator_kwargs", "bias_last_layer", "dropout"),
    *("layer_class", "norm_class", "single_bias_last_layer", "squeeze_output"),
}
#: `Transform.set_container` refuses these, because they matter only in an env.
REFUSED_IN_AN_ENV = {"transform_env_batch_size", "transform_env_device", "transform_fake_tensordict"}
#: Hooks that TorchRL calls on a simulator's wrapper, where its example would need dm_control.
READERS = {"read_action", "read_done", "read_obs", "read_reward"}
#: Attributes that rlcore reads only while it builds the object.
FIXED = {
    "Collector": ["env"],
    "MultiAsyncCollector": ["frames_per_batch", "policy"],
    "MultiSyncCollector": ["frames_per_batch", "policy"],
    "RayCollector": ["frames_per_batch", "policy"],
    **{name: ["num_qvalue_nets"] for name in ("CQLLoss", "IQLLoss", "SACLoss", "TD3Loss", "DiscreteSACLoss")},
}


def functions_of(member):
    if isinstance(member, property):
        return [part for part in (member.fget, member.fset) if part]
    member = inspect.unwrap(getattr(member, "__func__", member))
    return [member] if isinstance(member, types.FunctionType) else []


def own_members(cls):
    package = cls.__module__.partition(".")[0]
    bases = [base for base in cls.__mro__ if base.__module__.startswith(package)]
    return [(name, member) for base in bases for name, member in vars(base).items() if not isinstance(member, _Guard)]


@cache
def touched(code, operations):
    """The attributes of `self` or `cls` that some code reads, or writes."""
    found = {
        second.argval
        for first, second in itertools.pairwise(dis.get_instructions(code))
        if first.argval in ("self", "cls") and second.opname in operations
    }
    inner = [touched(each, operations) for each in code.co_consts if isinstance(each, types.CodeType)]
    return found.union(*inner)


@cache
def names_in(cls, operations, without=()):
    members = [member for name, member in own_members(cls) if name not in without]
    return {
        name for each in members for function in functions_of(each) for name in touched(function.__code__, operations)
    }


def is_method(cls, name):
    return bool(functions_of(inspect.getattr_static(cls, name, None)))


def relied_on(cls):
    """The methods that the class calls on itself, and the public attributes that it reads after it is built."""
    members = {name for name, _ in own_members(cls)}
    methods = {name for name in names_in(cls, READS) & members if is_method(cls, name)}
    attributes = names_in(cls, READS, ("__init__", "__repr__")) & (members | names_in(cls, ("STORE_ATTR",)))
    return {name for name in methods | {name for name in attributes if name[0] != "_"} if not name.startswith("__")}


@contextlib.contextmanager
def recast(instance, **members):
    """Make the instance one of a user's subclass, which has these members."""
    cls = type(instance)
    object.__setattr__(instance, "__class__", type(cls)(cls.__name__, (cls,), {"__module__": __name__, **members}))
    try:
        yield
    finally:
        object.__setattr__(instance, "__class__", cls)


@cache
def watched(name, package):
    """The names that a library looks up on its example of a class, while that does its work."""
    instance, work = EXAMPLES[name](library(package))
    seen, cls = set(), type(instance)

    def look_up(self, attribute):
        if not sys._getframe(1).f_globals["__name__"].startswith("tests."):
            seen.add(attribute)
        return cls.__getattribute__(self, attribute)

    with recast(instance, __getattribute__=look_up):
        work()
    return {each for each in seen if not each.startswith("__")}


def is_called(name, method, where):
    """Whether rlcore calls a method that is replaced on its example of a class, or in a subclass."""
    instance, work = EXAMPLES[name](library("rlcore"))
    original, calls = getattr(instance, method), []

    def replacement(*arguments, **options):
        calls.append(method)
        return original(*arguments, **options)

    if where == "instance":
        setattr(instance, method, replacement)
        work()
    else:
        with recast(instance, **{method: lambda _, *arguments, **options: replacement(*arguments, **options)}):
            work()
    return bool(calls)


def used_at_work(name):
    """The methods and public attributes of TorchRL's own that it uses on its example of a class."""
    if name not in EXAMPLES:
        return set()
    theirs = PAIRS[name][1]
    members = {member for member, _ in own_members(theirs)} | names_in(theirs, ("STORE_ATTR",))
    return {member for member in watched(name, "torchrl") & members if member[0] != "_" or is_method(theirs, member)}


def descendants(cls):
    """rlcore's own subclasses. A guard on their base would stand in the way of their attributes."""
    children = [child for child in type.__subclasses__(cls) if child.__module__.startswith("rlcore.")]
    return [each for child in children for each in (child, *descendants(child))]


@cache
def members_of(name):
    """All that rlcore's class and its instances have."""
    ours = PAIRS[name][0]
    found = {member for cls in (ours, *descendants(ours)) for member in names_in(cls, ("STORE_ATTR",))}
    for base in ours.__mro__:
        found |= {member for member, value in vars(base).items() if not isinstance(value, _Guard)}
        found |= vars(base).get("__annotations__", {}).keys()
    if name in EXAMPLES:
        instance = EXAMPLES[name](library("rlcore"))[0]
        for member in dir(instance):
            with contextlib.suppress(AttributeError, NotImplementedError):
                getattr(instance, member)
                found.add(member)
    return found


@cache
def unused(name):
    """What TorchRL relies on and rlcore lacks.

    A public method that TorchRL does not call in ordinary work is left out. It belongs to a feature that rlcore refuses
    anyway, and a user may have written it for their own callers.
    """
    theirs = PAIRS[name][1]
    named = {each for each in relied_on(theirs) if each[0] == "_" or not inspect.isroutine(getattr(theirs, each, None))}
    needed = named | used_at_work(name) | READERS.intersection(dir(theirs))
    missing = needed - members_of(name) - HARMLESS - REFUSED_IN_AN_ENV
    return {member for member in missing if not member.endswith("_network_params")}


def table():
    """For each class, the names that it adds to those of its bases."""
    found = {}
    for name in sorted(CLASSES):
        bases = [base.__name__ for base in PAIRS[name][0].__mro__[1:] if base.__name__ in CLASSES]
        own = unused(name).difference(*map(unused, bases))
        lists = {"unused": sorted(own), "fixed": FIXED.get(name)}
        if lists := {kind: names for kind, names in lists.items() if names}:
            found[name] = lists
    return found


def remove_guards():
    """Those of the present table would refuse the attributes that rlcore has gained since it was written."""
    for cls in descendants(Guarded):
        for name in [name for name, member in vars(cls).items() if isinstance(member, _Guard)]:
            delattr(cls, name)


def write_table():
    lines = [
        "# The members of TorchRL's classes that rlcore lacks (unused), or reads only to build an object (fixed).",
        "# `_overrides.py` refuses a change to one. `python -m tests.peers.walk` writes this file.",
    ]
    for name, lists in table().items():
        lines += ["", f"[{name}]"]
        for kind, names in lists.items():
            quoted = " ".join(f'"{each}",' for each in names)
            lines += [f"{kind} = [", *textwrap.wrap(quoted, 120, initial_indent="    ", subsequent_indent="    "), "]"]
    TABLE.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    remove_guards()
    write_table()
