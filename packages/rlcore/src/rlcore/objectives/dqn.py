"""Deep Q-learning."""

import dataclasses
from typing import Any

import torch
from tensordict.nn import TensorDictModuleBase
from torch import Tensor, nn

from .._tensordicts import NestedKey, as_key
from ..data import TensorSpec
from ..modules import QValueActor, QValueModule
from ..modules.tensordict_module._qvalue import encoding_of
from ._batch import Batch
from ._choices import value_of_choice
from ._fused.dqn import FusedDQN
from ._fused.reading import Reader, require
from ._keys import ReplayKeys
from ._loss import Loss, Steps, Weighting, checked_distance, fusible, scalars
from ._networks.network import Network
from ._states import States
from ._terms import bellman_error

__all__ = ["DQNLoss"]


@fusible
class DQNLoss(Loss):
    """distance(Q(s, a), r + gamma Q'(s', a')), where a' is the target network's best action.

    Mnih et al., "Human-level control through deep reinforcement learning", 2015. With `double_dqn` the trained
    network chooses a' (van Hasselt et al., "Deep Reinforcement Learning with Double Q-learning", 2016).

    Args:
        value_network: A `QValueActor`, or a bare module from "observation" to one value for each action.
        delay_value: Whether Q' is a target copy, which a `HardUpdate` or `SoftUpdate` must then move.
        action_space: "one-hot", "categorical", or a spec of either kind. By default, the network's.
    """

    @dataclasses.dataclass
    class _AcceptedKeys(ReplayKeys):
        advantage: NestedKey = "advantage"
        value_target: NestedKey = "value_target"
        value: NestedKey = "chosen_action_value"
        action_value: NestedKey = "action_value"

    value_network: Any

    def __init__(
        self,
        value_network: nn.Module,
        *,
        loss_function: str = "l2",
        delay_value: bool = True,
        double_dqn: bool = False,
        gamma: None = None,
        action_space: str | TensorSpec | None = None,
        priority_key: None = None,
        reduction: str | None = None,
        use_prioritized_weights: Weighting = "auto",
    ) -> None:
        super().__init__(reduction, use_prioritized_weights, gamma=gamma, priority_key=priority_key)
        if double_dqn and not delay_value:
            raise ValueError("double_dqn=True requires delay_value=True, since it compares two networks.")
        self.action_space = _encoding(action_space, value_network)
        if not isinstance(value_network, TensorDictModuleBase):
            value_network = QValueActor(value_network, action_space=self.action_space)
        self.convert_to_functional(value_network, "value_network", create_target_params=delay_value)
        self.loss_function, self.delay_value, self.double_dqn = checked_distance(loss_function), delay_value, double_dqn
        self.out_keys = ["loss"]
        self.make_value_estimator()

    def _entries(self, batch: Batch, steps: Steps) -> dict[str, Tensor]:
        keys, network = self.tensor_keys, batch.network("value_network")
        values, after = self._evaluate(batch, network)
        value = self._value_of(batch, values, batch.now[keys.action])
        with torch.no_grad():
            target = batch.target("value_network")
            if self.double_dqn:
                best = network.output(keys.action, after)
                next_value = self._value_of(batch, target.output(keys.action_value, after), best)
            else:
                next_value = scalars(target.output(keys.value, after), keys.value)
        loss, error = bellman_error(value, self._value_target(batch, next_value), self.loss_function)
        batch.data.set(keys.priority, error.square().unsqueeze(-1))
        return {"loss": batch.reduce(loss)}

    def _fuse(self, read: Reader) -> FusedDQN:
        keys = self.tensor_keys
        require(self.action_space in ("one_hot", "categorical"))
        network, in_keys = read.action_values("value_network", keys, self.action_space)
        return FusedDQN(
            network=network,
            target=read.target("value_network", network),
            inputs=read.inputs(read.batch.now, in_keys, network.inputs),
            next_inputs=read.inputs(read.next(), in_keys, network.inputs),
            action=read.choices(keys.action, network.outputs, are_indices=self.action_space == "categorical"),
            outcomes=read.outcomes(self.value_estimator),
            double_dqn=self.double_dqn,
            loss_function=checked_distance(self.loss_function),
        )

    def _evaluate(self, batch: Batch, network: Network) -> tuple[Tensor, States]:
        """Each action's value, and the next states. As in TorchRL, those have the recurrent state just written."""
        key = self.tensor_keys.action_value
        carried = [each for each in self.value_network.out_keys if isinstance(each, tuple) and each[0] == "next"]
        if not carried:
            return network.output(key, batch.now), batch.next
        now = network(batch.now)
        return now[key], batch.next.plus({as_key(each[1:]): now[each].detach() for each in carried})

    def _value_of(self, batch: Batch, values: Tensor, action: Tensor) -> Tensor:
        return value_of_choice(batch, self.tensor_keys.action, values, action, self.action_space)


def _encoding(space: object, network: nn.Module) -> str:
    if space is None:
        heads = [part for part in network.modules() if isinstance(part, QValueModule)]
        space = heads[-1].action_space if heads else getattr(network, "spec", None)
    return encoding_of("DQNLoss", space)
