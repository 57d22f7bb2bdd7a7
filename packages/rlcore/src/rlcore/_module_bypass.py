"""Calling a policy without the bookkeeping of the tensordict modules that wrap its networks."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import torch
from tensordict import TensorDictBase
from tensordict.nn import (
    InteractionType,
    NormalParamExtractor,
    ProbabilisticTensorDictModule,
    ProbabilisticTensorDictSequential,
    TensorDictModule,
    TensorDictSequential,
    set_interaction_type,
    skip_existing,
)
from tensordict.nn.probabilistic import interaction_type
from torch import Tensor, nn

from ._overrides import Snapshot, is_unmodified, snapshot
from ._private_api import tensordict_modules
from ._private_api.torch_state import direct_weights, has_global_hooks
from ._tensordicts import NestedKey, lookup, store

Call = Callable[[TensorDictBase], Any]

#: What each class of module runs when it is called. A class comes before those that it is derived from.
_ORIGINALS = {
    kind: snapshot(kind, [name for name in tensordict_modules.CALL_METHODS if hasattr(kind, name)])
    for kind in (
        ProbabilisticTensorDictSequential,
        TensorDictSequential,
        TensorDictModule,
        ProbabilisticTensorDictModule,
    )
}
_LAYER_CALL = ("__call__", "_call_impl", "_compiled_call_impl", "forward")
_LAYERS: dict[type, Snapshot] = {
    kind: snapshot(kind, _LAYER_CALL) for kind in (nn.Sequential, nn.Linear, nn.Tanh, nn.ReLU, NormalParamExtractor)
}
_GET_DIST = snapshot(ProbabilisticTensorDictModule, ["get_dist"])
_REUSABLE: dict[type, Snapshot] = {}
_ONE_SAMPLE = torch.Size()

_Class = TypeVar("_Class", bound=type)


def chain_of_layers(cls: _Class) -> _Class:
    """Marks a `Sequential` that treats one input as its base class does, unless it has an `_out_shape`."""
    _LAYERS[cls] = snapshot(cls, _LAYER_CALL)
    return cls


def reusable(cls: _Class) -> _Class:
    """Marks a distribution whose `update(loc, scale)` gives what a new one with the same options would."""
    _REUSABLE[cls] = snapshot(cls, ["__init__", "update"])
    return cls


def bypass(module: Call) -> Call:
    """A function that does to a TensorDict what `module` does, for as long as `module` is left as it is.

    Around a small network, tensordict's modules spend more on their options than the network does on its sums. Those
    that use none are skipped. Any other part, or one with a hook or a method of its own, is called as it is.
    """
    if has_global_hooks() or skip_existing():
        return module
    call: Call = _bypass(module)
    return call


def _bypass(module: Any) -> Any:
    kind = next((kind for kind in _ORIGINALS if kind in type(module).__mro__), None)
    if kind is None or not is_unmodified(module, _ORIGINALS[kind]):
        return module
    if not tensordict_modules.has_default_routing(module):
        return module
    if kind is TensorDictModule:
        out_keys = module.out_keys_source
        return module if "_" in out_keys else partial(_apply, module, _direct(module.module), module.in_keys, out_keys)
    if kind is TensorDictSequential:
        return partial(_chain, [_bypass(part) for part in tensordict_modules.parts_of(module)])
    if kind is ProbabilisticTensorDictModule:
        return _Sampler(module) if tensordict_modules.uses_global_generator(module) else module
    head = tensordict_modules.head_of(module)
    if not isinstance(head, ProbabilisticTensorDictModule):
        return module
    sample = _bypass(head)
    if sample is head:
        sample = tensordict_modules.always_sampling(head)
    return partial(_draw, _bypass(tensordict_modules.body_of(module)), head.default_interaction_type, sample)


def _direct(network: Any) -> Callable[..., Any]:
    """A chain of layers as one function, without the search for hooks that a call of each would make."""
    layers = _layers_of(network)
    if layers is None:
        return network  # type: ignore[no-any-return]

    def call(*inputs: Tensor) -> Any:
        if len(inputs) != 1:
            return network(*inputs)
        (value,) = inputs
        for layer in layers:
            value = layer(value)
        return value

    return call


def _layers_of(network: Any) -> list[Callable[..., Any]] | None:
    kind = type(network)
    if kind not in _LAYERS or not is_unmodified(network, _LAYERS[kind]):
        return None
    if kind is nn.Linear:
        weights = direct_weights(network)
        if weights.keys() != {"weight", "bias"}:
            return None
        return [partial(nn.functional.linear, **weights)]
    if not isinstance(network, nn.Sequential):
        return [network.forward]
    if getattr(network, "_out_shape", None) is not None:
        return None
    return [layer for child in network for layer in _layers_of(child) or [child]]


def _apply(
    module: Call, network: Callable[..., Any], in_keys: list[NestedKey], out_keys: list[Any], data: TensorDictBase
) -> Any:
    inputs = []
    for key in in_keys:
        inputs.append(value := lookup(data, key))
        if type(value) is not Tensor:
            return module(data)
    output = network(*inputs)
    if type(output) is Tensor and len(out_keys) == 1:
        return store(data, out_keys[0], output)
    if type(output) is not tuple or [*map(type, output)] != [Tensor] * len(out_keys):
        return TensorDictModule(lambda: output, [], out_keys)(data)
    for key, value in zip(out_keys, output, strict=True):
        store(data, key, value)
    return data


def _chain(parts: list[Call], data: TensorDictBase) -> TensorDictBase:
    for part in parts:
        data = part(data)
    return data


def _draw(body: Call, default: InteractionType, sample: Call, data: TensorDictBase) -> Any:
    if interaction_type() is not None:
        return sample(body(data))
    with set_interaction_type(default):
        data = body(data)
    return sample(data)


class _Sampler:
    """What a `ProbabilisticTensorDictModule` does, when it has one sample to write, and perhaps its log-probability."""

    def __init__(self, head: ProbabilisticTensorDictModule) -> None:
        self._head, self._choose = head, tensordict_modules.sampler_of(head)
        self._key: Any = head.dist_sample_keys[0]
        self._log_prob_key: Any = head.log_prob_key if head.return_log_prob else None
        original = _REUSABLE.get(head.distribution_class)
        is_stock = original is not None and is_unmodified(object.__new__(head.distribution_class), original)
        self._may_reuse = is_stock and is_unmodified(head, _GET_DIST) and list(head.dist_keys) == ["loc", "scale"]
        self._last: Any = None

    def __call__(self, data: TensorDictBase) -> Any:
        distribution, mode = self._distribution(data), interaction_type() or self._head.default_interaction_type
        if self._log_prob_key is None:
            sample = self._choose(distribution, interaction_type=mode)
            if isinstance(sample, TensorDictBase):
                return data.update(sample)
            (value,) = (sample,) if isinstance(sample, Tensor) else sample
            return store(data, self._key, value)
        joint = tensordict_modules.joint_sampler_of(distribution) if mode is InteractionType.RANDOM else None
        if joint is None:
            sample = self._choose(distribution, interaction_type=mode)
            log_prob = distribution.log_prob(sample)
        else:
            sample, log_prob = joint(_ONE_SAMPLE)
        return store(store(data, self._key, sample), self._log_prob_key, log_prob)

    def _distribution(self, data: TensorDictBase) -> Any:
        if self._last is not None:
            loc, scale = (lookup(data, key) for key in self._head.in_keys)
            if type(loc) is Tensor and loc.dtype is self._last.loc.dtype and loc.device == self._last.loc.device:
                self._last.update(loc, scale)
                return self._last
        distribution = self._head.get_dist(data)
        if self._may_reuse:
            self._last = distribution
        return distribution
