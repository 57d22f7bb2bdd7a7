"""Greedy policies over the values of discrete actions."""

from collections.abc import Callable
from typing import Any, Literal

import torch
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModule, TensorDictModuleBase, dispatch

from ..._errors import refuse
from ..._tensordicts import NestedKey
from ...data import Categorical, Composite, OneHot, TensorSpec
from ...data._specs.choices import one_hot
from .common import Keys, WithSpec, as_keys
from .sequence import SafeSequential

Strictness = bool | Literal["auto"] | None


class QValueModule(WithSpec):
    """Reads `"action_value"`, and writes the best `"action"`, as int64, and its `"chosen_action_value"`.

    Args:
        action_space: `"one_hot"` or `"categorical"`; by default, the kind of `spec`.
        action_mask_key: An entry that is False for the actions that are ruled out.
        out_keys: Other names for the action, the values and the chosen value, in this order.
        strict_shape: An action that does not end in the spec's shape is an error. "auto" reshapes it instead.
    """

    def __init__(
        self,
        action_space: str | TensorSpec | None = None,
        action_value_key: NestedKey | None = None,
        action_mask_key: NestedKey | None = None,
        out_keys: Keys | None = None,
        var_nums: None = None,
        spec: TensorSpec | None = None,
        safe: bool = False,
        strict_shape: Strictness = True,
    ) -> None:
        refuse("QValueModule", var_nums=var_nums)
        super().__init__()
        value_key = action_value_key or "action_value"
        self.in_keys = as_keys([value_key] if action_mask_key is None else [value_key, action_mask_key])
        self.out_keys = as_keys(["action", value_key, "chosen_action_value"] if out_keys is None else out_keys)
        if len(self.out_keys) != 3:
            raise ValueError(f"QValueModule got out_keys={out_keys}. Name the action, the values and the chosen value.")
        self.action_value_key, self.action_mask_key = self.in_keys[0], action_mask_key
        if isinstance(action_space, TensorSpec) and spec is None:
            action_space, spec = None, action_space
        if isinstance(spec, TensorSpec) and not isinstance(spec, Composite):
            spec = Composite({self.out_keys[0]: spec})
        self.safe = safe
        self._adopt_spec(spec, self.out_keys, safe)
        action_spec = self._spec.get(self.out_keys[0], None)
        self.action_space = _kind(action_space, action_spec)
        self.strict_shape = strict_shape
        # The rest of a spec's shape may be the batch of an env, which a batch from a replay buffer does not share.
        last = () if action_spec is None or strict_shape is False else tuple(action_spec.shape[-1:])
        self._action_shape = torch.Size(last if isinstance(action_spec, OneHot) or last == (1,) else ())

    @dispatch(auto_batch_size=False)
    def forward(self, tensordict: TensorDictBase) -> TensorDictBase:
        values = tensordict[self.action_value_key]
        if self.action_mask_key is not None:
            values = torch.where(tensordict[self.action_mask_key], values, torch.finfo(values.dtype).min)
        best = values.argmax(-1)
        action = one_hot(best, values.shape[-1], torch.int64) if self.action_space == "one_hot" else best
        results = self._fit(action, tensordict.batch_size), values, values.gather(-1, best.unsqueeze(-1))
        for key, value in zip(self.out_keys, results, strict=True):
            tensordict.set(key, value)
        return tensordict

    def _fit(self, action: torch.Tensor, batch: torch.Size) -> torch.Tensor:
        shape = self._action_shape
        if not shape or action.shape[-len(shape) :] == shape:
            return action
        if self.strict_shape == "auto" and action.numel() == batch.numel() * shape.numel():
            return action.reshape(*batch, *shape)
        raise RuntimeError(
            f"The action has shape {tuple(action.shape)}, which does not end in its spec's, {tuple(shape)}. "
            'Have the network write one value for each choice, or pass strict_shape="auto" to reshape the action.'
        )


class QValueActor(SafeSequential):
    """A network of action values, followed by a `QValueModule`, whose arguments it takes.

    A `module` that is not a TensorDict module reads `in_keys`, or `"observation"`.
    """

    def __init__(
        self,
        module: Callable[..., Any],
        *,
        in_keys: Any = None,
        spec: TensorSpec | None = None,
        safe: bool = False,
        action_space: str | TensorSpec | None = None,
        action_value_key: NestedKey | None = None,
        action_key: NestedKey | None = None,
        chosen_action_value_key: NestedKey | None = None,
        action_mask_key: NestedKey | None = None,
        strict_shape: Strictness = True,
    ) -> None:
        (value_key,) = as_keys([action_value_key or "action_value"])
        if not isinstance(module, TensorDictModuleBase):
            module = TensorDictModule(module, ["observation"] if in_keys is None else in_keys, [value_key])
        elif value_key not in module.out_keys:
            raise KeyError(f"The module writes {module.out_keys}, not {value_key!r}. Name one as action_value_key.")
        out_keys = [action_key or "action", value_key, chosen_action_value_key or "chosen_action_value"]
        greedy = QValueModule(action_space, value_key, action_mask_key, out_keys, None, spec, safe, strict_shape)
        super().__init__(module, greedy)
        self.action_space, self.action_value_key = greedy.action_space, value_key

    def __getitem__(self, index: Any) -> Any:
        return SafeSequential(*self.module[index]) if isinstance(index, slice) else super().__getitem__(index)


def _kind(*descriptions: object) -> str:
    """The kind of action that these names and specs agree on."""
    kinds = set()
    for description in descriptions:
        if isinstance(description, OneHot) or description in ("one_hot", "one-hot"):
            kinds.add("one_hot")
        elif isinstance(description, Categorical) or description == "categorical":
            kinds.add("categorical")
        elif description is not None:
            raise NotImplementedError(
                f"rlcore's QValueModule does not support the action space {description!r}. "
                'Use "one_hot" or "categorical", or a spec of either kind.'
            )
    if len(kinds) != 1:
        problem = "an action_space and a spec that differ" if kinds else "neither an action_space nor an action's spec"
        raise ValueError(f"QValueModule got {problem}. Pass one of them, as in spec=env.action_spec.")
    return kinds.pop()
