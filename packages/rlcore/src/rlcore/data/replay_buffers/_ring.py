"""The ring of rows inside a storage, kept as one column for each leaf.

A step is what `add` writes: one row, or with `ndim > 1` one row for each lane (each environment, say). Row
`step * width + lane` is at that position in every column.
"""

import math
import threading
from functools import cached_property
from typing import Any

import numpy as np
import torch

from . import _arguments, _layout
from ._columns import CPU, Column, Rows
from ._encoding import LayoutCodec
from ._generations import Generations
from ._layout import Leaf, Node, Shape

Index = torch.Tensor | tuple[torch.Tensor, ...]


class Ring:
    """What buffers, samplers and checkpoints read and write. They hold `lock` while they do."""

    def __init__(self, max_size: int) -> None:
        self.max_size = max_size
        self.ndim = 1
        self.device: torch.device | None = None
        self.lock = threading.RLock()
        self.layout: Node | None = None
        self.columns: list[Column] = []
        self.lanes: Shape = ()
        self.width = 1
        self.capacity = self.max_size  # In steps.
        self.written = 0  # Steps since the storage was last empty, overwritten ones included.
        self.length = 0  # In rows.
        self.is_plain = False  # Whether a row is a TensorDict without batch dimensions, that takes CPU tensors.
        # Samplers compare these with what they last saw: how often all rows, or any, were replaced.
        self.resets = self.edits = 0
        self.generations: Generations | None = None  # Only once a writer has asked for them.

    @cached_property
    def layout_codec(self) -> LayoutCodec:
        return LayoutCodec()

    @property
    def shape(self) -> torch.Size:
        """The steps held, and then the lanes."""
        return torch.Size((min(self.written, self.capacity), *self.lanes))

    def steps_for(self, lanes: Shape) -> int:
        """The capacity in steps, if each has these lanes."""
        return -(-self.max_size // math.prod(lanes))

    def adopt(self, layout: Node | None, lanes: Shape, columns: list[Column]) -> None:
        self.layout, self.lanes, self.columns = layout, lanes, columns
        self.width, self.capacity = math.prod(lanes), self.steps_for(lanes)
        self.max_size = self.capacity * self.width
        is_flat = layout is not None and layout.kind == "tensordict" and not layout.shape and layout.cls is None
        self.is_plain = is_flat and (self.device is None or self.device == CPU)

    def track_generations(self) -> None:
        if self.generations is None:
            self.generations = Generations(np.zeros(self.shape[0], np.int64))

    def renew(self, rows: Rows) -> None:
        """Note that these rows have become other rows, rather than been edited."""
        if self.generations is not None:
            self.generations.advance(np.unique(rows // self.width))

    def restart(self, written: int) -> None:
        self.written, self.length = written, min(written, self.capacity) * self.width
        self.resets += 1
        self.edits += 1
        if self.generations is not None:
            self.generations.retire()

    def append(self, leaves: list[Leaf], steps: int) -> Rows:
        """Write leaves of shape `[steps, *lanes, ...]` over the oldest steps, and return their rows.

        What can fail is done first.
        """
        count, limit = steps * self.width, self.max_size
        start, length = self.written * self.width % limit, min(self.length + count, limit)
        rows = np.arange(start, start + count)
        placed = []
        for column, leaf in zip(self.columns, leaves, strict=True):
            placed.append(column.placed(leaf, count))
            column.reserve(length)
        if start + count <= limit:
            for column, leaf in zip(self.columns, placed, strict=True):
                column.write(slice(start, start + count), leaf)
        else:
            rows %= limit
            skipped = max(count - limit, 0)
            start = (start + skipped) % limit
            turn = skipped + limit - start
            for column, leaf in zip(self.columns, placed, strict=True):
                column.write(slice(start, limit), leaf[skipped:turn])
                column.write(slice(count - turn), leaf[turn:])
        if self.generations is not None:
            self.generations.advance(rows[:: self.width] // self.width)
        self.written, self.length = self.written + steps, length
        return rows

    def overwrite(self, rows: torch.Tensor, leaves: list[Leaf], columns: list[Column]) -> None:
        placed = [column.placed(leaf, rows.numel()) for column, leaf in zip(columns, leaves, strict=True)]
        for column, leaf in zip(columns, placed, strict=True):
            column.write(rows.numpy().ravel(), leaf)
        self.edits += 1

    def take(self, rows: torch.Tensor, columns: list[Column] | None = None) -> list[Leaf]:
        """Copies of these rows' leaves, with the shape of `rows` in front."""
        columns, places = self.columns if columns is None else columns, rows.numpy()
        if places.ndim == 1:
            return [column.take(places) for column in columns]
        return [column.take(places.ravel()).reshape((*places.shape, *column.node.shape)) for column in columns]

    def by_path(self) -> dict[_layout.Path, Column]:
        paths = [path for path, _ in self.layout.leaves()] if self.layout else []
        return dict(zip(paths, self.columns, strict=True))

    def ravel(self, index: Index) -> torch.Tensor:
        """Row numbers, from steps and lanes."""
        if not isinstance(index, tuple):
            return index
        rows = index[0]
        for size, lane in zip(self.lanes, index[1:], strict=True):
            rows = rows * size + lane
        return rows

    def unravel(self, rows: torch.Tensor) -> Index:
        """Steps and lanes, from row numbers. Without lanes, the rows themselves."""
        if not self.lanes:
            return rows
        lanes: list[torch.Tensor] = []
        for size in reversed(self.lanes):
            lanes.insert(0, rows % size)
            rows = rows // size
        return (rows, *lanes)

    def locate(self, index: Any, axis: int, length: int, shape: torch.Size) -> torch.Tensor:
        """The rows that a user's index selects among `length` rows of this `shape`, where `axis` counts the steps."""
        if isinstance(index, slice) and not self.lanes:
            chosen = range(length)[index]
            return chosen.start + chosen.step * torch.arange(len(chosen))
        if isinstance(index, list | range | np.ndarray | torch.Tensor | int | np.integer):
            index = _arguments.cpu_tensor(index)
            index = index if index.numel() else index.long()
            if index.is_floating_point():
                raise IndexError("A buffer's index cannot be a float. Use integers, slices, a mask or a key.")
            if not self.lanes and index.dtype != torch.bool:
                index = index.long()
                if len(outside := index[(index < -length) | (index >= length)]):
                    raise IndexError(f"Index {int(outside[0])} is out of range for a buffer of {length} rows.")
                return torch.where(index < 0, index + length, index)
        grid = torch.arange(length).view(shape)
        return (grid.transpose(0, axis) if axis < self.ndim else grid)[index].clone()
