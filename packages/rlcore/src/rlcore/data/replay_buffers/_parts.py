"""A buffer's storage, sampler, writer and transforms, and how to exchange them."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import torch

from ..._overrides import Guarded
from . import _arguments, _tracing
from ._checkpoint import ring_of
from ._prioritized import PrioritizedSampler
from ._ring import Ring
from ._uniform import Sampler
from .storages import Storage
from .writers import RoundRobinWriter, Writer


class BufferParts(Guarded):
    """The part of `ReplayBuffer` that holds the objects it works with."""

    _default_writer: ClassVar[type[Writer]] = RoundRobinWriter
    #: None until a writer is given or asked for, so that most writes need not look at one.
    _writer: Writer | None = None
    _storage: Storage
    _ring: Ring
    _sampler: Sampler
    _prioritized: PrioritizedSampler | None
    _collate_fn: Callable[[Any], Any] | None
    _transforms: list[Callable[[Any], Any]]
    _batch_size: int | None
    _write_count: int
    _handle: torch.Tensor
    dim_extend: int

    @property
    def storage(self) -> Storage:
        return self._storage

    @property
    def sampler(self) -> Sampler:
        return self._sampler

    @property
    def writer(self) -> Writer:
        if self._writer is None:
            self._use_writer(self._default_writer())
        assert self._writer is not None
        return self._writer

    def set_writer(self, writer: Writer | Callable[[], Writer]) -> Writer:
        """Write with this one from now on, and return the one before."""
        before = self.writer
        self._use_writer(_arguments.instantiate(writer, Writer))
        return before

    def set_sampler(self, sampler: Sampler | Callable[[], Sampler]) -> Sampler:
        """Sample with this one from now on, and return the one before."""
        before = self._sampler
        with self._ring.lock:
            self._use_sampler(_arguments.instantiate(sampler, Sampler), self._storage)
            self.set_rng(before._rng)
        return before

    def set_storage(self, storage: Storage, collate_fn: Callable[[Any], Any] | None = None) -> Storage:
        """Keep rows in this one from now on, and return the one before."""
        before, storage = self._storage, _arguments.instantiate(storage, Storage)
        self._use_sampler(self._sampler, storage)
        self.dim_extend += storage.ndim - before.ndim
        self._storage, self._ring, self._collate_fn = storage, ring_of(storage), collate_fn
        if self._writer is not None:
            self._use_writer(self._writer)
        return before

    def _use_sampler(self, sampler: Sampler, storage: Storage) -> None:
        prioritized = sampler if isinstance(sampler, PrioritizedSampler) else None
        if prioritized:
            prioritized._attach(storage)
        self._sampler, self._prioritized = sampler, prioritized

    def _use_writer(self, writer: Writer) -> None:
        writer.register_storage(self._storage)
        self._writer = writer

    @property
    def batch_size(self) -> int | None:
        return self._batch_size

    @property
    def write_count(self) -> int:
        """How many steps were ever written, overwritten ones included."""
        return self._write_count

    @_tracing.eager
    def __len__(self) -> int:
        with self._ring.lock:
            return len(self._storage)

    def set_rng(self, generator: torch.Generator | None) -> None:
        if generator is not None and not isinstance(generator, torch.Generator):
            raise TypeError(f"generator is {generator!r}. Give one such as torch.Generator().manual_seed(0).")
        self._sampler._rng = generator

    def append_transform(self, transform: Callable[[Any], Any], *, invert: bool = False) -> Self:
        """Add a transform, which is the last to see what is read and the first to see what is written."""
        return self.insert_transform(len(self._transforms), transform, invert=invert)

    def insert_transform(self, index: int, transform: Callable[[Any], Any], *, invert: bool = False) -> Self:
        """Add a transform before the one at `index`. With `invert`, what it does to reads and writes is swapped."""
        if not callable(transform):
            raise TypeError(f"transform is {transform!r}. Give a Transform, or a function of the batch.")
        self._transforms.insert(index, _Inverted(transform) if invert else transform)
        return self

    def _inverted(self, data: Any) -> Any:
        for transform in reversed(self._transforms):
            if hasattr(transform, "inv"):
                data = transform.inv(data)
        return data

    def _transformed(self, data: Any) -> Any:
        for transform in self._transforms:
            data = transform(data)
        return data

    def _holds_only_tensors(self) -> bool:
        columns = self._ring.columns
        return len(columns) > 0 and all(column.node.dtype is not None for column in columns)


class _Inverted:
    """A transform that works on what is written, and whose inverse works on what is read."""

    def __init__(self, transform: Callable[[Any], Any]) -> None:
        self.inv = transform

    def __call__(self, data: Any) -> Any:
        return self.inv.inv(data) if hasattr(self.inv, "inv") else data
