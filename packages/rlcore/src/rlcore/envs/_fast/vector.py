"""A library's env that steps a whole batch in one call, in NumPy terms, and its fast path."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from tensordict import TensorDict, TensorDictBase

from ..._tensordicts import Path, entries, lookup, nest
from ...data import Composite, Unbounded
from ...data._specs.base import Device
from ...data._specs.composite import leaves_of
from .._core.done import FLAGS
from .._core.policies import Policy
from .._core.rollout import Until
from .._core.stepping import SteppingEnv
from . import batch_loop
from .path import FastPath, Steps
from .simulator import Array, numpy_dtype
from .single import fits_step_arrays
from .step_arrays import StepArrays, draws_in_blocks

#: The observations, the rewards, `terminated` and `truncated`.
VectorOutcome = tuple[Sequence[Array], Array, Array, Array]


class VectorSimulator(ABC):
    """The specs are one env's, on the CPU. Arrays start with the batch, and are valid until the next step or reset."""

    env: Any
    size: int
    observation_spec: Composite
    action_spec: Composite
    reward_spec: Unbounded
    may_use_torch_rng: bool
    state_names: tuple[str, ...] = ()

    def load_state(self, entries: Mapping[str, Any]) -> None:  # noqa: B027
        """As `Simulator.load_state`."""

    @abstractmethod
    def seed(self, seed: int | None) -> None: ...

    @abstractmethod
    def reset(self, mask: Array | None = None, **kwargs: Any) -> Sequence[Array]:
        """Start new episodes, everywhere or where the mask is set, and return every env's observation."""

    @abstractmethod
    def commands(self, actions: Sequence[Array]) -> Sequence[Any]:
        """As `Simulator.commands`, for arrays that start with time and then the batch."""

    @abstractmethod
    def step(self, command: Any) -> VectorOutcome:
        """As `Simulator.step`. Where an episode ends, the observation is its last."""

    @abstractmethod
    def close(self) -> None: ...


class VectorSimulation:
    """Drives the simulator with TensorDicts. Whatever it returns is a copy, on the CPU."""

    is_retired = False
    latest: TensorDictBase | None = None

    def __init__(self, simulator: VectorSimulator) -> None:
        self.simulator, self.size = simulator, torch.Size([simulator.size])
        self.actions = {
            path: (1, simulator.size, *spec.shape) for path, spec in leaves_of(simulator.action_spec).items()
        }
        self.observations = {
            path: numpy_dtype(spec.dtype) for path, spec in leaves_of(simulator.observation_spec).items()
        }

    def pack(self, observation: Sequence[Array], more: dict[Path, Array], device: torch.device | None) -> TensorDict:
        forms = zip(self.observations.items(), observation, strict=True)
        arrays = {path: np.array(value, dtype, order="C") for (path, dtype), value in forms} | more
        return nest(zip(arrays, map(torch.from_numpy, arrays.values()), strict=True), self.size, device)

    def observed(self, observation: Sequence[Array], device: torch.device | None = None) -> TensorDict:
        return self.pack(observation, {(flag,): np.zeros((*self.size, 1), np.bool_) for flag in FLAGS}, device)

    def reset(self, indices: Iterable[int], latest: object, device: torch.device | None = None) -> TensorDict:
        mask = np.zeros(self.size, np.bool_)
        mask[list(indices)] = True
        return self.observed(self.simulator.reset(mask), device)

    def step(self, data: TensorDictBase, device: torch.device | None = None) -> TensorDict | None:
        """None if an action is missing, or has another shape than its spec."""
        for path, shape in self.actions.items():
            if getattr(lookup(data, path), "shape", None) != shape[1:]:
                return None
        return self.take_step(data, device) if self.resume(data) else None

    def resume(self, data: TensorDictBase) -> bool:
        """Make the simulator go on from `data`, if that holds its state."""
        found, simulator = entries(data), self.simulator
        for name in simulator.state_names:
            value = found.get(name)
            if type(value) is not torch.Tensor or value.shape != (*self.size, 1):
                return False
            if numpy_dtype(value.dtype) != self.observations[name,]:
                return False
        simulator.load_state(found)
        return True

    def take_step(self, data: TensorDictBase, device: torch.device | None = None) -> TensorDict:
        actions = [lookup(data, path).numpy(force=True).reshape(shape) for path, shape in self.actions.items()]
        observation, reward, *ends = self.simulator.step(self.simulator.commands(actions)[0])
        terminated, truncated = (np.array(each, np.bool_).reshape(*self.size, 1) for each in ends)
        more: dict[Path, Array] = {
            ("done",): terminated | truncated,
            ("terminated",): terminated,
            ("truncated",): truncated,
            ("reward",): np.array(reward, np.float32).reshape(*self.size, 1),
        }
        return self.pack(observation, more, device)


