"""Modules that follow a policy and make its action random, unless the exploration type rules that out."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from tensordict import TensorDictBase

from ..._exploration import ExplorationType, RandomPolicy, exploration_type
from ..._tensordicts import NestedKey
from ...data import Composite, OneHot, TensorSpec
from ...data._specs.base import Device
from ...data._specs.choices import one_hot
from .common import WithSpec, as_keys

__all__ = ["AdditiveGaussianModule", "EGreedyModule", "OrnsteinUhlenbeckProcessModule", "RandomPolicy"]


class _Exploration(WithSpec):
    """The amount of exploration is a buffer, so it is saved, is sent to workers, and changes without recompiling."""

    def __init__(
        self,
        spec: TensorSpec | None,
        action_key: NestedKey,
        annealing_num_steps: int,
        device: Device | None,
        **buffers: float,
    ) -> None:
        super().__init__()
        if annealing_num_steps <= 0:
            raise ValueError(f"annealing_num_steps is {annealing_num_steps}. Give a positive number of frames.")
        self.in_keys, self.out_keys = as_keys([action_key]), as_keys([action_key])
        self.action_key, self.annealing_num_steps = self.out_keys[0], annealing_num_steps
        if isinstance(spec, Composite):
            spec = spec[self.action_key]
        self._adopt_spec(spec, self.out_keys)
        for name, value in buffers.items():
            self.register_buffer(name, torch.tensor(float(value)))
        if device is not None:
            self.to(device)

    def forward(self, tensordict: TensorDictBase) -> TensorDictBase:
        if exploration_type() in (None, ExplorationType.RANDOM):
            if (spec := self._spec.get(self.action_key, None)) is None:
                raise RuntimeError(f"This {type(self).__name__} has no spec. Set its spec to env.action_spec.")
            action = tensordict[self.action_key]
            if spec.shape and action.shape[-spec.ndim :] != spec.shape:
                raise ValueError(
                    f"{self.action_key!r} has shape {tuple(action.shape)}, which does not end in its spec's, "
                    f"{tuple(spec.shape)}. Give {type(self).__name__} the spec of the policy's actions."
                )
            tensordict.set(self.action_key, self._explore(action, spec, tensordict))
        return tensordict

    def _explore(self, action: torch.Tensor, spec: TensorSpec, tensordict: TensorDictBase) -> torch.Tensor:
        raise NotImplementedError

    def _anneal(self, amount: torch.Tensor, start: torch.Tensor, end: torch.Tensor, frames: int) -> None:
        amount.copy_((amount - (start - end) * (frames / self.annealing_num_steps)).maximum(end))


class EGreedyModule(_Exploration):
    """Replaces each action by a random one with probability `eps`, which `step` lowers from `eps_init` to `eps_end`.

    `action_mask_key` names an entry that is False for the discrete actions that are ruled out.
    """

    eps_init: torch.Tensor
    eps_end: torch.Tensor
    eps: torch.Tensor

    def __init__(
        self,
        spec: TensorSpec | None,
        eps_init: float = 1.0,
        eps_end: float = 0.1,
        annealing_num_steps: int = 1000,
        *,
        action_key: NestedKey = "action",
        action_mask_key: NestedKey | None = None,
        device: Device | None = None,
    ) -> None:
        if not 0 <= eps_end <= eps_init:
            raise ValueError(
                f"EGreedyModule got eps_init={eps_init} and eps_end={eps_end}. Let eps fall, to 0 or more."
            )
        super().__init__(
            spec, action_key, annealing_num_steps, device, eps_init=eps_init, eps_end=eps_end, eps=eps_init
        )
        self.action_mask_key = action_mask_key
        if action_mask_key is not None:
            self.in_keys = as_keys([action_key, action_mask_key])

    def step(self, frames: int = 1) -> None:
        """Lower `eps` by this many frames' share. Nothing else does."""
        self._anneal(self.eps, self.eps_init, self.eps_end, frames)

    def _explore(self, action: torch.Tensor, spec: TensorSpec, tensordict: TensorDictBase) -> torch.Tensor:
        group = tensordict if isinstance(self.action_key, str) else tensordict.get(self.action_key[:-1])
        explores = torch.rand(group.batch_size, device=action.device) < self.eps
        if self.action_mask_key is None:
            random = spec.rand(action.shape[: action.ndim - spec.ndim]).to(action.device)
        else:
            mask = tensordict[self.action_mask_key]
            random = torch.multinomial(mask.reshape(-1, mask.shape[-1]).float(), 1).reshape(mask.shape[:-1])
            if isinstance(spec, OneHot):
                random = one_hot(random, spec.n, spec.dtype)
        return torch.where(_spread(explores, action), random.reshape(action.shape), action)


