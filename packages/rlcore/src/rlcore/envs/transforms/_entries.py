"""Transforms that rename, keep, drop or reshape entries, and leave their values alone."""

from typing import Any

import torch
from tensordict import TensorDictBase

from ..._overrides import snapshot_methods
from ..._tensordicts import NestedKey, as_path
from ...data import Composite, TensorSpec
from .._core.done import FLAGS
from .._fast.simulator import Simulator
from ._base import HOOKS, Keys, UniformTransform, as_keys
from ._mapping import KeyTransform, Rule, remap


class _Rearranging(UniformTransform):
    """Does the same to stored data as to a step, and the same to the observation, reward and done specs."""

    def _rearrange(self, spec: Composite) -> Composite:
        raise NotImplementedError

    def forward(self, next_tensordict: TensorDictBase) -> TensorDictBase:
        return self._call(next_tensordict)

    def transform_observation_spec(self, observation_spec: Composite) -> Composite:
        return self._rearrange(observation_spec)

    def transform_reward_spec(self, reward_spec: Composite) -> Composite:
        return self._rearrange(reward_spec)

    def transform_done_spec(self, done_spec: Composite) -> Composite:
        return self._rearrange(done_spec)

    def _remap(self, simulator: Simulator, keys: list[NestedKey], rules: list[Rule]) -> Simulator | None:
        """Step arrays always have a reward and flags, and no place for a group that is left empty."""
        if any(isinstance(key, tuple) or key in ("reward", *FLAGS, *simulator.action_spec) for key in keys):
            return None
        return remap(self, simulator, rules)


@snapshot_methods(HOOKS)
class RenameTransform(_Rearranging):
    """Renames `in_keys` to `out_keys`, and on the way in, `out_keys_inv` to `in_keys_inv`.

    With `create_copy`, the entries stay under their old names too.
    """

    def __init__(
        self,
        in_keys: Keys,
        out_keys: Keys,
        in_keys_inv: Keys = None,
        out_keys_inv: Keys = None,
        create_copy: bool = False,
    ) -> None:
        super().__init__(in_keys, out_keys, in_keys_inv, in_keys_inv if out_keys_inv is None else out_keys_inv)
        self._pairs(self.in_keys, self.out_keys)
        self._pairs(self.in_keys_inv, self.out_keys_inv)
        self.create_copy = create_copy

    def _rename(self, data: Any, sources: list[NestedKey], targets: list[NestedKey], *, is_strict: bool) -> Any:
        for source, target in self._pairs(sources, targets):
            if source in data:
                data.set(target, data.get(source).clone() if self.create_copy else data.pop(source))
            elif is_strict:
                raise self._missing(source, data.keys(True, True))
        return data

    def _call(self, next_tensordict: TensorDictBase) -> TensorDictBase:
        is_strict = not self.missing_tolerance
        renamed: TensorDictBase = self._rename(next_tensordict, self.in_keys, self.out_keys, is_strict=is_strict)
        return renamed

    def _inv_call(self, tensordict: TensorDictBase) -> TensorDictBase:
        is_strict = not self.missing_tolerance
        renamed: TensorDictBase = self._rename(tensordict, self.out_keys_inv, self.in_keys_inv, is_strict=is_strict)
        return renamed

    def _rearrange(self, spec: Composite) -> Composite:
        self._rename(spec, self.in_keys, self.out_keys, is_strict=False)
        return spec

    def transform_action_spec(self, action_spec: Composite) -> Composite:
        self._rename(action_spec, self.in_keys_inv, self.out_keys_inv, is_strict=False)
        return action_spec

    def transform_state_spec(self, state_spec: Composite) -> Composite:
        self._rename(state_spec, self.in_keys_inv, self.out_keys_inv, is_strict=False)
        return state_spec

    def _simulate(self, simulator: Simulator) -> Simulator | None:
        pairs = self._pairs(self.in_keys, self.out_keys)
        rules = [Rule([source], target, torch.detach, torch.detach) for source, target in pairs]
        return None if self.in_keys_inv else self._remap(simulator, self.in_keys, rules)


