"""Proximal policy optimisation."""

from collections.abc import Sequence

import torch
from tensordict.nn import TensorDictModuleBase
from torch import Tensor

from .._errors import refuse
from ._batch import Batch
from ._loss import Steps
from ._on_policy import OnPolicyLoss
from ._terms import clipped_surrogate_loss, effective_sample_size, explained_variance, standardized

__all__ = ["ClipPPOLoss"]


class ClipPPOLoss(OnPolicyLoss):
    """-min(r A, clip(r) A) for r = pi(a | s) / pi_old(a | s), less an entropy bonus, and the critic's term.

    Schulman et al., "Proximal Policy Optimization Algorithms", 2017. The batch holds log pi_old, which an actor
    with `return_log_prob=True` writes. Other arguments are `A2CLoss`'s.

    Args:
        clip_epsilon: r is clipped to [1 - epsilon, 1 + epsilon]. A pair gives each side its own.
        critic_coeff: The weight of the critic's term, 1 by default.
        normalize_advantage: Whether to standardise the advantages, over all but `normalize_advantage_exclude_dims`.
        clip_value: As in `A2CLoss`. True takes `clip_epsilon`.
    """

    entropy_coeff: Tensor
    clip_epsilon: Tensor
    clip_epsilon_low: Tensor
    clip_epsilon_high: Tensor
    critic_coeff: Tensor | None

    def __init__(
        self,
        actor_network: TensorDictModuleBase | None = None,
        critic_network: TensorDictModuleBase | None = None,
        *,
        clip_epsilon: float | Sequence[float] = 0.2,
        entropy_bonus: bool = True,
        samples_mc_entropy: int = 1,
        entropy_coeff: float | None = None,
        critic_coeff: float | None = None,
        loss_critic_type: str = "smooth_l1",
        normalize_advantage: bool = False,
        normalize_advantage_exclude_dims: Sequence[int] = (),
        advantage_norm: None = None,
        gamma: None = None,
        separate_losses: bool = False,
        reduction: str | None = None,
        clip_value: bool | float | None = None,
        delay_actor: bool = False,
        max_importance_ratio: None = None,
        device: torch.device | str | None = None,
        log_explained_variance: bool = True,
        functional: bool = True,
        actor: TensorDictModuleBase | None = None,
        critic: TensorDictModuleBase | None = None,
    ) -> None:
        refuse(
            "ClipPPOLoss",
            advantage_norm=advantage_norm,
            delay_actor=delay_actor,
            max_importance_ratio=max_importance_ratio,
        )
        super().__init__(reduction, False, gamma=gamma)
        low, high = clip_epsilon if isinstance(clip_epsilon, Sequence) else (clip_epsilon, clip_epsilon)
        if not (0 <= low < 1 and high >= 0):
            raise ValueError(f"clip_epsilon is {clip_epsilon}. Give a number from 0 to below 1.")
        self._is_symmetric = not isinstance(clip_epsilon, Sequence)
        clip_value = low if clip_value is True and self._is_symmetric else clip_value
        actor, critic = actor_network if actor is None else actor, critic_network if critic is None else critic
        self._adopt_networks(actor, critic, separate_losses, loss_critic_type, clip_value)
        self._adopt_entropy(entropy_bonus, samples_mc_entropy, entropy_coeff)
        self._register_settings(critic_coeff=None if critic is None else 1.0 if critic_coeff is None else critic_coeff)
        if self._is_symmetric:
            self._register_settings(clip_epsilon=low)
        else:
            self._register_settings(clip_epsilon_low=low, clip_epsilon_high=high)
        self.normalize_advantage = normalize_advantage
        self.normalize_advantage_exclude_dims = tuple(normalize_advantage_exclude_dims)
        self.log_explained_variance, self.functional = log_explained_variance, functional
        optional = {
            "entropy": entropy_bonus,
            "loss_entropy": entropy_bonus,
            "loss_critic": critic is not None,
            "value_clip_fraction": critic is not None and self.clip_value is not None,
        }
        present = [key for key, is_present in optional.items() if is_present]
        self.out_keys = ["loss_objective", "clip_fraction", *present, "ESS", "kl_approx", "max_ratio", "mean_ratio"]
        if device is not None:
            self.to(device)

    def loss_critic(self, tensordict: Steps) -> tuple[Tensor, Tensor | None, Tensor | None]:
        """The critic's weighted term, not yet reduced, the share that was clamped, and the explained variance."""
        loss, clamped, value, target = self._critic_error(tensordict)
        explained = explained_variance(value.detach(), target) if self.log_explained_variance else None
        return loss if self.critic_coeff is None else self.critic_coeff * loss, clamped, explained

    def _entries(self, batch: Batch, steps: Steps) -> dict[str, Tensor]:
        distribution, log_prob, advantage = self._policy(batch)
        if self.normalize_advantage:
            advantage = standardized(advantage, self.normalize_advantage_exclude_dims)
        log_ratio = log_prob - self._old_log_prob(batch, log_prob.shape)
        low, high = (self.clip_epsilon,) * 2 if self._is_symmetric else (self.clip_epsilon_low, self.clip_epsilon_high)
        ratio = log_ratio.exp()
        clipped = ratio.detach().clamp(1 - low, 1 + high)
        loss = clipped_surrogate_loss(ratio, clipped, advantage).squeeze(-1)
        ratio, log_ratio = ratio.detach(), log_ratio.detach()
        entries = {
            "loss_objective": batch.reduce(loss),
            "clip_fraction": (clipped != ratio).mean(dtype=ratio.dtype),
            "kl_approx": -log_ratio.mean(),
            **self._entropy_entries(batch, distribution),
        }
        if self.critic_coeff is not None:
            loss, clamped, explained = self.loss_critic(self._critic_steps(batch))
            entries |= self._critic_entries(batch, "loss_critic", loss, clamped)
            if explained is not None:
                entries["explained_variance"] = explained
        size = effective_sample_size(log_ratio.squeeze(-1))
        return entries | {"ESS": size, "max_ratio": ratio.max(), "mean_ratio": ratio.mean()}

    def _old_log_prob(self, batch: Batch, shape: torch.Size) -> Tensor:
        key = self.tensor_keys.sample_log_prob
        stored: Tensor = batch.now[key]
        if stored.shape != shape[:-1] and stored.shape != shape:
            raise RuntimeError(
                f"{key!r} has shape {list(stored.shape)}, but the actor's log-probabilities have {list(shape[:-1])}. "
                "Store the ones that the actor writes with return_log_prob=True."
            )
        return stored.detach().reshape(shape)
