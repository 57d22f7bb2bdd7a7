"""Discrete actions in a loss: how they are encoded, and the value of the one that was taken."""

from torch import Tensor

from .._tensordicts import NestedKey
from ..data import Categorical, Composite, OneHot
from ._batch import Batch


def encoding_of(owner: str, space: object) -> str:
    if isinstance(space, Composite) and len(leaves := list(space.values(True, True))) == 1:
        space = leaves[0]
    if isinstance(space, OneHot) or space in ("one_hot", "one-hot"):
        return "one_hot"
    if isinstance(space, Categorical) or space == "categorical":
        return "categorical"
    if space is None:
        raise ValueError(f'{owner} cannot tell how actions are encoded. Pass action_space="one-hot" or "categorical".')
    raise NotImplementedError(f'{owner} does not support the action space {space!r}. Use "one-hot" or "categorical".')


def value_of_choice(batch: Batch, key: NestedKey, values: Tensor, action: Tensor, encoding: str) -> Tensor:
    """The value, `[*batch]`, of each step's action among `values`, `[*batch, actions]`."""
    is_one_hot = encoding == "one_hot"
    shapes = [values.shape] if is_one_hot else [values.shape[:-1], (*values.shape[:-1], 1)]
    if not any(action.shape == shape for shape in shapes):
        batch.action(key, shapes[0])  # type: ignore[arg-type]
    if is_one_hot:
        return (values * action).sum(-1)
    return values.gather(-1, action.long().reshape(shapes[1])).squeeze(-1)
