"""Proximal policy optimisation (Schulman et al., 2017): several passes over each batch, with a clipped objective."""

import torch
from tensordict import TensorDictBase
from torch import nn

from rlcore.envs import EnvBase
from rlcore.modules import ProbabilisticActor
from rlcore.objectives import ClipPPOLoss
from rlcore.objectives.value import GAE
from rlcore.recipes.base import Count, Fraction, OnPolicy, OnPolicySettings, Positive, Rate, Weight
from rlcore.recipes.networks import state_critic, stochastic_actor

__all__: list[str] = []


class Settings(OnPolicySettings, frozen=True, kw_only=True):
    steps: Count = 60_000
    eval_every: Count = 2_500
    max_grad_norm: Positive | None = 0.5
    epochs: Count = 20
    batch_size: Count = 256
    lmbda: Fraction = 0.8
    clip_epsilon: Rate = 0.2
    critic_coeff: Weight = 0.5
    entropy_coeff: Weight = 0.0


class PPO(OnPolicy[Settings]):
    policy: ProbabilisticActor

    def build(self, env: EnvBase, settings: Settings) -> None:
        self.policy = stochastic_actor(env, settings.hidden, nn.Tanh)
        critic = state_critic(env, settings.hidden, nn.Tanh)
        self.advantage = GAE(gamma=settings.gamma, lmbda=settings.lmbda, value_network=critic, device=self.device)
        self.loss = ClipPPOLoss(
            self.policy,
            critic,
            clip_epsilon=settings.clip_epsilon,
            entropy_bonus=settings.entropy_coeff > 0,
            entropy_coeff=settings.entropy_coeff,
            critic_coeff=settings.critic_coeff,
            loss_critic_type="l2",
            normalize_advantage=True,
            log_explained_variance=False,
        )

    def learn(self, batch: TensorDictBase) -> TensorDictBase:
        with torch.no_grad():
            self.advantage(batch)
            batch["action_log_prob"] = self.policy.get_dist(batch).log_prob(batch["action"])
        steps = batch.select("observation", "action", "action_log_prob", "advantage", "value_target").reshape(-1)
        size, count = self.settings.batch_size, len(steps)
        orders = [torch.randperm(count) if count > size else torch.arange(count) for _ in range(self.settings.epochs)]
        return self.descend_each(steps, [rows for order in orders for rows in torch.split(order, size)])
