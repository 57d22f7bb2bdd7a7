"""A single environment in NumPy terms: what a library's env is reduced to, and what the fast path drives."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ...data import Composite, Unbounded

Array = NDArray[Any]
#: One array or number for each leaf of the observation spec, in its order. It is valid until the next step or reset.
Observation = Sequence[Any]
#: The observation, the reward, `terminated` and `truncated`.
Outcome = tuple[Observation, Any, bool, bool]


class Simulator(ABC):
    """The specs are on the CPU and have no batch shape."""

    #: The library's own env.
    env: Any
    observation_spec: Composite
    action_spec: Composite
    reward_spec: Unbounded
    #: Whether `reset` or `step` may draw from torch's generator. If so, random actions cannot be drawn ahead.
    may_use_torch_rng: bool
    #: Whether a step may change what another simulator reads, as running statistics do. If so, they must take turns.
    may_share_state = False
    #: The observations that the next step depends on, such as a step count, which the plain path reads from its input.
    state_names: tuple[str, ...] = ()

    def driving(self, env: Any) -> "Simulator":
        """A simulator like this one, around another env that has the same spaces."""
        twin = copy.copy(self)
        twin.env, twin.may_use_torch_rng = env, True
        return twin

    def load_state(self, entries: Mapping[str, Any]) -> None:  # noqa: B027
        """Take the values of `state_names` from the entries of the TensorDict that is about to be stepped."""

    @abstractmethod
    def seed(self, seed: int | None) -> None: ...

    @abstractmethod
    def reset(self, **kwargs: Any) -> Observation: ...

    @abstractmethod
    def commands(self, actions: Sequence[Array]) -> Sequence[Any]:
        """Turn a run of actions into what `step` takes, one for each step, sharing no memory with `actions`.

        `actions` has an array for each leaf of the action spec, with time as its first dimension.
        """

    @abstractmethod
    def step(self, command: Any) -> Outcome: ...

    @abstractmethod
    def close(self) -> None: ...


class LibrarySimulator(Simulator):
    """A simulator that is a library's env itself. It also gives the library's own observations, before `read`."""

    @abstractmethod
    def raw_reset(self, **kwargs: Any) -> Any: ...

    @abstractmethod
    def raw_step(self, command: Any) -> tuple[Any, Any, bool, bool]: ...

    @abstractmethod
    def read(self, observation: Any) -> Observation: ...

    def reset(self, **kwargs: Any) -> Observation:
        return self.read(self.raw_reset(**kwargs))

    def step(self, command: Any) -> Outcome:
        observation, reward, terminated, truncated = self.raw_step(command)
        return self.read(observation), reward, terminated, truncated


class SimulatorWrapper(Simulator):
    """Passes everything on to another simulator. A subclass overrides what it changes."""

    def __init__(self, inner: Simulator) -> None:
        self.inner, self.env = inner, inner.env
        self.observation_spec = inner.observation_spec
        self.action_spec = inner.action_spec
        self.reward_spec = inner.reward_spec
        self.may_use_torch_rng = inner.may_use_torch_rng
        self.may_share_state = inner.may_share_state
        self.state_names = inner.state_names

    def load_state(self, entries: Mapping[str, Any]) -> None:
        self.inner.load_state(entries)

    def seed(self, seed: int | None) -> None:
        self.inner.seed(seed)

    def reset(self, **kwargs: Any) -> Observation:
        return self.inner.reset(**kwargs)

    def commands(self, actions: Sequence[Array]) -> Sequence[Any]:
        return self.inner.commands(actions)

    def step(self, command: Any) -> Outcome:
        return self.inner.step(command)

    def close(self) -> None:
        self.inner.close()


class FrameSkip(SimulatorWrapper):
    """Repeats each action, adding up the rewards, until the count is reached or the episode ends."""

    def __init__(self, inner: Simulator, count: int) -> None:
        super().__init__(inner)
        self.count = count

    def driving(self, env: Any) -> Simulator:
        twin = FrameSkip(self.inner.driving(env), self.count)
        twin.action_spec = self.action_spec
        return twin

    def step(self, command: Any) -> Outcome:
        total = 0.0
        for _ in range(self.count):
            observation, reward, terminated, truncated = self.inner.step(command)
            total += reward
            if terminated or truncated:
                break
        return observation, total, terminated, truncated


def sized(value: Any, shape: torch.Size, name: object) -> Any:
    """An observation, once it is known to fill `shape`. NumPy would silently repeat one that is too small."""
    size = value.size if type(value) is np.ndarray else np.size(np.asarray(value))
    if size != shape.numel():
        raise ValueError(
            f"The simulator returned {name!r} with shape {tuple(np.shape(value))}, and declares {tuple(shape)}. "
            "Correct the observation, or its space."
        )
    return value


def rows(array: Array, shape: tuple[int, ...]) -> list[Array]:
    """A copy of each row of `array`, in this shape."""
    copied = array.reshape(len(array), *shape).copy()
    return [copied[0, ...]] if len(copied) == 1 else [copied[index, ...] for index in range(len(copied))]


@cache
def numpy_dtype(dtype: torch.dtype) -> Any:
    return torch.empty(0, dtype=dtype, device="cpu").numpy().dtype
