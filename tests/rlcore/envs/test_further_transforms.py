"""The transforms that scale, rename and reshape entries, keep statistics, prime a policy, or repeat steps."""

import pytest
import torch
from tensordict import TensorDict

from rlcore import envs
from rlcore.data import Composite, Unbounded

from ..support import Counter, assert_same, seeded
from .test_transform_fast_paths import slowed

SEEN = ["observation"]
#: Each transform, and what it makes of the untransformed outcome of some steps.
FAST = {
    "scale": (lambda: envs.RewardScaling(1.0, 2.0), "reward", lambda plain: plain["reward"] * 2 + 1),
    "clip": (lambda: envs.ClipTransform(SEEN, low=0), "observation", lambda plain: plain["observation"].relu()),
    "sign": (lambda: envs.SignTransform(["reward"]), "reward", lambda plain: plain["reward"].sign()),
    "rename": (lambda: envs.RenameTransform(SEEN, ["seen"]), "seen", lambda plain: plain["observation"]),
    "unsqueeze": (
        lambda: envs.UnsqueezeTransform(-1, in_keys=SEEN),
        "observation",
        lambda plain: plain["observation"][..., None],
    ),
}


def pendulum(*transforms):
    return seeded(envs.TransformedEnv(envs.GymEnv("Pendulum-v1"), envs.Compose(*transforms)))


@pytest.mark.parametrize("name", FAST)
def test_values_and_specs_on_both_paths(name):
    make, key, expected = FAST[name]
    env = pendulum(make())
    assert env._fast_simulator() is not None
    data = env.rollout(5)
    assert data["next", key].equal(expected(pendulum().rollout(5)["next"]))
    assert_same(data, slowed(pendulum(make())).rollout(5))
    envs.check_env_specs(env)


@pytest.mark.parametrize("make", [lambda: envs.SelectTransform("step_count"), lambda: envs.ExcludeTransform(*SEEN)])
def test_entries_are_dropped(make):
    env = pendulum(envs.StepCounter(), make())
    assert env.observation_spec.keys() == ["step_count"]
    assert_same(env.rollout(3), slowed(pendulum(envs.StepCounter(), make())).rollout(3))


def test_running_statistics_are_those_of_all_that_was_seen():
    norm, raw = envs.VecNorm(SEEN, decay=1.0), pendulum().rollout(20)
    pendulum(norm).rollout(20)
    seen = torch.cat([raw["observation"][:1], raw["next", "observation"]])
    torch.testing.assert_close(norm.loc["observation"], seen.mean(0))
    frozen = envs.VecNorm(SEEN).freeze()
    frozen.load_state_dict(norm.state_dict())
    pendulum(frozen).rollout(5)
    assert frozen.scale["observation"].equal(norm.scale["observation"])


def test_a_primer_starts_an_entry_that_the_policy_carries_on():
    env = pendulum(envs.TensorDictPrimer(memory=Unbounded((1,)), default_value=3.0))
    data = env.rollout(3, lambda td: env.rand_action(td).set(("next", "memory"), td["memory"] + 1))
    assert data["memory"].tolist() == [[3], [4], [5]]


def test_skipped_frames_add_up():
    actions = [torch.ones(1)] * 3
    skipped, single = (
        pendulum(envs.FrameSkipTransform(3)).rollout(1, actions=actions),
        pendulum().rollout(3, actions=actions),
    )
    assert skipped["next", "observation"][0].equal(single["next", "observation"][2])
    torch.testing.assert_close(skipped["next", "reward"].sum(), single["next", "reward"].sum())


def test_an_episode_starts_after_its_noops():
    assert pendulum(envs.StepCounter(), envs.NoopResetEnv(4, random=False)).reset()["step_count"].item() == 4


def test_a_lost_life_is_flagged():
    env = pendulum(envs.EndOfLifeTransform(eol_attribute="unwrapped.lives"))
    env.unwrapped.lives = iter([3, 3, 2, 2]).__next__
    assert env.rollout(3)["next", "end-of-life"].tolist() == [[False], [True], [False]]


