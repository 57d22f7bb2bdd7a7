"""Conservative Q-learning (Kumar et al., 2020): soft actor-critic that distrusts actions which the data lacks."""

from tensordict import TensorDictBase

from rlcore.envs import EnvBase
from rlcore.objectives import CQLLoss, SoftUpdate
from rlcore.recipes.base import Count, Offline, Positive, ReplaySettings, Weight
from rlcore.recipes.networks import action_critic, stochastic_actor

__all__: list[str] = []


class Settings(ReplaySettings, frozen=True, kw_only=True):
    steps: Count = 6_000
    alpha_init: Positive = 0.2
    min_q_weight: Weight = 0.5
    num_random: Count = 4


class CQL(Offline[Settings]):
    def build(self, env: EnvBase, settings: Settings) -> None:
        self.policy = stochastic_actor(env, settings.hidden)
        self.loss = CQLLoss(
            self.policy,
            action_critic(env, settings.hidden),
            action_spec=env.action_spec,
            loss_function="l2",
            alpha_init=settings.alpha_init,
            min_q_weight=settings.min_q_weight,
            num_random=settings.num_random,
        )
        self.loss.make_value_estimator(gamma=settings.gamma)
        self.updater = SoftUpdate(self.loss, tau=settings.tau)

    def update(self, sample: TensorDictBase) -> TensorDictBase:
        losses = self.descend(self.loss(sample).exclude("loss_actor_bc"))  # That is another objective for the actor.
        self.updater.step()
        return losses
