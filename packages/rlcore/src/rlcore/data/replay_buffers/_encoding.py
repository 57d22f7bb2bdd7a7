"""Rows' forms and Python objects as JSON, so that reading a checkpoint runs no code from it."""

import base64
import sys
from typing import Any

import numpy as np
import torch
from tensordict import NonTensorData, TensorDict, TensorDictBase, is_tensorclass

from . import _layout
from ._layout import Node

COLLECTIONS = {"list": list, "tuple": tuple, "set": set}


def as_bytes(tensor: torch.Tensor) -> memoryview:
    flat = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor.detach()).view(-1)
    return flat.view(torch.uint8).numpy().data


def from_bytes(content: bytes, dtype: torch.dtype, shape: tuple[int, ...]) -> torch.Tensor:
    flat = torch.frombuffer(bytearray(content), dtype=dtype) if content else torch.empty(0, dtype=dtype)
    return flat.view(shape)


def encode(value: Any) -> Any:
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) is bytes:
        return {"bytes": base64.b64encode(value).decode()}
    if type(value) in COLLECTIONS.values():
        return {type(value).__name__: [encode(item) for item in value]}
    if type(value) is dict:
        return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
    if isinstance(value, torch.Tensor):
        return {"tensor": [str(value.dtype), list(value.shape), encode(bytes(as_bytes(value)))]}
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufcSU":
        kind = "array" if isinstance(value, np.ndarray) else "scalar"
        return {kind: [value.dtype.str, list(value.shape), encode(value.tobytes())]}
    if isinstance(value, NonTensorData):
        return {"non-tensor": [encode(value.data), list(value.shape)]}
    if isinstance(value, TensorDictBase):
        return {"tensordict": [encode(dict(value.items())), list(value.shape), list(value.names)]}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return {"namedtuple": [_class_name(type(value)), encode(tuple(value))]}
    raise TypeError(
        f"A {type(value).__name__} in the buffer cannot be saved without pickling. "
        "Store tensors, arrays, numbers and strings, or containers of them."
    )


def decode(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    match kind:
        case "bytes":
            return base64.b64decode(content)
        case "dict":
            return {decode(key): decode(item) for key, item in content}
        case "tensor":
            return from_bytes(decode(content[2]), _dtype(content[0]), content[1])
        case "array" | "scalar":
            array = np.frombuffer(decode(content[2]), content[0]).reshape(content[1]).copy()
            return array if kind == "array" else array[()]
        case "non-tensor":
            return NonTensorData(decode(content[0]), batch_size=content[1])
        case "tensordict":
            return TensorDict(decode(content[0]), content[1], names=content[2] if any(content[2]) else None)
        case "namedtuple":
            return _class(content[0])(*decode(content[1]))
    return COLLECTIONS[kind](map(decode, content))


class LayoutCodec:
    """Remembers the last layout and its JSON form, since a storage's layout rarely changes between checkpoints."""

    def __init__(self) -> None:
        self._layout: Node | None = None
        self._saved: dict[str, Any] = {}

    def encode(self, layout: Node) -> dict[str, Any]:
        if layout is self._layout:
            return self._saved
        saved = encode_layout(layout)
        self._remember(layout, saved)
        return saved

    def decode(self, saved: dict[str, Any]) -> Node:
        if self._layout is not None and saved == self._saved:
            return self._layout
        layout = decode_layout(saved)
        self._remember(layout, saved)
        return layout

    def _remember(self, layout: Node, saved: dict[str, Any]) -> None:
        if not _names_a_class(layout):  # A class may be defined again, so it is looked up each time.
            self._layout, self._saved = layout, saved


def _names_a_class(node: Node) -> bool:
    return node.cls is not None or any(map(_names_a_class, node.children.values()))


def encode_layout(node: Node) -> dict[str, Any]:
    return {
        "kind": node.kind,
        "shape": list(node.shape),
        "dtype": node.dtype and str(node.dtype),
        "children": [[encode(key), encode_layout(child)] for key, child in node.children.items()],
        "names": node.names,
        "class": node.cls and _class_name(node.cls),
    }


def decode_layout(saved: dict[str, Any]) -> Node:
    if saved["kind"] not in _layout.KINDS:
        raise ValueError(f"{saved['kind']!r} is not a kind of entry")
    children = {decode(key): decode_layout(child) for key, child in saved["children"]}
    dtype = _dtype(saved["dtype"]) if saved["kind"] == "tensor" else None
    cls = saved["class"] and _class(saved["class"])
    return Node(saved["kind"], tuple(saved["shape"]), dtype, children, saved["names"], cls)


def _dtype(name: str) -> torch.dtype:
    dtype = vars(torch).get(name.removeprefix("torch."))
    if not isinstance(dtype, torch.dtype):
        raise ValueError(f"{name!r} is not a dtype")
    return dtype


def _class_name(cls: type) -> str:
    name = f"{cls.__module__}:{cls.__qualname__}"
    try:
        _class(name)
    except ImportError:
        raise TypeError(f"{name} could not be found again on loading. Define it at a module's top level.") from None
    return name


def _class(name: str) -> Any:
    """A named tuple or tensorclass from a module that is already imported."""
    module, _, qualified = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in qualified.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    if isinstance(found, type) and (is_tensorclass(found) or (issubclass(found, tuple) and hasattr(found, "_fields"))):
        return found
    raise ImportError(f"The checkpoint's rows are of the class {name}. Import or define it before loading.")
