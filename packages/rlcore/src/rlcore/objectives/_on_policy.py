"""What the policy-gradient losses share: an actor, a critic, advantages, and an entropy bonus."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import torch
from tensordict.nn import CompositeDistribution, TensorDictModuleBase
from torch import Tensor
from torch.distributions import Distribution

from .._tensordicts import NestedKey, as_key, as_path, nest
from ..modules import set_recurrent_mode
from . import _composite
from ._batch import Batch
from ._keys import OnPolicyKeys
from ._loss import Loss, Steps, checked_distance, log_prob_of_action, parameters_if
from ._terms import clipped_value_loss, distance_loss, entropy
from ._weights import buffers_kept
from .common import LossModule
from .utils import ValueEstimators

EntropyCoeff = float | Tensor | Mapping[NestedKey, float] | None


class OnPolicyLoss(Loss):
    """A loss of steps that its own actor took. It estimates their advantages if the batch holds none."""

    @dataclasses.dataclass
    class _AcceptedKeys(OnPolicyKeys):
        pass

    default_value_estimator = ValueEstimators.GAE
    _listed_keys = ("action", "sample_log_prob")
    _prefers_stored_features = False
    _part_coeffs: dict[NestedKey, float] | None = None
    actor_network: Any
    critic_network: Any
    clip_value: Tensor | None

    def _adopt_networks(
        self,
        actor: TensorDictModuleBase | None,
        critic: TensorDictModuleBase | None,
        separate_losses: bool,
        loss_critic_type: str,
        clip_value: float | Tensor | None,
        delay_value: bool = False,
        delay_actor: bool = False,
    ) -> None:
        if actor is None or not hasattr(actor, "get_dist"):
            raise TypeError("actor_network is missing, or has no get_dist. Build it with ProbabilisticActor.")
        if clip_value is True or (isinstance(clip_value, int | float) and clip_value < 0):
            raise ValueError(f"clip_value is {clip_value}. Give the largest change of a value, as a positive number.")
        self.convert_to_functional(actor, "actor_network", create_target_params=delay_actor)
        if critic is None:
            self.critic_network = None
        else:
            self.convert_to_functional(
                critic, "critic_network", None, delay_value, parameters_if(separate_losses, actor)
            )
        self.separate_losses, self.loss_critic_type = separate_losses, checked_distance(loss_critic_type)
        self._register_settings(clip_value=None if clip_value is False else clip_value)
        self.make_value_estimator()
        actions, log_probs = getattr(actor, "dist_sample_keys", []), getattr(actor, "log_prob_keys", [])
        if actions and log_probs:
            self.set_keys(action=list(actions), sample_log_prob=list(log_probs))

    def _adopt_entropy(self, entropy_bonus: bool, samples: int, coeff: EntropyCoeff) -> None:
        if isinstance(coeff, Mapping):
            self._part_coeffs, coeff = {as_key(as_path(key)): float(value) for key, value in coeff.items()}, 1.0
        if samples < 1:
            raise ValueError(f"samples_mc_entropy is {samples}. Give 1 or more.")
        self.entropy_bonus, self.samples_mc_entropy = entropy_bonus, samples
        self._register_settings(entropy_coeff=0.01 if coeff is None else coeff)

    def train(self, mode: bool = True) -> Self:
        """As in TorchRL, this reaches the networks only if the loss was built with `functional=False`."""
        for name in () if self.functional else self._members:
            getattr(self, name).train(mode)
        return super().train(mode)

    def _estimator_options(self, value_type: ValueEstimators | None) -> dict[str, Any]:
        return LossModule._estimator_options(self, value_type) | {"value_network": self.critic_network}

    def _policy(self, batch: Batch) -> tuple[Distribution, Tensor, Tensor]:
        """The actor's distribution, then the log-probability and the advantage of each action, both `[*batch, 1]`.

        Afterwards `batch.now` holds value targets, and what the actor wrote, which the critic may read.
        """
        keys = self.tensor_keys
        if batch.now.get(keys.advantage) is None:
            self._estimate_advantage(batch)
        if self.critic_network is not None:
            batch.share("actor_network", "critic_network")
        distribution, states = batch.network("actor_network").distribution(batch.now)
        log_prob, advantage = log_prob_of_action(batch, distribution, keys.action), batch.now[keys.advantage]
        sizes = zip(advantage.shape, log_prob.shape, strict=False)
        if advantage.ndim != log_prob.ndim + 1 or not all(size in (1, wanted) for size, wanted in sizes):
            raise RuntimeError(
                f"{keys.advantage!r} has shape {list(advantage.shape)}, but the log-probabilities have "
                f"{list(log_prob.shape)}. Give it their shape and a last size of 1, and use a distribution that sums "
                "over the action's dimensions."
            )
        if self.critic_network is not None:
            read = [key for key in self.critic_network.in_keys if key in states.written]
            if self._prefers_stored_features:
                read = [key for key in read if batch.now.get(key) is None]
            batch.now = batch.now.plus(
                {key: states[key].detach() if self.separate_losses else states[key] for key in read}
            )
        return distribution, log_prob.unsqueeze(-1), advantage.detach()

    def _estimate_advantage(self, batch: Batch) -> None:
        keys, data, weights = self.tensor_keys, batch.data.copy(), {}
        if "target_critic_network_params" in self._modules:
            weights["target_params"] = self.target_critic_network_params
        with torch.no_grad(), buffers_kept(self.critic_network), set_recurrent_mode(True):
            self.value_estimator(data, **weights)
        found = (keys.advantage, keys.value_target, keys.value, "shifted_valid")
        batch.extend_states({key: data.get(key) for key in found if key in data})

    def _entropy_entries(self, batch: Batch, distribution: Distribution) -> dict[str, Tensor]:
        if not self.entropy_bonus:
            return {}
        if isinstance(distribution, CompositeDistribution):
            return self._composite_entropy_entries(batch, distribution)
        if self._part_coeffs is not None:
            raise ValueError("entropy_coeff names an action's parts, but the actor's action has none. Give a number.")
        value = self._entropy(distribution)
        return {"entropy": value.detach().mean(), "loss_entropy": batch.reduce(-self.entropy_coeff * value)}

    def _composite_entropy_entries(self, batch: Batch, distribution: CompositeDistribution) -> dict[str, Any]:
        parts = _composite.entropies(distribution, self.samples_mc_entropy)
        ndim = min(part.ndim for part in parts.values())
        bonus = _composite.total([self._coeff_of(name) * part for name, part in parts.items()], ndim)
        named = [(as_path(_composite.suffixed(name, "_entropy")), part.detach()) for name, part in parts.items()]
        return {
            "composite_entropy": nest([(path, part.unsqueeze(-1)) for path, part in named], torch.Size()),
            "entropy": _composite.total([part for _, part in named], ndim).mean(),
            "loss_entropy": batch.reduce(-self.entropy_coeff * bonus),
        }

    def _coeff_of(self, part: NestedKey) -> float:
        if self._part_coeffs is None:
            return 1.0
        for suffix in ("", "_entropy", "_log_prob"):
            if (key := _composite.suffixed(part, suffix)) in self._part_coeffs:
                return self._part_coeffs[key]
        raise KeyError(f"entropy_coeff has no weight for the action's part {part!r}. Add one.")

    def _entropy(self, distribution: Distribution) -> Tensor:
        return entropy(distribution, self.samples_mc_entropy)

    def _critic_steps(self, batch: Batch) -> Steps:
        return batch if self._has_own_terms() else batch.now.as_tensordict(batch.now.written)

    def _critic_error(self, tensordict: Steps) -> tuple[Tensor, Tensor | None, Tensor, Tensor]:
        """The critic's distance from the targets, the share that `clip_value` clamped, its values, and the targets."""
        batch, keys = self._batch(tensordict), self.tensor_keys
        if self.critic_network is None:
            raise RuntimeError(f"This {type(self).__name__} has no critic to train. Pass critic_network.")
        target = batch.now[keys.value_target].detach()
        value = batch.network("critic_network").output(keys.value, batch.now)
        if value.shape != target.shape:
            raise RuntimeError(
                f"{keys.value_target!r} has shape {list(target.shape)}, but the critic's {keys.value!r} has "
                f"{list(value.shape)}. Give them one shape."
            )
        if self.clip_value is None:
            return distance_loss(value, target, self.loss_critic_type), None, value, target
        old_value = batch.now[keys.value].detach().reshape(value.shape)
        return *clipped_value_loss(value, old_value, target, self.clip_value, self.loss_critic_type), value, target

    def _critic_entries(self, batch: Batch, name: str, loss: Tensor, clamped: Tensor | None) -> dict[str, Tensor]:
        entries = {name: batch.reduce(loss.squeeze(-1))}
        return entries if clamped is None else entries | {"value_clip_fraction": clamped}
