"""Whether something is tracing torch's operations, and the hooks, weights and children of a module."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad

#: The attributes in which a module keeps its children and hooks, and those in which it keeps its weights.
STRUCTURE_ATTRIBUTES = ("_modules", "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
WEIGHT_ATTRIBUTES = ("_parameters", "_buffers")

#: Whether one of `torch.func`'s transforms, such as `vmap`, is running.
is_in_func_transform = torch._C._are_functorch_transforms_active
is_func_wrapper = torch._C._functorch.is_functorch_wrapped_tensor
has_global_hooks: Any = getattr(nn.modules.module, "_has_any_global_hook", lambda: True)
lerp_each_ = torch._foreach_lerp_


def is_traced() -> bool:
    """Whether a compiler, a tracer, `torch.func` or a dispatch mode would miss work that is done outside torch."""
    return (
        torch.compiler.is_compiling()
        or is_in_func_transform()
        or torch._C._len_torch_dispatch_stack() > 0
        or torch._C._is_tracing()
    )


def is_forward_ad_on() -> bool:
    return forward_ad._current_level >= 0


def has_hooks(module: nn.Module) -> bool:
    """Whether a call of this module, or its backward pass, would run a hook of its own."""
    if module._forward_hooks or module._forward_pre_hooks:
        return True
    return bool(module._backward_hooks or module._backward_pre_hooks)


def has_gradient_hooks(tensor: Tensor) -> bool:
    return bool(tensor._backward_hooks or tensor._post_accumulate_grad_hooks)


def children_of(module: nn.Module) -> dict[str, Any]:
    """Unlike `named_children`, this lists a child as often as it occurs."""
    return module._modules


def direct_weights(module: nn.Module) -> dict[str, Any]:
    """The parameters and buffers of the module itself, not of its children. One that is left out is None."""
    return {**module._parameters, **module._buffers}


def has_trainable_weights(module: nn.Module) -> bool:
    """Whether a parameter or a buffer of the module itself needs a gradient."""
    for weight in (*module._parameters.values(), *module._buffers.values()):
        if weight is not None and weight.requires_grad:
            return True
    return False


def weight_slots(module: Any, path: list[str], name: str) -> dict[str, Tensor]:
    """The dict that holds the weight `name` of the submodule at `path`. Writing to it replaces the weight."""
    for part in path:
        module = module._modules[part]
    parameters: dict[str, Tensor] = module._parameters
    return parameters if name in parameters else module._buffers
