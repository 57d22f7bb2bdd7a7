"""Shifted, chunked and grouped estimates agree with TorchRL's, over episodes that end in every way."""

import pytest
import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule, TensorDictSequential
from torch import nn
from torch.testing import assert_close

from .examples import library

LIBRARIES = [library("rlcore"), library("torchrl")]
ESTIMATORS = {"GAE": {"lmbda": 0.8}, "TD0Estimator": {}, "TD1Estimator": {}, "TDLambdaEstimator": {"lmbda": 0.8}}


def episodes(seed, shape=(3, 12)):
    torch.manual_seed(seed)
    done = torch.rand(*shape, 1) < 0.2
    terminated = done & (torch.rand(*shape, 1) < 0.5)
    observation = torch.randn(*shape, 4)
    after = {"done": done, "terminated": terminated, "truncated": done & ~terminated, "reward": torch.randn(*shape, 1)}
    after["observation"] = torch.where(done, torch.randn(*shape, 4), observation.roll(-1, -2))
    entries = {"observation": observation, "is_init": done.roll(1, -2), "task": torch.randint(3, shape), "next": after}
    data = TensorDict(entries, shape, names=[None] * (len(shape) - 1) + ["time"])
    return data.set(("next", "is_init"), torch.zeros_like(done))


def critic(lib, is_recurrent):
    torch.manual_seed(0)
    if not is_recurrent:
        return TensorDictModule(nn.Linear(4, 1), ["observation"], ["state_value"])
    memory = lib.GRUModule(4, 3, in_key="observation", out_key="features")
    return TensorDictSequential(memory, TensorDictModule(nn.Linear(3, 1), ["features"], ["state_value"]))


def assert_agree(name, data, is_recurrent=False, mode=None, **options):
    found = []
    for lib in LIBRARIES:
        network = critic(lib, is_recurrent)
        estimator = getattr(lib, name)(gamma=0.9, value_network=network, **ESTIMATORS[name], **options)
        with lib.set_recurrent_mode(mode):
            result = estimator(data.clone()).select("advantage", "value_target", "shifted_valid", strict=False)
        found.append(dict(result.items()))
    assert_close(*found, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("budget", [1, 2, 12])
@pytest.mark.parametrize("shape", [(12,), (3, 12), (2, 2, 12)])
def test_shifted(name, budget, shape):
    for seed in range(5):
        data = episodes(seed, shape)
        options = {"value_network": critic(None, False), "shifted": True, "shifted_budget": budget}
        valid = LIBRARIES[0].TD0Estimator(gamma=1, **options)(data.clone())["shifted_valid"]
        if (valid & ~valid.roll(-1, -1) & data["next", "terminated"][..., 0]).any():
            continue  # TorchRL bootstraps such a step from the next episode.
        assert_agree(name, data, shifted=True, shifted_budget=budget)


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("shifted", [False, True])
@pytest.mark.parametrize("mode", [None, True])
def test_a_recurrent_critic(name, shifted, mode):
    data = episodes(0).set("recurrent_state", torch.randn(3, 12, 1, 3))
    data["next", "recurrent_state"] = torch.randn(3, 12, 1, 3)
    assert_agree(name, data, True, mode, shifted=shifted, shifted_budget=12, deactivate_vmap=True)


def test_shifted_without_next_observations():
    assert_agree("GAE", episodes(0).exclude(("next", "observation")), shifted=True, shifted_budget=12)


@pytest.mark.parametrize(
    "options",
    [
        {"average_gae": True, "shifted": True},
        {"average_gae": True, "group_key": "task"},
        {"auto_reset_env": True},
        {"num_chunks": 2},
        {"value_chunk_size": 5, "value_chunk_dim": 1, "shifted": True},
    ],
)
def test_further_options(options):
    assert_agree("GAE", episodes(0), **options)
