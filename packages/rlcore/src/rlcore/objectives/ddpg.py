"""Deep deterministic policy gradients."""

import dataclasses
from typing import Any

import torch
from tensordict.nn import TensorDictModuleBase
from torch import Tensor

from ._batch import Batch
from ._keys import CriticKeys
from ._loss import Loss, Steps, Term, Weighting, checked_distance, parameters_if, scalars
from ._networks.network import Network
from ._states import States
from ._terms import bellman_error

__all__ = ["DDPGLoss"]


class DDPGLoss(Loss):
    """Trains Q(s, a) toward r + gamma Q'(s', pi'(s')), and the actor pi to raise Q(s, pi(s)).

    Lillicrap et al., "Continuous control with deep reinforcement learning", 2016.

    Args:
        delay_actor, delay_value: Whether pi' and Q' are target copies, which a `SoftUpdate` must then move.
        separate_losses: Whether parameters that both networks hold are trained by the actor's term alone.
    """

    @dataclasses.dataclass
    class _AcceptedKeys(CriticKeys):
        pass

    actor_network: Any
    value_network: Any

    def __init__(
        self,
        actor_network: TensorDictModuleBase,
        value_network: TensorDictModuleBase,
        *,
        loss_function: str = "l2",
        delay_actor: bool = False,
        delay_value: bool = True,
        gamma: None = None,
        separate_losses: bool = False,
        reduction: str | None = None,
        use_prioritized_weights: Weighting = "auto",
    ) -> None:
        super().__init__(reduction, use_prioritized_weights, gamma=gamma)
        self.convert_to_functional(actor_network, "actor_network", create_target_params=delay_actor)
        untrained = parameters_if(separate_losses, actor_network)
        self.convert_to_functional(value_network, "value_network", None, delay_value, untrained)
        self.loss_function = checked_distance(loss_function)
        self.delay_actor, self.delay_value = delay_actor, delay_value
        self.out_keys = ["loss_actor", "loss_value", "pred_value", "target_value", "pred_value_max", "target_value_max"]
        self.make_value_estimator()

    def loss_actor(self, tensordict: Steps) -> Term:
        """-Q(s, pi(s)), which moves only the actor."""
        batch = self._batch(tensordict)
        acted = batch.network("actor_network")(batch.now)
        return batch.reduce(-self._q(batch.network("value_network").frozen(), acted)), {}

    def loss_value(self, tensordict: Steps) -> Term:
        """The critic's distance from its target, with statistics. Writes the batch's priorities."""
        batch, keys = self._batch(tensordict), self.tensor_keys
        with torch.no_grad():
            acted = batch.target("actor_network")(batch.next)
            if keys.action in acted.written:
                batch.action(keys.action, acted[keys.action].shape)
            target = self._value_target(batch, self._q(batch.target("value_network"), acted))
        value = self._q(batch.network("value_network"), batch.now)
        loss, error = bellman_error(value, target, self.loss_function)
        value, priority = value.detach(), error.square()
        batch.data.set(keys.priority, priority)
        statistics = {"td_error": priority, "pred_value": value, "target_value": target}
        return batch.reduce(loss), statistics | {"target_value_max": target.max(), "pred_value_max": value.max()}

    def _entries(self, batch: Batch, steps: Steps) -> dict[str, Tensor]:
        batch.share("actor_network", "value_network")
        loss_value, statistics = self.loss_value(steps)
        loss_actor, more = self.loss_actor(steps)
        return {"loss_actor": loss_actor, "loss_value": loss_value, **statistics, **more}

    def _q(self, critic: Network, states: States) -> Tensor:
        key = self.tensor_keys.state_action_value
        return scalars(critic.output(key, states), key)
