"""Standardising entries by running statistics."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import torch
from tensordict import TensorDict, TensorDictBase

from ..._errors import refuse
from ..._overrides import snapshot_methods
from ..._tensordicts import NestedKey, as_path
from ...data import TensorSpec, Unbounded
from ._base import HOOKS, Keys
from ._compose import Compose
from ._mapping import KeyTransform, Rule
from ._values import ObservationNorm

_FIELDS = ("sum", "ssq", "count")


class _Sums(NamedTuple):
    """Decayed totals of an entry's values, of their squares, and of their number."""

    sum: torch.Tensor
    ssq: torch.Tensor
    count: torch.Tensor  # type: ignore[assignment]


@snapshot_methods(HOOKS)
class VecNorm(KeyTransform):
    """Standardises `in_keys`, or the observation and the reward, by the mean and deviation of all that it has seen.

    Args:
        decay: The share of their weight that earlier values keep at each call.
        eps: The least that the variance can be.
        shapes: The shape of one value of each entry. By default, whatever follows the batch size.
    """

    def __init__(
        self,
        in_keys: Keys = None,
        out_keys: Keys = None,
        shared_td: None = None,
        lock: None = None,
        decay: float = 0.9999,
        eps: float = 1e-4,
        shapes: Sequence[Sequence[int]] | None = None,
        new_api: bool | None = None,
    ) -> None:
        refuse("VecNorm", shared_td=shared_td, lock=lock, new_api=new_api)
        super().__init__(["observation", "reward"] if in_keys is None else in_keys, out_keys)
        if shapes is not None and len(shapes) != len(self.in_keys):
            raise ValueError(f"VecNorm got {len(shapes)} shapes for {self.in_keys}. Give one for each.")
        self.decay, self.eps, self.shapes, self.frozen = decay, eps, shapes, False
        self._sums: dict[NestedKey, _Sums] = {}

    def freeze(self) -> Self:
        """Stop updating the statistics."""
        self.frozen = True
        return self

    def unfreeze(self) -> Self:
        self.frozen = False
        return self

    def frozen_copy(self) -> Self:
        """A copy for another env, which follows this one's statistics and never changes them."""
        return self.clone().freeze()

    def _standardize(self, key: NestedKey, batch_dims: int, value: torch.Tensor) -> torch.Tensor:
        if not value.is_floating_point():
            raise TypeError(f"VecNorm got {key!r} as {value.dtype}. Convert it first, as ToTensorImage does.")
        if not self.frozen:
            if self.shapes is not None:
                batch_dims = value.ndim - len(self.shapes[self.in_keys.index(key)])
            self._update(key, batch_dims, value.detach())
        mean, deviation = self._moments(key)
        return (value - mean.to(value.device)) / deviation.to(value.device)

    def _update(self, key: NestedKey, batch_dims: int, value: torch.Tensor) -> None:
        total, squares, count = value, value * value, value.shape[:batch_dims].numel()
        for _ in range(batch_dims):
            total, squares = total.sum(0), squares.sum(0)
        if key not in self._sums:
            self._sums[key] = _Sums(total.clone(), squares, torch.full((1,), float(count), device=value.device))
            return
        old = _Sums(*(each.to(value.device) * self.decay for each in self._sums[key]))
        self._sums[key] = _Sums(old.sum + total, old.ssq + squares, old.count + count)

    def _moments(self, key: NestedKey) -> tuple[torch.Tensor, torch.Tensor]:
        if key not in self._sums:
            raise RuntimeError(f"VecNorm has no statistics of {key!r} yet. Take a step first, or load a state.")
        total, squares, count = self._sums[key]
        mean = total / count[0]
        return mean, (squares / count[0] - mean * mean).clamp_min(self.eps).sqrt().clamp_min(self.eps)

    def _call(self, next_tensordict: TensorDictBase) -> TensorDictBase:
        for source, target in self._pairs(self.in_keys, self.out_keys):
            if source in next_tensordict:  # As in TorchRL, since the default keys need not exist.
                next_tensordict.set(target, self._standardize(source, next_tensordict.ndim, next_tensordict[source]))
        return next_tensordict

    def forward(self, next_tensordict: TensorDictBase) -> TensorDictBase:
        return self._call(next_tensordict)

    def _transform_leaf(self, spec: Any) -> TensorSpec:
        return Unbounded(spec.shape, spec.device, spec.dtype)

    def _rules(self) -> list[Rule]:
        changes = [partial(self._standardize, key, 0) for key in self.in_keys]
        triples = zip(self.in_keys, self.out_keys, changes, strict=True)
        return [Rule([source], target, change, change) for source, target, change in triples]

    @property
    def loc(self) -> TensorDict:
        return TensorDict({key: self._moments(key)[0] for key in self._sums})

    @property
    def scale(self) -> TensorDict:
        return TensorDict({key: self._moments(key)[1] for key in self._sums})

    @property
    def standard_normal(self) -> bool:
        return True

    def denorm(self, tensordict: TensorDictBase) -> TensorDictBase:
        """A shallow copy, with the entries that were standardised back on their own scale."""
        restored: TensorDictBase = tensordict.copy()
        for source, target in self._pairs(self.in_keys, self.out_keys):
            if target in tensordict:
                mean, deviation = self._moments(source)
                restored.set(source, tensordict[target] * deviation + mean)
        return restored

    def to_observation_norm(self) -> Compose | ObservationNorm:
        """The present statistics, as a transform that never changes."""
        norms = [
            ObservationNorm(*self._moments(source), [source], [target], standard_normal=True)
            for source, target in self._pairs(self.in_keys, self.out_keys)
        ]
        return norms[0] if len(norms) == 1 else Compose(*norms)

    def get_extra_state(self) -> dict[str, torch.Tensor]:
        return {
            _state_name(key, field): value
            for key, sums in self._sums.items()
            for field, value in zip(_FIELDS, sums, strict=True)
        }

    def set_extra_state(self, state: Mapping[str, torch.Tensor]) -> None:
        self._sums.clear()
        for key in self.in_keys:
            if _state_name(key, "sum") in state:
                self._sums[key] = _Sums(*(state[_state_name(key, field)].clone() for field in _FIELDS))


def _state_name(key: NestedKey, field: str) -> str:
    return f"{'-<.>-'.join(as_path(key))}_{field}"
