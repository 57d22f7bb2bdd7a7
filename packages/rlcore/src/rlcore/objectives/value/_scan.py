"""The two operations that every estimator is made of: a one-step bootstrap, and a reverse linear scan.

Each is defined in torch, which serves every device, autograd and `torch.compile`, and has a compiled twin for plain
CPU tensors. Episode ends select rather than multiply by zero, so an inf or a NaN never crosses one.

Callers pass what `_inputs.checked` returns: one shape, one floating dtype, boolean flags.
"""

import functools
import math
from types import ModuleType
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..._private_api.torch_state import is_forward_ad_on, is_traced

Discount = float | Tensor


def bootstrap(
    discount: Discount, reward: Tensor, next_value: Tensor, terminated: Tensor, baseline: Tensor | None = None
) -> Tensor:
    """`reward + discount * next_value`, or the reward alone where `terminated`; less `baseline`, if there is one."""
    if not _suits_kernel(reward, next_value, terminated, discount, baseline):
        total = reward + discount * next_value.masked_fill(terminated, 0)
        return total if baseline is None else total - baseline
    rewards, baselines = reward.numpy(force=True), None if baseline is None else _flat(baseline)
    out = np.empty(rewards.shape, rewards.dtype)
    _load_kernels().bootstrap(
        out.ravel(), _discounts(discount, out), rewards.ravel(), _flat(next_value), _flat(terminated), baselines
    )
    return torch.from_numpy(out)


def reverse_scan(discount: Discount, term: Tensor, final: Tensor, done: Tensor, dim: int) -> Tensor:
    """Solve `y[t] = term[t] + discount[t] * y[t + 1]` along `dim`; where `done`, and at the end, `y[t] = final[t]`.

    The result may take the place of `final`, so pass a tensor that nothing else needs, such as one from `bootstrap`.
    """
    if not _suits_kernel(final, term, done, discount):
        return _doubling_scan(discount, term, final, done, dim)
    result = final.contiguous()
    out = result.numpy()
    finals, steps, width = out.ravel(), out.shape[dim], math.prod(out.shape[dim + 1 :])
    terms = finals if term is final else _flat(term)
    _load_kernels().scan(_discounts(discount, out), terms, finals, _flat(done), steps, width)
    return result


def _doubling_scan(discount: Discount, term: Tensor, final: Tensor, done: Tensor, dim: int) -> Tensor:
    """The scan in log2(T) rounds (Hillis and Steele, "Data Parallel Algorithms", 1986).

    Each round starts with `y[t] = total[t] + weight[t] * y[t + reach]`, the second term absent where `ended`. The
    last `reach` steps have always ended, so what `roll` wraps around is never used.
    """
    steps = term.shape[dim]
    is_last = torch.arange(steps, device=term.device) == steps - 1
    ended = (done.movedim(dim, -1) | is_last).movedim(-1, dim)
    total = torch.where(ended, final, term)
    weight = (discount * torch.ones_like(total)).masked_fill(ended, 0)
    reach = 1
    while reach < steps:
        total = total + weight * total.roll(-reach, dim).masked_fill(ended, 0)
        weight = weight * weight.roll(-reach, dim).masked_fill(ended, 0)
        ended = ended | ended.roll(-reach, dim)
        reach *= 2
    return total


def _suits_kernel(first: Tensor, *others: Discount | None) -> bool:
    """Whether these are ordinary CPU tensors or numbers, and nothing needs to see the operations on them."""
    if is_traced() or is_forward_ad_on() or not first.numel():
        return False
    for each in (first, *others):
        if type(each) is Tensor:
            if not each.is_cpu or (each.requires_grad and torch.is_grad_enabled()):
                return False
        elif each is not None and type(each) is not float:
            return False
    return True


@functools.cache
def _load_kernels() -> ModuleType:
    from . import _kernels

    return _kernels


def _discounts(discount: Discount, out: NDArray[Any]) -> NDArray[Any]:
    """One discount for all of `out`, or one for each element."""
    if isinstance(discount, float):
        return np.array((discount,), out.dtype)
    return _flat(discount if discount.ndim == 0 or discount.shape == out.shape else discount.expand(out.shape))


def _flat(tensor: Tensor) -> NDArray[Any]:
    return tensor.numpy(force=True).ravel()
