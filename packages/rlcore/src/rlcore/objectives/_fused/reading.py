"""Turning a loss's networks and batch into perceptrons and arrays, if they are of the few kinds that can be fused."""

import inspect
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from tensordict.nn import AddStateIndependentNormalScale, NormalParamExtractor, biased_softplus
from tensordict.nn.utils import mappings
from torch import Tensor, nn

from ..._overrides import is_unmodified, snapshot_all
from ..._tensordicts import NestedKey, lookup
from ...modules import IndependentNormal, OneHotCategorical, QValueModule, TanhNormal
from .._batch import Batch
from .._networks.layers import Layers
from .._networks.network import has_stock_distribution
from .._networks.plan import Planner, Step
from .._states import States
from .._weights import Weights
from ..value import TD0Estimator
from . import policies
from .base import Array, Outcomes
from .perceptron import Perceptron

#: The most multiplications in one layer's product. Beyond that, torch's threads count for more than its overhead.
MOST_MULTIPLICATIONS = 1 << 22

_DISTRIBUTIONS = {kind: snapshot_all(kind) for kind in (IndependentNormal, OneHotCategorical, TanhNormal)}
_TD0 = snapshot_all(TD0Estimator)
_TANH_NORMAL_DEFAULTS = {name: each.default for name, each in inspect.signature(TanhNormal).parameters.items()}


class Unsuited(Exception):
    """The loss has to be computed in torch. That includes all bad input, which is then reported as usual."""


def require(condition: object) -> None:
    if not condition:
        raise Unsuited


def number(value: object) -> float:
    """A setting that nothing is learning."""
    require(isinstance(value, Tensor) and value.is_cpu and not value.ndim and not value.requires_grad)
    return float(value)  # type: ignore[arg-type]


class Reader:
    """Reads one batch, whose loss will be evaluated on up to `rows` rows at a time."""

    def __init__(self, batch: Batch, rows: int, planners: Mapping[str, Planner]) -> None:
        self._planners = planners
        self.batch, self._rows, self._length = batch, rows, len(batch.data)
        self._trained: set[int] = set()

    def steps(self, name: str, count: int) -> list[Step]:
        """The steps of a network that has so many, of which the first is a perceptron."""
        steps = self.batch.network(name).steps
        require(steps is not None and len(steps) == count and steps[0].layers)
        return steps  # type: ignore[return-value]

    def critic(self, name: str, key: NestedKey) -> tuple[Perceptron, list[NestedKey]]:
        """A network that writes one number under `key`, and the keys that it reads."""
        (step,) = self.steps(name, 1)
        critic = self._trained_perceptron(name, step.layers)
        require(step.out_keys == [key] and critic.outputs == 1)
        return critic, step.in_keys

    def action_values(self, name: str, keys: Any, encoding: str) -> tuple[Perceptron, list[NestedKey]]:
        body, head = self.steps(name, 2)
        require(type(head.module) is QValueModule and head.module.action_space == encoding)
        require(head.in_keys == body.out_keys == [keys.action_value])
        require(head.out_keys == [keys.action, keys.action_value, keys.value])
        network = self._trained_perceptron(name, body.layers)
        spec = head.module.spec.get(keys.action, None)
        require(encoding == "categorical" or spec is None or spec.shape[-1:] == (network.outputs,))
        return network, body.in_keys

    def target(self, name: str, trained: Perceptron) -> Perceptron:
        """The target copy of a network that has been read."""
        network = self.batch.target(name)
        assert network.steps
        weights = [network.weights[each] for each in network.steps[0].weight_names]
        known = self._known(name)
        if "target" not in known or not known["target"].is_current(weights):
            require(all(map(_is_plain, weights)))
            known["target"] = Perceptron(weights, trained.uses_tanh)
        return known["target"]

    def _known(self, name: str) -> dict[str, Perceptron]:
        return self._planners[name].derived

    def actor(self, name: str) -> tuple[policies.Actor, Step, int]:
        """The actor, the step that gives its distribution's parameters, and the length of an action."""
        (body, step), network = self.steps(name, 2), self.batch.network(name)
        head = step.module
        require(not step.layers and has_stock_distribution(head) and head.in_keys == body.out_keys)
        kind, options = head.distribution_class, head.distribution_kwargs
        require(kind in _DISTRIBUTIONS and is_unmodified(object.__new__(kind), _DISTRIBUTIONS[kind]))
        if kind is OneHotCategorical:
            require(list(head.dist_keys) == ["logits"] and not options)
            perceptron = self._trained_perceptron(name, body.layers)
            return policies.Actor(perceptron), body, perceptron.outputs

        *layers, (splitter, prefix) = body.layers
        require(list(head.dist_keys) == ["loc", "scale"])
        perceptron = self._trained_perceptron(name, layers)
        raw_scale, width = None, perceptron.outputs
        if type(splitter) is AddStateIndependentNormalScale:
            raw_scale = network.weights[prefix + "state_independent_scale"]
            require(raw_scale.shape == (width,) and _is_plain(raw_scale) and raw_scale.requires_grad)
            self._claim([raw_scale])
        else:
            require(type(splitter) is NormalParamExtractor and width % 2 == 0)
            width //= 2
        require(kind is TanhNormal or not options)
        box = _box(options, width) if kind is TanhNormal else None
        return policies.Actor(perceptron, _spread(splitter), box, raw_scale), body, width

    def _trained_perceptron(self, name: str, layers: Layers) -> Perceptron:
        weights = _weights_of(layers[::2], self.batch.network(name).weights)
        perceptron = self._known(name).get("trained")
        if perceptron is None or not perceptron.is_current(weights):
            perceptron = self._known(name)["trained"] = _perceptron(layers, weights)
        require(perceptron.widest * self._rows <= MOST_MULTIPLICATIONS)
        self._claim(weights)
        return perceptron

    def _claim(self, weights: Sequence[Tensor]) -> None:
        """Each weight must be trained in one place only."""
        count = len(self._trained) + len(weights)
        self._trained.update(map(id, weights))
        require(len(self._trained) == count)

    def _array(self, states: States, key: NestedKey) -> Array:
        entry = states.get(key)
        require(type(entry) is Tensor and entry.is_cpu and not entry.requires_grad and entry.layout is torch.strided)
        require(entry.dtype in (torch.float32, torch.int64, torch.bool) and entry.ndim <= 2)
        array: Array = entry.numpy()
        return array

    def features(self, states: States, key: NestedKey) -> Array:
        """A view of an entry of floats."""
        array = self._array(states, key)
        require(array.ndim == 2 and array.dtype == np.float32)
        return array.T

    def inputs(self, states: States, keys: Sequence[NestedKey], width: int) -> Array:
        """A copy of some entries, joined."""
        return self.joined([self.features(states, key) for key in keys], width)

    def joined(self, parts: list[Array], width: int) -> Array:
        require(sum(map(len, parts)) == width)
        return np.concatenate(parts, out=np.empty((width, self._length), np.float32))

    def scalars(self, states: States, key: NestedKey, *, may_be_flat: bool = False) -> Array:
        """A copy of an entry that has one float for each row."""
        array = self._array(states, key)
        require(array.dtype == np.float32 and (array.shape[1:] == (1,) or (may_be_flat and array.ndim == 1)))
        return array.flatten()

    def choices(self, key: NestedKey, count: int, *, are_indices: bool) -> Array:
        """A discrete action, as one-hot floats."""
        array = self._array(self.batch.now, key)
        if are_indices:
            require(array.size == self._length)
            array = array.reshape(-1, 1) == np.arange(count)
        require(array.shape == (self._length, count) and np.count_nonzero(array) == self._length == array.sum())
        return self.joined([array.T], count)

    def outcomes(self, estimator: Any) -> Outcomes:
        require(type(estimator) is TD0Estimator and is_unmodified(estimator, _TD0))
        require(not (estimator.average_rewards or estimator.shifted))
        keys, after = estimator.tensor_keys, self.next()
        require(lookup(self.batch.data, keys.steps_to_next_obs) is None and after.get(keys.done) is not None)
        terminated = self._array(after, keys.done if after.get(keys.terminated) is None else keys.terminated)
        require(terminated.dtype == np.bool_ and terminated.shape[1:] == (1,))
        return Outcomes(self.scalars(after, keys.reward), terminated.flatten(), number(estimator.gamma))

    def next(self) -> States:
        require(self.batch.now.get("next") is not None)
        return self.batch.next


