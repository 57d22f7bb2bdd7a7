"""The fast path of a recipe: several updates to a call, with no TensorDict or graph for any of them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from tensordict import TensorDictBase

from .._overrides import is_unmodified, snapshot
from .._private_api.torch_state import has_global_hooks, has_gradient_hooks
from .._tensordicts import build
from ..objectives import SoftUpdate
from ..objectives._fused.autograd import tensors_of
from ..objectives._fused.base import Array, FusedLoss, Rows, in_numpy
from ..objectives._fused.ppo import FusedPPO
from ..objectives._fused.sac import FusedSAC
from ..objectives._loss import Loss
from ._optimizer import FlatAdam

_LOSS_CALL = snapshot(Loss, ["forward"])
_ADAM_STEP = snapshot(FlatAdam, ["step"])
_SOFT_STEP = snapshot(SoftUpdate, ["step", "_move"])
_UPDATES_BEFORE_COMPILING = 2_000
_FEWEST_UPDATES_TO_COMPILE = 10_000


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


def repays_compiling(done: int, steps: int, planned_steps: int) -> bool:
    """The compiled update takes as long to load as it saves in some 2,000 updates, and many runs stop sooner."""
    return done >= _UPDATES_BEFORE_COMPILING and planned_steps * done >= _FEWEST_UPDATES_TO_COMPILE * steps


def revisit(fused: FusedLoss, minibatches: list[Array], optimizer: FlatAdam, *, may_compile: bool) -> TensorDictBase:
    """Take a step on each of these choices of rows."""
    if may_compile and isinstance(fused, FusedPPO):
        from ._compiled import ppo

        if ppo.suits(fused, minibatches):
            ppo.descend(fused, minibatches[:-1], optimizer)
            minibatches = minibatches[-1:]  # The last is left, for its losses.
    return descend(fused, minibatches, optimizer)


def replay(
    fused: FusedLoss, count: int, rows: int, optimizer: FlatAdam, updater: SoftUpdate, *, may_compile: bool
) -> TensorDictBase:
    """Take a step on each of `count` runs of `rows` rows, and move the targets after each."""
    if may_compile and isinstance(fused, FusedSAC) and is_unmodified(updater, _SOFT_STEP):
        from ._compiled import sac

        if sac.suits(fused, rows):
            return _as_losses(sac.descend(fused, count, rows, optimizer, 1 - updater.eps))
    minibatches = [slice(number * rows, (number + 1) * rows) for number in range(count)]
    return descend(fused, minibatches, optimizer, updater.step)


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
        return _as_losses(evaluation.entries())


def _as_losses(entries: Mapping[str, Any]) -> TensorDictBase:
    return build(tensors_of(entries), torch.Size())
