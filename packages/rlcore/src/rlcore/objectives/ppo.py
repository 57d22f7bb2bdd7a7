"""Proximal policy optimisation."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from tensordict.nn import CompositeDistribution, TensorDictModuleBase
from torch import Tensor
from torch.distributions import Distribution, kl_divergence

from .._errors import refuse
from ._batch import Batch
from ._composite import log_prob_of_parts, parts_of, total
from ._fused.ppo import FusedPPO
from ._fused.reading import Reader, number, require
from ._keys import as_list, is_key
from ._loss import Steps, checked_distance, fusible, log_prob_of_action
from ._on_policy import EntropyCoeff, OnPolicyLoss
from ._terms import clipped_surrogate_loss, effective_sample_size, explained_variance, standardized

__all__ = ["ClipPPOLoss", "KLPENPPOLoss", "PPOLoss"]


class _Comparison(NamedTuple):
    """The actor beside the policy that collected the data, and the one to stay near. Logs are `[*batch, 1]`."""

    policy: Distribution
    log_ratio: Tensor
    #: None if that is the one that collected the data.
    proximal: Distribution | None
    log_proximal_ratio: Tensor


class PPOLoss(OnPolicyLoss):
    """-r A for r = pi(a | s) / pi_old(a | s), less an entropy bonus, and the critic's term. Nothing restrains r.

    Schulman et al., "Proximal Policy Optimization Algorithms", 2017. The batch holds log pi_old, which an actor
    with `return_log_prob=True` writes. Other arguments are `A2CLoss`'s.

    Args:
        critic_coeff: The weight of the critic's term, 1 by default.
        normalize_advantage: Whether to standardise the advantages, over all but `normalize_advantage_exclude_dims`.
        entropy_coeff: For a composite action, it may map each part's key to its own weight.
        delay_actor: Whether the subclasses keep the actor near a target copy, rather than near pi_old. Hilton et al.,
            "Batch size-invariance for policy optimization", 2021.
        max_importance_ratio: A cap on r, which keeps its gradient.
    """

    entropy_coeff: Tensor
    critic_coeff: Tensor | None
    delay_actor = False
    max_importance_ratio: float | None = None

    def __init__(
        self,
        actor_network: TensorDictModuleBase | None = None,
        critic_network: TensorDictModuleBase | None = None,
        *,
        entropy_bonus: bool = True,
        samples_mc_entropy: int = 1,
        entropy_coeff: EntropyCoeff = None,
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
        max_importance_ratio: float | None = None,
        device: torch.device | str | None = None,
        log_explained_variance: bool = True,
        advantage_key: None = None,
        value_target_key: None = None,
        value_key: None = None,
        functional: bool = True,
        actor: TensorDictModuleBase | None = None,
        critic: TensorDictModuleBase | None = None,
    ) -> None:
        refuse(str(type(self).__name__), advantage_norm=advantage_norm)
        if max_importance_ratio is not None and not max_importance_ratio > 0:
            raise ValueError(f"max_importance_ratio is {max_importance_ratio}. Give a positive number.")
        keys = {"advantage_key": advantage_key, "value_target_key": value_target_key, "value_key": value_key}
        super().__init__(reduction, False, gamma=gamma, **keys)
        actor, critic = actor_network if actor is None else actor, critic_network if critic is None else critic
        self._adopt_networks(actor, critic, separate_losses, loss_critic_type, clip_value, delay_actor=delay_actor)
        self.delay_actor, self.max_importance_ratio = delay_actor, max_importance_ratio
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

    def loss_critic(self, tensordict: Steps) -> tuple[Tensor, Tensor | None, Tensor | None]:
        """The critic's weighted term, not yet reduced, the share that was clamped, and the explained variance."""
        loss, clamped, value, target = self._critic_error(tensordict)
        explained = explained_variance(value.detach(), target) if self.log_explained_variance else None
        return loss if self.critic_coeff is None else self.critic_coeff * loss, clamped, explained

    def _entries(self, batch: Batch, steps: Steps) -> dict[str, Tensor]:
        distribution, log_prob, advantage = self._policy(batch)
        if self.normalize_advantage:
            advantage = standardized(advantage, self.normalize_advantage_exclude_dims)
        compared = self._compare(batch, distribution, log_prob)
        entries = self._objective(batch, compared, advantage)
        entries["kl_approx"] = -compared.log_proximal_ratio.detach().mean()
        entries |= self._entropy_entries(batch, distribution)
        if self.critic_coeff is not None:
            loss, clamped, explained = self.loss_critic(self._critic_steps(batch))
            entries |= self._critic_entries(batch, "loss_critic", loss, clamped)
            if explained is not None:
                entries["explained_variance"] = explained
        return entries

    def _compare(self, batch: Batch, policy: Distribution, log_prob: Tensor) -> _Comparison:
        log_ratio = uncapped = log_prob - self._old_log_prob(batch, log_prob.shape)
        if self.max_importance_ratio is not None:
            log_ratio = log_ratio - (log_ratio.detach() - math.log(self.max_importance_ratio)).clamp_min(0)
        if not self.delay_actor:
            return _Comparison(policy, log_ratio, None, uncapped)
        with torch.no_grad():
            proximal, _ = batch.target("actor_network").distribution(batch.now)
            proximal_log_prob = log_prob_of_action(batch, proximal, self.tensor_keys.action)
        return _Comparison(policy, log_ratio, proximal, log_prob - proximal_log_prob.unsqueeze(-1))

    def _objective(self, batch: Batch, compared: _Comparison, advantage: Tensor) -> dict[str, Tensor]:
        """The actor's term, and its statistics."""
        return {"loss_objective": batch.reduce(-(compared.log_ratio.exp() * advantage).squeeze(-1))}

    def _old_log_prob(self, batch: Batch, shape: torch.Size) -> Tensor:
        key = self.tensor_keys.sample_log_prob
        parts: list[Tensor] = [batch.now[each] for each in as_list(key)]
        stored = parts[0] if len(parts) == 1 else total(parts, len(shape) - 1)
        if stored.shape != shape[:-1] and stored.shape != shape:
            raise RuntimeError(
                f"{key!r} has shape {list(stored.shape)}, but the actor's log-probabilities have {list(shape[:-1])}. "
                "Store the ones that the actor writes with return_log_prob=True."
            )
        return stored.detach().reshape(shape)


