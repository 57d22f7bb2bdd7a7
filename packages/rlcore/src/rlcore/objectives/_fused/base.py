"""What a fused loss is, and what all of them share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]
from torch import Tensor

Array = NDArray[Any]
#: Some of a batch's rows.
Rows = slice | NDArray[np.int64]


class Part(NamedTuple):
    """The terms of a loss that train one network."""

    terms: Sequence[str]
    weights: Sequence[Tensor]
    #: Given a factor for each term, the gradients of their weighted sum.
    pullback: Callable[..., list[Array]]
    #: The other weights that the pullback reads.
    constants: Sequence[Tensor] = ()


class Evaluation(NamedTuple):
    parts: list[Part]
    #: Works out the loss's entries, which an update does not need.
    entries: Callable[[], dict[str, Any]]
    #: Works out each row's priority, for a loss that writes them.
    priorities: Callable[[], Array] | None = None


class FusedLoss(ABC):
    """A loss's settings and a copy of a batch, with views of the weights. It is of use until a setting changes."""

    @property
    @abstractmethod
    def weights(self) -> list[Tensor]:
        """All that it trains, in the order of an evaluation's parts."""

    @abstractmethod
    def evaluate(self, rows: Rows) -> Evaluation:
        """The loss of these rows under the present weights. Call it, and its results, `in_numpy`."""


@dataclass(frozen=True)
class Outcomes:
    """Each step's reward, and the factor of the next state's value."""

    reward: Array
    is_terminated: Array
    gamma: float

    def target(self, rows: Rows, next_value: Array) -> Array:
        """As `td0_return_estimate`."""
        target: Array = self.reward[rows] + self.gamma * np.where(self.is_terminated[rows], 0, next_value)
        return target


def distance(difference: Array, name: str) -> Array:
    """As `distance_loss`."""
    size: Array = np.abs(difference)
    if name == "smooth_l1":
        return np.where(size < 1, size * size / 2, size - 0.5)
    return size if name == "l1" else size * size


def distance_slope(difference: Array, name: str) -> Array:
    if name == "smooth_l1":
        return difference.clip(-1, 1)
    return np.sign(difference) if name == "l1" else 2 * difference


@cache
def _blas_libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def in_numpy() -> Iterator[None]:
    """Overflow passes in silence, as in torch. NumPy's threads stay asleep, or they would compete with torch's."""
    threaded = [(library, count) for library in _blas_libraries() if (count := library.num_threads) != 1]
    for library, _ in threaded:  # The controller's own `limit` takes as long as a small network does.
        library.set_num_threads(1)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        for library, count in threaded:
            library.set_num_threads(count)
