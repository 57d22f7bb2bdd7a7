"""Advantage actor-critic."""

from tensordict.nn import TensorDictModuleBase
from torch import Tensor
from torch.distributions import Distribution

from .._errors import refuse
from ._batch import Batch
from ._loss import Steps
from ._on_policy import OnPolicyLoss
from ._terms import policy_gradient_loss

__all__ = ["A2CLoss"]


class A2CLoss(OnPolicyLoss):
    """-A log pi(a | s), less an entropy bonus, and the critic's distance from the value targets.

    Mnih et al., "Asynchronous Methods for Deep Reinforcement Learning", 2016.

    Args:
        entropy_coeff: The weight of the bonus, 0.01 by default.
        samples_mc_entropy: How many samples estimate an entropy that has no closed form.
        critic_coeff: The weight of the critic's term. None leaves it out.
        clip_value: How far a value may move from the batch's before it gains nothing more.
        separate_losses: Whether parameters that both networks hold are trained by the actor's terms alone.
    """

    _prefers_stored_features = True
    entropy_coeff: Tensor
    critic_coeff: Tensor | None

    def __init__(
        self,
        actor_network: TensorDictModuleBase | None = None,
        critic_network: TensorDictModuleBase | None = None,
        *,
        entropy_bonus: bool = True,
        samples_mc_entropy: int = 1,
        entropy_coeff: float | None = None,
        critic_coeff: float | None = 1.0,
        loss_critic_type: str = "smooth_l1",
        advantage_norm: None = None,
        gamma: None = None,
        separate_losses: bool = False,
        advantage_key: None = None,
        value_target_key: None = None,
        functional: bool = True,
        actor: TensorDictModuleBase | None = None,
        critic: TensorDictModuleBase | None = None,
        reduction: str | None = None,
        clip_value: float | None = None,
    ) -> None:
        refuse("A2CLoss", advantage_norm=advantage_norm)
        super().__init__(reduction, False, gamma=gamma, advantage_key=advantage_key, value_target_key=value_target_key)
        actor, critic = actor_network if actor is None else actor, critic_network if critic is None else critic
        self._adopt_networks(actor, critic, separate_losses, loss_critic_type, clip_value)
        self._adopt_entropy(entropy_bonus and entropy_coeff != 0, samples_mc_entropy, entropy_coeff)
        self._register_settings(critic_coeff=None if critic is None else critic_coeff)
        self.functional = functional
        critic_keys = [] if self.critic_coeff is None else ["loss_critic"]
        self.out_keys = ["loss_objective", *critic_keys, *(["entropy", "loss_entropy"] if self.entropy_bonus else [])]

    def loss_critic(self, tensordict: Steps) -> tuple[Tensor, Tensor | None]:
        """The critic's weighted term, not yet reduced, and the share of values that `clip_value` clamped."""
        loss, clamped, _, _ = self._critic_error(tensordict)
        return loss if self.critic_coeff is None else self.critic_coeff * loss, clamped

    def get_entropy_bonus(self, dist: Distribution) -> Tensor:
        """The entropy, `[*batch, 1]`: exact if it has a closed form, and else estimated from samples."""
        return super()._entropy(dist).unsqueeze(-1)

    def _entropy(self, distribution: Distribution) -> Tensor:
        return self.get_entropy_bonus(distribution).squeeze(-1)

    def _entries(self, batch: Batch, steps: Steps) -> dict[str, Tensor]:
        distribution, log_prob, advantage = self._policy(batch)
        entries = {"loss_objective": batch.reduce(policy_gradient_loss(log_prob, advantage).squeeze(-1))}
        entries |= self._entropy_entries(batch, distribution)
        if self.critic_coeff is not None:
            entries |= self._critic_entries(batch, "loss_critic", *self.loss_critic(self._critic_steps(batch)))
        return entries
