"""The smaller parts of online training: each transform, a collector's options, its postprocs, and specs of choices."""

import pytest
import torch

from rlcore import envs
from rlcore.collectors import Collector
from rlcore.collectors.utils import split_trajectories
from rlcore.data import LazyTensorStorage, MultiCategorical, MultiOneHot, MultiStep, ReplayBuffer, Unbounded

STEPS = 200
SEEN = ["observation"]
TRANSFORMS = {
    "VecNorm": lambda: envs.VecNorm(new_api=False),
    "RewardScaling": lambda: envs.RewardScaling(0.0, 0.1),
    "Clip": lambda: envs.ClipTransform(SEEN, low=-1, high=1),
    "Sign": lambda: envs.SignTransform(["reward"]),
    "Rename": lambda: envs.RenameTransform(SEEN, ["seen"]),
    "Unsqueeze": lambda: envs.UnsqueezeTransform(-1, in_keys=SEEN),
    "Squeeze": lambda: envs.SqueezeTransform(-1, in_keys=SEEN),
    "Select": lambda: envs.SelectTransform(*SEEN),
    "Exclude": lambda: envs.ExcludeTransform(*SEEN),
    "Primer": lambda: envs.TensorDictPrimer(memory=Unbounded((8,))),
    "FrameSkip": lambda: envs.FrameSkipTransform(2),
    "NoopReset": lambda: envs.NoopResetEnv(5),
    "EndOfLife": lambda: envs.EndOfLifeTransform(eol_attribute="unwrapped.screen_width"),
}
OPTIONS = {
    "replay_buffer": lambda: {"replay_buffer": ReplayBuffer(storage=LazyTensorStorage(10 * STEPS))},
    "trajs_per_batch": lambda: {"trajs_per_batch": 10, "traj_format": "cat"},
}
POSTPROCS = {"MultiStep": MultiStep(0.99, 5), "split_trajectories": split_trajectories}


def cartpole(device):
    env = envs.GymEnv("CartPole-v1", device=device)
    env.set_seed(0)
    torch.manual_seed(0)
    return env


@pytest.mark.parametrize("name", TRANSFORMS)
def test_under_transform(benchmark, device, name):
    env = envs.TransformedEnv(cartpole(device), TRANSFORMS[name]())
    env.rollout(3)
    assert benchmark(env.rollout, STEPS, break_when_any_done=False).shape == (STEPS,)


@pytest.mark.parametrize("name", OPTIONS)
def test_collecting_with(benchmark, device, name):
    collector = Collector(cartpole(device), frames_per_batch=STEPS, **OPTIONS[name]())
    batches = iter(collector)
    next(batches)
    benchmark(next, batches)
    collector.shutdown()


@pytest.mark.parametrize("name", POSTPROCS)
def test_postproc(benchmark, device, name):
    data = Collector(cartpole(device), frames_per_batch=5 * STEPS).next()
    assert benchmark(lambda: POSTPROCS[name](data.copy())).numel() >= data.numel()


@pytest.mark.parametrize("kind", [MultiCategorical, MultiOneHot])
def test_spec_rand(benchmark, device, kind):
    spec = kind([3, 5, 7], device=device)
    assert spec.is_in(benchmark(spec.rand, (64,)))
