"""The base class of every environment."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from tensordict import LazyStackedTensorDict, TensorDictBase

from .._errors import refuse
from .._tensordicts import build
from ..data._specs.base import Device, Shape
from . import _rollout
from ._check import check_env_specs
from ._done import fit, merge_reset
from ._env_specs import EnvSpecs
from ._simulator import Simulator
from ._step_mdp import step_mdp

if TYPE_CHECKING:
    from .transforms import Transform, TransformedEnv

_NO_DIMS = torch.Size()


class EnvBase(EnvSpecs, ABC):
    """An environment. A subclass sets its specs in `__init__`, and implements `_reset`, `_step` and `_set_seed`.

    Args:
        device: Where the specs and the returned data live. With None, data stays where the env puts it.
        batch_size: The leading dimensions of every spec and tensor, for an env that simulates a batch.
        allow_done_after_reset: Accept a `_reset` that returns a set done flag.
        spec_locked: Has no effect. Specs need no lock, because an env notices when one is edited.
    """

    #: A stateless env sets this to False, and then takes TensorDicts of any batch size.
    batch_locked: bool = True
    #: Whether random actions are drawn on the CPU whatever the device, as they are for a simulator.
    _draws_on_cpu: bool = False

    def __init__(
        self,
        *,
        device: Device | None = None,
        batch_size: Shape | None = None,
        allow_done_after_reset: bool = False,
        spec_locked: bool = True,
        **unsupported: object,
    ) -> None:
        refuse(type(self).__name__, **unsupported)
        super().__init__(device, batch_size)
        self._allow_done_after_reset = allow_done_after_reset
        self.is_closed = False

    @abstractmethod
    def _reset(self, tensordict: TensorDictBase | None, **kwargs: Any) -> TensorDictBase:
        """The first observations of an episode. If `tensordict` has a "_reset" mask, reset only where it is set."""

    @abstractmethod
    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        """The observations, reward and done flags that follow the action in `tensordict`, in a new TensorDict."""

    @abstractmethod
    def _set_seed(self, seed: int | None) -> object:
        """Seed the env's own randomness."""

    def set_seed(self, seed: int | None = None, static_seed: bool = False) -> int | None:
        """Seed the env, and return the seed for the next env: another one, unless `static_seed`.

        Random actions come from torch's generator, which `torch.manual_seed` seeds.
        """
        self._set_seed(seed)
        if seed is None or static_seed:
            return seed
        return int.from_bytes(np.random.default_rng(seed).bytes(8), "big") % (2**32 - 1)

    def reset(
        self, tensordict: TensorDictBase | None = None, *, set_state: bool = False, **kwargs: Any
    ) -> TensorDictBase:
        """Start an episode, and return its first observations and done flags, written into `tensordict` if given.

        A "_reset" mask in `tensordict`, shaped like "done", resets only that part of a batch.
        """
        refuse("reset", set_state=set_state)
        if tensordict is not None:
            self._check_batch_size(tensordict)
        return self._reset_into(tensordict, tensordict, kwargs)

    def _reset_into(
        self, data: TensorDictBase | None, request: TensorDictBase | None, kwargs: dict[str, Any]
    ) -> TensorDictBase:
        groups = self._layout.reset_groups
        given = [None if data is None else data.get(group.reset_key, None) for group in groups]
        fresh = self._tidy(self._reset(request, **kwargs), request, "_reset")
        masks = []
        if data is not None and any(mask is not None for mask in given):
            for group, mask in zip(groups, given, strict=True):
                masks.append((group, torch.ones_like(group.mask(fresh)) if mask is None else mask.bool()))
            merge_reset(data, fresh, masks)
            data.exclude(*self.reset_keys, inplace=True)
        elif data is not None:
            data.update(fresh)
        if not self._allow_done_after_reset:
            for index, group in enumerate(groups):
                done = group.mask(fresh)
                if not done.is_meta and (done & fit(masks[index][1], done.shape) if masks else done).any():
                    raise RuntimeError(
                        f"{type(self).__name__}._reset returned a set flag among {group.keys}. "
                        "If an episode can be over at once, pass allow_done_after_reset=True."
                    )
        if data is None:
            return fresh
        return data if self.device is None or data.device == self.device else data.to(self.device)

    def step(self, tensordict: TensorDictBase) -> TensorDictBase:
        """Take the action in `tensordict`, write what follows under its "next" key, and return it."""
        self._check_batch_size(tensordict)
        return tensordict.set("next", self._outcome(tensordict))

    def _outcome(self, tensordict: TensorDictBase) -> TensorDictBase:
        layout, extra_dims = self._layout, self._extra_dims(tensordict)
        for key, spec in layout.actions.items():
            action = tensordict.get(key, None)
            if not isinstance(action, torch.Tensor) or extra_dims or action.shape != spec.shape:
                _rollout.check_action(key, action, spec, extra_dims)
        _rollout.refuse_step_mask(tensordict.get("_step", None))
        preset = tensordict.get("next", None)
        outcome = self._tidy(self._step(tensordict), tensordict, "_step")
        for key, spec in layout.rewards.items():
            reward, shape = outcome.get(key, None), extra_dims + spec.shape if extra_dims else spec.shape
            if reward is not None and reward.shape != shape:
                outcome.set(key, fit(reward, shape))
        if preset is not None:
            _rollout.keep_preset(outcome, preset)
        return outcome

    def _tidy(self, output: object, given: TensorDictBase | None, method: str) -> TensorDictBase:
        """What `_reset` or `_step` returned, with the env's batch size and device, and all its done flags."""
        if not isinstance(output, TensorDictBase):
            raise TypeError(f"{type(self).__name__}.{method} returned a {type(output).__name__}. Return a TensorDict.")
        device = self.device
        if device is not None and output.device != device:
            output = output.to(device)
        elif output is given or output.is_locked:
            output = output.copy()
        batch_size = self.batch_size if given is None else given.batch_size
        if len(output.batch_size) < len(batch_size):
            output.batch_size = batch_size
        extra_dims = self._extra_dims(output)
        for group in self._layout.done_groups:
            group.complete(output, extra_dims)
        return output

    def _extra_dims(self, data: TensorDictBase) -> torch.Size:
        """The batch dimensions that `data` has and the specs lack."""
        return _NO_DIMS if self.batch_locked or self.batch_size else data.batch_size

    def _check_batch_size(self, data: TensorDictBase) -> None:
        if not isinstance(data, TensorDictBase):
            raise TypeError(
                f"The env got a {type(data).__name__}. Pass a TensorDict, such as the one from env.reset()."
            )
        if data.batch_size != self.batch_size and (self.batch_locked or self.batch_size):
            raise RuntimeError(
                f"The TensorDict has batch size {list(data.batch_size)}, and the env {list(self.batch_size)}. "
                "Give it the env's batch size."
            )

    def step_mdp(self, next_tensordict: TensorDictBase) -> TensorDictBase:
        """The input of the next step: the entries under "next" but the rewards, over the other root entries."""
        layout = self._layout
        data = step_mdp(next_tensordict, exclude_action=False, reward_keys=layout.reward_keys)
        for group in layout.done_groups:
            # No reset would clear a flag that the specs lack.
            if "truncated" not in group.flags and "truncated" in group._found_in(data):
                data = data.exclude((*group.prefix, "truncated"))
        return data

    def any_done(self, tensordict: TensorDictBase) -> bool:
        """Whether any part of the batch needs a reset."""
        return any(group.is_set(tensordict, group.triggers) for group in self._layout.reset_groups)

    def maybe_reset(self, tensordict: TensorDictBase) -> TensorDictBase:
        """`tensordict` itself if nothing in it is done; otherwise a copy in which what was done is reset."""
        if not self.any_done(tensordict):
            return tensordict
        data = tensordict.copy()
        for group in self._layout.reset_groups:
            data.set(group.reset_key, group.mask(data, group.triggers))
        request = data.select(*self.reset_keys)
        if type(self).reset is EnvBase.reset and "reset" not in vars(self):
            return self._reset_into(data, request, {})
        return self.reset(data)

    def step_and_maybe_reset(self, tensordict: TensorDictBase) -> tuple[TensorDictBase, TensorDictBase]:
        """Step, and return the step's record and the input of the next step, reset where an episode ended."""
        record = self.step(tensordict)
        return record, self.maybe_reset(self.step_mdp(record))

    def rand_action(self, tensordict: TensorDictBase | None = None) -> TensorDictBase:
        """Draw a random action, into `tensordict` if given."""
        if tensordict is None:
            return self._draw_action(_NO_DIMS)
        self._check_batch_size(tensordict)
        return tensordict.update(self._draw_action(self._extra_dims(tensordict)))

    def _draw_action(self, extra_dims: torch.Size) -> TensorDictBase:
        spec = self.full_action_spec
        is_moved = self._draws_on_cpu and not self._is_on_cpu()
        action: TensorDictBase = spec.to("cpu").rand(extra_dims).to(self.device) if is_moved else spec.rand(extra_dims)
        return action

    def rand_step(self, tensordict: TensorDictBase | None = None) -> TensorDictBase:
        """Step with a random action."""
        return self.step(
            self.rand_action(build({}, self.batch_size, self.device) if tensordict is None else tensordict)
        )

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
        until = _rollout.stopping_rule(break_when_any_done, break_when_all_done)
        if max_steps < 1:
            raise ValueError(f"rollout got max_steps={max_steps}. Ask for at least one step.")
        if not auto_reset and tensordict is None:
            raise ValueError(
                "With auto_reset=False, rollout has nowhere to start. Pass tensordict, as from env.reset()."
            )
        if set_truncated and not any("truncated" in group.flags for group in self._layout.done_groups):
            raise RuntimeError(
                'set_truncated needs a "truncated" flag in the done spec. Call env.add_truncated_keys().'
            )

        data = None
        if policy is None and actions is None and callback is None and tensordict is None:
            data = self._fast_random_rollout(max_steps, until, storing_device)
        if data is None:
            if actions is not None:
                policy, max_steps = _rollout.replay(self, actions, policy, max_steps)
            act = _rollout.as_policy(self, policy, trust=trust_policy or actions is not None, cast=auto_cast_to_device)
            start = None if tensordict is None else tensordict.copy()
            start = self.reset(start) if auto_reset or start is None else self.maybe_reset(start)
            if callback is None:
                data = self._fast_policy_rollout(start, act, max_steps, until)
            if data is None:
                data = _rollout.join(_rollout.run(self, start, act, max_steps, until, callback), storing_device)
            elif storing_device is not None:
                data = data.to(storing_device)
        if return_contiguous and isinstance(data, LazyStackedTensorDict):
            raise RuntimeError("The steps differ in their keys or shapes. Pass return_contiguous=False to keep them.")
        if set_truncated:
            _rollout.truncate_last_step(self, data)
        if out is not None:
            data = out.update(data, inplace=True)
        data.names = [*data.names[:-1], "time"]
        return data

    def _fast_random_rollout(
        self, max_steps: int, until: _rollout.Until, device: Device | None
    ) -> TensorDictBase | None:
        """Exactly what a reset and a rollout with random actions give, by a faster route; or None if there is none."""
        return None

    def _fast_policy_rollout(
        self, start: TensorDictBase, policy: _rollout.Policy, max_steps: int, until: _rollout.Until
    ) -> TensorDictBase | None:
        """What `_rollout.run` yields, stacked, by a faster route; or None."""
        return None

    def _fast_steps(
        self, start: TensorDictBase, policy: _rollout.Policy | None, steps: int, out: TensorDictBase | None
    ) -> tuple[TensorDictBase, TensorDictBase] | None:
        """The stacked records of `step_and_maybe_reset`, and the input of the next step, by a faster route; or None.

        The records may be written straight into `out`, which is then returned.
        """
        return None

    def _fast_simulator(self) -> Simulator | None:
        """A simulator, if driving it directly is the same as calling this env's methods."""
        return None

    def append_transform(self, transform: "Transform | Callable[[TensorDictBase], TensorDictBase]") -> "TransformedEnv":
        """This env under a transform."""
        from .transforms import TransformedEnv

        return TransformedEnv(self, transform)

    def check_env_specs(self, *args: Any, **kwargs: Any) -> None:
        """Run `rlcore.envs.check_env_specs` on this env."""
        check_env_specs(self, *args, **kwargs)

    def close(self, *, raise_if_closed: bool = True) -> None:
        """Release what the env holds. Closing twice is harmless."""
        self.is_closed = True

    def extra_repr(self) -> str:
        return f"batch_size={list(self.batch_size)}, device={self.device}"
