"""The transforms that Atari's games are usually played with: repeated actions, varied starts, and lives."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import torch
from tensordict import TensorDictBase

from ..._overrides import snapshot_methods
from ..._tensordicts import NestedKey
from ...data import Composite, Unbounded
from .._core.specs import is_on_cpu
from .._fast.simulator import Observation, Outcome, Simulator, SimulatorWrapper, numpy_dtype
from .._simulator_env import check_frame_skip
from ._base import HOOKS, Transform

_MOST_TRIALS = 100


class _OnlyInAnEnv(Transform):
    def forward(self, tensordict: TensorDictBase) -> TensorDictBase:
        raise NotImplementedError(f"{type(self).__name__} cannot work on stored data. Put it in a TransformedEnv.")

    def _steps_only(self, simulator: Simulator) -> bool:
        """Whether a step of the parent is just a step of this simulator, with no copy of another transform between."""
        parent: Any = self._require_parent()
        return is_on_cpu(parent) and not simulator.state_names and simulator is parent.base_env._fast_simulator()


@snapshot_methods(HOOKS)
class FrameSkipTransform(_OnlyInAnEnv):
    """Takes each action `frame_skip` times, and adds up the rewards.

    As in TorchRL, it takes them all even if the episode ends on the way. A simulator's own `frame_skip` stops there.
    """

    def __init__(self, frame_skip: int = 1) -> None:
        check_frame_skip(frame_skip)
        super().__init__()
        self.frame_skip = frame_skip

    def _step(self, tensordict: TensorDictBase, next_tensordict: TensorDictBase) -> TensorDictBase:
        parent = self._require_parent()
        key = parent.reward_key
        total = next_tensordict[key]
        for _ in range(self.frame_skip - 1):
            next_tensordict = parent.step(tensordict.copy())["next"]
            total = total + next_tensordict[key]
        return next_tensordict.set(key, total)

    def _simulate(self, simulator: Simulator) -> Simulator | None:
        return _Repeating(simulator, self.frame_skip) if self._steps_only(simulator) else None


class _Repeating(SimulatorWrapper):
    """Unlike a library's own frame skip, it never stops early, and adds up the rewards in their spec's dtype."""

    def __init__(self, inner: Simulator, count: int) -> None:
        super().__init__(inner)
        self.count, self.number = count, numpy_dtype(inner.reward_spec.dtype).type

    def step(self, command: Any) -> Outcome:
        total = self.number(0)
        for _ in range(self.count):
            observation, reward, terminated, truncated = self.inner.step(copy.deepcopy(command))
            total = total + self.number(reward)
        return observation, total, terminated, truncated


@snapshot_methods(HOOKS)
class NoopResetEnv(_OnlyInAnEnv):
    """Takes `noops` random steps after each reset, or with `random`, a random number below that."""

    def __init__(self, noops: int = 30, random: bool = True) -> None:
        if noops < 1:
            raise ValueError(f"NoopResetEnv got {noops=}. Give 1 or more.")
        super().__init__()
        self.noops, self.random = noops, random

    def _reset(self, tensordict: TensorDictBase, tensordict_reset: TensorDictBase) -> TensorDictBase:
        parent = self._require_parent()
        if parent.batch_size.numel() > 1:
            raise ValueError("NoopResetEnv would step a whole batch. Put it on each env inside the batch.")
        count = self._draw_count()
        for _ in range(_MOST_TRIALS):
            data = tensordict_reset
            for _ in range(count):
                data = parent.step_mdp(parent.rand_step(data.copy())).exclude(*parent.action_keys)
                if parent.any_done(data):
                    break
            else:
                return data
            tensordict_reset = parent.reset()
        raise _too_many_noops(count)

    def _draw_count(self) -> int:
        return int(torch.randint(self.noops, (1,), device="cpu")) if self.random else self.noops

    def _simulate(self, simulator: Simulator) -> Simulator | None:
        return _Wandering(simulator, self._draw_count) if self._steps_only(simulator) else None


def _too_many_noops(count: int) -> RuntimeError:
    return RuntimeError(f"{_MOST_TRIALS} episodes in a row ended within {count} steps. Give NoopResetEnv fewer noops.")


class _Wandering(SimulatorWrapper):
    def __init__(self, inner: Simulator, draw_count: Callable[[], int]) -> None:
        super().__init__(inner)
        self.draw_count, self.may_use_torch_rng = draw_count, True

    def reset(self, **kwargs: Any) -> Observation:
        observation, count = self.inner.reset(**kwargs), self.draw_count()
        specs = self.inner.action_spec.values(True, True)
        for _ in range(_MOST_TRIALS):
            for _ in range(count):
                [command] = self.inner.commands([spec.rand().numpy()[None] for spec in specs])
                observation, _, terminated, truncated = self.inner.step(command)
                if terminated or truncated:
                    break
            else:
                return observation
            observation = self.inner.reset()
        raise _too_many_noops(count)


@snapshot_methods(HOOKS)
class EndOfLifeTransform(_OnlyInAnEnv):
    """Adds the lives that are left, and a flag that is set when one is lost or the episode ends.

    Args:
        eol_attribute: Where the env keeps its lives, as a number or a function.
    """

    def __init__(
        self,
        eol_key: NestedKey = "end-of-life",
        lives_key: NestedKey = "lives",
        done_key: NestedKey = "done",
        eol_attribute: str = "unwrapped.ale.lives",
    ) -> None:
        super().__init__([done_key], [eol_key, lives_key])
        self.eol_key, self.lives_key, self.done_key, self.eol_attribute = eol_key, lives_key, done_key, eol_attribute

    def _lives(self) -> torch.Tensor:
        parent = self._require_parent()
        lives = _follow(parent, self.eol_attribute.split("."))
        return torch.as_tensor(lives, dtype=torch.int64, device=parent.device)

    def _reset(self, tensordict: TensorDictBase, tensordict_reset: TensorDictBase) -> TensorDictBase:
        tensordict_reset.set(self.eol_key, torch.zeros_like(tensordict_reset[self.done_key]))
        return tensordict_reset.set(self.lives_key, self._lives())

    def _step(self, tensordict: TensorDictBase, next_tensordict: TensorDictBase) -> TensorDictBase:
        lives, done = self._lives(), next_tensordict[self.done_key]
        next_tensordict.set(self.eol_key, done | (lives < tensordict[self.lives_key]).reshape(done.shape))
        return next_tensordict.set(self.lives_key, lives)

    def transform_observation_spec(self, observation_spec: Composite) -> Composite:
        parent = self._require_parent()
        observation_spec[self.eol_key] = parent.full_done_spec[self.done_key].clone()
        observation_spec[self.lives_key] = Unbounded(parent.batch_size, parent.device, torch.int64)
        return observation_spec

    def register_keys(self, loss_or_advantage: Any) -> None:
        """Have a loss or an estimator take a lost life for the end of an episode."""
        loss_or_advantage.set_keys(done=self.eol_key, terminated=self.eol_key)

    def _simulate(self, simulator: Simulator) -> Simulator | None:
        eol, lives = self.eol_key, self.lives_key
        if not isinstance(eol, str) or not isinstance(lives, str) or self.done_key != "done":
            return None
        if not is_on_cpu(self._require_parent()) or not {eol, lives}.isdisjoint(simulator.observation_spec):
            return None
        return _Living(simulator, eol, lives, self._lives)


class _Living(SimulatorWrapper):
    def __init__(self, inner: Simulator, eol: str, name: str, find_lives: Callable[[], torch.Tensor]) -> None:
        super().__init__(inner)
        added = {eol: Unbounded(1, "cpu", torch.bool), name: Unbounded((), "cpu", torch.int64)}
        self.observation_spec = Composite(inner.observation_spec).update(added)
        self.state_names += (name,)
        self.name, self.find_lives, self.lives = name, find_lives, 0

    def load_state(self, entries: Mapping[str, Any]) -> None:
        self.inner.load_state(entries)
        self.lives = entries[self.name].item()

    def reset(self, **kwargs: Any) -> Observation:
        observation = self.inner.reset(**kwargs)
        self.lives = int(self.find_lives())
        return *observation, False, self.lives

    def step(self, command: Any) -> Outcome:
        observation, reward, terminated, truncated = self.inner.step(command)
        before, self.lives = self.lives, int(self.find_lives())
        return (*observation, terminated or truncated or self.lives < before, self.lives), reward, terminated, truncated


def _follow(holder: Any, names: list[str]) -> Any:
    """The value at the end of a chain of attributes. A batch of envs answers with a list."""
    if isinstance(holder, list):
        return [_follow(each, names) for each in holder]
    if names:
        return _follow(getattr(holder, names[0]), names[1:])
    return holder() if callable(holder) else holder
