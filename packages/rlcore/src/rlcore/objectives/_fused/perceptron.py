"""Linear layers with tanh or ReLU between them, alone or as an ensemble."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from torch import Tensor

from .base import Array


class Perceptron:
    """`weights` has each layer's matrix and bias in turn. An ensemble's, and its outputs, start with the member."""

    def __init__(self, weights: Sequence[Tensor], uses_tanh: bool) -> None:
        self.weights, self.uses_tanh = list(weights), uses_tanh
        arrays = [weight.numpy(force=True) for weight in weights]
        self._places = _places(weights)
        self.widest = max(matrix.shape[-2] * matrix.shape[-1] for matrix in arrays[::2])
        self.matrices = arrays[::2]
        self.biases = [bias[..., None] for bias in arrays[1::2]]
        self.inputs, self.outputs = self.matrices[0].shape[-1], self.matrices[-1].shape[-2]

    def is_current(self, weights: Sequence[Tensor]) -> bool:
        """Whether it still has views of these weights. It keeps their memory, so no other can have the same address."""
        return _places(weights) == self._places

    def __call__(self, value: Array) -> tuple[Array, list[Array]]:
        """The output, and the input of each layer, which the two pullbacks take."""
        seen: list[Array] = []
        for matrix, bias in zip(self.matrices, self.biases, strict=True):
            if seen and self.uses_tanh:
                np.tanh(value, value)
            elif seen:
                np.maximum(value, _filled(value.shape, 0), out=value)
            seen.append(value)
            value = matrix @ value
            value += bias
        return value, seen

    def weight_gradients(self, seen: list[Array], gradient: Array) -> list[Array]:
        ones, found = _filled(gradient.shape[-1:], 1), []
        for layer in reversed(range(len(seen))):
            found += [gradient @ ones, gradient @ seen[layer].swapaxes(-1, -2)]
            if layer:
                gradient = self._back(layer, seen[layer], gradient)
        return found[::-1]

    def input_gradient(self, seen: list[Array], gradient: Array, features: slice) -> Array:
        """For an ensemble, each member's."""
        for layer in reversed(range(1, len(seen))):
            gradient = self._back(layer, seen[layer], gradient)
        result: Array = self.matrices[0][..., features].swapaxes(-1, -2) @ gradient
        return result

    def _back(self, layer: int, seen: Array, gradient: Array) -> Array:
        """Through a layer, and through the activation before it."""
        matrix = self.matrices[layer].swapaxes(-1, -2)
        before: Array = matrix * gradient if matrix.shape[-1] == 1 else matrix @ gradient
        if self.uses_tanh:
            slope = seen * seen
            before *= np.subtract(1, slope, slope)
        else:
            before *= seen > 0
        return before


def _places(weights: Sequence[Tensor]) -> list[tuple[object, ...]]:
    return [(id(each), each.data_ptr(), each.shape, each.stride(), each.requires_grad) for each in weights]


@lru_cache(maxsize=32)
def _filled(shape: tuple[int, ...], value: int) -> Array:
    """NumPy's maximum is several times as fast against an array as against a number."""
    return np.full(shape, value, np.float32)
