"""The collectors that run in several processes of one machine."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from .._errors import refuse
from .._exploration import ExplorationType
from ..data import ReplayBuffer
from ..data._specs.base import Device
from . import _weights
from ._base import Postproc, count, refuse_others, runner_options
from ._processes import ProcessPool
from ._remote import RemoteCollector, configs_for, count_workers
from ._runner import EnvSource, Policy

Devices = Device | Sequence[Device | None] | None


class _MultiCollector(RemoteCollector):
    def __init__(
        self,
        create_env_fn: Sequence[EnvSource] | EnvSource,
        policy: Policy | None = None,
        *,
        num_workers: int | None = None,
        policy_factory: Callable[[], Policy] | Sequence[Callable[[], Policy]] | None = None,
        frames_per_batch: int | Sequence[int],
        total_frames: int | None = -1,
        device: Devices = None,
        storing_device: Devices = None,
        env_device: Devices = None,
        policy_device: Devices = None,
        create_env_kwargs: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        max_frames_per_traj: int | None = None,
        init_random_frames: int | None = None,
        reset_at_each_iter: bool = False,
        postproc: Postproc | None = None,
        split_trajs: bool | None = None,
        exploration_type: ExplorationType = ExplorationType.RANDOM,
        update_at_each_batch: bool = False,
        num_sub_threads: int = 1,
        cat_results: str | int | None = None,
        set_truncated: bool = False,
        replay_buffer: ReplayBuffer | None = None,
        extend_buffer: bool = True,
        trust_policy: bool | None = None,
        compile_policy: bool | Mapping[str, Any] | None = None,
        trajs_per_batch: int | None = None,
        traj_format: str | None = None,
        auto_register_policy_transforms: bool | None = None,
        **unsupported: object,
    ) -> None:
        """Takes `Collector`'s arguments, apart from the hooks.

        Devices, `create_env_kwargs` and `policy_factory` may be one for each worker.

        Args:
            create_env_fn: An env, or a function that makes one, for each worker; or just one, with `num_workers`.
            frames_per_batch: As a list, the frames that each worker supplies.
            update_at_each_batch: Send the policy's weights whenever they have changed, whatever its device. Those of
                a policy that is on the CPU, and runs there, always are.
            num_sub_threads: The threads that torch uses in each worker.
            cat_results: "stack", the default, or the dimension along which to concatenate the workers' parts.
        """
        refuse_others(self, unsupported)
        self._configure(total_frames, init_random_frames, reset_at_each_iter, postproc, split_trajs)
        self._write_to(replay_buffer, extend_buffer)
        self._gather(trajs_per_batch, traj_format)
        if cat_results not in (None, "stack"):
            if type(cat_results) is not int:
                raise ValueError(f'cat_results is {cat_results!r}. Use "stack", or a dimension such as 0 or -1.')
            if not self._sync:
                raise ValueError("MultiAsyncCollector has no parts to concatenate. Leave cat_results out.")
            self._cat_dim = cat_results
        workers = count_workers(create_env_fn, num_workers, "num_workers")
        if isinstance(frames_per_batch, list | tuple):
            shares = [count("frames_per_batch", frames) for frames in frames_per_batch]
            if len(shares) != workers:
                raise ValueError(f"frames_per_batch has {len(shares)} entries. Give one number, or {workers}.")
            requested = sum(shares) if self._sync else shares[0]
        else:
            requested = count("frames_per_batch", frames_per_batch)
            shares = [-(-requested // workers) if self._sync else requested] * workers
        configs = configs_for(workers, **runner_options(locals()), frames=shares)
        self._start(configs, requested, partial(ProcessPool, threads=count("num_sub_threads", num_sub_threads)))
        places = [value.device for value in _weights.weights_of(self._network).values()]
        places += [place for config in configs if (place := config.device_of("policy")) is not None]
        self._follows_policy = update_at_each_batch or all(place.type == "cpu" for place in places)

    def set_seed(self, seed: int, static_seed: bool = False) -> int:
        """Seed each worker's env and global generators with the next seed in turn, and start new episodes."""
        return self._seed_workers(seed, static_seed)[-1]

    def reset(self, reset_idx: Sequence[bool] | None = None) -> None:
        """Start new episodes in every worker, or in those whose entry in `reset_idx` is true."""
        if reset_idx is not None and len(reset_idx) != self.num_workers:
            raise ValueError(
                f"reset_idx has {len(reset_idx)} entries. Give one for each of {self.num_workers} workers."
            )
        with self.pause():
            self._discard_pending()
            for worker in range(self.num_workers):
                if reset_idx is None or reset_idx[worker]:
                    self._pool.call(worker, "reset")
                    self._numbering.restart(worker)

    def shutdown(self, timeout: float | None = None, close_env: bool = True, raise_on_error: bool = True) -> None:
        """Close the envs and end the workers. One that is still busy after `timeout` seconds (2) is killed."""
        refuse(f"{type(self).__name__}.shutdown", **{"close_env=False": not close_env})
        super().shutdown(timeout)


class MultiSyncCollector(_MultiCollector):
    """Each worker collects an equal part of every batch, `[workers, *env.batch_size, time]`, and waits in between."""

    _sync = True


class MultiAsyncCollector(_MultiCollector):
    """Each worker collects whole batches, also while the caller trains, so a batch may come from older weights."""

    _sync = False


class AsyncCollector(MultiAsyncCollector):
    """A `MultiAsyncCollector` with one worker, which collects the next batch while the caller trains."""

    def __init__(self, create_env_fn: EnvSource, policy: Policy | None = None, **options: Any) -> None:
        super().__init__([create_env_fn], policy, **options)
