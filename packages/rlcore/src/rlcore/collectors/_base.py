"""What all collectors share: counting frames, numbering trajectories, and the last touches to a batch."""

import warnings
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields
from typing import Any, Self

import torch
from tensordict import TensorDict, TensorDictBase

from .._errors import refuse
from .._overrides import Guarded, is_unmodified, snapshot
from .._tensordicts import build, entries, name_dimensions
from ..data import ReplayBuffer
from ._background import Background
from ._episodes import Episodes
from ._runner import Batch, RunnerConfig
from ._trajectories import Numbering
from .utils import split_trajectories

Postproc = Callable[[TensorDictBase], TensorDictBase]

_STATE_VERSION = 1
#: Arguments of TorchRL's that rlcore lacks, and whose default is neither None nor False.
_TORCHRL_DEFAULTS = {"reset_when_done": True, "num_workers_per_collector": 1}
#: Arguments of TorchRL's that only tune how it moves data.
_WITHOUT_EFFECT = ("no_cuda_sync", "use_buffers")


def refuse_others(owner: object, arguments: Mapping[str, object]) -> None:
    changed = {name: value for name, value in arguments.items() if name not in (*_TORCHRL_DEFAULTS, *_WITHOUT_EFFECT)}
    changed |= {name: arguments.get(name, default) != default for name, default in _TORCHRL_DEFAULTS.items()}
    refuse(type(owner).__name__, **changed)


def count(name: str, value: Any) -> int:
    """A positive whole number, which may be written as `1e6`."""
    if not isinstance(value, str | Sequence | None) and value > 0 and value % 1 == 0:
        return int(value)
    raise ValueError(f"{name} is {value!r}. Give a whole number above 0.")


def limit(name: str, value: float | None) -> int | None:
    """As `count`, where None, 0, a negative number and infinity all switch the option off."""
    return None if value is None or value <= 0 or value == float("inf") else count(name, value)


def timed(data: TensorDictBase) -> TensorDictBase:
    name_dimensions(data, [*[None] * (data.ndim - 1), "time"])
    return data


def runner_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a collector's arguments that are fields of `RunnerConfig`."""
    options = {field.name: arguments[field.name] for field in fields(RunnerConfig) if field.name in arguments}
    return options | {"max_frames_per_traj": limit("max_frames_per_traj", options["max_frames_per_traj"])}


