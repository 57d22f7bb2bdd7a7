"""The fast path of a batch of simulators: arrays that all its members write into, instead of a TensorDict each."""

import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from tensordict import TensorDict, TensorDictBase

from .._tensordicts import Path, lookup, nest
from ._batch_member import Description, Memory
from ._direct import fits_a_tape
from ._done import FLAGS
from ._simulator import Array, numpy_dtype
from ._tape import Forms, Tape, draws_in_blocks

if TYPE_CHECKING:
    from ._batch import BatchedEnv

#: The most memory that a batch keeps for its workers to record on. A longer run is recorded in stretches.
TAPE_BYTES = 1 << 25


@dataclass(frozen=True)
class LocalMemory:
    """`Memory` for members in this process."""

    arrays: dict[Path, Array]

    @classmethod
    def zeros(cls, forms: Forms) -> "LocalMemory":
        return cls({path: np.zeros(shape, numpy_dtype(dtype)) for path, (shape, dtype) in forms.items()})


class Simulation:
    """Drives the members' simulators. Whatever it returns is a copy, on the CPU: a `device` is that or None."""

    def __init__(self, env: "BatchedEnv", member: Description) -> None:
        assert member.forms is not None
        self._env = weakref.proxy(env)  # The env's workers must end as soon as nothing refers to it.
        self._forms, self._size = member.forms, torch.Size([env.num_workers])
        self._observations, flags = member.observations, [(flag,) for flag in FLAGS]
        self.actions = [path for path in self._forms if path[0] != "next" and path not in (*self._observations, *flags)]
        self._inputs = [*self.actions, *((name,) for name in member.state_names)]
        board = env._allocate(self._batched())
        env._call_all("use_board", board)
        self._board, self._is_local = board.arrays, isinstance(board, LocalMemory)
        self._tape: Memory | None = None

    def _batched(self, *time: int) -> Forms:
        return {path: ((*self._size, *time, *shape), dtype) for path, (shape, dtype) in self._forms.items()}

    def _put(self, data: TensorDictBase, paths: Iterable[Path], level: Path = ()) -> bool:
        """Copy entries to the board. False if one is missing, or would be changed by the copy."""
        for path in paths:
            value, target = lookup(data, path), self._board[*level, *path]
            if (
                not isinstance(value, torch.Tensor)
                or value.shape != target.shape
                or value.dtype != self._forms[path][1]
            ):
                return False
            target[...] = value.numpy(force=True)
        return True

    def _pack(self, more: dict[Path, Array], device: torch.device | None) -> TensorDict:
        arrays = {path: self._board["next", *path].copy() for path in self._observations} | more
        return nest(zip(arrays, map(torch.from_numpy, arrays.values()), strict=True), self._size, device)

    def observed(self, device: torch.device | None = None) -> TensorDict:
        """The board's observations, with clear done flags."""
        return self._pack({(flag,): np.zeros((*self._size, 1), np.bool_) for flag in FLAGS}, device)

    def reset(
        self, indices: Iterable[int], latest: TensorDictBase | None, device: torch.device | None = None
    ) -> TensorDict:
        """Reset these members. The others keep their observations from `latest`."""
        if latest is not None:
            self._put(latest, self._observations, ("next",))
        self._env._call("simulate_reset", dict.fromkeys(indices, ()))
        return self.observed(device)

    def step(self, data: TensorDictBase, device: torch.device | None = None) -> TensorDict | None:
        """The outcome of a step, or None if the input does not fit the board."""
        if not self._put(data, self._inputs):
            return None
        self._env._call_all("simulate_step")
        results: dict[Path, Array] = {
            (name,): self._board["next", name].copy() for name in ("terminated", "truncated", "reward")
        }
        return self._pack({("done",): results["terminated",] | results["truncated",], **results}, device)

    def resume(self, start: TensorDictBase) -> bool:
        """Make `run` go on from `start`, if a tape can hold it."""
        fits = fits_a_tape(start, [*self._observations, *self.actions])
        return fits and self._put(start, self._observations, ("next",))

    def run(self, steps: int, *, carry_on: bool) -> Tape:
        """Random steps from the board's observations. Unless `carry_on`, nothing is reset after the last."""
        result = LocalMemory.zeros(self._batched(steps))
        self._draw_actions(result.arrays, steps)
        if self._is_local:
            self._env._call_all("use_tape", result)
            self._env._call_all("simulate_steps", steps, carry_on)
            self._env._call_all("use_tape", None)
        else:
            self._run_in_stretches(result.arrays, steps, carry_on)
        return Tape(result.arrays, (*self._size, steps))

    def _draw_actions(self, arrays: dict[Path, Array], steps: int) -> None:
        spec = self._env.full_action_spec.to("cpu")
        block = steps if draws_in_blocks(spec) else 1
        for start in range(0, steps, block):
            for path, leaf in spec._leaves().items():
                drawn = leaf.rand([block]) if block > 1 else leaf.rand()[None]
                arrays[path][:, start : start + block] = drawn.numpy().swapaxes(0, 1)

    def _run_in_stretches(self, arrays: dict[Path, Array], steps: int, carry_on: bool) -> None:
        length = min(steps, max(TAPE_BYTES // sum(array.nbytes for array in self._board.values()), 1))
        if self._tape is None or self._tape.arrays["done",].shape[1] < length:
            self._tape = self._env._allocate(self._batched(length))
            self._env._call_all("use_tape", self._tape)
        shared = self._tape.arrays
        for start in range(0, steps, length):
            count = min(length, steps - start)
            for path in self.actions:
                shared[path][:, :count] = arrays[path][:, start : start + count]
            self._env._call_all("simulate_steps", count, carry_on or start + count < steps)
            for path, array in arrays.items():
                array[:, start : start + count] = shared[path][:, :count]
