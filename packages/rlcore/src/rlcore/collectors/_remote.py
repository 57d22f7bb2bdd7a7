"""Collecting from runners that live elsewhere, whether in local processes or on a Ray cluster."""

import dataclasses
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import torch
from tensordict import TensorDict, TensorDictBase
from torch import nn

from .._errors import refuse
from .._exploration import ExplorationType
from .._tensordicts import entries, stack
from . import _weights
from ._base import BaseCollector, count, timed
from ._runner import Batch, RunnerConfig
from ._trajectories import Numbering
from ._weights import Weights


class Pool(Protocol):
    """Runners, each with at most one batch under way. If one fails, the pool closes and raises `WorkerError`."""

    def call(self, worker: int, method: str, *args: object) -> Any:
        """Call a method of a runner, after any batch that it has under way."""

    def request(self, worker: int, weights: Weights, at_random: bool, restart: bool) -> None:
        """Have an idle runner load `weights` and start on a batch."""

    def finished(self, workers: Sequence[int]) -> int:
        """Wait for the first of `workers` whose batch is ready."""

    def receive(self, worker: int) -> Batch:
        """A ready batch. Its memory is only lent, until the worker's next batch has been received."""

    def close(self, timeout: float | None) -> None: ...


def configs_for(workers: int, **options: Any) -> list[RunnerConfig]:
    """One config for each worker. An option that is a list or a tuple has a value for each."""
    options["policy"] = [options["policy"]] * workers
    for name, value in options.items():
        if isinstance(value, list | tuple) and len(value) != workers:
            raise ValueError(f"{name} has {len(value)} entries for {workers} workers. Give one, or one for each.")
    own = {name: value if isinstance(value, list | tuple) else [value] * workers for name, value in options.items()}
    return [RunnerConfig(**{name: values[index] for name, values in own.items()}) for index in range(workers)]


def count_workers(envs: object, given: int | None, name: str) -> int:
    if given is not None:
        return count(name, given)
    if not isinstance(envs, list | tuple) or not envs:
        raise TypeError(f"create_env_fn is {envs!r}. Pass a list with one entry for each worker, or pass {name}.")
    return len(envs)


def _is_dense(data: object) -> bool:
    return isinstance(data, torch.Tensor) or (type(data) is TensorDict and all(map(_is_dense, entries(data).values())))


