"""Soft actor-critic."""

import dataclasses
import math

import torch
from tensordict.nn import TensorDictModuleBase
from torch import Tensor

from .._errors import refuse
from .._tensordicts import NestedKey
from ..data import TensorSpec
from ..modules.tensordict_module._qvalue import encoding_of
from ._batch import Batch
from ._choices import value_of_choice
from ._fused.reading import Reader, number, require
from ._fused.sac import FusedSAC
from ._keys import ReplayKeys, SoftCriticKeys
from ._loss import Steps, Term, Weighting, checked_distance, fusible, parameters_if
from ._networks.network import Network
from ._q_loss import Critics, EntropyLoss
from ._states import States
from ._terms import bellman_error, soft_value, temperature_loss

__all__ = ["DiscreteSACLoss", "SACLoss"]


@fusible
class SACLoss(EntropyLoss):
    """Trains each critic toward r + gamma V'(s'), the actor to raise V(s), and alpha to hold the entropy.

    V(s) is min_i Q_i(s, a) - alpha log pi(a | s) for a drawn from the actor, and V' takes the target critics.
    Haarnoja et al., "Soft Actor-Critic Algorithms and Applications", 2018.

    Args:
        qvalue_network: One critic, whose architecture the ensemble takes, or a list of `num_qvalue_nets`.
        alpha_init, min_alpha, max_alpha, fixed_alpha: The temperature's start and bounds, and whether it stays put.
        target_entropy: A number, or "auto" to take it from `action_spec` or else the actor's spec.
        delay_actor, delay_value: Only SAC's earlier form, with a `value_network`, would read these target copies.
        separate_losses: Whether the critics read, and do not train, the parameters that the actor holds too.
        skip_done_states: Whether the actor is kept from next states that are done. Their action is then zero.
    """

    @dataclasses.dataclass
    class _AcceptedKeys(SoftCriticKeys):
        pass

    _target_entropy_name = "_target_entropy"
    skip_done_states = False

    def __init__(
        self,
        actor_network: TensorDictModuleBase,
        qvalue_network: Critics,
        value_network: None = None,
        *,
        num_qvalue_nets: int = 2,
        loss_function: str = "smooth_l1",
        alpha_init: float = 1.0,
        min_alpha: float | None = None,
        max_alpha: float | None = None,
        action_spec: TensorSpec | None = None,
        fixed_alpha: bool = False,
        target_entropy: str | float = "auto",
        delay_actor: bool = False,
        delay_qvalue: bool = True,
        delay_value: bool = True,
        gamma: None = None,
        priority_key: None = None,
        separate_losses: bool = False,
        reduction: str | None = None,
        skip_done_states: bool = False,
        deactivate_vmap: bool = False,
        use_prioritized_weights: Weighting = "auto",
        scalar_output_mode: str | None = None,
    ) -> None:
        refuse("SACLoss", value_network=value_network)
        super().__init__(reduction, use_prioritized_weights, gamma=gamma, priority_key=priority_key)
        self.convert_to_functional(actor_network, "actor_network", create_target_params=delay_actor)
        untrained = parameters_if(separate_losses, actor_network)
        self._adopt_critics(qvalue_network, num_qvalue_nets, delay_qvalue, untrained, loss_function, deactivate_vmap)
        self._adopt_temperature(alpha_init, min_alpha, max_alpha, fixed_alpha, target_entropy, action_spec)
        self._set_scalar_output_mode(scalar_output_mode)
        self.delay_actor, self.delay_value, self.skip_done_states = delay_actor, delay_value, skip_done_states
        self.out_keys = ["loss_actor", "loss_qvalue", "loss_alpha", "alpha", "entropy"]

    def actor_loss(self, tensordict: Steps) -> Term:
        """-V(s), which moves only the actor. The statistics hold the "log_prob" that `alpha_loss` takes."""
        batch = self._batch(tensordict)
        explored, log_prob = self._explore(batch.network("actor_network"), batch.now)
        value = self._q(batch.network("qvalue_network").frozen(), explored).min(0).values
        return batch.reduce(-soft_value(value, log_prob, self._alpha)), {"log_prob": log_prob.detach()}

    def qvalue_v2_loss(self, tensordict: Steps) -> Term:
        """The sum of the critics' distances from their target. The statistics hold the largest "td_error"."""
        batch = self._batch(tensordict)
        with torch.no_grad():
            explored, log_prob = self._explore_next(batch)
            self._check_action(batch, explored)
            next_value = soft_value(self._q(batch.target("qvalue_network"), explored).amin(0), log_prob, self._alpha)
        losses, errors, _, _ = self._bellman_error(batch, next_value)
        return batch.reduce(losses.sum(0)), {"td_error": errors.abs().amax(0)}

    def alpha_loss(self, log_prob: Tensor) -> Tensor:
        """The term that moves only `log_alpha`, not yet reduced."""
        self._project_alpha()
        return temperature_loss(self.log_alpha, log_prob, self.target_entropy)

    def _explore_next(self, batch: Batch) -> tuple[States, Tensor]:
        actor, key = batch.network("actor_network"), self.tensor_keys.action
        if not self.skip_done_states:
            return self._explore(actor, batch.next)
        states, spread = batch.ongoing()
        explored, log_prob = self._explore(actor, states)
        return batch.next.plus({key: spread(explored[key])}), spread(log_prob)

    def _entries(self, batch: Batch, steps: Steps) -> dict[str, Tensor]:
        return _soft_entries(self, batch, self.qvalue_v2_loss(steps), self.actor_loss(steps), self._alpha)

    def _fuse(self, read: Reader) -> FusedSAC:
        keys, now, after = self.tensor_keys, read.batch.now, read.next()
        require(not self.skip_done_states and self.log_alpha.is_cpu and self.log_alpha.dtype is torch.float32)
        actor, body, width = read.actor("actor_network")
        critics, critic_keys = read.critic("qvalue_network", keys.state_action_value)
        require(
            actor.box is not None and critic_keys.count(keys.action) == 1 and set(critic_keys).isdisjoint(body.out_keys)
        )
        taken, place = [read.features(now, key) for key in critic_keys], critic_keys.index(keys.action)
        following = [taken[place] if key == keys.action else read.features(after, key) for key in critic_keys]
        require(len(taken[place]) == width and [*map(len, taken)] == [*map(len, following)])
        start, low, high = sum(map(len, taken[:place])), self.min_log_alpha, self.max_log_alpha
        return FusedSAC(
            actor=actor,
            critics=critics,
            targets=read.target("qvalue_network", critics),
            actor_inputs=read.inputs(now, body.in_keys, actor.network.inputs),
            next_actor_inputs=read.inputs(after, body.in_keys, actor.network.inputs),
            critic_inputs=read.joined(taken, critics.inputs),
            next_critic_inputs=read.joined(following, critics.inputs),
            action_features=slice(start, start + width),
            outcomes=read.outcomes(self.value_estimator),
            log_alpha=self.log_alpha,
            log_alpha_bounds=(-math.inf if low is None else number(low), math.inf if high is None else number(high)),
            target_entropy=number(self.target_entropy),
            loss_function=checked_distance(self.loss_function),
        )


