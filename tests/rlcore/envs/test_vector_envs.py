"""Gymnasium's vector envs and EnvPool's: an episode's last observation is kept, and a reset is never a transition."""

import pickle
from contextlib import closing
from functools import partial
from unittest import mock

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces, vector, wrappers
from gymnasium.vector import AutoresetMode
from hypothesis import given, settings
from hypothesis import strategies as st
from tensordict.nn import TensorDictModule

from rlcore.collectors import Collector
from rlcore.envs import (
    Compose,
    DoubleToFloat,
    FrameSkipTransform,
    GymEnv,
    GymWrapper,
    InitTracker,
    RewardSum,
    SerialEnv,
    StepCounter,
    TransformedEnv,
    check_env_specs,
)

from ..support import Toy, assert_same, seeded

LENGTHS = (1, 2, 5)
modes = pytest.mark.parametrize("mode", AutoresetMode)


class Clock(gymnasium.Env):
    """Observes its episode's number and its steps in that episode. Odd episodes terminate, and even ones are cut."""

    observation_space, action_space = spaces.Box(0, 1000, (2,)), spaces.Discrete(2)

    def __init__(self, length):
        self.length, self.state = length, np.zeros(2, np.float32)

    def reset(self, *, seed=None, options=None):
        self.state = np.array([self.state[0] + 1, 0], np.float32)
        return self.state, {}

    def step(self, action):
        self.state = self.state + np.array([0, 1], np.float32)
        is_over, is_odd = self.state[1] >= self.length, self.state[0] % 2 == 1
        return self.state, 1.0 + action, bool(is_over and is_odd), bool(is_over and not is_odd), {}


def clocks(mode, kind=vector.SyncVectorEnv, **options):
    return kind([partial(Clock, length) for length in LENGTHS], autoreset_mode=mode, **options)


def one_by_one():
    return SerialEnv(len(LENGTHS), [lambda length=length: GymWrapper(Clock(length)) for length in LENGTHS])


def by_time(data):
    return data.set("action", torch.nn.functional.one_hot(data["observation"][..., 1].long() % 2, 2))


def plainly():
    return mock.patch.object(GymWrapper, "_fast_vector", return_value=None)


def batches(env, policy=None, steps=4, count=3):
    torch.manual_seed(0)
    collector = Collector(env, policy, frames_per_batch=steps * env.batch_size[0], trust_policy=True)
    return torch.cat([collector.next() for _ in range(count)], 1)


@modes
@pytest.mark.parametrize("policy", [None, by_time])
@pytest.mark.parametrize("limit", [None, 3])
def test_the_steps_are_those_of_separate_envs(mode, policy, limit):
    envs = GymWrapper(clocks(mode)), one_by_one()
    if limit:
        envs = [TransformedEnv(env, Compose(RewardSum(), StepCounter(limit), InitTracker())) for env in envs]
    assert envs[0]._fast_path() is not None
    assert_same(*(batches(env, policy) for env in envs))


@modes
@pytest.mark.slow
def test_so_are_those_of_envs_in_other_processes(mode):
    with closing(GymWrapper(clocks(mode, vector.AsyncVectorEnv, context="fork"))) as env:
        assert_same(batches(env), batches(one_by_one()))


@modes
@pytest.mark.parametrize("stop", [{}, {"break_when_any_done": False}, {"break_when_all_done": True}])
def test_rollouts_stop_as_with_separate_envs(mode, stop):
    envs = GymWrapper(clocks(mode)), one_by_one()
    assert_same(*(env.rollout(8, by_time, trust_policy=True, **stop) for env in envs))


@modes
def test_a_frame_skip_stops_at_the_end_of_an_episode(mode):
    data = batches(TransformedEnv(GymWrapper(clocks(mode)), FrameSkipTransform(3)), by_time, count=1)
    assert data["observation"][..., 1].tolist() == [[0, 0, 0, 0], [0, 0, 0, 0], [0, 3, 0, 3]]
    assert data["next", "observation"][..., 1].tolist() == [[1, 1, 1, 1], [2, 2, 2, 2], [3, 5, 3, 5]]
    assert data["next", "reward"][..., 0].tolist() == [[1, 1, 1, 1], [2, 2, 2, 2], [3, 4, 3, 4]]
    assert data["next", "done"][..., 0].tolist() == [[True] * 4, [True] * 4, [False, True] * 2]


@modes
def test_a_wrappers_statistics_survive_the_resets(mode):
    recording = wrappers.vector.RecordEpisodeStatistics(clocks(mode))
    batches(GymWrapper(recording), steps=5, count=1)
    assert sorted(recording.length_queue) == [1] * 5 + [2] * 2 + [5]


SPACES = {
    "box": lambda: spaces.Box(-1, 1, (2, 3)),
    "doubles": lambda: spaces.Box(-1, 1, (2,), np.float64),
    "discrete": lambda: spaces.Discrete(3, start=-1),
    "several": lambda: spaces.MultiDiscrete([2, 3]),
    "alike": lambda: spaces.MultiDiscrete([3, 3]),
    "bits": lambda: spaces.MultiBinary(2),
    "dict": lambda: spaces.Dict(a=spaces.Discrete(2), b=spaces.Dict(c=spaces.Box(0, 1, (1,)))),
}


