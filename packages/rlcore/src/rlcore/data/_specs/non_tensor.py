"""The spec of an entry that is not a tensor, such as text."""

from typing import Any, Self

import torch
from tensordict import NonTensorData, NonTensorStack

from ..._errors import refuse
from .base import Device, Leaf, Shape, as_device, as_size


class NonTensor(Leaf):
    """Any Python object but a tensor. `rand`, `zero` and `one` all give `example_data`.

    Args:
        feature_dims: How many of the last dimensions one object spans; by default, all. Along the others, each place
            has an object of its own.
        batched: The same as `feature_dims=0`.
    """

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
        refuse("NonTensor", dtype=dtype)
        if batched is not None and feature_dims is not None:
            raise ValueError("NonTensor got both batched and feature_dims. Pass one.")
        self.shape, self.device, self.dtype = as_size(shape), None if device is None else as_device(device), None
        self.example_data = example_data
        self.feature_dims = feature_dims if feature_dims is not None else 0 if batched else self.ndim

    @property
    def domain(self) -> str:
        return "discrete"

    def zero(self, shape: Shape | None = None) -> Any:
        size = torch.Size(self._batched(shape))
        return self._examples(size, 0 if self.feature_dims >= self.ndim else len(size) - self.feature_dims)

    rand = one = zero

    def _examples(self, size: torch.Size, stacked_dims: int) -> Any:
        """One object for each place along the first `stacked_dims` dimensions."""
        if not stacked_dims or not size[0]:
            return NonTensorData(self.example_data, batch_size=size, device=self.device)
        return NonTensorStack(*(self._examples(size[1:], stacked_dims - 1) for _ in range(size[0])))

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

    def cardinality(self) -> float:
        raise RuntimeError("A NonTensor's values cannot be counted. Leave it out of the spec.")

    def _details(self) -> dict[str, Any]:
        return {"example_data": self.example_data}

    def _allows(self, value: torch.Tensor) -> bool:
        return False
