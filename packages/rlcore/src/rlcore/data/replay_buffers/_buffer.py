"""The replay buffer, which joins a storage to a sampler under the storage's lock."""

from collections.abc import Callable
from typing import Any

import torch

from . import _arguments, _tracing
from ._checkpoint import ring_of
from ._indexing import IndexedBuffer
from ._saving import SavingBuffer
from ._uniform import RandomSampler, Sampler
from .storages import ListStorage, Storage
from .writers import Writer


class ReplayBuffer(IndexedBuffer, SavingBuffer):
    """A ring of rows to sample from. A row is a tensor, a TensorDict, or dicts, lists and tuples of them.

    Threads may share a buffer. What it returns is a copy, and a call that raises leaves it as it was.

    Args:
        storage: A storage, or a function that makes one. The default is `ListStorage(1000)`.
        sampler: A sampler, or a function that makes one. The default is `RandomSampler()`.
        writer: A writer, or a function that makes one. The default is `RoundRobinWriter()`.
        collate_fn: Makes the batch from what the storage gives: a list of rows from `ListStorage`, else stacked rows.
        transform: Called on what is read; its `inv` method, if it has one, is called on what is written.
        prefetch: Needless: each sample is drawn when it is asked for, so it is never stale.
        batch_size: The size of a sample, unless `sample` is given another.
        dim_extend: The dimension that counts the steps in `extend`. The default is the storage's `ndim - 1`.
        generator: The source of randomness. The default is torch's global one.
        compilable: Needless: every buffer works under `torch.compile`.
        shared: Needless, since collectors write to a buffer from this process. Such a buffer refuses to be pickled,
            because another process would get only a copy.
    """

    _is_shared = False

    def __init__(
        self,
        *,
        storage: Storage | Callable[[], Storage] | None = None,
        sampler: Sampler | Callable[[], Sampler] | None = None,
        writer: Writer | Callable[[], Writer] | None = None,
        collate_fn: Callable[[Any], Any] | None = None,
        transform: Callable[[Any], Any] | None = None,
        prefetch: int | None = None,
        batch_size: int | None = None,
        dim_extend: int | None = None,
        generator: torch.Generator | None = None,
        compilable: bool | None = None,
        shared: bool = False,
        **unsupported: Any,
    ) -> None:
        _arguments.refuse_options(type(self).__name__, unsupported)
        self._is_shared = shared
        self._storage = _arguments.instantiate(ListStorage(1000) if storage is None else storage, Storage)
        self._sampler = _arguments.instantiate(RandomSampler() if sampler is None else sampler, Sampler)
        self._ring = ring_of(self._storage)
        self._collate_fn = collate_fn
        self._transforms = []
        if transform is not None:
            self.append_transform(transform)
        self._batch_size = None if batch_size is None else _arguments.count("batch_size", batch_size)
        self.dim_extend = self._storage.ndim - 1 if dim_extend is None else dim_extend
        if self.dim_extend < 0:
            raise ValueError(f"dim_extend is {dim_extend}. Count dimensions from the left, starting at 0.")
        self._write_count = 0
        self._use_sampler(self._sampler, self._storage)
        if writer is not None:
            self.set_writer(writer)
        if generator is not None:
            self.set_rng(generator)
        self._handle = _tracing.register(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(storage={self._storage}, sampler={self._sampler}, batch_size={self._batch_size})"

    def __getstate__(self) -> dict[str, Any]:
        if self._is_shared:
            raise NotImplementedError(
                "rlcore does not share a buffer with other processes. Pass it to a collector as replay_buffer, "
                "or leave shared out to get a copy."
            )
        state = vars(self) | {"_ring": None}  # The storage pickles it.
        state.pop("_batches", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _handle=_tracing.register(self))
        self._ring = ring_of(self._storage)
