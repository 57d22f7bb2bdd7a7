"""PPO's variants, composite and multi-part actions, and discrete SAC give TorchRL's values and gradients."""

import pytest
import torch
from tensordict.nn import CompositeDistribution, NormalParamExtractor, TensorDictModule
from torch import nn
from torch.testing import assert_close

from ..rlcore.objectives import support
from ..rlcore.objectives.support import ACTIONS, OBSERVATIONS, batch, drift, networks, outcome
from .examples import library

pytestmark = pytest.mark.filterwarnings("ignore:No target network updater")
LIBRARIES = [library("rlcore"), library("torchrl")]
PPO = ["PPOLoss", "ClipPPOLoss", "KLPENPPOLoss"]


def assert_agree(make, data):
    results = []
    for lib in LIBRARIES:
        torch.manual_seed(0)
        loss = drift(make(lib))
        results.append([outcome(loss, data), outcome(loss, data)])
    assert_close(*results, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", PPO)
@pytest.mark.parametrize("distribution", ["TanhNormal", "IndependentNormal"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"normalize_advantage": True, "clip_value": 0.2, "reduction": "sum"},
        {"delay_actor": True},
        {"max_importance_ratio": 0.5},
        {"delay_actor": True, "max_importance_ratio": 0.5},
    ],
)
def test_ppo(name, distribution, options):
    def make(lib):
        nets = networks(lib.name)
        nets.stochastic[-1].distribution_class = getattr(lib, distribution)
        return getattr(lib, name)(nets.stochastic, nets.value, **options)

    assert_agree(make, batch("ClipPPOLoss").update({"loc": torch.zeros(7, ACTIONS), "scale": torch.ones(7, ACTIONS)}))


@pytest.mark.parametrize("name", PPO)
@pytest.mark.parametrize("shape", [(7,), (3, 4)])
@pytest.mark.parametrize("coeff", [0.1, {("action", "move_entropy"): 0.1, ("action", "tool_entropy"): 0.3}])
def test_ppo_with_a_composite_action(name, shape, coeff):
    with torch.no_grad():
        torch.manual_seed(1)
        data = support.composite_actor()(batch("ClipPPOLoss", shape).exclude("action", "action_log_prob"))

    def make(lib):
        return getattr(lib, name)(support.composite_actor(lib.name), networks(lib.name).value, entropy_coeff=coeff)

    assert_agree(make, data)


def test_sac_with_a_composite_action():
    class Critic(nn.Linear):
        def forward(self, observation, action):
            return super().forward(torch.cat([observation, action["move"]], -1))

    def make(lib):
        moves = nn.Sequential(nn.Linear(OBSERVATIONS, 2 * ACTIONS), NormalParamExtractor())
        actor = lib.ProbabilisticActor(
            TensorDictModule(moves, ["observation"], [("params", "move", "loc"), ("params", "move", "scale")]),
            ["params"],
            ["action"],
            distribution_class=lambda params: CompositeDistribution(params, {"move": lib.TanhNormal}),
            spec=lib.Composite(action={"move": lib.Bounded(-1, 1, (ACTIONS,))}),
        )
        critic = lib.ValueOperator(Critic(OBSERVATIONS + ACTIONS, 1), ["observation", "action"])
        return lib.SACLoss(actor, critic, target_entropy=-3)

    data = batch("SACLoss")
    assert_agree(make, data.set("action", {"move": data["action"]}))


def test_sac_that_skips_done_states():
    data = batch("SACLoss")
    assert_agree(lambda lib: support.make("SACLoss", lib.name, skip_done_states=True), data)


@pytest.mark.parametrize("space", ["one-hot", "categorical"])
@pytest.mark.parametrize("shape", [(7,), (3, 4)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"reduction": "sum", "num_qvalue_nets": 3, "alpha_init": 0.3, "loss_function": "l2"},
        {"skip_done_states": True, "fixed_alpha": True, "delay_qvalue": False, "target_entropy_weight": 0.5},
    ],
)
def test_discrete_sac(space, shape, options):
    data = batch("DQNLoss", shape, action_space=space)
    assert_agree(lambda lib: support.discrete_sac(lib.name, space, **options), data)


@pytest.mark.parametrize("double", [False, True])
def test_dqn_with_an_action_of_several_parts(double):
    def make(lib):
        values = TensorDictModule(nn.Linear(OBSERVATIONS, 5), ["observation"], ["action_value"])
        policy = lib.SafeSequential(values, lib.QValueModule("mult_one_hot", var_nums=[2, 3]))
        return lib.DQNLoss(policy, action_space="mult_one_hot", double_dqn=double)

    torch.manual_seed(0)
    assert_agree(make, batch("DQNLoss").set("action", LIBRARIES[0].MultiOneHot([2, 3]).rand([7]).long()))
