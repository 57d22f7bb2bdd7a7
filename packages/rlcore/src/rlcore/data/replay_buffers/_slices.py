"""Sampling runs of consecutive steps from within trajectories."""

import bisect
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..._errors import refuse
from ..._tensordicts import NestedKey, Path, as_key, as_path
from . import _arguments
from ._checkpoint import ring_of
from ._columns import Column
from ._ring import Index, Ring
from ._tree import kernels
from ._uniform import Info, Sampler
from .storages import Storage

Integers = NDArray[np.int64]

TRAJECTORY_KEYS = [("collector", "traj_ids"), ("episode",)]
REMEMBERED_LENGTHS = 4


class Trajectories:
    """The stored trajectories of at least `shortest` steps, kept up to date by reading only new steps.

    Steps are counted from the storage's first write, so the newest row never seems to lead to the oldest. Finished
    trajectories queue in the order of their ends, which is also the order in which overwriting makes them too short.
    """

    def __init__(self, ring: Ring, marks: list[Column], are_ids: bool, shortest: int) -> None:
        self._marks, self._are_ids, self._shortest = marks, are_ids, shortest
        self._seen = self._oldest = 0
        self._finished = np.empty((0, 3), np.int64)  # Lane, start, stop.
        self._head = self._tail = 0
        self._open_starts = np.zeros(ring.width, np.int64)
        self._open = np.empty((0, 3), np.int64)

    def __len__(self) -> int:
        return self._tail - self._head + len(self._open)

    def catch_up(self, ring: Ring) -> None:
        if self._seen == ring.written:
            return
        self._oldest = oldest = max(ring.written - ring.capacity, 0)
        if self._seen <= oldest:
            self._open_starts[:] = oldest
        self._push(self._ended_since(max(self._seen - 1, oldest), ring))
        self._seen = ring.written
        self._head = bisect.bisect_left(self._finished[:, 2], oldest + self._shortest, self._head, self._tail)
        (lanes,) = np.nonzero(self._seen - np.maximum(self._open_starts, oldest) >= self._shortest)
        self._open = np.stack([lanes, self._open_starts[lanes], np.full(len(lanes), self._seen)], 1)

    def slices(self, fractions: NDArray[np.float64], length: int, ring: Ring) -> tuple[Integers, Integers]:
        """The rows of one slice for each two fractions, end to end, and where among them each slice stops."""
        finished, bounds = self._finished[self._head : self._tail], (self._oldest, ring.capacity, ring.width)
        drawn: tuple[Integers, Integers] = kernels().slices(finished, self._open, fractions, length, *bounds)
        return drawn

    def _ended_since(self, first: int, ring: Ring) -> Integers:
        width = ring.width
        rows = np.arange(first * width, ring.written * width) % ring.max_size
        marks = [mark.take(rows).reshape(ring.written - first, width, -1) for mark in self._marks]
        values = np.concatenate([mark if isinstance(mark, np.ndarray) else mark.cpu().numpy() for mark in marks], -1)
        ends = values[1:] != values[:-1] if self._are_ids else values[:-1]
        lanes, steps = np.nonzero(ends.any(-1).T)
        stops = steps + first + 1
        starts = np.where(np.diff(lanes, prepend=-1), self._open_starts[lanes], np.roll(stops, 1))
        np.maximum.at(self._open_starts, lanes, stops)
        ended = np.stack([lanes, starts, stops], 1)[stops - starts >= self._shortest]
        return ended[np.argsort(ended[:, 2], kind="stable")]

    def _push(self, ended: Integers) -> None:
        if self._tail + len(ended) > len(self._finished):
            kept = self._finished[self._head : self._tail]
            self._finished = np.empty((2 * (len(kept) + len(ended)), 3), np.int64)
            self._finished[: len(kept)] = kept
            self._head, self._tail = 0, len(kept)
        self._finished[self._tail : self._tail + len(ended)] = ended
        self._tail += len(ended)


def _path(key: NestedKey | None) -> Path | None:
    return None if key is None else as_path(key)


def _key(path: Path | None) -> NestedKey | None:
    return None if path is None else as_key(path)


