"""The collector that runs in the caller's process."""

from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any

import torch
from tensordict import TensorDictBase

from .._errors import refuse
from .._exploration import ExplorationType
from ..data import ReplayBuffer
from ..data._specs.base import Device
from . import _weights
from ._base import BaseCollector, Postproc, count, refuse_others, runner_options, timed
from ._runner import EnvSource, Policy, Runner, RunnerConfig
from ._trajectories import Numbering

_RUNNER_SETTINGS = ("exploration_type", "set_truncated", "storing_device")


class Collector(BaseCollector):
    """Runs a policy in an env, and yields batches of shape `[*env.batch_size, time]`. Episodes span batches.

    Args:
        create_env_fn: An env, or a function that makes one from `create_env_kwargs`.
        policy: As in `EnvBase.rollout`; random by default. It runs without gradients, and once more than there are
            steps: the collector tries it on the first observation.
        policy_factory: A function that makes the policy, instead of `policy`.
        frames_per_batch: Steps in a batch, over all the envs of a batched env.
        total_frames: Stop after this many, rounded up to whole batches. With -1, never.
        device: The default of the next three.
        storing_device: Where batches live.
        policy_device: Where the policy runs. A module that is elsewhere is copied; see `update_policy_weights_`.
        env_device: Where the env is moved to.
        max_frames_per_traj: Truncate episodes at this length, by adding a `StepCounter`.
        init_random_frames: Act at random for this many frames, rounded up to whole batches.
        reset_at_each_iter: Start new episodes with each batch.
        postproc: Applied to each batch, last of all.
        split_trajs: Give each trajectory a row of its own, as `split_trajectories` does.
        track_traj_ids: Add `("collector", "traj_ids")`.
        exploration_type: How probabilistic modules choose their action.
        set_truncated: Mark the last step of each batch as truncated and done. The episode itself goes on.
        replay_buffer: Write each batch there, and yield None instead.
        extend_buffer: Write a batch with the buffer's `extend`. If False, `add` its steps one by one.
        trust_policy: Call the policy with a TensorDict, whatever its signature.
        compile_policy: Compile the policy. A dict has the arguments of `compile_with_warmup`.
        trajs_per_batch: Yield this many whole trajectories at a time. A `replay_buffer` gets each once it has ended.
        traj_format: "padded", the default, gives each of those a row and adds a mask. "cat" puts them end to end.
        auto_register_policy_transforms: Add the `InitTracker` and primers that a recurrent policy needs.
        pre_collect_hook: Called before each batch.
        post_collect_hook: Called with each batch, after `split_trajs` and `postproc`.

    `policy`, `frames_per_batch`, `exploration_type`, `set_truncated`, `storing_device` and the hooks may be set between
    batches.
    """

    pre_collect_hook: Callable[[], object] | None = None
    post_collect_hook: Callable[[TensorDictBase], object] | None = None

    def __init__(
        self,
        create_env_fn: EnvSource,
        policy: Policy | None = None,
        *,
        policy_factory: Callable[[], Policy] | None = None,
        frames_per_batch: int,
        total_frames: int = -1,
        device: Device | None = None,
        storing_device: Device | None = None,
        policy_device: Device | None = None,
        env_device: Device | None = None,
        create_env_kwargs: Mapping[str, Any] | None = None,
        max_frames_per_traj: int | None = None,
        init_random_frames: int | None = None,
        reset_at_each_iter: bool = False,
        postproc: Postproc | None = None,
        split_trajs: bool | None = None,
        track_traj_ids: bool = True,
        exploration_type: ExplorationType = ExplorationType.RANDOM,
        set_truncated: bool = False,
        replay_buffer: ReplayBuffer | None = None,
        extend_buffer: bool = True,
        trust_policy: bool | None = None,
        compile_policy: bool | Mapping[str, Any] | None = None,
        trajs_per_batch: int | None = None,
        traj_format: str | None = None,
        auto_register_policy_transforms: bool | None = None,
        pre_collect_hook: Callable[[], object] | None = None,
        post_collect_hook: Callable[[TensorDictBase], object] | None = None,
        **unsupported: object,
    ) -> None:
        refuse_others(self, unsupported)
        self._configure(total_frames, init_random_frames, reset_at_each_iter, postproc, split_trajs)
        self._write_to(replay_buffer, extend_buffer)
        self._gather(trajs_per_batch, traj_format)
        if (split_trajs or trajs_per_batch) and not track_traj_ids:
            raise ValueError("Each of split_trajs and trajs_per_batch needs trajectory ids. Leave track_traj_ids on.")
        self.pre_collect_hook, self.post_collect_hook = pre_collect_hook, post_collect_hook
        config = RunnerConfig(**runner_options(locals()), frames=count("frames_per_batch", frames_per_batch))
        self._runner = Runner(config)
        self.env, self.policy = self._runner.env, self._runner.policy
        self.track_traj_ids = track_traj_ids
        self._show_settings()
        self._numbering = Numbering([self.env.batch_size])
        self._set_frames_per_batch(config.frames, self._runner.frames)

    def _show_settings(self) -> None:
        for name in _RUNNER_SETTINGS:
            setattr(self, name, getattr(self._runner, name))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_track_traj_ids" in state:  # As 0.6.0 pickled it.
            self.track_traj_ids = state["_track_traj_ids"]
            del vars(self)["_track_traj_ids"]
            self._write_to(None, True)
            self._show_settings()

    def rollout(self) -> TensorDictBase:
        """The next steps, as they are before `split_trajs` and `postproc`. Iterating calls this for each batch."""
        self._require_open()
        if self.pre_collect_hook is not None:
            self.pre_collect_hook()
        runner = self._follow_settings()
        batch = runner.collect(self._frames < self.init_random_frames, self.reset_at_each_iter)
        return timed(self._numbered(0, batch) if self.track_traj_ids else batch.data)

    def _finished(self, data: TensorDictBase) -> TensorDictBase:
        data = super()._finished(data)
        if self.post_collect_hook is not None:
            self.post_collect_hook(data)
        return data

    def is_running(self) -> bool:
        """Whether it is collecting in the background."""
        return self._is_running()

    def _follow_settings(self) -> Runner:
        runner = self._runner
        for name in _RUNNER_SETTINGS:
            setattr(runner, name, getattr(self, name))
        if self.frames_per_batch != runner.frames:
            runner.resize(count("frames_per_batch", self.frames_per_batch))
            self.frames_per_batch = runner.frames
        if self.policy is not runner.policy:
            runner.use_policy(self.policy)
            self.policy = runner.policy
        return runner

    def _collect(self) -> TensorDictBase:
        return self.rollout()

    def set_seed(self, seed: int, static_seed: bool = False) -> int | None:
        """Seed the env, and return the next seed. The episode under way goes on: `reset` starts one from the seed."""
        self._require_open()
        with self.pause():
            return self.env.set_seed(seed, static_seed=static_seed)

    def reset(self, index: Any = None) -> None:
        """Start new episodes: everywhere, or at `index` in a batched env."""
        self._require_open()
        mask = None
        if index is not None:
            if not self.env.batch_size:
                raise ValueError("reset got an index, and the env has no batch dimension. Leave the index out.")
            mask = torch.zeros(self.env.batch_size, dtype=torch.bool, device="cpu")
            mask[index] = True
        with self.pause():
            self._runner.reset(mask)
            self._numbering.restart(0, None if mask is None else mask.numpy())

    def update_policy_weights_(self, policy_or_weights: object = None, **unsupported: object) -> None:
        """Load a module's, a TensorDict's or a state dict's weights into the policy that collects.

        By default they are those of the policy that was passed in, which matters if `policy_device` had it copied.
        """
        refuse("Collector.update_policy_weights_", **unsupported)
        self._require_open()
        if policy_or_weights is None and self._runner.original is self.policy is self._runner.policy:
            return
        with self.pause():
            runner = self._follow_settings()
            source = _weights.network_of(runner.original) if policy_or_weights is None else policy_or_weights
            weights = _weights.weights_of(source)
            _weights.check_fit(weights, _weights.shapes_of(runner.network))
            _weights.load(runner.network, weights)

    def state_dict(self) -> OrderedDict[str, Any]:
        with self.pause():
            return super().state_dict() | self._follow_settings().state_dict()

    def _load(self, state_dict: Mapping[str, Any]) -> None:
        self._follow_settings().load_state_dict(state_dict)

    def async_shutdown(self, timeout: float | None = None, close_env: bool = True) -> None:
        self.shutdown(timeout, close_env)
        self._raise_background_error()

    def shutdown(self, timeout: float | None = None, close_env: bool = True, raise_on_error: bool = True) -> None:
        """Stop, and close the env unless `close_env` is False. A batch in the background gets `timeout` seconds."""
        self._stop_background(timeout)
        was_open, self.closed = not self.closed, True
        try:
            if was_open and close_env:
                self._runner.close()
        except Exception:
            if raise_on_error:
                raise
