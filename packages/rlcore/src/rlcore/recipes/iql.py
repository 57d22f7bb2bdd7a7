"""Implicit Q-learning (Kostrikov et al., 2022): an upper expectile of the data's values, and weighted imitation."""

from rlcore.envs import EnvBase
from rlcore.objectives import IQLLoss, SoftUpdate
from rlcore.recipes.base import Count, Offline, Rate, ReplaySettings, Weight
from rlcore.recipes.networks import action_critic, state_critic, stochastic_actor

__all__: list[str] = []


class Settings(ReplaySettings, frozen=True, kw_only=True):
    steps: Count = 8_000
    expectile: Rate = 0.8
    temperature: Weight = 3.0


class IQL(Offline[Settings]):
    def build(self, env: EnvBase, settings: Settings) -> None:
        self.policy = stochastic_actor(env, settings.hidden)
        self.loss = IQLLoss(
            self.policy,
            action_critic(env, settings.hidden),
            state_critic(env, settings.hidden),
            loss_function="l2",
            expectile=settings.expectile,
            temperature=settings.temperature,
        )
        self.loss.make_value_estimator(gamma=settings.gamma)
        self.updater = SoftUpdate(self.loss, tau=settings.tau)
