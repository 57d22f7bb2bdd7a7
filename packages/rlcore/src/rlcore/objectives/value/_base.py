"""What the estimator modules share: their keys, and how they call a value network. No mathematics is here."""

import dataclasses
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import TensorDictModuleBase, set_skip_existing
from torch import Tensor

from ..._errors import refuse
from ..._overrides import Guarded
from ..._tensordicts import NestedKey, as_key, as_path, lookup
from ...modules import set_recurrent_mode
from ._inputs import checked_time_dim

_UNSUPPORTED_DEFAULTS = {
    "shifted_budget": 1,
    "auto_reset_env": False,
    "group_key": None,
    "value_chunk_size": None,
    "value_chunk_dim": 0,
    "num_chunks": None,
    "num_chunk": None,
}


class Steps(NamedTuple):
    """What every estimator reads from a batch."""

    gamma: Tensor
    reward: Tensor
    done: Tensor
    terminated: Tensor


class ValueEstimatorBase(TensorDictModuleBase, Guarded):
    """A module that writes an advantage and a value target into a batch of steps.

    A subclass defines `forward`, and `value_estimate`, which is all that an off-policy loss calls.

    Args:
        value_network: Writes the value key. If None, the batch must hold that key at its root and under "next".
        shifted: Call the network once, on the states and on only those next states that do not follow as a state.
            The batch must be consecutive steps.
        differentiable: Whether gradients reach the batch's entries. They never reach the network's own weights.
        skip_existing: Whether the network's modules skip outputs that the batch already holds.
        advantage_key, value_target_key, value_key: As `set_keys`.
        device: Where the discounts are kept.
        deactivate_vmap: Either value holds, since the network is never called under `vmap`.
    """

    @dataclasses.dataclass(frozen=True)
    class _AcceptedKeys:
        advantage: NestedKey = "advantage"
        value_target: NestedKey = "value_target"
        value: NestedKey = "state_value"
        reward: NestedKey = "reward"
        done: NestedKey = "done"
        terminated: NestedKey = "terminated"
        steps_to_next_obs: NestedKey = "steps_to_next_obs"
        sample_log_prob: NestedKey = "action_log_prob"

    default_keys = _AcceptedKeys
    value_network: Any
    shifted = False

    def __init__(
        self,
        *,
        value_network: TensorDictModuleBase | None,
        shifted: bool = False,
        differentiable: bool = False,
        skip_existing: bool | None = None,
        advantage_key: NestedKey | None = None,
        value_target_key: NestedKey | None = None,
        value_key: NestedKey | None = None,
        device: torch.device | str | None = None,
        deactivate_vmap: bool = False,
        **unsupported: object,
    ) -> None:
        super().__init__()
        owner = str(type(self).__name__)
        if unknown := unsupported.keys() - _UNSUPPORTED_DEFAULTS.keys():
            raise TypeError(f"{owner} has no argument {', '.join(sorted(unknown))}. Check its spelling.")
        refuse(owner, **{name: value != _UNSUPPORTED_DEFAULTS[name] for name, value in unsupported.items()})
        if value_network is not None and not hasattr(value_network, "in_keys"):
            raise TypeError("value_network has no in_keys. Wrap it in a TensorDictModule.")
        self._first_device = device
        # Not a submodule: the network's weights belong to the loss or the user, and so do their saving and moving.
        vars(self)["value_network"] = value_network
        self.shifted = shifted
        self.differentiable = differentiable
        self.skip_existing = skip_existing
        self.deactivate_vmap = deactivate_vmap
        self.tensor_keys = self.default_keys()
        keys = {"advantage": advantage_key, "value_target": value_target_key, "value": value_key}
        self.set_keys(**{name: key for name, key in keys.items() if key is not None})

    def set_keys(self, **keys: NestedKey) -> None:
        """Rename entries, as in `set_keys(value="q", reward=("agents", "reward"))`. Leave "next" out of the keys."""
        refuse(str(type(self).__name__), valid=keys.pop("valid", None))
        accepted = [field.name for field in dataclasses.fields(self.tensor_keys)]
        for name, key in keys.items():
            if name not in accepted:
                raise KeyError(f"{name} is not an accepted tensordict key. Use one of {', '.join(accepted)}.")
            if key is None:
                raise ValueError(f"The {name} key cannot be None. Use a string, or a tuple of strings.")
        keys = {name: as_key(as_path(key)) for name, key in keys.items()}
        if "value" in keys and self.value_network is not None and keys["value"] not in self.value_network.out_keys:
            raise KeyError(
                f"The value key {keys['value']!r} is not written by the value network. "
                f"Use one of {self.value_network.out_keys}."
            )
        self.tensor_keys = dataclasses.replace(self.tensor_keys, **keys)

    @property  # type: ignore[misc]
    def in_keys(self) -> list[NestedKey]:
        keys = self.tensor_keys
        inputs = [keys.value] if self.value_network is None else self.value_network.in_keys
        return [*inputs, *map(in_next, (keys.reward, keys.done, keys.terminated, *inputs))]

    @property  # type: ignore[misc]
    def out_keys(self) -> list[NestedKey]:
        return [self.tensor_keys.advantage, self.tensor_keys.value_target]

    def value_estimate(
        self,
        tensordict: TensorDictBase,
        target_params: TensorDictBase | None = None,
        next_value: Tensor | None = None,
    ) -> Tensor:
        """The value target alone. The next states' values are `next_value`, or else the network's."""
        raise NotImplementedError(f"{type(self).__name__} does not define value_estimate.")


