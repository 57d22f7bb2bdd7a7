"""Writing new rows to a buffer, and telling its sampler about them."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ..._errors import refuse
from ..._overrides import is_unmodified, snapshot
from . import _arguments, _layout, _rows, _tracing
from ._layout import Leaf, Node, Shape
from ._parts import BufferParts
from .storages import WRITING, ListStorage
from .writers import RoundRobinWriter


class WritingBuffer(BufferParts):
    """The part of `ReplayBuffer` that takes new rows and priorities."""

    def add(self, data: Any) -> Any:
        """Write one step, and return its index."""
        if self._needs_writer():
            return self._hand_over([data], True, True)
        index = self._write([self._inverted(data)], True, True)
        return index if self._ring.lanes else int(index)

    def extend(self, data: Any, *, update_priority: bool | None = None) -> torch.Tensor:
        """Write a batch of steps, or a list of them, and return the index of each row."""
        if self._needs_writer():
            index: torch.Tensor = self._hand_over(data, update_priority is not False)
            return index
        if torch.compiler.is_compiling():
            return self._extend_traced(data, update_priority is not False)
        return self._extend(data, update_priority is not False)

    @_tracing.eager
    def update_priority(self, index: Any, priority: Any) -> None:
        """Set the priorities of the rows at an index that `extend` or `sample` gave, if the sampler has any."""
        with self._ring.lock:
            self._tell(self._sampler.update_priority, index, priority)

    @_tracing.eager
    def mark_update(self, index: Any) -> None:
        """Tell the sampler that these rows have changed. A prioritized one gives them the default priority."""
        with self._ring.lock:
            self._tell(self._sampler.mark_update, index)

    @_tracing.eager
    def empty(self, empty_write_count: bool = True) -> None:
        """Forget all rows and priorities. Later rows must still have the same form."""
        with self._ring.lock:
            self._ring.restart(0)
            self._sampler._empty()
            if self._writer is not None:
                self._writer._empty()
            if empty_write_count:
                self._write_count = 0

    def _unstored(self) -> tuple[str, ...]:
        """Top-level keys that written data may have, and that are not kept."""
        return ()

    def _priorities(self, data: Any, lead: Shape, axis: int) -> torch.Tensor | None:
        """The priorities that `data` brings, one for each row."""
        return None

    def _has_listening_sampler(self) -> bool:
        return not is_unmodified(self._sampler, self._sampler._original_methods)

    def _tell(self, hook: Callable[..., Any], *arguments: Any) -> None:
        """Call a method of the sampler, with the storage if it takes one."""
        if self._has_listening_sampler() and _arguments.accepts(hook, "storage"):
            hook(*arguments, storage=self._storage)
        else:
            hook(*arguments)

    def _extend(self, data: Any, use_priorities: bool) -> torch.Tensor:
        if isinstance(data, (list, range, set, Iterator)):
            return self._write([self._inverted(row) for row in data], use_priorities)
        return self._write(self._inverted(data), use_priorities)

    @_tracing.eager
    def _hand_over(self, data: Any, use_priorities: bool, is_step: bool = False) -> Any:
        """Have the writer place a batch, or a list of steps, and tell the sampler which it kept."""
        refuse(type(self).__name__, **{"a writer of its own with dim_extend": self.dim_extend > 0})
        is_list = isinstance(data, (list, range, set, Iterator))
        data = [self._inverted(row) for row in data] if is_list else self._inverted(data)
        lead = (len(data),) if is_list else _layout.leading(data, 1, 0)
        if 0 in lead:
            return torch.empty(0, dtype=torch.int64)
        with self._ring.lock:
            priorities = self._priorities(data, lead, 0) if use_priorities else None
            if self._prioritized and priorities is not None:
                self._prioritized._checked(priorities)
            if self._ring.layout is None and self._collate_fn and isinstance(self._storage, ListStorage):
                self._start(Node("object"), (), 0, [])
            data = [self._stored_part(row) for row in data] if is_list else self._stored_part(data)
            result = self.writer.add(data[0]) if is_step else self.writer.extend(data)
            self._write_count += lead[0]
            index = _arguments.cpu_tensor(-1 if result is None else result).reshape(-1)
            if (kept := index >= 0).any():
                self._announce(index[kept], None if priorities is None else priorities.cpu()[kept], is_step)
        return result

    def _needs_writer(self) -> bool:
        """Whether writing straight to the ring would skip a user's writer, or their storage's `set`."""
        writer = self._writer
        if writer is not None and not (isinstance(writer, RoundRobinWriter) and is_unmodified(writer, _ROUND_ROBIN)):
            return True
        return not is_unmodified(self._storage, WRITING)

    def _stored_part(self, data: Any) -> Any:
        stored = () if self._ring.layout is None else self._ring.layout.children
        extra = [key for key in self._unstored() if key not in stored]
        return data.exclude(*extra) if extra else data

    def _start(self, layout: Node, lanes: Shape, rows: int, like: list[Leaf]) -> None:
        self._storage._adopt(layout, lanes, self._storage._allocate(layout, lanes, rows, like))

    @_tracing.eager
    def _write(self, data: Any, use_priorities: bool, is_step: bool = False) -> torch.Tensor:
        """Write a batch, or a list of steps."""
        ring = self._ring
        is_list = isinstance(data, list)
        axis, count = (0, ring.ndim - 1) if is_list else (self.dim_extend, ring.ndim)
        lead = (len(data),) if is_list else _layout.leading(data, count, axis)
        if is_list and data:
            lead += _layout.leading(data[0], count, 0)
        if 0 in lead:
            return torch.empty((0, ring.ndim) if ring.ndim > 1 else 0, dtype=torch.int64)
        with ring.lock:
            example, unstored = data[0] if is_list else data, self._unstored()
            layout = ring.layout or _rows.first_layout(self._storage, self._collate_fn, example, count, axis, unstored)
            lead = (lead[0], *ring.lanes) if ring.layout else lead
            leaves = _layout.to_leaves(layout, data, lead, axis, unstored, ring.device)
            priorities = self._priorities(data, lead, axis) if use_priorities else None
            return self._commit(layout, leaves, lead, priorities, is_step)

    def _commit(
        self, layout: Node, leaves: list[Leaf], lead: Shape, priorities: torch.Tensor | None, is_step: bool = False
    ) -> torch.Tensor:
        ring, sampler = self._ring, self._prioritized
        checked = sampler._checked(priorities) if sampler and priorities is not None else None
        if ring.layout is None:
            self._start(layout, lead[1:], math.prod(lead), leaves)
        rows = ring.append(leaves, lead[0])
        self._write_count += lead[0]
        index = ring.unravel(torch.from_numpy(rows))
        index = torch.stack(index, -1) if isinstance(index, tuple) else index
        is_heard = self._has_listening_sampler() or not is_unmodified(self, _MARKING)
        if sampler:
            sampler._note_write(self._storage, rows, None if is_heard else checked)
        if is_heard:
            self._announce(index, priorities, is_step)
        return index

    def _announce(self, index: torch.Tensor, priorities: torch.Tensor | None, is_step: bool) -> None:
        """Tell the user's own hooks what has been written."""
        place = int(index) if is_step and not self._ring.lanes else index
        self.mark_update(place)
        if is_step:
            self._sampler.add(place)
        else:
            self._sampler.extend(index)
        if priorities is not None:
            self.update_priority(index, priorities.reshape(-1))

    def _extend_traced(self, data: Any, use_priorities: bool) -> torch.Tensor:
        """`_extend` under `torch.compile`: as one operator in the graph, if the rows have a fixed form."""
        ring, axis = self._ring, self.dim_extend
        if ring.layout is None or not self._holds_only_tensors() or _layout.kind_of(data) in ("list", "object"):
            return self._extend(data, use_priorities)
        data = self._inverted(data)
        lead = (_layout.leading(data, ring.ndim, axis)[0], *ring.lanes)
        if lead[0] == 0:
            return self._write(data, use_priorities)
        leaves = _layout.flatten(ring.layout, data, lead, axis, self._unstored())
        priorities = self._priorities(data, lead, axis) if use_priorities else None
        index: torch.Tensor = torch.ops.rlcore.buffer_write(self._handle, leaves, priorities, list(lead))
        return index

    def _write_leaves(self, leaves: list[Leaf], lead: Shape, priorities: torch.Tensor | None) -> torch.Tensor:
        with self._ring.lock:
            assert self._ring.layout is not None
            return self._commit(self._ring.layout, leaves, lead, priorities)


_MARKING = snapshot(WritingBuffer, ["mark_update"])
_ROUND_ROBIN = snapshot(RoundRobinWriter, ["add", "extend", "write_at"])
