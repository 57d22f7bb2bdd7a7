"""PPO's variants, composite actions, SAC for discrete actions, and what every loss can do with its networks."""

import warnings

import pytest
import torch
from tensordict.nn import TensorDictModule
from torch import nn
from torch.testing import assert_close

from rlcore.modules import IndependentNormal, OneHotCategorical, ProbabilisticActor
from rlcore.objectives import DiscreteSACLoss, KLPENPPOLoss, PPOLoss, SoftUpdate, hold_out_net

from .support import ACTIONS, OBSERVATIONS, batch, composite_actor, discrete_sac, drift, make, networks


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


def test_a_composite_action_is_weighed_by_the_actors_present_parameters():
    actor = composite_actor()
    with torch.no_grad():
        data = actor(batch("ClipPPOLoss").exclude("action"))
    loss = PPOLoss(actor, networks().value, entropy_bonus=False)
    assert_close(loss(data)["loss_objective"], -data["advantage"].mean(), rtol=1e-4, atol=1e-4)

    drift(loss)
    parts = actor.get_dist(data.clone()).dists
    log_ratio = sum(each.log_prob(data[name]) - data["action", f"{name[1]}_log_prob"] for name, each in parts.items())
    assert_close(loss(data)["loss_objective"], -(log_ratio.exp() * data["advantage"][:, 0]).mean())


def test_a_delayed_actor_is_clipped_against_its_target_and_not_the_data():
    data = batch("ClipPPOLoss")
    assert make("ClipPPOLoss")(data)["clip_fraction"] > 0
    assert make("ClipPPOLoss", delay_actor=True)(data)["clip_fraction"] == 0


def test_the_importance_ratio_can_be_capped():
    assert_close(make("ClipPPOLoss", max_importance_ratio=0.01)(batch("ClipPPOLoss"))["max_ratio"].item(), 0.01)


def test_done_states_can_be_kept_from_the_networks():
    data = batch("DQNLoss")
    data["next", "observation"][data["next", "done"][:, 0]] = torch.nan
    assert discrete_sac(skip_done_states=True)(data)["loss_qvalue"].isfinite()


def test_targets_that_nothing_moves_get_a_warning():
    loss = make("DQNLoss")
    with pytest.warns(UserWarning, match="SoftUpdate"):
        loss(batch("DQNLoss"))
    SoftUpdate(loss, tau=0.1)
    with warnings.catch_warnings(action="error"):
        loss(batch("DQNLoss"))


def test_an_ensemble_can_be_initialised_through_a_network():
    loss = make("SACLoss")
    for parameter in loss.get_stateful_net("qvalue_network").parameters():
        nn.init.zeros_(parameter)
    assert (loss.qvalue_network_params == 0).all()
    assert not (loss.target_qvalue_network_params == 0).all()


def test_a_network_that_is_held_out_passes_gradients_on_and_gets_none():
    network, given = nn.Linear(2, 1), torch.ones(2, requires_grad=True)
    with hold_out_net(network):
        network(given).backward()
    assert network.weight.grad is None
    assert_close(given.grad, network.weight[0])
