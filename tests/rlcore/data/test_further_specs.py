"""Specs of several choices and of other objects, entries that are None, and stacks of specs."""

import pytest
import torch
from gymnasium.spaces import MultiDiscrete

from rlcore.data import Bounded, Categorical, Composite, MultiCategorical, MultiOneHot, NonTensor, Unbounded
from rlcore.envs import GymWrapper, check_env_specs

from ..support import Counter, Toy


def test_several_choices_convert_both_ways(device):
    spec = MultiCategorical([2, 3], device=device)
    index = torch.tensor([1, 2], device=device)
    one_hot = spec.to_one_hot(index)
    assert one_hot.tolist() == [False, True, False, False, True]
    assert MultiOneHot([2, 3], device=device).to_categorical(one_hot).equal(index)
    assert spec.project(index + 5).equal(index)
    assert spec.is_in(spec.rand([50]))
    assert not spec.is_in(index + 1)


@pytest.mark.parametrize("indexed", [False, True])
def test_gymnasiums_multi_discrete(indexed):
    env = GymWrapper(
        Toy(MultiDiscrete([2, 5]), MultiDiscrete([3, 4], start=[1, -2])), categorical_action_encoding=indexed
    )
    check_env_specs(env)
    assert env.rollout(1)["action"].shape == (1, 2 if indexed else 7)


def test_text_has_a_spec():
    spec = Composite(note=NonTensor((), example_data="hello"))
    assert spec.rand()["note"] == "hello"
    assert not spec["note"].is_in(torch.ones(1))


def test_an_entry_that_is_none_is_named_and_never_drawn():
    spec = Composite(a=Unbounded(), b=None).expand(2).clone()
    assert (spec.keys(), spec["b"], "b" in spec) == (["a", "b"], None, True)
    assert list(spec.rand().keys()) == ["a"]
    assert spec.is_in(spec.project(spec.zero()))


def test_an_env_passes_over_entries_that_are_none():
    env = Counter()
    env.full_action_spec["unused"] = None
    check_env_specs(env)
    assert env.action_keys == ["action"]


def test_specs_stack_with_their_own_bounds():
    parts = [Composite(a=Bounded(0, high, (3,)), b={"c": Categorical(4)}, d=None) for high in (1, 2)]
    stacked = torch.stack(parts)
    assert stacked["a"].high.tolist() == [[1] * 3, [2] * 3]
    assert list(stacked.unbind(0)) == parts
    assert torch.stack([part["a"] for part in parts], -1).shape == (3, 2)


@pytest.mark.parametrize("other", [Categorical(3), Categorical(2, (1,)), Unbounded(())])
def test_unlike_specs_do_not_stack(other):
    with pytest.raises(NotImplementedError, match="stacks only"):
        torch.stack([Categorical(2), other])