@snapshot_methods(HOOKS)
class ExcludeTransform(_Rearranging):
    """Drops these entries, where they exist. With `inverse`, it drops them from the env's input instead."""

    def __init__(self, *excluded_keys: NestedKey, inverse: bool = False) -> None:
        super().__init__()
        self.excluded_keys, self.inverse = as_keys(list(excluded_keys)), inverse

    def _call(self, next_tensordict: TensorDictBase) -> TensorDictBase:
        return next_tensordict if self.inverse else next_tensordict.exclude(*self.excluded_keys)

    def _inv_call(self, tensordict: TensorDictBase) -> TensorDictBase:
        return tensordict.exclude(*self.excluded_keys) if self.inverse else tensordict

    def _rearrange(self, spec: Composite) -> Composite:
        for key in () if self.inverse else self.excluded_keys:
            spec.pop(key, None)
        return spec

    def _simulate(self, simulator: Simulator) -> Simulator | None:
        return None if self.inverse else self._remap(simulator, self.excluded_keys, [])


@snapshot_methods(HOOKS)
class SelectTransform(_Rearranging):
    """Keeps only these entries, the env's own inputs, and unless told otherwise, its rewards and done flags."""

    def __init__(self, *selected_keys: NestedKey, keep_rewards: bool = True, keep_dones: bool = True) -> None:
        super().__init__()
        self.selected_keys, self.keep_rewards, self.keep_dones = as_keys(list(selected_keys)), keep_rewards, keep_dones

    def _kept(self) -> list[NestedKey]:
        kept, parent = list(self.selected_keys), self.parent
        if self.keep_rewards:
            kept += ["reward"] if parent is None else parent.reward_keys
        if self.keep_dones:
            kept += ["done"] if parent is None else parent.done_keys
        return kept if parent is None else kept + parent.state_keys

    def _call(self, next_tensordict: TensorDictBase) -> TensorDictBase:
        return next_tensordict.select(*self._kept(), strict=False)

    def _rearrange(self, spec: Composite) -> Composite:
        kept, selected = [as_path(key) for key in self._kept()], spec.empty()
        for key, leaf in spec.items(True, True):
            if any(as_path(key)[: len(path)] == path for path in kept):
                selected[key] = leaf
        return selected

    def _simulate(self, simulator: Simulator) -> Simulator | None:
        return remap(self, simulator, []) if self.keep_rewards and self.keep_dones else None


@snapshot_methods(HOOKS)
class UnsqueezeTransform(KeyTransform):
    """Inserts a dimension of length 1 at `dim`. With `allow_positive_dim`, that may count from the batch's end."""

    invertible = True

    def __init__(
        self,
        dim: int | None = None,
        *,
        allow_positive_dim: bool = False,
        in_keys: Keys = None,
        out_keys: Keys = None,
        in_keys_inv: Keys = None,
        out_keys_inv: Keys = None,
    ) -> None:
        if dim is None or (dim >= 0 and not allow_positive_dim):
            raise ValueError(f"{type(self).__name__} got {dim=}. Give a negative one, or allow_positive_dim=True.")
        super().__init__(in_keys, out_keys, in_keys_inv, out_keys_inv)
        self.dim, self.allow_positive_dim = dim, allow_positive_dim

    def _position(self) -> int:
        return self.dim if self.dim < 0 or self.parent is None else self.dim + self.parent.ndim

    def _apply_transform(self, obs: torch.Tensor) -> torch.Tensor:
        return obs.unsqueeze(self._position())

    def _inv_apply_transform(self, state: torch.Tensor) -> torch.Tensor:
        return state.squeeze(self._position())

    def _transform_leaf(self, spec: Any) -> TensorSpec:
        reshaped: Any = self._apply_transform(spec)  # A spec changes its shape as a tensor does.
        return reshaped  # type: ignore[no-any-return]


@snapshot_methods(HOOKS)
class SqueezeTransform(UnsqueezeTransform):
    """Removes the dimension `dim`, if its length is 1. It takes `UnsqueezeTransform`'s arguments."""

    def _apply_transform(self, obs: torch.Tensor) -> torch.Tensor:
        return obs.squeeze(self._position())

    def _inv_apply_transform(self, state: torch.Tensor) -> torch.Tensor:
        return state.unsqueeze(self._position())
