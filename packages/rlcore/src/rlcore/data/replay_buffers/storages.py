"""Storages, which decide where the rows of a replay buffer are kept."""

import math
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from tensordict import MemoryMappedTensor, TensorDict

from ..._errors import refuse
from ..._overrides import Guarded, snapshot
from . import _arguments, _checkpoint, _layout
from ._checkpoint import NoSampler
from ._columns import CPU, Column, MappedColumn, Rows
from ._generations import Generations
from ._layout import Leaf, Node, Shape, flatten, rebuild
from ._ring import Ring

__all__ = ["LazyMemmapStorage", "LazyTensorStorage", "ListStorage", "Storage"]

Device = torch.device | str | int | None

#: The storage's own attributes that its ring keeps a copy of.
_SETTINGS = ("max_size", "ndim", "device")
#: The ring's other fields. A pickled storage has each with an underscore in front, and stored pickles depend on that.
_PICKLED = ("layout", "lanes", "width", "capacity", "written", "length", "is_plain", "resets", "edits")


class Storage(Guarded):
    """What the storages share. The rows are in a `Ring`, whose columns a subclass makes in `_column`."""

    def __init__(self, max_size: int) -> None:
        self.max_size = _arguments.count("max_size", max_size)
        self.ndim = 1
        self.device: torch.device | None = None
        self._ring = Ring(self.max_size)
        self._share_settings()

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in _SETTINGS and "_ring" in vars(self):
            self._share_settings()

    def _share_settings(self) -> None:
        """They are plain attributes here, so that a subclass may set one at any time, or make it a property."""
        for name in _SETTINGS:
            setattr(self._ring, name, getattr(self, name))

    def _adopt(self, layout: Node | None, lanes: Shape, columns: list[Column]) -> None:
        """Take the rows' form, and round `max_size` up to whole steps."""
        self._ring.adopt(layout, lanes, columns)
        self.max_size = self._ring.max_size

    def __len__(self) -> int:
        return self._ring.length

    def __getitem__(self, index: Any) -> Any:
        """A copy of the rows at `index`, with the steps in the first dimension."""
        return self.get(index)

    def __setitem__(self, index: Any, value: Any) -> None:
        self.set(index, value)

    def __iter__(self) -> Iterator[Any]:
        return (self.get(step) for step in range(self.shape[0]))

    def get(self, index: Any) -> Any:
        """A copy of the rows at `index`, with the steps in the first dimension."""
        ring = self._ring
        with ring.lock:
            layout, rows = self._locate(index)
            leaves = ring.take(rows)
        if layout.kind == "object":
            return leaves[0].tolist()
        return rebuild(layout, iter(leaves), rows.shape, self.device)

    def set(self, cursor: Any, data: Any, *, set_cursor: bool = True) -> None:
        """Replace rows, or add those that come next. No sampler is told, and no transform applied.

        `set_cursor` is needless: the next row is always written after the last one that was added.
        """
        ring, data = self._ring, list(data) if isinstance(data, range) else data
        with ring.lock:
            if self.ndim > 1:
                layout, rows = self._locate(cursor)
                ring.overwrite(rows, flatten(layout, data, tuple(rows.shape)), ring.columns)
                return
            places = self._places(cursor, data)
            rows_given = places.reshape(-1)
            is_new = rows_given >= ring.length
            added = np.flatnonzero(is_new)[np.argsort(rows_given[is_new])]
            end = ring.length + len(added)
            if end > self.max_size or (rows_given[added] != np.arange(ring.length, end)).any():
                raise IndexError(
                    f"The storage holds {ring.length} of {self.max_size} rows, and cannot take {rows_given[is_new]}. "
                    "Add rows without leaving a gap, and within max_size."
                )
            leaves, count = self._stage(data if places.ndim else [data])
            if count != len(rows_given):
                raise ValueError(f"There are {count} values for {len(rows_given)} rows. Give one for each.")
            if len(added):
                ring.append([leaf[added] for leaf in leaves], len(added))
            if len(replaced := np.flatnonzero(~is_new)):
                ring.overwrite(
                    torch.from_numpy(rows_given[replaced]), [leaf[replaced] for leaf in leaves], ring.columns
                )

    def contains(self, item: Any) -> Any:
        """Whether an index, or each of a tensor of them, names a step that is held."""
        return (item >= -self.shape[0]) & (item < self.shape[0])

    def __contains__(self, item: Any) -> bool:
        return bool(self.contains(item))

    def state_dict(self) -> dict[str, Any]:
        """A copy of what `dumps` saves."""
        with self._ring.lock:
            return _checkpoint.as_state(self, NoSampler(), self._ring.written, None)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        with self._ring.lock:
            _checkpoint.load_state(state_dict, self, NoSampler(), None)

    def dumps(self, path: str | os.PathLike[str]) -> None:
        """Save the rows in the folder `path`, in the form of a buffer's checkpoint."""
        with self._ring.lock:
            _checkpoint.save(Path(path), self, NoSampler(), self._ring.written, None)

    def loads(self, path: str | os.PathLike[str]) -> None:
        with self._ring.lock:
            _checkpoint.load(Path(path), self, NoSampler(), None)

    def save(self, path: str | os.PathLike[str]) -> None:
        self.dumps(path)

    def load(self, path: str | os.PathLike[str]) -> None:
        self.loads(path)

    dump = save

    def _places(self, cursor: Any, data: Any) -> Rows:
        """The rows that `set` is to write, which may lie past the last."""
        length = len(self)
        if isinstance(cursor, slice):
            is_relative = cursor.stop is None or cursor.stop < 0 or (cursor.start or 0) < 0
            end = length if is_relative and length else min(cursor.stop or len(data), self.max_size)
            return np.array(range(end)[cursor], np.int64)
        index = _arguments.cpu_tensor(cursor)
        if index.dtype == torch.bool or index.is_floating_point() or (index < 0).any():
            return self._locate(cursor)[1].numpy()
        return index.long().numpy()

    def _stage(self, data: Any) -> tuple[list[Leaf], int]:
        """The leaves of a batch or of a list of rows, and how many rows they are. The first fix the form."""
        refuse(type(self).__name__, **{"a writer of its own with ndim > 1": self.ndim > 1})
        is_list = isinstance(data, list)
        count = len(data) if is_list else _layout.leading(data, 1, 0)[0]
        layout = self._ring.layout or self._first_layout(data[0] if is_list else data, 0 if is_list else 1, 0)
        leaves = _layout.to_leaves(layout, data, (count,), 0, (), self.device)
        if self._ring.layout is None:
            self._adopt(layout, (), self._allocate(layout, (), count, leaves))
        return leaves, count

    def _first_layout(self, data: Any, count: int, axis: int, without: tuple[str, ...] = ()) -> Node:
        """The form that the first data gives to all rows."""
        layout = _layout.describe(data, count, axis, without)
        if layout.kind == "object":
            raise TypeError(
                f"A {type(data).__name__} is not a tensor or a container of them. Keep it in a ListStorage."
            )
        return layout

    def _locate(self, index: Any) -> tuple[Node, torch.Tensor]:
        if self._ring.layout is None:
            raise IndexError("The storage is empty. Write rows through its buffer first.")
        return self._ring.layout, self._ring.locate(index, 0, len(self), self.shape)

    @property
    def shape(self) -> torch.Size:
        """The steps held, and then the lanes."""
        return self._ring.shape

    def __repr__(self) -> str:
        return f"{type(self).__name__}(len={len(self)}, max_size={self.max_size})"

    def __getstate__(self) -> dict[str, Any]:
        ring = self._ring
        with ring.lock:
            state = vars(self) | {f"_{name}": getattr(ring, name) for name in _PICKLED}
            state["_columns"] = [column.pickled(ring.length) for column in ring.columns]
        del state["_ring"]
        if ring.generations is not None:
            state["_generations"] = ring.generations.counts.copy()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        ring = Ring(0)
        for name in _PICKLED:
            setattr(ring, name, state.pop(f"_{name}"))
        ring.columns = [Column.unpickled(*each) for each in state.pop("_columns")]
        if "_generations" in state:
            ring.generations = Generations(state.pop("_generations"))
        vars(self).update(state, _ring=ring)
        self._share_settings()

    def _allocate(self, layout: Node, lanes: Shape, rows: int, like: Iterable[Leaf] = ()) -> list[Column]:
        """New columns with room for `rows`, on the storage's device or else where the leaves `like` are."""
        limit = self._ring.steps_for(lanes) * math.prod(lanes)
        devices = [] if self.device else [leaf.device if isinstance(leaf, torch.Tensor) else CPU for leaf in like]
        columns = []
        for number, (_, node) in enumerate(layout.leaves()):
            device = self.device or (devices[number] if devices else CPU)
            columns.append(self._column(number, node, limit, device))
            columns[-1].reserve(min(rows, limit))
        return columns

    def _column(self, number: int, node: Node, limit: int, device: torch.device) -> Column:
        return Column(node, limit, limit, device)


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

    def _first_layout(self, data: Any, count: int, axis: int, without: tuple[str, ...] = ()) -> Node:
        if _layout.first_array(data) is None:
            return Node("object")
        return super()._first_layout(data, count, axis, without)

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

    def __getattr__(self, name: str) -> Any:
        """`_storage` is private in TorchRL, but its tutorial looks there for the name of each entry's file."""
        if name != "_storage" or not self._keeps_files:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        files = {}
        for number, (path, column) in enumerate(self._ring.by_path().items()):
            if isinstance(column, MappedColumn):
                shape = (self.max_size, *column.node.shape)
                files[path] = MemoryMappedTensor.from_filename(self._file(number), column.node.dtype, shape)
        return files[()] if () in files else TensorDict(files, [self.max_size])

    def _file(self, number: int) -> Path:
        assert self.scratch_dir is not None
        return self.scratch_dir / f"{number}.memmap"

    def _open(self, number: int) -> IO[bytes]:
        if self.scratch_dir:
            self.scratch_dir.mkdir(parents=True, exist_ok=True)
        if not (self.scratch_dir and self._keeps_files):
            return tempfile.TemporaryFile(dir=self.scratch_dir, buffering=0)
        path = self._file(number)
        if self.existsok or path in self._own_files:
            path.unlink(missing_ok=True)  # Whoever has the old file mapped keeps its rows.
        elif path.exists():
            raise FileExistsError(f"{path} belongs to another storage. Use another scratch_dir, or existsok=True.")
        self._own_files.add(path)
        return path.open("x+b", buffering=0)


#: While a storage has these, its buffer works on the ring directly.
READING, WRITING = snapshot(Storage, ["get"]), snapshot(Storage, ["set"])


def _fixed(device: Device) -> torch.device | None:
    """The device as tensors report it, or None to follow the first rows."""
    return None if device is None or device == "auto" else torch.empty(0, device=device).device
