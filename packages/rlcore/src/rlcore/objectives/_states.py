"""What a network reads: a batch's entries for the present or the next states, under what other networks wrote."""

from collections.abc import Iterable
from typing import Any

from tensordict import TensorDictBase
from torch import Tensor

from .._tensordicts import NestedKey, Path, as_key, as_path, lookup

Entries = dict[NestedKey, Tensor]


class States:
    """A view of `data`, which is found at `where` in the batch given to the loss named `owner`. It changes nothing."""

    def __init__(self, owner: str, data: TensorDictBase, where: Path, written: Entries) -> None:
        self.owner, self.data, self.where, self.written = owner, data, where, written

    def get(self, key: NestedKey) -> Any:
        return self.written[key] if key in self.written else lookup(self.data, key)

    def __getitem__(self, key: NestedKey) -> Any:
        entry = self.get(key)
        if entry is None:
            raise KeyError(
                f"{self.owner} needs the entry {as_key((*self.where, *as_path(key)))!r}. Add it to the batch, or name "
                "another with set_keys or in the network's in_keys and out_keys."
            )
        return entry

    def explain(self, error: Exception, keys: Iterable[NestedKey]) -> None:
        """Add to a network's error which entries it was given, since torch's own messages name none."""
        given = [
            f"{as_key((*self.where, *as_path(key)))!r} ({entry.dtype}, {list(entry.shape)})"
            for key in keys
            if isinstance(entry := self.get(key), Tensor)
        ]
        error.add_note(f"{self.owner} gave this network {', '.join(given)}. Check their types and shapes.")

    def plus(self, entries: Entries) -> "States":
        return States(self.owner, self.data, self.where, {**self.written, **entries})

    def as_tensordict(self, keys: Iterable[NestedKey]) -> TensorDictBase:
        """A shallow copy of the data, with all that has been written at or under `keys`."""
        copy: TensorDictBase = self.data.copy()
        wanted = [as_path(key) for key in keys]
        for key, value in self.written.items():
            if any(as_path(key)[: len(path)] == path for path in wanted):
                copy.set(key, value)
        return copy
