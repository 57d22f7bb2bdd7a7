"""The modules route keys, weights and gradients to the right places."""

import pytest
import torch
from tensordict import TensorDict, lazy_stack
from tensordict.nn import TensorDictModule
from torch.testing import assert_close

from rlcore.modules import QValueActor
from rlcore.objectives import DQNLoss, ValueEstimators
from rlcore.objectives.value import GAE, ValueEstimatorBase
from rlcore.objectives.value.advantages import build_estimator

from .support import estimate, steps

NAMES = {"GAE": "gae", "TD0": "td0", "TD1": "td1", "TDLambda": "td_lambda"}


def critic(out_key="state_value"):
    """V(s) = 2 s."""
    layer = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.constant_(layer.weight, 2)
    return TensorDictModule(layer, ["observation"], [out_key])


def rollout(shape=(3, 5)):
    batch = steps((*shape, 1), torch.float32)
    after = {key: batch[key] for key in ("reward", "done", "terminated")}
    after["observation"] = batch["next_state_value"] / 2
    return TensorDict({"observation": batch["state_value"] / 2, "next": after}, shape)


@pytest.fixture(params=NAMES)
def kind(request):
    return request.param


@pytest.fixture
def make(kind):
    return lambda **options: build_estimator(ValueEstimators[kind], **{"value_network": critic()} | options)


@pytest.fixture
def target(kind):
    """The value target of `rollout()`, from the functions."""

    def compute(scale_next=1, **changes):
        batch = steps((3, 5, 1), torch.float32) | {"gamma": 0.99, "lmbda": 0.95} | changes
        batch["next_state_value"] *= scale_next
        return estimate(NAMES[kind], batch) + (batch["state_value"] if kind == "GAE" else 0)

    return compute


def test_it_writes_values_advantages_and_targets(make, target):
    data = rollout()
    assert make()(data) is data
    assert_close(data["state_value"], 2 * data["observation"])
    assert_close(data["next", "state_value"], 2 * data["next", "observation"])
    assert_close(data["value_target"], target())
    assert_close(data["advantage"], target() - data["state_value"])
    assert_close(make().value_estimate(rollout()), target())


def test_values_may_come_from_the_batch_or_the_caller(make, target):
    data = rollout()
    critic()(data), critic()(data["next"])
    assert_close(make(value_network=None)(data)["value_target"], target())
    assert_close(make().value_estimate(rollout(), next_value=3 * data["next", "state_value"]), target(scale_next=3))

    data["next", "state_value"] = 3 * data["next", "state_value"]
    assert_close(make(skip_existing=True)(data)["value_target"], target(scale_next=3))
    assert_close(make()(data)["value_target"], target())


def test_target_weights_value_the_next_states_only(make, target):
    network = critic()
    weight, tripled = network.module.weight, TensorDict.from_module(network).detach() * 3
    estimator = make(value_network=network)
    assert_close(estimator(rollout(), target_params=tripled)["value_target"], target(scale_next=3))
    assert_close(estimator.value_estimate(rollout(), target_params=tripled), target(scale_next=3))
    assert network.module.weight is weight
    assert_close(estimator(rollout())["value_target"], target())


@pytest.mark.parametrize("differentiable", [False, True])
def test_gradients_reach_the_data_if_asked_and_never_the_network(make, differentiable):
    data, network = rollout(), critic()
    observation = data["observation"].requires_grad_()
    advantage = make(value_network=network, differentiable=differentiable)(data)["advantage"]
    assert advantage.requires_grad == differentiable
    if differentiable:
        advantage[:, -1].sum().backward()
        assert observation.grad[:, -1].flatten().tolist() == [-2, -2, -2]
    assert network.module.weight.requires_grad
    assert network.module.weight.grad is None


def test_keys_can_be_renamed_for_one_instance(make, target):
    estimator = make(value_network=critic(("agent", "v")))
    estimator.set_keys(value=("agent", "v"), reward=("agent", "pay"), value_target="goal")
    data = rollout().rename_key_(("next", "reward"), ("next", "agent", "pay"))
    assert_close(estimator(data)["goal"], target())
    assert ("next", "agent", "pay") in estimator.in_keys
    assert (estimator.out_keys, make().out_keys) == (["advantage", "goal"], ["advantage", "value_target"])


