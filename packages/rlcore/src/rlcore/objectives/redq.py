"""Randomized ensembled double Q-learning."""

import dataclasses

import torch
from torch import Tensor

from .._tensordicts import NestedKey
from ._batch import Batch
from ._keys import CriticKeys
from ._loss import Steps
from ._networks.network import Network
from ._redq import RandomizedEnsembleLoss
from ._states import States
from ._terms import draw, soft_value

__all__ = ["REDQLoss"]


class REDQLoss(RandomizedEnsembleLoss):
    """As `SACLoss`, but the target takes the least of `sub_sample_len` critics drawn at random for each batch, and
    the actor raises the mean of all. The critics' terms are averaged, and alpha is tuned on both s and s'.

    Chen et al., "Randomized Ensembled Double Q-Learning: Learning Fast Without a Model", 2021.
    """

    @dataclasses.dataclass
    class _AcceptedKeys(CriticKeys):
        value: NestedKey = "state_value"
        sample_log_prob: NestedKey = "action_log_prob"

    _statistics = ("state_action_value_actor", "action_log_prob_actor", "next.state_value", "target_value")

    def _entries(self, batch: Batch, steps: Steps) -> dict[str, Tensor]:
        key, actor, targets = self.tensor_keys.action, batch.network("actor_network"), self._draw_targets(batch)
        now, after, actions, log_probs = self._explore_both(actor, batch)
        log_prob, constants = log_probs[0], log_probs.detach()
        next_value = self._next_value(batch, targets, after.plus({key: actions.detach()[1]}), constants[1])
        losses, errors, _, target = self._bellman_error(batch, next_value)
        self._write_priority(batch, errors.square())
        values, alpha = self._q(batch.network("qvalue_network").frozen(), now.plus({key: actions[0]})), self._alpha
        entries = {
            "loss_actor": batch.reduce(-soft_value(values, log_prob, alpha), leading=1),
            "loss_qvalue": batch.reduce(losses, leading=1),
            "loss_alpha": batch.reduce(self._alpha_loss(constants), leading=1),
        }
        if self.reduction != "none":
            entries |= {"alpha": alpha, "entropy": -constants.mean()}
        return entries | dict(zip(self._statistics, (values.detach(), constants[0], next_value, target), strict=True))

    def _explore_both(self, actor: Network, batch: Batch) -> tuple[States, States, Tensor, Tensor]:
        """The present and the next states, and then an action for each and its log-probability, stacked."""
        if actor.builds_its_distribution():
            now, log_prob = self._explore(actor, batch.now)
            with torch.no_grad():
                after, next_log_prob = self._explore(actor, batch.next)
            key = self.tensor_keys.action
            return now, after, torch.stack([now[key], after[key]]), torch.stack([log_prob, next_log_prob])
        now = actor.parameters(batch.now)
        with torch.no_grad():
            after = actor.parameters(batch.next)
        return now, after, *draw(actor.distribution_of(lambda name: torch.stack([now[name], after[name]])))
