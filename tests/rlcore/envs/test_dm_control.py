import sys

import numpy as np
import pytest
import torch

from rlcore.data import Bounded
from rlcore.envs import DMControlEnv, DMControlWrapper, check_env_specs

from ..support import seeded


@pytest.fixture
def suite():
    return pytest.importorskip("dm_control.suite")


def test_a_rollout_is_what_dm_control_gives_for_the_same_actions(suite):
    env = DMControlEnv("cheetah", "run")
    check_env_specs(env)
    data = seeded(env, 3).rollout(5)

    assert env.action_spec == Bounded(-1, 1, 6, dtype=torch.float64)
    bare = suite.load("cheetah", "run", task_kwargs={"random": 3})
    bare.reset()
    assert np.array_equal(data["position"][0], bare.reset().observation["position"])
    for step in data.unbind(0):
        outcome = bare.step(step["action"].numpy())
        assert np.array_equal(step["next", "velocity"], outcome.observation["velocity"])
        assert step["next", "reward"].item() == outcome.reward


@pytest.mark.usefixtures("suite")
def test_the_time_limit_truncates():
    data = DMControlEnv("cartpole", "balance", task_kwargs={"time_limit": 0.03}).rollout(10)["next"]

    assert data["truncated"].flatten().tolist() == [False, False, True]
    assert not data["terminated"].any()


def test_a_task_that_ends_itself_terminates(suite):
    bare = suite.load("cartpole", "balance")
    bare.task.get_termination = lambda physics: 0.0
    data = DMControlWrapper(bare).rollout(10)["next"]
    assert (data["terminated"].tolist(), data["truncated"].tolist()) == ([[True]], [[False]])


def test_pixels_come_from_the_chosen_camera(suite, monkeypatch):
    bare = suite.load("cartpole", "balance")
    # Rendering needs OpenGL. Like the real one, this frame is an upside-down view.
    frame = lambda _, camera_id, height: np.full((height, 3, 3), camera_id, np.uint8)[::-1]  # noqa: E731
    monkeypatch.setattr(type(bare.physics), "render", frame)
    env = DMControlWrapper(bare, from_pixels=True, pixels_only=True, camera_id=1, render_kwargs={"height": 2})

    assert env.observation_keys == ["pixels"]
    assert torch.equal(env.rollout(4)["pixels"], torch.ones(4, 2, 3, 3, dtype=torch.uint8))


@pytest.mark.usefixtures("suite")
@pytest.mark.parametrize(("names", "choice"), [(("cheeta", "run"), "cheetah"), (("cheetah", "fly"), "run")])
def test_an_unknown_name_lists_the_choices(names, choice):
    with pytest.raises(ValueError, match=f"Choose from: .*{choice}"):
        DMControlEnv(*names)


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "dm_control.suite", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install 'rlcore\[dm-control\]'"):
        DMControlEnv("cheetah", "run")
