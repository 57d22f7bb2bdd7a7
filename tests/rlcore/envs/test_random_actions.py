"""A `rand_action` that is replaced on one env decides that env's random actions, wherever they are drawn."""

import pytest
import torch

from rlcore.collectors import Collector, RandomPolicy
from rlcore.envs import GymEnv, StepCounter, TransformedEnv

WRAPPERS = {
    "bare": lambda env: env,
    "transformed": lambda env: TransformedEnv(env, StepCounter()),
    "nested": lambda env: TransformedEnv(TransformedEnv(env), StepCounter(), auto_unwrap=False),
}


@pytest.fixture(params=WRAPPERS)
def env(request):
    base = GymEnv("Pendulum-v1")
    wrapped = WRAPPERS[request.param](base)
    wrapped.rollout(2)
    base.rand_action = lambda td: td.set("action", torch.ones(1))
    return wrapped


def test_a_rollout_takes_the_envs_own_random_actions(env):
    assert (env.rollout(4)["action"] == 1).all()


@pytest.mark.parametrize("policy", [None, RandomPolicy()])
def test_a_collector_without_a_spec_takes_them(env, policy):
    assert (Collector(env, policy, frames_per_batch=4).next()["action"] == 1).all()


def test_a_random_policy_with_a_spec_draws_from_that(env):
    actions = Collector(env, RandomPolicy(env.action_spec), frames_per_batch=4).next()["action"]
    assert len(actions.unique()) == 4