class BaseCollector(torch.utils.data.IterableDataset[TensorDictBase], Guarded, ABC):
    """An iterator over batches. Each batch is the caller's to keep: nothing writes to it later."""

    frames_per_batch: int
    total_frames: float
    init_random_frames: int
    reset_at_each_iter: bool
    postproc: Postproc | None
    split_trajs: bool
    closed: bool
    replay_buffer: ReplayBuffer | None
    extend_buffer: bool
    _numbering: Numbering
    _own_iterator: Iterator[TensorDictBase] | None = None
    _episodes: Episodes | None = None
    _background: Background | None = None

    def _configure(
        self,
        total_frames: float | None,
        init_random_frames: int | None,
        reset_at_each_iter: bool,
        postproc: Postproc | None,
        split_trajs: bool | None,
    ) -> None:
        if total_frames == 0:
            raise ValueError("total_frames is 0. Give a number above 0, or -1 to collect for ever.")
        self.total_frames = limit("total_frames", total_frames) or float("inf")
        self.init_random_frames = limit("init_random_frames", init_random_frames) or 0
        self.reset_at_each_iter = reset_at_each_iter
        self.postproc = postproc
        self.split_trajs = bool(split_trajs)
        self._write_to(None, True)
        self.closed = False
        self._frames = 0
        self._batches = 0

    def _write_to(self, replay_buffer: ReplayBuffer | None, extend_buffer: bool) -> None:
        if replay_buffer is not None and not isinstance(replay_buffer, ReplayBuffer):
            raise TypeError(f"replay_buffer is a {type(replay_buffer).__name__}. Pass a ReplayBuffer.")
        if replay_buffer is not None and not extend_buffer and (self.postproc is not None or self.split_trajs):
            raise TypeError("postproc and split_trajs work on whole batches. Leave extend_buffer on.")
        self.replay_buffer, self.extend_buffer = replay_buffer, extend_buffer

    def _gather(self, trajs_per_batch: int | None, traj_format: str | None) -> None:
        if trajs_per_batch is None:
            if traj_format is not None:
                raise ValueError("traj_format has no effect without trajs_per_batch. Pass both, or neither.")
            return
        if self.split_trajs or not self.extend_buffer:
            raise ValueError("trajs_per_batch hands out whole trajectories. Leave split_trajs and extend_buffer out.")
        self._episodes = Episodes(count("trajs_per_batch", trajs_per_batch), traj_format)

    @abstractmethod
    def _collect(self) -> TensorDictBase:
        """The next batch, with its trajectory ids, and its last dimension named "time"."""

    @abstractmethod
    def set_seed(self, seed: int, static_seed: bool = False) -> Any:
        """Seed the envs, and return the seed that follows theirs."""

    @abstractmethod
    def update_policy_weights_(self, policy_or_weights: object = None) -> None:
        """Collect with these weights from now on, or by default, with the policy's present ones."""

    @abstractmethod
    def shutdown(self, timeout: float | None = None) -> None:
        """Close the envs and end any workers. Shutting down twice is harmless."""

    def __iter__(self) -> Iterator[TensorDictBase]:
        return iter(self.iterator())

    def iterator(self) -> Iterator[Any]:
        """The batches that are left. With a `replay_buffer`, each goes there, and None takes its place."""
        episodes = self._episodes
        while self._frames < self.total_frames or (episodes is not None and episodes.is_ready()):
            if episodes is None or self.replay_buffer is not None:
                yield self._next_batch()
            elif episodes.is_ready():
                yield episodes.take()
            else:
                self._next_batch()

    def next(self) -> TensorDictBase | None:
        """The next batch, or None once `total_frames` have been collected."""
        if self._episodes is None and is_unmodified(self, _ITERATION):
            return self._next_batch() if self._frames < self.total_frames else None
        if self._own_iterator is None:
            self._own_iterator = iter(self)
        return next(self._own_iterator, None)

    def start(self) -> None:
        """Fill `replay_buffer` from a thread, until `total_frames` or `async_shutdown`."""
        if self.replay_buffer is None:
            raise RuntimeError("start has nowhere to put the batches. Give the collector a replay_buffer.")
        self._require_open()
        if not self._is_running():
            self._background = Background(iter(self))
            self._background.start()

    def _is_running(self) -> bool:
        return self._background is not None and self._background.is_running()

    def pause(self) -> AbstractContextManager[None]:
        """A context manager that waits for the batch under way in the background, and holds back the next."""
        return nullcontext() if self._background is None else self._background.held()

    def async_shutdown(self, timeout: float | None = None) -> None:
        """As `shutdown`. It also raises the error that ended collection in the background, if one did."""
        self.shutdown(timeout)
        self._raise_background_error()

    def _raise_background_error(self) -> None:
        if self._background is not None:
            self._background.raise_error()

    def _stop_background(self, timeout: float | None) -> None:
        if self._background is not None:
            self._background.stop(timeout)

    def __len__(self) -> int:
        if self.total_frames == float("inf"):
            raise TypeError("This collector never ends, so it has no length. Give it total_frames.")
        return -(-int(self.total_frames) // self.frames_per_batch)

    def __bool__(self) -> bool:
        return True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()

    def __repr__(self) -> str:
        return f"{type(self).__name__}(frames_per_batch={self.frames_per_batch}, total_frames={self.total_frames})"

    def state_dict(self) -> OrderedDict[str, Any]:
        """What a new collector needs to carry on counting. A simulator's own state is not part of it."""
        return OrderedDict(
            version=_STATE_VERSION, frames=self._frames, iter=self._batches - 1, trajectories=self._numbering.count
        )

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Carry on from a `state_dict`. The trajectories under way get ids that the saved collector had not used."""
        if state_dict.get("version") != _STATE_VERSION:
            raise ValueError(
                f"This collector state has version {state_dict.get('version')}, and rlcore reads {_STATE_VERSION}. "
                "Load it with the library and release that saved it."
            )
        with self.pause():
            self._load(state_dict)
            self._frames, self._batches = state_dict["frames"], state_dict["iter"] + 1
            self._numbering.resume(state_dict["trajectories"])

    @abstractmethod
    def _load(self, state_dict: Mapping[str, Any]) -> None:
        """Restore the envs and policies."""

    def _next_batch(self) -> TensorDictBase | None:
        self._require_open()
        if self._background is not None and self._is_running() and not self._background.is_current():
            raise RuntimeError("This collector runs in the background. Sample its replay_buffer instead of iterating.")
        data = self._collect()
        self._frames += data.numel()
        self._batches += 1
        if self._episodes is not None:
            self._episodes.add(self._finished(data), self._numbering.under_way())
            if self.replay_buffer is not None and (steps := self._episodes.take_all()) is not None:
                self.replay_buffer.extend(steps)
            return None
        if self.replay_buffer is None:
            return self._finished(data)
        for part in self._parts(data):
            if self.extend_buffer:
                self.replay_buffer.extend(self._finished(part))
            else:
                for step in self._finished(part).unbind(-1):
                    self.replay_buffer.add(step)
        return None

    def _parts(self, data: TensorDictBase) -> Sequence[TensorDictBase]:
        """What each worker supplied of a batch. A buffer gets these one by one."""
        return [data]

    def _finished(self, data: TensorDictBase) -> TensorDictBase:
        if self.split_trajs:
            data = split_trajectories(data, prefix="collector")
        return data if self.postproc is None else self.postproc(data)

    def _require_open(self) -> None:
        if self.closed:
            raise RuntimeError(f"This {type(self).__name__} has been shut down. Create a new one.")

    def _numbered(self, worker: int, batch: Batch) -> TensorDictBase:
        if batch.restarted:
            self._numbering.restart(worker)
        data = batch.data
        ids = torch.from_numpy(self._numbering.advance(worker, batch.ended))
        if type(data) is not TensorDict or "collector" in (found := entries(data)):
            return data.set(("collector", "traj_ids"), ids)
        shape, device = data.batch_size, data.device
        return build({**found, "collector": build({"traj_ids": ids.to(device)}, shape, device)}, shape, device)

    def _set_frames_per_batch(self, requested: int, actual: int) -> None:
        self.frames_per_batch = actual
        if actual != requested:
            warnings.warn(
                f"frames_per_batch ({requested}) cannot be shared evenly among the envs, so batches have {actual}.",
                stacklevel=3,
            )
        for name in ("total_frames", "init_random_frames"):
            if (frames := getattr(self, name)) != float("inf") and frames % actual:
                warnings.warn(
                    f"{name} ({frames}) is not a multiple of frames_per_batch ({actual}), "
                    f"so it is rounded up to {frames + -frames % actual}.",
                    stacklevel=3,
                )


_ITERATION = snapshot(BaseCollector, ["__iter__", "iterator"])
