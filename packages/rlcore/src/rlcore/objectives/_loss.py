"""What the built-in losses share beyond `LossModule`: their common arguments, their call, and their value target."""

from collections.abc import Iterable
from typing import Any, ClassVar, Literal, TypeVar

import torch
from tensordict import TensorDict, TensorDictBase, is_tensor_collection
from tensordict.nn import CompositeDistribution, dispatch
from torch import Tensor, nn
from torch.distributions import Distribution

from .._overrides import Snapshot, is_unmodified, snapshot, snapshot_all
from .._private_api.torch_state import is_forward_ad_on, is_traced
from .._tensordicts import NestedKey, as_key, as_path, build
from .._tensordicts import entries as top_entries
from ..data import Composite, TensorSpec
from ..modules import OneHotCategorical
from ._batch import Batch
from ._composite import log_prob_of_parts
from ._fused.autograd import differentiable
from ._fused.base import FusedLoss, in_numpy
from ._fused.reading import Reader, Unsuited
from ._keys import as_list
from ._networks.memo import Memo
from ._networks.network import Network
from ._networks.planned import PlannedNetwork
from ._terms import distance_loss
from .common import LossModule
from .utils import ValueEstimators
from .value._base import in_next

Steps = TensorDictBase | Batch
"""What a term's method is given: a TensorDict by a user, or by `forward` the `Batch` that all its terms share."""
Term = tuple[Tensor, dict[str, Tensor]]
Weighting = bool | Literal["auto"]

_TERM_METHODS = (
    *("actor_loss", "actor_bc_loss", "alpha_loss", "alpha_prime_loss", "cql_loss", "q_loss", "qvalue_loss"),
    *("qvalue_v2_loss", "value_loss", "loss_actor", "loss_critic", "loss_value"),
)
_REPLACED = {
    "gamma": "make_value_estimator(gamma=...)",
    "priority_key": "set_keys(priority=...)",
    "advantage_key": "set_keys(advantage=...)",
    "value_target_key": "set_keys(value_target=...)",
    "value_key": "set_keys(value=...)",
}


