"""The few transforms that keep a vector env on its fast path, as simulators around its own."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from ..._tensordicts import as_path
from ...data import Composite, Unbounded
from ...data._specs.composite import leaves_of
from .._fast.simulator import Array
from .._fast.vector import VectorOutcome, VectorSimulator
from ._base import Transform
from ._compose import Compose
from ._episodes import InitTracker, RewardSum, StepCounter
from ._values import DoubleToFloat


def simulate(transform: Transform, inner: VectorSimulator) -> VectorSimulator | None:
    """A simulator that does to `inner` what the transform, which is unmodified, does to an env; or None."""
    taken = inner.observation_spec
    if type(transform) is Compose:
        for member in transform:
            if (wrapped := simulate(member, inner)) is None:
                return None
            inner = wrapped
        return inner
    if type(transform) is RewardSum and not (transform.in_keys or transform.out_keys or "episode_reward" in taken):
        return _Summing(inner, "episode_reward", torch.float32)
    if type(transform) is StepCounter and transform.truncated_key == "truncated" and transform.update_done:
        return None if transform.step_count_key in taken else _Counting(inner, transform)
    if type(transform) is InitTracker and transform.init_key not in taken:
        return _Marking(inner, transform.init_key, torch.bool)
    if type(transform) is DoubleToFloat and type(inner) not in (_Summing, _Counting, _Marking):
        return _Cast.of(transform, inner)
    return None


class _Wrapper(VectorSimulator):
    def __init__(self, inner: VectorSimulator) -> None:
        self.inner, self.env, self.size = inner, inner.env, inner.size
        self.observation_spec = Composite(inner.observation_spec)
        self.action_spec, self.reward_spec = inner.action_spec, inner.reward_spec
        self.may_use_torch_rng, self.state_names = inner.may_use_torch_rng, inner.state_names

    def load_state(self, entries: Mapping[str, Any]) -> None:
        self.inner.load_state(entries)

    def seed(self, seed: int | None) -> None:
        self.inner.seed(seed)

    def reset(self, mask: Array | None = None, **kwargs: Any) -> Sequence[Array]:
        return self.inner.reset(mask, **kwargs)

    def commands(self, actions: Sequence[Array]) -> Sequence[Any]:
        return self.inner.commands(actions)

    def step(self, command: Any) -> VectorOutcome:
        return self.inner.step(command)

    def close(self) -> None:
        self.inner.close()


class _Cast(_Wrapper):
    """The observations are cast when they are stored, by their specs."""

    def __init__(self, inner: VectorSimulator, observation_spec: Composite, doubles: list[bool]) -> None:
        super().__init__(inner)
        self.observation_spec, self._doubles = observation_spec, doubles

    @classmethod
    def of(cls, transform: DoubleToFloat, inner: VectorSimulator) -> "_Cast | None":
        observed, actions = leaves_of(inner.observation_spec), leaves_of(inner.action_spec)
        outputs, inputs = ({*map(as_path, keys)} for keys in (transform.in_keys, transform.in_keys_inv))
        is_in_place = transform.in_keys == transform.out_keys and transform.in_keys_inv == transform.out_keys_inv
        if not (is_in_place and outputs <= observed.keys() and inputs <= actions.keys()):
            return None
        spec = transform.transform_observation_spec(inner.observation_spec.clone())
        return cls(inner, spec, [path in inputs for path in actions])

    def commands(self, actions: Sequence[Array]) -> Sequence[Any]:
        pairs = zip(actions, self._doubles, strict=True)
        return self.inner.commands([array.astype(np.float64) if is_double else array for array, is_double in pairs])


class _Tracker(_Wrapper):
    """Has one more observation, the last, which each episode starts at `first`."""

    first: float = 0

    def __init__(self, inner: VectorSimulator, name: str, dtype: torch.dtype) -> None:
        super().__init__(inner)
        self.name, self.state_names = name, (*self.state_names, name)
        self.observation_spec[name] = Unbounded(1, "cpu", dtype)
        self.values: Array = torch.zeros(self.size, 1, dtype=dtype, device="cpu").numpy()

    def load_state(self, entries: Mapping[str, Any]) -> None:
        self.inner.load_state(entries)
        self.values = entries[self.name].numpy(force=True)

    def reset(self, mask: Array | None = None, **kwargs: Any) -> Sequence[Array]:
        self.values = self.values.copy()
        self.values[... if mask is None else mask] = self.first
        return *self.inner.reset(mask, **kwargs), self.values


class _Summing(_Tracker):
    def step(self, command: Any) -> VectorOutcome:
        observation, reward, terminated, truncated = self.inner.step(command)
        self.values = self.values + np.asarray(reward, np.float32).reshape(self.size, 1)
        return (*observation, self.values), reward, terminated, truncated


class _Counting(_Tracker):
    def __init__(self, inner: VectorSimulator, counter: StepCounter) -> None:
        super().__init__(inner, counter.step_count_key, torch.int64)
        self._counter = counter

    def step(self, command: Any) -> VectorOutcome:
        observation, reward, terminated, truncated = self.inner.step(command)
        self.values = self.values + 1
        if (limit := self._counter.max_steps) is not None:
            truncated = truncated | (self.values[:, 0] >= limit)
        return (*observation, self.values), reward, terminated, truncated


class _Marking(_Tracker):
    first = True

    def step(self, command: Any) -> VectorOutcome:
        observation, reward, terminated, truncated = self.inner.step(command)
        self.values = np.zeros_like(self.values)
        return (*observation, self.values), reward, terminated, truncated
