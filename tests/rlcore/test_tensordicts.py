import pickle

import pytest
import torch
from tensordict import LazyStackedTensorDict, TensorDict

from rlcore import _tensordicts
from rlcore._private_api import tensordicts

from .support import assert_same


def test_the_installed_tensordict_has_the_layout_that_the_fast_constructors_need():
    assert tensordicts.USE_PRIVATE


@pytest.mark.usefixtures("tensordict_api")
def test_a_built_tensordict_behaves_like_any_other():
    leaves = [(("a",), torch.ones(2)), (("b", "c"), torch.zeros(2, 3))]
    built = _tensordicts.nest(leaves, torch.Size([2]), torch.device("cpu"))
    expected = TensorDict(dict(leaves), [2], device="cpu")

    assert_same(built, expected)
    assert_same(pickle.loads(pickle.dumps(built))[1], expected[1])
    with pytest.raises(RuntimeError, match="lock"):
        built.lock_().set("d", torch.ones(2))


@pytest.mark.usefixtures("tensordict_api")
@pytest.mark.parametrize("dim", [0, 1])
def test_stack_equals_torch_stack(dim):
    items = [TensorDict({"a": torch.rand(2), "b": {"c": torch.rand(2, 3)}}, [2]) for _ in range(3)]
    assert_same(_tensordicts.stack(items, dim), torch.stack(items, dim))


@pytest.mark.parametrize("other", [{"a": torch.ones(3)}, {"b": torch.ones(2)}])
def test_items_that_differ_are_stacked_lazily(other):
    stacked = _tensordicts.stack([TensorDict(a=torch.ones(2)), TensorDict(other)], 0)

    assert isinstance(stacked, LazyStackedTensorDict)
    assert_same(stacked[1], TensorDict(other))
