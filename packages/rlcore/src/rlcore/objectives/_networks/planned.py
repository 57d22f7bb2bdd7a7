"""The fast path: what `Network` computes, from a plan."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from tensordict.nn import InteractionType, set_interaction_type
from torch import Tensor
from torch.distributions import Distribution

from ..._tensordicts import NestedKey, lookup
from ...modules import QValueModule
from .._states import Entries, States
from .._weights import Weights, constant
from . import layers
from .memo import Memo, Tensors
from .network import Network, as_tensordict, build_distribution
from .plan import SAMPLERS, Step


class PlannedNetwork(Network):
    """Runs a plan's steps on bare tensors: an ensemble as batched matrix products, and each step at most once."""

    steps: list[Step]

    def __init__(self, plain: Network, steps: list[Step], memo: Memo, is_frozen: bool = False) -> None:
        super().__init__(plain.module, plain.weights, plain.members, plain.mode, plain.randomness)
        self.steps, self.memo, self.is_frozen = steps, memo, is_frozen

    def frozen(self, weights: Weights | None = None, members: int | None = None) -> Network:
        twin = PlannedNetwork(self, self.steps, self.memo, is_frozen=True)
        twin.weights, twin.members = self.weights if weights is None else weights, members or self.members
        return twin

    def __call__(self, states: States) -> States:
        return self._run(self.steps, states)

    def output(self, key: NestedKey, states: States) -> Tensor:
        steps = self._steps_until(key)
        if not steps:
            return super().output(key, states)
        if self.members is not None:
            return self._run_stacked(steps, states, [])[key].movedim(1, -1)
        last = steps[-1]
        is_greedy = type(last.module) is QValueModule and last.module.action_space != "mult_one_hot"
        if is_greedy and len(last.in_keys) == 1 and key != last.out_keys[0]:
            values: Tensor = self._run(steps[:-1], states)[last.in_keys[0]]  # The greedy action itself is not needed.
            return values if key == last.out_keys[1] else values.amax(-1, keepdim=True)
        return self._run(steps, states)[key]  # type: ignore[no-any-return]

    def output_for_each(self, key: NestedKey, states: States, choices: Entries) -> Tensor:
        varying = list(choices)
        outputs = self._run_stacked(self._steps_until(key), states.plus(choices), varying)
        return outputs[key].movedim(1, -1) if key in varying else super().output_for_each(key, states, choices)

    def distribution(self, states: States, mode: InteractionType | None = None) -> tuple[Distribution, States]:
        if type(self.steps[-1].module) not in SAMPLERS:
            return super().distribution(states, mode)
        states = self.parameters(states)
        return self.distribution_of(states.__getitem__), states

    def parameters(self, states: States) -> States:
        return self._run(self.steps[:-1] if type(self.steps[-1].module) in SAMPLERS else self.steps, states)

    def _head(self) -> Any:
        head = self.steps[-1].module
        return head if type(head) in SAMPLERS else super()._head()

    def call(self, function: Any, states: States, mode: InteractionType) -> tuple[Any, States]:
        weights = constant(self.weights) if self.is_frozen else self.weights
        return Network(self.module, weights, None, self.mode, self.randomness).call(function, states, mode)

    def _steps_until(self, key: NestedKey) -> list[Step]:
        count = len(self.steps)
        while count and key not in self.steps[count - 1].out_keys:
            count -= 1
        return self.steps[:count]

    def _run(self, steps: list[Step], states: States) -> States:
        states = states.plus({})
        for step in steps:
            inputs = [states[key] for key in step.in_keys]
            if step.layers:
                outputs = self._run_step(step, inputs, _apply, states)
                states.written.update(zip(step.out_keys, outputs, strict=True))
            else:
                states.written.update(self._decide(step, dict(zip(step.in_keys, inputs, strict=True)), states))
        return states

    def _run_stacked(self, steps: list[Step], states: States, varying: list[NestedKey]) -> Entries:
        """An ensemble's outputs, `[members, features, *batch]`. `varying` lists the entries whose batch starts with a
        dimension of choices, and comes to list the outputs that depend on those.
        """
        written: Entries = {}
        for step in steps:
            inputs = [written[key] if key in written else states[key] for key in step.in_keys]
            is_stacked = [key in written for key in step.in_keys]
            varies = [key in varying for key in step.in_keys]
            apply = functools.partial(_apply_stacked, is_stacked, varies)
            key = step.out_keys[0]
            written[key] = self._run_step(step, inputs, apply, states)[0]
            varying[:] = [each for each in varying if each != key] + [key] * any(varies)
        return written

    def _run_step(self, step: Step, inputs: Tensors, apply: Callable[..., Tensors], states: States) -> Tensors:
        try:
            return self.memo.run(step, inputs, self.weights, self.is_frozen, apply)
        except RuntimeError as error:
            states.explain(error, self.module.in_keys)
            raise

    def _decide(self, step: Step, entries: Entries, states: States) -> Entries:
        head = step.module
        is_deterministic = self.mode is InteractionType.DETERMINISTIC and type(head) in SAMPLERS
        if is_deterministic and hasattr(head.distribution_class, "deterministic_sample"):
            return {step.out_keys[0]: build_distribution(head, entries.__getitem__).deterministic_sample}  # type: ignore[attr-defined]
        with set_interaction_type(self.mode):
            data = head.forward(as_tensordict(entries, states.data.batch_size))
        return {key: lookup(data, key) for key in step.out_keys}


def _apply(step: Step, inputs: Tensors, weights: Weights) -> Tensors:
    outputs = layers.apply(step.layers, weights, inputs[0] if len(inputs) == 1 else torch.cat(list(inputs), -1))
    return outputs if isinstance(outputs, tuple) else (outputs,)


def _apply_stacked(
    is_stacked: list[bool], varies: list[bool], step: Step, inputs: Tensors, weights: Weights
) -> Tensors:
    members, parts = weights[step.weight_names[0]].shape[0], []
    for part, has_members, has_choices in zip(inputs, is_stacked, varies, strict=True):
        if not has_members:
            part = part.movedim(-1, 0)
            part = part.expand(members, *part.shape)
        parts.append(part.unsqueeze(2) if any(varies) and not has_choices else part)
    return (layers.apply_stacked(step.layers, weights, parts, any(varies) and not all(varies)),)
