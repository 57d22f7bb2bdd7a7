"""Specs of choices: an index, a one-hot vector, or a row of bits."""

import operator
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from ..._errors import refuse
from .base import Device, DType, Leaf, Shape, as_size


class CategoricalBox(NamedTuple):
    """The number of choices of a spec, as `spec.space.n`."""

    n: int


class _Discrete(Leaf):
    def __init__(self, n: int, shape: Shape | None, device: Device | None, dtype: DType | None) -> None:
        self.n = operator.index(n)
        if self.n < 1:
            raise ValueError(f"{type(self).__name__} got n={n}. Give at least 1.")
        super().__init__(shape, device, dtype)

    @property
    def space(self) -> CategoricalBox:
        return CategoricalBox(self.n)

    @property
    def domain(self) -> str:
        return "discrete"

    def _details(self) -> dict[str, Any]:
        return {"n": self.n}

    def _draws_in_blocks(self) -> bool:
        return type(self).rand in (Categorical.rand, OneHot.rand, Binary.rand)


class _Vector(_Discrete):
    """A spec whose last dimension has length `n`."""

    def __init__(self, n: int, shape: Shape | None, device: Device | None, dtype: DType | None) -> None:
        super().__init__(n, (n,) if shape is None else shape, device, dtype)
        self._check_shape()

    def _take(self, positions: torch.Tensor, ndim: int) -> Self:
        spec = super()._take(positions, ndim)
        spec._check_shape()
        return spec

    def _check_shape(self) -> None:
        if self.shape[-1:] != (self.n,):
            raise ValueError(f"{type(self).__name__} cannot have shape {tuple(self.shape)}. It must end in n={self.n}.")


class Categorical(_Discrete):
    """Indices from 0 to n - 1."""

    def __init__(
        self,
        n: int,
        shape: Shape | None = None,
        device: Device | None = None,
        dtype: DType = torch.int64,
        mask: None = None,
    ) -> None:
        refuse("Categorical", mask=mask)
        super().__init__(n, shape, device, dtype)

    def rand(self, shape: Shape | None = None) -> torch.Tensor:
        return torch.randint(self.n, self._batched(shape), dtype=self.dtype, device=self.device)

    def project(self, val: torch.Tensor) -> torch.Tensor:
        return (val.round() if val.is_floating_point() else val).clamp(0, self.n - 1).to(self.dtype)

    def to_one_hot(self, val: torch.Tensor, safe: bool | None = None) -> torch.Tensor:
        if safe:
            self.assert_is_in(val)
        return _one_hot(val, self.n, torch.bool)

    def to_one_hot_spec(self) -> "OneHot":
        return OneHot(self.n, (*self.shape, self.n), self.device)

    def _allows(self, value: torch.Tensor) -> bool:
        index = value.long()
        return bool(((index == value) & (index >= 0) & (index < self.n)).all())


class OneHot(_Vector):
    """Vectors of length n, in the last dimension, with a single entry set."""

    def __init__(
        self,
        n: int,
        shape: Shape | None = None,
        device: Device | None = None,
        dtype: DType | None = torch.bool,
        use_register: bool = False,
        mask: None = None,
    ) -> None:
        refuse("OneHot", use_register=use_register, mask=mask)
        super().__init__(n, shape, device, dtype)

    def rand(self, shape: Shape | None = None) -> torch.Tensor:
        return _one_hot(torch.randint(self.n, self._batched(shape)[:-1], device=self.device), self.n, self.dtype)

    def project(self, val: torch.Tensor) -> torch.Tensor:
        return _one_hot(self.to_categorical(val), self.n, self.dtype)

    def encode(self, val: Any, *, ignore_device: bool = False) -> torch.Tensor:
        index = torch.as_tensor(val if isinstance(val, torch.Tensor) else np.array(val))
        if ((index < 0) | (index >= self.n)).any():
            raise ValueError(f"Cannot encode {val} as one of {self.n} choices. Give indices from 0 to {self.n - 1}.")
        return _one_hot(index if ignore_device else index.to(self.device), self.n, self.dtype)

    def to_numpy(self, val: torch.Tensor, safe: bool | None = None) -> Any:
        return self.to_categorical(val, safe).numpy(force=True)

    def to_categorical(self, val: torch.Tensor, safe: bool | None = None) -> torch.Tensor:
        if safe:
            self.assert_is_in(val)
        return (val.byte() if val.dtype == torch.bool else val).argmax(-1)

    def to_categorical_spec(self) -> Categorical:
        return Categorical(self.n, self.shape[:-1], self.device)

    def _allows(self, value: torch.Tensor) -> bool:
        return _holds_bits(value) and bool((value.sum(-1) == 1).all())


class Binary(_Vector):
    """Vectors of n independent bits, in the last dimension."""

    def __init__(
        self, n: int | None = None, shape: Shape | None = None, device: Device | None = None, dtype: DType = torch.int8
    ) -> None:
        if n is None:
            if not as_size(shape):
                raise ValueError("Binary cannot tell how many bits it has. Pass n, or a shape that ends in it.")
            n = as_size(shape)[-1]
        super().__init__(n, shape, device, dtype)

    def rand(self, shape: Shape | None = None) -> torch.Tensor:
        return torch.randint(2, self._batched(shape), dtype=self.dtype, device=self.device)

    def project(self, val: torch.Tensor) -> torch.Tensor:
        return (val > 0.5).to(self.dtype)

    def _allows(self, value: torch.Tensor) -> bool:
        return _holds_bits(value)


def _one_hot(index: torch.Tensor, n: int, dtype: torch.dtype) -> torch.Tensor:
    return (index.unsqueeze(-1) == torch.arange(n, device=index.device)).to(dtype)


def _holds_bits(value: torch.Tensor) -> bool:
    return bool(((value == 0) | (value == 1)).all())
