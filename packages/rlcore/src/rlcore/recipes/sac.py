"""Soft actor-critic (Haarnoja et al., 2018), with a learned temperature."""

from rlcore.envs import EnvBase
from rlcore.objectives import SACLoss, SoftUpdate
from rlcore.recipes.base import OffPolicy, OffPolicySettings, Positive
from rlcore.recipes.networks import action_critic, stochastic_actor

__all__: list[str] = []


class Settings(OffPolicySettings, frozen=True, kw_only=True):
    alpha_init: Positive = 0.2


class SAC(OffPolicy[Settings]):
    def build(self, env: EnvBase, settings: Settings) -> None:
        self.policy = stochastic_actor(env, settings.hidden)
        critic = action_critic(env, settings.hidden)
        self.loss = SACLoss(self.policy, critic, loss_function="l2", alpha_init=settings.alpha_init)
        self.loss.make_value_estimator(gamma=settings.gamma)
        self.updater = SoftUpdate(self.loss, tau=settings.tau)
