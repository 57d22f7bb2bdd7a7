"""The earlier form of the REDQ loss, which TorchRL keeps under this name."""

import dataclasses

import torch
from torch import Tensor

from ._batch import Batch
from ._keys import SoftCriticKeys
from ._loss import Steps
from ._redq import RandomizedEnsembleLoss
from ._terms import soft_value

__all__ = ["REDQLoss_deprecated"]


class REDQLoss_deprecated(RandomizedEnsembleLoss):
    """As `REDQLoss`, but alpha is tuned on the present states alone, and priorities are not squared."""

    @dataclasses.dataclass
    class _AcceptedKeys(SoftCriticKeys):
        pass

    def _entries(self, batch: Batch, steps: Steps) -> dict[str, Tensor]:
        actor, alpha = batch.network("actor_network"), self._alpha
        explored, log_prob = self._explore(actor, batch.now)
        targets = self._draw_targets(batch)
        with torch.no_grad():
            next_value = self._next_value(batch, targets, *self._explore(actor, batch.next))
        losses, errors, _, _ = self._bellman_error(batch, next_value)
        self._write_priority(batch, errors.abs())
        values = self._q(batch.network("qvalue_network").frozen(), explored)
        return {
            "loss_actor": batch.reduce(-soft_value(values, log_prob, alpha), leading=1),
            "loss_qvalue": batch.reduce(losses, leading=1),
            "loss_alpha": batch.reduce(self._alpha_loss(log_prob)),
            "alpha": alpha,
            "entropy": -log_prob.detach().mean(),
        }
