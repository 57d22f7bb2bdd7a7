"""Specs of one choice, as an index or a one-hot vector, and of a row of bits."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from ..._errors import refuse
from .base import Device, DType, Leaf, Shape, as_size
from .choices import Choices, hottest_index, nearest_index, one_hot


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

    @property
    def _options(self) -> list[int]:
        return [self.n]

    def _details(self) -> dict[str, Any]:
        return {"n": self.n, **super()._details()}

    def _draws_in_blocks(self) -> bool:
        return type(self).rand in (Categorical.rand, OneHot.rand, Binary.rand) and "mask" not in self._details()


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


class Categorical(_Discrete, Choices):
    """Indices from 0 to n - 1."""

    def __init__(
        self,
        n: int,
        shape: Shape | None = None,
        device: Device | None = None,
        dtype: DType = torch.int64,
        mask: torch.Tensor | None = None,
    ) -> None:
        super().__init__(n, shape, device, dtype)
        self.update_mask(mask)

    @property
    def _batch(self) -> torch.Size:
        return self.shape

    def _split(self, value: torch.Tensor) -> Sequence[torch.Tensor]:
        return [nearest_index(value, self.n)]

    def _join(self, indices: Sequence[torch.Tensor]) -> torch.Tensor:
        return indices[0].to(self.dtype)

    def rand(self, shape: Shape | None = None) -> torch.Tensor:
        if self.mask is not None:
            return super().rand(shape)
        return torch.randint(self.n, self._batched(shape), dtype=self.dtype, device=self.device)

    def index(self, index: torch.Tensor, tensor_to_index: torch.Tensor) -> torch.Tensor:
        """The entries of the last dimension that `index`, a value of this spec, chooses."""
        return _chosen(tensor_to_index, index.long())

    def to_one_hot(self, val: torch.Tensor, safe: bool | None = None) -> torch.Tensor:
        if safe:
            self.assert_is_in(val)
        return one_hot(val, self.n, torch.bool)

    def to_one_hot_spec(self) -> "OneHot":
        return OneHot(self.n, (*self.shape, self.n), self.device, mask=self.mask)

    def to_categorical(self, val: torch.Tensor, safe: bool | None = None) -> torch.Tensor:
        return val

    def to_categorical_spec(self) -> Self:
        return self


class OneHot(_Vector, Choices):
    """Vectors of length n, in the last dimension, with a single entry set."""

    def __init__(
        self,
        n: int,
        shape: Shape | None = None,
        device: Device | None = None,
        dtype: DType | None = torch.bool,
        use_register: bool = False,
        mask: torch.Tensor | None = None,
    ) -> None:
        refuse("OneHot", use_register=use_register)
        super().__init__(n, shape, device, dtype)
        self.update_mask(mask)

    @property
    def _batch(self) -> torch.Size:
        return self.shape[:-1]

    def _split(self, value: torch.Tensor) -> Sequence[torch.Tensor]:
        return [hottest_index(value)]

    def _join(self, indices: Sequence[torch.Tensor]) -> torch.Tensor:
        return one_hot(indices[0], self.n, self.dtype)

    def encode(self, val: Any, *, ignore_device: bool = False) -> torch.Tensor:
        index = torch.as_tensor(val if isinstance(val, torch.Tensor) else np.array(val))
        if ((index < 0) | (index >= self.n)).any():
            raise ValueError(f"Cannot encode {val} as one of {self.n} choices. Give indices from 0 to {self.n - 1}.")
        return one_hot(index if ignore_device else index.to(self.device), self.n, self.dtype)

    def to_numpy(self, val: torch.Tensor, safe: bool | None = None) -> Any:
        return self.to_categorical(val, safe).numpy(force=True)

    def index(self, index: torch.Tensor, tensor_to_index: torch.Tensor) -> torch.Tensor:
        """The entries of the last dimension that `index`, a value of this spec, chooses."""
        return _chosen(tensor_to_index, hottest_index(index))

    def to_categorical(self, val: torch.Tensor, safe: bool | None = None) -> torch.Tensor:
        if safe:
            self.assert_is_in(val)
        return hottest_index(val)

    def to_categorical_spec(self) -> Categorical:
        return Categorical(self.n, self.shape[:-1], self.device, mask=self.mask)

    def to_one_hot(self, val: torch.Tensor, safe: bool | None = None) -> torch.Tensor:
        return val

    def to_one_hot_spec(self) -> Self:
        return self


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

    def cardinality(self) -> int:
        return 1 << self.n

    def enumerate(self, use_mask: bool = False) -> torch.Tensor:
        numbers = torch.arange(self.cardinality(), device=self.device).reshape(-1, *[1] * self.ndim)
        bits = (numbers >> torch.arange(self.n, device=self.device).flip(0)) & 1
        return bits.expand(-1, *self.shape).to(self.dtype)

    def _allows(self, value: torch.Tensor) -> bool:
        return bool(((value == 0) | (value == 1)).all())


def _chosen(values: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
    return values.gather(-1, index.expand(values.shape[:-1]).unsqueeze(-1)).squeeze(-1)
