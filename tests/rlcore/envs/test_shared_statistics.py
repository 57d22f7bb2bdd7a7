"""Envs that update the same `VecNorm` statistics, in one process or in several."""

import pickle
from contextlib import closing

import pytest
import torch

from rlcore.envs import EnvCreator, GymEnv, ParallelEnv, SerialEnv, TransformedEnv, VecNorm

from ..support import assert_same, seeded
from .test_transform_fast_paths import slowed

KINDS = [SerialEnv, pytest.param(ParallelEnv, marks=pytest.mark.slow)]


def normalized(**options):
    return TransformedEnv(GymEnv("Pendulum-v1"), VecNorm(decay=1.0, **options))


def rewards_seen(holder):
    return holder.state_dict()["_extra_state"]["reward_count"].item()


@pytest.mark.parametrize("kind", KINDS)
def test_a_creators_envs_count_every_step_of_each(kind):
    creator = EnvCreator(normalized)
    with closing(kind(2, creator)) as env:
        env.rollout(500, break_when_any_done=False)
    assert rewards_seen(creator) == rewards_seen(creator()) == 1 + 2 * 500


@pytest.mark.parametrize("kind", KINDS)
def test_the_statistics_can_be_kept_in_a_given_tensordict(kind):
    shared = VecNorm.build_td_for_shared_vecnorm(GymEnv("Pendulum-v1"))
    with closing(kind(1, lambda: normalized(shared_td=shared))) as env:
        env.rollout(5)
    assert shared["reward_count"].item() == 5


def test_a_tensordict_that_is_only_a_copy_is_refused():
    shared = VecNorm.build_td_for_shared_vecnorm(GymEnv("Pendulum-v1"))
    with pytest.raises(RuntimeError, match="not shared"):
        VecNorm(shared_td=shared.apply(lambda value: torch.zeros(value.shape)))


def test_sharing_can_be_switched_off():
    creator = EnvCreator(normalized, share_memory=False)
    envs = [creator(), creator()]
    for env in envs:
        env.rollout(3)
    assert list(map(rewards_seen, envs)) == [3, 3]


def test_a_pickled_creator_has_statistics_of_its_own():
    creator = EnvCreator(normalized)
    twin = pickle.loads(pickle.dumps(creator))
    twin().rollout(3)
    assert (rewards_seen(creator), rewards_seen(twin), rewards_seen(twin())) == (1, 4, 4)


def test_a_state_that_is_loaded_reaches_the_envs_that_exist():
    creator, trained = EnvCreator(normalized), normalized()
    env = creator()
    trained.rollout(7)
    creator.load_state_dict(trained.state_dict())
    assert rewards_seen(env) == 7


def test_envs_that_share_statistics_take_turns_on_the_fast_path_too():
    def rollout(wrap):
        norm = VecNorm()
        env = SerialEnv(2, lambda: wrap(TransformedEnv(GymEnv("Pendulum-v1"), norm.clone())))
        return seeded(env).rollout(5, break_when_any_done=False)

    assert_same(rollout(lambda env: env), rollout(slowed))
