"""Advantage actor-critic (Mnih et al., 2016), synchronous: one update for each short batch."""

import torch
from tensordict import TensorDictBase
from torch import nn

from rlcore.envs import EnvBase
from rlcore.objectives import A2CLoss
from rlcore.objectives.value import GAE
from rlcore.recipes.base import Count, Fraction, OnPolicy, OnPolicySettings, Positive, Rate, Weight
from rlcore.recipes.networks import state_critic, stochastic_actor

__all__: list[str] = []


class Settings(OnPolicySettings, frozen=True, kw_only=True):
    steps: Count = 100_000
    eval_every: Count = 2_500
    lr: Rate = 2e-3
    max_grad_norm: Positive | None = 0.5
    steps_per_env: Count = 16
    lmbda: Fraction = 1.0
    entropy_coeff: Weight = 0.0


class A2C(OnPolicy[Settings]):
    def build(self, env: EnvBase, settings: Settings) -> None:
        self.policy = stochastic_actor(env, settings.hidden, nn.Tanh)
        critic = state_critic(env, settings.hidden, nn.Tanh)
        self.advantage = GAE(gamma=settings.gamma, lmbda=settings.lmbda, value_network=critic, device=self.device)
        self.loss = A2CLoss(
            self.policy, critic, entropy_bonus=settings.entropy_coeff > 0, entropy_coeff=settings.entropy_coeff
        )

    def learn(self, batch: TensorDictBase) -> TensorDictBase:
        with torch.no_grad():
            self.advantage(batch)
        return self.descend(self.loss(batch))
