"""Deep deterministic policy gradient (Lillicrap et al., 2016), exploring with Gaussian noise."""

from rlcore.envs import EnvBase
from rlcore.modules import AdditiveGaussianModule
from rlcore.objectives import DDPGLoss, SoftUpdate
from rlcore.recipes.base import OffPolicy, OffPolicySettings, Weight
from rlcore.recipes.networks import action_critic, deterministic_actor, half_range

__all__: list[str] = []


class Settings(OffPolicySettings, frozen=True, kw_only=True):
    noise: Weight = 0.1


class DDPG(OffPolicy[Settings]):
    def build(self, env: EnvBase, settings: Settings) -> None:
        self.policy, sigma = deterministic_actor(env, settings.hidden), settings.noise * half_range(env)
        self.exploration = AdditiveGaussianModule(env.action_spec, sigma, sigma)
        self.loss = DDPGLoss(self.policy, action_critic(env, settings.hidden), delay_actor=True)
        self.loss.make_value_estimator(gamma=settings.gamma)
        self.updater = SoftUpdate(self.loss, tau=settings.tau)
