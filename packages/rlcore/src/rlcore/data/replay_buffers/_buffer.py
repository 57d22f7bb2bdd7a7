"""The replay buffer, which joins a storage to a sampler under the storage's lock."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from tensordict import TensorDictBase

from ..._errors import refuse
from ..._overrides import Guarded, is_unmodified, is_users, snapshot
from ..._tensordicts import NestedKey
from . import _arguments, _checkpoint, _layout, _rows, _tracing
from ._checkpoint import ring_of
from ._columns import CPU
from ._generations import ConditionalUpdateResult
from ._layout import Leaf, Node, Shape
from ._patching import patch_rows
from ._prioritized import PrioritizedSampler
from ._ring import Index, Ring
from ._uniform import Info, RandomSampler, RowSampler, Sampler
from .storages import READING, WRITING, ListStorage, Storage
from .writers import RoundRobinWriter, Writer


class ReplayBuffer(Guarded):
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

    _default_writer: ClassVar[type[Writer]] = RoundRobinWriter
    #: None until a writer is given or asked for, so that most writes need not look at one.
    _writer: Writer | None = None
    _is_shared = False
    _prioritized: PrioritizedSampler | None
    _batches: Iterator[Any] | None = None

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
        self._storage: Storage = _arguments.instantiate(ListStorage(1000) if storage is None else storage, Storage)
        self._sampler: Sampler = _arguments.instantiate(RandomSampler() if sampler is None else sampler, Sampler)
        self._ring: Ring = ring_of(self._storage)
        self._collate_fn = collate_fn
        self._transforms: list[Callable[[Any], Any]] = []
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

    def set_rng(self, generator: torch.Generator | None) -> None:
        if generator is not None and not isinstance(generator, torch.Generator):
            raise TypeError(f"generator is {generator!r}. Give one such as torch.Generator().manual_seed(0).")
        self._sampler._rng = generator

    def append_transform(self, transform: Callable[[Any], Any], *, invert: bool = False) -> "ReplayBuffer":
        """Add a transform, which is the last to see what is read and the first to see what is written."""
        return self.insert_transform(len(self._transforms), transform, invert=invert)

    def insert_transform(self, index: int, transform: Callable[[Any], Any], *, invert: bool = False) -> "ReplayBuffer":
        """Add a transform before the one at `index`. With `invert`, what it does to reads and writes is swapped."""
        if not callable(transform):
            raise TypeError(f"transform is {transform!r}. Give a Transform, or a function of the batch.")
        self._transforms.insert(index, _Inverted(transform) if invert else transform)
        return self

    def add(self, data: Any) -> Any:
        """Write one step, and return its index."""
        if self._needs_writer():
            return self._hand_over([data], True, True)
        index = self._write([self._inverted(data)], True, True)
        return index if self._ring.lanes else int(index)

    def extend(self, data: Any, *, update_priority: bool | None = None) -> torch.Tensor:
        """Write a batch of steps, or a list of them, and return the index of each row."""
        if self._needs_writer():
            index: torch.Tensor = self._hand_over(data, update_priority is not False)
            return index
        if torch.compiler.is_compiling():
            return self._extend_traced(data, update_priority is not False)
        return self._extend(data, update_priority is not False)

    def sample(self, batch_size: int | None = None, return_info: bool = False, **unsupported: Any) -> Any:
        """A batch; with `return_info`, also a dict of its "index" and whatever else the sampler tells."""
        if unsupported:
            refuse("sample", **unsupported)
        size = self._batch_size if batch_size is None else _arguments.count("batch_size", batch_size)
        if size is None:
            raise RuntimeError("There is no batch size. Give batch_size to the buffer, or to sample().")
        if torch.compiler.is_compiling():
            return self._sample_traced(size, return_info)
        return self._sample(size, return_info)

    def __iter__(self) -> Iterator[Any]:
        """Batches without end, or until a sampler without replacement ends its pass."""
        while True:
            with self._ring.lock:
                batch, is_last = self.sample(), self._sampler.ran_out
            yield batch
            if is_last:
                return

    def next(self) -> Any:
        """The next batch of an iteration that the buffer keeps, or None at its end."""
        self._batches = self._batches or iter(self)
        if (batch := next(self._batches, None)) is None:
            self._batches = None
        return batch

    @_tracing.eager
    def __getitem__(self, index: Any) -> Any:
        """A copy of the rows at `index`, or of one entry of all rows."""
        if _is_key(index):
            return self._entry(index)
        with self._ring.lock:
            rows = self._locate(index)
            data = self._read(self._ring.take(rows), rows)
        self._label(data, rows.ndim, self._ring.unravel(rows), {})
        return self._transformed(data)

    @_tracing.eager
    def __setitem__(self, index: Any, value: Any) -> None:
        """Replace the rows at `index`, which get the default priority, or one entry of all rows."""
        ring = self._ring
        with ring.lock:
            rows = self._locate(slice(None) if _is_key(index) else index)
            if not _is_key(index) and self._needs_writer():
                self._replace(rows, self._stored_part(self._inverted(value)))
                self.mark_update(rows.reshape(-1))
                return
            node, columns = _rows.part(ring, index if _is_key(index) else None)
            if node.kind == "object":
                values = [self._inverted(row) for row in (value if rows.ndim else [value])]
                if len(values) != rows.numel():
                    raise ValueError(f"There are {len(values)} values for {rows.numel()} rows. Give one for each.")
                leaves = _layout.to_leaves(node, values, (len(values),), 0, (), ring.device)
            else:
                value = value if _is_key(index) else self._inverted(value)
                leaves = _layout.flatten(node, value, tuple(rows.shape), 0, self._unstored())
            ring.overwrite(rows, leaves, columns)
            if not _is_key(index):
                ring.renew(rows.numpy())
                self.mark_update(rows.reshape(-1))

    def _replace(self, rows: torch.Tensor, data: Any) -> None:
        write = getattr(self.writer, "write_at", self._storage.set)
        write(self._ring.unravel(rows), data)

    def set_(self, key: NestedKey, value: Any) -> "ReplayBuffer":
        """Replace one entry of all rows."""
        self[key] = value
        return self

    @_tracing.eager
    def set_at_(self, key: NestedKey, value: Any, index: Any) -> "ReplayBuffer":
        """Replace one entry of the rows at `index`."""
        with self._ring.lock:
            rows, (node, columns) = self._locate(index), _rows.part(self._ring, key)
            self._ring.overwrite(rows, _layout.flatten(node, value, tuple(rows.shape)), columns)
        return self

    def update_(
        self, input_dict_or_td: Any, clone: bool = False, *, keys_to_update: Sequence[NestedKey] | None = None
    ) -> "ReplayBuffer":
        """Replace these entries of all rows, or only those in `keys_to_update`. They are always copied."""
        given = input_dict_or_td
        all_keys = given.keys(True, True) if isinstance(given, TensorDictBase) else given
        for key in all_keys if keys_to_update is None else keys_to_update:
            self.set_(key, given[key])
        return self

    def read_all_in_order(self, end: int | None = None) -> Any:
        return self[:end]

    def write_all(self, data: Any, end: int | None = None) -> None:
        self[: len(data) if end is None else end] = data

    @_tracing.eager
    def update_if_present(
        self,
        *,
        index: Any,
        generation: Any,
        patch: Mapping[NestedKey, Any] | TensorDictBase,
        version_key: NestedKey | None = None,
        version: Any = None,
        require_newer: bool = False,
    ) -> ConditionalUpdateResult:
        """Write the entries in `patch`, to those rows at `index` whose "index_generation" is still `generation`.

        With `version_key`, a row must also hold no higher number there than `version`, which it then gets. With
        `require_newer`, it must hold a lower one.
        """
        if not self.writer.tracks_generations:
            raise RuntimeError("A conditional update needs generations. Use RoundRobinWriter(track_generations=True).")
        with self._ring.lock:
            present = self.writer.generations_of(index).reshape(-1)
            is_live = (present == _arguments.cpu_tensor(generation).reshape(-1)) & (present >= 0)
            return patch_rows(self._ring, index, is_live, patch, version_key, version, require_newer)

    @_tracing.eager
    def update_priority(self, index: Any, priority: Any) -> None:
        """Set the priorities of the rows at an index that `extend` or `sample` gave, if the sampler has any."""
        with self._ring.lock:
            self._tell(self._sampler.update_priority, index, priority)

    @_tracing.eager
    def mark_update(self, index: Any) -> None:
        """Tell the sampler that these rows have changed. A prioritized one gives them the default priority."""
        with self._ring.lock:
            self._tell(self._sampler.mark_update, index)

    def _has_listening_sampler(self) -> bool:
        return not is_unmodified(self._sampler, self._sampler._original_methods)

    def _tell(self, hook: Callable[..., Any], *arguments: Any) -> None:
        """Call a method of the sampler, with the storage if it takes one."""
        if self._has_listening_sampler() and _arguments.accepts(hook, "storage"):
            hook(*arguments, storage=self._storage)
        else:
            hook(*arguments)

    @_tracing.eager
    def empty(self, empty_write_count: bool = True) -> None:
        """Forget all rows and priorities. Later rows must still have the same form."""
        with self._ring.lock:
            self._ring.restart(0)
            self._sampler._empty()
            if self._writer is not None:
                self._writer._empty()
            if empty_write_count:
                self._write_count = 0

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

    def save(self, path: str | os.PathLike[str]) -> None:
        self.dumps(path)

    def load(self, path: str | os.PathLike[str]) -> None:
        self.loads(path)

    dump = save

    def _unstored(self) -> tuple[str, ...]:
        """Top-level keys that written data may have, and that are not kept."""
        return ()

    def _priorities(self, data: Any, lead: Shape, axis: int) -> torch.Tensor | None:
        """The priorities that `data` brings, one for each row."""
        return None

    def _label(self, batch: Any, count: int, index: Index, info: Info) -> None:
        """Put the index and the sampler's entries in the batch, whose first `count` dimensions number its rows."""

    def _inverted(self, data: Any) -> Any:
        for transform in reversed(self._transforms):
            if hasattr(transform, "inv"):
                data = transform.inv(data)
        return data

    def _transformed(self, data: Any) -> Any:
        for transform in self._transforms:
            data = transform(data)
        return data

    def _extend(self, data: Any, use_priorities: bool) -> torch.Tensor:
        if isinstance(data, (list, range, set, Iterator)):
            return self._write([self._inverted(row) for row in data], use_priorities)
        return self._write(self._inverted(data), use_priorities)

    @_tracing.eager
    def _hand_over(self, data: Any, use_priorities: bool, is_step: bool = False) -> Any:
        """Have the writer place a batch, or a list of steps, and tell the sampler which it kept."""
        refuse(type(self).__name__, **{"a writer of its own with dim_extend": self.dim_extend > 0})
        is_list = isinstance(data, (list, range, set, Iterator))
        data = [self._inverted(row) for row in data] if is_list else self._inverted(data)
        lead = (len(data),) if is_list else _layout.leading(data, 1, 0)
        if 0 in lead:
            return torch.empty(0, dtype=torch.int64)
        with self._ring.lock:
            priorities = self._priorities(data, lead, 0) if use_priorities else None
            if self._prioritized and priorities is not None:
                self._prioritized._checked(priorities)
            if self._ring.layout is None and self._collate_fn and isinstance(self._storage, ListStorage):
                self._start(Node("object"), (), 0, [])
            data = [self._stored_part(row) for row in data] if is_list else self._stored_part(data)
            result = self.writer.add(data[0]) if is_step else self.writer.extend(data)
            self._write_count += lead[0]
            index = _arguments.cpu_tensor(-1 if result is None else result).reshape(-1)
            if (kept := index >= 0).any():
                self._announce(index[kept], None if priorities is None else priorities.cpu()[kept], is_step)
        return result

    def _needs_writer(self) -> bool:
        """Whether writing straight to the ring would skip a user's writer, or their storage's `set`."""
        writer = self._writer
        if writer is not None and not (isinstance(writer, RoundRobinWriter) and is_unmodified(writer, _ROUND_ROBIN)):
            return True
        return not is_unmodified(self._storage, WRITING)

    def _read(self, leaves: list[Leaf], rows: torch.Tensor) -> Any:
        """The batch that these rows' leaves make; or if the storage has a `get` of its own, what that gives."""
        if is_unmodified(self._storage, READING):
            return _rows.to_batch(self._storage, self._ring, self._collate_fn, leaves, rows.shape)
        data = self._storage.get(self._ring.unravel(rows) if rows.ndim else int(rows))
        if not rows.ndim or not self._collate_fn:
            return data
        return self._collate_fn(data)

    def _stored_part(self, data: Any) -> Any:
        stored = () if self._ring.layout is None else self._ring.layout.children
        extra = [key for key in self._unstored() if key not in stored]
        return data.exclude(*extra) if extra else data

    def _start(self, layout: Node, lanes: Shape, rows: int, like: list[Leaf]) -> None:
        self._storage._adopt(layout, lanes, self._storage._allocate(layout, lanes, rows, like))

    @_tracing.eager
    def _write(self, data: Any, use_priorities: bool, is_step: bool = False) -> torch.Tensor:
        """Write a batch, or a list of steps."""
        ring = self._ring
        is_list = isinstance(data, list)
        axis, count = (0, ring.ndim - 1) if is_list else (self.dim_extend, ring.ndim)
        lead = (len(data),) if is_list else _layout.leading(data, count, axis)
        if is_list and data:
            lead += _layout.leading(data[0], count, 0)
        if 0 in lead:
            return torch.empty((0, ring.ndim) if ring.ndim > 1 else 0, dtype=torch.int64)
        with ring.lock:
            example, unstored = data[0] if is_list else data, self._unstored()
            layout = ring.layout or _rows.first_layout(self._storage, self._collate_fn, example, count, axis, unstored)
            lead = (lead[0], *ring.lanes) if ring.layout else lead
            leaves = _layout.to_leaves(layout, data, lead, axis, unstored, ring.device)
            priorities = self._priorities(data, lead, axis) if use_priorities else None
            return self._commit(layout, leaves, lead, priorities, is_step)

    def _commit(
        self, layout: Node, leaves: list[Leaf], lead: Shape, priorities: torch.Tensor | None, is_step: bool = False
    ) -> torch.Tensor:
        ring, sampler = self._ring, self._prioritized
        checked = sampler._checked(priorities) if sampler and priorities is not None else None
        if ring.layout is None:
            self._start(layout, lead[1:], math.prod(lead), leaves)
        rows = ring.append(leaves, lead[0])
        self._write_count += lead[0]
        index = ring.unravel(torch.from_numpy(rows))
        index = torch.stack(index, -1) if isinstance(index, tuple) else index
        is_heard = self._has_listening_sampler() or not is_unmodified(self, _MARKING)
        if sampler:
            sampler._note_write(self._storage, rows, None if is_heard else checked)
        if is_heard:
            self._announce(index, priorities, is_step)
        return index

    def _announce(self, index: torch.Tensor, priorities: torch.Tensor | None, is_step: bool) -> None:
        """Tell the user's own hooks what has been written."""
        place = int(index) if is_step and not self._ring.lanes else index
        self.mark_update(place)
        if is_step:
            self._sampler.add(place)
        else:
            self._sampler.extend(index)
        if priorities is not None:
            self.update_priority(index, priorities.reshape(-1))

    @_tracing.eager
    def _sample(self, size: int, return_info: bool) -> Any:
        with self._ring.lock:
            leaves, rows, index, info = self._draw(size)
            return self._finish(leaves, rows, index, info, return_info)

    def _draw(self, size: int) -> tuple[list[Leaf], torch.Tensor, Index, Info]:
        ring = self._ring
        if not ring.written:
            raise RuntimeError("Cannot sample from an empty buffer. Write rows with add() or extend() first.")
        sampler: Any = self._sampler
        if getattr(sampler.sample, "__func__", None) is RowSampler.sample:
            # A round trip from an array to a tensor and back is slow, once copying rows has emptied the CPU's caches.
            places, info = sampler._choose(self._storage, size)
            leaves, rows = [column.take(places) for column in ring.columns], torch.from_numpy(places)
            return leaves, rows, ring.unravel(rows) if ring.lanes else rows, info
        index, info = sampler.sample(self._storage, size)
        rows = ring.ravel(index)
        return ring.take(rows), rows, index, info

    def _finish(self, leaves: list[Leaf], rows: torch.Tensor, index: Index, info: Info, return_info: bool) -> Any:
        batch = self._read(leaves, rows)
        if self._tracks_generations():
            info = info | {"index_generation": self.writer.generations_of(index)}
        self._label(batch, rows.ndim, index, info)
        if self._transforms:
            batch = self._transformed(batch)
        if not return_info:
            return batch
        device = self._ring.columns[0].device if self._ring.columns else CPU
        if device != CPU and "priority_weight" in info:
            info["priority_weight"] = info["priority_weight"].to(device)
        return batch, {**info, "index": index}

    def _draws_each_row_alone(self) -> bool:
        """Whether a large sample, cut into pieces, is as good as several small ones."""
        is_stock = not is_users(self.sample) and "sample" not in vars(self) and not is_users(self._sampler.sample)
        return is_stock and type(self._sampler) is RandomSampler and not (self._transforms or self._collate_fn)

    def _tracks_generations(self) -> bool:
        return self._writer is not None and self._writer.tracks_generations

    def _holds_only_tensors(self) -> bool:
        columns = self._ring.columns
        return len(columns) > 0 and all(column.node.dtype is not None for column in columns)

    def _extend_traced(self, data: Any, use_priorities: bool) -> torch.Tensor:
        """`_extend` under `torch.compile`: as one operator in the graph, if the rows have a fixed form."""
        ring, axis = self._ring, self.dim_extend
        if ring.layout is None or not self._holds_only_tensors() or _layout.kind_of(data) in ("list", "object"):
            return self._extend(data, use_priorities)
        data = self._inverted(data)
        lead = (_layout.leading(data, ring.ndim, axis)[0], *ring.lanes)
        if lead[0] == 0:
            return self._write(data, use_priorities)
        leaves = _layout.flatten(ring.layout, data, lead, axis, self._unstored())
        priorities = self._priorities(data, lead, axis) if use_priorities else None
        index: torch.Tensor = torch.ops.rlcore.buffer_write(self._handle, leaves, priorities, list(lead))
        return index

    def _sample_traced(self, size: int, return_info: bool) -> Any:
        """`_sample` under `torch.compile`: as one operator in the graph, if the batch has a fixed form."""
        if type(self._sampler) not in (RandomSampler, PrioritizedSampler) or not self._holds_only_tensors():
            return self._sample(size, return_info)
        if self._tracks_generations() or not is_unmodified(self._storage, READING):
            return self._sample(size, return_info)
        ring = self._ring
        leaves = [
            torch.empty((size, *each.node.shape), dtype=each.node.dtype, device=each.device) for each in ring.columns
        ]
        rows, info = torch.empty(size, dtype=torch.int64, device="cpu"), {}
        if self._prioritized is not None:
            info["priority_weight"] = torch.empty(size, dtype=self._prioritized.dtype, device="cpu")
        torch.ops.rlcore.buffer_draw(self._handle, [rows, *leaves, *info.values()])
        return self._finish(leaves, rows, ring.unravel(rows), info, return_info)

    def _write_leaves(self, leaves: list[Leaf], lead: Shape, priorities: torch.Tensor | None) -> torch.Tensor:
        with self._ring.lock:
            assert self._ring.layout is not None
            return self._commit(self._ring.layout, leaves, lead, priorities)

    def _draw_tensors(self, size: int) -> list[torch.Tensor]:
        with self._ring.lock:
            leaves, rows, _, info = self._draw(size)
        return [rows, *leaves, *info.values()]

    def _locate(self, index: Any) -> torch.Tensor:
        if self._ring.layout is None:
            raise IndexError("The buffer is empty. Write rows with add() or extend() first.")
        return self._ring.locate(index, self.dim_extend, len(self._storage), self._storage.shape)

    def _entry(self, key: Any) -> Any:
        with self._ring.lock:
            rows = self._locate(slice(None))
            if (
                self._transforms
                or self._collate_fn
                or key in self._unstored()
                or not is_unmodified(self._storage, READING)
            ):
                return self[:][key]
            node, columns = _rows.part(self._ring, key)
            return _layout.rebuild(node, iter(self._ring.take(rows, columns)), rows.shape, self._storage.device)


_MARKING = snapshot(ReplayBuffer, ["mark_update"])
_ROUND_ROBIN = snapshot(RoundRobinWriter, ["add", "extend", "write_at"])


class _Inverted:
    """A transform that works on what is written, and whose inverse works on what is read."""

    def __init__(self, transform: Callable[[Any], Any]) -> None:
        self.inv = transform

    def __call__(self, data: Any) -> Any:
        return self.inv.inv(data) if hasattr(self.inv, "inv") else data


def _is_key(index: Any) -> bool:
    return isinstance(index, str) or (isinstance(index, tuple) and bool(index) and all(map(_is_key, index)))
