"""What `ClipPPOLoss` computes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from .base import Array, Evaluation, FusedLoss, Part, Rows, distance, distance_slope
from .perceptron import Perceptron
from .policies import Actor

_EPSILON = float(np.finfo(np.float32).eps)


@dataclass(kw_only=True)
class FusedPPO(FusedLoss):
    actor: Actor
    critic: Perceptron
    actor_inputs: Array
    critic_inputs: Array
    action: Array
    old_log_prob: Array
    advantage: Array
    value_target: Array
    clip_epsilon: float
    #: None if there is no bonus.
    entropy_coeff: float | None
    critic_coeff: float
    loss_critic_type: str
    normalize_advantage: bool
    log_explained_variance: bool

    @property
    def weights(self) -> list[Tensor]:
        return [*self.actor.weights, *self.critic.weights]

    def evaluate(self, rows: Rows) -> Evaluation:
        advantage, target = self.advantage[rows], self.value_target[rows]
        count, bonus = len(advantage), self.entropy_coeff
        if self.normalize_advantage and count > 1:
            advantage = advantage - advantage.sum() / count
            advantage /= max(np.sqrt(advantage @ advantage / (count - 1)), 1e-6)

        policy, actor_pullback = self.actor(self.actor_inputs[:, rows])
        log_prob, log_prob_pullback = policy.log_prob(self.action[:, rows])
        log_ratio = log_prob - self.old_log_prob[rows]
        ratio = np.exp(log_ratio)
        clipped = np.minimum(np.maximum(ratio, 1 - self.clip_epsilon), 1 + self.clip_epsilon)
        gain, clipped_gain = ratio * advantage, clipped * advantage
        if bonus is not None:
            entropy, entropy_pullback = policy.entropy()
        value, seen = self.critic(self.critic_inputs[:, rows])
        error = value - target

        def actor_gradients(of_objective: float, of_entropy: float = 0) -> list[Array]:
            gradient = log_prob_pullback(gain * (gain <= clipped_gain) * (-of_objective / count))
            if bonus is not None:
                gradient += entropy_pullback(-of_entropy * bonus / count)
            return actor_pullback(gradient)

        def critic_gradients(factor: float) -> list[Array]:
            slope = distance_slope(error, self.loss_critic_type)
            return self.critic.weight_gradients(seen, slope * (factor * self.critic_coeff / count))

        def entries() -> dict[str, Any]:
            shares = np.exp(log_ratio - log_ratio.max())
            found = {
                "loss_objective": -np.minimum(gain, clipped_gain).sum() / count,
                "clip_fraction": np.count_nonzero(clipped != ratio) / count,
                "ESS": shares.sum() ** 2 / (shares @ shares * count),
                "max_ratio": ratio.max(),
                "mean_ratio": ratio.sum() / count,
                "kl_approx": -log_ratio.sum() / count,
            }
            if bonus is not None:
                found["entropy"] = entropy.sum() / count
                found["loss_entropy"] = -bonus * found["entropy"]
            found["loss_critic"] = self.critic_coeff * distance(error, self.loss_critic_type).sum() / count
            if self.log_explained_variance:
                found["explained_variance"] = [1 - _variance(error[0]) / (_variance(target) + _EPSILON)]
            return found

        actor_terms = ("loss_objective",) if bonus is None else ("loss_objective", "loss_entropy")
        parts = [
            Part(actor_terms, self.actor.weights, actor_gradients),
            Part(("loss_critic",), self.critic.weights, critic_gradients),
        ]
        return Evaluation(parts, entries)


def _variance(values: Array) -> Any:
    centred = values - values.sum() / len(values)
    return centred @ centred / len(values)
