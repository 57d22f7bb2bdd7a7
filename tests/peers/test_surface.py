"""rlcore's public names, members and arguments are TorchRL's, so that nothing else becomes public by accident."""

import importlib
import inspect
import pkgutil
import re

import pytest

import rlcore
from rlcore._overrides import _Guard

# Those that docs/how-to/move-from-torchrl.md lists.
OUR_NAMES = {
    "rlcore.collectors.MultiSyncDataCollector",
    "rlcore.collectors.MultiaSyncDataCollector",
    "rlcore.collectors.SyncDataCollector",
    "rlcore.data.Sampler",
    "rlcore.objectives.REDQLoss_deprecated",
}
OUR_POSITIONS = {"TD0Estimator.value_estimate": ["time_dim"]}
# TorchRL's is its `_call` under another name, so it alone of the transforms says `next_tensordict`.
NOT_COMPARED = {"CatTensors.forward"}
# TorchRL's says `indices` in this class, and `index` in its base and its subclass.
NOT_COMPARED |= {"LazyTensorStorage.get"}
# TorchRL's says `dict` in this class, and `dict_or_spec` in `Composite`.
NOT_COMPARED |= {"StackedComposite.update"}


def twin(module):
    return importlib.import_module(module.__name__.replace("rlcore", "torchrl"))


MODULES = [
    importlib.import_module(found.name)
    for found in pkgutil.walk_packages(rlcore.__path__, "rlcore.")
    if "._" not in found.name.removesuffix("._utils") and not found.name.startswith("rlcore.recipes")
]
EXPORTS = [(module, name) for module in MODULES for name in getattr(module, "__all__", ())]
PAIRS = {
    ours.__name__: (ours, getattr(twin(module), name))
    for module, name in EXPORTS
    if hasattr(twin(module), name) and (ours := getattr(module, name)).__module__.startswith("rlcore.")
}
CLASSES = [name for name, (ours, _) in PAIRS.items() if inspect.isclass(ours)]


def own_members(cls):
    """The public members that rlcore's classes define, rather than torch's or tensordict's."""
    bases = [base for base in cls.__mro__ if base.__module__.startswith("rlcore.")]
    return {
        name
        for base in bases
        for name, member in vars(base).items()
        if name[0] != "_" and not isinstance(member, _Guard)
    }


def is_at_home(cls):
    return f"class {cls.__name__}" in inspect.getsource(inspect.getmodule(cls))


def has(cls, name):
    """Whether a class of TorchRL's has this member, or gives it to its instances."""
    bases = [base for base in cls.__mro__ if base.__module__.startswith("torchrl.")]
    # Some classes claim another module than the one that defines them, so their constructors are read instead.
    sources = (inspect.getsource(base if is_at_home(base) else base.__init__) for base in bases)
    return hasattr(cls, name) or any(re.search(rf"self\.{name}\b|^    {name}:", text, re.M) for text in sources)


def routines(name):
    ours, theirs = PAIRS[name]
    if not inspect.isclass(ours):
        yield name, ours, theirs
        return
    for member in sorted(own_members(ours) | {"__init__"}):
        pair = getattr(ours, member), getattr(theirs, member, None)
        if all(map(inspect.isfunction, pair)) and f"{name}.{member}" not in NOT_COMPARED:
            yield f"{name}.{member}", *pair


def positions(function):
    """The names of the positional parameters, and whether more may follow."""
    parameters = inspect.signature(function).parameters.values()
    names = [each.name for each in parameters if each.kind < each.VAR_POSITIONAL]
    return names, any(each.kind is each.VAR_POSITIONAL for each in parameters)


def plain_defaults(function):
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in parameters if isinstance(each.default, int | float | str | None)}


def test_each_name_is_at_torchrls_path():
    assert {f"{module.__name__}.{name}" for module, name in EXPORTS if not hasattr(twin(module), name)} == OUR_NAMES


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_has_no_member_that_torchrls_lacks(name):
    ours, theirs = PAIRS[name]
    assert {member for member in own_members(ours) if not has(theirs, member)} == set()


@pytest.mark.parametrize("name", PAIRS)
def test_arguments_have_torchrls_order_and_defaults(name):
    for label, ours, theirs in routines(name):
        (our_names, _), (their_names, is_open) = positions(ours), positions(theirs)
        shared = min(len(our_names), len(their_names))
        assert our_names[:shared] == their_names[:shared], label
        assert is_open or our_names[shared:] == OUR_POSITIONS.get(label, []), label
        our_defaults, their_defaults = plain_defaults(ours), plain_defaults(theirs)
        for parameter in our_defaults.keys() & their_defaults.keys():
            assert our_defaults[parameter] == their_defaults[parameter], (label, parameter)
