"""The fast path for a policy in a batch of simulators: the plain loop, with the envs looked at once, not every step.

The policy gets the TensorDicts that it would get on the plain path, sharing the same tensors. A step whose input does
not fit the simulation's arrays is left to the env's own methods.
"""

from collections.abc import Iterable
from typing import Any, Protocol

import torch
from tensordict import TensorDict, TensorDictBase

from ..._module_bypass import bypass
from ..._tensordicts import build, entries, put
from .._core.policies import Policy, decide
from .._core.rollout import Until, join
from .._core.step_checks import keep_next_entries
from .._core.stepping import SteppingEnv


class Simulation(Protocol):
    """What drives the batch's simulators. A `device` is the CPU or None."""

    is_retired: bool
    #: The last result of a step or a reset.
    latest: TensorDictBase | None

    def step(self, data: TensorDictBase, device: torch.device | None, /) -> TensorDict | None:
        """The outcome of a step, or None if the env's own methods have to take it."""

    def reset(self, indices: Iterable[int], latest: None, device: torch.device | None, /) -> TensorDict:
        """Reset these envs, and return the observations of all."""


def rollout(
    env: SteppingEnv,
    simulation: Simulation,
    data: TensorDictBase,
    policy: Policy,
    max_steps: int,
    until: Until,
    carry_on: bool,
) -> tuple[TensorDictBase, TensorDictBase] | None:
    """As `policy_loop.rollout`, for a batch. `data` has the env's device, which is the CPU or None."""
    if until is Until.ALL_DONE:
        return None
    act, size, device, records = bypass(policy), env.batch_size, env.device, []
    for remaining in reversed(range(max_steps)):
        decide(act, data)
        found = entries(data)
        # A policy that calls a method of the envs makes the batch look at them again, and retire this simulation.
        is_usual = not simulation.is_retired and data.batch_size == size and "_step" not in found
        outcome = simulation.step(data, device) if is_usual else None
        if outcome is None:
            records.append(env.step(data))
        else:
            simulation.latest = build(entries(outcome).copy(), size, device)
            if "next" in found:
                keep_next_entries(outcome, found["next"])
            records.append(data.set("next", outcome))
        if not (remaining or carry_on):
            break
        data = env.step_mdp(data)
        ended = [index for index, (is_done,) in enumerate(entries(data)["done"].tolist()) if is_done]
        if not ended:
            continue
        if until is Until.ANY_DONE:
            break
        if outcome is None or "_reset" in entries(data):
            data = env.maybe_reset(data)
        else:
            simulation.latest = fresh = simulation.reset(ended, None, device)
            _restart(data, fresh, ended)
    return join(records, None), data


def _restart(data: TensorDictBase, fresh: TensorDictBase, ended: list[int]) -> None:
    """`merge_reset`, where `fresh` already has the observations of the envs that go on."""
    leaves: dict[Any, Any] = dict(fresh.items(True, True))
    if len(ended) < len(data):
        rows = torch.tensor(ended, device="cpu")
        for key, value in list(data.items(True, True)):
            if key not in leaves and isinstance(value, torch.Tensor):
                put(data, key, value.index_fill(0, rows.to(value.device), 0))
    for key, value in leaves.items():
        put(data, key, value)
