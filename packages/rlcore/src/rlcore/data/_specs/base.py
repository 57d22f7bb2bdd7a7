"""What every spec can do, and what the specs of single tensors share."""

import copy
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import torch

from ..._overrides import Guarded

Shape = int | Sequence[int]
Device = torch.device | str | int
DType = torch.dtype | str


def as_size(shape: Shape | None) -> torch.Size:
    if shape is None:
        return torch.Size()
    size = torch.Size(shape if isinstance(shape, Sequence) else [operator.index(shape)])
    if any(length < 0 for length in size):
        raise NotImplementedError(f"rlcore does not support the dynamic shape {tuple(size)}. Pad to a fixed shape.")
    return size


def as_device(device: Device) -> torch.device:
    """The device as tensors report it: "cuda" gains its index, and "cpu:0" loses it."""
    return torch.empty(0, device=device).device


def as_dtype(dtype: DType | None) -> torch.dtype:
    if dtype is None:
        return torch.get_default_dtype()
    found = getattr(torch, dtype, None) if isinstance(dtype, str) else dtype
    if not isinstance(found, torch.dtype):
        raise TypeError(f"{dtype!r} is not a torch dtype. Use one such as torch.float32.")
    return found


class TensorSpec(Guarded, ABC):
    """The shape, dtype, device and allowed values of a tensor, or of a TensorDict.

    Where a method takes a `shape`, it goes in front of the spec's own.
    """

    shape: torch.Size
    device: torch.device | None
    dtype: torch.dtype | None

    #: `stacked.stack`, which puts itself here. Its module imports this one, and `rlcore.data` imports both.
    _stack_specs: ClassVar[Callable[..., Any]]

    @abstractmethod
    def rand(self, shape: Shape | None = None) -> Any:
        """A random allowed value, drawn from torch's generator for the spec's device."""

    @abstractmethod
    def zero(self, shape: Shape | None = None) -> Any:
        """Zeros, whether or not the spec allows them."""

    @abstractmethod
    def one(self, shape: Shape | None = None) -> Any:
        """Ones, whether or not the spec allows them."""

    @abstractmethod
    def is_in(self, val: Any) -> bool:
        """Whether `val` has the spec's dtype, ends in its shape and holds only allowed values."""

    @abstractmethod
    def project(self, val: Any) -> Any:
        """The allowed value nearest to `val`."""

    @abstractmethod
    def encode(self, val: Any, *, ignore_device: bool = False) -> Any:
        """A simulator's value (a number, an array, a dict) in the spec's form."""

    @abstractmethod
    def to_numpy(self, val: Any, safe: bool | None = None) -> Any:
        """The inverse of `encode`. With `safe`, a value outside the spec is an error."""

    @abstractmethod
    def to(self, dest: Device | torch.dtype | None) -> Self:
        """The spec on another device or with another dtype; itself if nothing changes."""

    @abstractmethod
    def clone(self) -> Self:
        """A copy that shares nothing with the spec."""

    @abstractmethod
    def _take(self, positions: torch.Tensor, ndim: int) -> Self:
        """Flatten the first `ndim` dimensions and index them with `positions`. Every change of shape is this."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def ndimension(self) -> int:
        return self.ndim

    def sample(self, shape: Shape | None = None) -> Any:
        return self.rand(shape)

    def zeros(self, shape: Shape | None = None) -> Any:
        return self.zero(shape)

    def ones(self, shape: Shape | None = None) -> Any:
        return self.one(shape)

    def contains(self, item: Any) -> bool:
        return self.is_in(item)

    def __contains__(self, item: Any) -> bool:
        return self.is_in(item)

    def assert_is_in(self, value: Any) -> None:
        if not self.is_in(value):
            raise AssertionError(f"{value} is not in {self}. Use the spec's project() to bring it inside.")

    def type_check(self, value: Any, key: Any = None) -> None:
        """Raise unless `value` has the spec's dtype. `key` names it in the message."""
        if value.dtype is not self.dtype:
            raise TypeError(f"{key or 'The value'} is {value.dtype}, and its spec {self.dtype}. Convert it.")

    def cardinality(self) -> float:
        """The number of values that one item of a batch can have."""
        return float("inf")

    def enumerate(self, use_mask: bool = False) -> Any:
        """Each of those values, along a new first dimension. With `use_mask`, only those that the mask allows."""
        raise NotImplementedError(f"The values of a {type(self).__name__} cannot be listed. Use a spec of choices.")

    def memoize_encode(self, mode: bool = True) -> None:
        """Makes no difference: `encode` has nothing to remember."""

    def erase_memoize_cache(self) -> None:
        """Makes no difference either."""

    def clear_device_(self) -> Self:
        """Makes a difference only to a `Composite`."""
        return self

    def cpu(self) -> Self:
        return self.to("cpu")

    def cuda(self, device: int | None = None) -> Self:
        return self.to("cuda" if device is None else f"cuda:{device}")

    def expand(self, *shape: Any) -> Self:
        return self._rearrange(lambda positions: positions.expand(*shape))

    def reshape(self, *shape: Any) -> Self:
        return self._rearrange(lambda positions: positions.reshape(*shape))

    view = reshape

    def flatten(self, start_dim: int, end_dim: int) -> Self:
        return self._rearrange(lambda positions: positions.flatten(start_dim, end_dim))

    def unflatten(self, dim: int, sizes: Sequence[int]) -> Self:
        return self._rearrange(lambda positions: torch.unflatten(positions, dim, sizes))

    def squeeze(self, dim: int | None = None) -> Self:
        return self._rearrange(lambda positions: positions.squeeze() if dim is None else positions.squeeze(dim))

    def unsqueeze(self, dim: int) -> Self:
        return self._rearrange(lambda positions: positions.unsqueeze(dim))

    def unbind(self, dim: int = 0) -> tuple[Self, ...]:
        return tuple(self._take(positions, self.ndim) for positions in self._positions().unbind(dim))

    def __getitem__(self, index: Any) -> Any:
        return self._rearrange(lambda positions: positions[index])

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        """`torch.stack`, `torch.index_select`, `torch.squeeze`, `torch.unsqueeze` and `torch.unbind` take specs."""
        if function is torch.stack:
            return cls._stack_specs(*arguments, **options or {})
        if function is torch.index_select:
            return _index_select(*arguments, **options or {})
        if function in (torch.squeeze, torch.unsqueeze, torch.unbind):
            return getattr(arguments[0], function.__name__)(*arguments[1:], **options or {})
        return NotImplemented

    def _positions(self) -> torch.Tensor:
        return torch.arange(self.shape.numel(), device="cpu").reshape(self.shape)

    def _rearrange(self, change: Callable[[torch.Tensor], torch.Tensor]) -> Self:
        return self._take(change(self._positions()), self.ndim)