class AdditiveGaussianModule(_Exploration):
    """Adds sigma·N(mean, std²) to the action, and projects it onto `spec`. `step` lowers `sigma` to `sigma_end`.

    With `safe`, the action is projected even when no noise is added.
    """

    sigma_init: torch.Tensor
    sigma_end: torch.Tensor
    mean: torch.Tensor
    std: torch.Tensor
    sigma: torch.Tensor

    def __init__(
        self,
        spec: TensorSpec | None = None,
        sigma_init: float = 1.0,
        sigma_end: float = 0.1,
        annealing_num_steps: int = 1000,
        mean: float = 0.0,
        std: float = 1.0,
        *,
        action_key: NestedKey = "action",
        safe: bool = False,
        device: Device | None = None,
    ) -> None:
        if not 0 <= sigma_end <= sigma_init:
            raise ValueError(
                f"AdditiveGaussianModule got sigma_init={sigma_init} and sigma_end={sigma_end}. "
                "Let sigma fall, to 0 or more."
            )
        buffers = {"sigma_init": sigma_init, "sigma_end": sigma_end, "mean": mean, "std": std, "sigma": sigma_init}
        super().__init__(spec, action_key, annealing_num_steps, device, **buffers)
        self._adopt_spec(self._spec, self.out_keys, safe)

    def step(self, frames: int = 1) -> None:
        """Lower `sigma` by this many frames' share. Nothing else does."""
        self._anneal(self.sigma, self.sigma_init, self.sigma_end, frames)

    def _explore(self, action: torch.Tensor, spec: TensorSpec, tensordict: TensorDictBase) -> torch.Tensor:
        noise = torch.randn(action.shape, device=action.device) * self.std + self.mean
        projected: torch.Tensor = spec.project(action + noise * self.sigma)
        return projected


