"""The base class of every environment."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from tensordict import LazyStackedTensorDict, TensorDictBase

from .._errors import refuse
from ..data._specs.base import Device
from ._core import policies, rollout
from ._core.check import check_env_specs
from ._core.rollout import Until
from ._core.stepping import SteppingEnv
from ._fast.path import FastPath
from ._fast.simulator import Simulator
from ._fast.single import SingleFastPath
from ._fast.vector import VectorFastPath, VectorSimulation


class EnvBase(SteppingEnv):
    """An environment. A subclass sets its specs in `__init__`, and implements `_reset`, `_step` and `_set_seed`.

    Args:
        device: Where the specs and the returned data live. With None, data stays where the env puts it.
        batch_size: The leading dimensions of every spec and tensor, for an env that simulates a batch.
        allow_done_after_reset: Accept a `_reset` that returns a set done flag.
        spec_locked: Has no effect. Specs need no lock, because an env notices when one is edited.
    """

    #: `TransformedEnv`, which puts itself here. Its module imports this one, and `rlcore.envs` imports both.
    _transformed_env_class: ClassVar[Callable[..., Any]]

    def rollout(
        self,
        max_steps: int,
        policy: Callable[..., Any] | None = None,
        callback: Callable[["EnvBase", TensorDictBase], object] | None = None,
        *,
        actions: Iterable[Any] | None = None,
        auto_reset: bool = True,
        auto_cast_to_device: bool = False,
        break_when_any_done: bool | None = None,
        break_when_all_done: bool | None = None,
        return_contiguous: bool | None = False,
        tensordict: TensorDictBase | None = None,
        set_truncated: bool = False,
        out: TensorDictBase | None = None,
        trust_policy: bool = False,
        storing_device: Device | None = None,
        set_state: bool = False,
    ) -> TensorDictBase:
        """Run up to `max_steps` steps, and return them stacked along a last batch dimension named "time".

        Args:
            policy: A TensorDictModule, or a callable whose argument is named `td` or `tensordict`, that writes the
                action. Any other callable gets the observations, in the order of their spec, and returns the action.
                With None, actions are random.
            callback: Called with the env and a TensorDict between steps.
            actions: Actions to replay, instead of a policy.
            auto_reset: Reset first. If False, carry on from `tensordict`.
            auto_cast_to_device: Move data to the policy's device for the policy, and back for the env.
            break_when_any_done: Stop when an episode ends (the default). If False, reset and go on.
            break_when_all_done: Stop when a whole batch has ended. Those that end early repeat their last step.
            return_contiguous: Steps whose keys or shapes differ are an error, instead of being stacked lazily.
            tensordict: The input of the reset, or without `auto_reset`, of the first step.
            set_truncated: Mark the last step as truncated and done.
            out: A TensorDict to write the result into.
            trust_policy: Call the policy with a TensorDict, whatever its signature.
            storing_device: Where the result lives.
        """
        refuse("rollout", set_state=set_state)
        until = rollout.stopping_rule(break_when_any_done, break_when_all_done)
        if max_steps < 1:
            raise ValueError(f"rollout got max_steps={max_steps}. Ask for at least one step.")
        if not auto_reset and tensordict is None:
            raise ValueError(
                "With auto_reset=False, rollout has nowhere to start. Pass tensordict, as from env.reset()."
            )
        if set_truncated:
            rollout.require_truncated_flag(self)

        data = None
        if policy is None and actions is None and callback is None and tensordict is None:
            fast_path = self._fast_path()
            if fast_path is not None:
                data = fast_path.random_rollout(max_steps, until, storing_device)
        if data is None:
            if actions is not None:
                policy, max_steps = policies.replay(self, actions, policy, max_steps)
            act = policies.as_policy(self, policy, trust=trust_policy or actions is not None, cast=auto_cast_to_device)
            start = None if tensordict is None else tensordict.copy()
            start = self.reset(start) if auto_reset or start is None else self.maybe_reset(start)
            data = self._rollout_from(start, act, max_steps, until, callback, storing_device)

        if return_contiguous and isinstance(data, LazyStackedTensorDict):
            raise RuntimeError("The steps differ in their keys or shapes. Pass return_contiguous=False to keep them.")
        if set_truncated:
            rollout.truncate_last_step(self, data)
        if out is not None:
            data = out.update(data, inplace=True)
        data.names = [*data.names[:-1], "time"]
        return data

    def _rollout_from(
        self,
        start: TensorDictBase,
        policy: policies.Policy,
        max_steps: int,
        until: Until,
        callback: Callable[["EnvBase", TensorDictBase], object] | None,
        device: Device | None,
    ) -> TensorDictBase:
        fast_path = self._fast_path() if callback is None else None
        result = None if fast_path is None else fast_path.run(start, policy, max_steps, until)
        if result is None:
            return rollout.join(rollout.run(self, start, policy, max_steps, until, callback), device)
        data, _ = result
        return data if device is None else data.to(device)

    def _fast_path(self) -> FastPath | None:
        """A faster way to take many steps with the same results, if there is one for the env as it is now."""
        if self.batch_size:
            simulation = self._fast_vector()
            return None if simulation is None else VectorFastPath(self, simulation)
        simulator = self._fast_simulator()
        return None if simulator is None else SingleFastPath(self, simulator)

    def _fast_vector(self) -> VectorSimulation | None:
        """As `_fast_simulator`, for a library's env that steps a whole batch."""
        return None

    def _fast_simulator(self) -> Simulator | None:
        """A simulator, if driving it directly is the same as calling this env's methods."""
        return None

    def append_transform(self, transform: Callable[[TensorDictBase], TensorDictBase]) -> Any:
        """This env under a transform, as a `TransformedEnv`."""
        return self._transformed_env_class(self, transform)

    def check_env_specs(self, *args: Any, **kwargs: Any) -> None:
        """Run `rlcore.envs.check_env_specs` on this env."""
        check_env_specs(self, *args, **kwargs)

    def close(self, *, raise_if_closed: bool = True) -> None:
        """Release what the env holds. Closing twice is harmless."""
        self.is_closed = True

    def extra_repr(self) -> str:
        return f"batch_size={list(self.batch_size)}, device={self.device}"
