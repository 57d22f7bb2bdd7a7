"""Actors and critics: TensorDict modules with the keys that envs and losses expect."""

from collections.abc import Callable
from typing import Any

import torch
from tensordict import TensorDictBase
from tensordict.nn import (
    ProbabilisticTensorDictSequential,
    TensorDictModule,
    TensorDictModuleBase,
    TensorDictSequential,
    dispatch,
)
from tensordict.nn.distributions import Delta

from ..._tensordicts import NestedKey, as_path
from ...data import Bounded, Composite, TensorSpec
from ..distributions.continuous import safe_tanh
from ._qvalue import QValueActor, QValueModule
from .common import Keys, SafeModule, WithSpec, as_keys
from .probabilistic import SafeProbabilisticModule, SafeProbabilisticTensorDictSequential
from .sequence import SafeSequential

__all__ = [
    "Actor",
    "ActorCriticWrapper",
    "ActorValueOperator",
    "ProbabilisticActor",
    "QValueActor",
    "QValueModule",
    "TanhModule",
    "ValueOperator",
]


class Actor(SafeModule):
    """A deterministic policy, from `"observation"` to `"action"` by default. Other options are `SafeModule`'s."""

    def __init__(
        self,
        module: Callable[..., Any],
        in_keys: Keys | None = None,
        out_keys: Keys | None = None,
        *,
        spec: TensorSpec | None = None,
        **options: Any,
    ) -> None:
        in_keys, out_keys = (
            ["observation"] if in_keys is None else in_keys,
            ["action"] if out_keys is None else out_keys,
        )
        super().__init__(module, in_keys, out_keys, spec, **options)

    def get_dist(self, tensordict: TensorDictBase) -> Delta:
        return Delta(self(tensordict).get(self.out_keys[0]))


class ProbabilisticActor(SafeProbabilisticTensorDictSequential):
    """A stochastic policy: `module` writes a distribution's parameters, `in_keys`, and an action is taken from it.

    The options, such as `distribution_class` and `return_log_prob`, are `SafeProbabilisticModule`'s. Whether the action
    is a sample depends on `set_exploration_type`.
    """

    def __init__(
        self,
        module: TensorDictModuleBase,
        in_keys: Any,
        out_keys: Keys | None = None,
        *,
        spec: TensorSpec | None = None,
        **options: Any,
    ) -> None:
        if out_keys is None and "distribution_map" not in (options.get("distribution_kwargs") or {}):
            out_keys = ["action"]
        super().__init__(module, SafeProbabilisticModule(in_keys, out_keys, spec, **options))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return SafeProbabilisticTensorDictSequential(*self.module)[index]
        return super().__getitem__(index)


class ValueOperator(TensorDictModule):
    """A critic. By default it writes `"state_action_value"` if it reads `"action"`, and `"state_value"` if not."""

    def __init__(self, module: Callable[..., Any], in_keys: Any = None, out_keys: Any = None) -> None:
        in_keys = ["observation"] if in_keys is None else in_keys
        if out_keys is None:
            out_keys = ["state_action_value" if "action" in as_keys(in_keys) else "state_value"]
        super().__init__(module, in_keys, out_keys)


class ActorCriticWrapper(SafeSequential):
    """A policy and a critic that share nothing, as one module."""

    def __init__(self, policy_operator: TensorDictModuleBase, value_operator: TensorDictModuleBase) -> None:
        super().__init__(policy_operator, value_operator)

    def get_policy_operator(self) -> Any:
        return self.module[0]

    def get_value_operator(self) -> Any:
        return self.module[1]

    get_policy_head, get_value_head = get_policy_operator, get_value_operator


class ActorValueOperator(SafeSequential):
    """A trunk, and a policy head and a value head that read what it writes."""

    def __init__(
        self,
        common_operator: TensorDictModuleBase,
        policy_operator: TensorDictModuleBase,
        value_operator: TensorDictModuleBase,
    ) -> None:
        super().__init__(common_operator, policy_operator, value_operator)

    def get_policy_operator(self) -> TensorDictSequential:
        """The trunk and the policy head."""
        parts: Any = self.module
        trunk, head = parts[0], parts[1]
        if isinstance(head, ProbabilisticTensorDictSequential):
            return SafeProbabilisticTensorDictSequential(trunk, *parts[1].module)
        return SafeSequential(trunk, head)

    def get_value_operator(self) -> TensorDictSequential:
        """The trunk and the value head."""
        return SafeSequential(self.module[0], self.module[2])

    def get_policy_head(self) -> Any:
        return self.module[1]

    def get_value_head(self) -> Any:
        return self.module[2]


class TanhModule(WithSpec):
    """Squashes entries into the bounds of `spec`, or else from `low` to `high`, which default to -1 and 1.

    With `clamp`, the results stay strictly inside. `out_keys` default to `in_keys`.
    """

    def __init__(
        self,
        in_keys: Keys,
        out_keys: Keys | None = None,
        *,
        spec: TensorSpec | None = None,
        low: Any = None,
        high: Any = None,
        clamp: bool = False,
    ) -> None:
        super().__init__()
        self.in_keys, self.out_keys = as_keys(in_keys), as_keys(in_keys if out_keys is None else out_keys)
        if len(self.in_keys) != len(self.out_keys):
            raise ValueError(f"TanhModule reads {self.in_keys} and writes {self.out_keys}. Give as many of each.")
        if spec is not None and not isinstance(spec, Composite):
            spec = Composite(dict.fromkeys(self.out_keys, spec))
        self._adopt_spec(spec, self.out_keys)
        self.clamp = clamp
        self._names = ["_".join(as_path(key)) for key in self.out_keys]
        for key, name in zip(self.out_keys, self._names, strict=True):
            for side, bound in _bounds(key, self._spec.get(key, None), low, high).items():
                self.register_buffer(f"{name}_{side}", bound)

    @dispatch()
    def forward(self, tensordict: TensorDictBase) -> TensorDictBase:
        for in_key, out_key, name in zip(self.in_keys, self.out_keys, self._names, strict=True):
            low, high = getattr(self, f"{name}_low"), getattr(self, f"{name}_high")
            unit = safe_tanh(tensordict[in_key]) if self.clamp else tensordict[in_key].tanh()
            tensordict.set(out_key, unit * ((high - low) / 2) + (high + low) / 2)
        return tensordict


def _bounds(key: NestedKey, spec: TensorSpec | None, low: Any, high: Any) -> dict[str, torch.Tensor]:
    if spec is not None and not isinstance(spec, Bounded):
        raise TypeError(f"TanhModule cannot squash {key!r} into {spec}. Give a Bounded spec, or low and high.")
    bounds = {}
    for side, given, default in (("low", low, -1.0), ("high", high, 1.0)):
        bound = torch.as_tensor(default if given is None else given) if spec is None else getattr(spec, side)
        if given is not None and not bound.is_meta and (bound != torch.as_tensor(given).to(bound)).any():
            raise ValueError(f"TanhModule got {side}={given}, but the spec of {key!r} has {bound}. Pass one of them.")
        bounds[side] = bound.clone()
    width = bounds["high"] - bounds["low"]
    if not width.is_meta and not ((width >= 0) & width.isfinite()).all():
        raise ValueError(f"TanhModule cannot squash {key!r} into {bounds}. Give finite bounds, with low below high.")
    return bounds
