"""The fast path for a policy: the result of `rollout.run`, with a TensorDict made only for the policy to read.

What the simulator returns is kept as arrays and Python values, and becomes the "next" entry once, at the end.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from tensordict import TensorDict, TensorDictBase

from ..._module_bypass import bypass
from ..._tensordicts import as_key, build, entries, nest, stack
from ...data._specs.composite import leaves_of
from .._core.done import FLAGS
from .._core.policies import Policy, decide
from .._core.step_checks import check_action, keep_next_entries, refuse_step_mask
from .._core.step_mdp import step_mdp
from .simulator import Array, Observation, Simulator, numpy_dtype

_UNBATCHED = torch.Size()
_FLAGS_MADE_AHEAD = 64


class Packer:
    """Turns what a simulator returns into TensorDicts, whose device is None or the CPU."""

    def __init__(self, simulator: Simulator) -> None:
        leaves = leaves_of(simulator.observation_spec)
        self.paths = list(leaves)
        self._forms = [(tuple(spec.shape), numpy_dtype(spec.dtype)) for spec in leaves.values()]
        self._reward_dtype = numpy_dtype(simulator.reward_spec.dtype)

    def copy(self, observation: Observation) -> list[Array]:
        """The observation in new arrays, with the shapes and dtypes of its specs."""
        arrays = []
        for (shape, dtype), value in zip(self._forms, observation, strict=True):
            array = np.empty(shape, dtype)
            array[...] = value
            arrays.append(array)
        return arrays

    def read(self, data: TensorDictBase) -> list[Array] | None:
        """The observation in `data`, or None if it departs from the specs."""
        arrays = []
        for path, form in zip(self.paths, self._forms, strict=True):
            value = data.get(path, None)
            if type(value) is not torch.Tensor or value.requires_grad:
                return None
            arrays.append(value.numpy(force=True))
            if (arrays[-1].shape, arrays[-1].dtype) != form:
                return None
        return arrays

    def pack(
        self,
        arrays: Sequence[Array],
        reward: Any = None,
        terminated: Any = False,
        truncated: Any = False,
        device: torch.device | None = None,
    ) -> TensorDict:
        """One step, or with sequences of rewards and flags, a run of them. The result takes over `arrays`."""
        ends = [np.array(flag, np.bool_)[..., None] for flag in (terminated, truncated)]
        leaves = dict(zip(self.paths, arrays, strict=True))
        leaves["done",], leaves["terminated",], leaves["truncated",] = ends[0] | ends[1], *ends
        if reward is not None:
            leaves["reward",] = np.array(reward, self._reward_dtype).reshape(ends[0].shape)
        tensors = zip(leaves, map(torch.from_numpy, leaves.values()), strict=True)
        return nest(tensors, torch.Size(ends[0].shape[:-1]), device)


def rollout(
    simulator: Simulator,
    data: TensorDictBase,
    policy: Policy,
    max_steps: int,
    *,
    stop_when_done: bool = False,
    carry_on: bool = False,
) -> tuple[TensorDictBase, TensorDictBase]:
    """The steps from `data` on, stacked. `data` is on the CPU or has no device.

    With `carry_on`, the second result is the input of the step after the last. Without, nothing is reset after it.
    """
    packer, device, clear_flags = Packer(simulator), data.device, _clear_flags(min(max_steps, _FLAGS_MADE_AHEAD))
    specs = [(as_key(path), spec) for path, spec in leaves_of(simulator.action_spec).items()]
    names = [path[0] for path in packer.paths]
    is_flat = all(len(path) == 1 for path in packer.paths)
    act, inputs, outcomes = bypass(policy), [], []
    for remaining in reversed(range(max_steps)):
        decide(act, data)
        found, actions = entries(data), []
        for key, spec in specs:
            action = found.get(key) if type(key) is str else data.get(key, None)
            if type(action) is not torch.Tensor or action.shape != spec.shape:
                action = check_action(key, action, spec, _UNBATCHED).reshape(spec.shape)
            actions.append(action.numpy(force=True)[None])
        refuse_step_mask(found.get("_step"))
        if simulator.state_names:
            simulator.load_state(found)
        observation, reward, terminated, truncated = simulator.step(simulator.commands(actions)[0])
        arrays = packer.copy(observation)
        inputs.append(data)
        reward = reward if isinstance(reward, float) else np.asarray(reward).item()
        outcomes.append((arrays, reward, bool(terminated), bool(truncated)))

        done = terminated or truncated
        if not (remaining or carry_on) or (done and stop_when_done):
            break
        if is_flat and not done and "reward" not in found and set(map(type, found.values())) == {torch.Tensor}:
            contents = found.copy()
            contents.update(zip(names, map(torch.from_numpy, arrays), strict=True))
            contents["done"], contents["terminated"], contents["truncated"] = next(clear_flags)
            data = build(contents, _UNBATCHED, device)
            continue
        outcome = packer.pack(arrays, device=device)
        if "next" in found:
            keep_next_entries(outcome, found["next"])
        data = step_mdp(build({**found, "next": outcome}, _UNBATCHED, device), exclude_action=False)
        if done:
            data.update(packer.pack(packer.copy(simulator.reset()), device=device))

    observations, rewards, terminations, truncations = zip(*outcomes, strict=True)
    columns = [np.array(column) for column in zip(*observations, strict=True)]
    return _join(inputs, packer.pack(columns, rewards, terminations, truncations, device)), data


def _clear_flags(ahead: int) -> Iterator[tuple[torch.Tensor, ...]]:
    """Done flags for one step after another, none of them set."""
    while True:
        blocks = [torch.zeros(ahead, 1, dtype=torch.bool, device="cpu").unbind() for _ in FLAGS]
        yield from zip(*blocks, strict=True)


def _join(inputs: list[TensorDictBase], outcomes: TensorDict) -> TensorDictBase:
    if not any("next" in entries(data) for data in inputs):
        stacked = stack(inputs, 0)
        if isinstance(stacked, TensorDict):
            return stacked.set("next", outcomes)
    for data, outcome in zip(inputs, outcomes.unbind(0), strict=True):
        if "next" in entries(data):
            keep_next_entries(outcome, data.get("next"))
        data.set("next", outcome)
    return stack(inputs, 0)
