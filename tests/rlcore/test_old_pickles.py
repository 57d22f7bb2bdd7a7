"""Objects that rlcore 0.6.0 pickled go on as ones that are pickled now do.

The sample is `pickle.dumps({name: build(name) for name in CASES})` under that release. Never write it again.
"""

import pickle
from functools import partial
from pathlib import Path

import pytest
import torch
from tensordict import TensorDict

from rlcore import data, envs
from rlcore.collectors import Collector

from .objectives.support import batch, make, outcome
from .support import Toy, assert_same, seeded

SAMPLE = Path(__file__).parent / "samples" / "objects-0.6.0.pickle"


def toy():
    return envs.GymWrapper(Toy(), frame_skip=2)


def transformed():
    norm = envs.ObservationNorm(1.0, 2.0, ["observation"])
    transform = envs.Compose(envs.StepCounter(4), envs.InitTracker(), envs.RewardSum(), envs.DoubleToFloat(), norm)
    return envs.TransformedEnv(toy(), transform)


def filled(kind, storage, **options):
    buffer = kind(storage=storage(12), batch_size=4, **options)
    steps = torch.arange(15)
    buffer.extend(TensorDict(step=steps, episode=steps // 5, td_error=steps + 1.0, batch_size=[15]))
    return buffer


def roll_out(env):
    return env.rollout(7, break_when_any_done=False)


def write_and_sample(buffer):
    buffer.extend(buffer[:2].exclude("index"))
    return TensorDict(sample=buffer.sample(), rows=buffer[:])


def learn(loss):
    return outcome(loss, batch("SACLoss"))


def step(function):
    return function(TensorDict(next=TensorDict(observation=torch.ones(2))))


replay = partial(filled, data.TensorDictReplayBuffer, data.LazyTensorStorage)

#: How to make each object, and how to use it.
CASES = {
    "env": (lambda: seeded(toy()), roll_out),
    "transformed env": (lambda: seeded(transformed()), roll_out),
    "bare transformed env": (lambda: seeded(envs.TransformedEnv(toy())), roll_out),
    "serial env": (lambda: seeded(envs.SerialEnv(2, transformed)), roll_out),
    "collector": (lambda: Collector(seeded(toy()), frames_per_batch=5), Collector.next),
    "buffer": (lambda: filled(data.TensorDictReplayBuffer, data.ListStorage), write_and_sample),
    "priorities": (lambda: replay(sampler=data.PrioritizedSampler(12, 0.7, 0.5)), write_and_sample),
    "passes": (lambda: replay(sampler=data.SamplerWithoutReplacement()), write_and_sample),
    "slices": (lambda: replay(sampler=data.SliceSampler(slice_len=2)), write_and_sample),
    "loss": (lambda: make("SACLoss"), learn),
    "spec": (lambda: toy().specs, lambda spec: spec.rand()),
    "function": (lambda: envs.step_mdp, step),
}


def build(name):
    """The object after one use, so that its caches are filled."""
    create, use = CASES[name]
    torch.manual_seed(0)
    made = create()
    use(made)
    return made


@pytest.fixture(scope="module")
def stored():
    return pickle.loads(SAMPLE.read_bytes())


@pytest.mark.parametrize("name", CASES)
def test_an_old_object_goes_on_as_a_new_one_does(name, stored):
    results = []
    for loaded in (stored[name], pickle.loads(pickle.dumps(build(name)))):
        torch.manual_seed(1)
        results.append(CASES[name][1](loaded))

    if name == "loss":
        torch.testing.assert_close(*results)
    else:
        assert_same(*results)
