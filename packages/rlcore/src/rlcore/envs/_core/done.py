"""Done flags: filling in the ones that an env leaves out, and resetting the part of a batch that has finished."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import torch
from tensordict import LazyStackedTensorDict, TensorDictBase, is_leaf_nontensor

from ..._tensordicts import NestedKey, Path, as_key, as_path, entries
from ...data import Categorical, Composite
from ...data._specs.base import Leaf
from ...data._specs.composite import leaves_of

FLAGS = ("done", "terminated", "truncated")


def flag_spec(batch_size: tuple[int, ...] = (), device: torch.device | None = None) -> Categorical:
    return Categorical(2, (*batch_size, 1), device, torch.bool)


def complete_spec(spec: Composite) -> None:
    """Give "done" and "terminated" to every level of `spec` that has one of the three flags."""
    for level in (spec, *(entry for entry in spec.values(True) if isinstance(entry, Composite))):
        present = [level[name] for name in FLAGS if name in level]
        for name in ("done", "terminated"):
            if present and name not in level:
                level[name] = present[0].clone()


@dataclass(frozen=True)
class DoneGroup:
    """The flags that sit side by side at one level of nesting."""

    prefix: Path
    flags: dict[str, Leaf]

    @cached_property
    def triggers(self) -> tuple[str, ...]:
        """The flags that call for a reset. At the root, as in TorchRL, "done" decides alone."""
        return ("done",) if not self.prefix and "done" in self.flags else tuple(self.flags)

    @property
    def keys(self) -> list[NestedKey]:
        return [as_key((*self.prefix, name)) for name in self.flags]

    @property
    def reset_key(self) -> NestedKey:
        return as_key((*self.prefix, "_reset"))

    def covers(self, path: Path) -> bool:
        return path[: len(self.prefix)] == self.prefix

    def found_in(self, data: TensorDictBase) -> dict[str, torch.Tensor]:
        level = data.get(self.prefix, None) if self.prefix else data
        if type(level) is LazyStackedTensorDict:  # Its other entries may not stack.
            level = level.select(*FLAGS, *self.flags, strict=False)
        return {} if level is None else entries(level)

    def complete(self, data: TensorDictBase, extra_dims: torch.Size) -> None:
        """Add the missing flags to `data`, and give the others their spec's shape."""
        found = self.found_in(data)
        for name, spec in self.flags.items():
            if name in found and found[name].shape != (shape := extra_dims + spec.shape if extra_dims else spec.shape):
                data.set((*self.prefix, name), fit(found[name], shape))
        if self.flags.keys() <= found.keys():
            return
        found = self.found_in(data)
        flags = {name: found[name] if name in found else spec.zero(extra_dims) for name, spec in self.flags.items()}
        if "done" in flags and "terminated" in flags:
            truncated = (found | flags).get("truncated", torch.zeros_like(flags["done"]))
            truncated = fit(truncated.bool(), flags["done"].shape)
            if "done" not in found:
                flags["done"] = flags["terminated"].bool() | truncated
            elif "terminated" not in found:
                flags["terminated"] = flags["done"].bool() & ~truncated
        for name, value in flags.items():
            data.set((*self.prefix, name), value)

    def is_set(self, data: TensorDictBase, names: Iterable[str] = ()) -> bool:
        found = self.found_in(data)
        for name in names or self.flags:
            flag = found.get(name)
            if flag is not None and not flag.is_meta and (flag if flag.numel() == 1 else flag.any()):
                return True
        return False

    def mask(self, data: TensorDictBase, names: Iterable[str] = ()) -> torch.Tensor:
        """Where any of the flags is set, or any of those named."""
        found = self.found_in(data)
        flags = [found[name] for name in names or self.flags if name in found]
        if not flags:
            spec = next(iter(self.flags.values()))
            return spec.zero().bool()
        return reduce(torch.logical_or, flags, torch.zeros_like(flags[0], dtype=torch.bool))


def done_groups(spec: Composite) -> list[DoneGroup]:
    levels: dict[Path, dict[str, Leaf]] = {}
    for path, leaf in leaves_of(spec).items():
        levels.setdefault(path[:-1], {})[path[-1]] = leaf
    return [DoneGroup(prefix, flags) for prefix, flags in levels.items()]


def outermost(groups: list[DoneGroup]) -> list[DoneGroup]:
    """The groups that decide on resets. An agent's flags do not, if there are flags above them."""
    return [group for group in groups if not any(other is not group and other.covers(group.prefix) for other in groups)]


def fit(value: torch.Tensor, shape: torch.Size) -> torch.Tensor:
    """`value` in this shape, if it has the right number of elements. If not, `check_env_specs` will name it."""
    return value.reshape(shape) if value.numel() == shape.numel() else value


def where(mask: torch.Tensor, chosen: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    """`torch.where`, with a mask over the leading dimensions. Those that the values do not share are reduced."""
    shared = 0
    while shared < min(mask.ndim, chosen.ndim) and mask.shape[shared] == chosen.shape[shared]:
        shared += 1
    rows = mask.reshape(*mask.shape[:shared], -1).any(-1)
    return torch.where(rows.reshape(rows.shape + (1,) * (chosen.ndim - shared)).to(chosen.device), chosen, other)


def merge_reset(data: TensorDictBase, fresh: TensorDictBase, masks: list[tuple[DoneGroup, torch.Tensor]]) -> None:
    """Write `fresh` into `data` where the masks are set. No tensor is changed in place: a stored step may share it."""
    if isinstance(data, LazyStackedTensorDict):  # Its rows may differ in their entries.
        dim = data.stack_dim
        for index, (row, new) in enumerate(zip(data.tensordicts, fresh.unbind(dim), strict=True)):
            merge_reset(row, new, [(group, mask.select(dim, index)) for group, mask in masks])
        return
    batch_size = data.batch_size
    anywhere = reduce(torch.logical_or, (mask.reshape(*batch_size, -1).any(-1) for _, mask in masks))
    _clear_carried(data, fresh, masks)
    for key, value in fresh.items(True, True, is_leaf=is_leaf_nontensor):
        path = as_path(key)
        mask = next((mask for group, mask in masks if group.covers(path)), anywhere)
        old = data.get(path, None)
        if old is not None and not mask.all():
            value = where(mask, value, old) if isinstance(value, torch.Tensor) else _where_objects(anywhere, value, old)
        if path[:-1] and data.get(path[:-1], None) is None:
            data.update(fresh.select(path).copy())
        data.set(path, value)


def _clear_carried(data: TensorDictBase, fresh: TensorDictBase, masks: list[tuple[DoneGroup, torch.Tensor]]) -> None:
    """A partial reset zeroes its rows of the entries that it does not return, such as a policy's hidden state."""
    for group, mask in masks:
        if mask.is_meta or mask.all():
            continue
        for key, value in list(data.items(True, True)):
            if isinstance(value, torch.Tensor) and group.covers(as_path(key)) and key not in fresh.keys(True):
                data.set(key, where(mask, torch.zeros_like(value), value))


def _where_objects(mask: torch.Tensor, chosen: Any, other: Any) -> Any:
    """`where` for entries that are not tensors, such as text."""
    if mask.ndim == 0:
        return chosen if mask else other
    return torch.stack([_where_objects(row, chosen[i], other[i]) for i, row in enumerate(mask)])
