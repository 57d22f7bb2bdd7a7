"""The layers that are known to be functions of their input and weights alone, and how to apply them directly."""

from typing import Any

import torch
from tensordict.nn import AddStateIndependentNormalScale, NormalParamExtractor, biased_softplus
from torch import Tensor, nn
from torch.nn import functional

from ..._overrides import is_unmodified, snapshot
from ..._private_api.torch_state import children_of, direct_weights
from ...modules import MLP, ConvNet
from ...modules.models.models import SquashDims
from .._weights import Weights, install
from .tanh import tanh_

Layers = list[tuple[Any, str]]
"""Layers in the order in which they run, each with the prefix of its weights' names."""

_ELEMENTWISE = (nn.Tanh, nn.ReLU, nn.ELU, nn.SiLU, nn.GELU, nn.LeakyReLU, nn.Mish, nn.SELU, nn.Sigmoid, nn.Softplus)
_STACKABLE = frozenset((nn.Linear, nn.LayerNorm, nn.Identity, *_ELEMENTWISE))
_SPLITTERS = (NormalParamExtractor, AddStateIndependentNormalScale)
_KNOWN = _STACKABLE | {nn.Conv2d, nn.Flatten, SquashDims, ConvNet, *_SPLITTERS}
_FORWARDS = {kind: snapshot(kind, ["forward"]) for kind in (*_KNOWN, nn.Sequential, MLP, biased_softplus)}


def layers_of(module: Any, prefix: str, inputs: int, outputs: int, is_stacked: bool) -> Layers | None:
    """The layers that `module` chains to turn so many tensors into so many others, or None if one is not known."""
    layers: Layers = []
    if not (inputs == 1 or (inputs > 1 and type(module) is MLP)) or not _gather(module, prefix, layers) or not layers:
        return None
    if is_stacked and type(layers[0][0]) is not nn.Linear:
        return None
    previous = None
    for layer, _ in layers:
        kind = type(layer)
        if previous in _SPLITTERS or (kind is not nn.Linear and not _is_pure(layer, previous, is_stacked)):
            return None
        previous = kind
    return layers if outputs == (2 if previous in _SPLITTERS else 1) else None


def _gather(module: Any, prefix: str, layers: Layers) -> bool:
    kind = type(module)
    if kind not in _FORWARDS or not is_unmodified(module, _FORWARDS[kind]):
        return False
    if kind in _KNOWN:
        layers.append((module, prefix))
        return True
    if kind is nn.Sequential or (kind is MLP and module._out_shape is None):
        return all(_gather(child, f"{prefix}{name}.", layers) for name, child in children_of(module).items())
    return False


def _is_pure(layer: Any, previous: type | None, is_stacked: bool) -> bool:
    kind = type(layer)
    if kind in _ELEMENTWISE:  # One that works in place could overwrite an entry that another pass reads.
        return previous in (nn.Linear, nn.Conv2d, nn.LayerNorm) or not getattr(layer, "inplace", False)
    if is_stacked:
        return kind in _STACKABLE and (kind is not nn.LayerNorm or len(layer.normalized_shape) == 1)
    if kind is ConvNet:
        return layers_of(nn.Sequential(*layer), "", 1, 1, False) is not None
    if kind in _SPLITTERS:
        mapping = layer.scale_mapping
        if isinstance(mapping, nn.Module):
            return type(mapping) is biased_softplus and is_unmodified(mapping, _FORWARDS[biased_softplus])
        return mapping is torch.exp or mapping is functional.softplus or isinstance(mapping, str)
    return True


def weight_names(layers: Layers) -> list[str]:
    """The names of the weights that `apply` reads."""
    names = []
    for layer, prefix in layers:
        if type(layer) is ConvNet:
            names += [prefix + name for name, _ in layer.named_parameters()]
        else:
            names += [prefix + name for name, value in direct_weights(layer).items() if value is not None]
    return names


