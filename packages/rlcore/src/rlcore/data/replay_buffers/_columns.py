"""Where one leaf of every row is kept: in memory, in a mapped file, or as Python objects."""

import functools
import math
import mmap
import os
import weakref
from collections.abc import Callable
from typing import IO, Any

import numpy as np
import torch
from numpy.typing import NDArray

from ._layout import Leaf, Node

Rows = NDArray[np.int64]

CPU = torch.device("cpu")
HUGE_PAGE_THRESHOLD = 4 << 20
NUMPY_DTYPES = {torch.from_numpy(np.empty(0, code)).dtype: np.dtype(code) for code in "?bhiqBHILefdFD"}
# Outside these sizes of a row, or in a column that a cache can hold, NumPy is as quick as `_gather`.
PREFETCHED_ROW_BYTES = range(1 << 10, 1 << 14)
PREFETCHED_COLUMN_BYTES = 4 << 20


@functools.cache
def _gatherer() -> Callable[..., None]:
    from ._gather import gather

    return gather


def allocate(node: Node, rows: int, device: torch.device) -> Leaf:
    """An array if NumPy can hold the rows, and else a tensor.

    NumPy asks for huge pages, which spare a large buffer most of its page faults and TLB misses.
    """
    shape = (rows, *node.shape)
    if node.dtype is None:
        return np.empty(shape, object)
    if device == CPU and node.dtype in NUMPY_DTYPES:
        return np.empty(shape, NUMPY_DTYPES[node.dtype])
    size = math.prod(shape) * node.dtype.itemsize
    with torch.inference_mode(False):
        if device == CPU and size >= HUGE_PAGE_THRESHOLD:
            return torch.from_numpy(np.empty(size, np.uint8)).view(node.dtype).view(shape)
        return torch.empty(shape, dtype=node.dtype, device=device)


class Column:
    """Rows in memory. It has room for `rows` at first, and grows up to `limit`.

    Where NumPy holds the rows, as `array`, it does the copying, since a call to it costs a third of one to torch.
    """

    def __init__(self, node: Node, rows: int, limit: int, device: torch.device) -> None:
        self.node, self.limit, self.device = node, limit, device
        self._hold(allocate(node, rows, device))

    def _hold(self, values: Leaf) -> None:
        self._values = values
        self.array: Leaf = values if type(values) is np.ndarray else None
        self._bytes: Leaf = None
        is_large = self.array is not None and self.node.dtype is not None and values.nbytes >= PREFETCHED_COLUMN_BYTES
        if is_large and values.strides[0] in PREFETCHED_ROW_BYTES:
            self._bytes = values.reshape(len(values), -1).view(np.uint8)

    def view(self, start: int, stop: int) -> Leaf:
        """These rows themselves, as a tensor unless they are Python objects."""
        rows = self._values[start:stop]
        return rows if self.array is None or self.node.dtype is None else torch.from_numpy(rows)

    def copy(self, rows: int) -> Any:
        """The first `rows` rows, as a new tensor, or as a flat list of Python objects."""
        values = self._values[:rows]
        if self.node.dtype is None:
            return list(values.flat)
        return values.clone() if self.array is None else torch.from_numpy(values.copy())

    def pickled(self, rows: int) -> tuple[Any, ...]:
        """What `unpickled` needs to make a column like this one, with its first `rows` rows."""
        values = self._values[:rows]
        if self.array is None:  # A slice would take its whole storage along, and torch cannot unpickle every dtype.
            values = values.unsqueeze(-1).clone(memory_format=torch.contiguous_format).view(torch.uint8)
        return self.node, len(self._values), self.limit, self.device, values

    @staticmethod
    def unpickled(node: Node, room: int, limit: int, device: torch.device, values: Leaf) -> "Column":
        column = Column(node, room, limit, device)
        column.write(slice(len(values)), values.view(node.dtype)[..., 0] if column.array is None else values)
        return column

    def reserve(self, rows: int) -> None:
        """Make sure that the first `rows` rows can be written."""
        held = len(self._values)
        if rows > held:
            grown = allocate(self.node, min(max(rows, 2 * held), self.limit), self.device)
            if held:
                grown[:held] = self._values
            self._hold(grown)

    def placed(self, leaf: Leaf, rows: int) -> Leaf:
        """The leaf of so many rows, as `write` takes it: of the column's kind, with one leading dimension."""
        if self.node.dtype is not None:
            leaf = leaf.to(self.device) if self.array is None else leaf.numpy(force=True)
        shape = (rows, *self.node.shape)
        return leaf if leaf.shape == shape else leaf.reshape(shape)

    def write(self, rows: slice | Rows, leaf: Leaf) -> None:
        self._values[rows] = leaf

    def take(self, rows: Rows) -> Leaf:
        """A copy of these rows."""
        if self.array is None:
            return self._values.index_select(0, torch.from_numpy(rows).to(self.device))
        if self._bytes is not None and rows.ndim == 1:
            taken = np.empty((len(rows), self._bytes.shape[1]), np.uint8)
            _gatherer()(self._bytes, rows, taken)
            return torch.from_numpy(np.ndarray((len(rows), *self.node.shape), self.array.dtype, taken))
        taken = self.array.take(rows, 0)
        return taken if self.node.dtype is None else torch.from_numpy(taken)

    def release(self) -> None:
        """Give back the memory that reading or writing borrowed."""


class MappedColumn(Column):
    """Rows in a sparse file, which it takes over."""

    def __init__(self, node: Node, rows: int, row_bytes: int, file: IO[bytes]) -> None:
        self.node, self.limit, self.device = node, rows, CPU
        self._file, self._row_bytes, self._reserved = file, row_bytes, 0
        weakref.finalize(self, file.close)
        file.truncate(rows * row_bytes)
        self._map = mmap.mmap(file.fileno(), rows * row_bytes)
        assert node.dtype is not None
        if node.dtype in NUMPY_DTYPES:
            self._hold(np.ndarray((rows, *node.shape), NUMPY_DTYPES[node.dtype], self._map))
        else:
            with torch.inference_mode(False):
                self._hold(torch.frombuffer(self._map, dtype=node.dtype).view(rows, *node.shape))

    def reserve(self, rows: int) -> None:
        # Without blocks behind it, a write to the mapping on a full disk would kill the process with SIGBUS.
        if rows > self._reserved and hasattr(os, "posix_fallocate"):
            rows = min(max(rows, self._reserved + HUGE_PAGE_THRESHOLD // self._row_bytes), self.limit)
            start = self._reserved * self._row_bytes
            os.posix_fallocate(self._file.fileno(), start, rows * self._row_bytes - start)
            self._reserved = rows

    def release(self) -> None:
        if hasattr(mmap, "MADV_DONTNEED"):
            self._map.madvise(mmap.MADV_DONTNEED)

    def pickled(self, rows: int) -> tuple[Any, ...]:
        raise TypeError("A LazyMemmapStorage that holds rows cannot be pickled or copied. Use dumps() and loads().")
