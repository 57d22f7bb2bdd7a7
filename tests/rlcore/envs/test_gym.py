import copy
import pickle
import sys

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

from rlcore.data import Binary, Bounded, Categorical, Composite, OneHot, Unbounded
from rlcore.envs import GymEnv, GymWrapper, TransformedEnv, check_env_specs

from ..support import Toy, assert_same, nested_space, reading_class, seeded


def test_a_rollout_is_what_gymnasium_gives_for_the_same_actions():
    data = seeded(GymEnv("CartPole-v1"), 3).rollout(500)

    bare = gymnasium.make("CartPole-v1")
    bare.reset(seed=3)
    assert np.array_equal(data["observation"][0], bare.reset()[0])
    for step in data.unbind(0):
        observation, reward, terminated, _, _ = bare.step(step["action"].argmax().item())
        assert np.array_equal(step["next", "observation"], observation)
        assert (step["next", "reward"], step["next", "terminated"]) == (reward, terminated)
    assert terminated


def test_a_time_limit_truncates_and_does_not_terminate():
    last = GymEnv("Pendulum-v1", max_episode_steps=4).rollout(10)[3]["next"]
    assert (last["done"], last["truncated"], last["terminated"]) == (True, True, False)


def test_a_rollout_lands_on_the_device(device):
    env = GymEnv("CartPole-v1", device=device)
    data = seeded(env).rollout(30, break_when_any_done=False)

    tensors = [*data.values(True, True), *env.rand_action(env.reset()).values()]
    assert {tensor.device.type for tensor in tensors} == {device.type}
    if device.type != "meta":
        on_cpu = seeded(GymEnv("CartPole-v1", device="cpu")).rollout(30, break_when_any_done=False)
        assert_same(data.cpu(), on_cpu)


def test_a_policy_on_the_device_drives_the_env(device):
    if device.type == "meta":
        pytest.skip("the simulator needs the action's values")
    policy = torch.nn.Linear(3, 1, device=device)
    data = GymEnv("Pendulum-v1", device=device).rollout(3, policy)

    torch.testing.assert_close(data["action"], policy(data["observation"]))
    assert len(GymEnv("Pendulum-v1").rollout(3, policy, auto_cast_to_device=True)) == 3


def test_dict_spaces_keep_their_names():
    toy = Toy(
        nested_space(), spaces.Dict(gear=spaces.Discrete(2, start=5), hand=spaces.Dict(grip=spaces.Box(0, 1, ())))
    )
    env = GymWrapper(toy)
    check_env_specs(env)
    step = env.rollout(1)[0]

    arm = {"angle": Bounded(0, 1, 1), "switches": Binary(3)}
    assert env.observation_spec == Composite(arm=arm, mode=OneHot(4, dtype=torch.int64), speed=Unbounded(2))
    assert toy.received[-1] == {"gear": 5 + step["gear"].argmax(), "hand": {"grip": step["hand", "grip"].item()}}


def test_discrete_spaces_can_be_indices():
    env = GymEnv("FrozenLake-v1", categorical_action_encoding=True)
    check_env_specs(env)
    assert (env.observation_spec["observation"], env.action_spec) == (Categorical(16), Categorical(4))


@pytest.mark.parametrize(("pixels_only", "keys"), [(False, ["observation", "pixels"]), (True, ["pixels"])])
def test_pixels_are_the_rendered_frames(pixels_only, keys):
    env = GymWrapper(Toy(render_mode="rgb_array", end_chance=0), from_pixels=True, pixels_only=pixels_only)

    assert env.observation_keys == keys
    assert env.rollout(3)["next", "pixels"][:, 0, 0, 0].tolist() == [1, 2, 3]


def test_frame_skip_repeats_the_action_and_adds_up_the_rewards():
    data = GymEnv("CartPole-v1", frame_skip=2, max_episode_steps=5).rollout(9)
    assert data["next", "reward"].flatten().tolist() == [2, 2, 1]


def test_atari_gives_pixels_and_skips_frames_in_the_emulator():
    pytest.importorskip("ale_py")
    env = GymEnv("ALE/Pong-v5", frame_skip=3)
    check_env_specs(env)
    data = env.rollout(2)

    assert (data["pixels"].shape, data["pixels"].dtype) == ((2, 210, 160, 3), torch.uint8)
    assert env.ale.getEpisodeFrameNumber() == 6


def test_options_and_attributes_reach_the_wrapped_env():
    env = GymWrapper(Toy())
    env.reset(options={"level": 2})
    assert env.options == {"level": 2}


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_carries_on_alike_and_stays_fast(duplicate):
    env = GymEnv("CartPole-v1")
    twin = duplicate(env)

    assert_same(seeded(env).rollout(9), seeded(twin).rollout(9))
    assert twin._fast_simulator() is not None


@pytest.mark.parametrize("locked", [True, False])
def test_specs_stay_editable_whatever_spec_locked_says(locked):
    base = GymEnv("CartPole-v1", spec_locked=locked)
    base.observation_spec["observation"] = Unbounded(4)
    assert type(TransformedEnv(base, spec_locked=locked).observation_spec["observation"]) is type(Unbounded(4))


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "ale_py", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install 'rlcore\[atari\]'"):
        GymEnv("ALE/Pong-v5")


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda: GymEnv("CartPol-v1"), ValueError, "Did you mean: `CartPole`"),
        (lambda: GymEnv("CartPole-v1", num_envs=-2), ValueError, "num_envs is -2"),
        (lambda: GymEnv("CartPole-v1", batch_size=[2]), NotImplementedError, "does not support batch_size"),
        (lambda: GymEnv("CartPole-v1", frame_skip=0), ValueError, "1 or more"),
        (lambda: GymEnv("Blackjack-v1"), NotImplementedError, "Tuple space"),
        (lambda: GymEnv("CartPole-v1").rollout(1, actions=[torch.tensor(1)]), ValueError, "one-hot"),
        (lambda: GymEnv("CartPole-v1").rollout(1, lambda td: td), KeyError, "write the action"),
        (lambda: GymWrapper("CartPole-v1"), TypeError, "give a name to GymEnv"),
        (lambda: GymWrapper(Toy(), from_pixels=True), ValueError, "rgb_array"),
        (lambda: GymWrapper(Toy(spaces.Dict(reward=spaces.Discrete(2)))), ValueError, "'reward' would be used twice"),
    ],
)
def test_a_mistake_gets_advice(misuse, error, message):
    with pytest.raises(error, match=message):
        misuse()


def test_the_envs_that_can_be_made_are_listed():
    assert "CartPole-v1" in GymEnv.available_envs


def test_a_subclasss_readers_stand_between_it_and_gymnasium():
    options, push = {"max_episode_steps": 4, "frame_skip": 2}, torch.ones(1)
    read = seeded(reading_class()("Pendulum-v1", **options)).rollout(9, actions=[push] * 9)
    plain = seeded(GymEnv("Pendulum-v1", **options)).rollout(9, actions=[push / 2] * 9)
    assert read["observation"].equal(-plain["observation"])
    assert read["next", "reward"].equal(plain["next", "reward"] * 2)
    assert read["next", "terminated"].tolist() == [[False], [True]]
