"""Whatever TorchRL uses of a class that we share, rlcore either uses too or refuses to have changed."""

import inspect
import tomllib

import pytest

from rlcore._overrides import Guarded

from . import walk
from .examples import EXAMPLES, library
from .test_surface import PAIRS

#: Methods that TorchRL calls at work, and that rlcore need not.
NOT_CALLED = {
    # rlcore calls them while it builds the object, where TorchRL waits for the first use.
    *("make_value_estimator", "set_keys"),
    # They only answer a question, or keep TorchRL's own books.
    *("keys", "named_parameters", "parameters", "ndimension", "reset_parent"),
    # TorchRL builds a spec anew to change its shape, and its constructor calls this. rlcore copies the spec.
    "update_mask",
}
#: Attributes that TorchRL reads at work, and that rlcore does not read under that name in the examples.
NOT_READ = {
    # They are views of something else, which rlcore reads directly. Setting one changes that, or is an error.
    *("action_key", "action_keys", "action_spec", "done_keys"),
    *("done_keys_groups", "full_state_spec", "input_spec", "observation_spec"),
    *("output_spec", "reset_keys", "reward_key", "reward_keys", "reward_spec"),
    *("state_spec", "container", "parent", "storage", "spec"),
    *("alpha", "domain", "nvec", "space", "probs", "root_dist"),
    *("in_keys", "in_keys_inv", "default_keys", "default_value_estimator"),
    *("actor_network_params", "critic_network_params", "max_log_alpha"),
    *("min_log_alpha", "target_entropy_buffer"),
    # rlcore reads them only where they matter.
    *("enable_inv_on_reset", "existsok", "functional", "padding_value", "priority_key", "separate_losses"),
    *("is_init_key", "out_keys", "_cursor", "group_key"),
    # They are properties, whose setters change what rlcore reads.
    *("end_key", "end_keys", "init_key", "truncated_key"),
}


def test_the_table_of_ignored_members_is_complete():
    assert tomllib.loads(walk.TABLE.read_text()) == walk.table(), "Run python -m tests.peers.walk"
    assert [name for name in walk.table() if not issubclass(PAIRS[name][0], Guarded)] == []


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.parametrize("where", ["subclass", "instance"])
def test_a_method_that_torchrl_calls_is_called(name, where):
    instance, _ = EXAMPLES[name](library("rlcore"))
    methods = {each for each in walk.used_at_work(name) if inspect.isroutine(getattr(instance, each, None))}
    assert [each for each in sorted(methods - NOT_CALLED) if not walk.is_called(name, each, where)] == []


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_attribute_that_torchrl_reads_is_read(name):
    instance, _ = EXAMPLES[name](library("rlcore"))
    shared = walk.used_at_work(name) & walk.members_of(name)
    attributes = {each for each in shared if not inspect.isroutine(getattr(instance, each, None))}
    assert attributes - walk.watched(name, "rlcore") - NOT_READ - walk.HARMLESS <= {*walk.FIXED.get(name, ())}


@pytest.mark.parametrize("name", EXAMPLES)
def test_what_rlcore_lacks_is_refused_by_name(name):
    instance, _ = EXAMPLES[name](library("rlcore"))
    for member in walk.unused(name):
        with pytest.raises(NotImplementedError, match=member):
            setattr(instance, member, lambda *_: None)
        subclass = type("Mine", (type(instance),), {member: lambda *_: None, "__module__": __name__})
        with pytest.raises(NotImplementedError, match=member):
            subclass.__init__(object.__new__(subclass))
