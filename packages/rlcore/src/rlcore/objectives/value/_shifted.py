"""Valuing states and next states in one call, since most next states are the following step's state.

Each row of T steps is laid out in T + budget slots. A truncated episode's final state takes a slot of its own, and
moves the later steps along. Steps that this moves past the end are not valid. The shapes never depend on the data.
"""

import torch
from torch import Tensor


class Slots:
    """`is_truncated` has the batch's shape, whose dimension `time` counts the steps."""

    def __init__(self, is_truncated: Tensor, time: int, budget: int) -> None:
        self._time, self._ndim = time, is_truncated.ndim
        extra = is_truncated.movedim(time, -1).long()
        *lead, length = extra.shape
        steps, size = torch.arange(length, device=extra.device).expand_as(extra), length + budget
        own = steps + extra.cumsum(-1) - extra
        self.valid = (own + 1 < size).movedim(-1, time)
        self._own, self._next = own.clamp_max(size - 1), (own + 1).clamp_max(size - 1)
        # What each slot holds: a step's state, or from `length` on its next state. One more slot takes the overflow.
        sources = steps.new_zeros(*lead, size + 1).scatter(-1, (own + 1).clamp_max(size), steps + length)
        self._sources = sources.scatter(-1, own.clamp_max(size), steps)[..., :size]
        self.shape = self._sources.shape

    def lay_out(self, now: Tensor, after: Tensor) -> Tensor:
        """An entry of the states and of the next states, in slots, with time as the last batch dimension."""
        last = self._ndim - 1
        return _pick(torch.cat([now.movedim(self._time, last), after.movedim(self._time, last)], last), self._sources)

    def read(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """The states' values and the next states', from those of the slots."""
        last = self._ndim - 1
        return _pick(values, self._own).movedim(last, self._time), _pick(values, self._next).movedim(last, self._time)


def _pick(rows: Tensor, index: Tensor) -> Tensor:
    """`gather` along the last of the index's dimensions, which copies each step's features as one block."""
    last = index.ndim - 1
    starts = torch.arange(index.shape[:-1].numel(), device=index.device).reshape(*index.shape[:-1], 1)
    picked = rows.flatten(0, last).index_select(0, (index + starts * rows.shape[last]).flatten())
    return picked.reshape(*index.shape, *rows.shape[index.ndim :])
