"""Proximal policy optimisation."""

from collections.abc import Sequence
from typing import Any

import torch
from tensordict.nn import TensorDictModuleBase
from torch import Tensor
from torch.distributions import Distribution, kl_divergence

from .._errors import refuse
from ._batch import Batch
from ._loss import Steps
from ._on_policy import OnPolicyLoss
from ._terms import clipped_surrogate_loss, effective_sample_size, explained_variance, standardized

__all__ = ["ClipPPOLoss", "KLPENPPOLoss", "PPOLoss"]


class PPOLoss(OnPolicyLoss):
    """-r A for r = pi(a | s) / pi_old(a | s), less an entropy bonus, and the critic's term. Nothing restrains r.

    Schulman et al., "Proximal Policy Optimization Algorithms", 2017. The batch holds log pi_old, which an actor
    with `return_log_prob=True` writes. Other arguments are `A2CLoss`'s.

    Args:
        critic_coeff: The weight of the critic's term, 1 by default.
        normalize_advantage: Whether to standardise the advantages, over all but `normalize_advantage_exclude_dims`.
    """

    entropy_coeff: Tensor
    critic_coeff: Tensor | None

    def __init__(
        self,
        actor_network: TensorDictModuleBase | None = None,
        critic_network: TensorDictModuleBase | None = None,
        *,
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
        clip_value: float | None = None,
        delay_actor: bool = False,
        max_importance_ratio: None = None,
        device: torch.device | str | None = None,
        log_explained_variance: bool = True,
        advantage_key: None = None,
        value_target_key: None = None,
        value_key: None = None,
        functional: bool = True,
        actor: TensorDictModuleBase | None = None,
        critic: TensorDictModuleBase | None = None,
    ) -> None:
        refuse(
            str(type(self).__name__),
            advantage_norm=advantage_norm,
            delay_actor=delay_actor,
            max_importance_ratio=max_importance_ratio,
        )
        keys = {"advantage_key": advantage_key, "value_target_key": value_target_key, "value_key": value_key}
        super().__init__(reduction, False, gamma=gamma, **keys)
        actor, critic = actor_network if actor is None else actor, critic_network if critic is None else critic
        self._adopt_networks(actor, critic, separate_losses, loss_critic_type, clip_value)
        self._adopt_entropy(entropy_bonus, samples_mc_entropy, entropy_coeff)
        self._register_settings(critic_coeff=None if critic is None else 1.0 if critic_coeff is None else critic_coeff)
        self.normalize_advantage = normalize_advantage
        self.normalize_advantage_exclude_dims = tuple(normalize_advantage_exclude_dims)
        self.log_explained_variance, self.functional = log_explained_variance, functional
        optional = {
            "entropy": entropy_bonus,
            "loss_entropy": entropy_bonus,
            "loss_critic": critic is not None,
            "value_clip_fraction": critic is not None and self.clip_value is not None,
        }
        self.out_keys = ["loss_objective", *(key for key, is_present in optional.items() if is_present)]
        if device is not None:
            self.to(device)

    def reset(self) -> None:
        """Forget what has been adapted to earlier batches."""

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
        entries = self._objective(batch, distribution, log_ratio, advantage)
        entries["kl_approx"] = -log_ratio.detach().mean()
        entries |= self._entropy_entries(batch, distribution)
        if self.critic_coeff is not None:
            loss, clamped, explained = self.loss_critic(self._critic_steps(batch))
            entries |= self._critic_entries(batch, "loss_critic", loss, clamped)
            if explained is not None:
                entries["explained_variance"] = explained
        return entries

    def _objective(self, batch: Batch, policy: Distribution, log_ratio: Tensor, advantage: Tensor) -> dict[str, Tensor]:
        """The actor's term, and its statistics."""
        return {"loss_objective": batch.reduce(-(log_ratio.exp() * advantage).squeeze(-1))}

    def _old_log_prob(self, batch: Batch, shape: torch.Size) -> Tensor:
        key = self.tensor_keys.sample_log_prob
        stored: Tensor = batch.now[key]
        if stored.shape != shape[:-1] and stored.shape != shape:
            raise RuntimeError(
                f"{key!r} has shape {list(stored.shape)}, but the actor's log-probabilities have {list(shape[:-1])}. "
                "Store the ones that the actor writes with return_log_prob=True."
            )
        return stored.detach().reshape(shape)


