"""Recurrent modules and correlated noise give TorchRL's rollouts, sequences and gradients."""

import pytest
import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule, TensorDictSequential
from torch import nn
from torch.testing import assert_close

from ..rlcore.objectives.support import outcome
from ..rlcore.support import seeded
from .examples import library

LIBRARIES = [library("rlcore"), library("torchrl")]
each_kind = pytest.mark.parametrize("kind", ["LSTMModule", "GRUModule"])


def leaves(data):
    return dict(data.items(True, True))


def build(lib, kind, **options):
    torch.manual_seed(0)
    memory = getattr(lib, kind)(4, 5, num_layers=2, in_key="observation", out_key="embed", **options)
    values = TensorDictModule(nn.Linear(5, 2), ["embed"], ["action_value"])
    env = lib.SerialEnv(2, lambda: lib.GymEnv("CartPole-v1"))
    env = lib.TransformedEnv(env, lib.Compose(lib.InitTracker(), memory.make_tensordict_primer()))
    return seeded(env), TensorDictSequential(memory, values, lib.QValueModule("one-hot"))


@each_kind
@torch.no_grad()
def test_rollouts(kind):
    rollouts = [
        env.rollout(25, policy, break_when_any_done=False) for env, policy in (build(lib, kind) for lib in LIBRARIES)
    ]
    assert rollouts[0]["is_init"][:, 1:].any()
    assert_close(*map(leaves, rollouts))


@each_kind
@pytest.mark.parametrize("python_based", [False, True])
def test_a_loss_trained_from_slices(kind, python_based):
    env, policy = build(LIBRARIES[0], kind)
    buffer = LIBRARIES[0].TensorDictReplayBuffer(
        storage=LIBRARIES[0].LazyTensorStorage(100, ndim=2), sampler=LIBRARIES[0].SliceSampler(slice_len=4)
    )
    buffer.extend(env.rollout(25, policy, break_when_any_done=False))
    data = buffer.sample(12)
    losses = [lib.DQNLoss(build(lib, kind, python_based=python_based)[1], action_space="one-hot") for lib in LIBRARIES]
    assert_close(*(outcome(loss, data) for loss in losses))


@pytest.mark.parametrize(
    "options", [{}, {"sigma_min": 0.05, "n_steps_annealing": 4, "mu": 0.3, "eps_init": 0.7, "x0": 0.1}]
)
def test_ornstein_uhlenbeck_noise(options):
    results = []
    for lib in LIBRARIES:
        torch.manual_seed(0)
        noise = lib.OrnsteinUhlenbeckProcessModule(lib.Bounded(-0.3, 0.3, (1,)), **options)
        data = TensorDict(batch_size=[3])
        for time in range(8):
            noise(
                data.update(
                    {"action": torch.zeros(3, 1), "is_init": torch.tensor([[time == 0], [time % 3 == 0], [False]])}
                )
            )
            noise.step(100)
        results.append((leaves(data), noise.state_dict()))
    assert_close(*results, rtol=0, atol=1e-4)  # TorchRL lowers eps a frame at a time, and rounds each time.
