"""What `SACLoss` computes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from .base import Array, Evaluation, FusedLoss, Outcomes, Part, Rows, distance, distance_slope
from .perceptron import Perceptron
from .policies import Actor, TanhNormal


@dataclass(kw_only=True)
class FusedSAC(FusedLoss):
    actor: Actor
    critics: Perceptron
    targets: Perceptron
    actor_inputs: Array
    next_actor_inputs: Array
    #: The action that was taken is at `action_features`. In the next states, that is only room for another.
    critic_inputs: Array
    next_critic_inputs: Array
    action_features: slice
    outcomes: Outcomes
    log_alpha: Tensor
    log_alpha_bounds: tuple[float, float]
    target_entropy: float
    loss_function: str

    @property
    def weights(self) -> list[Tensor]:
        return [*self.actor.weights, *self.critics.weights] + [self.log_alpha] * self.log_alpha.requires_grad

    def evaluate(self, rows: Rows) -> Evaluation:
        log_alpha = self._projected_log_alpha()
        alpha = float(np.exp(log_alpha))
        next_values, next_log_prob, _, _ = self._explore(
            self.targets, self.next_actor_inputs[:, rows], self.next_critic_inputs[:, rows]
        )
        target = self.outcomes.target(rows, next_values.min(0) - alpha * next_log_prob)
        taken = self.critic_inputs[:, rows]
        values, seen = self.critics(taken)
        errors, count = values - target, len(target)
        explored, log_prob, seen_exploring, actor_pullback = self._explore(
            self.critics, self.actor_inputs[:, rows], taken
        )
        entropy = -float(log_prob.sum()) / count

        def critic_gradients(factor: float) -> list[Array]:
            return self.critics.weight_gradients(seen, distance_slope(errors, self.loss_function) * (factor / count))

        def actor_gradients(factor: float) -> list[Array]:
            is_least = np.arange(len(explored))[:, None] == explored.argmin(0)
            of_values = is_least[:, None] * np.float32(-factor / count)
            of_action = self.critics.input_gradient(seen_exploring, of_values, self.action_features).sum(0)
            gradients: list[Array] = actor_pullback(of_action, factor * alpha / count)
            return gradients

        def alpha_gradient(factor: float) -> list[Array]:
            return [np.array(factor * (entropy - self.target_entropy), np.float32)]

        def entries() -> dict[str, Any]:
            return {
                "loss_actor": -alpha * entropy - explored.min(0).sum() / count,
                "loss_qvalue": distance(errors, self.loss_function).sum() / count,
                "loss_alpha": log_alpha * (entropy - self.target_entropy),
                "alpha": alpha,
                "entropy": entropy,
            }

        parts = [
            Part(("loss_actor",), self.actor.weights, actor_gradients, self.critics.weights),
            Part(("loss_qvalue",), self.critics.weights, critic_gradients),
        ]
        if self.log_alpha.requires_grad:
            parts.append(Part(("loss_alpha",), [self.log_alpha], alpha_gradient))
        return Evaluation(parts, entries, lambda: np.abs(errors).max(0)[0])

    def _projected_log_alpha(self) -> float:
        low, high = self.log_alpha_bounds
        if low > -math.inf or high < math.inf:
            self.log_alpha.data.clamp_(low, high)
        return self.log_alpha.item()

    def _explore(
        self, critics: Perceptron, states: Array, critic_inputs: Array
    ) -> tuple[Array, Array, list[Array], Any]:
        """For an action from the actor: each critic's value, its log-probability, and what their pullbacks need."""
        policy, network_pullback = self.actor(states)
        assert isinstance(policy, TanhNormal)
        inputs = critic_inputs.copy()
        inputs[self.action_features], log_prob, pullback = policy.draw()
        values, seen = critics(inputs)
        return values[:, 0], log_prob, seen, lambda *gradients: network_pullback(pullback(*gradients))
