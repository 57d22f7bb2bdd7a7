"""The bases of the losses that train an actor beside an ensemble of critics, without and with a temperature."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from tensordict import TensorDict
from tensordict.nn import CompositeDistribution, InteractionType, TensorDictModuleBase
from torch import Tensor, nn

from .._tensordicts import as_path
from ..data import Composite, TensorSpec
from ._batch import Batch
from ._composite import parts_of, total
from ._loss import Loss, action_spec_in, checked_distance, scalars
from ._networks.network import Network
from ._states import States
from ._terms import bellman_error, draw

Critics = TensorDictModuleBase | Sequence[TensorDictModuleBase]


class EnsembleLoss(Loss):
    """A loss with an `actor_network`, and a `qvalue_network` of several members."""

    actor_network: Any
    qvalue_network: Any

    def _adopt_critics(
        self, critics: Critics, count: int, delay: bool, untrained: Iterable[Tensor], distance: str, no_vmap: bool
    ) -> None:
        if count < 1:
            raise ValueError(f"num_qvalue_nets is {count}. Give 1 or more.")
        self.convert_to_functional(critics, "qvalue_network", count, delay, untrained)
        self.num_qvalue_nets, self.delay_qvalue, self._uses_vmap = count, delay, not no_vmap
        self.loss_function = checked_distance(distance)
        self.make_value_estimator()

    def _q(self, critics: Network, states: States) -> Tensor:
        """Each critic's value, `[N, *batch]`, of the action that `states` holds."""
        key = self.tensor_keys.state_action_value
        return scalars(critics.output(key, states), key)

    def _bellman_error(self, batch: Batch, next_value: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The two results of `bellman_error` for the batch's actions, then the values and the target behind them."""
        target = self._value_target(batch, next_value)
        values = self._q(batch.network("qvalue_network"), batch.now)
        return *bellman_error(values, target, self.loss_function), values, target

    def _write_priority(self, batch: Batch, errors: Tensor) -> None:
        batch.data.set(self.tensor_keys.priority, errors.amax(0))


class EntropyLoss(EnsembleLoss):
    """A loss that rewards entropy at the temperature alpha, and tunes alpha until the entropy meets a target."""

    log_alpha: Tensor
    min_log_alpha: Tensor | None
    max_log_alpha: Tensor | None
    _target_entropy_name = "target_entropy_buffer"

    def _adopt_temperature(
        self,
        alpha_init: float,
        min_alpha: float | None,
        max_alpha: float | None,
        fixed_alpha: bool,
        target_entropy: str | float,
        action_spec: TensorSpec | None,
    ) -> None:
        if not hasattr(self.actor_network, "get_dist"):
            raise TypeError("actor_network has no get_dist. Build it with ProbabilisticActor.")
        if alpha_init <= 0 or (min_alpha or 0) < 0 or (max_alpha is not None and max_alpha <= 0):
            raise ValueError("alpha_init and max_alpha must be positive, and min_alpha must not be negative.")
        if min_alpha and max_alpha and min_alpha > max_alpha:
            raise ValueError(f"min_alpha is {min_alpha}, above max_alpha, {max_alpha}. Swap them.")
        if isinstance(target_entropy, str) and target_entropy != "auto":
            raise ValueError(f'target_entropy is {target_entropy!r}. Give a number, or "auto".')
        self._register_settings(
            alpha_init=alpha_init,
            min_log_alpha=math.log(min_alpha) if min_alpha else None,
            max_log_alpha=math.log(max_alpha) if max_alpha else None,
        )
        self.fixed_alpha = fixed_alpha
        if fixed_alpha:
            self._register_settings(log_alpha=math.log(alpha_init))
        else:
            self.log_alpha = nn.Parameter(torch.tensor(math.log(alpha_init), device=self._device()))
        self._action_spec = getattr(self.actor_network, "spec", None) if action_spec is None else action_spec
        self._finds_target_entropy = target_entropy == "auto"
        entropy = self._auto_entropy() if isinstance(target_entropy, str) else target_entropy
        self._register_settings(**{self._target_entropy_name: entropy})

    def set_keys(self, **keys: Any) -> None:
        super().set_keys(**keys)
        if "action" in keys and self._finds_target_entropy:
            self._register_settings(**{self._target_entropy_name: self._auto_entropy()})

    @property
    def target_entropy(self) -> Tensor:
        """The entropy that alpha is tuned to reach. "auto" is minus the number of the action's dimensions."""
        target = self._buffers[self._target_entropy_name]
        if target is None:
            raise RuntimeError(
                f"{type(self).__name__} has no spec of {self.tensor_keys.action!r} to find a target entropy from. "
                "Pass action_spec or target_entropy, or give the actor a spec."
            )
        return target

    @property
    def _alpha(self) -> Tensor:
        """The temperature, within its bounds, as a constant."""
        return self._bounded(self.log_alpha.detach()).exp()

    def _bounded(self, log_alpha: Tensor) -> Tensor:
        low, high = self._buffers["min_log_alpha"], self._buffers["max_log_alpha"]
        return log_alpha if low is None and high is None else log_alpha.clamp(low, high)

    def _project_alpha(self) -> None:
        """Bring the parameter itself back within its bounds, so that it cannot drift far beyond them."""
        if self._buffers["min_log_alpha"] is not None or self._buffers["max_log_alpha"] is not None:
            self.log_alpha.data.clamp_(self.min_log_alpha, self.max_log_alpha)

    def _auto_entropy(self) -> float | None:
        spec, key = self._action_spec, self.tensor_keys.action
        if (action := action_spec_in(spec, key)) is None:
            return None
        group = spec[key[:-1]] if isinstance(spec, Composite) and isinstance(key, tuple) else spec
        lead = len(group.shape) if isinstance(group, Composite) else 0
        parts = action.values(True, True) if isinstance(action, Composite) else [action]
        return -float(sum(math.prod(part.shape[lead:]) for part in parts))

    def _explore(self, actor: Network, states: States) -> tuple[States, Tensor]:
        """The states with an action drawn from the actor, and its log-probability."""
        distribution, states = actor.distribution(states, InteractionType.RANDOM)
        key = self.tensor_keys.action
        if not isinstance(distribution, CompositeDistribution):
            action, log_prob = draw(distribution)
            return states.plus({key: action}), log_prob
        parts = {name: draw(each) for name, each in parts_of(distribution).items()}
        group, path = TensorDict(batch_size=states.data.batch_size), as_path(key)
        for name, (part, _) in parts.items():  # A part's name may already start with the action's key.
            group.set(as_path(name)[len(path) :] if as_path(name)[: len(path)] == path else name, part)
        return states.plus({key: group}), total([log_prob for _, log_prob in parts.values()], states.data.ndim)

    def _check_action(self, batch: Batch, explored: States) -> None:
        batch.action(self.tensor_keys.action, explored[self.tensor_keys.action].shape)
