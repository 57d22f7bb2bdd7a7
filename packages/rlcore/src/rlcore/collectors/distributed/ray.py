"""The collector whose workers are Ray actors."""

import math
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from tensordict import TensorDictBase

from ..._errors import import_extra
from ..._exploration import ExplorationType
from ..._workers import WorkerError, answer_timeout, timed_out
from .._base import Postproc, count, refuse_others, runner_options
from .._multi import Devices
from .._remote import RemoteCollector, configs_for, count_workers
from .._runner import Batch, EnvSource, Policy, Runner, RunnerConfig
from .._single import Collector
from .._weights import Weights

Options = Mapping[str, Any]

_GRACE_SECONDS = 2.0


class RayCollector(RemoteCollector):
    """Collects on a Ray cluster. It takes `MultiSyncCollector`'s arguments where it shares their names.

    If an actor raises or is lost, the others are ended and the collector raises.

    Args:
        collector_kwargs: `create_env_kwargs` and `set_truncated`, for all actors or as a list for each.
        sync: Every actor supplies part of each batch, and the parts are concatenated. By default, each supplies
            whole batches, and goes on while the caller trains.
        ray_init_config: For `ray.init`, which is called unless Ray is running. The dashboard is off by default.
        remote_configs: Ray's options for the actors, or a list for each. By default, one CPU.
        num_collectors: The number of actors, if `create_env_fn` is not a list.
        update_after_each_batch: Send the policy's weights after each batch.
        max_weight_update_interval: Send them once more than this many batches have passed without an update.
    """

    def __init__(
        self,
        create_env_fn: Sequence[EnvSource] | EnvSource,
        policy: Policy | None = None,
        *,
        policy_factory: Callable[[], Policy] | Sequence[Callable[[], Policy]] | None = None,
        trust_policy: bool | None = None,
        frames_per_batch: int,
        total_frames: int = -1,
        device: Devices = None,
        storing_device: Devices = None,
        env_device: Devices = None,
        policy_device: Devices = None,
        max_frames_per_traj: int | None = -1,
        init_random_frames: int | None = -1,
        reset_at_each_iter: bool = False,
        postproc: Postproc | None = None,
        split_trajs: bool = False,
        exploration_type: ExplorationType = ExplorationType.RANDOM,
        collector_class: type | str = Collector,
        collector_kwargs: Options | Sequence[Options] | None = None,
        sync: bool = False,
        ray_init_config: Options | None = None,
        remote_configs: Options | Sequence[Options] | None = None,
        num_collectors: int | None = None,
        update_after_each_batch: bool = False,
        max_weight_update_interval: int = -1,
        **unsupported: object,
    ) -> None:
        unsupported["extend_buffer"] = not unsupported.get("extend_buffer", True)
        refuse_others(self, {**unsupported, "collector_class": collector_class not in (Collector, "single")})
        self._configure(total_frames, init_random_frames, reset_at_each_iter, postproc, split_trajs)
        if update_after_each_batch and max_weight_update_interval >= 0:
            raise ValueError("update_after_each_batch and max_weight_update_interval are both set. Choose one.")
        self._sync, self._cat_dim = sync, 0
        self._update_interval = 0 if update_after_each_batch else max_weight_update_interval
        self._updated_at = 0
        lists = [
            value for value in (create_env_fn, collector_kwargs, remote_configs) if isinstance(value, list | tuple)
        ]
        self.num_collectors = workers = count_workers(lists[0] if lists else [None], num_collectors, "num_collectors")
        extras = _each("collector_kwargs", collector_kwargs, workers)
        env_kwargs = [extra.pop("create_env_kwargs", None) for extra in extras]
        truncates = [extra.pop("set_truncated", False) for extra in extras]
        for extra in extras:
            refuse_others(self, {f"{name} in collector_kwargs": value for name, value in extra.items()})
        requested = count("frames_per_batch", frames_per_batch)
        configs = configs_for(
            workers,
            **runner_options(locals()),
            create_env_kwargs=env_kwargs,
            set_truncated=truncates,
            frames=-(-requested // workers) if sync else requested,
        )
        options = [{"num_cpus": 1, **own} for own in _each("remote_configs", remote_configs, workers)]
        self._ray = ray = import_extra("ray", "ray")
        if not ray.is_initialized():
            ray.init(**{"include_dashboard": False, **(ray_init_config or {})})
        _warn_if_crowded(ray.available_resources(), options)
        self._start(configs, requested, partial(_ActorPool, ray, options))

    def _collect(self) -> TensorDictBase:
        if 0 <= self._update_interval < self._batches - self._updated_at:
            self.update_policy_weights_()
        return super()._collect()

    def update_policy_weights_(self, policy_or_weights: object = None, **options: Any) -> None:
        """As `MultiSyncCollector.update_policy_weights_`."""
        super().update_policy_weights_(policy_or_weights, **options)
        self._updated_at = self._batches

    def set_seed(self, seed: int, static_seed: bool = False) -> list[int]:
        """Seed the actors in turn and start new episodes. Returns the seed that follows each one's."""
        return self._seed_workers(seed, static_seed)

    def async_shutdown(self, shutdown_ray: bool = False) -> None:  # type: ignore[override]
        self.shutdown(shutdown_ray=shutdown_ray)
        self._raise_background_error()

    def shutdown(self, timeout: float | None = None, shutdown_ray: bool = False) -> None:
        """Close the envs and end the actors; with `shutdown_ray`, leave the cluster too."""
        super().shutdown(timeout)
        if shutdown_ray:
            self._ray.shutdown()


def _each(name: str, options: Options | Sequence[Options] | None, workers: int) -> list[dict[str, Any]]:
    given = options if isinstance(options, Sequence) else [options or {}] * workers
    if len(given) != workers:
        raise ValueError(f"{name} has {len(given)} entries for {workers} workers. Give one, or one for each.")
    return [dict(own) for own in given]


def _warn_if_crowded(free: Mapping[str, float], options: list[dict[str, Any]]) -> None:
    """Not an error, because a cluster may grow."""
    for option, resource in (("num_cpus", "CPU"), ("num_gpus", "GPU"), ("memory", "memory")):
        if (needed := sum(own.get(option) or 0 for own in options)) > free.get(resource, 0):
            warnings.warn(
                f"The actors need {option}={needed:g} in all, and the cluster has {free.get(resource, 0):g} free. "
                f"Ray will wait for more. If none is coming, use fewer actors, or lower {option} in remote_configs.",
                stacklevel=3,
            )


class _Actor:
    """Builds its runner in a call, so that a failure arrives as that exception, not as a dead actor."""

    def start(self, config: RunnerConfig) -> None:
        self.runner = Runner(config)

    def call(self, method: str, *args: object) -> Any:
        return getattr(self.runner, method)(*args)


class _ActorPool:
    """A `Pool` of Ray actors."""

    def __init__(self, ray: Any, options: list[dict[str, Any]], configs: list[RunnerConfig]) -> None:
        self._ray, self._timeout = ray, answer_timeout()
        self._deadlines: dict[int, float] = {}
        self._actors = [ray.remote(_Actor).options(**own).remote() for own in options]
        self._pending: dict[int, Any] = {}
        try:
            for worker, config in enumerate(configs):
                self._pending[worker] = self._actor(worker).start.remote(config)
            while self._pending:
                self.receive(self.finished(list(self._pending)))
        except BaseException:
            self.close(0)
            raise

    def call(self, worker: int, method: str, *args: object) -> Any:
        result = self._actor(worker).call.remote(method, *args)
        self._require_answer(worker, result, time.monotonic() + self._timeout)
        return self._get(worker, result)

    def request(self, worker: int, weights: Weights, at_random: bool, restart: bool) -> None:
        self._pending[worker] = self._actor(worker).call.remote("collect", at_random, restart, weights)
        self._deadlines[worker] = time.monotonic() + self._timeout

    def finished(self, workers: Sequence[int]) -> int:
        self._actor(workers[0])
        results = [self._pending[worker] for worker in workers]
        # An actor that is still starting has no deadline, because it may be waiting for the cluster to grow.
        oldest = min(workers, key=lambda worker: self._deadlines.get(worker, math.inf))
        deadline = self._deadlines.get(oldest, math.inf)
        ready = self._wait(results, deadline)
        if not ready or time.monotonic() >= deadline:
            self._require_answer(oldest, self._pending[oldest], deadline)
            return oldest
        # Ray's choice among several is arbitrary. Take the oldest, or a stale batch or a lost actor could wait long.
        ready += self._ray.wait(results, num_returns=len(results), timeout=0)[0]
        return workers[min(map(results.index, ready))]

    def receive(self, worker: int) -> Batch:
        batch: Batch = self._get(worker, self._pending.pop(worker))
        return batch

    def close(self, timeout: float | None) -> None:
        actors, self._actors = self._actors, []
        self._pending.clear()
        if actors and self._ray.is_initialized():
            closing = [actor.call.remote("close") for actor in actors]
            self._ray.wait(closing, num_returns=len(closing), timeout=_GRACE_SECONDS if timeout is None else timeout)
            for actor in actors:
                self._ray.kill(actor)

    def _actor(self, worker: int) -> Any:
        if not self._actors:
            raise WorkerError("The Ray actors have been shut down. Create a new collector.")
        return self._actors[worker]

    def _wait(self, results: list[Any], deadline: float) -> list[Any]:
        timeout = None if deadline == math.inf else max(deadline - time.monotonic(), 0)
        ready: list[Any] = self._ray.wait(results, num_returns=1, timeout=timeout)[0]
        return ready

    def _require_answer(self, worker: int, result: Any, deadline: float) -> None:
        if not self._wait([result], deadline):
            self.close(None)
            raise timed_out(f"Ray actor {worker}", self._timeout)

    def _get(self, worker: int, result: Any) -> Any:
        try:
            return self._ray.get(result)
        except self._ray.exceptions.RayTaskError as error:
            self.close(None)
            cause = error.cause
            cause.add_note(f"\nIn the actor:\n{error}")
            raise WorkerError(f"Ray actor {worker} raised {type(cause).__name__}: {cause}") from cause
        except self._ray.exceptions.RayError as error:
            self.close(None)
            raise WorkerError(
                f"Ray actor {worker} was lost. Check its node and its memory, and create a new collector."
            ) from error
