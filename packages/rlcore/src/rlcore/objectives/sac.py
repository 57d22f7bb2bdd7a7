"""Soft actor-critic."""

import dataclasses

import torch
from tensordict.nn import TensorDictModuleBase
from torch import Tensor

from .._errors import refuse
from ..data import TensorSpec
from ._batch import Batch
from ._keys import SoftCriticKeys
from ._loss import Steps, Term, Weighting, parameters_if
from ._q_loss import Critics, EntropyLoss
from ._terms import soft_value, temperature_loss

__all__ = ["SACLoss"]


class SACLoss(EntropyLoss):
    """Trains each critic toward r + gamma V'(s'), the actor to raise V(s), and alpha to hold the entropy.

    V(s) is min_i Q_i(s, a) - alpha log pi(a | s) for a drawn from the actor, and V' takes the target critics.
    Haarnoja et al., "Soft Actor-Critic Algorithms and Applications", 2018.

    Args:
        qvalue_network: One critic, whose architecture the ensemble takes, or a list of `num_qvalue_nets`.
        alpha_init, min_alpha, max_alpha, fixed_alpha: The temperature's start and bounds, and whether it stays put.
        target_entropy: A number, or "auto" to take it from `action_spec` or else the actor's spec.
        delay_actor, delay_value: Only SAC's earlier form, with a `value_network`, would read these target copies.
        separate_losses: Whether the critics read, and do not train, the parameters that the actor holds too.
    """

    @dataclasses.dataclass
    class _AcceptedKeys(SoftCriticKeys):
        pass

    _target_entropy_name = "_target_entropy"

    def __init__(
        self,
        actor_network: TensorDictModuleBase,
        qvalue_network: Critics,
        value_network: None = None,
        *,
        num_qvalue_nets: int = 2,
        loss_function: str = "smooth_l1",
        alpha_init: float = 1.0,
        min_alpha: float | None = None,
        max_alpha: float | None = None,
        action_spec: TensorSpec | None = None,
        fixed_alpha: bool = False,
        target_entropy: str | float = "auto",
        delay_actor: bool = False,
        delay_qvalue: bool = True,
        delay_value: bool = True,
        gamma: None = None,
        priority_key: None = None,
        separate_losses: bool = False,
        reduction: str | None = None,
        skip_done_states: bool = False,
        deactivate_vmap: bool = False,
        use_prioritized_weights: Weighting = "auto",
        scalar_output_mode: str | None = None,
    ) -> None:
        refuse("SACLoss", value_network=value_network, skip_done_states=skip_done_states)
        super().__init__(reduction, use_prioritized_weights, gamma=gamma, priority_key=priority_key)
        self.convert_to_functional(actor_network, "actor_network", create_target_params=delay_actor)
        untrained = parameters_if(separate_losses, actor_network)
        self._adopt_critics(qvalue_network, num_qvalue_nets, delay_qvalue, untrained, loss_function, deactivate_vmap)
        self._adopt_temperature(alpha_init, min_alpha, max_alpha, fixed_alpha, target_entropy, action_spec)
        self._set_scalar_output_mode(scalar_output_mode)
        self.delay_actor, self.delay_value = delay_actor, delay_value
        self.out_keys = ["loss_actor", "loss_qvalue", "loss_alpha", "alpha", "entropy"]

    def actor_loss(self, tensordict: Steps) -> Term:
        """-V(s), which moves only the actor. The statistics hold the "log_prob" that `alpha_loss` takes."""
        batch = self._batch(tensordict)
        explored, log_prob = self._explore(batch.network("actor_network"), batch.now)
        value = self._q(batch.network("qvalue_network").frozen(), explored).min(0).values
        return batch.reduce(-soft_value(value, log_prob, self._alpha)), {"log_prob": log_prob.detach()}

    def qvalue_v2_loss(self, tensordict: Steps) -> Term:
        """The sum of the critics' distances from their target. The statistics hold the largest "td_error"."""
        batch = self._batch(tensordict)
        with torch.no_grad():
            explored, log_prob = self._explore(batch.network("actor_network"), batch.next)
            self._check_action(batch, explored)
            next_value = soft_value(self._q(batch.target("qvalue_network"), explored).amin(0), log_prob, self._alpha)
        losses, errors, _, _ = self._bellman_error(batch, next_value)
        return batch.reduce(losses.sum(0)), {"td_error": errors.abs().amax(0)}

    def alpha_loss(self, log_prob: Tensor) -> Tensor:
        """The term that moves only `log_alpha`, not yet reduced."""
        self._project_alpha()
        return temperature_loss(self.log_alpha, log_prob, self.target_entropy)

    def _entries(self, batch: Batch, steps: Steps) -> dict[str, Tensor]:
        loss_qvalue, statistics = self.qvalue_v2_loss(steps)
        loss_actor, more = self.actor_loss(steps)
        batch.data.set(self.tensor_keys.priority, statistics["td_error"])
        return {
            "loss_actor": loss_actor,
            "loss_qvalue": loss_qvalue,
            "loss_alpha": batch.reduce(self.alpha_loss(more["log_prob"])),
            "alpha": self._alpha,
            "entropy": -more["log_prob"].mean(),
        }
