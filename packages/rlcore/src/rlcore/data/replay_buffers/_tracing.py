"""How buffers work under `torch.compile`.

Writing and drawing are custom operators, which run the eager code, lock and all. The graph thus knows nothing of the
cursor or the length, and is not compiled again as they change. Both operators claim to change the buffer's handle,
which keeps them in order and alive. Whatever has no fixed form runs outside the graph.
"""

import itertools
import weakref
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast

import torch

Tensors = list[torch.Tensor]
Function = TypeVar("Function", bound=Callable[..., Any])


class Traced(Protocol):
    """The eager code that the operators run."""

    def _write_leaves(self, leaves: Tensors, lead: tuple[int, ...], priorities: torch.Tensor | None) -> torch.Tensor:
        """Write the leaves of a batch, and return the index of each row."""

    def _draw_tensors(self, size: int) -> Tensors:
        """A sample's row numbers, then its leaves, then the sampler's entries."""


_buffers: weakref.WeakValueDictionary[int, Traced] = weakref.WeakValueDictionary()
_numbers = itertools.count()


def register(buffer: Traced) -> torch.Tensor:
    """The handle by which the operators find this buffer."""
    number = next(_numbers)
    _buffers[number] = buffer
    with torch.inference_mode(False):
        return torch.full((1,), number, device="cpu")


def eager(function: Function) -> Function:
    """Keep the compiler out of `function`, and out of all that it calls."""
    disable: Any = torch.compiler.disable
    return cast(Function, disable(function, reason="This replay buffer call has no fixed form."))


def _write(handle: torch.Tensor, leaves: Tensors, priorities: torch.Tensor | None, lead: list[int]) -> torch.Tensor:
    return _buffers[int(handle)]._write_leaves(leaves, tuple(lead), priorities)


def _write_fake(handle: torch.Tensor, leaves: Tensors, priorities: Any, lead: list[int]) -> torch.Tensor:
    rows = lead[0] * torch.Size(lead[1:]).numel()
    return handle.new_empty((rows, len(lead)) if len(lead) > 1 else (rows,))


def _draw(handle: torch.Tensor, outputs: Tensors) -> None:
    drawn = _buffers[int(handle)]._draw_tensors(outputs[0].shape[0])
    for output, value in zip(outputs, drawn, strict=True):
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
