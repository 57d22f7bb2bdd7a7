"""The fast path of a recipe: several updates to a call, with no TensorDict or graph for any of them."""

from collections.abc import Callable, Iterable

import torch
from tensordict import TensorDict, TensorDictBase

from .._overrides import is_unmodified, snapshot
from .._private_api.torch_state import has_global_hooks, has_gradient_hooks
from ..objectives._fused.autograd import tensors_of
from ..objectives._fused.base import FusedLoss, Rows, in_numpy
from ..objectives._loss import Loss
from ._optimizer import FlatAdam

_LOSS_CALL = snapshot(Loss, ["forward"])
_ADAM_STEP = snapshot(FlatAdam, ["step"])


def fuse(loss: object, optimizers: list[FlatAdam], steps: TensorDictBase, rows: int) -> FusedLoss | None:
    """The loss in NumPy, if one optimizer trains exactly its weights, and nothing waits to see it called."""
    if not isinstance(loss, Loss) or not is_unmodified(loss, _LOSS_CALL) or has_global_hooks():
        return None
    if len(optimizers) != 1 or not is_unmodified(optimizers[0], _ADAM_STEP) or not torch.is_grad_enabled():
        return None
    fused, trained = loss._fused(steps, rows), optimizers[0].parameters
    if fused is None or set(trained) != set(fused.weights) or any(map(has_gradient_hooks, trained)):
        return None
    return fused


def descend(
    fused: FusedLoss, minibatches: Iterable[Rows], optimizer: FlatAdam, then: Callable[[], None] | None = None
) -> TensorDictBase:
    """Take a step on each minibatch, as `Recipe.descend` would, and return the last one's losses."""
    places = {weight: place for place, weight in enumerate(fused.weights)}
    order = [places[parameter] for parameter in optimizer.parameters]
    with in_numpy():
        for rows in minibatches:
            evaluation = fused.evaluate(rows)
            gradients = [each for part in evaluation.parts for each in part.pullback(*[1.0] * len(part.terms))]
            optimizer.step_with([gradients[place] for place in order])
            if then is not None:
                then()
        return TensorDict(tensors_of(evaluation))
