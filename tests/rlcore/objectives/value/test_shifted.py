"""Estimates from one call of the critic, in pieces, or standardised within groups."""

import pytest
import torch
from tensordict.nn import TensorDictModule
from torch import nn
from torch.testing import assert_close

from rlcore.envs import GymEnv
from rlcore.objectives.value import GAE

from ...support import seeded

CRITIC = TensorDictModule(nn.Linear(3, 1), ["observation"], ["state_value"])


@pytest.fixture
def steps():
    """Two episodes are truncated within these."""
    return seeded(GymEnv("Pendulum-v1", max_episode_steps=4)).rollout(11, break_when_any_done=False)


def estimate(data, **options):
    return GAE(gamma=0.9, lmbda=0.8, value_network=CRITIC, **options)(data.clone())


@pytest.mark.parametrize("options", [{"shifted": True, "shifted_budget": 3}, {"num_chunks": 3}])
def test_the_advantages_are_the_usual_ones(steps, options):
    assert_close(estimate(steps, **options)["advantage"], estimate(steps)["advantage"])


def test_each_truncation_beyond_the_budget_costs_a_step_at_the_end(steps):
    shifted = estimate(steps, shifted=True)
    assert shifted["shifted_valid"].tolist() == [True] * 9 + [False] * 2
    assert_close(shifted["advantage"][:9], estimate(steps[:9])["advantage"])
    assert not shifted["advantage"][9:].any()


def test_time_may_be_any_dimension(steps):
    rows = torch.stack([steps, steps.roll(4, 0)]).rename(None)
    across = estimate(rows.transpose(0, 1), shifted=True, time_dim=0)
    assert_close(across["advantage"].transpose(0, 1), estimate(rows, shifted=True)["advantage"])


def test_groups_are_standardised_apart(steps):
    task = torch.arange(11) % 2 * 7
    advantage = estimate(steps.set("task", task), average_gae=True, group_key="task")["advantage"]
    for each in (0, 7):
        assert_close(torch.std_mean(advantage[task == each]), (torch.tensor(1.0), torch.tensor(0.0)))
