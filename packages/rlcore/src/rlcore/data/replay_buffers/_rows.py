"""Turns what users write into a storage's leaves, and those leaves into what users read."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from tensordict import TensorDictBase

from ..._tensordicts import as_path
from . import _layout
from ._columns import Column
from ._layout import Leaf, Node
from ._ring import Ring
from .storages import ListStorage, Storage

Collate = Callable[[Any], Any] | None


def first_layout(
    storage: Storage, collate: Collate, data: Any, count: int, axis: int, without: tuple[str, ...]
) -> Node:
    """The form that the first data gives to all rows."""
    if collate and isinstance(storage, ListStorage):
        return Node("object")
    return storage._first_layout(data, count, axis, without)


def to_batch(storage: Storage, ring: Ring, collate: Collate, leaves: list[Leaf], lead: torch.Size) -> Any:
    """The batch that these leaves make, or one row if `lead` is empty."""
    layout = ring.layout
    assert layout is not None
    if layout.kind != "object":
        data = _layout.rebuild(layout, iter(leaves), lead, ring.device)
        if collate and lead and isinstance(storage, ListStorage):
            data = _layout.unbind(data, 0)
    else:
        # Shallow copies, so that labelling one batch changes neither the stored rows nor an earlier batch.
        data = [row.copy() if isinstance(row, TensorDictBase) else row for row in leaves[0].flat]
        if not lead:
            return data[0]
        if not collate and all(isinstance(row, _layout.NUMBERS) for row in data):
            return torch.tensor(data)
    return collate(data) if collate and lead else data


def patch_leaves(ring: Ring, patch: Mapping[Any, Any], count: int) -> tuple[list[Leaf], list[Column]]:
    """The leaves of some entries of `count` rows, checked against the stored form, and their columns."""
    leaves, columns = [], []
    for key, value in patch.items():
        node, own = part(ring, key)
        extra = value.ndim - len(node.shape) if isinstance(value, torch.Tensor) else 1
        rows = value.flatten(0, extra - 1) if extra > 1 else value
        leaves += _layout.flatten(node, rows, (count,), path=as_path(key))
        columns += own
    return leaves, columns


def part(ring: Ring, key: Any) -> tuple[Node, list[Column]]:
    """The form and the columns of one entry, or of the whole row if `key` is None."""
    node, path = ring.layout, () if key is None else as_path(key)
    for name in path:
        node = node and node.children.get(name)
    if node is None:
        raise KeyError(f"The stored rows have no entry {key!r}.")
    return node, [column for place, column in ring.by_path().items() if place[: len(path)] == path]
