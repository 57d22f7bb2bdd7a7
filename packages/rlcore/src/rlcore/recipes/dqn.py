"""Deep Q-learning (Mnih et al., 2015), with double Q-learning's target (van Hasselt et al., 2016)."""

from torch import nn

from rlcore.envs import EnvBase
from rlcore.modules import MLP, EGreedyModule, QValueActor
from rlcore.objectives import DQNLoss, SoftUpdate
from rlcore.recipes.base import Count, Fraction, OffPolicy, OffPolicySettings, Positive
from rlcore.recipes.networks import widths

__all__: list[str] = []


class Settings(OffPolicySettings, frozen=True, kw_only=True):
    steps: Count = 60_000
    eval_every: Count = 1_000
    gamma: Fraction = 0.99
    max_grad_norm: Positive | None = 10.0
    updates_per_step: Positive = 0.25
    eps_end: Fraction = 0.04
    eps_steps: Count = 8_000
    double: bool = True


class DQN(OffPolicy[Settings]):
    actions = ("discrete",)

    def build(self, env: EnvBase, settings: Settings) -> None:
        network = MLP(*widths(env), num_cells=settings.hidden, activation_class=nn.ReLU)
        self.policy = QValueActor(network, spec=env.action_spec)
        self.exploration = EGreedyModule(
            env.action_spec, eps_end=settings.eps_end, annealing_num_steps=settings.eps_steps
        )
        self.loss = DQNLoss(self.policy, action_space="one_hot", double_dqn=settings.double)
        self.loss.make_value_estimator(gamma=settings.gamma)
        self.updater = SoftUpdate(self.loss, tau=settings.tau)

    def collected(self, steps: int) -> None:
        self.exploration.step(steps)
