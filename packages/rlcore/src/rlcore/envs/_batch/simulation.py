"""The fast path of a batch of simulators: arrays that all its members write into, instead of a TensorDict each."""

from collections.abc import Iterable

import numpy as np
import torch
from tensordict import TensorDict, TensorDictBase

from ..._tensordicts import Path, lookup, nest
from ...data import Composite
from ...data._specs.composite import leaves_of
from .._core.done import FLAGS
from .._fast.simulator import Array
from .._fast.single import fits_step_arrays
from .._fast.step_arrays import ArraySpecs, StepArrays, draws_in_blocks
from .member import Description, Memory
from .pool import LocalMemory, MemberPool

#: The most memory that a batch keeps for its workers to record on. A longer run is recorded in stretches.
SHARED_STEPS_BYTES = 1 << 25


class Simulation:
    """Drives the members' simulators. Whatever it returns is a copy, on the CPU: a `device` is that or None."""

    def __init__(self, pool: MemberPool, member: Description) -> None:
        assert member.array_specs is not None
        self.pool = pool
        #: Set once the batch has closed, or has looked at its members again and given them another step buffer.
        self.is_retired = False
        self._array_specs, self._size = member.array_specs, torch.Size([pool.size])
        self._observations, flags = member.observations, [(flag,) for flag in FLAGS]
        self.actions = [
            path for path in self._array_specs if path[0] != "next" and path not in (*self._observations, *flags)
        ]
        self._inputs = [*self.actions, *((name,) for name in member.state_names)]
        step_buffer = pool.allocate(self._batched())
        pool.call_all("use_step_buffer", step_buffer)
        self._step_buffer, self._is_local = step_buffer.arrays, isinstance(step_buffer, LocalMemory)
        self._step_arrays: Memory | None = None

    @property
    def latest(self) -> TensorDictBase | None:
        return self.pool.latest

    @latest.setter
    def latest(self, data: TensorDictBase | None) -> None:
        self.pool.latest = data

    def _batched(self, *time: int) -> ArraySpecs:
        return {path: ((*self._size, *time, *shape), dtype) for path, (shape, dtype) in self._array_specs.items()}

    def _put(self, data: TensorDictBase, paths: Iterable[Path], level: Path = ()) -> bool:
        """Copy entries to the step buffer. False if one is missing, or would be changed by the copy."""
        for path in paths:
            value, target = lookup(data, path), self._step_buffer[*level, *path]
            if (
                not isinstance(value, torch.Tensor)
                or value.shape != target.shape
                or value.dtype != self._array_specs[path][1]
            ):
                return False
            target[...] = value.numpy(force=True)
        return True

    def _pack(self, more: dict[Path, Array], device: torch.device | None) -> TensorDict:
        arrays = {path: self._step_buffer["next", *path].copy() for path in self._observations} | more
        return nest(zip(arrays, map(torch.from_numpy, arrays.values()), strict=True), self._size, device)

    def observed(self, device: torch.device | None = None) -> TensorDict:
        """The step buffer's observations, with clear done flags."""
        return self._pack({(flag,): np.zeros((*self._size, 1), np.bool_) for flag in FLAGS}, device)

    def reset(
        self, indices: Iterable[int], latest: TensorDictBase | None, device: torch.device | None = None
    ) -> TensorDict:
        """Reset these members. The others keep their observations from `latest`."""
        if latest is not None:
            self._put(latest, self._observations, ("next",))
        self.pool.call("simulate_reset", dict.fromkeys(indices, ()))
        return self.observed(device)

    def step(self, data: TensorDictBase, device: torch.device | None = None) -> TensorDict | None:
        """The outcome of a step, or None if the input does not fit the step buffer."""
        if not self._put(data, self._inputs):
            return None
        self.pool.call_all("simulate_step")
        results: dict[Path, Array] = {
            (name,): self._step_buffer["next", name].copy() for name in ("terminated", "truncated", "reward")
        }
        return self._pack({("done",): results["terminated",] | results["truncated",], **results}, device)

    def resume(self, start: TensorDictBase) -> bool:
        """Make `run` go on from `start`, if step arrays can hold it."""
        fits = fits_step_arrays(start, [*self._observations, *self.actions])
        return fits and self._put(start, self._observations, ("next",))

    def run(self, action_spec: Composite, steps: int, *, carry_on: bool) -> StepArrays:
        """Random steps from the step buffer's observations. Unless `carry_on`, nothing is reset after the last."""
        result = LocalMemory.zeros(self._batched(steps))
        self._draw_actions(action_spec.to("cpu"), result.arrays, steps)
        if self._is_local:
            self.pool.call_all("use_step_arrays", result)
            self.pool.call_all("simulate_steps", steps, carry_on)
            self.pool.call_all("use_step_arrays", None)
        else:
            self._run_in_stretches(result.arrays, steps, carry_on)
        return StepArrays(result.arrays, (*self._size, steps))

    def _draw_actions(self, spec: Composite, arrays: dict[Path, Array], steps: int) -> None:
        block = steps if draws_in_blocks(spec) else 1
        for start in range(0, steps, block):
            for path, leaf in leaves_of(spec).items():
                drawn = leaf.rand([block]) if block > 1 else leaf.rand()[None]
                arrays[path][:, start : start + block] = drawn.numpy().swapaxes(0, 1)

    def _run_in_stretches(self, arrays: dict[Path, Array], steps: int, carry_on: bool) -> None:
        length = min(steps, max(SHARED_STEPS_BYTES // sum(array.nbytes for array in self._step_buffer.values()), 1))
        if self._step_arrays is None or self._step_arrays.arrays["done",].shape[1] < length:
            self._step_arrays = self.pool.allocate(self._batched(length))
            self.pool.call_all("use_step_arrays", self._step_arrays)
        shared = self._step_arrays.arrays
        for start in range(0, steps, length):
            count = min(length, steps - start)
            for path in self.actions:
                shared[path][:, :count] = arrays[path][:, start : start + count]
            self.pool.call_all("simulate_steps", count, carry_on or start + count < steps)
            for path, array in arrays.items():
                array[:, start : start + count] = shared[path][:, :count]
