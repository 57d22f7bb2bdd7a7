"""What `_updates.descend` does for a `FusedSAC` with the recipe's kind of networks."""

import math
from typing import NamedTuple

import numpy as np
import torch

from ..._numba import compiled
from ...objectives._fused import policies
from ...objectives._fused.base import Array
from ...objectives._fused.sac import FusedSAC
from .._optimizer import FlatAdam
from .adam import adam_step
from .perceptron import Layers, add_gradients, columns, forward, input_gradient, layers_of
from .tiles import COLUMNS

_ONE, _TWO, _HALF = np.float32(1), np.float32(2), np.float32(0.5)
_ENTRIES = ("loss_actor", "loss_qvalue", "loss_alpha", "alpha", "entropy")
_LIMIT = np.float32(policies.LIMIT_BEFORE_TANH)


class Networks(NamedTuple):
    actor: Layers
    of_actor: Layers
    critics: Layers
    of_critics: Layers
    targets: Layers
    log_alpha: Array
    of_log_alpha: Array


class Policy(NamedTuple):
    """How the actor's output becomes an action, and where that goes among the critics' inputs."""

    shift: np.float32
    floor: np.float32
    least: np.float32
    centre: Array
    radius: Array
    log_constant: np.float32
    first_feature: int


class Steps(NamedTuple):
    actor_inputs: Array
    next_actor_inputs: Array
    critic_inputs: Array
    next_critic_inputs: Array
    reward: Array
    is_terminated: Array


class Draw(NamedTuple):
    """An action for each state, with what its gradients need."""

    seen: list[Array]
    critic_inputs: Array
    log_prob: Array
    unit: Array
    scale: Array
    slope: Array


def suits(fused: FusedSAC, rows: int) -> bool:
    actor, networks = fused.actor, (fused.actor.network, fused.critics, fused.targets)
    is_usual = fused.loss_function == "l2" and fused.log_alpha_bounds == (-math.inf, math.inf)
    if rows % COLUMNS or not is_usual or not fused.log_alpha.requires_grad or actor.raw_scale is not None:
        return False
    if fused.targets.weights[0] is fused.critics.weights[0] or actor.spread is None or actor.spread.uses_exp:
        return False
    return not any(each.uses_tanh for each in networks) and all(w.is_contiguous() for w in fused.targets.weights)


def descend(fused: FusedSAC, count: int, rows: int, optimizer: FlatAdam, tau: float) -> dict[str, float]:
    """Take a step on each of `count` runs of `rows` rows, and return the last one's losses."""
    actor, critics, spread, box = fused.actor.weights, fused.critics.weights, fused.actor.spread, fused.actor.box
    assert spread is not None
    assert box is not None
    networks = Networks(
        layers_of(actor),
        layers_of(optimizer.gradients_of(actor)),
        layers_of(critics),
        layers_of(optimizer.gradients_of(critics)),
        layers_of(fused.targets.weights),
        fused.log_alpha.numpy(force=True).reshape(1),
        optimizer.gradients_of([fused.log_alpha])[0].numpy().reshape(1),
    )
    width = len(box.centre)
    shift, floor, least = np.array([spread.shift, spread.floor, spread.least], np.float32)
    constant = np.float32(box.log_size + width * policies.LOG_SQRT_2PI)
    policy = Policy(shift, floor, least, box.centre.ravel(), box.radius.ravel(), constant, fused.action_features.start)
    inputs = fused.actor_inputs, fused.next_actor_inputs, fused.critic_inputs, fused.next_critic_inputs
    steps = Steps(*inputs, fused.outcomes.reward, fused.outcomes.is_terminated)
    noise = torch.randn((count, 2, rows, width), dtype=torch.float32, device="cpu").numpy()
    for update in range(count):
        losses = _add_gradients(
            networks, policy, steps, update * rows, noise[update], fused.outcomes.gamma, fused.target_entropy
        )
        adam_step(*optimizer.begin_step())
        _follow(networks.targets, networks.critics, np.float32(tau))
    return dict(zip(_ENTRIES, losses, strict=True))