def apply(layers: Layers, weights: Weights, value: Any) -> Any:
    """What the layers return for `value` when they hold `weights`."""
    batch: Any = None  # While it is set, `value` is a matrix, which spares each layer its own reshaping.
    is_ours = False
    for layer, prefix in layers:
        kind = type(layer)
        if kind is nn.Linear:
            if batch is None and value.ndim > 2:
                batch, value = value.shape[:-1], value.flatten(0, -2)
            value = _linear(value, weights[prefix + "weight"], weights.get(prefix + "bias"))
        elif kind in _ELEMENTWISE:
            value = _activated(layer, value, is_ours)
        else:
            if batch is not None:
                batch, value = None, value.view(*batch, value.shape[-1])
            value = layer.forward(value) if kind is NormalParamExtractor else _called(layer, prefix, weights, value)
        is_ours = kind is nn.Linear
    return value if batch is None else value.view(*batch, value.shape[-1])


def _linear(value: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if bias is not None and _is_compiled_for_cpu(value):
        return functional.linear(value, weight) + bias
    return functional.linear(value, weight, bias)


def _is_compiled_for_cpu(value: Tensor) -> bool:
    """There a bias that is added apart from the product joins the activation's loop, rather than being copied."""
    return torch.compiler.is_compiling() and value.is_cpu and not torch.is_autocast_enabled("cpu")


def _called(layer: Any, prefix: str, weights: Weights, value: Tensor) -> Any:
    own = install(layer, {name: weights[prefix + name] for name in weight_names([(layer, "")])})
    try:
        return layer.forward(value)
    finally:
        install(layer, own)


def apply_stacked(layers: Layers, weights: Weights, parts: list[Tensor], broadcasts: bool) -> Tensor:
    """As `apply` for each member of an ensemble, to the concatenation of `parts`. The layers start with a linear one.

    Each weight has the member as its first dimension. Each part, and the result, is `[members, features, *batch]`, in
    which a product needs no transposed operand. If it `broadcasts`, some parts' batches start with a size of 1.
    """
    prefix = layers[0][1]
    weight, bias, batch = weights[prefix + "weight"], weights.get(prefix + "bias"), parts[0].shape[2:]
    if not broadcasts:
        value = _product(weight, parts[0] if len(parts) == 1 else torch.cat(parts, 1), bias)
    else:  # Multiplied part by part, one that is the same for every choice is multiplied once.
        blocks = torch.split(weight, [part.shape[1] for part in parts], 2)
        products = [
            torch.unflatten(_product(block, part, None if index else bias), 2, part.shape[2:])
            for index, (block, part) in enumerate(zip(blocks, parts, strict=True))
        ]
        value = sum(products[1:], products[0])
        batch = value.shape[2:]  # It is flattened later: to overwrite a view costs the backward pass two copies.
    is_ours = True
    for layer, prefix in layers[1:]:
        kind = type(layer)
        if kind is nn.Linear:
            value = _product(weights[prefix + "weight"], value, weights.get(prefix + "bias"))
        elif kind is nn.LayerNorm:
            value = functional.layer_norm(value.flatten(2).mT, layer.normalized_shape, eps=layer.eps).mT
            value = value if layer.weight is None else value * weights[prefix + "weight"].unsqueeze(2)
            value = value if layer.bias is None else value + weights[prefix + "bias"].unsqueeze(2)
        else:
            value = _activated(layer, value, is_ours)
        is_ours = kind is nn.Linear
    return value if len(batch) == 1 else value.reshape(*value.shape[:2], *batch)


def _product(weight: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
    if value.ndim != 3:
        value = value.reshape(*value.shape[:2], -1)
    if bias is None:
        return torch.bmm(weight, value)
    if _is_compiled_for_cpu(value):
        return torch.bmm(weight, value) + bias.unsqueeze(2)
    return torch.baddbmm(bias.unsqueeze(2), weight, value)


def _activated(layer: Any, value: Tensor, may_overwrite: bool) -> Any:
    if type(layer) is nn.Tanh and _is_compiled_for_cpu(value) and value.dtype is torch.float32:
        return 2 * (2 * value).sigmoid() - 1  # Inductor's own tanh would take longer than the matrix products.
    if may_overwrite and type(layer) is nn.Tanh:
        return tanh_(value)
    if may_overwrite and type(layer) is nn.ReLU:
        return value.relu_()
    return layer.forward(value)
