"""The spec of an entry that is not a tensor, such as text."""

from typing import Any, Self

import torch
from tensordict import NonTensorData

from ..._errors import refuse
from .base import Device, Leaf, Shape, as_device, as_size


class NonTensor(Leaf):
    """Any Python object but a tensor. `rand`, `zero` and `one` all give `example_data`."""

    device: Any
    dtype: Any

    def __init__(
        self,
        shape: Shape = (1,),
        device: Device | None = None,
        dtype: None = None,
        example_data: Any = None,
        batched: bool | None = None,
        feature_dims: int | None = None,
    ) -> None:
        refuse("NonTensor", dtype=dtype, batched=batched, feature_dims=feature_dims)
        self.shape, self.device, self.dtype = as_size(shape), None if device is None else as_device(device), None
        self.example_data = example_data

    @property
    def domain(self) -> str:
        return "discrete"

    def zero(self, shape: Shape | None = None) -> Any:
        return NonTensorData(self.example_data, batch_size=self._batched(shape), device=self.device)

    rand = one = zero

    def is_in(self, val: Any) -> bool:
        return not isinstance(val, torch.Tensor)

    def project(self, val: Any) -> Any:
        return val

    def encode(self, val: Any, *, ignore_device: bool = False) -> Any:
        return NonTensorData(val, batch_size=self.shape, device=None if ignore_device else self.device)

    def to_numpy(self, val: Any, safe: bool | None = None) -> Any:
        return val

    def to(self, dest: Device | torch.dtype | None) -> Self:
        return self if isinstance(dest, torch.dtype) else super().to(dest)

    def _allows(self, value: torch.Tensor) -> bool:
        return False
