"""Whatever a user changes between batches, in an env, a transform, a policy or a collector, both paths follow alike."""

from types import SimpleNamespace

import gymnasium
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tensordict.nn import TensorDictModule
from torch import nn

from rlcore import envs
from rlcore.collectors import Collector
from rlcore.data import Bounded
from rlcore.modules import IndependentNormal, NormalParamExtractor, ProbabilisticActor

from .envs.test_transform_fast_paths import slowed
from .support import assert_same, seeded

SEEN = ["observation"]


def actor():
    body = TensorDictModule(nn.Sequential(nn.Linear(3, 2), NormalParamExtractor()), SEEN, ["loc", "scale"])
    return ProbabilisticActor(body, ["loc", "scale"], distribution_class=IndependentNormal)


def build(wrap, seed):
    base = envs.GymEnv("Pendulum-v1", max_episode_steps=7)
    norm, counter, scaling = envs.ObservationNorm(0.1, 0.7, SEEN), envs.StepCounter(5), envs.RewardScaling(0.0, 0.5)
    env = seeded(wrap(envs.TransformedEnv(base, envs.Compose(norm, scaling, counter))), seed)
    collector = Collector(env, actor(), frames_per_batch=6)
    return SimpleNamespace(base=base, norm=norm, counter=counter, scaling=scaling, env=env, collector=collector)


def after(owner, name, change):
    """Replace a method with one that changes its result."""
    original = getattr(owner, name)
    setattr(owner, name, lambda *arguments, **options: change(original(*arguments, **options)))


def halve(key):
    return lambda data: data.set(key, data[key] / 2)


def subclass_norm(run):
    run.norm.__class__ = type("Negated", (envs.ObservationNorm,), {"_apply_transform": lambda self, obs: -obs})


def move_weights(run):
    with torch.no_grad():
        for parameter in run.collector.policy.parameters():
            parameter.add_(0.3)


CHANGES = {
    "env: a wrapper": lambda run: setattr(run.base, "_env", gymnasium.wrappers.ClipReward(run.base._env, -0.01, 0)),
    "env: a patched step": lambda run: after(run.base, "_step", halve("reward")),
    "env: a patched reset": lambda run: after(run.base, "_reset", halve("observation")),
    "env: a patched reader": lambda run: after(run.base, "read_reward", lambda reward: reward / 2),
    "env: edited bounds": lambda run: run.env.action_spec.high.fill_(0.1),
    "env: patched random actions": lambda run: after(run.env, "rand_action", halve("action")),
    "env: a new action spec": lambda run: setattr(run.env, "action_spec", Bounded(0, 0.1, (1,))),
    "env: a seed": lambda run: run.env.set_seed(1234),
    "transform: a limit": lambda run: setattr(run.counter, "max_steps", 2),
    "transform: a new tensor": lambda run: setattr(run.norm, "scale", torch.tensor(0.2)),
    "transform: an edited tensor": lambda run: run.scaling.loc.add_(1),
    "transform: new keys": lambda run: [setattr(run.norm, name, []) for name in ("in_keys", "out_keys")],
    "transform: edited keys": lambda run: [keys.clear() for keys in (run.scaling.in_keys, run.scaling.out_keys)],
    "transform: a patched hook": lambda run: after(run.norm, "_apply_transform", torch.tanh),
    "transform: a subclass": subclass_norm,
    "transform: one appended": lambda run: run.env.append_transform(envs.ClipTransform(SEEN, low=-0.3, high=0.3)),
    "transform: one inserted": lambda run: run.env.insert_transform(0, envs.SignTransform(["reward"])),
    "transform: running statistics": lambda run: run.env.append_transform(envs.VecNorm(SEEN)),
    "transform: one removed": lambda run: run.env.transform.pop(0) if len(run.env.transform) > 2 else None,
    "transform: one replaced": lambda run: run.env.transform.__setitem__(0, envs.SignTransform(SEEN)),
    "transform: skipped frames": lambda run: run.env.insert_transform(0, envs.FrameSkipTransform(2)),
    "transform: noops": lambda run: run.env.insert_transform(0, envs.NoopResetEnv(2)),
    "transform: a function": lambda run: run.env.append_transform(halve("observation")),
    "policy: moved weights": move_weights,
    "policy: a hook": lambda run: run.collector.policy.register_forward_hook(lambda _, __, data: halve("action")(data)),
    "policy: a patched part": lambda run: after(run.collector.policy[0], "forward", halve("loc")),
    "collector: a new policy": lambda run: setattr(run.collector, "policy", actor()),
    "collector: no exploration": lambda run: setattr(run.collector, "exploration_type", "deterministic"),
    "collector: longer batches": lambda run: setattr(run.collector, "frames_per_batch", 9),
    "collector: truncation": lambda run: setattr(run.collector, "set_truncated", True),
    "collector: a patched rollout": lambda run: after(run.collector, "rollout", halve("action")),
    "collector: a hook": lambda run: setattr(run.collector, "post_collect_hook", halve("action")),
    "collector: random frames": lambda run: setattr(run.collector, "init_random_frames", 18),
    "collector: a reset each time": lambda run: setattr(run.collector, "reset_at_each_iter", True),
    "collector: a reset": lambda run: run.collector.reset(),
}


