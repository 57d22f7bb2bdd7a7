"""What goes with a loss: the names of value estimators, distances, and the updaters of target copies."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from typing import Any

from torch import nn
from torch.optim import Optimizer

from ._terms import distance_loss
from ._updaters import HardUpdate, SoftUpdate, TargetNetUpdater
from ._weights import constant, install, weights_of

__all__ = [
    "HardUpdate",
    "SoftUpdate",
    "TargetNetUpdater",
    "ValueEstimators",
    "default_value_kwargs",
    "distance_loss",
    "group_optimizers",
    "hold_out_net",
]


class ValueEstimators(Enum):
    """The estimators that `make_value_estimator` can build."""

    TD0 = "Bootstrapped TD (1-step return)"
    TD1 = "TD(1) (infinity-step return)"
    TDLambda = "TD(lambda)"
    GAE = "Generalized advantage estimate"


def default_value_kwargs(value_type: ValueEstimators) -> dict[str, Any]:
    """The arguments that a loss gives this estimator unless told otherwise."""
    if not isinstance(value_type, ValueEstimators):
        choices = ", ".join(map(str, ValueEstimators))
        raise NotImplementedError(f"rlcore has no value estimator {value_type!r}. Use one of {choices}.")
    has_lambda = value_type in (ValueEstimators.TDLambda, ValueEstimators.GAE)
    return {"gamma": 0.99, **({"lmbda": 0.95} if has_lambda else {}), "differentiable": True}


@contextmanager
def hold_out_net(network: nn.Module) -> Iterator[None]:
    """Within this block, gradients pass through the network to its inputs, and never reach its weights."""
    own = install(network, constant(weights_of(network)))
    try:
        yield
    finally:
        install(network, own)


def group_optimizers(*optimizers: Optimizer | None) -> Optimizer:
    """One optimiser with the parameter groups, and any state, of these, which are of one class. None is skipped."""
    given = [each for each in optimizers if each is not None]
    if len(kinds := {type(each) for each in given}) != 1:
        names = sorted(kind.__name__ for kind in kinds)
        raise ValueError(f"group_optimizers got the classes {names}. Give optimisers of exactly one class.")
    grouped: Optimizer = kinds.pop()([group for each in given for group in each.param_groups])  # type: ignore[call-arg]
    for each in given:
        grouped.state.update(each.state)
    return grouped
