"""Two kinds of network. Their layers are numbered as TorchRL's are, so its saved weights load."""

import math
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import nn

from ..._module_bypass import chain_of_layers
from ..._overrides import Guarded
from ...data._specs.base import Device

__all__ = ["MLP", "ConvNet"]

Layer = Callable[..., nn.Module]
Activation = Callable[..., Callable[[torch.Tensor], torch.Tensor]]
Options = Mapping[str, Any] | Sequence[Mapping[str, Any]] | None
Sizes = int | Sequence[Any]

_LAZY: dict[Layer, Layer] = {nn.Linear: nn.LazyLinear, nn.Conv2d: nn.LazyConv2d}


class SquashDims(nn.Module):
    """Flattens the last `ndims_in` dimensions."""

    def __init__(self, ndims_in: int = 3) -> None:
        super().__init__()
        self.ndims_in = ndims_in

    def forward(self, value: torch.Tensor) -> torch.Tensor:
        return value.flatten(-self.ndims_in)


class _SqueezeImage(nn.Module):
    def forward(self, value: torch.Tensor) -> torch.Tensor:
        return value.squeeze((-2, -1))


class _SharedBias(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(1))

    def forward(self, value: torch.Tensor) -> torch.Tensor:
        return value + self.bias


class _Function(nn.Module):
    def __init__(self, function: Callable[[torch.Tensor], torch.Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, value: torch.Tensor) -> torch.Tensor:
        return self.function(value)


class _Network(nn.Sequential, Guarded):
    def __getitem__(self, index: slice | int) -> Any:
        """A layer, or a run of layers as a plain `nn.Sequential`."""
        if isinstance(index, slice):
            return nn.Sequential(OrderedDict(list(self.named_children())[index]))
        return super().__getitem__(index)


@chain_of_layers
class MLP(_Network):
    """Linear layers, each hidden one followed by dropout, a norm and an activation. Inputs are concatenated.

    Args:
        in_features: The width of the input. With None, the first call sets it.
        out_features: The width of the output, or its shape.
        depth: The number of hidden layers; by default the length of `num_cells`, or none.
        num_cells: The hidden layers' widths, or one width for `depth` of them. 32 by default.
        activation_kwargs: A dict, or one for each layer; so are `norm_kwargs` and `layer_kwargs`.
        single_bias_last_layer: Give all outputs one bias.
        activate_last_layer: Treat the last layer as a hidden one.
    """

    def __init__(
        self,
        in_features: int | None = None,
        out_features: int | Sequence[int] | None = None,
        depth: int | None = None,
        num_cells: Sizes | None = None,
        activation_class: Activation = nn.Tanh,
        activation_kwargs: Options = None,
        norm_class: Layer | None = None,
        norm_kwargs: Options = None,
        dropout: float | None = None,
        bias_last_layer: bool = True,
        single_bias_last_layer: bool = False,
        layer_class: Layer = nn.Linear,
        layer_kwargs: Options = None,
        activate_last_layer: bool = False,
        device: Device | None = None,
    ) -> None:
        if out_features is None:
            raise ValueError("MLP needs out_features. Give the width of its output, or a shape.")
        if num_cells is None:
            num_cells, depth = 32, depth or 0
        (cells,) = _for_each_layer("MLP", depth, num_cells=num_cells)
        shape = tuple(out_features) if isinstance(out_features, Sequence) else None
        widths: list[Any] = [in_features, *cells, out_features if shape is None else math.prod(shape)]

        layers = []
        for number in range(len(cells) + 1):
            is_last = number == len(cells)
            options = {"bias": bias_last_layer or not is_last} | _options("layer_kwargs", layer_kwargs, number)
            shares_bias = is_last and single_bias_last_layer and options["bias"]
            if shares_bias:
                options["bias"] = False
            layers.append(_weighted(layer_class, widths[number], widths[number + 1], device=device, **options))
            if shares_bias:
                layers.append(_SharedBias())
            if activate_last_layer or not is_last:
                if dropout is not None:
                    layers.append(nn.Dropout(dropout))
                if norm_class is not None:
                    layers.append(norm_class(**_options("norm_kwargs", norm_kwargs, number)))
                layers.append(_activation(activation_class, activation_kwargs, number))
        super().__init__(*layers)
        self.in_features, self.out_features, self.num_cells, self.depth = in_features, out_features, cells, len(cells)
        self._out_shape = shape
        if device is not None:
            self.to(device)

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        value = inputs[0] if len(inputs) == 1 else torch.cat(inputs, -1)
        for layer in self:
            value = layer(value)
        return value if self._out_shape is None else value.reshape(*value.shape[:-1], *self._out_shape)


class ConvNet(_Network):
    """Convolutions, each followed by an activation and a norm, on images of shape `[*batch, channel, height, width]`.

    Args:
        in_features: The input's channels. With None, the first call sets them.
        depth: The number of convolutions; by default the length of the lists that follow.
        num_cells: Output channels: a list, or one number for all layers. So are `kernel_sizes`, `strides` and
            `paddings`. Three layers of 32 by default.
        activation_kwargs: A dict, or one for each layer; so is `norm_kwargs`.
        aggregator_class: The last layer. The default flattens the image.
        squeeze_output: Drop the last two dimensions where their length is 1.
    """

    def __init__(
        self,
        in_features: int | None = None,
        depth: int | None = None,
        num_cells: Sizes | None = None,
        kernel_sizes: Sizes = 3,
        strides: Sizes = 1,
        paddings: Sizes = 0,
        activation_class: Activation = nn.ELU,
        activation_kwargs: Options = None,
        norm_class: Layer | None = None,
        norm_kwargs: Options = None,
        bias_last_layer: bool = True,
        aggregator_class: Layer | None = SquashDims,
        aggregator_kwargs: Mapping[str, Any] | None = None,
        squeeze_output: bool = False,
        device: Device | None = None,
    ) -> None:
        num_cells = [32, 32, 32] if num_cells is None else num_cells
        cells, *geometry = _for_each_layer(
            "ConvNet", depth, num_cells=num_cells, kernel_sizes=kernel_sizes, strides=strides, paddings=paddings
        )
        if not cells:
            raise ValueError("ConvNet has no layers. Give a depth of at least 1.")
        channels, layers = [in_features, *cells], []
        for number, (kernel_size, stride, padding) in enumerate(zip(*geometry, strict=True)):
            bias = bias_last_layer or number < len(cells) - 1
            options = {"kernel_size": kernel_size, "stride": stride, "padding": padding, "bias": bias}
            layers.append(_weighted(nn.Conv2d, channels[number], cells[number], device=device, **options))
            layers.append(_activation(activation_class, activation_kwargs, number))
            if norm_class is not None:
                layers.append(norm_class(**_options("norm_kwargs", norm_kwargs, number)))
        if aggregator_class is not None:
            layers.append(aggregator_class(**(aggregator_kwargs or {})))
        if squeeze_output:
            layers.append(_SqueezeImage())
        super().__init__(*layers)
        self.in_features, self.out_features, self.num_cells, self.depth = in_features, cells[-1], cells, len(cells)
        if device is not None:
            self.to(device)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        batch = inputs.shape[:-3]
        value = inputs.flatten(0, -4) if len(batch) > 1 else inputs
        for layer in self:
            value = layer(value)
        return value.reshape(*batch, *value.shape[1:]) if len(batch) > 1 else value

    @classmethod
    def default_atari_dqn(cls, num_actions: int) -> nn.Sequential:
        """The Q-network of Mnih et al., "Human-level control through deep reinforcement learning" (2015)."""
        return nn.Sequential(
            cls(num_cells=[32, 64, 64], kernel_sizes=[8, 4, 3], strides=[4, 2, 1], activation_class=nn.ReLU),
            MLP(out_features=num_actions, num_cells=[512], activation_class=nn.ReLU),
        )


def _for_each_layer(owner: str, depth: int | None, **sizes: Sizes) -> list[list[Any]]:
    """Each of `sizes` as a list with an item for every layer."""
    lengths = {name: len(size) for name, size in sizes.items() if isinstance(size, Sequence)}
    if depth is not None:
        lengths["depth"] = depth
    if not lengths:
        raise ValueError(f"{owner} cannot tell its depth from one number of cells. Pass depth, or a list as num_cells.")
    if len(set(lengths.values())) > 1 or min(lengths.values()) < 0:
        found = ", ".join(f"{name} gives {length}" for name, length in lengths.items())
        raise ValueError(f"{owner} cannot tell how many layers it has: {found}. Make them agree, on 0 or more.")
    count = max(lengths.values())
    return [list(size) if isinstance(size, Sequence) else [size] * count for size in sizes.values()]


def _options(name: str, options: Options, number: int) -> dict[str, Any]:
    if options is None or isinstance(options, Mapping):
        return dict(options or {})
    if number >= len(options):
        raise ValueError(f"{name} has only {len(options)} items. Give one dict for all layers, or one for each.")
    return dict(options[number])


def _weighted(layer: Layer, inputs: int | None, outputs: Any, device: Device | None, **options: Any) -> nn.Module:
    if layer in _LAZY:  # Other classes may not take a device, and are moved later.
        options["device"] = device
    if inputs is not None:
        return layer(inputs, outputs, **options)
    if layer not in _LAZY:
        raise ValueError(f"{layer} has no lazy form that could find its input's width. Pass in_features.")
    return _LAZY[layer](outputs, **options)


def _activation(make: Activation, options: Options, number: int) -> nn.Module:
    activation = make(**_options("activation_kwargs", options, number))
    if not callable(activation):
        raise TypeError(f"activation_class made {activation!r}. Give a class such as nn.ReLU.")
    return activation if isinstance(activation, nn.Module) else _Function(activation)