class SliceSampler(Sampler):
    """Draws trajectories uniformly, and a slice uniformly from each. The batch is the slices, end to end.

    Args:
        num_slices, slice_len: Give one; the batch size decides the other.
        traj_key: The entry that numbers the trajectories.
        end_key, end_keys: The entries that flag a trajectory's last step. With no key at all, the first that is stored
            of `("collector", "traj_ids")`, `"episode"` and `("next", "done")` is used.
        truncated_key: Where to flag each slice's last step, as is "done" beside it; None for neither.
        init_key: A stored entry in which to flag each slice's first step; None to leave it.
        strict_length: False also draws trajectories shorter than a slice, whole, so a batch may be short.
        pad_output: Repeat a short slice's last step until it is full, and flag real steps in ("collector", "mask").
        cache_values: Needless: the trajectories' bounds are always kept, and always current.
    """

    pad_output = False

    def __init__(
        self,
        *,
        num_slices: int | None = None,
        slice_len: int | None = None,
        end_key: NestedKey | None = None,
        end_keys: Sequence[NestedKey] | None = None,
        traj_key: NestedKey | None = None,
        step_key: NestedKey = "step_count",
        fragmented: bool = False,
        ends: torch.Tensor | None = None,
        trajectories: torch.Tensor | None = None,
        cache_values: bool = False,
        truncated_key: NestedKey | None = ("next", "truncated"),
        init_key: NestedKey | None = "is_init",
        strict_length: bool = True,
        pad_output: bool = False,
        output_layout: str = "flat",
        slice_end_key: NestedKey = ("collector", "slice_end"),
        time_dim_name: str = "time",
        compile: Any = False,
        span: Any = False,
        use_gpu: Any = False,
        replacement: bool = True,
    ) -> None:
        refuse(
            "SliceSampler",
            step_key=step_key != "step_count",
            fragmented=fragmented,
            ends=ends,
            trajectories=trajectories,
            output_layout=output_layout != "flat",
            slice_end_key=slice_end_key != ("collector", "slice_end"),
            time_dim_name=time_dim_name != "time",
            compile=compile,
            span=span,
            use_gpu=use_gpu,
            replacement=not replacement,
        )
        if (num_slices is None) == (slice_len is None):
            raise TypeError("SliceSampler needs either num_slices or slice_len. Give exactly one of them.")
        if end_key is not None and end_keys is not None:
            raise TypeError("end_key and end_keys exclude each other. Give one of them.")
        self.num_slices = None if num_slices is None else _arguments.count("num_slices", num_slices)
        self.slice_len = None if slice_len is None else _arguments.count("slice_len", slice_len)
        if pad_output and strict_length:
            raise ValueError("pad_output=True is incompatible with strict_length=True, under which no slice is short.")
        self.strict_length = strict_length
        self.pad_output = pad_output
        self._id_paths = [] if traj_key is None else [as_path(traj_key)]
        self._end_paths = [as_path(key) for key in ([end_key] if end_key else end_keys or [])]
        if not self._id_paths and not self._end_paths:
            self._id_paths, self._end_paths = TRAJECTORY_KEYS, [("next", "done")]
        self._truncated, self._init = _path(truncated_key), _path(init_key)
        self._source: tuple[Ring, int] | None = None
        self._columns: dict[Path, Column] = {}
        self._known: dict[int, Trajectories] = {}

    @property
    def traj_key(self) -> NestedKey | None:
        """If none was given, it is the one that has been found in the storage."""
        paths = [path for path in self._id_paths if len(self._id_paths) == 1 or path in self._columns]
        return as_key(paths[0]) if paths else None

    @traj_key.setter
    def traj_key(self, key: NestedKey | None) -> None:
        self._id_paths, self._source = [] if key is None else [as_path(key)], None

    @property
    def end_keys(self) -> list[NestedKey]:
        return [as_key(path) for path in self._end_paths]

    @end_keys.setter
    def end_keys(self, keys: Sequence[NestedKey]) -> None:
        self._id_paths, self._end_paths, self._source = [], [as_path(key) for key in keys], None

    @property
    def end_key(self) -> NestedKey | None:
        return next(iter(self.end_keys), None)

    @end_key.setter
    def end_key(self, key: NestedKey) -> None:
        self.end_keys = [key]

    @property
    def truncated_key(self) -> NestedKey | None:
        return _key(self._truncated)

    @truncated_key.setter
    def truncated_key(self, key: NestedKey | None) -> None:
        self._truncated = _path(key)

    @property
    def init_key(self) -> NestedKey | None:
        return _key(self._init)

    @init_key.setter
    def init_key(self, key: NestedKey | None) -> None:
        self._init = _path(key)

    def __getstate__(self) -> dict[str, Any]:
        # A copy of the storage has columns of its own, so the trajectories are read again from those.
        return super().__getstate__() | {"_source": None, "_columns": {}, "_known": {}}

    def sample(self, storage: Storage, batch_size: int) -> tuple[Index, Info]:
        given = self.num_slices or self.slice_len or 1
        if batch_size % given:
            name = "num_slices" if self.num_slices else "slice_len"
            raise RuntimeError(f"The batch size, {batch_size}, is not divisible by {name}, {given}. Change either.")
        count, length = (given, batch_size // given) if self.num_slices else (batch_size // given, given)
        ring = ring_of(storage)
        known = self._trajectories(ring, length if self.strict_length else 1)
        if not len(known):
            raise RuntimeError(
                f"No stored trajectory has the {length} steps of a slice. "
                "Add more steps, ask for shorter slices, or set strict_length=False."
            )
        rows, stops = known.slices(self._fractions(2 * count), length, ring)
        starts, info = stops % len(rows), {}
        if self.pad_output and len(rows) < batch_size:
            sizes, steps = np.diff(stops, prepend=0)[:, None], np.arange(length)
            rows = rows[stops[:, None] - sizes + np.minimum(steps, sizes - 1)].ravel()
            starts = np.arange(count) * length
            stops = starts + sizes[:, 0]
            info["collector", "mask"] = torch.from_numpy((steps < sizes).ravel())
        index = ring.unravel(torch.from_numpy(rows))
        return index if isinstance(index, tuple) else (index,), self._flags(rows, starts, stops) | info

    def _trajectories(self, ring: Ring, shortest: int) -> Trajectories:
        if self._source != (ring, ring.edits):
            self._source, self._columns, self._known = (ring, ring.edits), ring.by_path(), {}
        if shortest not in self._known:
            if ring.layout and ring.layout.shape:
                raise ValueError(
                    f"Each stored row is itself a batch of shape {list(ring.layout.shape)}, so it is not a step. "
                    "Give the storage ndim=2 for [env, time] data, or write data.reshape(-1)."
                )
            ids = [self._columns[path] for path in self._id_paths if path in self._columns][:1]
            ends = [self._columns[path] for path in self._end_paths if path in self._columns]
            if not ids and not ends:
                keys = " or ".join(repr(as_key(path)) for path in self._id_paths + self._end_paths)
                raise KeyError(f"The stored rows have no entry {keys}. Set traj_key or end_key to one that they have.")
            if len(self._known) == REMEMBERED_LENGTHS:
                del self._known[next(iter(self._known))]
            self._known[shortest] = Trajectories(ring, ids or ends, bool(ids), shortest)
        self._known[shortest].catch_up(ring)
        return self._known[shortest]

    def _flags(self, rows: Integers, starts: Integers, stops: Integers) -> Info:
        info: Info = {}
        lasts = stops - 1
        if self._truncated:
            done_path, terminated_path = ((*self._truncated[:-1], name) for name in ("done", "terminated"))
            done, terminated = self._columns.get(done_path), self._columns.get(terminated_path)
            shape = (len(rows), *(done.node.shape if done else (1,)))
            info[as_key(self._truncated)] = _flagged(shape, lasts, rows, None)
            info[as_key(done_path)] = _flagged(shape, lasts, rows, done)
            info[as_key(terminated_path)] = (
                terminated.take(rows) if terminated else _flagged(shape, lasts[:0], rows, None)
            )
        if self._init and (is_init := self._columns.get(self._init)):
            info[as_key(self._init)] = _flagged((len(rows), *is_init.node.shape), starts, rows, is_init)
        return info


def _flagged(shape: tuple[int, ...], places: Integers, rows: Integers, stored: Column | None) -> torch.Tensor:
    """Flags that are set at `places`, and wherever the stored ones are."""
    flags = np.zeros(shape, bool)
    flags[places] = True
    if stored is None:
        return torch.from_numpy(flags)
    if stored.array is not None:
        return torch.from_numpy(np.logical_or(flags, stored.array.take(rows, 0)))
    return torch.from_numpy(flags).to(stored.device).logical_or_(stored.take(rows))
