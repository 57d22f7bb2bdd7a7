"""Entries that an env carries for its policy, such as a recurrent state."""

from collections.abc import Mapping
from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase

from ..._tensordicts import NestedKey
from ...data import Composite, NonTensor, TensorSpec
from ._base import Transform


class TensorDictPrimer(Transform):
    """Adds entries at each reset, and carries them from step to step unless the policy writes them under "next".

    Args:
        primers: The entries' specs. They may be given as keywords instead.
        random: Draw the first values from the specs.
        default_value: The first value, 0 by default: a number, a function that makes it, or a dict of those by key.
        reset_key: Makes no difference: an entry starts again when the done flags above it say so.
        expand_specs: Whether the env's batch size goes in front of each spec. By default, where it is not there yet.
        single_default_value: `default_value` is a function that makes all the entries, as a TensorDict. When part of
            a batch is reset, it gets the mask as `reset`, and makes them only for that part.
        call_before_env_reset: Give the entries to the env's own reset, instead of adding them after it.
    """

    def __init__(
        self,
        primers: Mapping[Any, Any] | Composite | None = None,
        random: bool | None = None,
        default_value: Any = None,
        reset_key: NestedKey | None = None,
        expand_specs: bool | None = None,
        single_default_value: bool = False,
        call_before_env_reset: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        device = kwargs.pop("device", None)
        if primers is not None and kwargs:
            raise TypeError("TensorDictPrimer got both primers and specs as keywords. Pass one of them.")
        if random and default_value is not None:
            raise ValueError("TensorDictPrimer got both random and default_value. Pass one of them.")
        self.primers = (
            primers.clone() if isinstance(primers, Composite) else Composite(primers or kwargs, device=device)
        )
        if isinstance(default_value, Mapping) and set(default_value) != set(keys := self.primers.keys(True, True)):
            raise ValueError(f"default_value has the keys {list(default_value)}. Give it exactly {keys}.")
        self.random = bool(random)
        self.default_value: Any = 0.0 if default_value is None else default_value
        self.expand_specs, self.single_default_value = expand_specs, single_default_value
        self.call_before_env_reset = call_before_env_reset

    def _leaves(self) -> dict[NestedKey, TensorSpec]:
        """The specs, with the env's batch size and device."""
        leaves, parent = dict(self.primers.items(True, True)), self.parent
        if parent is None:
            return leaves
        size = parent.batch_size
        for key, spec in leaves.items():
            lacks_batch = spec.shape[: len(size)] != size if self.expand_specs is None else self.expand_specs
            if lacks_batch and self.primers.shape != size:
                spec = spec.expand((*size, *spec.shape))
            leaves[key] = spec.to(parent.device)
        return leaves

    def _prime(self, data: TensorDictBase, extra_dims: torch.Size, mask: torch.Tensor | None) -> TensorDictBase:
        if self.single_default_value:
            return data.update(self._made_at_once(mask))
        for key, spec in self._leaves().items():
            value = self.default_value[key] if isinstance(self.default_value, Mapping) else self.default_value
            if self.random:
                data.set(key, spec.rand(extra_dims))
            elif isinstance(spec, NonTensor):
                data.set(key, spec.encode(value() if callable(value) else value))
            else:
                data.set(key, spec.zero(extra_dims).copy_(torch.as_tensor(value() if callable(value) else value)))
        return data

    def _made_at_once(self, mask: torch.Tensor | None) -> TensorDictBase:
        if mask is None or mask.all():
            values: TensorDictBase = self.default_value()
            return values
        rows = mask.reshape(self._require_parent().batch_size)
        values = Composite(self._leaves(), shape=rows.shape).zero()
        values[rows] = self.default_value(reset=rows)
        return values

    def _restart(self, data: TensorDictBase, request: TensorDictBase) -> TensorDictBase:
        extra_dims = data.batch_size[: data.ndim - self._require_parent().ndim]
        return self._prime(data, extra_dims, request.get("_reset", None))

    def _reset_env_preprocess(self, tensordict: TensorDictBase | None) -> TensorDictBase | None:
        if not self.call_before_env_reset:
            return tensordict
        if tensordict is None:
            parent = self._require_parent()
            tensordict = TensorDict(batch_size=parent.batch_size, device=parent.device)
        return self._restart(tensordict, tensordict)

    def _reset(self, tensordict: TensorDictBase, tensordict_reset: TensorDictBase) -> TensorDictBase:
        if not self.call_before_env_reset:
            return self._restart(tensordict_reset, tensordict)
        left_out = [key for key in self.primers.keys(True, True) if key not in tensordict_reset]
        return tensordict_reset.update(tensordict.select(*left_out))

    def forward(self, tensordict: TensorDictBase) -> TensorDictBase:
        return self._prime(tensordict, tensordict.batch_size[: tensordict.ndim - self.primers.ndim], None)

    def _step(self, tensordict: TensorDictBase, next_tensordict: TensorDictBase) -> TensorDictBase:
        for key in self.primers.keys(True, True):
            if key not in next_tensordict:
                next_tensordict.set(key, tensordict[key])
        return next_tensordict

    def transform_observation_spec(self, observation_spec: Composite) -> Composite:
        return observation_spec.update(self._leaves())

    def transform_state_spec(self, state_spec: Composite) -> Composite:
        return state_spec.update(self._leaves())