@settings(max_examples=40)
@given(
    mode=st.sampled_from(AutoresetMode),
    seen=st.sampled_from(sorted(SPACES)),
    done=st.sampled_from(sorted(SPACES.keys() - {"dict"})),
    categorical=st.booleans(),
    size=st.integers(1, 3),
    steps=st.integers(1, 5),
    copy=st.booleans(),
    is_transformed=st.booleans(),
)
def test_every_space_agrees_with_separate_envs_on_both_paths(
    mode, seen, done, categorical, size, steps, copy, is_transformed
):
    def toy():
        return Toy(SPACES[seen](), SPACES[done]())

    def transformed(env):
        return TransformedEnv(env, Compose(DoubleToFloat(), StepCounter(2), RewardSum())) if is_transformed else env

    def vectorised():
        env = GymWrapper(vector.SyncVectorEnv([toy] * size, copy=copy, autoreset_mode=mode), categorical)
        env._vector.simulator.may_use_torch_rng = False
        env = seeded(transformed(env))
        assert isinstance(GymWrapper._fast_vector, mock.Mock) or env._fast_path() is not None
        return env

    check_env_specs(vectorised())
    separate = SerialEnv(size, [lambda seed=seed: seeded(GymWrapper(toy(), categorical), seed) for seed in range(size)])
    expected = batches(transformed(separate), steps=steps)
    assert_same(batches(vectorised(), steps=steps), expected)
    with plainly():
        assert_same(batches(vectorised(), steps=steps), expected)


def assert_cartpole_physics(data):
    """Each step is the one that a single CartPole takes, and each episode starts at rest."""
    single = gymnasium.make("CartPole-v1").unwrapped
    for step in data.reshape(-1):
        single.reset()
        single.state = step["observation"].double().numpy()
        after, reward, terminated, _, _ = single.step(step["action"].argmax().item())
        np.testing.assert_allclose(step["next", "observation"], after, atol=1e-5)
        assert (step["next", "reward"], step["next", "terminated"]) == (reward, terminated)
    ended, following = data["next", "done"][:, :-1, 0], data["observation"][:, 1:]
    assert ended.sum() >= len(data)
    assert following[ended].abs().max() <= 0.05
    assert torch.equal(following[~ended], data["next", "observation"][:, :-1][~ended])


@pytest.mark.parametrize("wrapper", [lambda env: env, wrappers.vector.RecordEpisodeStatistics])
@pytest.mark.parametrize("policy", [None, by_time])
def test_numpy_cartpole(wrapper, policy):
    def collected():
        return batches(seeded(GymWrapper(wrapper(gymnasium.make_vec("CartPole-v1", 4)))), policy, steps=25)

    data = collected()
    assert_cartpole_physics(data)
    with plainly():
        assert_same(collected(), data)


def test_numpy_cartpole_rolls_out_alike_on_both_paths_and_keeps_its_time_limit():
    def rolled():
        env = seeded(GymEnv("CartPole-v1", num_envs=3, max_episode_steps=4))
        return env.rollout(8, break_when_any_done=False), torch.rand(1)

    (data, draw) = rolled()
    assert data["next", "truncated"][..., 0].tolist() == [[False, False, False, True] * 2] * 3
    with plainly():
        plain, plain_draw = rolled()
    assert_same(data, plain)
    assert draw == plain_draw


def test_a_wrapper_changes_the_first_observations_too():
    doubled = wrappers.vector.TransformObservation(gymnasium.make_vec("CartPole-v1", 4), lambda seen: seen * 2)
    data = batches(seeded(GymWrapper(doubled)), steps=25)
    assert_cartpole_physics(data.update({key: data[key] / 2 for key in ("observation", ("next", "observation"))}))


def test_any_env_comes_as_a_batch_by_name_and_can_be_pickled():
    env = seeded(GymEnv("Pendulum-v1", num_envs=2, max_episode_steps=3))
    policy = TensorDictModule(lambda seen: seen[..., :1], ["observation"], ["action"])
    assert env.rollout(5, policy).shape == (2, 3)
    cartpoles = seeded(GymEnv("CartPole-v1", num_envs=2))
    assert_same(pickle.loads(pickle.dumps(cartpoles)).reset(), cartpoles.reset())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*precision lowered")
@pytest.mark.parametrize("policy", [None, by_time])
def test_envpool(policy):
    envpool = pytest.importorskip("envpool")

    def collected():
        return batches(GymWrapper(envpool.make_gymnasium("CartPole-v1", num_envs=4, seed=1)), policy, steps=25)

    data = collected()
    assert_cartpole_physics(data)
    with plainly():
        assert_same(collected(), data)
    with pytest.raises(NotImplementedError, match="seeded when it is made"):
        GymWrapper(envpool.make_gymnasium("CartPole-v1", num_envs=2)).set_seed(0)
    with pytest.raises(NotImplementedError, match="no batch_size"):
        GymWrapper(envpool.make_gymnasium("CartPole-v1", num_envs=4, batch_size=2))


class Late(vector.VectorEnv):
    num_envs = 2


class Reading(GymWrapper):
    def read_reward(self, reward):
        return reward


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: GymWrapper(Late()), "cannot reset some of a Late's envs"),
        (lambda: GymWrapper(wrappers.vector.NormalizeReward(clocks(AutoresetMode.NEXT_STEP))), "VecNorm"),
        (lambda: GymEnv("CartPole-v1", num_envs=2, frame_skip=2), "frame_skip with a vector env"),
        (lambda: GymEnv("CartPole-v1", num_envs=2, from_pixels=True), "from_pixels with a vector env"),
        (lambda: Reading(clocks(AutoresetMode.DISABLED)).rollout(2), "read_reward"),
    ],
)
def test_what_would_go_wrong_is_refused(use, message):
    with pytest.raises(NotImplementedError, match=message):
        use()


def test_an_observation_of_another_shape_is_an_error():
    env = gymnasium.make_vec("CartPole-v1", 4)
    env.step = lambda action, step=env.step: (np.zeros(4, np.float32), *step(action)[1:])
    with pytest.raises(ValueError, match=r"shape \(4,\), and declares \(4, 4\)"):
        GymWrapper(env).rollout(2, break_when_any_done=False)
