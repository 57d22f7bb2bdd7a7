"""tanh in place, by NumPy where that is quicker. On a CPU, torch's own can take as long as the layer before it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

_FEWEST_ELEMENTS = 8192  # With fewer, the call costs more than it saves.
_MOST_THREADS = 2  # NumPy uses one.


def tanh_(value: Tensor) -> Tensor:
    """As `value.tanh_()`, to within rounding."""
    if (
        type(value) is Tensor
        and not _is_traced()
        and value.is_cpu
        and value.dtype is torch.float32
        and value.numel() >= _FEWEST_ELEMENTS
        and torch.get_num_threads() <= _MOST_THREADS
    ):
        return _Tanh.apply(value)  # type: ignore[no-untyped-call, no-any-return]
    return value.tanh_()


def _is_traced() -> bool:
    """Whether something is following torch's operations, and would miss NumPy's."""
    return bool(
        torch.compiler.is_compiling()
        or torch._C._are_functorch_transforms_active()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._get_tracing_state()
    )


class _Tanh(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, value: Tensor) -> Tensor:
        array = value.detach().numpy()
        np.tanh(array, out=array)
        context.mark_dirty(value)
        context.save_for_backward(value)
        context.save_for_forward(value)
        return value

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        return torch.ops.aten.tanh_backward.default(gradient, *context.saved_tensors)

    @staticmethod
    def jvp(context: Any, tangent: Tensor) -> Tensor:
        return tangent.copy_(_Tanh.backward(context, tangent))