class DiscreteSACLoss(EntropyLoss):
    """As `SACLoss`, for critics that write a value for each action. V(s) is then an exact mean over the actions.

    Christodoulou, "Soft Actor-Critic for Discrete Action Settings", 2019.

    Args:
        action_space: "one-hot", which is the default, "categorical", or a spec of either kind.
        target_entropy: A number, or "auto" for `target_entropy_weight` times the logarithm of `num_actions`.
        skip_done_states: Whether both networks are kept from next states that are done. Their value is then zero.
    """

    @dataclasses.dataclass
    class _AcceptedKeys(ReplayKeys):
        value: NestedKey = "state_value"
        action_value: NestedKey = "action_value"
        log_prob: NestedKey = "log_prob"

    _target_entropy_name = "target_entropy"
    delay_actor = False

    def __init__(
        self,
        actor_network: TensorDictModuleBase,
        qvalue_network: Critics,
        *,
        action_space: str | TensorSpec | None = None,
        num_actions: int | None = None,
        num_qvalue_nets: int = 2,
        loss_function: str = "smooth_l1",
        alpha_init: float = 1.0,
        min_alpha: float | None = None,
        max_alpha: float | None = None,
        fixed_alpha: bool = False,
        target_entropy_weight: float = 0.98,
        target_entropy: str | float = "auto",
        delay_qvalue: bool = True,
        priority_key: None = None,
        separate_losses: bool = False,
        reduction: str | None = None,
        skip_done_states: bool = False,
        deactivate_vmap: bool = False,
        use_prioritized_weights: Weighting = "auto",
        scalar_output_mode: str | None = None,
    ) -> None:
        super().__init__(reduction, use_prioritized_weights, priority_key=priority_key)
        if target_entropy == "auto":
            if num_actions is None:
                raise ValueError("DiscreteSACLoss cannot find a target entropy. Pass num_actions or target_entropy.")
            target_entropy = target_entropy_weight * math.log(num_actions)
        self.action_space = encoding_of("DiscreteSACLoss", "one-hot" if action_space is None else action_space)
        self.convert_to_functional(actor_network, "actor_network")
        untrained = parameters_if(separate_losses, actor_network)
        self._adopt_critics(qvalue_network, num_qvalue_nets, delay_qvalue, untrained, loss_function, deactivate_vmap)
        self._adopt_temperature(alpha_init, min_alpha, max_alpha, fixed_alpha, target_entropy, None)
        self._set_scalar_output_mode(scalar_output_mode)
        self.skip_done_states = skip_done_states
        self.out_keys = ["loss_actor", "loss_qvalue", "loss_alpha", "alpha", "entropy"]

    @property
    def target_entropy(self) -> Tensor:
        """Here the buffer itself has this name, as in TorchRL's saved states."""
        target: Tensor = self.__getattr__("target_entropy")
        return target

    def actor_loss(self, tensordict: Steps) -> Term:
        """-V(s), which moves only the actor. The statistics hold the mean "log_prob" that `alpha_loss` takes."""
        batch = self._batch(tensordict)
        value, log_prob = self._soft_value(batch, batch.network("qvalue_network").frozen(), batch.now)
        return batch.reduce(-value), {"log_prob": log_prob.detach()}

    def qvalue_loss(self, tensordict: Steps) -> Term:
        """The sum of the critics' distances from their target. The statistics hold the largest "td_error"."""
        batch, keys = self._batch(tensordict), self.tensor_keys
        states, spread = batch.ongoing() if self.skip_done_states else (batch.next, torch.as_tensor)
        with torch.no_grad():
            next_value = spread(self._soft_value(batch, batch.target("qvalue_network"), states)[0])
        values = batch.network("qvalue_network").output(keys.action_value, batch.now)
        chosen = value_of_choice(batch, keys.action, values, batch.now[keys.action], self.action_space, leading=1)
        losses, errors = bellman_error(chosen, self._value_target(batch, next_value), self.loss_function)
        return batch.reduce(losses.sum(0)), {"td_error": errors.abs().amax(0)}

    def alpha_loss(self, log_prob: Tensor) -> Tensor:
        """The term that moves only `log_alpha`, not yet reduced."""
        self._project_alpha()
        return temperature_loss(self.log_alpha, log_prob, self.target_entropy)

    def _soft_value(self, batch: Batch, critics: Network, states: States) -> tuple[Tensor, Tensor]:
        """V(s), and the mean log-probability of an action."""
        distribution, _ = batch.network("actor_network").distribution(states)
        probs = getattr(distribution, "probs", None)
        with torch.no_grad():
            values = critics.output(self.tensor_keys.action_value, states).amin(0)
        if probs is None or probs.shape != values.shape:
            raise RuntimeError(
                f"The critics wrote values of shape {list(values.shape)}. "
                "Give the actor a categorical distribution, with a probability for each."
            )
        log_probs = torch.where(probs == 0, 1e-8, probs).log()
        return (probs * soft_value(values, log_probs, self._alpha)).sum(-1), (probs * log_probs).sum(-1)

    def _entries(self, batch: Batch, steps: Steps) -> dict[str, Tensor]:
        return _soft_entries(self, batch, self.qvalue_loss(steps), self.actor_loss(steps), self._alpha)


def _soft_entries(
    loss: SACLoss | DiscreteSACLoss, batch: Batch, critics: Term, actor: Term, alpha: Tensor
) -> dict[str, Tensor]:
    batch.data.set(loss.tensor_keys.priority, critics[1]["td_error"])
    log_prob = actor[1]["log_prob"]
    return {
        "loss_actor": actor[0],
        "loss_qvalue": critics[0],
        "loss_alpha": batch.reduce(loss.alpha_loss(log_prob)),
        "alpha": alpha,
        "entropy": -log_prob.mean(),
    }
