"""Specs of several choices at once, each among its own number of options."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch

from ..._errors import refuse
from .base import Device, DType, Shape, as_size
from .choices import Choices, hottest_index, nearest_index, one_hot
from .discrete import CategoricalBox


class _Multi(Choices):
    """`own_shape` is the part of the shape that the choices take up, and comes last."""

    def __init__(self, nvec: Any, own_shape: Shape, shape: Shape | None, device: Device | None, dtype: DType) -> None:
        self._counts: np.ndarray[Any, Any] = nvec
        if not self._counts.size or (self._counts < 1).any():
            raise ValueError(f"{type(self).__name__} got nvec={nvec}. Give numbers of at least 1.")
        super().__init__(own_shape if shape is None else shape, device, dtype)
        self._own_shape = as_size(own_shape)
        if self.shape[-len(self._own_shape) :] != self._own_shape:
            raise ValueError(
                f"{type(self).__name__} cannot have shape {tuple(self.shape)}. It must end in {tuple(self._own_shape)}."
            )

    @property
    def space(self) -> list[CategoricalBox]:
        return [CategoricalBox(n) for n in self._options]

    @property
    def _options(self) -> list[int]:
        return list(self._counts.ravel().tolist())

    @property
    def _batch(self) -> torch.Size:
        return self.shape[: -len(self._own_shape)]

    def _details(self) -> dict[str, Any]:
        return {"nvec": self._counts.tolist(), **super()._details()}


class MultiCategorical(_Multi):
    """Indices, each from 0 to below its entry of `nvec`, in the last dimensions.

    Args:
        remove_singleton: Makes no difference: a value always has the spec's shape.
    """

    def __init__(
        self,
        nvec: Any,
        shape: Shape | None = None,
        device: Device | None = None,
        dtype: DType = torch.int64,
        mask: torch.Tensor | None = None,
        remove_singleton: bool = True,
    ) -> None:
        counts = _as_array(nvec)
        super().__init__(counts, counts.shape, shape, device, dtype)
        self.update_mask(mask)

    @property
    def nvec(self) -> torch.Tensor:
        return torch.tensor(self._counts, device=self.device).expand(self.shape)

    def _split(self, value: torch.Tensor) -> Sequence[torch.Tensor]:
        return list(map(nearest_index, value.flatten(-len(self._own_shape)).unbind(-1), self._options))

    def _join(self, indices: Sequence[torch.Tensor]) -> torch.Tensor:
        value = torch.stack(list(indices), -1)
        if len(self._own_shape) > 1:
            value = value.reshape(*value.shape[:-1], *self._own_shape)
        return value if value.dtype is self.dtype else value.to(self.dtype)

    def to_one_hot(self, val: torch.Tensor, safe: bool | None = None) -> torch.Tensor:
        if safe:
            self.assert_is_in(val)
        return self.to_one_hot_spec().encode(val)

    def to_one_hot_spec(self) -> "MultiOneHot":
        return MultiOneHot(self._counts, (*self._batch, sum(self._options)), self.device, mask=self.mask)

    def to_categorical(self, val: torch.Tensor, safe: bool | None = None) -> torch.Tensor:
        return val

    def to_categorical_spec(self) -> Self:
        return self


class MultiOneHot(_Multi):
    """One-hot vectors whose lengths are `nvec`, end to end in the last dimension."""

    def __init__(
        self,
        nvec: Any,
        shape: Shape | None = None,
        device: Device | None = None,
        dtype: DType = torch.bool,
        use_register: bool = False,
        mask: torch.Tensor | None = None,
    ) -> None:
        counts = _as_array(nvec)
        refuse("MultiOneHot", use_register=use_register, **{"an nvec with several axes": counts.ndim > 1})
        super().__init__(counts, int(counts.sum()), shape, device, dtype)
        self.update_mask(mask)

    @property
    def nvec(self) -> list[int]:
        return self._options

    def _split(self, value: torch.Tensor) -> Sequence[torch.Tensor]:
        return [hottest_index(part) for part in torch.split(value, self._options, -1)]

    def _join(self, indices: Sequence[torch.Tensor]) -> torch.Tensor:
        return torch.cat([one_hot(index, n, self.dtype) for index, n in zip(indices, self._options, strict=True)], -1)

    def encode(self, val: Any, *, ignore_device: bool = False) -> torch.Tensor:
        choices = MultiCategorical(self._counts, device=self.device)
        index = choices.encode(val, ignore_device=ignore_device)
        if not choices.is_in(index):
            raise ValueError(f"Cannot encode {val} as choices among {self.nvec}. Give an index below each.")
        return self._join(index.unbind(-1))

    def to_numpy(self, val: torch.Tensor, safe: bool | None = None) -> Any:
        return self.to_categorical(val, safe).numpy(force=True)

    def to_categorical(self, val: torch.Tensor, safe: bool | None = None) -> torch.Tensor:
        if safe:
            self.assert_is_in(val)
        return torch.stack(list(self._split(val)), -1)

    def to_categorical_spec(self) -> MultiCategorical:
        return MultiCategorical(self._counts, (*self._batch, len(self._counts)), self.device, mask=self.mask)

    def to_one_hot(self, val: torch.Tensor, safe: bool | None = None) -> torch.Tensor:
        return val

    def to_one_hot_spec(self) -> Self:
        return self


def _as_array(nvec: Any) -> np.ndarray[Any, Any]:
    return np.array(nvec.tolist() if isinstance(nvec, torch.Tensor) else nvec, np.int64, ndmin=1)
