"""Conservative Q-learning."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import torch
from tensordict.nn import InteractionType, TensorDictModuleBase
from torch import Tensor, nn

from .._tensordicts import NestedKey
from ..data import TensorSpec
from ._batch import Batch
from ._keys import SoftCriticKeys
from ._loss import Steps, Term, Weighting, scalars
from ._networks.network import Network
from ._q_loss import Critics, EntropyLoss
from ._states import States
from ._terms import conservative_gap, draw, soft_value, temperature_loss

__all__ = ["CQLLoss"]

_LARGEST_ALPHA_PRIME = 1e6


class CQLLoss(EntropyLoss):
    """SAC's terms for two critics, and one more that lowers their values of actions which the data does not hold.

    Kumar et al., "Conservative Q-Learning for Offline Reinforcement Learning", 2020. Train the actor on
    "loss_actor", or early on "loss_actor_bc", which clones the data's actions. The critics read, and do not
    train, any parameters that the actor holds too. Other arguments are `SACLoss`'s.

    Args:
        temperature, min_q_weight: The softness and the weight of the conservative term.
        num_random: How many actions it draws from each of: uniform in [-1, 1], the actor at s, and the actor at s'.
        max_q_backup: Whether the target takes the best of `num_random` next actions rather than one.
        deterministic_backup: Whether the target leaves the entropy out.
        with_lagrange, lagrange_thresh: Whether a further weight is tuned to hold the conservative term at this value.
    """

    @dataclasses.dataclass
    class _AcceptedKeys(SoftCriticKeys):
        log_prob: NestedKey = "_log_prob"

    def __init__(
        self,
        actor_network: TensorDictModuleBase,
        qvalue_network: Critics,
        *,
        loss_function: str = "smooth_l1",
        alpha_init: float = 1.0,
        min_alpha: float | None = None,
        max_alpha: float | None = None,
        action_spec: TensorSpec | None = None,
        fixed_alpha: bool = False,
        target_entropy: str | float = "auto",
        delay_actor: bool = False,
        delay_qvalue: bool = True,
        gamma: None = None,
        temperature: float = 1.0,
        min_q_weight: float = 1.0,
        max_q_backup: bool = False,
        deterministic_backup: bool = True,
        num_random: int = 10,
        with_lagrange: bool = False,
        lagrange_thresh: float = 0.0,
        reduction: str | None = None,
        deactivate_vmap: bool = False,
        scalar_output_mode: str | None = None,
        use_prioritized_weights: Weighting = "auto",
    ) -> None:
        super().__init__(reduction, use_prioritized_weights, gamma=gamma)
        if num_random < 1 or temperature <= 0:
            raise ValueError(f"CQLLoss got num_random={num_random} and temperature={temperature}. Make both positive.")
        self.convert_to_functional(actor_network, "actor_network", create_target_params=delay_actor)
        self._adopt_critics(qvalue_network, 2, delay_qvalue, actor_network.parameters(), loss_function, deactivate_vmap)
        self._adopt_temperature(alpha_init, min_alpha, max_alpha, fixed_alpha, target_entropy, action_spec)
        self._set_scalar_output_mode(scalar_output_mode)
        self.delay_actor, self.temperature, self.min_q_weight = delay_actor, temperature, min_q_weight
        self.max_q_backup, self.deterministic_backup, self.num_random = max_q_backup, deterministic_backup, num_random
        self.with_lagrange, self.target_action_gap = with_lagrange, lagrange_thresh
        if with_lagrange:
            self.log_alpha_prime = nn.Parameter(torch.zeros((), device=self._device()))
        keys = ["loss_actor", "loss_actor_bc", "loss_qvalue", "loss_cql", "loss_alpha", "alpha", "entropy"]
        self.out_keys = [*keys, *["loss_alpha_prime"] * with_lagrange]

    def actor_loss(self, tensordict: Steps) -> tuple[Tensor, dict[Any, Tensor]]:
        """As `SACLoss.actor_loss`. The statistics are what `alpha_loss` takes."""
        batch = self._batch(tensordict)
        explored, log_prob = self._explore(batch.network("actor_network"), batch.now)
        value = self._q(batch.network("qvalue_network").frozen(), explored).min(0).values
        return batch.reduce(-soft_value(value, log_prob, self._alpha)), {self.tensor_keys.log_prob: log_prob.detach()}

    def actor_bc_loss(self, tensordict: Steps) -> Term:
        """As `actor_loss`, with the log-probability of the batch's action in place of the critics' value."""
        batch = self._batch(tensordict)
        distribution, _ = batch.network("actor_network").distribution(batch.now, InteractionType.RANDOM)
        action, log_prob = draw(distribution)
        cloned = distribution.log_prob(batch.action(self.tensor_keys.action, action.shape))
        return batch.reduce(-soft_value(cloned, log_prob, self._alpha)), {"bc_log_prob": cloned.detach().mean()}

    def q_loss(self, tensordict: Steps) -> Term:
        """The sum of the critics' distances from their target. The statistics hold each critic's "td_error"."""
        batch = self._batch(tensordict)
        with torch.no_grad():
            actor, critics = batch.network("actor_network"), batch.target("qvalue_network")
            explored, log_prob = self._explore(actor, batch.next)
            self._check_action(batch, explored)
            if self.max_q_backup:
                next_value = self._q_of_each(critics, explored, self._propose(actor, batch.next)[0]).amax(1).amin(0)
            else:
                next_value = self._q(critics, explored).amin(0)
                if not self.deterministic_backup:
                    next_value = soft_value(next_value, log_prob, self._alpha)
        losses, errors, _, _ = self._bellman_error(batch, next_value)
        return batch.reduce(losses.sum(0)), {"td_error": errors.square()}

    def cql_loss(self, tensordict: Steps) -> Term:
        """The sum of the critics' conservative terms. Writes each into the batch, for `alpha_prime_loss`."""
        batch, critics = self._batch(tensordict), "qvalue_network"
        action, actor = batch.now[self.tensor_keys.action], batch.network("actor_network")
        taken = self._q(batch.network(critics), batch.now)
        with torch.no_grad():
            uniform = action.new_empty((*action.shape[:-1], self.num_random, action.shape[-1])).uniform_(-1, 1)
            (now, now_log_prob), (after, after_log_prob) = [self._propose(actor, s) for s in (batch.now, batch.next)]
            actions = torch.cat([uniform.movedim(-2, 0), now, after])
            log_uniform = torch.full_like(now_log_prob, -math.log(2) * action.shape[-1])
        proposed = self._q_of_each(batch.network(critics), batch.now, actions)
        log_density = torch.cat([log_uniform, now_log_prob, after_log_prob])
        gaps = self.min_q_weight * conservative_gap(proposed, log_density, taken, self.temperature)
        if not self.with_lagrange:
            return batch.reduce(gaps.sum(0)), {}
        batch.data.set("cql_q1_loss", gaps[0].detach()).set("cql_q2_loss", gaps[1].detach())
        return batch.reduce(self._alpha_prime().detach() * (gaps - self.target_action_gap).sum(0)), {}

    def alpha_prime_loss(self, tensordict: Steps) -> Term:
        """The term that moves only `log_alpha_prime`, for a batch that `cql_loss` has seen."""
        batch = self._batch(tensordict)
        gap = (batch.now["cql_q1_loss"] + batch.now["cql_q2_loss"]) / 2
        return batch.reduce(-self._alpha_prime() * (gap - self.target_action_gap)), {}

    def alpha_loss(self, tensordict: Mapping[Any, Tensor], mask_tensordict: Steps | None = None) -> Term:
        """The term that moves only `log_alpha`, from `actor_loss`'s statistics and the batch that weighs them."""
        self._project_alpha()
        loss = temperature_loss(self.log_alpha, tensordict[self.tensor_keys.log_prob], self.target_entropy)
        if mask_tensordict is not None:
            return self._batch(mask_tensordict).reduce(loss), {}
        return loss if self.reduction == "none" else getattr(loss, self.reduction)(), {}

    def _entries(self, batch: Batch, steps: Steps) -> dict[str, Tensor]:
        batch.share("qvalue_network", "qvalue_network")
        batch.prepare("actor_network")
        loss_qvalue, statistics = self.q_loss(steps)
        entries = {"loss_qvalue": loss_qvalue, "loss_cql": self.cql_loss(steps)[0]}
        if self.with_lagrange:
            entries["loss_alpha_prime"] = self.alpha_prime_loss(steps)[0]
        entries["loss_actor_bc"] = self.actor_bc_loss(steps)[0]
        entries["loss_actor"], more = self.actor_loss(steps)
        entries["loss_alpha"] = self.alpha_loss(more, steps)[0]
        self._write_priority(batch, statistics["td_error"])
        return entries | {"alpha": self._alpha, "entropy": -more[self.tensor_keys.log_prob].mean()}

    def _alpha_prime(self) -> Tensor:
        return self.log_alpha_prime.exp().clamp_max(_LARGEST_ALPHA_PRIME)

    def _propose(self, actor: Network, states: States) -> tuple[Tensor, Tensor]:
        """`num_random` actions for each state, `[K, *batch, features]`, and their log-probabilities, `[K, *batch]`."""
        if actor.builds_its_distribution():
            return draw(actor.distribution(states, InteractionType.RANDOM)[0], (self.num_random,))
        parameters = actor.parameters(states)

        def repeated(key: NestedKey) -> Tensor:
            value: Tensor = parameters[key]
            return value.unsqueeze(-2).expand(*value.shape[:-1], self.num_random, value.shape[-1])

        actions, log_probs = draw(actor.distribution_of(repeated))
        return actions.movedim(-2, 0), log_probs.movedim(-1, 0)

    def _q_of_each(self, critics: Network, states: States, actions: Tensor) -> Tensor:
        keys = self.tensor_keys
        values = critics.output_for_each(keys.state_action_value, states, {keys.action: actions})
        return scalars(values, keys.state_action_value)
