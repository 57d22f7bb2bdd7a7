"""What the estimator modules share: their keys, and how they call a value network. No mathematics is here."""

import dataclasses
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import TensorDictModuleBase, set_skip_existing
from torch import Tensor

from ..._errors import refuse
from ..._overrides import Guarded
from ..._tensordicts import NestedKey, as_key, as_path, lookup
from ._inputs import checked_time_dim
from ._moments import standardized
from ._shifted import Slots

#: The entry in which a shifted estimate marks the steps that it had room for.
VALID = "shifted_valid"


class Steps(NamedTuple):
    """What every estimator reads from a batch."""

    gamma: Tensor
    reward: Tensor
    done: Tensor
    terminated: Tensor


def _key_property(name: str) -> Any:
    return property(lambda estimator: getattr(estimator.tensor_keys, name))


class ValueEstimatorBase(TensorDictModuleBase, Guarded):
    """A module that writes an advantage and a value target into a batch of steps.

    A subclass defines `forward`, and `value_estimate`, which is all that an off-policy loss calls.

    Args:
        value_network: Writes the value key. If None, the batch must hold that key at its root and under "next".
        shifted: Call the network once, on the states and on only those next states that do not follow as a state.
            The batch must be consecutive steps.
        shifted_budget: How many next states a row has room for: its last step's, and those of truncated episodes.
            Each further one costs a step at the end of the row, which gets zeros and a False in "shifted_valid".
        value_chunk_size, num_chunks: Call the network on pieces of this size, or on this many, along
            `value_chunk_dim`. `num_chunk` is another name for `num_chunks`.
        group_key: An integer entry. What the estimator standardises, it standardises within each value of this.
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
    shifted_budget = 1
    value_chunk_size: int | None = None
    num_chunks: int | None = None
    value_chunk_dim = 0
    group_key: NestedKey | None = None

    advantage_key = _key_property("advantage")
    value_target_key = _key_property("value_target")
    value_key = _key_property("value")
    reward_key = _key_property("reward")
    done_key = _key_property("done")
    terminated_key = _key_property("terminated")
    steps_to_next_obs_key = _key_property("steps_to_next_obs")
    sample_log_prob_key = _key_property("sample_log_prob")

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
        value_chunk_size: int | None = None,
        num_chunks: int | None = None,
        num_chunk: int | None = None,
        value_chunk_dim: int = 0,
        shifted_budget: int = 1,
        group_key: NestedKey | None = None,
        **unknown: object,
    ) -> None:
        super().__init__()
        if unknown:
            raise TypeError(f"{type(self).__name__} has no argument {', '.join(sorted(unknown))}. Check its spelling.")
        if not isinstance(shifted, bool):
            raise ValueError(f"shifted must be a boolean, not {shifted!r}.")
        if num_chunk is not None and num_chunks not in (None, num_chunk):
            raise ValueError("num_chunks and num_chunk are one argument. Give one of them.")
        num_chunks = num_chunk if num_chunks is None else num_chunks
        if value_chunk_size is not None and num_chunks is not None:
            raise ValueError("value_chunk_size and num_chunks exclude each other. Give one of them.")
        counts = {"value_chunk_size": value_chunk_size, "num_chunks": num_chunks, "shifted_budget": shifted_budget}
        for name, count in counts.items():
            if count is not None and count < 1:
                raise ValueError(f"{name} is {count}. Give 1 or more.")
        if value_network is not None and not hasattr(value_network, "in_keys"):
            raise TypeError("value_network has no in_keys. Wrap it in a TensorDictModule.")
        self._first_device = device
        # Not a submodule: the network's weights belong to the loss or the user, and so do their saving and moving.
        vars(self)["value_network"] = value_network
        self.shifted, self.shifted_budget, self.group_key = shifted, shifted_budget, group_key
        self.value_chunk_size, self.num_chunks, self.value_chunk_dim = value_chunk_size, num_chunks, value_chunk_dim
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
        keys = {name: key if name == "sample_log_prob" else as_key(as_path(key)) for name, key in keys.items()}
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
            advantage, target = self._masked(data, advantage), self._masked(data, target)
        data.set(self.tensor_keys.advantage, advantage)
        return data.set(self.tensor_keys.value_target, target)

    def _valid(self, data: TensorDictBase, like: Tensor) -> Tensor | None:
        """The steps that a shifted estimate had room for, in a shape that broadcasts over `like`."""
        valid = lookup(data, VALID) if self.shifted else None
        return None if valid is None else valid.reshape(*valid.shape, *[1] * (like.ndim - valid.ndim))

    def _masked(self, data: TensorDictBase, values: Tensor) -> Tensor:
        valid = self._valid(data, values)
        return values if valid is None else torch.where(valid, values, 0)

    def _standardized(self, data: TensorDictBase, values: Tensor) -> Tensor:
        groups = None if self.group_key is None else self._read(data, self.group_key)
        return standardized(values, self._valid(data, values), groups)

    def _advantage_and_target(
        self, data: TensorDictBase, value: Tensor, next_value: Tensor, time_dim: int | None
    ) -> tuple[Tensor, Tensor]:
        raise NotImplementedError(f"{type(self).__name__} does not define an advantage.")

    def _steps(self, data: TensorDictBase, time_dim: int | None) -> Steps:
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
        terminated = done if terminated is None else terminated
        if (valid := self._valid(data, done)) is not None:  # No sum may reach into the steps that were left out.
            done = done | ~valid.roll(-1, self._time_dim(data, time_dim, getattr(self, "time_dim", None)))
        return Steps(gamma, reward, done, terminated)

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
            if self.shifted:
                data.pop(VALID, None)
            value = self._evaluate(data, (), constants)
            with torch.no_grad():
                next_value = self._next_value(data, params if target_params is None else target_params)
        data.set(key, value)
        data.set(in_next(key), next_value)
        return value, next_value

    def _can_shift(self, data: TensorDictBase) -> bool:
        """An n-step batch has gaps between its steps, and values that are already there need no call."""
        return lookup(data, self.tensor_keys.steps_to_next_obs) is None and not self.skip_existing

    def _shifted_values(
        self, data: TensorDictBase, params: TensorDictBase | None, time_dim: int | None
    ) -> tuple[Tensor, Tensor]:
        time = self._time_dim(data, time_dim, getattr(self, "time_dim", None))
        done = self._read(data, in_next(self.tensor_keys.done))
        terminated = lookup(data, in_next(self.tensor_keys.terminated))
        is_truncated = done & ~(done if terminated is None else terminated)
        slots = Slots(is_truncated.reshape(*data.shape, -1).any(-1), time % data.ndim, self.shifted_budget)
        states = TensorDict(batch_size=slots.shape)
        for key in self.value_network.in_keys:
            if (now := lookup(data, key)) is not None:
                after = now if key == "is_init" else lookup(data, in_next(key))
                states.set(key, slots.lay_out(now, now if after is None else after))
        value, next_value = slots.read(self._evaluate(states, (), params))
        data.set(VALID, slots.valid)
        return value, next_value.detach()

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
        with weights, skipping, torch.set_grad_enabled(records):
            try:
                values = [self._read(network(piece), self.tensor_keys.value) for piece in self._pieces(states)]
            except Exception:
                for key in network.in_keys:
                    self._read(data, as_key((*where, *as_path(key))))
                raise
        value: Tensor = values[0] if len(values) == 1 else torch.cat(values, self.value_chunk_dim % states.ndim)
        return value

    def _pieces(self, states: TensorDictBase) -> Sequence[TensorDictBase]:
        if (self.value_chunk_size is None and self.num_chunks is None) or not states.numel():
            return [states]
        dim = self.value_chunk_dim
        if not -states.ndim <= dim < states.ndim:
            raise ValueError(f"value_chunk_dim is {dim}, but the batch has shape {list(states.shape)}. Choose one.")
        size = self.value_chunk_size or -(-states.shape[dim] // (self.num_chunks or 1))
        return states.split(size, dim)

    def _read(self, data: TensorDictBase, key: NestedKey) -> Any:
        entry = lookup(data, key)
        if entry is None:
            raise KeyError(f"{type(self).__name__} needs the entry {key!r}. Add it, or name another with set_keys.")
        return entry


def in_next(key: NestedKey) -> NestedKey:
    return ("next", *as_path(key))