class ClipPPOLoss(PPOLoss):
    """As `PPOLoss`, whose other arguments it takes, with -min(r A, clip(r) A) as the actor's term.

    Args:
        clip_epsilon: r is clipped to [1 - epsilon, 1 + epsilon]. A pair gives each side its own.
        clip_value: As in `A2CLoss`. True takes `clip_epsilon`.
    """

    clip_epsilon: Tensor
    clip_epsilon_low: Tensor
    clip_epsilon_high: Tensor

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
        low, high = clip_epsilon if isinstance(clip_epsilon, Sequence) else (clip_epsilon, clip_epsilon)
        if not (0 <= low < 1 and high >= 0):
            raise ValueError(f"clip_epsilon is {clip_epsilon}. Give a number from 0 to below 1.")
        is_symmetric = not isinstance(clip_epsilon, Sequence)
        clip_value = low if clip_value is True and is_symmetric else clip_value
        super().__init__(
            actor_network,
            critic_network,
            entropy_bonus=entropy_bonus,
            samples_mc_entropy=samples_mc_entropy,
            entropy_coeff=entropy_coeff,
            critic_coeff=critic_coeff,
            loss_critic_type=loss_critic_type,
            normalize_advantage=normalize_advantage,
            normalize_advantage_exclude_dims=normalize_advantage_exclude_dims,
            advantage_norm=advantage_norm,
            gamma=gamma,
            separate_losses=separate_losses,
            reduction=reduction,
            clip_value=clip_value,
            delay_actor=delay_actor,
            max_importance_ratio=max_importance_ratio,
            device=device,
            log_explained_variance=log_explained_variance,
            functional=functional,
            actor=actor,
            critic=critic,
        )
        self._is_symmetric = is_symmetric
        if is_symmetric:
            self._register_settings(clip_epsilon=low)
        else:
            self._register_settings(clip_epsilon_low=low, clip_epsilon_high=high)
        objective, *others = self.out_keys
        self.out_keys = [objective, "clip_fraction", *others, "ESS", "kl_approx", "max_ratio", "mean_ratio"]

    def _objective(self, batch: Batch, policy: Distribution, log_ratio: Tensor, advantage: Tensor) -> dict[str, Tensor]:
        low, high = (self.clip_epsilon,) * 2 if self._is_symmetric else (self.clip_epsilon_low, self.clip_epsilon_high)
        ratio = log_ratio.exp()
        clipped = ratio.detach().clamp(1 - low, 1 + high)
        loss = clipped_surrogate_loss(ratio, clipped, advantage).squeeze(-1)
        ratio, log_ratio = ratio.detach(), log_ratio.detach()
        return {
            "loss_objective": batch.reduce(loss),
            "clip_fraction": (clipped != ratio).mean(dtype=ratio.dtype),
            "ESS": effective_sample_size(log_ratio.squeeze(-1)),
            "max_ratio": ratio.max(),
            "mean_ratio": ratio.mean(),
        }


class KLPENPPOLoss(PPOLoss):
    """As `PPOLoss`, whose other arguments it takes, with beta KL(pi_old, pi) added to the actor's term.

    The batch holds the parameters of pi_old, as the actor wrote them.

    Args:
        dtarg: The divergence to aim at. Each call multiplies beta by `increment` if the divergence is over 1.5 times
            this, and by `decrement` if it is under two thirds of it.
        samples_mc_kl: How many samples estimate a divergence that has no closed form.
    """

    beta: Tensor

    def __init__(
        self,
        actor_network: TensorDictModuleBase | None = None,
        critic_network: TensorDictModuleBase | None = None,
        *,
        dtarg: float = 0.01,
        beta: float = 1.0,
        increment: float = 2,
        decrement: float = 0.5,
        samples_mc_kl: int = 1,
        **options: Any,
    ) -> None:
        if increment < 1 or decrement > 1:
            raise ValueError(f"KLPENPPOLoss got {increment=} and {decrement=}. Make them at least 1, and at most 1.")
        super().__init__(actor_network, critic_network, **options)
        self.dtarg, self.increment, self.decrement, self.samples_mc_kl = dtarg, increment, decrement, samples_mc_kl
        self._first_beta = beta
        self._register_settings(beta=beta)
        self.out_keys = [*self.out_keys[:1], "kl", *self.out_keys[1:]]

    def reset(self) -> None:
        self.beta.fill_(self._first_beta)

    def _objective(self, batch: Batch, policy: Distribution, log_ratio: Tensor, advantage: Tensor) -> dict[str, Tensor]:
        old = batch.network("actor_network").distribution_of(lambda key: batch.now[key].detach())
        try:
            divergence = kl_divergence(old, policy)
        except NotImplementedError:
            sample = old.sample((self.samples_mc_kl,))
            divergence = (old.log_prob(sample) - policy.log_prob(sample)).mean(0)
        constant = divergence.detach()
        penalty, mean = self.beta * constant, constant.mean()
        factor = torch.where(mean < self.dtarg / 1.5, self.decrement, 1.0)
        self.beta.mul_(torch.where(mean > self.dtarg * 1.5, self.increment, factor))
        # As in TorchRL, the value has the beta from before this call, and the gradient has the adapted one.
        penalty = penalty + self.beta.clone() * (divergence - constant)
        loss = penalty - (log_ratio.exp() * advantage).squeeze(-1)
        return {"loss_objective": batch.reduce(loss), "kl": constant.unsqueeze(-1)}
