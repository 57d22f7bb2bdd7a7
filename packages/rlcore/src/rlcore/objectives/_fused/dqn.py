"""What `DQNLoss` computes."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from .base import Array, Evaluation, FusedLoss, Outcomes, Part, Rows, distance, distance_slope
from .perceptron import Perceptron


@dataclass(kw_only=True)
class FusedDQN(FusedLoss):
    network: Perceptron
    target: Perceptron
    inputs: Array
    next_inputs: Array
    #: One-hot.
    action: Array
    outcomes: Outcomes
    double_dqn: bool
    loss_function: str

    @property
    def weights(self) -> list[Tensor]:
        return self.network.weights

    def evaluate(self, rows: Rows) -> Evaluation:
        action, after = self.action[:, rows], self.next_inputs[:, rows]
        count = action.shape[1]
        next_values, _ = self.target(after)
        if self.double_dqn:
            next_value = next_values[self.network(after)[0].argmax(0), np.arange(count)]
        else:
            next_value = next_values.max(0)
        values, seen = self.network(self.inputs[:, rows])
        error = (values * action).sum(0) - self.outcomes.target(rows, next_value)

        def gradients(factor: float) -> list[Array]:
            slope = distance_slope(error, self.loss_function) * (factor / count)
            return self.network.weight_gradients(seen, action * slope)

        return Evaluation(
            [Part(("loss",), self.network.weights, gradients)],
            lambda: {"loss": distance(error, self.loss_function).sum() / count},
            lambda: np.square(error)[:, None],
        )