class Loss(LossModule):
    """A loss whose `_entries` turns a `Batch` into the entries of its result."""

    default_value_estimator = ValueEstimators.TD0
    _uses_vmap = True
    #: The keys that may be given as a list.
    _listed_keys: ClassVar[tuple[str, ...]] = ()
    _original_methods: ClassVar[Snapshot]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith(f"{__package__}."):
            cls._original_methods = snapshot(cls, [name for name in _TERM_METHODS if hasattr(cls, name)])

    def __init__(self, reduction: str | None, use_prioritized_weights: Weighting, **replaced: object) -> None:
        super().__init__()
        for name, value in replaced.items():
            if value is not None:
                raise TypeError(f"{type(self).__name__} no longer takes {name}. Call {_REPLACED[name]} instead.")
        if reduction not in (None, "mean", "sum", "none"):
            raise ValueError(f'reduction is {reduction!r}. Use "mean", "sum" or "none".')
        if use_prioritized_weights not in ("auto", True, False):
            raise ValueError(f'use_prioritized_weights is {use_prioritized_weights!r}. Use "auto", True or False.')
        self.reduction = reduction or "mean"
        self.use_prioritized_weights = use_prioritized_weights
        self._keeps_batch_size = False
        self.register_load_state_dict_pre_hook(_keep_settings)  # type: ignore[no-untyped-call]

    @property  # type: ignore[misc]
    def in_keys(self) -> list[NestedKey]:
        keys = self.tensor_keys
        inputs = [key for name in self._members for key in getattr(self, name).in_keys]
        outcomes = [keys.reward, keys.done, keys.terminated, *inputs]
        own = [key for name in ("action", "sample_log_prob") for key in as_list(getattr(keys, name, []))]
        return list(dict.fromkeys([*own, *inputs, *map(in_next, outcomes)]))

    def forward(self, *arguments: Any, **entries: Any) -> Any:
        """The losses of a TensorDict. Given its entries instead, as `next_reward=...`, returns those of `out_keys`."""
        if len(arguments) == 1 and not entries and isinstance(arguments[0], TensorDictBase):
            return self._result(arguments[0])
        if arguments and isinstance(arguments[0], dict):
            raise TypeError(f"{type(self).__name__} got a dict. Pass TensorDict(entries, batch_size).")
        return self._dispatched(*arguments, **entries)

    @dispatch
    def _dispatched(self, tensordict: TensorDictBase) -> TensorDictBase:
        return self._result(tensordict)

    def _result(self, data: TensorDictBase) -> TensorDictBase:
        batch = Batch(self, data, self._network, self._used_target_weights)
        if (fused := self._fused(batch)) is None:
            entries = self._entries(batch, batch if self._has_own_terms() else data)
        else:
            entries = self._fused_entries(fused, data)
        if self._keeps_batch_size:
            return build({key: value for key, value in entries.items() if key.startswith("loss")}, data.batch_size)
        return build(entries, torch.Size())

    def _fused(self, steps: Steps, rows: int | None = None) -> FusedLoss | None:
        """The loss in NumPy, for so many of these steps at a time, if that gives what `_entries` gives."""
        if is_traced() or is_forward_ad_on() or torch.is_autocast_enabled("cpu"):
            return None
        original = _FUSIBLE.get(type(self))
        if original is None or not is_unmodified(self, original):
            return None
        batch = self._batch(steps)
        if type(batch.data) is not TensorDict or batch.data.ndim != 1 or not len(batch.data) or not batch.is_uniform:
            return None
        try:
            return self._fuse(Reader(batch, rows or len(batch.data), self._planners))
        except Unsuited:
            return None

    def _fuse(self, read: Reader) -> FusedLoss:
        """A class that is `fusible` says here what it needs of its settings, networks and batch."""
        raise Unsuited

    def _fused_entries(self, fused: FusedLoss, data: TensorDictBase) -> dict[str, Tensor]:
        generator_state, given = torch.get_rng_state(), build(top_entries(data).copy(), data.batch_size)

        def redo() -> dict[str, Tensor]:
            with torch.random.fork_rng(devices=[]):
                torch.set_rng_state(generator_state)
                batch = self._batch(given)
                return self._entries(batch, batch)

        with in_numpy():
            evaluation = fused.evaluate(slice(None))
            if evaluation.priorities is not None:
                data.set(self.tensor_keys.priority, torch.from_numpy(evaluation.priorities()))
            return differentiable(evaluation, redo)

    def _checked_key(self, name: str, key: NestedKey | list[NestedKey]) -> Any:
        if len(as_list(key)) != 1 and name not in self._listed_keys:
            raise NotImplementedError(f"{type(self).__name__} does not support several {name} keys. Give one.")
        return super()._checked_key(name, key)

    def _has_own_terms(self) -> bool:
        """Whether no term's method has been replaced. A user's own expects a TensorDict, and not a `Batch`."""
        return is_unmodified(self, self._original_methods)

    def _entries(self, batch: Batch, steps: Steps) -> dict[str, Tensor]:
        raise NotImplementedError

    def _batch(self, steps: Steps) -> Batch:
        if isinstance(steps, Batch):
            return steps
        if not is_tensor_collection(steps):
            raise TypeError(f"{type(self).__name__} got a {type(steps).__name__}. Pass a TensorDict.")
        return Batch(self, steps, self._network, self._used_target_weights)

    def _network(self, name: str, memo: Memo) -> Network:
        """A network under the weights that are being trained: on the fast path, if it has a plan."""
        module, members = getattr(self, name), self._members[name]
        randomness = self.vmap_randomness if self._uses_vmap else None
        network = Network(module, self._weights(name), members, self.deterministic_sampling_mode, randomness)
        steps = self._planners[name].plan(module, network.weights, members is not None)
        return network if steps is None else PlannedNetwork(network, steps, memo)

    def _value_target(self, batch: Batch, next_value: Tensor) -> Tensor:
        """The estimator's target, `[*batch]`, from the next states' values, `[*batch]`."""
        with torch.no_grad():
            return self.value_estimator.value_estimate(batch.data, next_value=next_value.unsqueeze(-1)).squeeze(-1)

    def _estimator_options(self, value_type: ValueEstimators | None) -> dict[str, Any]:
        if value_type is ValueEstimators.GAE:
            raise NotImplementedError(f"{type(self).__name__} does not support GAE. Use TD0, TD1 or TDLambda.")
        return super()._estimator_options(value_type)

    def _register_settings(self, **settings: float | Tensor | None) -> None:
        """Keep numbers as buffers: they are then saved and moved, and a compiled loss sees them change."""
        for name, value in settings.items():
            tensor = None if value is None else torch.as_tensor(value, device=self._device()).detach().clone()
            is_integer = tensor is not None and not tensor.is_floating_point()
            self.register_buffer(name, tensor.to(torch.get_default_dtype()) if is_integer else tensor)  # type: ignore[union-attr]

    def _set_scalar_output_mode(self, mode: str | None) -> None:
        """Without a reduction the result has the batch's size, and so cannot hold statistics such as the entropy."""
        if mode not in (None, "exclude"):
            raise NotImplementedError(f'rlcore does not support scalar_output_mode={mode!r}. Use "exclude".')
        self._keeps_batch_size = self.reduction == "none"