@pytest.mark.filterwarnings("ignore:.*already returned terminated")
@pytest.mark.parametrize("first", [lambda: envs.FrameSkipTransform(3), lambda: envs.NoopResetEnv(6)])
@pytest.mark.parametrize("workers", [0, 2])
def test_the_atari_transforms_keep_the_fast_path(first, workers):
    def rollouts(wrap):
        def make():
            lives = envs.EndOfLifeTransform(eol_attribute="unwrapped.lives")
            env = envs.TransformedEnv(envs.GymEnv("CartPole-v1"), envs.Compose(first(), lives, envs.RewardSum()))
            game = env.unwrapped
            game.lives = lambda: int(game.state[0] * 100)
            assert env._fast_simulator() is not None
            return wrap(env)

        env = seeded(envs.SerialEnv(workers, make) if workers else make())
        return env.rollout(60, break_when_any_done=False), env.rollout(60), env.rollout(9, env.rand_action)

    for fast, plain in zip(rollouts(lambda env: env), rollouts(slowed), strict=True):
        assert_same(fast, plain)


def test_transforms_are_replaced_and_deleted_by_index():
    removed = envs.StepCounter()
    env = pendulum(removed, envs.InitTracker(), envs.RewardSum())
    env.rollout(2)
    env.transform[0] = envs.RenameTransform(SEEN, ["seen"])
    del env.transform[1:2]
    assert set(env.observation_keys) == {"seen", "episode_reward"}
    assert "step_count" in pendulum(removed).reset()
    with pytest.raises(AttributeError, match="already part of"):
        env.transform[1] = removed
    envs.check_env_specs(env)


@pytest.mark.parametrize("kind", [envs.SerialEnv, pytest.param(envs.ParallelEnv, marks=pytest.mark.slow)])
def test_a_primer_inside_a_batch_carries_what_the_policy_wrote(kind):
    env = kind(2, lambda: envs.TransformedEnv(envs.GymEnv("Pendulum-v1"), envs.TensorDictPrimer(memory=Unbounded(1))))
    data = env.rollout(3, lambda td: env.rand_action(td).set(("next", "memory"), td["memory"] + 1))
    env.close()
    assert data["memory"].tolist() == [[[0], [1], [2]]] * 2


def test_a_primer_makes_values_only_for_the_part_that_is_reset():
    def make(reset=None):
        rows = 2 if reset is None else int(reset.sum())
        return TensorDict(memory=torch.full((rows, 1), float(rows)), batch_size=[rows])

    specs = Composite(memory=Unbounded((2, 1)), shape=[2])
    env = envs.TransformedEnv(Counter([1, 9]), envs.TensorDictPrimer(specs, None, make, single_default_value=True))
    assert env.rollout(2, break_when_any_done=False)["memory"].flatten().tolist() == [2, 1, 2, 2]


def test_a_primer_can_come_before_the_envs_reset():
    class Echo(Counter):
        def _reset(self, tensordict):
            return super()._reset(tensordict).set("count", tensordict["start"].long())

    primer = envs.TensorDictPrimer(start=Unbounded(1), default_value=7, call_before_env_reset=True)
    data = envs.TransformedEnv(Echo(), primer).reset()
    assert (data["count"].item(), data["start"].item()) == (7, 7)


@pytest.mark.parametrize(
    "make",
    [
        *(make for make, _, _ in FAST.values()),
        envs.VecNorm,
        lambda: envs.FrameSkipTransform(2),
        lambda: envs.NoopResetEnv(3),
        lambda: envs.TensorDictPrimer(memory=Unbounded(2)),
    ],
)
def test_a_transform_works_on_the_envs_device(make, device):
    data = seeded(envs.TransformedEnv(envs.GymEnv("Pendulum-v1", device=device), make())).rollout(4)
    torch.testing.assert_close(dict(data.cpu()["next"]), dict(pendulum(make()).rollout(4)["next"]))
