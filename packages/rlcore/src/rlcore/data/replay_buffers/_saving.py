"""Saving and loading a whole buffer, with any state that a user's own parts keep."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..._overrides import is_users
from . import _checkpoint, _tracing
from ._parts import BufferParts


class SavingBuffer(BufferParts):
    """The part of `ReplayBuffer` that makes and reads checkpoints."""

    @_tracing.eager
    def dumps(self, path: str | os.PathLike[str]) -> None:
        """Save a checkpoint in the folder `path`. An earlier one there stays whole until this one is."""
        with self._ring.lock:
            _checkpoint.save(Path(path), self._storage, self._sampler, self._write_count, self._batch_size)
            for name, part in self._parts_with("dumps").items():
                part.dumps(Path(path, name))

    @_tracing.eager
    def loads(self, path: str | os.PathLike[str]) -> None:
        """Replace the rows, priorities, write position and generator's state with those saved in `path`."""
        with self._ring.lock:
            self._resume(_checkpoint.load(Path(path), self._storage, self._sampler, self._batch_size))
            self._load_parts("loads", lambda name: Path(path, name))

    def save(self, path: str | os.PathLike[str]) -> None:
        self.dumps(path)

    def load(self, path: str | os.PathLike[str]) -> None:
        self.loads(path)

    dump = save

    @_tracing.eager
    def state_dict(self) -> dict[str, Any]:
        """A copy of what `dumps` saves, and the `state_dict` of any part that has one of its own."""
        with self._ring.lock:
            state = _checkpoint.as_state(self._storage, self._sampler, self._write_count, self._batch_size)
            parts = {name: part.state_dict() for name, part in self._parts_with("state_dict").items()}
            return {**state, "_batch_size": self._batch_size, **parts}

    @_tracing.eager
    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        with self._ring.lock:
            self._resume(_checkpoint.load_state(state_dict, self._storage, self._sampler, self._batch_size))
            self._load_parts("load_state_dict", state_dict.get)

    def _parts_with(self, method: str) -> dict[str, Any]:
        """Those of the storage, sampler and writer to which the user has given this method, for their own state."""
        parts = {"storage": self._storage, "sampler": self._sampler, "writer": self._writer}
        return {name: part for name, part in parts.items() if is_users(getattr(part, method, None))}

    def _load_parts(self, method: str, source: Callable[[str], Any]) -> None:
        for name, part in self._parts_with(method).items():
            if (saved := source(name)) is None:
                continue
            sampling, resets = self._sampler._state(self._storage), self._ring.resets
            getattr(part, method)(saved)
            if self._ring.resets != resets:  # A storage has loaded its rows again, which the sampler would take as new.
                self._sampler._restorer(sampling, len(self._storage))(self._ring)

    def _resume(self, loaded: _checkpoint.Loaded) -> None:
        self._write_count, self._batch_size = loaded.write_count, loaded.batch_size
        if loaded.generator is not None:
            self.set_rng(loaded.generator)
