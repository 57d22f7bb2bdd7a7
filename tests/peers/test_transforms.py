"""Under transforms and in batches, rlcore's data and specs equal TorchRL's, key by key."""

from contextlib import closing

import pytest
import torch
from gymnasium.spaces import MultiDiscrete
from tensordict import TensorDict

from ..rlcore.support import Toy, assert_same, counter_class, own_transform, reading_class, seeded, team_class
from .test_envs import LIBRARIES


def under(envs, base, *transforms):
    return envs.TransformedEnv(base, envs.Compose(*transforms))


def pendulum(envs, *transforms):
    return under(envs, envs.GymEnv("Pendulum-v1", max_episode_steps=9), *transforms)


def cheetah(envs, *transforms):
    return under(envs, envs.DMControlEnv("cheetah", "run"), *transforms)


def pong(envs, *transforms):
    return under(envs, envs.GymEnv("ALE/Pong-v5"), *transforms)


def episodes(envs):
    return envs.StepCounter(7), envs.RewardSum(), envs.InitTracker()


def cartpole(envs):
    return under(envs, envs.GymEnv("CartPole-v1"), envs.StepCounter(15), envs.RewardSum(), envs.InitTracker())


def measured(envs, **options):
    env = seeded(pendulum(envs, envs.ObservationNorm(in_keys=["observation"], **options)))
    env.transform[0].init_stats(40)
    return env


def masked(envs):
    env = envs.GymWrapper(Toy())
    env.action_spec.update_mask(torch.tensor([True, False, True]))
    return env


SEEN = ["observation"]
ENVS = {
    "episodes": lambda e, _: cartpole(e),
    "no-limit": lambda e, _: pendulum(e, e.StepCounter(), e.RewardSum(["reward"], ["return"])),
    "own-names": lambda e, _: pendulum(e, e.StepCounter(4, "late", "age"), e.InitTracker("first")),
    "float": lambda e, _: cheetah(e, e.DoubleToFloat(), *episodes(e)),
    "float-last": lambda e, _: cheetah(e, *episodes(e), e.DoubleToFloat()),
    "float-keys": lambda e, _: cheetah(e, e.DoubleToFloat(["position"], ["p"], ["action"])),
    "float-outputs": lambda e, _: cheetah(e, e.DoubleToFloat(["position"])),
    "cat": lambda e, _: cheetah(e, e.CatTensors(), e.DoubleToFloat()),
    "cat-keys": lambda e, _: cheetah(e, e.CatTensors(["velocity", "position"], "x", sort=False, del_keys=False)),
    "cat-sorted": lambda e, _: cheetah(e, e.CatTensors(["velocity", "position"], "position")),
    "norm": lambda e, _: pendulum(e, e.ObservationNorm(0.3, 1.7, SEEN, ["scaled"])),
    "norm-actions": lambda e, _: pendulum(e, e.ObservationNorm(1, 3, SEEN, None, ["action"], standard_normal=True)),
    "norm-measured": lambda e, _: measured(e),
    "norm-measured-standard": lambda e, _: measured(e, standard_normal=True),
    "frames": lambda e, _: pendulum(e, e.CatFrames(3, -1, SEEN)),
    "frames-constant": lambda e, _: pendulum(e, e.CatFrames(3, -1, SEEN, ["stack"], padding="constant")),
    "atari": lambda e, _: pong(e, e.ToTensorImage(), e.GrayScale(), e.Resize(84, 84), e.CatFrames(4, -3), *episodes(e)),
    "atari-bytes": lambda e, _: pong(e, e.ToTensorImage(False, dtype=torch.uint8), e.Resize(30, 20), e.GrayScale()),
    "vecnorm": lambda e, _: pendulum(e, e.VecNorm(decay=0.9)),
    "vecnorm-doubles": lambda e, _: cheetah(e, e.VecNorm(["position"], ["p"], eps=0.01)),
    "vecnorm-batch": lambda e, _: under(e, e.SerialEnv(2, lambda: pendulum(e)), e.VecNorm()),
    "scaled": lambda e, _: pendulum(e, e.RewardScaling(0.3, 1.7), e.RewardSum()),
    "scaled-standard": lambda e, _: pendulum(e, e.RewardScaling(0.3, 1.7, out_keys=["pay"], standard_normal=True)),
    "clip": lambda e, _: pendulum(e, e.ClipTransform([*SEEN, "reward"], low=-0.5, high=0.2)),
    "clip-actions": lambda e, _: pendulum(e, e.ClipTransform(in_keys_inv=["action"], high=0.2)),
    "sign": lambda e, _: pendulum(e, e.SignTransform(["reward"]), e.SignTransform(SEEN, ["sign"], ["action"])),
    "rename": lambda e, _: pendulum(e, e.RenameTransform(SEEN, ["seen"])),
    "rename-nested": lambda e, _: pendulum(e, e.RenameTransform(SEEN, [("a", "b")], ["action"], ["push"])),
    "rename-copy": lambda e, _: pendulum(e, e.RenameTransform([*SEEN, "reward"], ["seen", "pay"], create_copy=True)),
    "unsqueeze": lambda e, _: pendulum(e, e.UnsqueezeTransform(-2, in_keys=SEEN, in_keys_inv=["action"])),
    "unsqueeze-batch": lambda e, _: under(
        e, e.SerialEnv(2, lambda: pendulum(e)), e.UnsqueezeTransform(0, allow_positive_dim=True, in_keys=SEEN)
    ),
    "squeeze": lambda e, _: pendulum(e, e.UnsqueezeTransform(-1, in_keys=SEEN), e.SqueezeTransform(-1, in_keys=SEEN)),
    "select": lambda e, _: cheetah(e, e.StepCounter(), e.SelectTransform("position", "step_count")),
    "exclude": lambda e, _: cheetah(e, e.ExcludeTransform("position")),
    "primer": lambda e, d: pendulum(e, e.TensorDictPrimer(memory=d.Unbounded((2,)), default_value=3.0)),
    "primer-random": lambda e, d: pendulum(e, e.TensorDictPrimer({"memory": d.Bounded(0, 1, (2,))}, random=True)),
    "skip": lambda e, _: pendulum(e, e.FrameSkipTransform(3), e.StepCounter()),
    "noops": lambda e, _: pendulum(e, e.NoopResetEnv(5)),
    "noops-ending": lambda e, _: under(e, e.GymEnv("CartPole-v1"), e.NoopResetEnv(3), e.RewardSum()),
    "noops-after-frames": lambda e, _: pendulum(e, e.CatFrames(3, -1, SEEN), e.NoopResetEnv(3, random=False)),
    "skip-after-frames": lambda e, _: pendulum(e, e.CatFrames(3, -1, SEEN), e.FrameSkipTransform(2)),
    "readers": lambda e, _: reading_class(e)("Pendulum-v1", max_episode_steps=9, frame_skip=2),
    "mask": lambda e, _: masked(e),
    "lives": lambda e, _: under(e, e.GymEnv("ALE/Breakout-v5", frame_skip=12), e.EndOfLifeTransform()),
    **{
        f"choices-{counts}-{indexed}": lambda e, _, counts=counts, indexed=indexed: e.GymWrapper(
            Toy(MultiDiscrete(counts), MultiDiscrete(counts)), categorical_action_encoding=indexed
        )
        for counts in ([2, 5], [4, 4])
        for indexed in (False, True)
    },
    "own-transform": lambda e, d: pendulum(e, own_transform(e, d), e.RewardSum()),
    "function": lambda e, _: e.GymEnv("Pendulum-v1").append_transform(
        lambda td: td.set("observation", -td["observation"])
    ),
    "own-batched": lambda e, d: under(e, counter_class(e, d)([2, 5, 9]), *episodes(e), e.CatFrames(2, -1, ["count"])),
    "teams": lambda e, d: under(e, team_class(e, d)(), *episodes(e)),
    "serial": lambda e, _: e.SerialEnv(3, lambda: cartpole(e)),
    "serial-cheetah": lambda e, _: e.SerialEnv(2, lambda: e.DMControlEnv("cheetah", "run")),
    "serial-under": lambda e, _: under(
        e, e.SerialEnv(3, lambda: e.GymEnv("CartPole-v1")), e.CatFrames(2, -1, SEEN), e.RewardSum()
    ),
    "serial-own": lambda e, d: e.SerialEnv(2, counter_class(e, d), create_env_kwargs=[{"limits": 2}, {"limits": 5}]),
    "serial-toys": lambda e, _: e.SerialEnv(2, lambda: e.GymWrapper(Toy())),
    "serial-creator": lambda e, _: e.SerialEnv(2, e.EnvCreator(e.GymEnv, env_name="Pendulum-v1", device="cpu")),
    "parallel": lambda e, _: e.ParallelEnv(2, e.GymEnv, create_env_kwargs={"env_name": "CartPole-v1"}),
}