@fusible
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
        entropy_coeff: EntropyCoeff = None,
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
        max_importance_ratio: float | None = None,
        device: torch.device | str | None = None,
        log_explained_variance: bool = True,
        functional: bool = True,
        actor: TensorDictModuleBase | None = None,
        critic: TensorDictModuleBase | None = None,
    ) -> None:
        if isinstance(clip_epsilon, Sequence) and len(clip_epsilon) != 2:
            raise ValueError(f"clip_epsilon is {clip_epsilon}. Give a number, or a sequence of length 2.")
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

    def _objective(self, batch: Batch, compared: _Comparison, advantage: Tensor) -> dict[str, Tensor]:
        low, high = (self.clip_epsilon,) * 2 if self._is_symmetric else (self.clip_epsilon_low, self.clip_epsilon_high)
        ratio, log_ratio = compared.log_proximal_ratio.exp(), compared.log_ratio.detach()
        clipped = ratio.detach().clamp(1 - low, 1 + high)
        if compared.log_proximal_ratio is not compared.log_ratio:
            advantage = advantage * (log_ratio - compared.log_proximal_ratio.detach()).exp()
        loss = clipped_surrogate_loss(ratio, clipped, advantage).squeeze(-1)
        is_clipped, ratio = clipped != ratio, log_ratio.exp()
        return {
            "loss_objective": batch.reduce(loss),
            "clip_fraction": is_clipped.mean(dtype=ratio.dtype),
            "ESS": effective_sample_size(log_ratio.squeeze(-1)),
            "max_ratio": ratio.max(),
            "mean_ratio": ratio.mean(),
        }

    def _fuse(self, read: Reader) -> FusedPPO:
        require(self._is_symmetric and not self.delay_actor and self.max_importance_ratio is None)
        require(self.critic_network is not None and self.clip_value is None and self._part_coeffs is None)
        require(self.samples_mc_entropy == 1 and not self.normalize_advantage_exclude_dims)
        keys, now = self.tensor_keys, read.batch.now
        require(is_key(keys.action) and is_key(keys.sample_log_prob))
        actor, body, width = read.actor("actor_network")
        critic, critic_keys = read.critic("critic_network", keys.value)
        require(set(critic_keys).isdisjoint(body.out_keys))
        if actor.spread is None:
            action = read.choices(keys.action, width, are_indices=False)
        else:
            action = read.inputs(now, [keys.action], width)
        return FusedPPO(
            actor=actor,
            critic=critic,
            actor_inputs=read.inputs(now, body.in_keys, actor.network.inputs),
            critic_inputs=read.inputs(now, critic_keys, critic.inputs),
            action=action,
            old_log_prob=read.scalars(now, keys.sample_log_prob, may_be_flat=True),
            advantage=read.scalars(now, keys.advantage),
            value_target=read.scalars(now, keys.value_target),
            clip_epsilon=number(self.clip_epsilon),
            entropy_coeff=number(self.entropy_coeff) if self.entropy_bonus else None,
            critic_coeff=number(self.critic_coeff),
            loss_critic_type=checked_distance(self.loss_critic_type),
            normalize_advantage=self.normalize_advantage,
            log_explained_variance=self.log_explained_variance,
        )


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

    def _objective(self, batch: Batch, compared: _Comparison, advantage: Tensor) -> dict[str, Tensor]:
        old = compared.proximal
        if old is None:
            old = batch.network("actor_network").distribution_of(lambda key: batch.now[key].detach())
        divergence = _divergence(old, compared.policy, self.samples_mc_kl)
        constant = divergence.detach()
        penalty, mean = self.beta * constant, constant.mean()
        factor = torch.where(mean < self.dtarg / 1.5, self.decrement, 1.0)
        self.beta.mul_(torch.where(mean > self.dtarg * 1.5, self.increment, factor))
        # As in TorchRL, the value has the beta from before this call, and the gradient has the adapted one.
        penalty = penalty + self.beta.clone() * (divergence - constant)
        loss = penalty - (compared.log_ratio.exp() * advantage).squeeze(-1)
        return {"loss_objective": batch.reduce(loss), "kl": constant.unsqueeze(-1)}


def _divergence(old: Distribution, new: Distribution, samples: int) -> Tensor:
    """KL(old, new), `[*batch]`: exact if it has a closed form, and else estimated from samples."""
    if isinstance(old, CompositeDistribution) and isinstance(new, CompositeDistribution):
        parts = {name: each.sample((samples,)) for name, each in parts_of(old).items()}
        return (log_prob_of_parts(old, parts.__getitem__) - log_prob_of_parts(new, parts.__getitem__)).mean(0)
    try:
        return kl_divergence(old, new)
    except NotImplementedError:
        sample = old.sample((samples,))
        return (old.log_prob(sample) - new.log_prob(sample)).mean(0)
