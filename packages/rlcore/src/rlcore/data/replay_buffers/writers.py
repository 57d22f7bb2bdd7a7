"""Writers, which decide where in a storage each new row goes."""

import heapq
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from tensordict import TensorDictBase, is_tensor_collection

from ..._overrides import Guarded, is_unmodified, snapshot
from ..._tensordicts import NestedKey
from . import _arguments, _layout
from ._checkpoint import ring_of
from ._prioritized import REDUCTIONS
from .storages import WRITING, Storage

__all__ = [
    "ImmutableDatasetWriter",
    "RoundRobinWriter",
    "TensorDictMaxValueWriter",
    "TensorDictRoundRobinWriter",
    "Writer",
]

_REDUCTIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {**REDUCTIONS, "sum": lambda values: values.sum(-1)}


class Writer(Guarded, ABC):
    """A subclass writes with `self._storage.set(index, data)`. The buffer calls it under its lock."""

    _storage: Storage
    tracks_generations = False

    def __init__(self, compilable: bool = False) -> None:
        """`compilable` is needless: a buffer compiles its own writes, and runs a writer's outside the graph."""

    def register_storage(self, storage: Storage) -> None:
        self._storage = storage

    @abstractmethod
    def add(self, data: Any) -> Any:
        """Write one row, and return its index, or None if it was not kept."""

    @abstractmethod
    def extend(self, data: Any) -> torch.Tensor:
        """Write a batch, and return each row's index, or -1 where it was not kept."""

    def generations_of(self, index: Any) -> torch.Tensor:
        """How often the place of each of these steps has been written before. It is -1 where that is not known."""
        steps = _arguments.cpu_tensor(index[0] if isinstance(index, tuple) else index, torch.int64)
        if not self.tracks_generations:
            return torch.full_like(steps, -1)
        ring = ring_of(self._storage)
        steps = steps[..., 0] if ring.ndim > 1 and steps.ndim > 1 and not isinstance(index, tuple) else steps
        with ring.lock:
            ring.track_generations()
            assert ring.generations is not None
            return torch.from_numpy(ring.generations.of(steps.numpy()))

    def state_dict(self) -> dict[str, Any]:
        """The built-in writers find their place in the storage. If you override this, the buffer saves it too."""
        return {}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Carry on from a `state_dict`."""

    def _empty(self, empty_write_count: bool = True) -> None:
        """Called when the buffer has been emptied."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class RoundRobinWriter(Writer):
    """Writes over the oldest rows. Unless a method is overridden, the buffer does that itself.

    With `track_generations`, samples come with an "index_generation", which `update_if_present` takes.
    """

    def __init__(self, compilable: bool = False, *, track_generations: bool = False) -> None:
        self.tracks_generations = track_generations

    def register_storage(self, storage: Storage) -> None:
        super().register_storage(storage)
        if self.tracks_generations:
            ring_of(storage).track_generations()

    def write_at(self, index: Any, data: Any) -> Any:
        """Replace these rows. The next new row still goes where it would have."""
        ring = ring_of(self._storage)
        with ring.lock:
            self._storage.set(index, data)
            ring.renew(ring.locate(index, 0, ring.length, ring.shape).numpy())
        return index

    @property
    def _cursor(self) -> int:
        """The next step to be written. It is private in TorchRL, but its scripts read it."""
        ring = ring_of(self._storage)
        return ring.written % ring.capacity

    def add(self, data: Any) -> Any:
        return int(self._append([data], is_step=True))

    def extend(self, data: Any) -> torch.Tensor:
        return self._append(data)

    def _append(self, data: Any, is_step: bool = False) -> torch.Tensor:
        ring = ring_of(self._storage)
        with ring.lock:
            if is_unmodified(self._storage, WRITING):
                return torch.from_numpy(ring.append(*self._storage._stage(data)))
            count = len(data) if isinstance(data, list) else _layout.leading(data, 1, 0)[0]
            end = ring.written + count
            index = torch.arange(ring.written, end, device="cpu") % ring.capacity
            self._storage.set(*((int(index), data[0]) if is_step else (index, data)))
            if ring.length != min(end, ring.capacity):
                raise NotImplementedError(
                    f"{type(self._storage).__name__}.set kept the rows to itself, where rlcore's samplers cannot "
                    "find them. Pass them on to super().set."
                )
            ring.written = end
            ring.renew(index.numpy()[np.arange(end - count, end) >= ring.capacity])
            return index


