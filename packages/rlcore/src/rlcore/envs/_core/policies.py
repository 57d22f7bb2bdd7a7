"""Turning whatever a user passes as a policy into a function of a TensorDict, and calling it."""

import inspect
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import torch
from tensordict import TensorDictBase

from .stepping import SteppingEnv

Policy = Callable[[TensorDictBase], Any]


def replay(env: SteppingEnv, actions: Iterable[Any], policy: object, max_steps: int) -> tuple[Policy, int]:
    """A policy that plays these actions in turn, and the number of steps that it can play."""
    if policy is not None:
        raise ValueError("rollout got both a policy and actions. Pass one.")
    queue = list(islice(actions, max_steps))
    if not queue:
        raise ValueError("rollout got no actions to replay. Give at least one.")
    remaining = iter(queue)

    def play(data: TensorDictBase) -> TensorDictBase:
        action = next(remaining)
        return data.update(action) if isinstance(action, TensorDictBase) else data.set(env.action_key, action)

    return play, len(queue)


def as_policy(
    env: SteppingEnv, policy: Callable[..., Any] | None, *, trust: bool = False, cast: bool = False
) -> Policy:
    """`policy` as a function of a TensorDict."""
    if policy is None:
        return env.rand_action
    if not callable(policy):
        raise TypeError(f"The policy is a {type(policy).__name__}. Pass a function or a module.")
    act = policy if trust or not _takes_tensors(policy, len(env.observation_keys)) else _with_tensors(env, policy)
    parameter = next(policy.parameters(), None) if cast and isinstance(policy, torch.nn.Module) else None
    if parameter is None:
        return act

    def act_on_its_device(data: TensorDictBase) -> TensorDictBase:
        result: TensorDictBase = act(data.to(parameter.device))
        return result.to(env.device) if env.device is not None else result.clear_device_()

    return act_on_its_device


def _takes_tensors(policy: Callable[..., Any], observations: int) -> bool:
    if hasattr(policy, "in_keys") and hasattr(policy, "out_keys"):
        return False
    is_module = isinstance(policy, torch.nn.Module)
    try:
        signature = inspect.signature(_entry_point(policy))
        signature.bind(*range(observations))
    except ValueError:  # A built-in or scripted function has no signature.
        return True
    except TypeError:
        return False
    first = next(iter(signature.parameters.values()), None)
    if first is None or first.kind is first.VAR_POSITIONAL:
        return is_module
    return first.name not in ("td", "tensordict") and "TensorDict" not in str(first.annotation)


def _entry_point(policy: Callable[..., Any]) -> Callable[..., Any]:
    """The function whose signature says what the policy takes: a module's `forward`, if it has one."""
    if not isinstance(policy, torch.nn.Module):
        return policy
    if getattr(policy.forward, "__func__", None) is torch.nn.Module.forward:
        return policy.__call__
    return policy.forward


def _with_tensors(env: SteppingEnv, policy: Callable[..., Any]) -> Policy:
    inputs, outputs = env.observation_spec.keys(True, True), env.full_action_spec.keys(True, True)

    def act(data: TensorDictBase) -> TensorDictBase:
        try:
            actions = policy(*map(data.get, inputs))
        except Exception as error:
            error.add_note(
                f"The policy was called with the tensors {inputs}. To get a TensorDict instead, "
                "name its argument td or tensordict, or pass trust_policy=True."
            )
            raise
        results = actions if isinstance(actions, tuple) else [actions]
        extras = [f"output{number}" for number in range(1, len(results) - len(outputs) + 1)]
        for key, result in zip([*outputs, *extras], results, strict=True):
            data.set(key, result)
        return data

    return act


def decide(policy: Policy, data: TensorDictBase) -> None:
    """Have the policy write its action, and anything else, into `data`."""
    decided = policy(data)
    if decided is not data and decided is not None:
        if not isinstance(decided, TensorDictBase):
            raise TypeError(
                f"The policy returned a {type(decided).__name__}. Return the TensorDict with the action set, "
                "or wrap the policy in tensordict.nn.TensorDictModule."
            )
        data.update(decided)
