"""The fast path: a simulator writes its steps straight into arrays, which become one TensorDict at the end.

It gives exactly what `rollout.run` gives with random actions, and leaves torch's generator in the same state.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from tensordict import TensorDict, TensorDictBase

from ..._tensordicts import Path, nest
from ...data import Composite
from ...data._specs.base import Device
from ...data._specs.composite import leaves_of
from .._core.done import FLAGS
from .simulator import Array, Observation, Simulator, numpy_dtype

#: The shape and dtype of each entry.
ArraySpecs = dict[Path, tuple[tuple[int, ...], torch.dtype]]

_FIRST_CHUNK = 64


@dataclass(frozen=True)
class StepArrays:
    """The arrays of a rollout, by their path in its TensorDict. Each starts with `shape`, which ends with time."""

    arrays: dict[Path, Array]
    shape: tuple[int, ...]

    @classmethod
    def allocate(cls, simulator: Simulator, shape: Sequence[int]) -> Self:
        """Unfilled arrays."""
        arrays = {
            path: np.empty((*shape, *size), numpy_dtype(dtype))
            for path, (size, dtype) in array_specs_of(simulator).items()
        }
        return cls(arrays, tuple(shape))

    @classmethod
    def over(cls, simulator: Simulator, data: TensorDictBase) -> Self | None:
        """Views of `data`, or None unless it has all the entries, in their shapes and dtypes, on the CPU."""
        arrays, shape = {}, tuple(data.batch_size)
        for path, (size, dtype) in array_specs_of(simulator).items():
            value = data.get(path, None) if type(data) is TensorDict else None
            if not isinstance(value, torch.Tensor) or value.requires_grad or not value.is_cpu:
                return None
            if value.shape != (*shape, *size) or value.dtype != dtype:
                return None
            arrays[path] = value.numpy()
        return cls(arrays, shape)

    def first(self, steps: int) -> "StepArrays":
        """A view of the first steps of a single env."""
        return StepArrays({path: array[:steps] for path, array in self.arrays.items()}, (steps,))

    def actions(self, simulator: Simulator) -> list[Array]:
        return [self.arrays[path] for path in leaves_of(simulator.action_spec)]

    def last_actions(self, paths: Iterable[Path]) -> TensorDict:
        """A copy of the actions of the last step, which the input of the next one carries."""
        last: Any = (slice(None),) * (len(self.shape) - 1) + (-1, ...)
        leaves = ((path, torch.from_numpy(self.arrays[path][last].copy())) for path in paths)
        return nest(leaves, torch.Size(self.shape[:-1]))

    def carried_actions(self, paths: Iterable[Path]) -> TensorDict:
        """A batch's `last_actions`, with zeros where a partial reset would put them."""
        actions, ended = self.last_actions(paths), self.arrays["next", "done"][:, -1, 0]
        if not ended.all():
            for action in actions.values(True, True):
                action[torch.from_numpy(ended)] = 0
        return actions

    def to_tensordict(self, device: Device | None = None) -> TensorDict:
        """On the CPU, the result shares the arrays' memory: do not record in them again."""
        leaves = ((path, torch.from_numpy(array)) for path, array in self.arrays.items())
        data = nest(leaves, torch.Size(self.shape))
        return data if device is None else data.to(device)


def array_specs_of(simulator: Simulator) -> ArraySpecs:
    """The shape and dtype of each entry of a step."""
    observations = leaves_of(simulator.observation_spec)
    specs = observations | leaves_of(simulator.action_spec)
    specs |= {("next", *path): spec for path, spec in observations.items()}
    specs["next", "reward"] = simulator.reward_spec
    array_specs = {path: (tuple(spec.shape), spec.dtype) for path, spec in specs.items()}
    return array_specs | {(*level, flag): ((1,), torch.bool) for level in ((), ("next",)) for flag in FLAGS}


def record(
    simulator: Simulator,
    target: StepArrays,
    commands: Iterator[Any],
    observation: Observation | None = None,
    *,
    stop_when_done: bool = False,
) -> tuple[int, Observation | None]:
    """Fill arrays of shape (time,), all but the actions, resetting the simulator whenever an episode has ended.

    Starts from `observation`, or with a reset if that is None. Returns the number of steps, and the observation to go
    on from, which is None if the last step ended an episode.
    """
    arrays, paths = target.arrays, leaves_of(simulator.observation_spec)
    before, after = [arrays[path] for path in paths], [arrays["next", *path] for path in paths]
    for flag in FLAGS:
        arrays[flag,][:] = arrays["next", flag][:] = False
    rewards, step, columns = arrays["next", "reward"], simulator.step, range(len(paths))
    for time in range(target.shape[0]):
        if observation is None:
            observation = simulator.reset()
        for column in columns:
            before[column][time] = observation[column]
        observation, rewards[time], terminated, truncated = step(next(commands))
        for column in columns:
            after[column][time] = observation[column]
        if terminated or truncated:
            arrays["next", "done"][time] = True
            arrays["next", "terminated"][time] = terminated
            arrays["next", "truncated"][time] = truncated
            observation = None
            if stop_when_done:
                return time + 1, None
    return target.shape[0], observation


def draws_in_blocks(spec: Composite) -> bool:
    """Whether `spec.rand([n])` equals n calls of `spec.rand()`. Two leaves would take turns at the generator."""
    leaves = spec.values(True, True)
    return len(leaves) == 1 and leaves[0].device.type == "cpu" and leaves[0]._draws_in_blocks()


def _can_draw_ahead(simulator: Simulator) -> bool:
    return not simulator.may_use_torch_rng and draws_in_blocks(simulator.action_spec)


def random_commands(simulator: Simulator, target: StepArrays) -> Iterator[Any]:
    """Random commands for `record`, whose actions go into `target`: all at once where that changes nothing."""
    arrays, specs = target.actions(simulator), simulator.action_spec.values(True, True)
    length = target.shape[0]
    block = length if _can_draw_ahead(simulator) else 1
    for start in range(0, length, block):
        stretch = [array[start : start + block] for array in arrays]
        for array, spec in zip(stretch, specs, strict=True):
            array[:] = spec.rand([block] if block > 1 else None).numpy()
        yield from simulator.commands(stretch)


def random_rollout(simulator: Simulator, max_steps: int, *, stop_when_done: bool) -> StepArrays:
    """Reset, and record up to `max_steps` random steps."""
    if not stop_when_done:
        target = StepArrays.allocate(simulator, [max_steps])
        record(simulator, target, random_commands(simulator, target))
        return target
    # The episode may be far shorter than max_steps, so memory is taken in chunks that double.
    chunks: list[StepArrays] = []
    total, observation = 0, None
    while total < max_steps and (not chunks or observation is not None):
        target = StepArrays.allocate(simulator, [min(max(total, _FIRST_CHUNK), max_steps - total)])
        generator_state = torch.get_rng_state()
        steps, observation = record(
            simulator, target, random_commands(simulator, target), observation, stop_when_done=True
        )
        if steps < target.shape[0] and _can_draw_ahead(simulator):
            # Give back the draws that were not used.
            torch.set_rng_state(generator_state)
            simulator.action_spec.rand([steps])
        chunks.append(target.first(steps))
        total += steps
    return StepArrays(
        {path: np.concatenate([chunk.arrays[path] for chunk in chunks]) for path in target.arrays}, (total,)
    )
