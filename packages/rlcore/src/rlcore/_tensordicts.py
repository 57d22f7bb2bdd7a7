"""Reading and building TensorDicts without the checks of their constructor, and naming their entries."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from tensordict import LazyStackedTensorDict, TensorDict, TensorDictBase

from ._private_api.tensordicts import (
    NestedKey,
    build,
    combine,
    entries,
    lookup,
    name_dimensions,
    put,
    shallow_copy,
    store,
)

__all__ = [
    "NestedKey",
    "Path",
    "as_key",
    "as_path",
    "build",
    "combine",
    "entries",
    "lookup",
    "name_dimensions",
    "nest",
    "put",
    "shallow_copy",
    "stack",
    "store",
]

Path = tuple[str, ...]


def nest(
    leaves: Iterable[tuple[Path, torch.Tensor]], batch_size: torch.Size, device: torch.device | None = None
) -> TensorDict:
    """As `build`, from leaves named by their paths."""
    contents: dict[str, Any] = {}
    groups: dict[str, list[tuple[Path, torch.Tensor]]] = {}
    for path, value in leaves:
        if len(path) == 1:
            contents[path[0]] = value
        else:
            groups.setdefault(path[0], []).append((path[1:], value))
    for name, group in groups.items():
        contents[name] = nest(group, batch_size, device)
    return build(contents, batch_size, device)


def stack(items: Sequence[TensorDictBase], dim: int) -> TensorDictBase:
    """Stack densely if the items have the same keys and shapes, and lazily if not."""
    dense = _stack_alike(items, dim)
    return dense if dense is not None else LazyStackedTensorDict.maybe_dense_stack(list(items), dim)


def _stack_alike(items: Sequence[Any], dim: int) -> TensorDict | None:
    first = items[0]
    if set(map(type, items)) != {TensorDict} or any(first.names):
        return None
    batch_size, device = first.batch_size, first.device
    rows = [entries(item) for item in items if item.batch_size == batch_size and item.device == device]
    if len(rows) < len(items) or any(row.keys() != rows[0].keys() for row in rows):
        return None
    contents: dict[str, Any] = {}
    for name in rows[0]:
        column = [row[name] for row in rows]
        if isinstance(column[0], torch.Tensor):
            try:
                contents[name] = torch.stack(column, dim)
            except (RuntimeError, TypeError):
                return None
        elif (nested := _stack_alike(column, dim)) is not None:
            contents[name] = nested
        else:
            return None
    return build(contents, torch.Size((*batch_size[:dim], len(items), *batch_size[dim:])), device)


def as_path(key: NestedKey) -> Path:
    """A key as a flat tuple of names."""
    if isinstance(key, str):
        return (key,)
    if not isinstance(key, tuple) or not key:
        raise TypeError(f"{key!r} is not a key. Use a string, or a tuple of strings for a nested entry.")
    return tuple(name for part in key for name in as_path(part))


def as_key(path: Path) -> NestedKey:
    """A path as users write it: a bare string at the top level."""
    return path[0] if len(path) == 1 else path
