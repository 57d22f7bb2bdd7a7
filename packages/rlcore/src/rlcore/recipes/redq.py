"""Randomised ensembled double Q-learning (Chen et al., 2021): many critics, and several updates for each step."""

from rlcore.envs import EnvBase
from rlcore.objectives import REDQLoss, SoftUpdate
from rlcore.recipes.base import Count, OffPolicy, OffPolicySettings, Positive
from rlcore.recipes.networks import action_critic, stochastic_actor

__all__: list[str] = []


class Settings(OffPolicySettings, frozen=True, kw_only=True):
    steps: Count = 8_000
    eval_every: Count = 250
    updates_per_step: Positive = 2.0
    critics: Count = 5
    target_critics: Count = 2
    alpha_init: Positive = 0.2


class REDQ(OffPolicy[Settings]):
    def build(self, env: EnvBase, settings: Settings) -> None:
        if settings.target_critics > settings.critics:
            raise ValueError("target_critics are drawn from the critics, so there cannot be more of them.")
        self.policy = stochastic_actor(env, settings.hidden)
        self.loss = REDQLoss(
            self.policy,
            action_critic(env, settings.hidden),
            num_qvalue_nets=settings.critics,
            sub_sample_len=settings.target_critics,
            loss_function="l2",
            alpha_init=settings.alpha_init,
        )
        self.loss.make_value_estimator(gamma=settings.gamma)
        self.updater = SoftUpdate(self.loss, tau=settings.tau)
