"""A batch of envs that differ in their observations, as for training on several tasks at once."""

from contextlib import closing
from functools import partial

import pytest
import torch

from rlcore.collectors import Collector
from rlcore.envs import GymEnv, ParallelEnv, RenameTransform, SerialEnv, TransformedEnv

from ..support import seeded


def task(name):
    return TransformedEnv(GymEnv("CartPole-v1"), RenameTransform(["observation"], [name]))


def push(td):
    return td.set("action", torch.eye(2, dtype=torch.int64))


@pytest.mark.parametrize("kind", [SerialEnv, pytest.param(ParallelEnv, marks=pytest.mark.slow)])
def test_each_env_keeps_its_own_entries_through_resets(kind):
    alike = seeded(SerialEnv(2, partial(task, "seen"))).rollout(30, push, break_when_any_done=False)
    with closing(kind(2, [partial(task, "left"), partial(task, "right")])) as env:
        assert env.observation_spec[1].keys() == ["right"]
        data = seeded(env).rollout(30, push, break_when_any_done=False)
    assert data["next", "done"].any()
    assert data[0]["left"].equal(alike["seen"][0])
    assert data[1]["next", "right"].equal(alike["next", "seen"][1])


@pytest.mark.filterwarnings("ignore:.*already returned terminated")
def test_an_env_that_has_finished_repeats_its_own_entries():
    names = ["left", "right"]
    mixed, alike = (
        seeded(SerialEnv(2, [partial(task, name) for name in each])).rollout(99, break_when_all_done=True)
        for each in (names, ["seen"] * 2)
    )
    assert torch.stack([mixed[index][name] for index, name in enumerate(names)]).equal(alike["seen"])


def test_a_collector_takes_such_a_batch():
    env = SerialEnv(2, [partial(task, "left"), partial(task, "right")])
    assert Collector(env, frames_per_batch=60).next()[1]["right"].shape == (30, 4)


def test_the_envs_may_differ_in_their_number_of_actions():
    make = partial(GymEnv, categorical_action_encoding=True)
    env = seeded(SerialEnv(2, make, create_env_kwargs=[{"env_name": "CartPole-v1"}, {"env_name": "Acrobot-v1"}]))
    data = env.rollout(40, break_when_any_done=False)
    assert data["action"].amax(1).tolist() == [1, 2]
    assert data[1]["observation"].shape == (40, 6)
