"""Modules that follow a policy and make its action random, unless the exploration type rules that out."""

import torch
from tensordict import TensorDictBase

from ..._exploration import ExplorationType, RandomPolicy, exploration_type
from ..._tensordicts import NestedKey
from ...data import Composite, OneHot, TensorSpec
from ...data._specs.base import Device
from ...data._specs.discrete import _one_hot
from .common import WithSpec, as_keys

__all__ = ["AdditiveGaussianModule", "EGreedyModule", "RandomPolicy"]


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
                random = _one_hot(random, spec.n, spec.dtype)
        explores = explores.reshape(explores.shape + (1,) * (action.ndim - explores.ndim))
        return torch.where(explores, random.reshape(action.shape), action)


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
