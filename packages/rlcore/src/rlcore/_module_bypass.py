"""Calling a policy without the bookkeeping of the tensordict modules that wrap its networks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from tensordict import TensorDictBase
from tensordict.nn import (
    InteractionType,
    ProbabilisticTensorDictModule,
    ProbabilisticTensorDictSequential,
    TensorDictModule,
    TensorDictSequential,
    set_interaction_type,
    skip_existing,
)
from tensordict.nn.probabilistic import interaction_type

from ._overrides import is_unmodified, snapshot
from ._private_api import tensordict_modules
from ._private_api.torch_state import has_global_hooks
from ._tensordicts import NestedKey, lookup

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
        return module if "_" in out_keys else partial(_apply, module, module.module, module.in_keys, out_keys)
    if kind is TensorDictSequential:
        return partial(_chain, [_bypass(part) for part in tensordict_modules.parts_of(module)])
    if kind is ProbabilisticTensorDictModule:
        if not tensordict_modules.only_samples(module):
            return module
        return partial(_sample, module, tensordict_modules.sampler_of(module))
    head = tensordict_modules.head_of(module)
    if not isinstance(head, ProbabilisticTensorDictModule):
        return module
    sample = _bypass(head)
    if sample is head:
        sample = tensordict_modules.always_sampling(head)
    return partial(_draw, _bypass(tensordict_modules.body_of(module)), head.default_interaction_type, sample)


def _apply(
    module: Call, network: Callable[..., Any], in_keys: list[NestedKey], out_keys: list[Any], data: TensorDictBase
) -> Any:
    inputs = []
    for key in in_keys:
        inputs.append(value := lookup(data, key))
        if type(value) is not torch.Tensor:
            return module(data)
    output = network(*inputs)
    if type(output) is torch.Tensor and len(out_keys) == 1:
        return data.set(out_keys[0], output)
    if type(output) is not tuple or [*map(type, output)] != [torch.Tensor] * len(out_keys):
        return TensorDictModule(lambda: output, [], out_keys)(data)
    for key, value in zip(out_keys, output, strict=True):
        data.set(key, value)
    return data


def _chain(parts: list[Call], data: TensorDictBase) -> TensorDictBase:
    for part in parts:
        data = part(data)
    return data


def _draw(body: Call, default: InteractionType, sample: Call, data: TensorDictBase) -> Any:
    with set_interaction_type(interaction_type() or default):
        data = body(data)
    return sample(data)


def _sample(head: ProbabilisticTensorDictModule, sampler: Callable[..., Any], data: TensorDictBase) -> TensorDictBase:
    sample = sampler(head.get_dist(data), interaction_type=interaction_type())
    if isinstance(sample, TensorDictBase):
        return data.update(sample)
    (value,) = (sample,) if isinstance(sample, torch.Tensor) else sample
    return data.set(head.dist_sample_keys[0], value)
