"""Specs of quantities: numbers within bounds, or any number."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch

from ..._errors import refuse
from .base import Device, DType, Leaf, Shape, as_dtype, as_size


@dataclass
class Interval:
    """The bounds of a spec, as `spec.space.low` and `spec.space.high`."""

    low: torch.Tensor
    high: torch.Tensor


class Bounded(Leaf):
    """Numbers from `low` to `high`, both included. The bounds are numbers or arrays that broadcast to `shape`."""

    space: Interval

    def __init__(
        self,
        low: Any = None,
        high: Any = None,
        shape: Shape | None = None,
        device: Device | None = None,
        dtype: DType | None = None,
        **unsupported: object,
    ) -> None:
        refuse("Bounded", **unsupported)
        if low is None or high is None:
            raise TypeError("Bounded needs both low and high. For a spec without bounds, use Unbounded.")
        low, high = (_as_bound(bound, as_dtype(dtype)) for bound in (low, high))
        if shape is None and low.ndim == high.ndim == 0:
            raise ValueError("Bounded cannot tell its shape from two plain numbers. Pass shape, as in shape=(1,).")
        try:
            size = torch.broadcast_tensors(low, high)[0].shape if shape is None else as_size(shape)  # type: ignore[no-untyped-call]
            low, high = low.expand(size), high.expand(size)
        except NotImplementedError:
            raise
        except RuntimeError:
            raise ValueError(
                f"Bounds of shapes {tuple(low.shape)} and {tuple(high.shape)} do not fit shape={shape}. "
                "Give numbers, or arrays that broadcast to the spec's shape."
            ) from None
        super().__init__(size, device, dtype)
        if not low.is_meta and not (low.cpu() <= high.cpu()).all():
            raise ValueError("Bounded's low is above its high, or is NaN. Check the order of the arguments.")
        self._use_bounds(low, high)

    @property
    def low(self) -> torch.Tensor:
        return self.space.low

    @property
    def high(self) -> torch.Tensor:
        return self.space.high

    def rand(self, shape: Shape | None = None) -> torch.Tensor:
        """A uniform draw. Where the range is infinite, a draw near the finite bound, or near zero."""
        low, high, size = self.low, self.high, self._batched(shape)
        if not self.dtype.is_floating_point:
            precise = torch.float64 if self.dtype.itemsize > 2 else torch.float32
            count = high.to(precise) - low.to(precise) + 1
            drawn = (torch.rand(size, dtype=precise, device=self.device) * count).floor() + low
            return drawn.minimum(high).to(self.dtype).maximum(low).minimum(high)
        unit = torch.rand(size, dtype=self.dtype, device=self.device)
        value = unit * (high - low) + low
        if not self._is_narrow:
            noise, huge = unit.logit(eps=1e-3), torch.finfo(self.dtype).max / 2
            near = torch.where(low > -huge, low + noise.abs(), torch.where(high < huge, high - noise.abs(), noise))
            value = torch.where((high - low).isfinite(), value, near)
        return value.clamp(low, high)

    def project(self, val: torch.Tensor) -> torch.Tensor:
        low, high = self.low.to(val.device), self.high.to(val.device)
        inside = (val | low) & high if val.dtype == self.dtype == torch.bool else val.clamp(low, high)
        return inside.to(self.dtype)

    def to(self, dest: Device | torch.dtype | None) -> Self:
        spec = super().to(dest)
        if spec is not self:
            spec.space = Interval(self.low.to(spec.device, spec.dtype), self.high.to(spec.device, spec.dtype))
            if spec.dtype != self.dtype and not spec.low.is_meta:
                spec._is_narrow = _is_narrow(spec.low, spec.high)
        return spec

    def _allows(self, value: torch.Tensor) -> bool:
        return bool(((value >= self.low.to(value.device)) & (value <= self.high.to(value.device))).all())

    def _details(self) -> dict[str, Any]:
        return {"low": self.low, "high": self.high}

    def _draws_in_blocks(self) -> bool:
        return type(self).rand is Bounded.rand and self._is_narrow

    def _stack(self, specs: Sequence[Any], dim: int) -> Self:
        low, high = torch.stack([spec.low for spec in specs], dim), torch.stack([spec.high for spec in specs], dim)
        stacked = copy.copy(self)
        stacked.shape = low.shape
        stacked._use_bounds(low, high)
        return stacked

    def _use_bounds(self, low: torch.Tensor, high: torch.Tensor) -> None:
        self._is_narrow = low.is_meta or _is_narrow(low.cpu(), high.cpu())
        self.space = Interval(low.to(self.device).clone(), high.to(self.device).clone())

    def _take(self, positions: torch.Tensor, ndim: int) -> Self:
        spec = super()._take(positions, ndim)
        flat = (self.shape[:ndim].numel(), *self.shape[ndim:])
        low, high = (bound.reshape(flat)[positions.flatten()].reshape(spec.shape) for bound in (self.low, self.high))
        spec.space = Interval(low, high)
        return spec


class Unbounded(Leaf):
    """Any number of the dtype."""

    def __init__(
        self, shape: Shape = (1,), device: Device | None = None, dtype: DType | None = None, **unsupported: object
    ) -> None:
        refuse("Unbounded", **unsupported)
        super().__init__(shape, device, dtype)

    @property
    def space(self) -> Interval:
        if self.dtype == torch.bool:
            return Interval(self.zero(), self.one())
        limits = torch.finfo(self.dtype) if self.dtype.is_floating_point else torch.iinfo(self.dtype)
        return Interval(self.zero().fill_(limits.min), self.zero().fill_(limits.max))

    def rand(self, shape: Shape | None = None) -> torch.Tensor:
        """A standard normal draw, or for an integer dtype, a uniform one among its non-negative values."""
        value = torch.empty(self._batched(shape), dtype=self.dtype, device=self.device)
        return value.normal_() if self.dtype.is_floating_point else value.random_()

    def project(self, val: torch.Tensor) -> torch.Tensor:
        return val.to(self.dtype)

    def _allows(self, value: torch.Tensor) -> bool:
        return True


def _as_bound(bound: Any, dtype: torch.dtype) -> torch.Tensor:
    return (bound.detach() if isinstance(bound, torch.Tensor) else torch.from_numpy(np.array(bound))).to(dtype)


def _is_narrow(low: torch.Tensor, high: torch.Tensor) -> bool:
    return not low.is_floating_point() or bool((high - low).isfinite().all())