class VectorFastPath(FastPath):
    def __init__(self, env: SteppingEnv, simulation: VectorSimulation) -> None:
        super().__init__(env)
        self.simulation, self.simulator = simulation, simulation.simulator

    def _can_draw_ahead(self) -> bool:
        return not self.simulator.may_use_torch_rng and draws_in_blocks(self.env.full_action_spec)

    def random_rollout(self, steps: int, until: Until, device: Device | None) -> TensorDictBase | None:
        if until is not Until.MAX_STEPS or not self._can_draw_ahead():
            return None
        recorded, _ = self._record(self.simulator.reset(), steps, carry_on=False)
        return recorded.to_tensordict(self.env.device if device is None else device)

    def _random_steps(self, start: TensorDictBase, steps: int, out: TensorDictBase | None) -> Steps | None:
        simulation, device = self.simulation, self.env.device
        observed = [lookup(start, path) for path in simulation.observations]
        if not self._can_draw_ahead() or any(each is None for each in observed):
            return None
        if not fits_step_arrays(start, [*simulation.observations, *simulation.actions]) or not simulation.resume(start):
            return None
        recorded, last = self._record([each.numpy(force=True) for each in observed], steps, carry_on=True)
        following = simulation.observed(last).update(recorded.carried_actions(simulation.actions))
        return recorded.to_tensordict(device), following if device is None else following.to(device)

    def _record(
        self, observation: Sequence[Array], steps: int, *, carry_on: bool
    ) -> tuple[StepArrays, Sequence[Array]]:
        """Random steps, and the observation after them. Time comes first in the arrays until the end."""
        simulator, lead = self.simulator, (steps, self.simulator.size)
        ((action_path, action_spec),) = leaves_of(self.env.full_action_spec).items()
        actions = action_spec.rand([steps]).numpy()
        specs = leaves_of(simulator.observation_spec)
        before, after = (
            [np.empty((*lead, *spec.shape), numpy_dtype(spec.dtype)) for spec in specs.values()] for _ in range(2)
        )
        rewards, (done, terminated, truncated) = np.empty(lead, np.float32), np.empty((3, *lead), np.bool_)
        columns = range(len(specs))
        for time, command in enumerate(simulator.commands([actions])):
            for column in columns:
                before[column][time] = observation[column]
            observation, rewards[time], terminated[time], truncated[time] = simulator.step(command)
            for column in columns:
                after[column][time] = observation[column]
            ended = np.logical_or(terminated[time], truncated[time], done[time])
            if np.count_nonzero(ended) and (carry_on or time + 1 < steps):
                observation = simulator.reset(ended)

        arrays = dict(zip(specs, before, strict=True)) | {action_path: actions}
        arrays |= {(flag,): np.zeros((*lead, 1), np.bool_) for flag in FLAGS}
        arrays |= {("next", *path): array for path, array in zip(specs, after, strict=True)}
        outcomes = {"done": done, "terminated": terminated, "truncated": truncated, "reward": rewards}
        arrays |= {("next", name): array[..., None] for name, array in outcomes.items()}
        return StepArrays({path: _batch_first(array) for path, array in arrays.items()}, lead[::-1]), observation

    def _policy_steps(
        self, start: TensorDictBase, policy: Policy, steps: int, until: Until, carry_on: bool
    ) -> Steps | None:
        return batch_loop.rollout(self.env, self.simulation, start, policy, steps, until, carry_on)


def _batch_first(array: Array) -> Array:
    """A copy with its first two dimensions swapped. Each entry moves as one item, which is several times as quick."""
    flat = array.reshape(*array.shape[:2], -1)
    items = flat.view(np.dtype((np.void, flat.shape[2] * flat.itemsize)))[..., 0]
    return items.T.copy()[..., None].view(array.dtype).reshape(*array.shape[1::-1], *array.shape[2:])
