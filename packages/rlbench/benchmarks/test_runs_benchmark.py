"""Whole training loops, a batch to a call: collecting, storing and learning together."""

import dataclasses

import loops
import pytest
from training_tasks import TASKS

NAMES = ["ppo-cartpole", "sac-pendulum", "dqn-cartpole"]


@pytest.fixture(autouse=True)
def on_the_cpu(device):
    if device.type != "cpu":
        pytest.skip("With networks this small, training runs on the CPU.")


@pytest.fixture
def only_rlcore(library):
    if library != "rlcore":
        pytest.skip("TorchRL has no counterpart.")


def shortened(name):
    """The task with small batches, and with no random steps before it learns."""
    task = TASKS[name]
    return dataclasses.replace(task, steps_per_env=max(task.steps_per_env // 5, 2), epochs=4, random_steps=0)


@pytest.mark.parametrize("name", NAMES)
def test_users_loop(benchmark, library, name):
    _, batches = getattr(loops, TASKS[name].algorithm)(library, shortened(name), seed=0)
    first = next(batches)
    assert benchmark(next, batches) > first


@pytest.mark.usefixtures("only_rlcore")
@pytest.mark.parametrize("name", NAMES)
def test_recipe(benchmark, name):
    _, batches = loops.recipe(shortened(name), seed=0, steps=5_000)
    first = next(batches)
    assert benchmark(next, batches) > first


@pytest.mark.compiled
@pytest.mark.usefixtures("only_rlcore")
@pytest.mark.parametrize("name", NAMES[:2])
def test_recipe_of_a_long_run(benchmark, name):
    _, batches = loops.recipe(TASKS[name], seed=0)
    first = next(steps for steps in batches if steps > TASKS[name].warm_steps)
    assert benchmark(next, batches) > first


@pytest.mark.usefixtures("only_rlcore")
def test_vector_rollout(benchmark):
    from rlcore.envs import GymEnv

    env = GymEnv("CartPole-v1", num_envs=64)
    assert benchmark(env.rollout, 100, break_when_any_done=False).shape == (64, 100)
