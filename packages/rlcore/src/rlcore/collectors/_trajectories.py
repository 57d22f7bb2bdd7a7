"""Trajectory ids. They are given out in one place, so that they are unique across workers and the same in every run."""

from collections.abc import Sequence
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]


class Numbering:
    """The id of the trajectory that each env of each worker is in, and the number of ids given out so far."""

    def __init__(self, batch_sizes: Sequence[Sequence[int]]) -> None:
        self._current = [np.zeros(tuple(size), np.int64) for size in batch_sizes]
        self.resume(0)

    def resume(self, count: int) -> None:
        """Give every env a new id, from `count` on."""
        self.count = count
        for worker in range(len(self._current)):
            self.restart(worker)

    def restart(self, worker: int, mask: Array | None = None) -> None:
        """Give new ids to a worker's envs, or to those in `mask`."""
        current = self._current[worker]
        chosen = np.ones(current.shape, bool) if mask is None else mask
        first, self.count = self.count, self.count + int(chosen.sum())
        current[chosen] = np.arange(first, self.count)

    def under_way(self) -> set[int]:
        return {name for current in self._current for name in current.ravel().tolist()}

    def advance(self, worker: int, ended: Array) -> Array:
        """The ids of a batch's steps, given the steps that ended a trajectory. Time is the last dimension."""
        current = self._current[worker]
        by_time = ended.reshape(-1, ended.shape[-1]).T
        # Ids only grow, so the running maximum of the ids given out is the id in force.
        given = np.where(by_time, self.count - 1 + by_time.cumsum().reshape(by_time.shape), 0)
        ids = np.maximum.accumulate(np.concatenate([current.reshape(1, -1), given]))
        self.count += int(by_time.sum())
        current[...] = ids[-1].reshape(current.shape)
        return np.ascontiguousarray(ids[:-1].T).reshape(ended.shape)
