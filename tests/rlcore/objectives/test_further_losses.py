"""PPO without clipping, SAC for discrete actions, and advantages from one call of the critic."""

import pytest
from tensordict.nn import TensorDictModule
from torch import nn
from torch.testing import assert_close

from rlcore.envs import GymEnv
from rlcore.modules import IndependentNormal, OneHotCategorical, ProbabilisticActor
from rlcore.objectives import DiscreteSACLoss, KLPENPPOLoss, PPOLoss
from rlcore.objectives.value import GAE

from ..support import seeded
from .support import ACTIONS, OBSERVATIONS, batch, networks


def test_ppo_weighs_advantages_by_the_unclipped_ratio():
    nets, data = networks("rlcore"), batch("ClipPPOLoss")
    log_ratio = nets.stochastic.get_dist(data.clone()).log_prob(data["action"]) - data["action_log_prob"]
    expected = -(log_ratio.exp() * data["advantage"][:, 0]).mean()
    assert_close(PPOLoss(nets.stochastic, nets.value)(data)["loss_objective"], expected)


@pytest.mark.parametrize(("shift", "beta"), [(0.0, 0.5), (5.0, 2.0)])
def test_the_penalty_follows_the_divergence(shift, beta):
    nets, data = networks("rlcore"), batch("ClipPPOLoss")
    nets.stochastic[-1].distribution_class = IndependentNormal
    old = nets.stochastic(data.clone()).detach()
    loss = KLPENPPOLoss(nets.stochastic, nets.value)
    loss(data.update({"loc": old["loc"] + shift, "scale": old["scale"]}))
    assert loss.beta.item() == beta


def test_discrete_sac_takes_the_exact_expectation():
    logits, values = (
        TensorDictModule(nn.Linear(OBSERVATIONS, ACTIONS), ["observation"], [key]) for key in ("logits", "action_value")
    )
    actor, data = (
        ProbabilisticActor(logits, ["logits"], distribution_class=OneHotCategorical),
        batch("DQNLoss", action_space="one-hot"),
    )
    loss = DiscreteSACLoss(actor, [values, values], action_space="one-hot", num_actions=ACTIONS)
    log_probs, worth = logits(data.clone())["logits"].log_softmax(-1), values(data.clone())["action_value"]
    assert_close(loss(data)["loss_actor"], (log_probs.exp() * (log_probs - worth)).sum(-1).mean())


def test_shifted_advantages_are_the_usual_ones():
    data = seeded(GymEnv("Pendulum-v1", max_episode_steps=4)).rollout(11, break_when_any_done=False)
    critic = TensorDictModule(nn.Linear(3, 1), ["observation"], ["state_value"])
    usual, shifted = (GAE(gamma=0.9, lmbda=0.8, value_network=critic, shifted=on)(data.clone()) for on in (False, True))
    assert_close(shifted["advantage"], usual["advantage"])
