"""`FlatAdam.step` in two passes."""

import math

import numpy as np

from ..._numba import compiled
from ...objectives._fused.base import Array
from .._optimizer import BETA1, BETA2, EPS


@compiled(any_order=True)
def adam_step(
    weights: Array, gradient: Array, mean: Array, square: Array, max_norm: float, rate: float, root_bias: float
) -> None:
    """It takes what `FlatAdam.begin_step` returns."""
    total = np.float32(0)
    for index in range(len(gradient)):
        total += gradient[index] * gradient[index]
    factor = np.float32(1 / max(math.sqrt(total) / max_norm, 1))
    step, eps = np.float32(rate), np.float32(EPS * root_bias)
    for index in range(len(gradient)):
        clipped = gradient[index] * factor
        mean[index] += np.float32(1 - BETA1) * (clipped - mean[index])
        square[index] += np.float32(1 - BETA2) * (clipped * clipped - square[index])
        weights[index] -= step * mean[index] / (np.sqrt(square[index]) + eps)
        gradient[index] = 0
