"""Specs of several choices and of other objects, masks, entries that are None, and stacks of specs."""

import pytest
import torch
from gymnasium.spaces import MultiDiscrete
from tensordict import NonTensorData, NonTensorStack

from rlcore.data import (
    Binary,
    Bounded,
    Categorical,
    Composite,
    MultiCategorical,
    MultiOneHot,
    NonTensor,
    OneHot,
    Unbounded,
)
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


def test_specs_with_other_options_stack_apart(device):
    members = [Categorical(n, device=device) for n in (2, 9)]
    stacked = torch.stack(members).expand(3, 2)
    assert stacked.is_in(stacked.rand([20]))
    assert stacked.project(torch.full((3, 2), 20, device=device)).tolist() == [[1, 8]] * 3
    assert [stacked[2, 0], stacked[0, 1]] == members
    assert stacked[:, 1] == members[1].expand(3)


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
def test_specs_of_other_lengths_give_nested_tensors():
    stacked = torch.stack([Unbounded(2), Unbounded(5)])
    assert stacked.shape == (2, -1)
    assert [len(row) for row in stacked.zero().unbind()] == [2, 5]
    assert stacked[1] == Unbounded(5)


def test_composites_with_other_keys_stack_lazily():
    members = [Composite(both=Unbounded(), group={name: Categorical(3)}) for name in "ab"]
    stacked = torch.stack(members)
    value = stacked.rand([4])
    assert stacked.keys(True, True) == ["both"]
    assert [set(value[0, index]["group"].keys()) for index in range(2)] == [{"a"}, {"b"}]
    assert stacked.is_in(value)
    assert not stacked.is_in(value.select("both"))
    assert list(stacked.clone().unbind(0)) == members


@pytest.mark.parametrize("other", [Categorical(2, (1,)), Unbounded(()), Composite()])
def test_specs_with_other_dimensions_or_dtypes_do_not_stack(other):
    with pytest.raises(RuntimeError, match="Cannot stack"):
        torch.stack([Categorical(2), other])


#: Each has five options in all.
CHOICES = {
    "index": lambda **options: Categorical(5, (2,), **options),
    "one-hot": lambda **options: OneHot(5, (2, 5), **options),
    "indices": lambda **options: MultiCategorical([2, 3], (2, 2), **options),
    "one-hots": lambda **options: MultiOneHot([2, 3], (2, 5), **options),
}


@pytest.mark.parametrize("name", CHOICES)
def test_a_mask_rules_options_out(name, device):
    mask = torch.tensor([[1, 0, 0, 1, 1], [0, 1, 1, 0, 0]], dtype=torch.bool, device=device)
    spec, free = CHOICES[name](device=device, mask=mask), CHOICES[name](device=device)
    for values in (spec.rand([60]), spec.project(free.rand([60]))):
        assert spec.to_one_hot(values).any(0).equal(mask)
        assert spec.is_in(values)
    assert not spec.is_in(free.enumerate())
    assert spec[1].mask.equal(mask[1])
    assert spec != free


@pytest.mark.parametrize("name", CHOICES)
def test_every_value_is_listed_once(name):
    spec = CHOICES[name]()
    values = spec.enumerate()
    assert len(values.long().unique(dim=0)) == len(values) == spec.cardinality()
    assert spec.is_in(values)
    assert len(Composite(a=spec, b=Binary(2)).enumerate()) == 4 * len(values)


def test_an_envs_random_actions_follow_its_mask():
    env = GymWrapper(Toy(), categorical_action_encoding=True)
    env.rollout(2)
    env.action_spec.update_mask(torch.tensor([True, False, True]))
    assert set(env.rollout(40, break_when_any_done=False)["action"].tolist()) == {0, 2}
    assert env.all_actions()["action"].tolist() == [0, 2]


def test_a_locked_composite_refuses_changes():
    spec = Composite(a={"b": Unbounded()}).lock_()
    with pytest.raises(RuntimeError, match="locked"):
        spec["a", "c"] = Unbounded()
    with pytest.raises(RuntimeError, match="locked"):
        del spec["a"]
    assert spec.clone().separates(("a", "b")).keys(True, True) == [("a", "b")]
    assert spec.unlock_().set(("a", "c"), Unbounded()).keys(True, True) == [("a", "b"), ("a", "c")]


def test_a_composites_new_shape_reaches_those_inside_it():
    spec = Composite(a={"b": Unbounded((3, 1))})
    spec.shape = (3,)
    assert spec.rand()["a"].shape == (3,)
    with pytest.raises(ValueError, match="does not start with"):
        spec.shape = (4,)


def test_flags_can_be_bounded():
    spec = Bounded([False, True], [True, True], dtype=torch.bool)
    assert spec.rand([40]).all(0).tolist() == [False, True]
    assert spec.project(torch.tensor([False, False])).tolist() == [False, True]


def test_each_place_can_hold_an_object_of_its_own():
    value = NonTensor((2, 3), example_data="a", feature_dims=1).zero()
    value[0] = NonTensor((3,), example_data="b").zero()
    assert value.tolist() == [["b"] * 3, ["a"] * 3]


def test_one_object_spans_the_feature_dimensions():
    value = NonTensor((3, 4), example_data="text", feature_dims=1).zero([2])
    assert value.shape == (2, 3, 4)
    assert isinstance(value[0], NonTensorStack)
    assert isinstance(value[0, 0], NonTensorData)
    assert value[1, 2].data == "text"


def unlike_composites():
    first = Composite(shared=Unbounded(1), lidar=Unbounded(2), arm={"angle": Unbounded(1), "grip": Unbounded(1)})
    second = Composite(shared=Unbounded(1), arm={"angle": Unbounded(1)})
    return torch.stack([first, second, second.clone()])


def test_a_stack_of_unlike_composites_is_as_long_as_its_values():
    spec = unlike_composites()
    assert len(spec) == len(spec.rand()) == 3


@pytest.mark.parametrize("key", ["shared", "lidar", ("arm", "grip")])
def test_an_entry_is_deleted_from_the_members_that_have_it(key):
    spec = unlike_composites()
    others = set(spec[0].keys(True, True)) - {key}
    del spec[key]
    assert set(spec[0].keys(True, True)) == others
    with pytest.raises(KeyError):
        del spec[key]