def take(spec: TensorSpec, positions: torch.Tensor, ndim: int) -> Any:
    """The spec at these positions among its first `ndim` dimensions, flattened. A spec of specs asks this of each."""
    return spec._take(positions, ndim)


def _index_select(spec: TensorSpec, dim: int, index: torch.Tensor) -> Any:
    return spec[(slice(None),) * range(spec.ndim)[dim] + (index.cpu(),)]


class Leaf(TensorSpec):
    """The spec of a single tensor."""

    device: torch.device
    dtype: torch.dtype

    def __init__(self, shape: Shape | None, device: Device | None, dtype: DType | None) -> None:
        self.shape = as_size(shape)
        self.device = torch.get_default_device() if device is None else as_device(device)
        self.dtype = as_dtype(dtype)

    @abstractmethod
    def _allows(self, value: torch.Tensor) -> bool:
        """Whether a tensor that ends in the spec's shape holds only allowed values."""

    def _details(self) -> dict[str, Any]:
        """What sets this spec apart, besides its shape, dtype and device."""
        return {}

    def _draws_in_blocks(self) -> bool:
        """Whether, on the CPU, `rand([n])` gives exactly what n calls of `rand()` would."""
        return False

    def _stack(self, specs: Sequence[Any], dim: int) -> Self | None:
        """Specs of this one's class, shape, dtype and device, as one with a new dimension; or None if they differ."""
        if any(spec != self for spec in specs):
            return None
        return self._rearrange(lambda positions: torch.stack([positions] * len(specs), dim))

    def _batched(self, shape: Shape | None) -> torch.Size:
        return self.shape if shape is None else as_size(shape) + self.shape

    def _ends_in_shape(self, value: torch.Tensor) -> bool:
        return value.ndim >= self.ndim and value.shape[value.ndim - self.ndim :] == self.shape

    @property
    def domain(self) -> str:
        return "continuous" if self.dtype.is_floating_point else "discrete"

    def zero(self, shape: Shape | None = None) -> torch.Tensor:
        return torch.zeros(self._batched(shape), dtype=self.dtype, device=self.device)

    def one(self, shape: Shape | None = None) -> torch.Tensor:
        return torch.ones(self._batched(shape), dtype=self.dtype, device=self.device)

    def is_in(self, val: Any) -> bool:
        fits = isinstance(val, torch.Tensor) and val.dtype == self.dtype and self._ends_in_shape(val)
        return fits and self._allows(val)

    def encode(self, val: Any, *, ignore_device: bool = False) -> torch.Tensor:
        source = val if isinstance(val, torch.Tensor) else np.array(val)
        value = torch.as_tensor(source, dtype=self.dtype, device=None if ignore_device else self.device)
        if self._ends_in_shape(value):
            return value
        if value.numel() == self.shape.numel():
            return value.reshape(self.shape)
        raise ValueError(f"Cannot encode a value of shape {tuple(value.shape)}. It must end in {tuple(self.shape)}.")

    def to_numpy(self, val: torch.Tensor, safe: bool | None = None) -> Any:
        if safe:
            self.assert_is_in(val)
        return val.numpy(force=True)

    def to(self, dest: Device | torch.dtype | None) -> Self:
        if dest is None:
            return self
        device, dtype = (self.device, dest) if isinstance(dest, torch.dtype) else (as_device(dest), self.dtype)
        if (device, dtype) == (self.device, self.dtype):
            return self
        spec = copy.copy(self)
        spec.device, spec.dtype = device, dtype
        return spec

    def clone(self) -> Self:
        return copy.deepcopy(self)

    def _take(self, positions: torch.Tensor, ndim: int) -> Self:
        spec = copy.copy(self)
        spec.shape = positions.shape + self.shape[ndim:]
        return spec

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Leaf) or type(other) is not type(self):
            return False
        if (self.shape, self.dtype, self.device) != (other.shape, other.dtype, other.device):
            return False
        ours, theirs = self._details(), other._details()
        if ours.keys() != theirs.keys():
            return False
        pairs = zip(ours.values(), theirs.values(), strict=True)
        return all(torch.equal(a, b) if isinstance(a, torch.Tensor) else a == b for a, b in pairs)

    def __repr__(self) -> str:
        fields = {**self._details(), "shape": tuple(self.shape), "dtype": self.dtype, "device": self.device}
        return f"{type(self).__name__}({', '.join(f'{name}={_brief(value)}' for name, value in fields.items())})"


def _brief(value: object) -> str:
    if not isinstance(value, torch.Tensor) or value.is_meta:
        return str(value)
    distinct = torch.unique(value)
    if len(distinct) == 1:
        return str(distinct.item())
    return str(value.tolist()) if value.numel() <= 8 else f"{distinct[0].item()}..{distinct[-1].item()}"
