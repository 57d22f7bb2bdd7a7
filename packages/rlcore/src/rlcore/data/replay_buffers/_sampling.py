"""Drawing batches from a buffer."""

from collections.abc import Iterator
from typing import Any

import torch

from ..._errors import refuse
from ..._overrides import is_unmodified, is_users
from . import _arguments, _rows, _tracing
from ._columns import CPU
from ._layout import Leaf
from ._parts import BufferParts
from ._prioritized import PrioritizedSampler
from ._ring import Index
from ._uniform import Info, RandomSampler, RowSampler
from .storages import READING


class SamplingBuffer(BufferParts):
    """The part of `ReplayBuffer` that makes batches of the rows that its sampler chooses."""

    _batches: Iterator[Any] | None = None

    def sample(self, batch_size: int | None = None, return_info: bool = False, **unsupported: Any) -> Any:
        """A batch; with `return_info`, also a dict of its "index" and whatever else the sampler tells."""
        if unsupported:
            refuse("sample", **unsupported)
        size = self._batch_size if batch_size is None else _arguments.count("batch_size", batch_size)
        if size is None:
            raise RuntimeError("There is no batch size. Give batch_size to the buffer, or to sample().")
        if torch.compiler.is_compiling():
            return self._sample_traced(size, return_info)
        return self._sample(size, return_info)

    def __iter__(self) -> Iterator[Any]:
        """Batches without end, or until a sampler without replacement ends its pass."""
        while True:
            with self._ring.lock:
                batch, is_last = self.sample(), self._sampler.ran_out
            yield batch
            if is_last:
                return

    def next(self) -> Any:
        """The next batch of an iteration that the buffer keeps, or None at its end."""
        self._batches = self._batches or iter(self)
        if (batch := next(self._batches, None)) is None:
            self._batches = None
        return batch

    def _label(self, batch: Any, count: int, index: Index, info: Info) -> None:
        """Put the index and the sampler's entries in the batch, whose first `count` dimensions number its rows."""

    def _read(self, leaves: list[Leaf], rows: torch.Tensor) -> Any:
        """The batch that these rows' leaves make; or if the storage has a `get` of its own, what that gives."""
        if is_unmodified(self._storage, READING):
            return _rows.to_batch(self._storage, self._ring, self._collate_fn, leaves, rows.shape)
        data = self._storage.get(self._ring.unravel(rows) if rows.ndim else int(rows))
        if not rows.ndim or not self._collate_fn:
            return data
        return self._collate_fn(data)

    @_tracing.eager
    def _sample(self, size: int, return_info: bool) -> Any:
        with self._ring.lock:
            leaves, rows, index, info = self._draw(size)
            return self._finish(leaves, rows, index, info, return_info)

    def _draw(self, size: int) -> tuple[list[Leaf], torch.Tensor, Index, Info]:
        ring = self._ring
        if not ring.written:
            raise RuntimeError("Cannot sample from an empty buffer. Write rows with add() or extend() first.")
        sampler: Any = self._sampler
        if getattr(sampler.sample, "__func__", None) is RowSampler.sample:
            # A round trip from an array to a tensor and back is slow, once copying rows has emptied the CPU's caches.
            places, info = sampler._choose(self._storage, size)
            leaves, rows = [column.take(places) for column in ring.columns], torch.from_numpy(places)
            return leaves, rows, ring.unravel(rows) if ring.lanes else rows, info
        index, info = sampler.sample(self._storage, size)
        rows = ring.ravel(index)
        return ring.take(rows), rows, index, info

    def _finish(self, leaves: list[Leaf], rows: torch.Tensor, index: Index, info: Info, return_info: bool) -> Any:
        batch = self._read(leaves, rows)
        if self._tracks_generations():
            info = info | {"index_generation": self.writer.generations_of(index)}
        self._label(batch, rows.ndim, index, info)
        if self._transforms:
            batch = self._transformed(batch)
        if not return_info:
            return batch
        device = self._ring.columns[0].device if self._ring.columns else CPU
        if device != CPU and "priority_weight" in info:
            info["priority_weight"] = info["priority_weight"].to(device)
        return batch, {**info, "index": index}

    def _draws_each_row_alone(self) -> bool:
        """Whether a large sample, cut into pieces, is as good as several small ones."""
        is_stock = not is_users(self.sample) and "sample" not in vars(self) and not is_users(self._sampler.sample)
        return is_stock and type(self._sampler) is RandomSampler and not (self._transforms or self._collate_fn)

    def _tracks_generations(self) -> bool:
        return self._writer is not None and self._writer.tracks_generations

    def _sample_traced(self, size: int, return_info: bool) -> Any:
        """`_sample` under `torch.compile`: as one operator in the graph, if the batch has a fixed form."""
        if type(self._sampler) not in (RandomSampler, PrioritizedSampler) or not self._holds_only_tensors():
            return self._sample(size, return_info)
        if self._tracks_generations() or not is_unmodified(self._storage, READING):
            return self._sample(size, return_info)
        ring = self._ring
        leaves = [
            torch.empty((size, *each.node.shape), dtype=each.node.dtype, device=each.device) for each in ring.columns
        ]
        rows, info = torch.empty(size, dtype=torch.int64, device="cpu"), {}
        if self._prioritized is not None:
            info["priority_weight"] = torch.empty(size, dtype=self._prioritized.dtype, device="cpu")
        torch.ops.rlcore.buffer_draw(self._handle, [rows, *leaves, *info.values()])
        return self._finish(leaves, rows, ring.unravel(rows), info, return_info)

    def _draw_tensors(self, size: int) -> list[torch.Tensor]:
        with self._ring.lock:
            leaves, rows, _, info = self._draw(size)
        return [rows, *leaves, *info.values()]
