"""Within one call of a loss, remembers what each planned step returned, so that no step is computed twice."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.graph import GradientEdge

from ..._private_api.torch_state import is_in_func_transform
from .._weights import Weights
from .plan import Step

Tensors = Sequence[Tensor]


class _Result(NamedTuple):
    module: object
    arguments: Tensors
    outputs: Tensors
    is_shareable: bool


class Memo:
    """A result is used again only for the same module, given the very same tensors as inputs and weights."""

    def __init__(self) -> None:
        self._results: list[_Result] = []
        self._shared: list[object] = []

    def expect_twice(self, first: list[Step] | None, second: list[Step] | None) -> None:
        """Say that gradients will be taken through both plans, so that their common steps are kept fit to share."""
        for step in first or ():
            for other in second or ():
                if step.module is other.module:
                    self._shared.append(step.module)

    def run(
        self, step: Step, inputs: Tensors, weights: Weights, is_frozen: bool, apply: Callable[..., Tensors]
    ) -> Tensors:
        """`apply(step, inputs, weights)`, with the weights held constant if `is_frozen`."""
        arguments = [*inputs, *[weights[name] for name in step.weight_names]]
        records = torch.is_grad_enabled()
        for result in self._results:
            if result.module is step.module and _are_same(result.arguments, arguments):
                if not records or (result.is_shareable and not is_frozen):
                    return result.outputs
                if is_frozen and not any(each.requires_grad for each in inputs):
                    return [each.detach() for each in result.outputs]
        trains = records and not is_frozen
        is_shareable = trains and torch.compiler.is_compiling()
        if trains and not is_shareable and self._is_shared(step):
            aliases = [each.view_as(each) if each.requires_grad else each for each in arguments]
            inner = apply(
                step, aliases[: len(inputs)], dict(zip(step.weight_names, aliases[len(inputs) :], strict=True))
            )
            outputs, is_shareable = _Retained.apply((inner, aliases), *arguments), True  # type: ignore[no-untyped-call]
        elif records and is_frozen:
            outputs = apply(step, inputs, {name: weights[name].detach() for name in step.weight_names})
        else:
            outputs = apply(step, inputs, weights)
        self._results.append(_Result(step.module, arguments, outputs, is_shareable))
        return outputs  # type: ignore[no-any-return]

    def _is_shared(self, step: Step) -> bool:
        return step.module in self._shared and not is_in_func_transform()


def _are_same(first: Tensors, second: Tensors) -> bool:
    return all(one is other for one, other in zip(first, second, strict=True))


class _Retained(torch.autograd.Function):
    """Stands for a graph, and keeps it after a backward pass: each term that shares it can still have its own."""

    @staticmethod
    def forward(context: Any, graph: tuple[Tensors, Tensors], *arguments: Tensor) -> tuple[Tensor, ...]:
        # Edges rather than the aliases, which would leave the graph when an optimiser steps between two passes.
        outputs, aliases = graph
        context.graph = outputs, [each.grad_fn and GradientEdge(each.grad_fn, 0) for each in aliases]
        return tuple(output.detach() for output in outputs)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        outputs, edges = context.graph
        tracked = [index for index, output in enumerate(outputs) if output.requires_grad]
        found = iter(
            torch.autograd.grad(
                [outputs[index] for index in tracked],
                [edge for edge in edges if edge],
                [gradients[index] for index in tracked],
                retain_graph=True,
                create_graph=torch.is_grad_enabled(),
            )
        )
        return None, *(next(found) if edge else None for edge in edges)
