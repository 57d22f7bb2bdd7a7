"""Reads a tensordict module as a list of steps that can be run directly, if every part of it is known."""

import warnings
from typing import Any, NamedTuple

import torch
from tensordict.nn import (
    ProbabilisticTensorDictModule,
    ProbabilisticTensorDictSequential,
    TensorDictModule,
    TensorDictSequential,
    skip_existing,
)

from ..._overrides import is_unmodified, snapshot
from ..._private_api.tensordict_modules import CALL_METHODS, DISTRIBUTION_METHODS, has_default_routing
from ..._private_api.torch_state import STRUCTURE_ATTRIBUTES, WEIGHT_ATTRIBUTES, children_of, has_global_hooks
from ..._tensordicts import NestedKey, as_path
from ...modules import (
    Actor,
    ProbabilisticActor,
    QValueActor,
    QValueModule,
    SafeModule,
    SafeProbabilisticModule,
    SafeProbabilisticTensorDictSequential,
    SafeSequential,
    TanhModule,
    ValueOperator,
)
from .._weights import Weights, replaced_weights
from .layers import Layers, layers_of, weight_names

_WRAPPERS = (TensorDictModule, SafeModule, Actor, ValueOperator)
_SEQUENCES = (
    TensorDictSequential,
    ProbabilisticTensorDictSequential,
    SafeSequential,
    SafeProbabilisticTensorDictSequential,
    ProbabilisticActor,
    QValueActor,
)
SAMPLERS = (ProbabilisticTensorDictModule, SafeProbabilisticModule)
_HEADS = (*SAMPLERS, QValueModule, TanhModule)
_FORWARDS = {
    kind: snapshot(kind, [name for name in (*CALL_METHODS, *DISTRIBUTION_METHODS) if hasattr(kind, name)])
    for kind in (*_WRAPPERS, *_SEQUENCES, *_HEADS)
}


class Step(NamedTuple):
    """A chain of layers with the names of its weights, or a head that has neither and turns outputs into actions."""

    module: Any
    in_keys: list[NestedKey]
    out_keys: list[NestedKey]
    layers: Layers
    weight_names: list[str]


class Planner:
    """Keeps a module's plan for as long as nothing about the module changes: no attribute, part, weight or hook."""

    def __init__(self) -> None:
        #: What others have worked out from the plan. It is emptied when the plan changes.
        self.derived: dict[str, Any] = {}
        self._steps: list[Step] | None = None
        self._modules: list[Any] = []
        self._kinds: list[Any] = []
        self._empty: list[Any] = []
        self._filled: list[Any] = []
        self._seen: list[Any] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Planner, ()

    def plan(self, module: Any, weights: Weights, is_stacked: bool) -> list[Step] | None:
        """The steps of `module`, or None if it must be called as it is."""
        if skip_existing() or has_global_hooks():
            return None
        if torch.compiler.is_compiling():  # The compiler guards what planning reads.
            return _plan(module, weights, is_stacked)
        if not self._is_current(module):
            if not is_stacked and (replaced := list(replaced_weights(module, weights))):
                warnings.warn(
                    f"The network's {replaced[0]!r} was replaced after the loss was built, and the loss still uses the "
                    "old one. Change it in place, as with copy_, or build the loss and its optimiser again.",
                    stacklevel=2,
                )
            self._steps, self._modules = _plan(module, weights, is_stacked), list(module.modules())
            self._watch(is_stacked)
            self.derived.clear()
        return self._steps

    def _watch(self, is_stacked: bool) -> None:
        watched = [vars(part) for part in self._modules] + [
            value
            for part in self._modules
            for name, value in vars(part).items()
            if isinstance(value, list)
            or name in STRUCTURE_ATTRIBUTES
            or (name in WEIGHT_ATTRIBUTES and value and not is_stacked)
        ]
        self._empty, self._filled = [each for each in watched if not each], [each for each in watched if each]
        self._kinds = list(set(map(type, self._modules)))
        self._seen = [[each.copy() for each in self._filled], *self._classes()]

    def _is_current(self, module: Any) -> bool:
        if not self._seen or self._modules[0] is not module or any(self._empty):
            return False
        try:
            return [self._filled, *self._classes()] == self._seen
        except (RuntimeError, ValueError):  # An attribute has become another tensor or array, which `==` cannot tell.
            return False

    def _classes(self) -> tuple[list[Any], list[Any]]:
        return list(map(type, self._modules)), [(kind.forward, getattr(kind, "get_dist", None)) for kind in self._kinds]


def _plan(module: Any, weights: Weights, is_stacked: bool) -> list[Step] | None:
    steps: list[Step] = []
    if not _gather(module, "", is_stacked, steps) or not steps or _reads_a_group(steps):
        return None
    return steps if all(name in weights for step in steps for name in step.weight_names) else None


def _reads_a_group(steps: list[Step]) -> bool:
    """Whether a step reads a nested TensorDict that others write into, as a composite distribution does."""
    groups = [as_path(key)[:size] for step in steps for key in step.out_keys for size in range(1, len(as_path(key)))]
    return any(as_path(key) in groups for step in steps for key in step.in_keys)


def _gather(module: Any, prefix: str, is_stacked: bool, steps: list[Step]) -> bool:
    kind = type(module)
    if kind not in _FORWARDS or not is_unmodified(module, _FORWARDS[kind]) or not has_default_routing(module):
        return False
    if kind in _HEADS:
        steps.append(Step(module, module.in_keys, module.out_keys, [], []))
        return not is_stacked and not (steps[:-1] and type(steps[-2].module) in SAMPLERS)
    inner: Any = children_of(module).get("module")
    prefix += "module."
    if kind in _SEQUENCES:
        return all(_gather(part, f"{prefix}{name}.", is_stacked, steps) for name, part in children_of(inner).items())
    in_keys, out_keys = module.in_keys, module.out_keys
    layers = layers_of(inner, prefix, len(in_keys), len(out_keys), is_stacked)
    if layers is None or (steps and type(steps[-1].module) in SAMPLERS):  # What follows a draw is not repeatable.
        return False
    steps.append(Step(inner, in_keys, out_keys, layers, weight_names(layers)))
    return True
