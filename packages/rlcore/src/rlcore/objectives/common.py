"""The base of every loss: it holds keys, weights and a value estimator. No mathematics is here."""

import dataclasses
import functools
import inspect
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from typing import Any, Self

import torch
from tensordict.nn import InteractionType, TensorDictModuleBase, set_interaction_type
from torch import Tensor, nn

from .._overrides import Guarded
from .._private_api.torch_state import direct_weights
from .._tensordicts import NestedKey, as_key, as_path
from ..modules import set_recurrent_mode
from ._keys import as_list, is_key
from ._networks.plan import Planner
from ._weights import Weights, install, packed, redraw, replaced_weights, stacked, weights_of
from .utils import ValueEstimators
from .value import ValueEstimatorBase
from .value.advantages import build_estimator

__all__ = ["LossModule"]


class LossModule(TensorDictModuleBase, Guarded):
    """A module that reads a batch, and returns a TensorDict whose `loss*` entries are to be minimised.

    A subclass lists its keys in a dataclass `_AcceptedKeys`, and hands each network to `convert_to_functional`.
    Its `forward`, and its methods whose names end in `_loss`, run with exploration set to
    `deterministic_sampling_mode`, and with recurrent mode on.
    """

    @dataclasses.dataclass
    class _AcceptedKeys:
        pass

    value_type: Any
    default_keys: type = _AcceptedKeys
    default_value_estimator: ValueEstimators | None = None
    deterministic_sampling_mode = InteractionType.DETERMINISTIC
    functional = True
    loss_mask_key: NestedKey | None = "auto"
    vmap_randomness = "different"
    _has_updater = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "_AcceptedKeys" in vars(cls):
            cls.default_keys = cls._AcceptedKeys
        if cls.__module__.startswith(f"{__package__}."):
            return
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and (name == "forward" or name.endswith("_loss")):
                setattr(cls, name, _without_exploration(member))

    def __init__(self) -> None:
        super().__init__()
        self.tensor_keys: Any = self._AcceptedKeys()
        self.value_type = self.default_value_estimator
        self._members: dict[str, int | None] = {}
        self._planners: dict[str, Planner] = {}
        self._borrowed: dict[str, dict[str, tuple[str, str]]] = {}
        self.register_load_state_dict_post_hook(_reinstall)  # type: ignore[no-untyped-call]

    def set_keys(self, **keys: NestedKey | list[NestedKey] | None) -> None:
        """Rename entries, as in `set_keys(action=("agents", "action"))`. None restores a default. Leave "next" out."""
        accepted = [field.name for field in dataclasses.fields(self.tensor_keys)]
        renamed = {}
        for name, key in keys.items():
            if name not in accepted:
                raise ValueError(f"{name} is not an accepted tensordict key. Use one of {', '.join(accepted)}.")
            renamed[name] = getattr(self._AcceptedKeys(), name) if key is None else self._checked_key(name, key)
        self.tensor_keys = dataclasses.replace(self.tensor_keys, **renamed)
        if "_value_estimator" in self._modules:
            self._name_estimator_keys(self.value_estimator, renamed)
        self._forward_value_estimator_keys(**keys)

    def _checked_key(self, name: str, key: NestedKey | list[NestedKey]) -> Any:
        keys = [as_key(as_path(each)) for each in as_list(key)]
        return keys[0] if len(keys) == 1 else keys

    def _forward_value_estimator_keys(self, **kwargs: Any) -> None:
        """Called after `set_keys`. TorchRL has every loss define it, so a subclass may."""

    def convert_to_functional(
        self,
        module: nn.Module | Sequence[nn.Module],
        module_name: str,
        expand_dim: int | None = None,
        create_target_params: bool = False,
        compare_against: Iterable[Tensor] | None = None,
    ) -> None:
        """Keep `module` under `module_name`, and its weights under `<module_name>_params`.

        Args:
            module: A network, whose own parameters are then the ones trained; or a list of an ensemble's members.
            module_name: The attribute's name.
            expand_dim: The size of an ensemble. Its weights are stacked copies, drawn anew if `module` is not a list.
            create_target_params: Whether `target_<module_name>_params` is a copy, rather than the weights detached.
            compare_against: Parameters of networks given earlier. This one reads them, and does not train them.
        """
        modules = list(module) if isinstance(module, list | tuple) else [module] * (expand_dim or 1)
        if not all(isinstance(each, nn.Module) and hasattr(each, "in_keys") for each in modules):
            raise TypeError(f"{module_name} has no in_keys. Wrap it in a TensorDictModule.")
        if len(modules) != (1 if expand_dim is None else expand_dim):
            raise ValueError(f"{module_name} lists {len(modules)} networks where {expand_dim or 1} are expected.")
        members = [weights_of(each) for each in modules]  # type: ignore[arg-type]
        if (expand_dim or create_target_params) and any(map(nn.parameter.is_lazy, members[0].values())):
            raise RuntimeError(f"{module_name} has lazy weights, which cannot be copied. Call it on a batch first.")
        others = set(compare_against or ())
        homes = {tensor: (name, key) for name in self._members for key, tensor in self._own_weights(name).items()}
        borrowed = {key: homes[tensor] for key, tensor in members[0].items() if tensor in others and tensor in homes}
        members = [{key: tensor for key, tensor in each.items() if key not in borrowed} for each in members]
        weights = members[0] if expand_dim is None else stacked(members, draws=isinstance(module, nn.Module))
        vars(self)[module_name] = modules[0]  # Not a submodule, which would list its weights a second time.
        self._members[module_name], self._borrowed[module_name] = expand_dim, borrowed
        self._planners[module_name] = Planner()
        setattr(self, f"{module_name}_params", packed(weights, expand_dim))
        if create_target_params:
            copies = {key: tensor.detach().clone() for key, tensor in self._weights(module_name).items()}
            self._modules[f"target_{module_name}_params"] = packed(copies, expand_dim)

    def reset_parameters_recursive(self) -> None:  # type: ignore[override]
        """Draw every network's weights anew, and those of its target copy. An ensemble's members each get their own."""
        for name, members in self._members.items():
            for weights in (self._own_weights(name), self._target_weights(name)):
                if weights is None:
                    continue
                if members is None:
                    redraw(getattr(self, name), weights)
                for member in range(members or 0):
                    redraw(getattr(self, name), {key: stack[member] for key, stack in weights.items()})

    def get_stateful_net(self, network_name: str, copy: bool | None = None) -> nn.Module:
        """A network that holds the loss's weights, to initialise them in place. An ensemble's are stacked.

        It is a copy of the module, unless `copy` is False.
        """
        network: nn.Module = getattr(self, network_name)
        if copy is not False:
            network = deepcopy(network)
        install(network, self._weights(network_name))
        return network

    def from_stateful_net(self, network_name: str, stateful_net: nn.Module) -> None:
        """Copy the weights of a network from `get_stateful_net` into the loss's. Target copies stay as they are."""
        given, own = weights_of(stateful_net), self._own_weights(network_name)
        if unlike := [key for key in own if key not in given or given[key].shape != own[key].shape]:
            raise RuntimeError(f"The network's {unlike[0]!r} is unlike {network_name}'s. Use get_stateful_net's.")
        with torch.no_grad():
            for key, tensor in own.items():
                tensor.copy_(given[key])

    def register_coeff_buffer(
        self, name: str, value: float | Tensor | None, *, device: Any = None, dtype: torch.dtype | None = None
    ) -> None:
        """Keep a coefficient as a buffer, which a number may later be assigned to."""
        if isinstance(value, bool) or (isinstance(value, Tensor) and value.numel() != 1):
            raise ValueError(f"{name} is {value}. Give a float or a scalar tensor.")
        self.register_buffer(name, None if value is None else torch.as_tensor(value, device=device, dtype=dtype))

    def set_vmap_randomness(self, value: str) -> None:
        """Choose what `torch.vmap` does when the members of an ensemble draw random numbers."""
        if value not in ("error", "same", "different"):
            raise ValueError(f'vmap_randomness is {value!r}. Use "error", "same" or "different".')
        self.vmap_randomness = value

    def reset(self) -> None:
        """Forget what has been adapted to earlier batches."""

    @property
    def value_estimator(self) -> ValueEstimatorBase:
        """The estimator of value targets: the default one, unless `make_value_estimator` has chosen another."""
        if "_value_estimator" not in self._modules:
            self.make_value_estimator()
        return self._modules["_value_estimator"]  # type: ignore[return-value]

    def make_value_estimator(
        self, value_type: ValueEstimators | ValueEstimatorBase | type | None = None, **hyperparams: Any
    ) -> Self:
        """Choose the estimator, as in `make_value_estimator(ValueEstimators.TD0, gamma=0.9)`.

        A subclass of `ValueEstimatorBase` is built from `hyperparams` alone, and an instance is used as it is.
        """
        if isinstance(value_type, type) and issubclass(value_type, ValueEstimatorBase):
            value_type, hyperparams = value_type(**{"device": self._device()} | hyperparams), {}  # type: ignore[arg-type]
        if isinstance(value_type, ValueEstimatorBase):
            if hyperparams:
                raise TypeError(f"A built estimator takes no {', '.join(hyperparams)}. Pass them to its constructor.")
            estimator = value_type
            self.value_type = type(estimator)
        else:
            value_type = value_type or self.default_value_estimator
            estimator = build_estimator(value_type, **self._estimator_options(value_type) | hyperparams)  # type: ignore[arg-type]
            self.value_type = value_type
        defaults = vars(self._AcceptedKeys())
        self._name_estimator_keys(
            estimator, {name: key for name, key in vars(self.tensor_keys).items() if key != defaults[name]}
        )
        self._value_estimator = estimator
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("target_") and name.endswith("_params"):
            network = name.removeprefix("target_").removesuffix("_params")
            if name in self._modules:
                self._warn_without_updater()
            elif network in self._members:
                return self._modules[f"{network}_params"].data  # type: ignore[union-attr]
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "value_estimator":
            self.make_value_estimator(value)
        elif name == "loss_mask_key" and value is not None and not is_key(value):
            raise ValueError(f'loss_mask_key is {value!r}. Give a key, "auto" or None.')
        elif isinstance(value, int | float) and name in vars(self).get("_buffers", ()):
            if (held := self._buffers[name]) is None:
                self._buffers[name] = torch.tensor(float(value), device=self._device())
            else:
                held.fill_(value)  # In place, so that a schedule does not make a compiled loss compile again.
        else:
            super().__setattr__(name, value)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # Left to itself, a TensorDictParams would clone its tensors apart from those of the copied networks.
        for name, members in self._members.items():
            for params in (self._modules[f"{name}_params"], self._modules.get(f"target_{name}_params")):
                if params is not None:
                    memo[id(params)] = packed(deepcopy(direct_weights(params), memo), members)
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(deepcopy(vars(self), memo))
        _reinstall(twin)
        return twin

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._reinstall_weights()

    def _estimator_options(self, value_type: ValueEstimators | None) -> dict[str, Any]:
        return {"value_network": None, "device": self._device()}

    def _name_estimator_keys(self, estimator: ValueEstimatorBase, keys: dict[str, NestedKey]) -> None:
        if "state_action_value" in keys and not hasattr(self.tensor_keys, "value"):
            keys = keys | {"value": keys["state_action_value"]}
        shared = {name: key for name, key in keys.items() if is_key(key) and hasattr(estimator.tensor_keys, name)}
        estimator.set_keys(**shared)

    def _device(self) -> torch.device | None:
        return next((parameter.device for parameter in self.parameters()), None)

    def _own_weights(self, name: str) -> Weights:
        return direct_weights(self._modules[f"{name}_params"])  # type: ignore[arg-type]

    def _weights(self, name: str) -> Weights:
        """All that the network needs: its own weights, and those of other networks that it only reads."""
        weights, members = self._own_weights(name), self._members[name]
        for key, (owner, key_there) in self._borrowed[name].items():
            tensor = self._own_weights(owner)[key_there].detach()
            weights[key] = tensor if members is None else tensor.expand(members, *tensor.shape)
        return weights

    def _target_weights(self, name: str) -> Weights | None:
        params = self._modules.get(f"target_{name}_params")
        return None if params is None else direct_weights(params)

    def _used_target_weights(self, name: str) -> Weights | None:
        weights = self._target_weights(name)
        if weights is not None:
            self._warn_without_updater()
        return weights

    def _warn_without_updater(self) -> None:
        if self._has_updater or torch.compiler.is_compiling() or os.getenv("RL_WARNINGS") in ("0", "False", "false"):
            return
        warnings.warn(
            "No target network updater has been associated with this loss module, so its targets never move. "
            "Build a SoftUpdate or a HardUpdate, or set RL_WARNINGS=0 if you move them yourself.",
            stacklevel=2,
        )

    def _target_pairs(self) -> list[tuple[Weights, Weights]]:
        """The target copy of each network that has one, with the weights that it follows. It is for updaters."""
        if not self._has_updater:
            self._has_updater = True
        pairs = []
        for name in self._members:
            targets = self._target_weights(name)
            if targets is not None:
                pairs.append((targets, self._weights(name)))
        return pairs

    def _reinstall_weights(self) -> None:
        """Moving, loading or unpickling may replace tensors. The user's modules must hold the new ones."""
        names = [name for name, members in self._members.items() if members is None]
        for name in names:
            install(getattr(self, name), self._own_weights(name))
        for name in names:  # A buffer that two networks share has been moved once for each. Both keep the last.
            for key, tensor in replaced_weights(getattr(self, name), self._own_weights(name)).items():
                getattr(self, f"{name}_params").set(tuple(key.split(".")), tensor)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        self._reinstall_weights()
        return self


def _reinstall(loss: LossModule, *_: object) -> None:
    """The hook that runs once a state has been loaded. Pickled losses refer to it by this name."""
    loss._reinstall_weights()


def _without_exploration(forward: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(forward)
    def wrapper(self: LossModule, *arguments: Any, **options: Any) -> Any:
        with set_interaction_type(self.deterministic_sampling_mode), set_recurrent_mode(True):
            return forward(self, *arguments, **options)

    return wrapper
