"""What `_updates.descend` does for a `FusedPPO` with discrete actions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._numba import compiled
from ...objectives._fused.base import Array
from ...objectives._fused.ppo import FusedPPO
from .._optimizer import FlatAdam
from .adam import adam_step
from .perceptron import Layers, add_gradients, columns, forward, layers_of
from .tiles import COLUMNS


class Networks(NamedTuple):
    actor: Layers
    of_actor: Layers
    critic: Layers
    of_critic: Layers


class Steps(NamedTuple):
    actor_inputs: Array
    critic_inputs: Array
    choice: Array
    old_log_prob: Array
    advantage: Array
    value_target: Array


class Coefficients(NamedTuple):
    clip_epsilon: float
    entropy: float
    critic: float


def suits(fused: FusedPPO, minibatches: Sequence[Array]) -> bool:
    is_usual = fused.actor.spread is None and fused.loss_critic_type == "l2" and fused.normalize_advantage
    return is_usual and all(len(rows) % COLUMNS == 0 for rows in minibatches)


def descend(fused: FusedPPO, minibatches: Sequence[Array], optimizer: FlatAdam) -> None:
    actor, critic = fused.actor.network, fused.critic
    networks = Networks(
        layers_of(actor.weights, actor.uses_tanh),
        layers_of(optimizer.gradients_of(actor.weights)),
        layers_of(critic.weights, critic.uses_tanh),
        layers_of(optimizer.gradients_of(critic.weights)),
    )
    labels = fused.action.argmax(0), fused.old_log_prob, fused.advantage, fused.value_target
    steps = Steps(fused.actor_inputs, fused.critic_inputs, *labels)
    coefficients = Coefficients(fused.clip_epsilon, fused.entropy_coeff or 0.0, fused.critic_coeff)
    for rows in minibatches:
        _add_gradients(networks, steps, np.arange(len(fused.advantage))[rows], coefficients)
        adam_step(*optimizer.begin_step())


@compiled()
def _add_gradients(networks: Networks, steps: Steps, rows: Array, coefficients: Coefficients) -> None:
    count, mean, squares = len(rows), 0.0, 0.0
    for row in rows:
        mean += steps.advantage[row] / count
    for row in rows:
        squares += (steps.advantage[row] - mean) ** 2
    deviation = max(np.sqrt(squares / (count - 1)), 1e-6)

    for start in range(0, count, COLUMNS):  # So few rows' activations stay in the first-level cache.
        some = rows[start : start + COLUMNS]
        seen = forward(networks.actor, 0, columns(steps.actor_inputs, some))
        gradient = _of_logits(seen[-1], steps, some, coefficients, mean, deviation, count)
        add_gradients(networks.actor, networks.of_actor, 0, seen, gradient)

        seen = forward(networks.critic, 0, columns(steps.critic_inputs, some))
        slope = seen[-1]
        for index, row in enumerate(some):
            slope[0, index] = 2 * coefficients.critic * (slope[0, index] - steps.value_target[row]) / count
        add_gradients(networks.critic, networks.of_critic, 0, seen, slope)


@compiled()
def _of_logits(
    logits: Array, steps: Steps, rows: Array, coefficients: Coefficients, mean: float, deviation: float, count: int
) -> Array:
    """The gradient of the clipped objective and the entropy bonus, for some of a minibatch's `count` rows."""
    choices = len(logits)
    gradient, probs = np.empty_like(logits), np.empty(choices, np.float32)
    for index, row in enumerate(rows):
        largest, total, entropy = logits[0, index], np.float32(0), np.float32(0)
        for choice in range(choices):
            largest = max(largest, logits[choice, index])
        for choice in range(choices):
            probs[choice] = np.exp(logits[choice, index] - largest)
            total += probs[choice]
        log_total = largest + np.log(total)
        for choice in range(choices):
            probs[choice] /= total
            entropy -= probs[choice] * (logits[choice, index] - log_total)

        ratio = np.exp(logits[steps.choice[row], index] - log_total - steps.old_log_prob[row])
        clipped = min(max(ratio, 1 - coefficients.clip_epsilon), 1 + coefficients.clip_epsilon)
        advantage = (steps.advantage[row] - mean) / deviation
        gain = 0.0 if ratio * advantage > clipped * advantage else ratio * advantage
        for choice in range(choices):
            of_objective = gain * (probs[choice] - (choice == steps.choice[row]))
            of_bonus = coefficients.entropy * probs[choice] * (logits[choice, index] - log_total + entropy)
            gradient[choice, index] = (of_objective + of_bonus) / count
    return gradient
