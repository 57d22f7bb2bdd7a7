"""The value of the discrete action that was taken."""

from torch import Tensor

from .._tensordicts import NestedKey
from ._batch import Batch


def value_of_choice(
    batch: Batch, key: NestedKey, values: Tensor, action: Tensor, encoding: str, leading: int = 0
) -> Tensor:
    """The value, `[*batch]`, of each step's action among `values`, `[*batch, actions]`.

    Both may have `leading` more dimensions in front. The values of an action's several parts add up.
    """
    shape, is_index = values.shape[leading:], encoding == "categorical"
    shapes = [shape[:-1], (*shape[:-1], 1)] if is_index else [shape]
    if not any(action.shape == each for each in shapes):
        batch.action(key, shapes[0])  # type: ignore[arg-type]
    if not is_index:
        return (values * action).sum(-1)
    return values.gather(-1, action.long().reshape(shapes[1]).expand(*values.shape[:-1], 1)).squeeze(-1)
