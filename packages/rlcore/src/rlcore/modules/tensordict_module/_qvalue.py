"""Greedy policies over the values of discrete actions."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModule, TensorDictModuleBase, dispatch

from ..._tensordicts import NestedKey
from ...data import Categorical, Composite, MultiOneHot, OneHot, TensorSpec
from ...data._specs.choices import one_hot
from .common import Keys, WithSpec, as_keys
from .sequence import SafeSequential

Strictness = bool | Literal["auto"] | None


class QValueModule(WithSpec):
    """Reads `"action_value"`, and writes the best `"action"`, as int64, and its `"chosen_action_value"`.

    Args:
        action_space: `"one_hot"`, `"mult_one_hot"` or `"categorical"`; by default, the kind of `spec`.
        var_nums: The sizes of a `"mult_one_hot"` action's parts; by default, the spec's. Their values add up.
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
        var_nums: Sequence[int] | None = None,
        spec: TensorSpec | None = None,
        safe: bool = False,
        strict_shape: Strictness = True,
    ) -> None:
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
        if var_nums is None and isinstance(action_spec, MultiOneHot):
            var_nums = [box.n for box in action_spec.space]
        self.var_nums = var_nums
        self.strict_shape = strict_shape
        # The rest of a spec's shape may be the batch of an env, which a batch from a replay buffer does not share.
        last = () if action_spec is None or strict_shape is False else tuple(action_spec.shape[-1:])
        self._action_shape = torch.Size(last if isinstance(action_spec, OneHot | MultiOneHot) or last == (1,) else ())

    @dispatch(auto_batch_size=False)
    def forward(self, tensordict: TensorDictBase) -> TensorDictBase:
        values = tensordict[self.action_value_key]
        if self.action_mask_key is not None:
            values = torch.where(tensordict[self.action_mask_key], values, torch.finfo(values.dtype).min)
        action, chosen = self._choose(values)
        results = self._fit(action, tensordict.batch_size), values, chosen
        for key, value in zip(self.out_keys, results, strict=True):
            tensordict.set(key, value)
        return tensordict

    def _choose(self, values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The best action, and its value."""
        if self.action_space != "mult_one_hot":
            return _best(values, self.action_space == "one_hot")
        if self.var_nums is None:
            raise ValueError("QValueModule cannot tell the action's parts apart. Pass var_nums, or a MultiOneHot spec.")
        parts = torch.split(values, list(self.var_nums), -1)
        actions, chosen = zip(*(_best(part, True) for part in parts), strict=True)
        return torch.cat(actions, -1), torch.stack(chosen).sum(0)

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


def _best(values: torch.Tensor, is_one_hot: bool) -> tuple[torch.Tensor, torch.Tensor]:
    best = values.argmax(-1)
    action = one_hot(best, values.shape[-1], torch.int64) if is_one_hot else best
    return action, values.gather(-1, best.unsqueeze(-1))


def encoding_of(owner: str, space: object) -> str:
    """How discrete actions are encoded, from a spec or from one of TorchRL's spellings."""
    if isinstance(space, Composite) and len(leaves := list(space.values(True, True))) == 1:
        space = leaves[0]
    if space is None:
        raise ValueError(f'{owner} cannot tell how actions are encoded. Pass action_space="one-hot" or "categorical".')
    name = space.replace("-", "_") if isinstance(space, str) else None
    if isinstance(space, MultiOneHot) or name in ("mult_one_hot", "multi_one_hot"):
        return "mult_one_hot"
    if isinstance(space, OneHot) or name == "one_hot":
        return "one_hot"
    if isinstance(space, Categorical) or name == "categorical":
        return "categorical"
    raise NotImplementedError(
        f"rlcore's {owner} does not support the action space {space!r}. "
        'Use "one_hot", "mult_one_hot" or "categorical", or a spec of one of these kinds.'
    )


def _kind(*descriptions: object) -> str:
    """The kind of action that these names and specs agree on."""
    kinds = {encoding_of("QValueModule", each) for each in descriptions if each is not None}
    if len(kinds) != 1:
        problem = "an action_space and a spec that differ" if kinds else "neither an action_space nor an action's spec"
        raise ValueError(f"QValueModule got {problem}. Pass one of them, as in spec=env.action_spec.")
    return kinds.pop()