def test_time_is_the_named_dimension_or_else_the_last(make, target):
    assert_close(make()(rollout().refine_names("time", None))["value_target"], target(time_dim=0))
    assert_close(make().value_estimate(rollout(), time_dim=-2), target(time_dim=0))
    assert_close(make()(lazy_stack(list(rollout())))["value_target"], target())


def test_multi_step_transitions_are_discounted_for_each_step(make, target):
    counts = torch.arange(15).reshape(3, 5) % 3 + 1
    data = make()(rollout().set("steps_to_next_obs", counts))
    assert_close(data["value_target"], target(gamma=0.99 ** counts.unsqueeze(-1)))


def test_done_stands_in_for_a_missing_terminated(make, target):
    data = make()(rollout().exclude(("next", "terminated")))
    assert_close(data["value_target"], target(terminated=data["next", "done"]))


def test_standardised_advantages():
    gae = GAE(gamma=0.9, lmbda=0.8, value_network=critic(), average_gae=True)
    assert_close(torch.std_mean(gae(rollout())["advantage"]), (torch.tensor(1.0), torch.tensor(0.0)))
    assert gae(rollout((1,)))["advantage"].item() == 0


@pytest.mark.parametrize("kind", ["GAE", "TD0"])
def test_it_compiles_to_one_graph(make, target):
    estimator, tripled = make(), TensorDict.from_module(critic()).detach() * 3

    @torch.compile(fullgraph=True, backend="eager")
    def targets(data):
        return estimator(data.copy())["value_target"], estimator.value_estimate(data, target_params=tripled)

    assert_close(targets(rollout()), (target(), target(scale_next=3)))


def test_it_runs_on_the_device(make, device):
    data = make(value_network=critic().to(device), device=device)(rollout().to(device))
    assert (data["advantage"].device.type, data["advantage"].shape) == (device.type, (3, 5, 1))


@pytest.mark.parametrize("key", ["observation", ("next", "observation"), ("next", "reward"), ("next", "done")])
def test_a_missing_entry_is_named(make, key):
    with pytest.raises(KeyError) as error:
        make()(rollout().exclude(key))
    assert f"needs the entry {key!r}" in error.value.args[0]


def test_a_reward_that_would_broadcast_is_refused(make):
    data = rollout((4, 4))
    data["next", "reward"] = data["next", "reward"].squeeze(-1)
    with pytest.raises(RuntimeError, match=r"but reward has \[4, 4\]"):
        make()(data)


def test_bad_arguments_are_named(make):
    make(shifted=False, num_chunks=None, shifted_budget=1)
    with pytest.raises(ValueError, match="value_chunk_size and num_chunks"):
        make(value_chunk_size=3, num_chunks=2)
    with pytest.raises(TypeError, match="has no argument gama"):
        make(gama=0.5)
    with pytest.raises(NotImplementedError, match="does not support valid"):
        make().set_keys(valid="mask")
    with pytest.raises(KeyError, match="rewards is not an accepted"):
        make().set_keys(rewards="pay")
    with pytest.raises(KeyError, match="'v' is not written by the value network"):
        make().set_keys(value="v")
    with pytest.raises(NotImplementedError, match="no value estimator 'VTrace'"):
        build_estimator("VTrace")


def test_a_call_of_gae_may_name_the_time_dimension():
    gae = GAE(gamma=0.9, lmbda=0.8, value_network=critic(), time_dim=1)
    assert_close(gae(rollout(), time_dim=0)["advantage"], gae(rollout().transpose(0, 1))["advantage"].transpose(0, 1))


def test_a_loss_takes_its_targets_from_a_users_own_estimator():
    class RewardOnly(ValueEstimatorBase):
        def value_estimate(self, tensordict, target_params=None, next_value=None):
            return tensordict["next", self.tensor_keys.reward]

    loss = DQNLoss(QValueActor(critic("action_value"), action_space="categorical"))
    loss.make_value_estimator(RewardOnly(value_network=None))
    data = rollout().set("action", torch.zeros(3, 5, dtype=torch.int64))
    assert_close(loss(data)["loss"], (2 * data["observation"] - data["next", "reward"]).square().mean())