def _is_plain(weight: Tensor) -> bool:
    return type(weight) in (Tensor, nn.Parameter) and weight.is_cpu and weight.dtype is torch.float32


def _perceptron(layers: Layers, weights: list[Tensor]) -> Perceptron:
    activations = {type(layer) for layer, _ in layers[1::2]}
    require(len(layers) % 2 and all(type(layer) is nn.Linear for layer, _ in layers[::2]))
    require(activations <= {nn.Tanh} or activations == {nn.ReLU})
    require(all(_is_plain(weight) and weight.requires_grad for weight in weights))
    require(all(a.shape[-2] == b.shape[-1] for a, b in zip(weights[::2], weights[2::2], strict=False)))
    return Perceptron(weights, nn.Tanh in activations)


def _weights_of(linear: Layers, weights: Weights) -> list[Tensor]:
    names = [prefix + name for _, prefix in linear for name in ("weight", "bias")]
    require(names and all(name in weights for name in names))
    return [weights[name] for name in names]


def _spread(splitter: Any) -> policies.Spread:
    mapping = splitter.scale_mapping
    mapping = mappings(mapping) if isinstance(mapping, str) else mapping
    require(isinstance(splitter.scale_lb, int | float))
    if type(mapping) is biased_softplus:
        return policies.Spread(False, float(mapping.bias), float(mapping.min_val), splitter.scale_lb)
    require(mapping is torch.exp or mapping is nn.functional.softplus)
    return policies.Spread(mapping is torch.exp, 0.0, 0.0, splitter.scale_lb)


def _box(options: dict[str, Any], width: int) -> policies.Box:
    options = _TANH_NORMAL_DEFAULTS | options
    require(len(options) == len(_TANH_NORMAL_DEFAULTS))
    require(options["safe_tanh"] and not options["tanh_loc"] and options["event_dims"] in (None, 1))
    return _box_between(_bound(options["low"], width), _bound(options["high"], width))


def _bound(given: object, width: int) -> tuple[float, ...]:
    if isinstance(given, Tensor):
        require(_is_plain(given) and not given.requires_grad and given.shape in ((), (1,), (width,)))
        return tuple(given.tolist()) if given.shape == (width,) else (given.item(),) * width
    require(isinstance(given, int | float))
    return (given,) * width  # type: ignore[return-value]


@lru_cache(maxsize=16)
def _box_between(low: tuple[float, ...], high: tuple[float, ...]) -> policies.Box:
    bounds = np.array([low, high], np.float32)[..., None]
    require(np.isfinite(bounds).all() and (bounds[0] < bounds[1]).all())
    return policies.Box(*bounds)