class _OrnsteinUhlenbeck(torch.nn.Module):
    """The process itself. It keeps no state: the noise so far and the count of steps are given to it."""

    noise_key = "_ou_prev_noise"
    steps_key = "_ou_steps"

    def __init__(
        self, theta: float, mu: float, sigma: float, dt: float, x0: Any, sigma_min: float | None, annealing_steps: int
    ) -> None:
        super().__init__()
        self.theta, self.mu, self.sigma, self.dt, self.x0 = theta, mu, sigma, dt, x0
        self.sigma_min, self.n_steps_annealing = sigma_min, annealing_steps
        self.register_buffer("_empty_tensor_device", torch.empty(0))  # TorchRL's saved states have it.

    def forward(self, carried: torch.Tensor, steps: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The next noise, and what to carry to the step after: its distance from `x0`."""
        origin = None if self.x0 is None else torch.as_tensor(self.x0, dtype=carried.dtype, device=carried.device)
        noise = carried if origin is None else carried + origin
        sigma: Any = self.sigma
        if self.sigma_min is not None:
            fall = (self.sigma - self.sigma_min) / self.n_steps_annealing
            sigma = (self.sigma - fall * steps).clamp_min(self.sigma_min)
        shock: torch.Tensor = sigma * math.sqrt(self.dt) * torch.randn_like(noise)
        noise = noise + self.theta * (self.mu - noise) * self.dt + shock
        return noise, noise if origin is None else noise - origin


class OrnsteinUhlenbeckProcessModule(_Exploration):
    """Adds eps·n to the action, where n moves by theta·(mu - n)·dt + sigma·√dt·N(0, 1) at each step.

    Lillicrap et al., "Continuous control with deep reinforcement learning", 2016. n travels in the TensorDict, and
    starts again from `x0` where `is_init_key` is set. `step` lowers `eps` from `eps_init` to `eps_end`.

    Args:
        spec: What the action is projected onto. It may be None if `safe` is False. With `safe`, the other entries
            that a Composite describes are projected too.
        x0: The first value of n, 0 by default.
        sigma_min, n_steps_annealing: What sigma falls to, and over how many steps of an episode.
    """

    eps_init: torch.Tensor
    eps_end: torch.Tensor
    eps: torch.Tensor

    def __init__(
        self,
        spec: TensorSpec | None,
        eps_init: float = 1.0,
        eps_end: float = 0.1,
        annealing_num_steps: int = 1000,
        theta: float = 0.15,
        mu: float = 0.0,
        sigma: float = 0.2,
        dt: float = 1e-2,
        x0: Any = None,
        sigma_min: float | None = None,
        n_steps_annealing: int = 1000,
        *,
        action_key: NestedKey = "action",
        is_init_key: NestedKey = "is_init",
        safe: bool = True,
        device: Device | None = None,
    ) -> None:
        if not 0 <= eps_end <= eps_init:
            raise ValueError(f"{type(self).__name__} got {eps_init=} and {eps_end=}. Let eps fall, to 0 or more.")
        super().__init__(None, action_key, annealing_num_steps, None, eps_init=eps_init, eps_end=eps_end, eps=eps_init)
        self._adopt_spec(spec, self.out_keys, safe)
        self.ou = _OrnsteinUhlenbeck(theta, mu, sigma, dt, x0, sigma_min, n_steps_annealing)
        self.is_init_key, self.safe = is_init_key, safe
        self.out_keys = [self.action_key, self.ou.noise_key, self.ou.steps_key]
        if device is not None:
            self.to(device)

    def _adopt_spec(self, spec: TensorSpec | None, keys: Iterable[Any], safe: bool = False) -> None:
        """A bare spec is the action's. A Composite may describe any entries, or none."""
        if isinstance(spec, Composite):
            super()._adopt_spec(spec, spec.keys(True, True), safe and not spec.is_empty(recurse=True))
        else:
            super()._adopt_spec(spec, [self.action_key], safe)

    def step(self, frames: int = 1) -> None:
        """Lower `eps` by this many frames' share. Nothing else does."""
        self._anneal(self.eps, self.eps_init, self.eps_end, frames)

    def forward(self, tensordict: TensorDictBase) -> TensorDictBase:
        if exploration_type() not in (None, ExplorationType.RANDOM):
            return tensordict
        action = tensordict[self.action_key]
        action = action if action.is_floating_point() else action.float()
        noise, steps = self._carried(tensordict, action)
        noise, carried = self.ou(noise, _spread(steps, action))
        tensordict.set(self.ou.noise_key, carried).set(self.ou.steps_key, steps + 1)
        action, spec = action + self.eps * noise, self._spec.get(self.action_key, None)
        return tensordict.set(self.action_key, action if spec is None else spec.project(action))

    def _carried(self, data: TensorDictBase, action: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        noise, steps = data.get(self.ou.noise_key, None), data.get(self.ou.steps_key, None)
        if noise is None or steps is None:
            group = data if isinstance(self.action_key, str) else data.get(self.action_key[:-1])
            return torch.zeros_like(action), action.new_zeros(group.batch_size, dtype=torch.int64)
        if (is_init := data.get(self.is_init_key, None)) is None:
            return noise, steps
        is_init = _spread(is_init.squeeze(-1) if is_init.ndim > steps.ndim else is_init, steps)
        return noise.masked_fill(_spread(is_init, noise), 0), steps.masked_fill(is_init, 0)


def _spread(value: torch.Tensor, action: torch.Tensor) -> torch.Tensor:
    """A value for each step, in a shape that broadcasts over the action."""
    return value.reshape(value.shape + (1,) * (action.ndim - value.ndim))
