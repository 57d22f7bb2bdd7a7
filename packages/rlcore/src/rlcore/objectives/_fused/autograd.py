"""A fused loss's entries as tensors that autograd can differentiate."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._private_api.torch_state import is_traced
from .base import Evaluation, Part, in_numpy

#: Computes the same entries again in torch, from the same random numbers.
Redo = Callable[[], Mapping[str, Tensor]]


def tensors_of(entries: Mapping[str, Any]) -> dict[str, Tensor]:
    """The entries, as constants."""
    return {name: torch.from_numpy(np.array(value, np.float32)) for name, value in entries.items()}


def differentiable(evaluation: Evaluation, redo: Redo) -> dict[str, Tensor]:
    entries = tensors_of(evaluation.entries())
    for part in evaluation.parts if torch.is_grad_enabled() else ():
        terms = _Terms.apply((part, entries, redo), *part.weights)  # type: ignore[no-untyped-call]
        entries.update(zip(part.terms, terms, strict=True))
    return entries


class _Terms(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, given: tuple[Part, dict[str, Tensor], Redo], *weights: Tensor) -> tuple[Tensor, ...]:
        context.part, entries, context.redo = given
        context.save_for_backward(*weights, *context.part.constants)
        context.values = [entries[name].item() for name in context.part.terms]
        return tuple(entries[name] for name in context.part.terms)

    @staticmethod
    def backward(context: Any, *factors: Tensor) -> tuple[Tensor | None, ...]:
        part: Part = context.part
        weights = context.saved_tensors[: len(part.weights)]  # This fails if one has since been changed in place.
        if torch.is_grad_enabled() or is_traced():  # The gradients themselves are being differentiated or mapped.
            keeps_graph = torch.is_grad_enabled()
            with torch.enable_grad():
                entries = context.redo()
            terms = [entries[name] for name in part.terms]
            _require_unchanged(terms, context.values)
            return None, *torch.autograd.grad(terms, weights, factors, create_graph=keeps_graph)
        with in_numpy():
            return None, *map(torch.from_numpy, part.pullback(*map(float, factors)))


def _require_unchanged(terms: list[Tensor], values: list[float]) -> None:
    if not np.allclose([term.item() for term in terms], values, rtol=1e-3, atol=1e-4, equal_nan=True):
        raise RuntimeError(
            "The loss's batch, settings or targets have changed since it was computed, and create_graph=True needs "
            "them as they were. Take the gradient first."
        )