@compiled()
def _draw(actor: Layers, policy: Policy, states: Array, critic_inputs: Array, noise: Array) -> Draw:
    """It writes the actions into `critic_inputs`."""
    count, width = noise.shape
    seen = forward(actor, 0, states)
    output, log_prob = seen[-1], np.full(count, -policy.log_constant, np.float32)
    unit, scale, slope = np.empty((3, width, count), np.float32)
    for part in range(width):
        for index in range(count):
            shifted, error = output[width + part, index] + policy.shift, noise[index, part]
            softplus = max(shifted, np.float32(0)) + np.log1p(np.exp(-abs(shifted)))
            scale[part, index] = spread = max(softplus + policy.floor, policy.least)
            slope[part, index] = np.exp(shifted - softplus) if softplus + policy.floor >= policy.least else 0
            unbounded = output[part, index] + error * spread
            unit[part, index] = np.tanh(min(max(unbounded, -_LIMIT), _LIMIT))
            stretch = _TWO * (abs(unbounded) + np.log1p(np.exp(-_TWO * abs(unbounded))))
            log_prob[index] += stretch - _HALF * error * error - np.log(spread)
            action = unit[part, index] * policy.radius[part] + policy.centre[part]
            critic_inputs[policy.first_feature + part, index] = action
    return Draw(seen, critic_inputs, log_prob, unit, scale, slope)


@compiled()
def _add_gradients(
    networks: Networks, policy: Policy, steps: Steps, start: int, noise: Array, gamma: float, target_entropy: float
) -> tuple[float, ...]:
    """It returns the `_ENTRIES`."""
    count, alpha = noise.shape[1], np.exp(networks.log_alpha[0])
    rows = np.arange(start, start + count)
    states, inputs = columns(steps.next_actor_inputs, rows), columns(steps.next_critic_inputs, rows)
    after = _draw(networks.actor, policy, states, inputs, noise[0])
    target = np.full(count, np.inf, np.float32)
    for member in range(len(networks.targets.biases[0])):
        values = forward(networks.targets, member, after.critic_inputs)[-1]
        for index in range(count):
            target[index] = np.minimum(target[index], values[0, index])
    for index in range(count):
        soft_value = 0 if steps.is_terminated[start + index] else target[index] - alpha * after.log_prob[index]
        target[index] = steps.reward[start + index] + gamma * soft_value

    inputs, squares = columns(steps.critic_inputs, rows), 0.0
    for member in range(len(networks.critics.biases[0])):
        seen = forward(networks.critics, member, inputs)
        slope = seen[-1]
        for index in range(count):
            error = slope[0, index] - target[index]
            squares += error * error
            slope[0, index] = 2 * error / count
        add_gradients(networks.critics, networks.of_critics, member, seen, slope)

    now = _draw(networks.actor, policy, columns(steps.actor_inputs, rows), inputs, noise[1])
    gradient, value = _of_output(networks, policy, now, noise[1], alpha)
    add_gradients(networks.actor, networks.of_actor, 0, now.seen, gradient)
    entropy = -np.float64(now.log_prob.sum()) / count
    networks.of_log_alpha[0] = surplus = entropy - target_entropy
    return -alpha * entropy - value, squares / count, networks.log_alpha[0] * surplus, np.float64(alpha), entropy


@compiled()
def _of_output(networks: Networks, policy: Policy, draw: Draw, noise: Array, alpha: np.float32) -> tuple[Array, float]:
    """The gradient of the actor's term for its network's output, and the mean of the critics' least values."""
    (count, width), members = noise.shape, len(networks.critics.biases[0])
    seen = [forward(networks.critics, member, draw.critic_inputs) for member in range(members)]
    least, lowest = np.zeros(count, np.int64), seen[0][-1].ravel()
    for member in range(1, members):
        values = seen[member][-1]
        for index in range(count):
            if values[0, index] < lowest[index]:
                least[index], lowest[index] = member, values[0, index]
    gradient = np.empty((2 * width, count), np.float32)
    for member in range(members):
        of_inputs = input_gradient(networks.critics, member, seen[member], np.ones((1, count), np.float32))
        for part in range(width):
            for index in range(count):
                if least[index] == member:
                    unit, of_action = draw.unit[part, index], -of_inputs[policy.first_feature + part, index]
                    of_loc = of_action * policy.radius[part] * (_ONE - unit * unit) + _TWO * alpha * unit
                    of_scale = of_loc * noise[index, part] - alpha / draw.scale[part, index]
                    gradient[part, index] = of_loc / count
                    gradient[width + part, index] = of_scale * draw.slope[part, index] / count
    return gradient, np.float64(lowest.sum()) / count


@compiled()
def _follow(targets: Layers, critics: Layers, tau: np.float32) -> None:
    for layer in range(len(targets.matrices)):
        _lerp(targets.matrices[layer].ravel(), critics.matrices[layer].ravel(), tau)
        _lerp(targets.biases[layer].ravel(), critics.biases[layer].ravel(), tau)


@compiled()
def _lerp(target: Array, source: Array, share: np.float32) -> None:
    for index in range(len(target)):
        target[index] += share * (source[index] - target[index])