def results(wrap, seed, names):
    run = build(wrap, seed)
    found = [run.collector.next()]
    for name in names:
        if name is not None:
            CHANGES[name](run)
        found.append(run.collector.next())
    return [*found, run.env.rollout(8, break_when_any_done=False)]


def unchanged(env):
    assert env._fast_simulator() is not None
    return env


@settings(max_examples=40)
@given(seed=st.integers(0, 99), names=st.lists(st.sampled_from(sorted(CHANGES)), min_size=1, max_size=5))
def test_the_fast_and_plain_paths_agree(seed, names):
    for fast, plain in zip(results(unchanged, seed, names), results(slowed, seed, names), strict=True):
        assert_same(fast, plain)


@pytest.mark.parametrize("name", CHANGES)
def test_each_change_takes_effect(name):
    changed, untouched = results(unchanged, 0, [name]), results(unchanged, 0, [None])
    with pytest.raises(AssertionError):
        list(map(assert_same, changed, untouched))


#: The changes that are made to one env, and so can be made to a member of a batch.
IN_A_MEMBER = sorted(name for name in CHANGES if name.startswith(("env:", "transform:")))


@settings(max_examples=20)
@given(
    seed=st.integers(0, 99),
    changes=st.lists(st.tuples(st.integers(0, 1), st.sampled_from(IN_A_MEMBER)), min_size=1, max_size=4),
    is_random=st.booleans(),
)
def test_the_paths_agree_when_a_member_of_a_batch_changes(seed, changes, is_random):
    found = []
    for wrap in (unchanged, slowed):
        members = [build(wrap, seed) for _ in range(2)]
        batch = envs.SerialEnv(2, [lambda run=run: run.env for run in members])
        collector = Collector(seeded(batch, seed), None if is_random else actor(), frames_per_batch=12)
        found.append([collector.next()])
        for index, name in changes:
            CHANGES[name](members[index])
            found[-1].append(collector.next())

    for fast, plain in zip(*found, strict=True):
        assert_same(fast, plain)


def test_a_learnable_transform_gets_its_whole_gradient():
    gradients = []
    for wrap in (lambda env: env, slowed):
        norm = envs.ObservationNorm(0.0, 1.0, SEEN)
        norm.loc = nn.Parameter(torch.zeros(3))
        data = seeded(wrap(envs.TransformedEnv(envs.GymEnv("Pendulum-v1"), norm))).rollout(10)
        gradients += torch.autograd.grad(data["observation"].sum(), norm.loc)
    assert [gradient.tolist() for gradient in gradients] == [[10, 10, 10]] * 2