_Fusible = TypeVar("_Fusible", bound=type[Loss])
_FUSIBLE: dict[type, Snapshot] = {}


def fusible(cls: _Fusible) -> _Fusible:
    """Marks a class that has a `_fuse`. That stands in for all its methods, and not for those of any subclass."""
    _FUSIBLE[cls] = {name: method for name, method in snapshot_all(cls).items() if name != "forward"}
    return cls


def _keep_settings(loss: Loss, state: dict[str, Any], prefix: str, *_: object) -> None:
    """TorchRL builds its estimator and target entropy at first use, so its state may come without them."""
    for name, buffer in loss.named_buffers():
        if name.startswith(("_value_estimator.", "_target_entropy", "target_entropy_buffer")):
            state.setdefault(prefix + name, buffer)


def checked_distance(name: str) -> str:
    """The name of a distance, refused now rather than at the first batch."""
    if name not in ("l1", "l2", "smooth_l1"):
        distance_loss(torch.zeros((), device="cpu"), torch.zeros((), device="cpu"), name)
    return name


def parameters_if(separate_losses: bool, *networks: nn.Module) -> Iterable[Tensor]:
    """The parameters that a critic must leave to these networks' own terms."""
    return [parameter for network in networks for parameter in network.parameters()] if separate_losses else []


def action_spec_in(spec: TensorSpec | None, key: NestedKey) -> TensorSpec | None:
    """The action's own spec, from that or from a `Composite` that may hold it."""
    return spec.get(as_key(as_path(key)), None) if isinstance(spec, Composite) else spec


def scalars(values: Tensor, key: NestedKey) -> Tensor:
    """A network's values without their last dimension, which must have size 1."""
    if values.shape[-1:] != (1,):
        raise RuntimeError(f"The network wrote {key!r} with shape {list(values.shape)}. Have it end in a size of 1.")
    return values.squeeze(-1)


def log_prob_of_action(batch: Batch, distribution: Distribution, key: NestedKey) -> Tensor:
    """The log-probability of the batch's action, which must not broadcast against the distribution."""
    if isinstance(distribution, CompositeDistribution):
        return log_prob_of_parts(distribution, lambda name: batch.action_part(key, name))
    is_one_hot = isinstance(distribution, OneHotCategorical)
    event_shape = distribution.logits.shape[-1:] if is_one_hot else distribution.event_shape  # type: ignore[attr-defined]
    return distribution.log_prob(batch.action(key, distribution.batch_shape + event_shape))
