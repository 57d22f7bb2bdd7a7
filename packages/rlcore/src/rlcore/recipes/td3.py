"""Twin delayed DDPG (Fujimoto et al., 2018): two critics, a smoothed target, and an actor that moves less often."""

from collections.abc import Iterable

from tensordict import TensorDict, TensorDictBase
from torch import nn

from rlcore.envs import EnvBase
from rlcore.modules import AdditiveGaussianModule
from rlcore.objectives import SoftUpdate, TD3Loss
from rlcore.recipes.base import Count, OffPolicy, OffPolicySettings, Rate, Weight
from rlcore.recipes.networks import action_critic, deterministic_actor, half_range

__all__: list[str] = []


class Settings(OffPolicySettings, frozen=True, kw_only=True):
    tau: Rate = 0.04
    noise: Weight = 0.1
    policy_noise: Weight = 0.2
    noise_clip: Weight = 0.5
    policy_delay: Count = 2


class TD3(OffPolicy[Settings]):
    def build(self, env: EnvBase, settings: Settings) -> None:
        self.policy, unit = deterministic_actor(env, settings.hidden), half_range(env)
        self.exploration = AdditiveGaussianModule(env.action_spec, settings.noise * unit, settings.noise * unit)
        self.loss = TD3Loss(
            self.policy,
            action_critic(env, settings.hidden),
            action_spec=env.action_spec,
            policy_noise=settings.policy_noise * unit,
            noise_clip=settings.noise_clip * unit,
            loss_function="l2",
        )
        self.loss.make_value_estimator(gamma=settings.gamma)
        self.updater = SoftUpdate(self.loss, tau=settings.tau)

    def parameter_groups(self) -> list[Iterable[nn.Parameter]]:
        return [self.loss.qvalue_network_params.parameters(), self.policy.parameters()]

    def update(self, sample: TensorDictBase) -> TensorDictBase:
        if self.updates % self.settings.policy_delay == 0:
            return super().update(sample)
        critic_loss, _ = self.loss.value_loss(sample)
        return self.descend(TensorDict(loss_qvalue=critic_loss), self.optimizers[:1])
