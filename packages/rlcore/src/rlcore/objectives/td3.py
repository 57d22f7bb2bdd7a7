"""Twin delayed deep deterministic policy gradients."""

import dataclasses

import torch
from tensordict.nn import TensorDictModuleBase
from torch import Tensor

from ..data import Bounded, Composite, TensorSpec
from ._batch import Batch
from ._keys import CriticKeys
from ._loss import Steps, Term, Weighting, action_spec_in, parameters_if
from ._q_loss import Critics, EnsembleLoss
from ._terms import smoothed_action

__all__ = ["TD3Loss"]


class TD3Loss(EnsembleLoss):
    """Trains each critic toward r + gamma min_i Q'_i(s', pi'(s') + noise), and the actor to raise the first critic.

    Fujimoto et al., "Addressing Function Approximation Error in Actor-Critic Methods", 2018. To train the actor
    less often than the critics, as the paper does, call `value_loss` and `actor_loss` in place of the module.

    Args:
        qvalue_network: One critic, whose architecture the ensemble takes, or a list of `num_qvalue_nets`.
        action_spec, bounds: Either a `Bounded` spec or `(low, high)`, which the noisy action is kept within.
        policy_noise, noise_clip: The noise's standard deviation, and its largest size.
    """

    @dataclasses.dataclass
    class _AcceptedKeys(CriticKeys):
        pass

    min_action: Tensor
    max_action: Tensor

    def __init__(
        self,
        actor_network: TensorDictModuleBase,
        qvalue_network: Critics,
        *,
        action_spec: TensorSpec | None = None,
        bounds: tuple[float | Tensor, float | Tensor] | None = None,
        num_qvalue_nets: int = 2,
        policy_noise: float = 0.2,
        noise_clip: float = 0.5,
        loss_function: str = "smooth_l1",
        delay_actor: bool = True,
        delay_qvalue: bool = True,
        gamma: None = None,
        priority_key: None = None,
        separate_losses: bool = False,
        reduction: str | None = None,
        deactivate_vmap: bool = False,
        use_prioritized_weights: Weighting = "auto",
    ) -> None:
        super().__init__(reduction, use_prioritized_weights, gamma=gamma, priority_key=priority_key)
        if (action_spec is None) == (bounds is None):
            raise ValueError("TD3Loss needs either action_spec or bounds. Give one of them.")
        self.convert_to_functional(actor_network, "actor_network", create_target_params=delay_actor)
        untrained = parameters_if(separate_losses, actor_network)
        self._adopt_critics(qvalue_network, num_qvalue_nets, delay_qvalue, untrained, loss_function, deactivate_vmap)
        low, high = _bounds_of(action_spec) if bounds is None else bounds
        self._register_settings(max_action=high, min_action=low)
        self.delay_actor, self.policy_noise, self.noise_clip = delay_actor, policy_noise, noise_clip
        statistics = ["pred_value", "state_action_value_actor", "next_state_value", "target_value"]
        self.out_keys = ["loss_actor", "loss_qvalue", *statistics]

    def actor_loss(self, tensordict: Steps) -> Term:
        """-Q_1(s, pi(s)), which moves only the actor."""
        batch = self._batch(tensordict)
        values = self._q(batch.network("qvalue_network").frozen(), batch.network("actor_network")(batch.now))
        return batch.reduce(-values[0]), {"state_action_value_actor": values.detach()}

    def value_loss(self, tensordict: Steps) -> Term:
        """The sum of the critics' distances from their target. The statistics hold each critic's "td_error"."""
        batch, key = self._batch(tensordict), self.tensor_keys.action
        with torch.no_grad():
            acted = batch.target("actor_network")(batch.next)
            batch.action(key, acted[key].shape)
            action = smoothed_action(acted[key], self.policy_noise, self.noise_clip, self.min_action, self.max_action)
            next_value = self._q(batch.target("qvalue_network"), acted.plus({key: action})).amin(0)
        losses, errors, values, target = self._bellman_error(batch, next_value)
        statistics = {"next_state_value": next_value, "pred_value": values.detach(), "target_value": target}
        return batch.reduce(losses.sum(0)), {"td_error": errors.square(), **statistics}

    def _entries(self, batch: Batch, steps: Steps) -> dict[str, Tensor]:
        loss_qvalue, statistics = self.value_loss(steps)
        loss_actor, more = self.actor_loss(steps)
        self._write_priority(batch, statistics.pop("td_error"))
        return {"loss_actor": loss_actor, "loss_qvalue": loss_qvalue, **more, **statistics}


def _bounds_of(spec: TensorSpec | None) -> tuple[Tensor, Tensor]:
    is_lone = isinstance(spec, Composite) and len(leaves := list(spec.values(True, True))) == 1
    action = leaves[0] if is_lone else action_spec_in(spec, "action")
    if not isinstance(action, Bounded):
        raise ValueError(f"TD3Loss cannot find the action's bounds in {spec}. Give a Bounded spec, or bounds.")
    return action.low, action.high
