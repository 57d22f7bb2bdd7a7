"""What a row looks like: takes nested data apart into leaves, holds it to the first row's form, and rebuilds it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from tensordict import NonTensorData, NonTensorStack, TensorDict, TensorDictBase, is_tensorclass
from tensordict.utils import is_non_tensor

from ..._tensordicts import build, entries

Shape = tuple[int, ...]
Path = tuple[Any, ...]
Leaf = Any  # A tensor, or a NumPy array of Python objects.

KINDS = ("tensor", "object", "non-tensor", "tensordict", "dict", "list", "tuple")
NUMBERS = (int, float, complex, np.number, np.bool_)


@dataclass(slots=True)
class Node:
    """One part of a row. `shape` is a tensor's shape, or a TensorDict's batch size, within a single row."""

    kind: str
    shape: Shape = ()
    dtype: torch.dtype | None = None
    children: dict[Any, "Node"] = field(default_factory=dict)
    names: list[str | None] | None = None
    cls: Any = None

    def leaves(self, path: Path = ()) -> list[tuple[Path, "Node"]]:
        found = [(path, self)] if self.kind in ("tensor", "object", "non-tensor") else []
        for key, child in self.children.items():
            found += child.leaves((*path, key))
        return found


def kind_of(data: Any) -> str:
    if type(data) is TensorDict:
        return "tensordict"
    if isinstance(data, torch.Tensor):
        return "tensor"
    if type(data) is not dict and (isinstance(data, TensorDictBase) or is_tensorclass(data)):
        return "non-tensor" if is_non_tensor(data) else "tensordict"
    if isinstance(data, NUMBERS) or (isinstance(data, np.ndarray) and data.dtype.kind in "biufc"):
        return "tensor"
    if isinstance(data, Mapping):
        return "dict"
    if isinstance(data, (tuple, list)):
        return "tuple" if isinstance(data, tuple) else "list"
    return "object"


def as_tensor(data: Any) -> torch.Tensor:
    if isinstance(data, torch.Tensor):
        return data
    return torch.from_numpy(np.array(data)) if isinstance(data, np.ndarray | np.generic) else torch.tensor(data)


def _parts(data: Any, kind: str) -> Mapping[Any, Any]:
    if kind == "tensordict":
        return entries(data)
    return data if kind == "dict" else dict(enumerate(data))


def _swapped(shape: Any, axis: int) -> Any:
    """`shape` with this axis and the first exchanged."""
    if not 0 < axis < len(shape):
        return shape
    return (shape[axis], *shape[1:axis], shape[0], *shape[axis + 1 :])


def first_array(data: Any) -> Any:
    """The first thing in `data` that has a shape, or None."""
    if type(data) is TensorDict or type(data) is torch.Tensor:
        return data
    kind = kind_of(data)
    if kind not in ("dict", "list", "tuple"):
        return data if kind != "object" and hasattr(data, "shape") else None
    for part in _parts(data, kind).values():
        if (found := first_array(part)) is not None:
            return found
    return None


def leading(data: Any, count: int, axis: int) -> Shape:
    """The `count` dimensions that number the rows of `data`, with `axis` first."""
    if not count:
        return ()
    array = first_array(data)
    shape = () if array is None else tuple(array.shape)
    if len(shape) < max(count, axis + 1):
        raise ValueError(
            f"The data needs {max(count, axis + 1)} batch dimension(s), but has the shape {list(shape)}. "
            "Use add() for one step and extend() for several, and check the storage's ndim."
        )
    return tuple(_swapped(shape, axis)[:count])


def describe(data: Any, count: int, axis: int = 0, without: tuple[str, ...] = ()) -> Node:
    """The form of a row of `data`, whose first `count` dimensions number the rows."""
    kind = kind_of(data)
    if kind == "object":
        return Node(kind)
    if kind == "tensor":
        data = as_tensor(data)
        return Node(kind, _row_part(data.shape, count, axis), data.dtype)
    node = Node(kind, _row_part(data.batch_size, count, axis) if kind in ("tensordict", "non-tensor") else ())
    if kind == "non-tensor":
        return node
    for key, part in _parts(data, kind).items():
        if key not in without:
            node.children[key] = describe(part, count, axis)
    if node.shape and any(names := _row_part(data.names, count, axis)):
        node.names = list(names)
    if type(data) is not TensorDict and (hasattr(data, "_fields") if kind == "tuple" else is_tensorclass(data)):
        node.cls = type(data)
    return node


def _row_part(dimensions: Any, count: int, axis: int) -> tuple[Any, ...]:
    """The sizes or names of the dimensions that lie within a row."""
    return tuple(_swapped(dimensions, axis) if axis else dimensions)[count:]


class RowError(ValueError):
    """The data does not have the form of the buffer's rows."""

    def __init__(self, path: Path, found: str, expected: str) -> None:
        place = "The data" if not path else f"The entry {path[0] if len(path) == 1 else path!r}"
        super().__init__(
            f"{place} has {found}, where the buffer's rows call for {expected}. Nothing was written. "
            "Make the data match, or keep unlike rows in a ListStorage, with a collate_fn."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return ValueError, self.args


def flatten(
    node: Node, data: Any, lead: Shape, axis: int = 0, without: tuple[str, ...] = (), path: Path = ()
) -> list[Leaf]:
    """The leaves of `data`, each of shape `lead` and then its own. Raises if `data` is not of the form `node`."""
    kind = kind_of(data)
    if node.kind == "object" and not lead:
        return [objects([data]).reshape(())]
    if kind != node.kind or kind == "object":
        expected = "rows given one by one, or in a list" if node.kind == "object" else f"a {node.kind}"
        raise RowError(path, f"the type {type(data).__name__}", expected)
    if kind == "tensor":
        return [_leaf(node, as_tensor(data), lead, axis, path)]
    if kind in ("tensordict", "non-tensor"):
        _check_shape(data.batch_size, lead + node.shape, axis, path)
    if kind == "non-tensor":
        values = _unwrapped(data)
        return [values.swapaxes(0, axis) if axis else values]
    parts = _parts(data, kind)
    leaves = []
    for key in parts:
        if key not in node.children and key not in without:
            raise RowError(path, f"the extra key {key!r}", f"the keys {list(node.children)}")
    for key, child in node.children.items():
        if key not in parts:
            raise RowError(path, f"no key {key!r}", f"the keys {list(node.children)}")
        leaves += flatten(child, parts[key], lead, axis, (), (*path, key))
    return leaves


def _leaf(node: Node, data: torch.Tensor, lead: Shape, axis: int, path: Path) -> torch.Tensor:
    if data.dtype != node.dtype:
        raise RowError(path, f"the dtype {data.dtype}", str(node.dtype))
    if data.layout != torch.strided or data.is_nested:
        raise RowError(path, "a sparse or nested layout", "a dense tensor")
    _check_shape(data.shape, lead + node.shape, axis, path)
    data = data.detach() if data.requires_grad else data
    return data.transpose(0, axis) if axis else data


def _check_shape(shape: Shape, wanted: Shape, axis: int, path: Path) -> None:
    if (_swapped(shape, axis) if axis else shape) != wanted:
        raise RowError(path, f"the shape {list(shape)}", str(list(_swapped(wanted, axis))))


def rebuild(node: Node, leaves: Iterator[Leaf], lead: torch.Size, device: torch.device | None) -> Any:
    """The inverse of `flatten`."""
    kind = node.kind
    if kind == "tensor":
        return next(leaves)
    if kind == "object":
        return next(leaves).tolist()
    if kind == "non-tensor":
        return _wrapped(next(leaves))
    parts = {}
    for key, child in node.children.items():
        parts[key] = next(leaves) if child.kind == "tensor" else rebuild(child, leaves, lead, device)
    if kind == "tensordict":
        data = build(parts, torch.Size((*lead, *node.shape)) if node.shape else lead, device)
        if node.names:
            data.names = [None] * len(lead) + node.names
        return data if node.cls is None else node.cls.from_tensordict(data)
    if kind == "dict":
        return parts
    if kind == "list":
        return list(parts.values())
    return tuple(parts.values()) if node.cls is None else node.cls(*parts.values())


def to_leaves(
    layout: Node, data: Any, lead: Shape, axis: int, without: tuple[str, ...], device: torch.device | None
) -> list[Leaf]:
    """The leaves of a batch, or of a list of steps."""
    if layout.kind == "object":
        rows = data if isinstance(data, list) else unbind(data, axis)
        return [objects([own_copy(row, device) for row in rows])]
    if not isinstance(data, list):
        return flatten(layout, data, lead, axis, without)
    steps = [flatten(layout, step, lead[1:], 0, without) for step in data]
    if len(steps) == 1:
        return [leaf[None] for leaf in steps[0]]
    columns = zip(*steps, strict=True)
    return [torch.stack(each) if isinstance(each[0], torch.Tensor) else np.stack(each) for each in columns]


def unbind(data: Any, axis: int) -> list[Any]:
    """The rows of a batch, one by one."""
    if isinstance(data, torch.Tensor) or kind_of(data) == "tensordict":
        return list(data.unbind(axis))
    node, lead = describe(data, 1, axis), leading(data, 1, axis)
    leaves = flatten(node, data, lead, axis)
    return [rebuild(node, (leaf[row, ...] for leaf in leaves), torch.Size(), None) for row in range(lead[0])]


def own_copy(row: Any, device: torch.device | None) -> Any:
    """A copy of a tensor or TensorDict. Any other object is kept as it is."""
    if not isinstance(row, torch.Tensor | TensorDictBase):
        return row
    copy = row.detach().clone()
    return copy if device is None else copy.to(device)


def objects(items: list[Any]) -> Leaf:
    return np.fromiter(items, object, len(items))


def _unwrapped(data: Any) -> Leaf:
    if isinstance(data, NonTensorStack):
        return np.stack([_unwrapped(part) for part in data.unbind(0)])
    return objects([data.data] * data.shape.numel()).reshape(tuple(data.shape))


def _wrapped(values: Leaf) -> Any:
    if not values.ndim or not values.size:
        return NonTensorData(values.item() if values.size else None, batch_size=values.shape)
    return NonTensorStack(*(_wrapped(values[row, ...]) for row in range(len(values))))
