"""The running totals behind `VecNorm`, which several envs can share, in one process or in many."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch

from ..._tensordicts import NestedKey, as_path
from ..._workers import SharedTensors

#: The decayed totals of an entry's values, of their squares, and of their number.
FIELDS = ("sum", "ssq", "count")


def names_of(key: NestedKey) -> list[str]:
    """The names of an entry's totals, which are those in TorchRL's state dicts."""
    stem = "-<.>-".join(as_path(key))
    return [f"{stem}_{field}" for field in FIELDS]


class Totals:
    """Tensors by name. Those that came from outside, or that `share` has moved, are updated in place."""

    def __init__(self, given: Mapping[str, torch.Tensor] | None = None, lock: Any = None) -> None:
        self._tensors, self._lock = dict(given or {}), lock
        self._is_in_place = given is not None
        self._memory: SharedTensors[str] | None = None

    @property
    def tensors(self) -> dict[str, torch.Tensor]:
        return self._tensors if self._memory is None else self._memory.tensors

    def share(self) -> None:
        """Move the totals to memory that stays the same when it is sent to a worker."""
        if self._is_in_place or not self._tensors:
            return
        memory = SharedTensors({name: (value.shape, value.dtype) for name, value in self._tensors.items()})
        state, self._memory, self._tensors, self._is_in_place = self._tensors, memory, {}, True
        self.load(state)

    def locked(self) -> AbstractContextManager[Any]:
        if self._lock is not None:
            return self._lock  # type: ignore[no-any-return]
        return nullcontext() if self._memory is None else _file_lock(self._memory.descriptor)

    def add(self, names: list[str], values: Sequence[Any], decay: float) -> None:
        """`values` are the sum of the new values, that of their squares, and their number."""
        tensors = self.tensors
        if names[0] not in tensors:
            count = torch.full((1,), float(values[2]), device=values[0].device)
            tensors.update(zip(names, (values[0].clone(), values[1], count), strict=True))
        elif self._is_in_place:
            for name, value in zip(names, values, strict=True):
                tensors[name].mul_(decay).add_(value if isinstance(value, int) else value.to(tensors[name].device))
        else:
            for name, value in zip(names, values, strict=True):
                tensors[name] = tensors[name].to(values[0].device) * decay + value

    def load(self, state: Mapping[str, torch.Tensor]) -> None:
        tensors = self.tensors
        if not self._is_in_place:
            tensors.clear()
        for name, value in state.items():
            if name in tensors:
                tensors[name].copy_(value)
            else:
                tensors[name] = value.clone()


@contextmanager
def _file_lock(descriptor: int) -> Iterator[None]:
    import fcntl  # Windows lacks it, and has no workers to share with.

    fcntl.lockf(descriptor, fcntl.LOCK_EX)
    try:
        yield
    finally:
        fcntl.lockf(descriptor, fcntl.LOCK_UN)
