from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule, TensorDictSequential
from torch import nn

from rlcore.data import Bounded, Composite
from rlcore.envs import Compose, GymEnv, InitTracker, TransformedEnv
from rlcore.modules import (
    GRUModule,
    LSTMModule,
    OrnsteinUhlenbeckProcessModule,
    get_primers_from_module,
    recurrent_mode,
    set_recurrent_mode,
)


@pytest.mark.parametrize("kind", [LSTMModule, GRUModule])
@pytest.mark.parametrize("python_based", [False, True])
@torch.no_grad()
def test_a_slice_gives_what_its_single_steps_gave(kind, python_based):
    memory = kind(3, 4, num_layers=2, in_key="observation", out_key="embed", python_based=python_based)
    policy = TensorDictSequential(memory, TensorDictModule(nn.Linear(4, 1), ["embed"], ["action"]))
    base = GymEnv("Pendulum-v1", max_episode_steps=4)
    env = TransformedEnv(base, Compose(InitTracker(), get_primers_from_module(policy)))
    steps = env.rollout(11, policy, break_when_any_done=False)[2:]
    with set_recurrent_mode(True):
        again = memory(steps.exclude("embed").clone())
    torch.testing.assert_close(again["embed"], steps["embed"])


def test_a_recurrent_module_asks_for_its_flag():
    with pytest.raises(KeyError, match="InitTracker"):
        GRUModule(3, 4, in_key="x", out_key="y")(TensorDict(x=torch.ones(3)))


def test_ornstein_uhlenbeck_noise_is_correlated_within_an_episode():
    torch.manual_seed(0)
    noise, data, actions = OrnsteinUhlenbeckProcessModule(Bounded(-9, 9, (1,))), TensorDict(batch_size=[500]), []
    for is_init in (True, *[False] * 10, True):
        data.update({"action": torch.zeros(500, 1), "is_init": torch.full((500, 1), is_init)})
        actions.append(noise(data)["action"][:, 0])
    correlations = torch.stack(actions[-3:]).corrcoef()
    assert correlations[0, 1] > 0.9
    assert correlations[1, 2].abs() < 0.2


@pytest.mark.parametrize("described", [[], ["action"], ["other"], ["action", "other"]])
def test_ornstein_uhlenbeck_noise_projects_what_a_composite_describes(described):
    spec = Composite({"action": None} | {key: Bounded(-1, 1, (2,)) for key in described})
    data = OrnsteinUhlenbeckProcessModule(spec)(TensorDict(action=torch.full((2,), 5.0), other=torch.full((2,), 5.0)))
    assert [key for key in ("action", "other") if (data[key] == 1).all()] == described
    assert (data["action"] != 5).all()


def test_ornstein_uhlenbeck_noise_takes_a_nested_actions_spec_later():
    noise = OrnsteinUhlenbeckProcessModule(None, action_key=("arm", "action"), safe=False)
    noise.spec = Bounded(-1, 1, (2,))
    assert noise(TensorDict(arm={"action": torch.full((2,), 5.0)}))["arm", "action"].tolist() == [1, 1]


def test_each_thread_has_its_own_mode():
    with set_recurrent_mode(True), ThreadPoolExecutor(1) as other:
        assert other.submit(recurrent_mode).result() is None


def test_recomputing_gives_the_gradients_of_the_weights_that_were_used():
    data = TensorDict(observation=torch.ones(2, 5, 3), is_init=torch.eye(2, 5).bool()[..., None], batch_size=[2, 5])
    found = []
    for recompute in ("none", "full"):
        torch.manual_seed(0)
        memory = GRUModule(3, 4, in_key="observation", out_key="embed", recurrent_recompute=recompute)
        weights = {name: (each.detach() * 2).requires_grad_() for name, each in memory.named_parameters()}
        with set_recurrent_mode(True):
            total = torch.func.functional_call(memory, weights, data.clone())["embed"].sum()
        found.append(torch.autograd.grad(total, list(weights.values())))
    torch.testing.assert_close(*found)
