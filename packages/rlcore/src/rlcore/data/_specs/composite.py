"""The spec of a TensorDict: a tree of specs that share a batch shape."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import torch
from tensordict import TensorDict, TensorDictBase

from ..._errors import refuse
from ..._tensordicts import NestedKey, Path, as_key, as_path, build
from .base import Device, Leaf, Shape, TensorSpec, as_device, as_size, take

_REQUIRED: Any = object()


class EditCounter:
    """Counts the edits of all composites, so that whatever is worked out from a spec can tell when to look again."""

    def __init__(self) -> None:
        self.count = 0


EDITS = EditCounter()


class _Keys(list[NestedKey]):
    """Keys, among which a key is found however it is written: as "a" or as ("a",)."""

    def __contains__(self, key: Any) -> bool:
        return _is_key(key) and super().__contains__(as_key(as_path(key)))


class Composite(TensorSpec):
    """Specs by name, given as a dict or as keywords. A dict among the values, or a tuple key, nests.

    Every entry's shape starts with `shape`. With a `device`, entries are moved to it. An entry that is None
    names a key and describes nothing: no value is drawn or checked for it.
    """

    _is_locked = False

    def __init__(
        self,
        source: "Mapping[Any, Any] | Composite | None" = None,
        /,
        *,
        shape: Shape | None = None,
        device: Device | None = None,
        batch_size: Shape | None = None,
        data_cls: None = None,
        step_mdp_static: bool = False,
        names: None = None,
        **specs: Any,
    ) -> None:
        refuse("Composite", data_cls=data_cls, step_mdp_static=step_mdp_static, names=names)
        if shape is not None and batch_size is not None:
            raise TypeError("Composite got both shape and batch_size, which mean the same. Pass one.")
        self.shape = as_size(batch_size if shape is None else shape)
        self.device = None if device is None else as_device(device)
        self.dtype = None
        self._specs: dict[str, Any] = {}
        for key, spec in [*(source.items() if source is not None else ()), *specs.items()]:
            self[key] = spec

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "shape" and "_specs" in vars(self):
            self._require_unlocked()
            value = Composite(self, shape=value).shape  # Every entry must fit it.
            for child in self._children():
                if child.ndim < len(value):
                    child.shape = value
        super().__setattr__(name, value)

    def _children(self) -> list["Composite"]:
        return [spec for spec in self._specs.values() if isinstance(spec, Composite)]

    @property
    def is_locked(self) -> bool:
        return self._is_locked

    locked = is_locked

    def lock_(self, recurse: bool | None = None) -> Self:
        """Refuse changes to the entries, in nested composites too unless `recurse` is False. A clone is not locked."""
        self._is_locked = True
        for child in () if recurse is False else self._children():
            child.lock_()
        return self

    def unlock_(self, recurse: bool | None = None) -> Self:
        self._is_locked = False
        for child in () if recurse is False else self._children():
            child.unlock_()
        return self

    def _require_unlocked(self) -> None:
        if self._is_locked:
            raise RuntimeError("This Composite is locked. Call its unlock_() first, or change a clone.")

    @property
    def batch_size(self) -> torch.Size:
        return self.shape

    def __getitem__(self, index: Any) -> Any:
        """The entry under a key, or for any other index, that part of the batch."""
        if not _is_key(index):
            return super().__getitem__(index)
        return self.get(index)

    def _missing(self, key: NestedKey) -> KeyError:
        return KeyError(f"The spec has no entry {key!r}. Its keys are {self.keys(True, True)}.")

    def __setitem__(self, key: NestedKey, spec: Any) -> None:
        name, *rest = as_path(key)
        if rest:
            child = self._specs.get(name, Composite(shape=self.shape, device=self.device))
            if not isinstance(child, Composite):
                raise KeyError(f"Cannot set {key!r}, because {name!r} is not a Composite. Delete it first.")
            child[tuple(rest)] = spec
            if name in self._specs:
                return
            spec = child
        self._require_unlocked()
        self._specs[name] = self._adopt(name, spec)
        EDITS.count += 1

    def _adopt(self, name: str, spec: Any) -> TensorSpec | None:
        if spec is None:
            return None
        if isinstance(spec, Composite) and spec.ndim < self.ndim and self.shape[: spec.ndim] == spec.shape:
            spec = Composite(spec, shape=self.shape, device=spec.device)
        elif isinstance(spec, Mapping):
            spec = Composite(spec, shape=self.shape)
        if not isinstance(spec, TensorSpec):
            raise TypeError(f"The entry {name!r} is a {type(spec).__name__}. Give a spec, or a dict of specs.")
        if spec.shape[: self.ndim] != self.shape:
            raise ValueError(
                f"The spec of {name!r} has shape {tuple(spec.shape)}, which does not start with the batch shape "
                f"{tuple(self.shape)}. Use spec.expand({', '.join(map(str, self.shape + spec.shape))})."
            )
        return spec.to(self.device)

    def __delitem__(self, key: NestedKey) -> None:
        if key not in self:
            raise self._missing(key)
        *parents, name = as_path(key)
        if parents:
            del self[tuple(parents)][name]
            return
        self._require_unlocked()
        del self._specs[name]
        EDITS.count += 1

    def get(self, item: NestedKey, default: Any = _REQUIRED) -> Any:
        node: TensorSpec = self
        for name in as_path(item):
            level = node._specs if isinstance(node, Composite) else {}
            if name not in level:
                if default is _REQUIRED:
                    raise self._missing(item)
                return default
            node = level[name]
        return node

    def set(self, name: NestedKey, spec: Any) -> Self:
        self[name] = spec
        return self

    def pop(self, key: NestedKey, default: Any = _REQUIRED) -> Any:
        found = self.get(key, default)
        if key in self:
            del self[key]
        return found

    def separates(self, *keys: NestedKey, default: Any = None) -> Any:
        """Move these entries to a new composite, and return it; or None if there are none."""
        found = {key: spec for key in keys if (spec := self.pop(key, default)) is not None}
        return Composite(found, shape=self.shape, device=self.device) if found else None

    def update(self, dict_or_spec: "Mapping[Any, Any] | Composite") -> Self:
        """Add the entries of another, merging nested ones."""
        for key, spec in dict_or_spec.items():
            present = self.get(key, None)
            if isinstance(present, Composite) and isinstance(spec, Composite | Mapping):
                present.update(spec)
            else:
                self[key] = spec.clone() if isinstance(spec, Composite) else spec
        return self

    def items(self, include_nested: bool = False, leaves_only: bool = False) -> list[tuple[NestedKey, Any]]:
        found: list[tuple[NestedKey, Any]] = []
        for name, spec in self._specs.items():
            if include_nested and isinstance(spec, Composite):
                found += [((name, *as_path(key)), inner) for key, inner in spec.items(True, leaves_only)]
            if not (leaves_only and isinstance(spec, Composite)):
                found.append((name, spec))
        return found

    def keys(self, include_nested: bool = False, leaves_only: bool = False) -> list[NestedKey]:
        return _Keys(key for key, _ in self.items(include_nested, leaves_only))

    def values(self, include_nested: bool = False, leaves_only: bool = False) -> list[Any]:
        return [spec for _, spec in self.items(include_nested, leaves_only)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._specs)

    def __len__(self) -> int:
        return len(self._specs)

    def __contains__(self, item: Any) -> bool:
        return self.get(item, self) is not self if _is_key(item) else self.is_in(item)

    def _described(self) -> list[tuple[str, TensorSpec]]:
        return [(name, spec) for name, spec in self._specs.items() if spec is not None]

    def is_empty(self, recurse: bool = False) -> bool:
        """Whether it has no entries. With `recurse`, composites that describe no tensor do not count."""
        return not (leaves_of(self) if recurse else self._specs)

    def empty(self) -> Self:
        return type(self)(shape=self.shape, device=self.device)

    def rand(self, shape: Shape | None = None) -> TensorDict:
        return self._fill(shape, lambda spec: spec.rand(shape))

    def zero(self, shape: Shape | None = None) -> TensorDict:
        return self._fill(shape, lambda spec: spec.zero(shape))

    def one(self, shape: Shape | None = None) -> TensorDict:
        return self._fill(shape, lambda spec: spec.one(shape))

    def rand_update(self, val: TensorDictBase) -> TensorDictBase:
        """Write random values into `val`, whose batch size ends in the spec's shape."""
        return val.update(self.rand(val.shape[: val.ndim - self.ndim]))

    def zeros_update(self, val: TensorDictBase) -> TensorDictBase:
        return val.update(self.zero(val.shape[: val.ndim - self.ndim]))

    def ones_update(self, val: TensorDictBase) -> TensorDictBase:
        return val.update(self.one(val.shape[: val.ndim - self.ndim]))

    def cardinality(self) -> float:
        leaves = leaves_of(self).values()
        return math.prod(leaf.cardinality() for leaf in leaves) if leaves else 0

    def enumerate(self, use_mask: bool = False) -> TensorDict:
        values = {path: leaf.enumerate(use_mask) for path, leaf in leaves_of(self).items()}
        grids = torch.meshgrid(*(torch.arange(len(each), device="cpu") for each in values.values()), indexing="ij")
        rows = {path: values[path][grid.flatten()] for path, grid in zip(values, grids, strict=True)}
        return TensorDict(rows, (grids[0].numel(), *self.shape), device=self.device)

    def type_check(self, value: Any, selected_keys: Any = None) -> None:
        """Check the dtypes of all of a TensorDict's entries, of some, or of one tensor under a single key."""
        if isinstance(selected_keys, str):
            value = {selected_keys: value} if isinstance(value, torch.Tensor) else value
            selected_keys = [selected_keys]
        for name, spec in self._described():
            if selected_keys is None or name in selected_keys:
                spec.type_check(value[name], None if isinstance(spec, Composite) else name)

    def clear_device_(self) -> Self:
        """Let the entries be on any device from now on."""
        self.device = None
        for child in self._children():
            child.clear_device_()
        return self

    def _fill(self, shape: Shape | None, make: Callable[[TensorSpec], Any]) -> TensorDict:
        return build(
            {name: make(spec) for name, spec in self._specs.items() if spec is not None},
            as_size(shape) + self.shape,
            self.device,
        )

    def is_in(self, val: Any) -> bool:
        """Whether every entry of the spec is in `val` and allowed. Other entries of `val` do not matter."""
        return isinstance(val, Mapping) and all(spec.is_in(val.get(name)) for name, spec in self._described())

    def project(self, val: TensorDictBase) -> TensorDictBase:
        """Replace the entries of `val` with their projections. A locked `val` is copied first."""
        projected: TensorDictBase = val.copy() if val.is_locked else val
        for path, spec in leaves_of(self).items():
            projected.set(path, spec.project(val[as_key(path)]))
        return projected

    def encode(self, val: Mapping[str, Any], *, ignore_device: bool = False) -> TensorDict:
        encoded = {name: self[name].encode(value, ignore_device=ignore_device) for name, value in val.items()}
        return TensorDict(encoded, self.shape, device=None if ignore_device else self.device)

    def to_numpy(self, val: TensorDictBase, safe: bool | None = None) -> dict[str, Any]:
        return {name: spec.to_numpy(val[name], safe) for name, spec in self._described()}

    def to(self, dest: Device | torch.dtype | None) -> Self:
        if isinstance(dest, torch.dtype):
            return self._map(lambda spec: spec.to(dest))
        if dest is None or as_device(dest) == self.device:
            return self
        moved = self._map(lambda spec: spec.to(dest))
        moved.device = as_device(dest)
        return moved

    def clone(self) -> Self:
        return self._map(lambda spec: spec.clone())

    def _take(self, positions: torch.Tensor, ndim: int) -> Self:
        taken = self._map(lambda spec: take(spec, positions, ndim))
        vars(taken)["shape"] = positions.shape + self.shape[ndim:]
        return taken

    def _map(self, change: Callable[[TensorSpec], TensorSpec]) -> Self:
        changed = copy.copy(self)
        specs = {name: None if spec is None else change(spec) for name, spec in self._specs.items()}
        vars(changed).update(_specs=specs, _is_locked=False)
        return changed

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Composite):
            return False
        return (self.shape, self.device, self._specs) == (other.shape, other.device, other._specs)

    def __repr__(self) -> str:
        lines = [f"{name}: {spec!r}," for name, spec in self._specs.items()]
        body = "\n".join([*lines, f"shape={tuple(self.shape)}, device={self.device}"])
        return "Composite(\n    " + body.replace("\n", "\n    ") + ")"


def leaves_of(spec: Composite) -> dict[Path, Leaf]:
    """The spec of each tensor, by its path."""
    return {as_path(key): leaf for key, leaf in spec.items(True, True) if leaf is not None}


def described(spec: Composite) -> Composite:
    """The spec, once its entries that are None have been removed."""
    for key, leaf in spec.items(True, True):
        if leaf is None:
            del spec[key]
    return spec


def _is_key(index: object) -> bool:
    return isinstance(index, str) or (isinstance(index, tuple) and bool(index) and all(map(_is_key, index)))