class RemoteCollector(BaseCollector):
    """The parent's side. With `_sync`, every worker supplies part of each batch; without, one supplies all of it."""

    _sync: bool
    #: The dimension along which the workers' parts are concatenated; None to stack them.
    _cat_dim: int | None = None
    #: Whether changes to the parent's policy reach the workers without `update_policy_weights_`.
    _follows_policy = False

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("pre_collect_hook", "post_collect_hook"):  # TorchRL would run these in the workers.
            refuse(type(self).__name__, **{name: value})
        super().__setattr__(name, value)

    def _start(
        self, configs: list[RunnerConfig], requested: int, open_pool: Callable[[list[RunnerConfig]], Pool]
    ) -> None:
        self.num_workers = len(configs)
        self.policy = configs[0].policy
        self._network = _weights.network_of(self.policy)
        if any(map(nn.parameter.is_lazy, _weights.weights_of(self._network).values())):
            raise ValueError(
                "The policy has lazy parameters, which each worker would fill in differently. "
                "Call it once first, as in policy(env.reset())."
            )
        self._sent = self._snapshot(self._network)
        self._unsent: list[Weights] = [{} for _ in configs]
        self._busy: list[int] = []
        self._weights_lock = threading.Lock()  # Weights may be sent while a batch is under way in the background.
        self.exploration_type, self.set_truncated = configs[0].exploration_type, configs[0].set_truncated
        self._sent_settings = [self._settings() for _ in configs]
        # As in DataLoader, workers' seeds follow from the parent's generator, so `torch.manual_seed` fixes a run.
        seed = int(torch.randint(2**31, (), device="cpu"))
        network = None if self.policy is None else self._network
        self._pool = open_pool(
            [dataclasses.replace(config, seed=seed + index, network=network) for index, config in enumerate(configs)]
        )
        try:
            sizes, self._shares, self._shapes = zip(*self._call_all("describe"), strict=True)
            if self._sync:
                self._check_joinable(sizes)
            self._numbering = Numbering(sizes)
            self._set_frames_per_batch(requested, sum(self._shares) if self._sync else self._shares[0])
        except BaseException:
            self.shutdown()
            raise

    def _check_joinable(self, sizes: Sequence[torch.Size]) -> None:
        shapes = [[*size, frames // size.numel()] for size, frames in zip(sizes, self._shares, strict=True)]
        if (dim := self._cat_dim) is None:
            rest = shapes
        elif all(-len(shape) <= dim < len(shape) for shape in shapes):
            rest = [shape[:dim] + shape[dim:][1:] for shape in shapes]
        else:
            raise ValueError(f"cat_results is {dim}, and the workers' batches have shapes {shapes}. Use 0 or -1.")
        if any(shape != rest[0] for shape in rest):
            raise ValueError(
                f"The workers' batches would have shapes {shapes}, which cannot be joined. Give them envs of one "
                "batch size and equal shares, or set cat_results to the dimension in which they differ."
            )

    def _collect(self) -> TensorDictBase:
        self._request_more(self._frames)
        if not self._sync:
            worker, batch = self._receive()
            data = self._numbered(worker, batch)
            self._request_more(self._frames + data.numel())
            return timed(data.clone())
        batches = dict(self._receive() for _ in range(self.num_workers))
        parts = [self._numbered(worker, batches[worker]) for worker in range(self.num_workers)]
        return timed(self._join(parts))

    def _parts(self, data: TensorDictBase) -> Sequence[TensorDictBase]:
        return data.unbind(0) if self._sync and self._cat_dim is None else [data]

    def _request_more(self, collected: int) -> None:
        """Set idle workers going, as far as `total_frames` calls for."""
        self._notice_changes()
        for worker in range(self.num_workers):
            ahead = collected if self._sync else collected + sum(self._shares[other] for other in self._busy)
            if worker not in self._busy and ahead < self.total_frames:
                if self._sent_settings[worker] != (settings := self._settings()):
                    self._pool.call(worker, "configure", settings)
                    self._sent_settings[worker] = settings
                with self._weights_lock:
                    weights, self._unsent[worker] = self._unsent[worker], {}
                self._pool.request(worker, weights, ahead < self.init_random_frames, self.reset_at_each_iter)
                self._busy.append(worker)

    def _settings(self) -> dict[str, Any]:
        """The attributes that a user may set between batches, and that the workers act on."""
        kind = None if self.exploration_type is None else ExplorationType(self.exploration_type)
        return {"exploration_type": kind, "set_truncated": self.set_truncated}

    def _receive(self) -> tuple[int, Batch]:
        worker = self._pool.finished(self._busy)
        self._busy.remove(worker)
        return worker, self._pool.receive(worker)

    def _join(self, parts: list[TensorDictBase]) -> TensorDictBase:
        if len({part.device for part in parts}) > 1:
            parts = [part.cpu() for part in parts]
        if self._cat_dim is not None:
            joined: TensorDictBase = TensorDict.cat(parts, self._cat_dim)
        else:
            joined = stack(parts, 0)
        return joined if _is_dense(joined) else joined.clone()  # A lazy stack refers to the parts' lent memory.

    def _discard_pending(self) -> None:
        """Drop the batches under way, so that none from before a change is handed out after it."""
        self._require_open()
        while self._busy:
            self._numbered(*self._receive())

    def _call_all(self, method: str) -> list[Any]:
        return [self._pool.call(worker, method) for worker in range(self.num_workers)]

    def _seed_workers(self, seed: int, static_seed: bool) -> list[int]:
        seeds = [seed]
        with self.pause():
            self._discard_pending()
            for worker in range(self.num_workers):
                seeds.append(self._pool.call(worker, "seed", seeds[-1], static_seed))
                self._numbering.restart(worker)
        return seeds[1:]

    def update_policy_weights_(
        self, policy_or_weights: object = None, *, worker_ids: int | Sequence[int] | None = None, **unsupported: object
    ) -> None:
        """Have the workers, or those in `worker_ids`, use these weights from the next batch that they start.

        The weights are a module, a TensorDict or a state dict; by default, the present ones of the policy.
        """
        refuse(f"{type(self).__name__}.update_policy_weights_", **unsupported)
        self._require_open()
        everyone = range(self.num_workers)
        chosen = everyone if worker_ids is None else worker_ids
        if not isinstance(chosen, Sequence):
            chosen = [chosen]
        if any(worker not in everyone for worker in chosen):
            raise ValueError(f"worker_ids is {worker_ids!r}. Give indices from 0 to {self.num_workers - 1}.")
        if policy_or_weights is None and self.policy is None and any(self._shapes):
            raise ValueError("The workers made their own policies, with policy_factory. Pass the weights to send.")
        weights = self._snapshot(self._network if policy_or_weights is None else policy_or_weights)
        for worker in chosen:
            _weights.check_fit(weights, self._shapes[worker])
        self._notice_changes()
        with self._weights_lock:
            for worker in chosen:
                self._unsent[worker].update(weights)

    def _notice_changes(self) -> None:
        if not (self._follows_policy and self._sent):
            return
        with self._weights_lock:
            present = _weights.weights_of(self._network)
            if any(name in self._sent and not value.cpu().equal(self._sent[name]) for name, value in present.items()):
                self._sent = self._snapshot(present)
                for unsent in self._unsent:
                    unsent.update(self._sent)

    @staticmethod
    def _snapshot(source: object) -> Weights:
        weights = _weights.weights_of(source).items()
        return {name: value.detach().to("meta" if value.is_meta else "cpu", copy=True) for name, value in weights}

    def state_dict(self) -> OrderedDict[str, Any]:
        self._require_open()
        with self.pause():
            self._notice_changes()
            state = super().state_dict()
            for worker, unsent in enumerate(self._unsent):
                state[f"worker{worker}"] = self._pool.call(worker, "state_dict", unsent)
        return state

    def _load(self, state_dict: Mapping[str, Any]) -> None:
        if (saved := sum(name.startswith("worker") for name in state_dict)) != self.num_workers:
            raise ValueError(f"The state is of {saved} workers, not {self.num_workers}. Use as many as were saved.")
        self._discard_pending()
        self._sent = self._snapshot(self._network)
        for worker, unsent in enumerate(self._unsent):
            unsent.clear()
            self._pool.call(worker, "load_state_dict", state_dict[f"worker{worker}"])

    def shutdown(self, timeout: float | None = None) -> None:
        """Close the envs and end the workers. One that is still busy after `timeout` seconds (2) is killed."""
        self._stop_background(timeout)
        self.closed = True
        self._pool.close(timeout)
