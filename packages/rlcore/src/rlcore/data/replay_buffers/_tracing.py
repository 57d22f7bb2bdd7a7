"""How buffers work under `torch.compile`.

Writing and drawing are custom operators, which run the eager code, lock and all. The graph thus knows nothing of the
cursor or the length, and is not compiled again as they change. Both operators claim to change the buffer's handle,
which keeps them in order and alive. Whatever has no fixed form runs outside the graph.
"""

import itertools
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

import torch

from . import _layout
from ._prioritized import PrioritizedSampler
from ._uniform import RandomSampler

if TYPE_CHECKING:
    from ._buffer import ReplayBuffer

Tensors = list[torch.Tensor]
Function = TypeVar("Function", bound=Callable[..., Any])

_buffers: "weakref.WeakValueDictionary[int, ReplayBuffer]" = weakref.WeakValueDictionary()
_numbers = itertools.count()


def register(buffer: "ReplayBuffer") -> torch.Tensor:
    """The handle by which the operators find this buffer."""
    number = next(_numbers)
    _buffers[number] = buffer
    with torch.inference_mode(False):
        return torch.full((1,), number, device="cpu")


def eager(function: Function) -> Function:
    """Keep the compiler out of `function`, and out of all that it calls."""
    disable: Any = torch.compiler.disable
    return cast(Function, disable(function, reason="This replay buffer call has no fixed form."))


def _holds_only_tensors(buffer: "ReplayBuffer") -> bool:
    columns = buffer._storage._columns
    return len(columns) > 0 and all(column.node.dtype is not None for column in columns)


def extend(buffer: "ReplayBuffer", data: Any, use_priorities: bool) -> torch.Tensor:
    storage, axis = buffer._storage, buffer.dim_extend
    if storage._layout is None or not _holds_only_tensors(buffer) or _layout.kind_of(data) in ("list", "object"):
        return buffer._extend(data, use_priorities)
    data = buffer._inverted(data)
    lead = (_layout.leading(data, storage.ndim, axis)[0], *storage._lanes)
    if lead[0] == 0:
        return buffer._write(data, use_priorities)
    leaves = _layout.flatten(storage._layout, data, lead, axis, buffer._unstored())
    priorities = buffer._priorities(data, lead, axis) if use_priorities else None
    index: torch.Tensor = torch.ops.rlcore.buffer_write(buffer._handle, leaves, priorities, list(lead))
    return index


def sample(buffer: "ReplayBuffer", size: int, return_info: bool) -> Any:
    storage, sampler = buffer._storage, buffer._sampler
    if type(sampler) not in (RandomSampler, PrioritizedSampler) or not _holds_only_tensors(buffer):
        return buffer._sample(size, return_info)
    leaves = [
        torch.empty((size, *each.node.shape), dtype=each.node.dtype, device=each.device) for each in storage._columns
    ]
    rows, info = torch.empty(size, dtype=torch.int64, device="cpu"), {}
    if buffer._prioritized is not None:
        info["priority_weight"] = torch.empty(size, dtype=buffer._prioritized.dtype, device="cpu")
    torch.ops.rlcore.buffer_draw(buffer._handle, [rows, *leaves, *info.values()])
    return buffer._finish(leaves, rows, storage._unravel(rows), info, return_info)


def _write(handle: torch.Tensor, leaves: Tensors, priorities: torch.Tensor | None, lead: list[int]) -> torch.Tensor:
    buffer = _buffers[int(handle)]
    with buffer._storage._lock:
        assert buffer._storage._layout is not None
        return buffer._commit(buffer._storage._layout, leaves, tuple(lead), priorities)


def _write_fake(handle: torch.Tensor, leaves: Tensors, priorities: Any, lead: list[int]) -> torch.Tensor:
    rows = lead[0] * torch.Size(lead[1:]).numel()
    return handle.new_empty((rows, len(lead)) if len(lead) > 1 else (rows,))


def _draw(handle: torch.Tensor, outputs: Tensors) -> None:
    buffer = _buffers[int(handle)]
    with buffer._storage._lock:
        leaves, rows, _, info = buffer._draw(outputs[0].shape[0])
    for output, value in zip(outputs, [rows, *leaves, *info.values()], strict=True):
        output.copy_(value)


def _define(name: str, schema: str, real: Callable[..., Any], fake: Callable[..., Any]) -> None:
    torch.library.define(name, schema)
    torch.library.impl(name, "default", real)
    torch.library.register_fake(name, fake)


_define(
    "rlcore::buffer_write",
    "(Tensor(a!) handle, Tensor[] leaves, Tensor? priorities, SymInt[] lead) -> Tensor",
    _write,
    _write_fake,
)
_define("rlcore::buffer_draw", "(Tensor(a!) handle, Tensor(b!)[] outputs) -> ()", _draw, lambda *arguments: None)
