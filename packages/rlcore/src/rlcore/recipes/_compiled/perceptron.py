"""What `_fused.perceptron` does, for one network at a time. Arrays are `[features, batch]`."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from ..._numba import compiled
from ...objectives._fused.base import Array
from ...objectives._networks import tanh_kernel
from .tiles import COLUMNS, product

_ZERO, _ONE = np.float32(0), np.float32(1)


class Layers(NamedTuple):
    """Each array starts with an ensemble's member. A single network is an ensemble of one."""

    matrices: tuple[Array, ...]
    biases: tuple[Array, ...]
    uses_tanh: bool


def layers_of(weights: list[Tensor], uses_tanh: bool = False) -> Layers:
    """Views of each layer's matrix and bias in turn, or of their gradients."""
    arrays = [weight.numpy(force=True) for weight in weights]
    matrices = tuple(each.reshape(-1, *each.shape[-2:]) for each in arrays[::2])
    return Layers(matrices, tuple(each.reshape(-1, each.shape[-1]) for each in arrays[1::2]), uses_tanh)


@compiled()
def columns(array: Array, rows: Array) -> Array:
    """A copy of what these rows of the batch hold."""
    copy = np.empty((len(array), len(rows)), np.float32)
    for feature in range(len(array)):
        for index, row in enumerate(rows):
            copy[feature, index] = array[feature, row]
    return copy


@compiled()
def forward(layers: Layers, member: int, value: Array) -> list[Array]:
    """The input of each layer, and then the output."""
    seen = [value]
    for layer in range(len(layers.matrices)):
        value = product(layers.matrices[layer][member], value, layers.biases[layer][member])
        if layer + 1 < len(layers.matrices):
            _activate(value.ravel(), layers.uses_tanh)
        seen.append(value)
    return seen


@compiled()
def _activate(values: Array, uses_tanh: bool) -> None:
    if uses_tanh:
        tanh_kernel.overwrite(values)
        return
    for index in range(len(values)):
        values[index] = _ZERO if values[index] < 0 else values[index]


@compiled()
def add_gradients(layers: Layers, gradients: Layers, member: int, seen: list[Array], gradient: Array) -> None:
    for layer in range(len(layers.matrices) - 1, -1, -1):
        _add_layer(gradient, seen[layer], gradients.matrices[layer][member], gradients.biases[layer][member])
        if layer:
            gradient = _back(layers.matrices[layer][member], gradient, seen[layer], layers.uses_tanh)


@compiled()
def input_gradient(layers: Layers, member: int, seen: list[Array], gradient: Array) -> Array:
    for layer in range(len(layers.matrices) - 1, 0, -1):
        gradient = _back(layers.matrices[layer][member], gradient, seen[layer], layers.uses_tanh)
    first = layers.matrices[0][member]
    return product(first.T, gradient, np.zeros(first.shape[1], np.float32))


@compiled()
def _back(matrix: Array, gradient: Array, seen: Array, uses_tanh: bool) -> Array:
    before = product(matrix.T, gradient, np.zeros(len(seen), np.float32))
    flat, activated = before.ravel(), seen.ravel()
    if uses_tanh:
        for index in range(len(flat)):
            flat[index] *= _ONE - activated[index] * activated[index]
    else:
        for index in range(len(flat)):
            flat[index] = flat[index] if activated[index] > 0 else _ZERO
    return before


@compiled(any_order=True)
def _add_layer(gradient: Array, seen: Array, of_matrix: Array, of_bias: Array) -> None:
    outputs, (inputs, count) = len(gradient), seen.shape
    for row in range(outputs):
        total = _ZERO
        for index in range(count):
            total += gradient[row, index]
        of_bias[row] += total
    if inputs % COLUMNS == 0 and outputs >= COLUMNS:
        turned = np.empty((count, inputs), np.float32)
        for index in range(count):
            for column in range(inputs):
                turned[index, column] = seen[column, index]
        found, flat = product(gradient, turned, np.zeros(outputs, np.float32)).ravel(), of_matrix.ravel()
        for index in range(len(flat)):
            flat[index] += found[index]
        return
    for row in range(outputs):
        for column in range(inputs):
            total = _ZERO
            for index in range(count):
                total += gradient[row, index] * seen[column, index]
            of_matrix[row, column] += total
