"""Reading and changing a buffer's rows by their index, or one entry of them by its key."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import torch
from tensordict import TensorDictBase

from ..._overrides import is_unmodified
from ..._tensordicts import NestedKey
from . import _arguments, _layout, _rows, _tracing
from ._generations import ConditionalUpdateResult
from ._patching import patch_rows
from ._sampling import SamplingBuffer
from ._writing import WritingBuffer
from .storages import READING


class IndexedBuffer(WritingBuffer, SamplingBuffer):
    """The part of `ReplayBuffer` that works on rows which are already stored."""

    @_tracing.eager
    def __getitem__(self, index: Any) -> Any:
        """A copy of the rows at `index`, or of one entry of all rows."""
        if _is_key(index):
            return self._entry(index)
        with self._ring.lock:
            rows = self._locate(index)
            data = self._read(self._ring.take(rows), rows)
        self._label(data, rows.ndim, self._ring.unravel(rows), {})
        return self._transformed(data)

    @_tracing.eager
    def __setitem__(self, index: Any, value: Any) -> None:
        """Replace the rows at `index`, which get the default priority, or one entry of all rows."""
        ring = self._ring
        with ring.lock:
            rows = self._locate(slice(None) if _is_key(index) else index)
            if not _is_key(index) and self._needs_writer():
                self._replace(rows, self._stored_part(self._inverted(value)))
                self.mark_update(rows.reshape(-1))
                return
            node, columns = _rows.part(ring, index if _is_key(index) else None)
            if node.kind == "object":
                values = [self._inverted(row) for row in (value if rows.ndim else [value])]
                if len(values) != rows.numel():
                    raise ValueError(f"There are {len(values)} values for {rows.numel()} rows. Give one for each.")
                leaves = _layout.to_leaves(node, values, (len(values),), 0, (), ring.device)
            else:
                value = value if _is_key(index) else self._inverted(value)
                leaves = _layout.flatten(node, value, tuple(rows.shape), 0, self._unstored())
            ring.overwrite(rows, leaves, columns)
            if not _is_key(index):
                ring.renew(rows.numpy())
                self.mark_update(rows.reshape(-1))

    def _replace(self, rows: torch.Tensor, data: Any) -> None:
        write = getattr(self.writer, "write_at", self._storage.set)
        write(self._ring.unravel(rows), data)

    def set_(self, key: NestedKey, value: Any) -> Self:
        """Replace one entry of all rows."""
        self[key] = value
        return self

    @_tracing.eager
    def set_at_(self, key: NestedKey, value: Any, index: Any) -> Self:
        """Replace one entry of the rows at `index`."""
        with self._ring.lock:
            rows, (node, columns) = self._locate(index), _rows.part(self._ring, key)
            self._ring.overwrite(rows, _layout.flatten(node, value, tuple(rows.shape)), columns)
        return self

    def update_(
        self, input_dict_or_td: Any, clone: bool = False, *, keys_to_update: Sequence[NestedKey] | None = None
    ) -> Self:
        """Replace these entries of all rows, or only those in `keys_to_update`. They are always copied."""
        given = input_dict_or_td
        all_keys = given.keys(True, True) if isinstance(given, TensorDictBase) else given
        for key in all_keys if keys_to_update is None else keys_to_update:
            self.set_(key, given[key])
        return self

    def read_all_in_order(self, end: int | None = None) -> Any:
        return self[:end]

    def write_all(self, data: Any, end: int | None = None) -> None:
        self[: len(data) if end is None else end] = data

    @_tracing.eager
    def update_if_present(
        self,
        *,
        index: Any,
        generation: Any,
        patch: Mapping[NestedKey, Any] | TensorDictBase,
        version_key: NestedKey | None = None,
        version: Any = None,
        require_newer: bool = False,
    ) -> ConditionalUpdateResult:
        """Write the entries in `patch`, to those rows at `index` whose "index_generation" is still `generation`.

        With `version_key`, a row must also hold no higher number there than `version`, which it then gets. With
        `require_newer`, it must hold a lower one.
        """
        if not self.writer.tracks_generations:
            raise RuntimeError("A conditional update needs generations. Use RoundRobinWriter(track_generations=True).")
        with self._ring.lock:
            present = self.writer.generations_of(index).reshape(-1)
            is_live = (present == _arguments.cpu_tensor(generation).reshape(-1)) & (present >= 0)
            return patch_rows(self._ring, index, is_live, patch, version_key, version, require_newer)

    def _locate(self, index: Any) -> torch.Tensor:
        if self._ring.layout is None:
            raise IndexError("The buffer is empty. Write rows with add() or extend() first.")
        return self._ring.locate(index, self.dim_extend, len(self._storage), self._storage.shape)

    def _entry(self, key: Any) -> Any:
        with self._ring.lock:
            rows = self._locate(slice(None))
            if (
                self._transforms
                or self._collate_fn
                or key in self._unstored()
                or not is_unmodified(self._storage, READING)
            ):
                return self[:][key]
            node, columns = _rows.part(self._ring, key)
            return _layout.rebuild(node, iter(self._ring.take(rows, columns)), rows.shape, self._storage.device)


def _is_key(index: Any) -> bool:
    return isinstance(index, str) or (isinstance(index, tuple) and bool(index) and all(map(_is_key, index)))