class Estimator(ValueEstimatorBase):
    """What the built-in estimators share. A `steps_to_next_obs` entry in the batch raises `gamma` to that power."""

    gamma: Tensor

    def __init__(self, *, gamma: float | Tensor, **options: Any) -> None:
        super().__init__(**options)
        self.register_buffer("gamma", self._as_discount(gamma))

    def _as_discount(self, value: float | Tensor) -> Tensor:
        device = self._first_device
        if isinstance(value, Tensor):
            return value.to(device) if value.requires_grad else value.to(device, copy=True)
        return torch.tensor(float(value), device=device)

    def _write_advantage(
        self,
        data: TensorDictBase,
        params: TensorDictBase | None,
        target_params: TensorDictBase | None,
        time_dim: int | None,
    ) -> TensorDictBase:
        with torch.set_grad_enabled(self.differentiable and torch.is_grad_enabled()):
            value, next_value = self._write_values(data, params, target_params, time_dim)
            advantage, target = self._advantage_and_target(data, value, next_value, time_dim)
        data.set(self.tensor_keys.advantage, advantage)
        return data.set(self.tensor_keys.value_target, target)

    def _advantage_and_target(
        self, data: TensorDictBase, value: Tensor, next_value: Tensor, time_dim: int | None
    ) -> tuple[Tensor, Tensor]:
        raise NotImplementedError(f"{type(self).__name__} does not define an advantage.")

    def _steps(self, data: TensorDictBase) -> Steps:
        keys = self.tensor_keys
        reward, done = self._read(data, in_next(keys.reward)), self._read(data, in_next(keys.done))
        gamma = self.gamma
        if (steps := lookup(data, keys.steps_to_next_obs)) is not None:
            if steps.numel() != reward.numel():
                raise RuntimeError(
                    f"{keys.steps_to_next_obs!r} has shape {list(steps.shape)}, but the reward has "
                    f"{list(reward.shape)}. Give one count for each reward."
                )
            gamma = gamma.to(reward.device) ** steps.reshape(reward.shape)
        terminated = lookup(data, in_next(keys.terminated))
        return Steps(gamma, reward, done, done if terminated is None else terminated)

    def _time_dim(self, data: TensorDictBase, time_dim: int | None, own: int | None) -> int:
        """The call's choice, else the module's own, else the batch dimension named "time", else the last."""
        if time_dim is None:
            time_dim = own
        if time_dim is None:
            time_dim = data.names.index("time") if "time" in data.names else -1
        return checked_time_dim(time_dim, data.batch_size)

    def _write_values(
        self,
        data: TensorDictBase,
        params: TensorDictBase | None,
        target_params: TensorDictBase | None,
        time_dim: int | None,
    ) -> tuple[Tensor, Tensor]:
        key = self.tensor_keys.value
        if self.value_network is None:
            return self._read(data, key), self._read(data, in_next(key))
        constants = None if params is None else params.detach()
        if self.shifted and target_params is None and self._can_shift(data):
            value, next_value = self._shifted_values(data, constants, time_dim)
        else:
            value = self._evaluate(data, (), constants)
            with torch.no_grad():
                next_value = self._next_value(data, params if target_params is None else target_params)
        data.set(key, value)
        data.set(in_next(key), next_value)
        return value, next_value

    def _can_shift(self, data: TensorDictBase) -> bool:
        """A recurrent network needs its steps in order, a compiler fixed shapes, and an n-step batch has gaps."""
        has_gaps = lookup(data, self.tensor_keys.steps_to_next_obs) is not None
        return not (has_gaps or torch.compiler.is_compiling() or "is_init" in self.value_network.in_keys)

    def _shifted_values(
        self, data: TensorDictBase, params: TensorDictBase | None, time_dim: int | None
    ) -> tuple[Tensor, Tensor]:
        time = self._time_dim(data, time_dim, getattr(self, "time_dim", None))
        is_last = self._read(data, in_next(self.tensor_keys.done)).reshape(*data.shape, -1).any(-1)
        is_last.select(time, -1).fill_(True)
        inputs = {
            key: torch.cat([self._read(data, key).flatten(0, data.ndim - 1), self._read(data, in_next(key))[is_last]])
            for key in self.value_network.in_keys
        }
        count = len(next(iter(inputs.values())))
        values = self._evaluate(TensorDict(inputs, [count]), (), params)
        value = values[: data.numel()].reshape(*data.shape, *values.shape[1:])
        next_value = value.detach().roll(-1, time)
        next_value[is_last] = values[data.numel() :].detach()
        return value, next_value

    def _next_value(self, data: TensorDictBase, params: TensorDictBase | None) -> Tensor:
        if self.value_network is None:
            stored: Tensor = self._read(data, in_next(self.tensor_keys.value))
            return stored
        return self._evaluate(data, ("next",), params)

    def _evaluate(self, data: TensorDictBase, where: tuple[str, ...], params: TensorDictBase | None) -> Tensor:
        """The network's value of the states at `where`, under `params` or its own weights held constant."""
        network = self.value_network
        states = (self._read(data, where) if where else data).copy()
        if where and "is_init" in network.in_keys and (is_init := data.get("is_init", None)) is not None:
            states.set("is_init", is_init)  # A recurrent network must restart at the same steps in both passes.
        records = torch.is_grad_enabled() and (params is not None or states.requires_grad)
        if records and params is None:
            params = TensorDict.from_module(network).detach()
        weights = nullcontext() if params is None else params.to_module(network, preserve_module_state=False)
        skipping = nullcontext() if self.skip_existing is None else set_skip_existing(self.skip_existing)
        with weights, skipping, torch.set_grad_enabled(records), set_recurrent_mode(True):
            try:
                states = network(states)
            except Exception:
                for key in network.in_keys:
                    self._read(data, as_key((*where, *as_path(key))))
                raise
        value: Tensor = self._read(states, self.tensor_keys.value)
        return value

    def _read(self, data: TensorDictBase, key: NestedKey) -> Any:
        entry = lookup(data, key)
        if entry is None:
            raise KeyError(f"{type(self).__name__} needs the entry {key!r}. Add it, or name another with set_keys.")
        return entry


def in_next(key: NestedKey) -> NestedKey:
    return ("next", *as_path(key))
