"""Specs of several choices at once, each among its own number of options."""

from typing import Any, Self

import numpy as np
import torch

from ..._errors import refuse
from .base import Device, DType, Leaf, Shape, as_size
from .discrete import CategoricalBox, _holds_bits, _one_hot


class _Multi(Leaf):
    """`_own_shape` is the part of the shape that the choices take up, and comes last."""

    def __init__(self, nvec: Any, own_shape: Shape, shape: Shape | None, device: Device | None, dtype: DType) -> None:
        self._counts = np.array(nvec, np.int64, ndmin=1)
        if not self._counts.size or (self._counts < 1).any():
            raise ValueError(f"{type(self).__name__} got nvec={nvec}. Give numbers of at least 1.")
        super().__init__(own_shape if shape is None else shape, device, dtype)
        self._own_shape = as_size(own_shape)
        self._check_shape()

    @property
    def space(self) -> list[CategoricalBox]:
        return [CategoricalBox(n) for n in self._counts.ravel().tolist()]

    @property
    def domain(self) -> str:
        return "discrete"

    def _details(self) -> dict[str, Any]:
        return {"nvec": self._counts.tolist()}

    def _draw(self, shape: Shape | None) -> list[torch.Tensor]:
        """The index of each choice."""
        batch = self._batched(shape)[: -len(self._own_shape)]
        return [torch.randint(box.n, batch, device=self.device) for box in self.space]

    def _take(self, positions: torch.Tensor, ndim: int) -> Self:
        spec = super()._take(positions, ndim)
        spec._check_shape()
        return spec

    def _check_shape(self) -> None:
        if self.shape[-len(self._own_shape) :] != self._own_shape:
            raise ValueError(
                f"{type(self).__name__} cannot have shape {tuple(self.shape)}. It must end in {tuple(self._own_shape)}."
            )


class MultiCategorical(_Multi):
    """Indices, each from 0 to below its entry of `nvec`, in the last dimensions."""

    def __init__(
        self,
        nvec: Any,
        shape: Shape | None = None,
        device: Device | None = None,
        dtype: DType = torch.int64,
        mask: None = None,
        remove_singleton: bool = True,
    ) -> None:
        refuse("MultiCategorical", mask=mask)
        super().__init__(nvec, np.shape(nvec) or (1,), shape, device, dtype)

    @property
    def nvec(self) -> torch.Tensor:
        return torch.tensor(self._counts, device=self.device).expand(self.shape)

    def rand(self, shape: Shape | None = None) -> torch.Tensor:
        return torch.stack(self._draw(shape), -1).reshape(self._batched(shape)).to(self.dtype)

    def project(self, val: torch.Tensor) -> torch.Tensor:
        whole = val.round() if val.is_floating_point() else val
        return whole.clamp_min(0).minimum(self.nvec.to(val.device) - 1).to(self.dtype)

    def to_one_hot(self, val: torch.Tensor, safe: bool | None = None) -> torch.Tensor:
        if safe:
            self.assert_is_in(val)
        return self.to_one_hot_spec().encode(val)

    def to_one_hot_spec(self) -> "MultiOneHot":
        return MultiOneHot(self._counts, (*self.shape[:-1], int(self._counts.sum())), self.device)

    def _allows(self, value: torch.Tensor) -> bool:
        return bool((self.project(value) == value).all())


class MultiOneHot(_Multi):
    """One-hot vectors whose lengths are `nvec`, end to end in the last dimension."""

    def __init__(
        self,
        nvec: Any,
        shape: Shape | None = None,
        device: Device | None = None,
        dtype: DType = torch.bool,
        use_register: bool = False,
        mask: None = None,
    ) -> None:
        refuse("MultiOneHot", use_register=use_register, mask=mask, **{"an nvec with several axes": np.ndim(nvec) > 1})
        super().__init__(nvec, int(np.sum(np.asarray(nvec))), shape, device, dtype)

    @property
    def nvec(self) -> list[int]:
        return [box.n for box in self.space]

    def _join(self, indices: Any) -> torch.Tensor:
        return torch.cat([_one_hot(index, n, self.dtype) for index, n in zip(indices, self.nvec, strict=True)], -1)

    def rand(self, shape: Shape | None = None) -> torch.Tensor:
        return self._join(self._draw(shape))

    def project(self, val: torch.Tensor) -> torch.Tensor:
        return self._join(self.to_categorical(val).unbind(-1))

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
        parts = torch.split(val.byte() if val.dtype == torch.bool else val, self.nvec, -1)
        return torch.stack([part.argmax(-1) for part in parts], -1)

    def to_categorical_spec(self) -> MultiCategorical:
        return MultiCategorical(self._counts, (*self.shape[:-1], len(self._counts)), self.device)

    def _allows(self, value: torch.Tensor) -> bool:
        return _holds_bits(value) and all((part.sum(-1) == 1).all() for part in torch.split(value, self.nvec, -1))