def describe(spec):
    return {key: (leaf.shape, leaf.dtype) for key, leaf in spec.items(True, True)}


@pytest.mark.parametrize("name", ENVS)
def test_rollouts_and_specs(name):
    results = []
    for library in LIBRARIES:
        with closing(seeded(ENVS[name](*library), 5)) as env:
            rollouts = [env.rollout(30, break_when_any_done=False), env.rollout(30), env.rollout(3, env.rand_action)]
            specs = [describe(spec) for spec in (*env.input_spec.values(), *env.output_spec.values())]
            results.append(
                (rollouts, sorted(map(str, (sorted(spec.items(), key=str) for spec in specs))), env.set_seed(3))
            )

    ours, theirs = results
    for pair in zip(ours[0], theirs[0], strict=True):
        # TorchRL's batches leave "terminated" clear when an env sets only "done", though the env alone sets both.
        assert_same(*(data.exclude(("next", "terminated")) if name == "serial-own" else data for data in pair))
    assert ours[1:] == theirs[1:]


STORED = {
    "sums": lambda e: e.RewardSum([("next", "reward")], [("next", "total")]),
    "frames": lambda e: e.CatFrames(3, -1, ["observation", ("next", "observation")]),
    "frames-constant": lambda e: e.CatFrames(3, -1, ["observation"], padding="constant", padding_value=2),
    "several": lambda e: e.Compose(
        e.ObservationNorm(1, 2, SEEN), e.CatTensors(["observation", "action"]), e.DoubleToFloat()
    ),
}


@pytest.mark.parametrize("name", STORED)
def test_stored_data(name):
    data = (
        pendulum(LIBRARIES[0][0]).rollout(25, break_when_any_done=False).update(TensorDict(big=torch.ones(25).double()))
    )
    assert_same(*(STORED[name](envs)(data.clone()) for envs, _ in LIBRARIES))


def test_statistics_saved_by_torchrl_load():
    theirs = measured(LIBRARIES[1][0], standard_normal=True)
    ours = pendulum(LIBRARIES[0][0], LIBRARIES[0][0].ObservationNorm(in_keys=SEEN))
    ours.load_state_dict(theirs.state_dict())
    assert_same(seeded(ours).rollout(5), seeded(theirs).rollout(5))
