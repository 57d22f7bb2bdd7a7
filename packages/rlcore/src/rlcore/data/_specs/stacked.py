"""Stacks of specs that differ in their shapes, their options or their keys. Each keeps its members apart."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
from tensordict import LazyStackedTensorDict, TensorDictBase

from ..._tensordicts import NestedKey, as_path
from .base import Device, Shape, TensorSpec, as_size, take
from .composite import Composite


def stack(specs: Sequence[Any], dim: int = 0) -> Any:
    """One ordinary spec if the specs differ only in their bounds, and otherwise a stack that keeps them apart."""
    first = specs[0]
    if all(spec is None for spec in specs):
        return None
    if not _can_stack(specs):
        raise RuntimeError(
            f"Cannot stack {list(specs)}. Give specs of one device, dtype and number of dimensions, "
            "and composites of one shape."
        )
    if not -first.ndim - 1 <= dim <= first.ndim:
        raise IndexError(f"Cannot stack specs of shape {tuple(first.shape)} along {dim}. Give one of their dimensions.")
    dim %= first.ndim + 1
    if isinstance(first, Composite):
        return _stack_composites(specs, dim)
    are_alike = not isinstance(first, Stacked) and len({(type(spec), spec.shape) for spec in specs}) == 1
    joined = first._stack(specs, dim) if are_alike else None
    return Stacked(*specs, dim=dim) if joined is None else joined


def _stack_composites(specs: Sequence[Composite], dim: int) -> Composite:
    apart = StackedComposite(*specs, dim=dim)
    entries = [spec for spec in apart.values() if spec is not None]
    is_uneven = any(isinstance(spec, StackedComposite) or -1 in spec.shape for spec in entries)
    if is_uneven or any(len(spec.keys()) > len(apart.keys()) for spec in specs):
        return apart
    return Composite(apart, shape=apart.shape, device=apart.device)


def _can_stack(specs: Sequence[Any]) -> bool:
    if not all(isinstance(spec, TensorSpec) for spec in specs):
        return all(spec is None for spec in specs)
    forms = {(spec.shape if isinstance(spec, Composite) else spec.ndim, spec.dtype, spec.device) for spec in specs}
    return len(forms) == 1


def _stacked_shape(specs: Sequence[TensorSpec], dim: int) -> torch.Size:
    """-1 stands for a length in which the specs differ."""
    lengths = [each[0] if len(set(each)) == 1 else -1 for each in zip(*(spec.shape for spec in specs), strict=True)]
    return torch.Size([*lengths[:dim], len(specs), *lengths[dim:]])


def _take_from(members: Sequence[Any], dim: int, shape: torch.Size, positions: torch.Tensor, ndim: int) -> Any:
    """`TensorSpec._take`, for a stack of this shape."""
    if dim >= ndim:
        return stack([take(member, positions, ndim) for member in members], positions.ndim + dim - ndim)
    stride = shape[dim + 1 : ndim].numel()
    owners = positions // stride % len(members)
    within = positions // (stride * len(members)) * stride + positions % stride

    def gather(owners: torch.Tensor, within: torch.Tensor) -> Any:
        for axis in range(owners.ndim):
            if (owners != owners.narrow(axis, 0, 1)).any():
                return stack(list(map(gather, owners.unbind(axis), within.unbind(axis))), axis)
        return take(members[int(owners.flatten()[0])], within, ndim - 1)

    return gather(owners, within)


class Stacked(TensorSpec):
    """Specs of tensors, along `dim`. Where their lengths differ, the shape has -1, and values are nested tensors."""

    def __init__(self, *specs: TensorSpec, dim: int) -> None:
        self.dim = dim % (specs[0].ndim + 1)
        self._members = list(specs)
        self.shape, self.device, self.dtype = _stacked_shape(specs, self.dim), specs[0].device, specs[0].dtype

    def __len__(self) -> int:
        return self.shape[0]

    def _join(self, values: list[torch.Tensor]) -> torch.Tensor:
        dim = values[0].ndim + 1 - self.ndim + self.dim
        if -1 not in self.shape:
            return torch.stack(values, dim)
        if dim:
            raise NotImplementedError(
                "Tensors of different shapes stack only along dimension 0. Unbind the spec first."
            )
        return torch.nested.nested_tensor(values)

    def _pairs(self, value: torch.Tensor) -> list[tuple[TensorSpec, torch.Tensor]]:
        return list(zip(self._members, value.unbind(value.ndim - self.ndim + self.dim), strict=True))

    def rand(self, shape: Shape | None = None) -> torch.Tensor:
        return self._join([member.rand(shape) for member in self._members])

    def zero(self, shape: Shape | None = None) -> torch.Tensor:
        return self._join([member.zero(shape) for member in self._members])

    def one(self, shape: Shape | None = None) -> torch.Tensor:
        return self._join([member.one(shape) for member in self._members])

    def is_in(self, value: Any) -> bool:
        if not isinstance(value, torch.Tensor) or value.ndim < self.ndim:
            return False
        fits = value.size(self.dim - self.ndim) == len(self._members)
        return fits and all(member.is_in(part) for member, part in self._pairs(value))

    def project(self, val: torch.Tensor) -> torch.Tensor:
        return self._join([member.project(part) for member, part in self._pairs(val)])

    def encode(self, val: Any, *, ignore_device: bool = False) -> Any:
        raise NotImplementedError("A stack of different specs cannot encode. Have each of its members do so.")

    def to_numpy(self, val: torch.Tensor, safe: bool | None = None) -> Any:
        if safe:
            self.assert_is_in(val)
        return val.numpy(force=True)

    def to(self, dest: Device | torch.dtype | None) -> Self:
        moved = [member.to(dest) for member in self._members]
        return self if moved[0] is self._members[0] else type(self)(*moved, dim=self.dim)

    def clone(self) -> Self:
        return copy.deepcopy(self)

    def _take(self, positions: torch.Tensor, ndim: int) -> Any:
        return _take_from(self._members, self.dim, self.shape, positions, ndim)

    def unbind(self, dim: int = 0) -> tuple[Any, ...]:
        return tuple(self._members) if dim % self.ndim == self.dim else super().unbind(dim)

    def __getitem__(self, index: Any) -> Any:
        if -1 not in self.shape:
            return super().__getitem__(index)
        if Ellipsis in (index if isinstance(index, tuple) else ()):
            raise NotImplementedError("A spec whose shape has -1 takes no Ellipsis. Index its first dimensions.")
        even = self.shape[: self.shape.index(-1)]
        return self._take(torch.arange(even.numel(), device="cpu").reshape(even)[index], len(even))

    def _positions(self) -> torch.Tensor:
        if -1 in self.shape:
            raise NotImplementedError(f"Cannot change the shape {tuple(self.shape)}. Change each member's instead.")
        return super()._positions()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stacked) and self.dim == other.dim and self.unbind(self.dim) == other.unbind(self.dim)

    def __repr__(self) -> str:
        return f"Stacked({', '.join(map(repr, self._members))}, dim={self.dim})"


class StackedComposite(Composite):
    """Composites, along `dim`. Its keys are those that they all have, and its values are lazy stacks."""

    def __init__(self, *specs: Composite, dim: int) -> None:
        self.dim = dim % (specs[0].ndim + 1)
        shared = [name for name in specs[0] if _can_stack([spec.get(name, NotImplemented) for spec in specs])]
        entries = {name: stack([spec[name] for spec in specs], self.dim) for name in shared}
        super().__init__(entries, shape=_stacked_shape(specs, self.dim), device=specs[0].device)
        #: What each member has besides.
        self._extras = [{name: spec[name] for name in spec if name not in shared} for spec in specs]

    def __len__(self) -> int:
        return self.shape[0]

    def _members(self) -> list[Composite]:
        shared = Composite(self, shape=self.shape, device=self.device).unbind(self.dim)
        return [member.update(extra) for member, extra in zip(shared, self._extras, strict=True)]

    def _pairs(self, value: TensorDictBase) -> list[tuple[Composite, TensorDictBase]]:
        return list(zip(self._members(), value.unbind(value.ndim - self.ndim + self.dim), strict=True))

    def __setitem__(self, key: NestedKey, spec: Any) -> None:
        super().__setitem__(key, spec)
        for extra in vars(self).get("_extras", ()):
            extra.pop(as_path(key)[0], None)

    def __delitem__(self, key: NestedKey) -> None:
        """Delete the entry from every member that has it."""
        members = self._members()
        holders = [member for member in members if key in member]
        if key in self or not holders:
            super().__delitem__(key)
            return
        self._require_unlocked()
        name, *within = as_path(key)
        if name in self:
            del self[name][tuple(within)]
            return
        for member in holders:
            del member[key]
        self._extras = [{name: member[name] for name in member if name not in self} for member in members]

    def empty(self) -> Any:
        return Composite(shape=self.shape, device=self.device)

    def _fill(self, shape: Shape | None, make: Callable[[TensorSpec], Any]) -> Any:
        return LazyStackedTensorDict.maybe_dense_stack(list(map(make, self._members())), len(as_size(shape)) + self.dim)

    def is_in(self, value: Any) -> bool:
        if not isinstance(value, TensorDictBase) or value.shape[max(value.ndim - self.ndim, 0) :] != self.shape:
            return False
        return all(member.is_in(part) for member, part in self._pairs(value))

    def project(self, val: TensorDictBase) -> TensorDictBase:
        parts = [member.project(part) for member, part in self._pairs(val)]
        return LazyStackedTensorDict.maybe_dense_stack(parts, val.ndim - self.ndim + self.dim)

    def type_check(self, value: Any, selected_keys: Any = None) -> None:
        if not isinstance(value, TensorDictBase):
            super().type_check(value, selected_keys)
            return
        for member, part in self._pairs(value):
            member.type_check(part, selected_keys)

    def encode(self, val: Any, *, ignore_device: bool = False) -> Any:
        raise NotImplementedError("A stack of different specs cannot encode. Have each of its members do so.")

    def _take(self, positions: torch.Tensor, ndim: int) -> Any:
        return _take_from(self._members(), self.dim, self.shape, positions, ndim)

    def _map(self, change: Callable[[TensorSpec], TensorSpec]) -> Self:
        changed: list[Any] = list(map(change, self._members()))
        return type(self)(*changed, dim=self.dim)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, StackedComposite) or self.dim != other.dim:
            return False
        return self.unbind(self.dim) == other.unbind(self.dim)

    def __repr__(self) -> str:
        return f"StackedComposite({', '.join(map(repr, self._members()))}, dim={self.dim})"


TensorSpec._stack_specs = staticmethod(stack)
