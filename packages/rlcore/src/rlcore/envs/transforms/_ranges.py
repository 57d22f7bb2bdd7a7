"""Transforms that bring numbers into a range: by scaling, by clipping, or by keeping only their sign."""

from typing import Any

import torch

from ..._overrides import snapshot_methods
from ...data import Bounded, TensorSpec, Unbounded
from ._base import HOOKS, Keys
from ._mapping import KeyTransform

_LEAST_SCALE = 1e-6


@snapshot_methods(HOOKS)
class RewardScaling(KeyTransform):
    """`reward * scale + loc`, or with `standard_normal`, `(reward - loc) / scale`."""

    loc: torch.Tensor
    scale: torch.Tensor
    standard_normal: torch.Tensor

    def __init__(
        self, loc: Any, scale: Any, in_keys: Keys = None, out_keys: Keys = None, standard_normal: bool = False
    ) -> None:
        super().__init__(["reward"] if in_keys is None else in_keys, out_keys)
        scale = torch.as_tensor(scale)
        if (scale < 0).any():
            raise ValueError("RewardScaling got a negative scale. Give one of zero or more.")
        self.register_buffer("standard_normal", torch.as_tensor(standard_normal))
        self.register_buffer("loc", torch.as_tensor(loc))
        self.register_buffer("scale", scale.clamp_min(_LEAST_SCALE))

    def _apply_transform(self, reward: torch.Tensor) -> torch.Tensor:
        return (reward - self.loc) / self.scale if self.standard_normal else reward * self.scale + self.loc


class _Limiting(KeyTransform):
    """Its inverse is the same function, so it accepts every input that the env does."""

    def _inv_apply_transform(self, state: torch.Tensor) -> torch.Tensor:
        return self._apply_transform(state)

    def _transform_input_leaf(self, spec: Any) -> TensorSpec:
        unchanged: TensorSpec = spec
        return unchanged


@snapshot_methods(HOOKS)
class ClipTransform(_Limiting):
    """Clamps entries between the numbers `low` and `high`, of which one may be left out."""

    low: torch.Tensor | None
    high: torch.Tensor | None

    def __init__(
        self,
        in_keys: Keys = None,
        out_keys: Keys = None,
        in_keys_inv: Keys = None,
        out_keys_inv: Keys = None,
        *,
        low: Any = None,
        high: Any = None,
    ) -> None:
        super().__init__(in_keys, out_keys, in_keys_inv, out_keys_inv)
        bounds = [None if bound is None else torch.as_tensor(bound) for bound in (low, high)]
        if bounds == [None, None] or any(bound is not None and bound.ndim for bound in bounds):
            raise TypeError(f"ClipTransform got {low=} and {high=}. Give a single number for one of them, or for both.")
        if low is not None and high is not None and not low < high:
            raise ValueError(f"ClipTransform got {low=} and {high=}. Make low the smaller.")
        self.register_buffer("low", bounds[0])
        self.register_buffer("high", bounds[1])

    def _apply_transform(self, obs: torch.Tensor) -> torch.Tensor:
        return obs.clamp(self.low, self.high)

    def _transform_leaf(self, spec: Any) -> TensorSpec:
        widest = Unbounded(spec.shape, spec.device, spec.dtype).space
        low, high = self._apply_transform(widest.low), self._apply_transform(widest.high)
        return Bounded(low, high, spec.shape, spec.device, low.dtype)


@snapshot_methods(HOOKS)
class SignTransform(_Limiting):
    """Replaces entries with their signs: -1, 0 or 1."""

    def __init__(
        self, in_keys: Keys = None, out_keys: Keys = None, in_keys_inv: Keys = None, out_keys_inv: Keys = None
    ) -> None:
        super().__init__(in_keys, out_keys, in_keys_inv, out_keys_inv)

    def _apply_transform(self, obs: torch.Tensor) -> torch.Tensor:
        return obs.sign()

    def _transform_leaf(self, spec: Any) -> TensorSpec:
        return Bounded(-1 if spec.dtype.is_signed else 0, 1, spec.shape, spec.device, spec.dtype)
