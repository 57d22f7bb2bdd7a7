"""What every sampler does, and the two that give all rows the same chance."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray

from ..._errors import refuse
from ..._overrides import Guarded, Snapshot, snapshot_methods
from ._checkpoint import CheckpointError, ring_of
from ._columns import CPU, Rows
from ._ring import Index, Ring
from ._tree import kernels
from .storages import Storage

#: What a sampler is told of a write. The built-in ones read the ring instead, so the buffer skips theirs.
WRITE_HOOKS = ("add", "extend", "mark_update", "update_priority")

Info = dict[Any, torch.Tensor]
State = dict[str, Any]  # JSON values and one-dimensional NumPy arrays.


@snapshot_methods(WRITE_HOOKS)
class Sampler(Guarded, ABC):
    """Chooses rows. A subclass needs only `sample`, which the buffer calls under its lock and never when empty."""

    _rng: torch.Generator | None = None
    _original_methods: ClassVar[Snapshot]
    ran_out = False
    _scratch: tuple[NDArray[Any], torch.Tensor] | None = None

    @abstractmethod
    def sample(self, storage: Storage, batch_size: int) -> tuple[Index, Info]:
        """The index of a batch, and entries to go with it."""

    def add(self, index: Any) -> None:
        """Called with the index that the buffer's `add` has written."""

    def extend(self, index: torch.Tensor) -> None:
        """Called with the indices that the buffer's `extend` has written."""

    def mark_update(self, index: Any, *, storage: Storage | None = None) -> None:
        """Called with the indices of rows that have been written or replaced, before `add` or `extend`."""

    def update_priority(self, index: Any, priority: Any, *, storage: Storage | None = None) -> None:
        """Called with the priorities that the buffer is given."""

    def state_dict(self) -> dict[str, Any]:
        """What the sampler needs to carry on. If you override this and `load_state_dict`, the buffer calls both."""
        return {}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Carry on from a `state_dict`."""

    def _empty(self) -> None:
        """Called when the buffer has been emptied."""

    def _state(self, storage: Storage) -> State:
        """What a checkpoint must hold to carry on from here."""
        return {}

    def _restorer(self, state: State, length: int) -> Callable[[Ring], None]:
        """Check a saved state for `length` rows, and return what puts it in place once the storage is loaded."""
        if "priorities" in state:
            raise CheckpointError(
                f"The checkpoint holds priorities, which {self} would lose. Load it into a prioritized buffer."
            )
        return lambda ring: None

    def _fractions(self, count: int) -> NDArray[np.float64]:
        """Uniform numbers from 0 up to 1, which the next call overwrites."""
        generator = self._rng
        if generator is not None and generator.device != CPU:
            return torch.rand(count, dtype=torch.float64, generator=generator, device=generator.device).cpu().numpy()
        array, tensor = self._scratch_for(count, np.float64)
        tensor.uniform_(generator=generator)
        return array

    def _scratch_for(self, count: int, dtype: type) -> tuple[NDArray[Any], torch.Tensor]:
        """An array and a tensor that share their memory, for torch to draw into. A sampler uses one dtype."""
        if self._scratch is None or len(self._scratch[0]) != count:
            array: NDArray[Any] = np.empty(count, dtype)
            with torch.inference_mode(False):
                self._scratch = array, torch.from_numpy(array)
        return self._scratch

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_scratch": None}  # Copies of the array and the tensor would not share their memory.

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class RowSampler(Sampler):
    """A sampler that works on row numbers in an array. Unless `sample` is overridden, buffers take those directly."""

    def sample(self, storage: Storage, batch_size: int) -> tuple[Index, Info]:
        rows, info = self._choose(storage, batch_size)
        return ring_of(storage).unravel(torch.from_numpy(rows)), info

    @abstractmethod
    def _choose(self, storage: Storage, batch_size: int) -> tuple[Rows, Info]: ...


class RandomSampler(RowSampler):
    """Draws rows uniformly, with replacement."""

    def __init__(self, *, replacement: bool = True) -> None:
        refuse("RandomSampler", **{"replacement=False (use SamplerWithoutReplacement)": not replacement})

    def _choose(self, storage: Storage, batch_size: int) -> tuple[Rows, Info]:
        ring, generator = ring_of(storage), self._rng
        if not ring.lanes and (generator is None or generator.device == CPU):
            array, tensor = self._scratch_for(batch_size, np.int64)
            tensor.random_(ring.length, generator=generator)
            return array.copy(), {}
        device = CPU if generator is None else generator.device
        index = [torch.randint(size, (batch_size,), generator=generator, device=device).cpu() for size in storage.shape]
        return ring.ravel(tuple(index)).numpy(), {}


class SamplerWithoutReplacement(RowSampler):
    """Passes over all rows, again and again. A pass starts anew when the number of rows changes.

    The rows are shuffled as they are drawn, so no sample pays for a permutation of the whole buffer.

    Args:
        drop_last: Whether to leave out a pass's last batch if it is short.
        shuffle: False gives the rows in the order of their indices.
    """

    def __init__(self, drop_last: bool = False, shuffle: bool = True) -> None:
        self.drop_last, self.shuffle = drop_last, shuffle
        self._order = np.empty(0, np.int64)
        self._length = self._drawn = 0
        self._resets: int | None = 0  # None after a load, to go on with whatever rows the storage then has.

    def _catch_up(self, ring: Ring) -> None:
        length = ring.length
        if self._resets is None:
            self._resets = ring.resets
        if ring.resets != self._resets or length < self._length:
            self._order, self._length, self._resets = np.empty(0, np.int64), 0, ring.resets
        if length != self._length:
            if length > len(self._order):
                room = np.arange(len(self._order), min(2 * length, ring.max_size), dtype=np.int64)
                self._order = np.concatenate([self._order, room])
            self._length, self._drawn = length, 0

    def _choose(self, storage: Storage, batch_size: int) -> tuple[Rows, Info]:
        ring = ring_of(storage)
        if self.drop_last and batch_size > ring.length:
            raise ValueError(
                f"A batch of {batch_size} cannot be drawn from {ring.length} rows without repeating one. "
                "Add rows, ask for fewer, or set drop_last=False."
            )
        self._catch_up(ring)
        if self.drop_last and self._drawn + batch_size > self._length:
            self._drawn = 0
        start, stop = self._drawn, min(self._drawn + batch_size, self._length)
        if self.shuffle:
            kernels().shuffle_next(self._order, start, self._length, self._fractions(stop - start))
        rows = self._order[start:stop].copy() if self.shuffle else np.arange(start, stop, dtype=np.int64)
        self.ran_out = self._length - stop < (batch_size if self.drop_last else 1)
        self._drawn = 0 if self.ran_out else stop
        return rows, {}

    def state_dict(self) -> dict[str, Any]:
        return {"order": torch.tensor(self._order[: self._length], device="cpu"), "drawn": self._drawn}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self._order, self._drawn = state_dict["order"].numpy(force=True).copy(), int(state_dict["drawn"])
        self._length, self._resets = len(self._order), None

    def _state(self, storage: Storage) -> State:
        self._catch_up(ring_of(storage))
        return {"order": self._order[: self._length], "drawn": self._drawn if self._length else 0}

    def _restorer(self, state: State, length: int) -> Callable[[Ring], None]:
        if "order" not in state:
            return super()._restorer(state, length)
        order, drawn = state["order"], int(state["drawn"])
        in_range = len(order) == length and ((order >= 0) & (order < length)).all()
        if not (in_range and np.bincount(order).all() and 0 <= drawn < max(length, 1)):
            raise ValueError("the sampler's order does not fit the rows")

        def restore(ring: Ring) -> None:
            self._order, self._length, self._drawn, self._resets = order, length, drawn, ring.resets

        return restore
