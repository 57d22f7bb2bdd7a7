"""Telling whether a place in a storage still holds the row that was once sampled from it."""

import dataclasses

import numpy as np
import torch
from numpy.typing import NDArray

from ..._overrides import Guarded

Integers = NDArray[np.int64]


@dataclasses.dataclass
class ConditionalUpdateResult(Guarded):
    """For each row given to `update_if_present`, whether it was written, and whether its version kept it out."""

    updated: torch.Tensor
    version_rejected: torch.Tensor | None = None

    @property
    def updated_count(self) -> int:
        return int(self.updated.sum())

    @property
    def version_rejected_count(self) -> int:
        return 0 if self.version_rejected is None else int(self.version_rejected.sum())

    @property
    def stale_count(self) -> int:
        return len(self.updated) - self.updated_count - self.version_rejected_count


class Generations:
    """How often each step's place has been written, less one."""

    def __init__(self, counts: Integers) -> None:
        self.counts = counts

    def advance(self, steps: Integers) -> None:
        if (missing := int(steps.max(initial=-1)) + 1 - len(self.counts)) > 0:
            self.counts = np.append(self.counts, np.full(max(missing, len(self.counts)), -1))
        np.add.at(self.counts, steps, 1)

    def retire(self) -> None:
        """Every row is gone."""
        self.counts[self.counts >= 0] += 1

    def of(self, steps: Integers) -> Integers:
        is_known = (steps >= 0) & (steps < len(self.counts))
        found = np.full(steps.shape, -1)
        found[is_known] = self.counts[steps[is_known]]
        return found


def newest(rows: Integers, versions: NDArray[np.generic], eligible: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which of the eligible updates has its row's highest version; of equals, the last."""
    order = np.flatnonzero(eligible)
    order = order[np.lexsort((versions[order], rows[order]))]
    wins = np.zeros(len(rows), bool)
    wins[order[np.diff(rows[order], append=-1) != 0]] = True
    return wins
