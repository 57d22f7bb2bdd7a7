"""Storages: a ring of rows, kept as one column for each leaf.

A step is what `add` writes: one row, or with `ndim > 1` one row for each lane (each environment, say). Row
`step * width + lane` is at that position in every column.
"""

import math
import os
import sys
import tempfile
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch

from ..._errors import refuse
from . import _arguments, _layout
from ._columns import CPU, Column, MappedColumn, Rows
from ._layout import Leaf, Node, Shape

__all__ = ["LazyMemmapStorage", "LazyTensorStorage", "ListStorage", "Storage"]

Device = torch.device | str | int | None
Index = torch.Tensor | tuple[torch.Tensor, ...]


class Storage:
    """What the storages share. Its private members are for this package's buffers and samplers."""

    def __init__(self, max_size: int) -> None:
        if hasattr(self, "get") or hasattr(self, "set"):
            raise NotImplementedError(
                f"rlcore's buffers would never call {type(self).__name__}'s get() or set(). "
                "To change what is read or written, give the buffer a transform."
            )
        self.max_size = _arguments.count("max_size", max_size)
        self.ndim = 1
        self.device: torch.device | None = None
        self._lock = threading.RLock()
        self._layout: Node | None = None
        self._columns: list[Column] = []
        self._lanes: Shape = ()
        self._width = 1
        self._capacity = self.max_size  # In steps.
        self._written = 0  # Steps since the storage was last empty, overwritten ones included.
        self._length = 0  # In rows.
        self._is_plain = False  # Whether a row is a TensorDict without batch dimensions, that takes CPU tensors.
        # Samplers compare these with what they last saw: how often all rows, or any, were replaced.
        self._resets = self._edits = 0

    def __len__(self) -> int:
        return self._length

    @property
    def shape(self) -> torch.Size:
        """The steps held, and then the lanes."""
        return torch.Size((min(self._written, self._capacity), *self._lanes))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(len={len(self)}, max_size={self.max_size})"

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return vars(self) | {"_lock": None, "_columns": [column.pickled(self._length) for column in self._columns]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        columns = [Column.unpickled(*each) for each in state["_columns"]]
        vars(self).update(state, _lock=threading.RLock(), _columns=columns)

    def _steps_for(self, lanes: Shape) -> int:
        """The capacity in steps, if each has these lanes."""
        return -(-self.max_size // math.prod(lanes))

    def _allocate(self, layout: Node, lanes: Shape, rows: int, like: Iterable[Leaf] = ()) -> list[Column]:
        """New columns with room for `rows`, on the storage's device or else where the leaves `like` are."""
        limit = self._steps_for(lanes) * math.prod(lanes)
        devices = [] if self.device else [leaf.device if isinstance(leaf, torch.Tensor) else CPU for leaf in like]
        columns = []
        for number, (_, node) in enumerate(layout.leaves()):
            device = self.device or (devices[number] if devices else CPU)
            columns.append(self._column(number, node, limit, device))
            columns[-1].reserve(min(rows, limit))
        return columns

    def _column(self, number: int, node: Node, limit: int, device: torch.device) -> Column:
        return Column(node, limit, limit, device)

    def _adopt(self, layout: Node | None, lanes: Shape, columns: list[Column]) -> None:
        self._layout, self._lanes, self._columns = layout, lanes, columns
        self._width, self._capacity = math.prod(lanes), self._steps_for(lanes)
        self.max_size = self._capacity * self._width
        is_flat = layout is not None and layout.kind == "tensordict" and not layout.shape and layout.cls is None
        self._is_plain = is_flat and (self.device is None or self.device == CPU)

    def _begin(self, layout: Node, lead: Shape, leaves: list[Leaf]) -> None:
        """Take the form of the first data, whose leading dimensions are `lead`."""
        self._adopt(layout, lead[1:], self._allocate(layout, lead[1:], math.prod(lead), leaves))

    def _restart(self, written: int) -> None:
        self._written, self._length = written, min(written, self._capacity) * self._width
        self._resets += 1
        self._edits += 1

    def _append(self, leaves: list[Leaf], steps: int) -> Rows:
        """Write leaves of shape `[steps, *lanes, ...]` over the oldest steps, and return their rows.

        What can fail is done first.
        """
        count, limit = steps * self._width, self.max_size
        start, length = self._written * self._width % limit, min(self._length + count, limit)
        rows = np.arange(start, start + count)
        placed = []
        for column, leaf in zip(self._columns, leaves, strict=True):
            placed.append(column.placed(leaf, count))
            column.reserve(length)
        if start + count <= limit:
            for column, leaf in zip(self._columns, placed, strict=True):
                column.write(slice(start, start + count), leaf)
        else:
            rows %= limit
            skipped = max(count - limit, 0)
            start = (start + skipped) % limit
            turn = skipped + limit - start
            for column, leaf in zip(self._columns, placed, strict=True):
                column.write(slice(start, limit), leaf[skipped:turn])
                column.write(slice(count - turn), leaf[turn:])
        self._written, self._length = self._written + steps, length
        return rows

    def _overwrite(self, rows: torch.Tensor, leaves: list[Leaf], columns: list[Column]) -> None:
        placed = [column.placed(leaf, rows.numel()) for column, leaf in zip(columns, leaves, strict=True)]
        for column, leaf in zip(columns, placed, strict=True):
            column.write(rows.numpy().ravel(), leaf)
        self._edits += 1

    def _take(self, rows: torch.Tensor, columns: list[Column] | None = None) -> list[Leaf]:
        """Copies of these rows' leaves, with the shape of `rows` in front."""
        columns, places = self._columns if columns is None else columns, rows.numpy()
        if places.ndim == 1:
            return [column.take(places) for column in columns]
        return [column.take(places.ravel()).reshape((*places.shape, *column.node.shape)) for column in columns]

    def _by_path(self) -> dict[_layout.Path, Column]:
        paths = [path for path, _ in self._layout.leaves()] if self._layout else []
        return dict(zip(paths, self._columns, strict=True))

    def _ravel(self, index: Index) -> torch.Tensor:
        """Row numbers, from steps and lanes."""
        if not isinstance(index, tuple):
            return index
        rows = index[0]
        for size, lane in zip(self._lanes, index[1:], strict=True):
            rows = rows * size + lane
        return rows

    def _unravel(self, rows: torch.Tensor) -> Index:
        """Steps and lanes, from row numbers. Without lanes, the rows themselves."""
        if not self._lanes:
            return rows
        lanes: list[torch.Tensor] = []
        for size in reversed(self._lanes):
            lanes.insert(0, rows % size)
            rows = rows // size
        return (rows, *lanes)

    def _locate(self, index: Any, axis: int) -> torch.Tensor:
        """The rows that a user's index selects, where `axis` counts the steps."""
        length = len(self)
        if isinstance(index, slice) and not self._lanes:
            chosen = range(length)[index]
            return chosen.start + chosen.step * torch.arange(len(chosen))
        if isinstance(index, list | range | np.ndarray | torch.Tensor | int | np.integer):
            index = _arguments.cpu_tensor(index)
            index = index if index.numel() else index.long()
            if index.is_floating_point():
                raise IndexError("A buffer's index cannot be a float. Use integers, slices, a mask or a key.")
            if not self._lanes and index.dtype != torch.bool:
                index = index.long()
                if len(outside := index[(index < -length) | (index >= length)]):
                    raise IndexError(f"Index {int(outside[0])} is out of range for a buffer of {length} rows.")
                return torch.where(index < 0, index + length, index)
        grid = torch.arange(length).view(self.shape)
        return (grid.transpose(0, axis) if axis < self.ndim else grid)[index].clone()


class ListStorage(Storage):
    """Takes memory as rows arrive. In a buffer with a `collate_fn`, its rows may be any Python objects.

    Args:
        max_size: The most rows held; by default there is no limit.
        compilable: Needless: every storage works under `torch.compile`.
        device: Where to keep the rows; by default, where the first ones were.
    """

    def __init__(self, max_size: int | None = None, *, compilable: bool = False, device: Device = None) -> None:
        super().__init__(sys.maxsize if max_size is None else max_size)
        self.device = _fixed(device)

    def _column(self, number: int, node: Node, limit: int, device: torch.device) -> Column:
        return Column(node, 0, limit, device)


class LazyTensorStorage(Storage):
    """Tensors of full size, allocated at the first write.

    Args:
        max_size: The most rows held, rounded up to whole steps.
        device: Where rows are kept and sampled; `"auto"` is where the first ones were.
        ndim: How many leading dimensions number the rows: 2 for `[env, time]` data.
        compilable: Needless: every storage works under `torch.compile`.
    """

    def __init__(
        self,
        max_size: int,
        *,
        device: Device = "cpu",
        ndim: int = 1,
        compilable: bool = False,
        consolidated: bool = False,
        shared_init: bool = False,
        cleanup_memmap: bool = True,
    ) -> None:
        refuse(
            type(self).__name__, consolidated=consolidated, shared_init=shared_init, cleanup_memmap=not cleanup_memmap
        )
        super().__init__(max_size)
        self.ndim, self.device = _arguments.count("ndim", ndim), _fixed(device)


class LazyMemmapStorage(LazyTensorStorage):
    """As `LazyTensorStorage`, in memory-mapped files, so that it may be larger than memory.

    Args:
        scratch_dir: The folder for the files; by default, the temporary one.
        existsok: Whether to replace the files that another storage left there.
        auto_cleanup: Whether the files vanish with the storage or its process. They do unless `scratch_dir` is given.
    """

    def __init__(
        self,
        max_size: int,
        *,
        scratch_dir: str | os.PathLike[str] | None = None,
        device: Device = "cpu",
        ndim: int = 1,
        existsok: bool = False,
        compilable: bool = False,
        shared_init: bool = False,
        auto_cleanup: bool | None = None,
    ) -> None:
        super().__init__(
            max_size, device="cpu" if device in (None, "auto") else device, ndim=ndim, shared_init=shared_init
        )
        if self.device != CPU:
            raise ValueError(f"Mapped files cannot be on {device}. Use the CPU, and move each sample with .to().")
        if auto_cleanup is False and scratch_dir is None:
            raise ValueError("auto_cleanup=False keeps the files, so say where they go with scratch_dir.")
        self.scratch_dir = None if scratch_dir is None else Path(scratch_dir).absolute()
        self.existsok = existsok
        self._keeps_files = scratch_dir is not None and not auto_cleanup
        self._own_files: set[Path] = set()

    def _column(self, number: int, node: Node, limit: int, device: torch.device) -> Column:
        row_bytes = math.prod(node.shape) * node.dtype.itemsize if node.dtype else 0
        if not row_bytes:
            return super()._column(number, node, limit, device)
        return MappedColumn(node, limit, row_bytes, self._open(number))

    def _open(self, number: int) -> IO[bytes]:
        if self.scratch_dir:
            self.scratch_dir.mkdir(parents=True, exist_ok=True)
        if not (self.scratch_dir and self._keeps_files):
            return tempfile.TemporaryFile(dir=self.scratch_dir, buffering=0)
        path = self.scratch_dir / f"{number}.memmap"
        if self.existsok or path in self._own_files:
            path.unlink(missing_ok=True)  # Whoever has the old file mapped keeps its rows.
        elif path.exists():
            raise FileExistsError(f"{path} belongs to another storage. Use another scratch_dir, or existsok=True.")
        self._own_files.add(path)
        return path.open("x+b", buffering=0)


def _fixed(device: Device) -> torch.device | None:
    """The device as tensors report it, or None to follow the first rows."""
    return None if device is None or device == "auto" else torch.empty(0, device=device).device
