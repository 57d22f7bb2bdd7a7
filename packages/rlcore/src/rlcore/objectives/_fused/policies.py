"""An actor's distribution, from the output of its perceptron. See `modules.distributions` for the mathematics."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .base import Array
from .perceptron import Perceptron

#: A value for each row, and its pullback to the distribution's parameters.
Quantity = tuple[Array, Callable[[Array | float], Array]]

LOG_SQRT_2PI = math.log(2 * math.pi) / 2
_LOG_4 = math.log(4)
_LIMIT = 1 - torch.finfo(torch.float32).resolution
LIMIT_BEFORE_TANH = math.atanh(_LIMIT)


class Categorical:
    """Its parameters are the logits, and its actions are one-hot."""

    def __init__(self, logits: Array) -> None:
        shifted = logits - logits.max(0)
        self.log_probs = shifted - np.log(np.exp(shifted).sum(0))
        self.probs = np.exp(self.log_probs)

    def log_prob(self, action: Array) -> Quantity:
        value = np.where(action, self.log_probs, 0).sum(0)
        return value, lambda gradient: gradient * (action - self.probs * action.sum(0))

    def entropy(self) -> Quantity:
        value = -(self.probs * self.log_probs).sum(0)
        return value, lambda gradient: -gradient * self.probs * (self.log_probs + value)


@dataclass(frozen=True)
class Spread:
    """How a network's output x becomes a scale: exp(x), or softplus(x + shift) + floor; and no less than `least`."""

    uses_exp: bool
    shift: float
    floor: float
    least: float

    def __call__(self, raw: Array) -> tuple[Array, Callable[[], Array]]:
        """The scale, and a function that gives its slope."""
        if self.uses_exp:
            scale = np.exp(raw)
            return np.maximum(scale, self.least), lambda: scale * (scale >= self.least)
        shifted = raw + self.shift
        softplus = np.maximum(shifted, 0) + np.log1p(np.exp(-np.abs(shifted)))
        scale = softplus + self.floor
        return np.maximum(scale, self.least), lambda: np.exp(shifted - softplus) * (scale >= self.least)


class Normal:
    """Its parameters are the means, and then what becomes the scales."""

    def __init__(self, parameters: Array, spread: Spread) -> None:
        width = len(parameters) // 2
        self.loc = parameters[:width]
        self.scale, self._slope = spread(parameters[width:])

    def log_prob(self, action: Array) -> Quantity:
        noise = (action - self.loc) / self.scale
        value = self._log_density(noise).sum(0) - len(noise) * LOG_SQRT_2PI

        def pullback(gradient: Array | float) -> Array:
            scaled = gradient / self.scale
            return self._joined(scaled * noise, scaled * (noise * noise - 1))

        return value, pullback

    def entropy(self) -> Quantity:
        value = np.log(self.scale).sum(0) + len(self.loc) * (LOG_SQRT_2PI + 0.5)
        return value, lambda gradient: self._joined(np.zeros_like(self.loc), gradient / self.scale)

    def _log_density(self, noise: Array) -> Array:
        density: Array = -0.5 * noise * noise - np.log(self.scale)
        return density

    def _joined(self, of_loc: Array, of_scale: Array) -> Array:
        return np.concatenate((of_loc, of_scale * self._slope()))


class Box:
    """A squashed action's bounds, each of shape `[width, 1]`."""

    def __init__(self, low: Array, high: Array) -> None:
        self.centre, self.radius = (high + low) / 2, (high - low) / 2
        self.log_size = float(np.log(self.radius).sum()) + len(low) * _LOG_4


class TanhNormal(Normal):
    def __init__(self, parameters: Array, spread: Spread, box: Box) -> None:
        super().__init__(parameters, spread)
        self.box = box

    def log_prob(self, action: Array) -> Quantity:
        unbounded = np.arctanh(_clipped((action - self.box.centre) / self.box.radius, _LIMIT))
        value, pullback = super().log_prob(unbounded)
        return value + _log_stretch(unbounded).sum(0) - self.box.log_size, pullback

    def draw(self) -> tuple[Array, Array, Callable[[Array | float, Array | float], Array]]:
        """An action from torch's generator, its log-probability, and the pullback of the two."""
        noise = torch.randn(self.loc.shape[::-1], dtype=torch.float32, device="cpu").numpy().T.copy()
        unbounded = self.loc + noise * self.scale
        unit = np.tanh(_clipped(unbounded, LIMIT_BEFORE_TANH))
        constant = self.box.log_size + len(noise) * LOG_SQRT_2PI
        log_prob = (self._log_density(noise) + _log_stretch(unbounded)).sum(0) - constant

        def pullback(of_action: Array | float, of_log_prob: Array | float) -> Array:
            of_loc = of_action * self.box.radius * (1 - unit * unit) + 2 * of_log_prob * unit
            return self._joined(of_loc, of_loc * noise - of_log_prob / self.scale)

        return unit * self.box.radius + self.box.centre, log_prob, pullback

    def entropy(self) -> Quantity:
        """From one sample."""
        _, log_prob, pullback = self.draw()
        return -log_prob, lambda gradient: pullback(0.0, -gradient)


def _clipped(value: Array, limit: float) -> Array:
    return np.minimum(np.maximum(value, -limit), limit)


def _log_stretch(unbounded: Array) -> Array:
    """log 4 - log(1 - tanh²u), in a form that cannot overflow."""
    twice = 2 * np.abs(unbounded)
    stretch: Array = twice + 2 * np.log1p(np.exp(-twice))
    return stretch


class Actor:
    """A perceptron and a distribution: categorical, or with a `spread` normal, or with a `box` too, squashed.

    `raw_scale` is a weight that stands in for the second half of a normal's parameters.
    """

    def __init__(
        self, network: Perceptron, spread: Spread | None = None, box: Box | None = None, raw_scale: Tensor | None = None
    ) -> None:
        self.network, self.spread, self.box = network, spread, box
        self.weights = network.weights if raw_scale is None else [*network.weights, raw_scale]
        self.raw_scale = None if raw_scale is None else raw_scale.numpy(force=True)[:, None]

    def __call__(self, states: Array) -> tuple[Categorical | Normal, Callable[[Array], list[Array]]]:
        """The distribution, and the pullback from its parameters to `weights`."""
        output, seen = self.network(states)
        if self.raw_scale is None:
            return self._distribution(output), lambda gradient: self.network.weight_gradients(seen, gradient)
        width = len(output)

        def pullback(gradient: Array) -> list[Array]:
            return [*self.network.weight_gradients(seen, gradient[:width]), gradient[width:].sum(1)]

        return self._distribution(np.concatenate((output, self.raw_scale.repeat(output.shape[1], 1)))), pullback

    def _distribution(self, parameters: Array) -> Categorical | Normal:
        if self.spread is None:
            return Categorical(parameters)
        return Normal(parameters, self.spread) if self.box is None else TanhNormal(parameters, self.spread, self.box)
