"""Implicit Q-learning."""

import dataclasses
from typing import Any

import torch
from tensordict.nn import TensorDictModuleBase
from torch import Tensor

from .._tensordicts import NestedKey
from ._batch import Batch
from ._keys import SoftCriticKeys
from ._loss import Steps, Term, Weighting, log_prob_of_action, parameters_if, scalars
from ._q_loss import Critics, EnsembleLoss
from ._states import States
from ._terms import advantage_weighted_loss, expectile_loss

__all__ = ["IQLLoss"]


class IQLLoss(EnsembleLoss):
    """Trains V(s) toward an expectile of min_i Q'_i(s, a), each critic toward r + gamma V(s'), and the actor to clone
    the data's actions in proportion to exp(temperature (Q' - V)). No action outside the data is ever valued.

    Kostrikov et al., "Offline Reinforcement Learning with Implicit Q-Learning", 2021.

    Args:
        qvalue_network: One critic, whose architecture the ensemble takes, or a list of `num_qvalue_nets`.
        temperature: The paper's inverse temperature: the larger, the greedier the actor.
        expectile: 0.5 gives the mean of the data's actions, and values nearer 1 the best of them.
    """

    @dataclasses.dataclass
    class _AcceptedKeys(SoftCriticKeys):
        log_prob: NestedKey = "_log_prob"

    value_network: Any

    def __init__(
        self,
        actor_network: TensorDictModuleBase,
        qvalue_network: Critics,
        value_network: TensorDictModuleBase,
        *,
        num_qvalue_nets: int = 2,
        loss_function: str = "smooth_l1",
        temperature: float = 1.0,
        expectile: float = 0.5,
        gamma: None = None,
        priority_key: None = None,
        separate_losses: bool = False,
        reduction: str | None = None,
        deactivate_vmap: bool = False,
        scalar_output_mode: str | None = None,
        use_prioritized_weights: Weighting = "auto",
    ) -> None:
        super().__init__(reduction, use_prioritized_weights, gamma=gamma, priority_key=priority_key)
        if not 0 <= expectile <= 1:
            raise ValueError(f"expectile is {expectile}. Give a number from 0 to 1.")
        self.convert_to_functional(actor_network, "actor_network")
        untrained = parameters_if(separate_losses, actor_network)
        self.convert_to_functional(value_network, "value_network", compare_against=untrained)
        untrained = parameters_if(separate_losses, actor_network, value_network)
        self._adopt_critics(qvalue_network, num_qvalue_nets, True, untrained, loss_function, deactivate_vmap)
        self._set_scalar_output_mode(scalar_output_mode)
        self.temperature, self.expectile = temperature, expectile
        self.out_keys = ["loss_actor", "loss_qvalue", "loss_value", "entropy"]

    def actor_loss(self, tensordict: Steps) -> Term:
        """Advantage-weighted cloning, which moves only the actor. The statistics hold the data's "entropy" under it."""
        batch = self._batch(tensordict)
        distribution, _ = batch.network("actor_network").distribution(batch.now)
        log_prob = log_prob_of_action(batch, distribution, self.tensor_keys.action)
        with torch.no_grad():
            advantage = self._advantage(batch)
        loss = advantage_weighted_loss(log_prob, advantage, self.temperature)
        return batch.reduce(loss), {"entropy": -log_prob.detach().mean()}

    @staticmethod
    def loss_value_diff(diff: Tensor, expectile: float = 0.8) -> Tensor:
        """The value network's loss for each difference Q - V."""
        return expectile_loss(diff, expectile)

    def value_loss(self, tensordict: Steps) -> Term:
        """Expectile regression, which moves only the value network."""
        batch = self._batch(tensordict)
        return batch.reduce(self.loss_value_diff(self._advantage(batch), self.expectile)), {}

    def qvalue_loss(self, tensordict: Steps) -> Term:
        """The sum of the critics' distances from their target. The statistics hold each critic's "td_error"."""
        batch = self._batch(tensordict)
        with torch.no_grad():
            next_value = self._v(batch, batch.next)
        losses, errors, _, _ = self._bellman_error(batch, next_value)
        return batch.reduce(losses.sum(0)), {"td_error": errors.square()}

    def _entries(self, batch: Batch, steps: Steps) -> dict[str, Tensor]:
        batch.share("actor_network", "value_network")
        batch.prepare("value_network")
        loss_actor, statistics = self.actor_loss(steps)
        loss_qvalue, more = self.qvalue_loss(steps)
        self._write_priority(batch, more["td_error"])
        loss_value, _ = self.value_loss(steps)
        return {"loss_actor": loss_actor, "loss_qvalue": loss_qvalue, "loss_value": loss_value, **statistics}

    def _v(self, batch: Batch, states: States) -> Tensor:
        return scalars(batch.network("value_network").output(self.tensor_keys.value, states), self.tensor_keys.value)

    def _advantage(self, batch: Batch) -> Tensor:
        with torch.no_grad():
            value = self._q(batch.target("qvalue_network"), batch.now).amin(0)
        return value - self._v(batch, batch.now)
