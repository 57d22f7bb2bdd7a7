"""Writers, which decide where in a storage each new row goes."""

import heapq
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import torch
from tensordict import TensorDictBase

from ..._errors import refuse
from ..._overrides import Guarded, is_unmodified
from ..._tensordicts import NestedKey
from . import _layout
from ._prioritized import REDUCTIONS
from .storages import WRITING, Storage, ring_of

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

    def _empty(self, empty_write_count: bool = True) -> None:
        """Called when the buffer has been emptied."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class RoundRobinWriter(Writer):
    """Writes over the oldest rows. Unless a method is overridden, the buffer does that itself."""

    def __init__(self, compilable: bool = False, *, track_generations: bool = False) -> None:
        refuse(type(self).__name__, track_generations=track_generations)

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
        index = int(self._keep_best(data.unsqueeze(0)))
        return None if index < 0 else index

    def extend(self, data: Any) -> torch.Tensor:
        return self._keep_best(torch.stack(data) if isinstance(data, list) else data)

    def _ranks(self, data: Any) -> list[float]:
        values = data[self._rank_key].detach().reshape(len(data), -1).double()
        if values.isnan().any():
            raise ValueError(f"{self._rank_key!r} holds a NaN, so nothing was written. Give every row a rank.")
        return _REDUCTIONS[self._reduction](values).tolist()

    def _keep_best(self, data: Any) -> torch.Tensor:
        storage, ring = self._storage, ring_of(self._storage)
        ranks = self._ranks(data)
        if self._seen != (ring.edits, ring.written):  # Rows were loaded, emptied or replaced by someone else.
            held = self._ranks(storage[:]) if len(storage) else []
            self._heap = sorted((rank, row) for row, rank in enumerate(held))
        self._seen, heap = None, self._heap
        sources: dict[int, int] = {}
        for source, rank in enumerate(ranks):
            if len(heap) < storage.max_size:
                row = len(heap)
                heapq.heappush(heap, (rank, row))
            elif rank > heap[0][0]:
                row = heap[0][1]
                heapq.heapreplace(heap, (rank, row))
            else:
                continue
            sources[row] = source
        index = torch.full((len(ranks),), -1, device="cpu")
        if sources:
            rows, kept = (torch.tensor(list(each), device="cpu") for each in (sources, sources.values()))
            storage.set(rows, data[kept])
            index[kept] = rows
        self._seen = ring.edits, ring.written
        return index
