"""Passing TensorDicts between a `ParallelEnv` and its workers: through shared memory, where the specs made room."""

from typing import NamedTuple

import torch
from tensordict import LazyStackedTensorDict, TensorDictBase, is_leaf_nontensor

from ..._tensordicts import Path, as_path, nest, stack
from ..._workers import SharedTensors
from ...data import Composite
from ...data._specs.composite import leaves_of


class Note(NamedTuple):
    """What travels in a message: the entries that are in the mailbox, and those that have no place there."""

    paths: list[Path]
    others: TensorDictBase | None


class Mailbox:
    """Room for one TensorDict of a batch, or with `row`, a worker's part of it. Whatever is taken out is a copy."""

    def __init__(self, memory: SharedTensors[Path], batch_size: torch.Size, row: int | None = None) -> None:
        self.memory, self.batch_size = memory, batch_size if row is None else batch_size[1:]
        self._slots = {path: tensor if row is None else tensor[row] for path, tensor in memory.tensors.items()}

    @classmethod
    def for_specs(cls, specs: Composite) -> "Mailbox":
        # A group with batch dimensions of its own could not be rebuilt from its leaves, so it travels in the note.
        layout = {
            path[2:]: (leaf.shape, leaf.dtype)
            for path, leaf in leaves_of(specs).items()
            if leaf.dtype is not None
            and -1 not in leaf.shape
            and all(specs[path[:depth]].shape == specs.shape for depth in range(3, len(path)))
        }
        return cls(SharedTensors(layout), specs.shape)

    def put(self, data: TensorDictBase) -> Note:
        if isinstance(data, LazyStackedTensorDict):  # Its rows differ in their entries.
            return Note([], data.detach().to("cpu").clear_device_())
        paths, is_all = [], True
        for key, value in data.items(True, True, is_leaf=is_leaf_nontensor):
            slot = self._slots.get(path := as_path(key))
            if (
                slot is not None
                and isinstance(value, torch.Tensor)
                and (value.shape, value.dtype) == (slot.shape, slot.dtype)
            ):
                slot.copy_(value.detach())
                paths.append(path)
            else:
                is_all = False
        return Note(paths, None if is_all else data.exclude(*paths).detach().to("cpu").clear_device_())

    def take(self, note: Note) -> TensorDictBase:
        data: TensorDictBase = nest(((path, self._slots[path].clone()) for path in note.paths), self.batch_size)
        return data if note.others is None else data.update(note.others)

    def row(self, index: int) -> "Mailbox":
        return Mailbox(self.memory, self.batch_size, index)

    def take_rows(self, notes: list[Note]) -> TensorDictBase:
        """What every worker put in its row."""
        if all(note.others is None and note.paths == notes[0].paths for note in notes):
            return self.take(notes[0])
        return stack([self.row(index).take(note) for index, note in enumerate(notes)], 0)
