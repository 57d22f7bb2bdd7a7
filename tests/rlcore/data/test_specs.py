import math
import pickle

import numpy as np
import pytest
import torch
from tensordict import TensorDict

from rlcore.data import Binary, Bounded, Categorical, Composite, OneHot, Unbounded

LEAVES = [
    Bounded(-1, torch.tensor([1.0, 2.0, 3.0])),
    Bounded(-1, 1, 6, dtype=torch.float64),
    Bounded(-3, 4, (2, 2), dtype=torch.int64),
    Bounded(250, 255, 2, dtype=torch.uint8),
    Bounded([-math.inf, 0, -math.inf, -3.4e38], [math.inf, math.inf, -5, 3.4e38]),
    Unbounded(3),
    Unbounded(3, dtype=torch.int32),
    Categorical(4),
    Categorical(2, (1,), dtype=torch.bool),
    OneHot(3),
    OneHot(3, (2, 3), dtype=torch.int64),
    Binary(4),
]
each_leaf = pytest.mark.parametrize("spec", LEAVES, ids=repr)


def tree():
    return Composite({("arm", "angle"): Bounded(0, torch.tensor([[1.0], [2.0]]))}, mode=OneHot(3, (2, 3)), shape=[2])


@each_leaf
def test_draws_are_inside_the_spec_and_survive_projection_and_numpy(spec):
    drawn = spec.rand([50])

    assert (drawn.shape, drawn.dtype) == ((50, *spec.shape), spec.dtype)
    assert spec.is_in(drawn)
    assert drawn.isfinite().all()
    assert len(drawn.unique(dim=0)) > 1
    assert torch.equal(spec.project(drawn), drawn)
    assert torch.equal(spec.encode(spec.to_numpy(drawn)), drawn)


@pytest.mark.parametrize("spec", [spec for spec in LEAVES if spec._draws_in_blocks()], ids=repr)
def test_a_block_of_draws_equals_the_draws_one_by_one(spec):
    torch.manual_seed(0)
    block = spec.rand([300])
    torch.manual_seed(0)
    assert torch.equal(block, torch.stack([spec.rand() for _ in range(300)]))


@each_leaf
def test_a_spec_equals_its_copies_and_no_other(spec):
    assert spec == spec.clone() == pickle.loads(pickle.dumps(spec)) == spec.expand(2, *spec.shape)[1]
    assert [other == spec for other in LEAVES].count(True) == 1


@pytest.mark.parametrize("spec", [*LEAVES, tree()], ids=lambda spec: type(spec).__name__)
def test_values_are_made_on_the_specs_device(spec, device):
    moved = spec.to(device).expand(4, *spec.shape)
    for value in (moved.rand(), moved.zero(), moved.one([2]), moved.project(moved.rand())):
        tensors = value.values(True, True) if isinstance(spec, Composite) else [value]
        assert {tensor.device.type for tensor in tensors} == {device.type}
    assert spec.device in (None, torch.device("cpu"))


def test_integer_draws_reach_both_bounds():
    assert Bounded(-1, 2, 1, dtype=torch.int64).rand([500]).unique().tolist() == [-1, 0, 1, 2]


@pytest.mark.parametrize(
    ("spec", "outside", "nearest"),
    [
        (Bounded(0, 1, 2), [-1.0, 0.5], [0.0, 0.5]),
        (Categorical(3, 2), [5, -1], [2, 0]),
        (OneHot(3, dtype=torch.float32), [0.1, 0.7, 0.2], [0.0, 1.0, 0.0]),
        (Binary(2, dtype=torch.int64), [2, -1], [1, 0]),
    ],
)
def test_a_value_outside_is_projected_to_the_nearest(spec, outside, nearest):
    assert not spec.is_in(torch.tensor(outside))
    assert spec.project(torch.tensor(outside)).tolist() == nearest


@pytest.mark.parametrize("value", [torch.zeros(3), torch.zeros(2).double(), torch.tensor([0, math.nan]), None])
def test_a_wrong_shape_or_dtype_or_nan_is_not_inside(value):
    assert value not in Bounded(0, 1, 2)


def test_bounds_follow_a_change_of_shape():
    high = torch.arange(1.0, 7.0).reshape(2, 3)
    spec = Bounded(0, high)

    assert torch.equal(spec[:, 1:].high, high[:, 1:])
    assert torch.equal(spec.reshape(3, 2).space.high, high.reshape(3, 2))
    assert torch.equal(spec.unsqueeze(0).squeeze().unbind(1)[2].high, high[:, 2])


def test_a_composite_nests_and_lists_its_keys():
    spec = tree()

    assert spec.keys(True, True) == [("arm", "angle"), "mode"]
    assert spec["arm"].shape == (2,)
    assert ("arm", "angle") in spec
    assert spec.is_in(spec.rand([5]))
    assert not spec.is_in(spec.rand().exclude("mode"))
    assert spec[1]["arm", "angle"] == Bounded(0, 2, 1)
    assert spec.expand(4, 2).zero()["mode"].shape == (4, 2, 3)


def test_editing_a_clone_leaves_the_original_alone():
    spec = tree()
    edited = spec.clone().update({"arm": {"load": Unbounded(2)}})
    del edited["mode"]

    assert edited.keys(True, True) == [("arm", "angle"), ("arm", "load")]
    assert spec == tree()


def test_a_composite_encodes_a_dict():
    encoded = Composite(a=OneHot(2), b={"c": Unbounded(1)}).encode({"a": 1, "b": {"c": np.float64(3)}})
    assert (encoded == TensorDict(a=torch.tensor([False, True]), b={"c": torch.tensor([3.0])})).all()


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Bounded(0, 1), ValueError, "Pass shape"),
        (lambda: Bounded(1, 0, 1), ValueError, "low is above its high"),
        (lambda: Bounded([0, 0], 1, 3), ValueError, "do not fit"),
        (lambda: Unbounded((-1, 2)), NotImplementedError, "dynamic shape"),
        (lambda: Categorical(0), ValueError, "at least 1"),
        (lambda: Categorical(2, mask=torch.ones(2)), ValueError, "Give one of torch.bool"),
        (lambda: OneHot(3, (3, 2)), ValueError, "must end in n=3"),
        (lambda: OneHot(3).encode(3), ValueError, "indices from 0 to 2"),
        (lambda: Composite(a=Unbounded(3), shape=[2]), ValueError, r"spec.expand\(2, 3\)"),
        (lambda: Composite(a=3), TypeError, "Give a spec"),
        (lambda: tree()["leg"], KeyError, "Its keys are"),
    ],
)
def test_a_mistake_gets_advice(make, error, message):
    with pytest.raises(error, match=message):
        make()
