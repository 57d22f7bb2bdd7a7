"""tanh in place, by our own loop where that is quicker. On a CPU, torch's can take as long as the layer before it."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from ..._private_api.torch_state import is_forward_ad_on, is_traced

_FEWEST_ELEMENTS = 8192  # With fewer, the call costs more than it saves.
_MOST_THREADS = 2  # The loop uses one.


def _torch_is_quicker() -> bool:
    """torch's tanh is MKL's, which has a quick version only for Intel's processors with AVX-512."""
    processor = torch.cpu.get_capabilities()
    is_intel = processor.get("cpu_name", "").startswith("Intel")
    return bool(is_intel and processor.get("avx512_f") and torch.backends.mkl.is_available())  # type: ignore[no-untyped-call]


_USES_LOOP = not _torch_is_quicker()


def tanh_(value: Tensor) -> Tensor:
    """As `value.tanh_()`, to within rounding, for a tensor that nothing else has kept."""
    if not (
        _USES_LOOP
        and type(value) is Tensor
        and not is_traced()
        and value.is_cpu
        and value.dtype is torch.float32
        and value.numel() >= _FEWEST_ELEMENTS
        and value.is_contiguous()
        and torch.get_num_threads() <= _MOST_THREADS
    ):
        return value.tanh_()
    if value.requires_grad or is_forward_ad_on():
        return _Tanh.apply(value)  # type: ignore[no-untyped-call, no-any-return]
    _loop()(value.numpy().ravel())
    return value


@cache
def _loop() -> Callable[[Any], None]:
    from .tanh_kernel import overwrite

    return overwrite


class _Tanh(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, value: Tensor) -> Tensor:
        _loop()(value.detach().numpy().ravel())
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
