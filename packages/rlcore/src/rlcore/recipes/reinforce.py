"""REINFORCE (Williams, 1992): the policy gradient of sampled returns, less a learned baseline.

The critic stands in for the rest of a return only where a time limit or the end of the batch cuts an episode.
"""

import torch
from tensordict import TensorDictBase
from torch import nn

from rlcore.envs import EnvBase
from rlcore.objectives import ReinforceLoss
from rlcore.objectives.value import GAE
from rlcore.recipes.base import Count, Fraction, OnPolicy, OnPolicySettings, Rate
from rlcore.recipes.networks import state_critic, stochastic_actor

__all__: list[str] = []


class Settings(OnPolicySettings, frozen=True, kw_only=True):
    steps: Count = 200_000
    gamma: Fraction = 0.99
    lr: Rate = 1e-2
    steps_per_env: Count = 100


class Reinforce(OnPolicy[Settings]):
    def build(self, env: EnvBase, settings: Settings) -> None:
        self.policy = stochastic_actor(env, settings.hidden, nn.Tanh)
        baseline = state_critic(env, settings.hidden, nn.Tanh)
        # With lmbda=1, the advantage is the return less the baseline.
        self.advantage = GAE(
            gamma=settings.gamma, lmbda=1, value_network=baseline, average_gae=True, device=self.device
        )
        self.loss = ReinforceLoss(self.policy, baseline)

    def learn(self, batch: TensorDictBase) -> TensorDictBase:
        with torch.no_grad():
            self.advantage(batch)
        return self.descend(self.loss(batch))