class TensorDictRoundRobinWriter(RoundRobinWriter):
    """The `RoundRobinWriter` of a `TensorDictReplayBuffer`."""


class ImmutableDatasetWriter(Writer):
    """Refuses every write."""

    def add(self, data: Any) -> Any:
        return self.extend([data])

    def extend(self, data: Any) -> torch.Tensor:
        raise RuntimeError("This buffer's writer allows no writes. Give the buffer another writer.")


class TensorDictMaxValueWriter(Writer):
    """Keeps the rows that rank highest. Once the storage is full, a better row replaces the worst.

    Args:
        rank_key: The entry to rank by; `("next", "reward")` by default.
        reduction: How a row's several values become one: "sum", "max", "min", "mean" or "median".
    """

    def __init__(self, rank_key: NestedKey | None = None, reduction: str = "sum", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if reduction not in _REDUCTIONS:
            raise ValueError(f"reduction is {reduction!r}. Use one of {', '.join(_REDUCTIONS)}.")
        self._rank_key, self._reduction = rank_key or ("next", "reward"), reduction
        #: Each row's rank and index, worst first, and the state of the storage that they describe.
        self._heap: list[tuple[float, int]] = []
        self._seen: tuple[int, int] | None = None

    def add(self, data: TensorDictBase) -> int | None:
        index = int(self._keep_best(_rankable(data).unsqueeze(0)))
        return None if index < 0 else index

    def extend(self, data: Any) -> torch.Tensor:
        return self._keep_best(_rankable(torch.stack(data) if isinstance(data, list) else data))

    def get_insert_index(self, data: TensorDictBase) -> int | None:
        """Where this row is to be written, or None if it ranks too low. The place counts as taken from now on."""
        self._catch_up()
        return self._claim(self._ranks(data.unsqueeze(0))[0])

    def _ranks(self, data: Any) -> list[float]:
        values = data[self._rank_key].detach().reshape(len(data), -1).double()
        if values.isnan().any():
            raise ValueError(f"{self._rank_key!r} holds a NaN, so nothing was written. Give every row a rank.")
        return _REDUCTIONS[self._reduction](values).tolist()

    def _catch_up(self) -> None:
        """Read the ranks again if rows were loaded, emptied or replaced by someone else."""
        storage, ring = self._storage, ring_of(self._storage)
        if self._seen != (ring.edits, ring.written):
            held = self._ranks(storage[:]) if len(storage) else []
            self._heap, self._seen = sorted((rank, row) for row, rank in enumerate(held)), (ring.edits, ring.written)

    def _claim(self, rank: float) -> int | None:
        heap = self._heap
        if len(heap) < self._storage.max_size:
            heapq.heappush(heap, (rank, len(heap)))
            return len(heap) - 1
        return heapq.heapreplace(heap, (rank, heap[0][1]))[1] if rank > heap[0][0] else None

    def _keep_best(self, data: Any) -> torch.Tensor:
        ring, ranks = ring_of(self._storage), self._ranks(data)
        self._catch_up()
        try:
            is_stock = is_unmodified(self, _CHOOSING)
            places = list(map(self._claim, ranks) if is_stock else map(self.get_insert_index, data))
        finally:
            self._seen = None  # If the write fails, the heap is read again.
        sources = {int(row): source for source, row in enumerate(places) if row is not None}
        index = torch.full((len(ranks),), -1, device="cpu")
        if sources:
            rows, kept = (torch.tensor(list(each), device="cpu") for each in (sources, sources.values()))
            self._storage.set(rows, data[kept])
            index[kept] = rows
        if is_stock:
            self._seen = ring.edits, ring.written
        return index


def _rankable(data: Any) -> Any:
    if not is_tensor_collection(data):
        raise RuntimeError(f"TensorDictMaxValueWriter cannot rank a {type(data).__name__}. Write TensorDicts.")
    return data


_CHOOSING = snapshot(TensorDictMaxValueWriter, ["get_insert_index"])
