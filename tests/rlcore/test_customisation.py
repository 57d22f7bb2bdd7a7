"""A user's override or setting takes effect, or is refused by name."""

import gymnasium
import numpy as np
import pytest
import torch
from tensordict.nn import TensorDictModule
from torch import nn

from rlcore.collectors import Collector, MultiSyncCollector
from rlcore.data import LazyTensorStorage, RandomSampler, ReplayBuffer
from rlcore.envs import GymEnv, GymWrapper
from rlcore.modules import IndependentNormal, NormalParamExtractor, ProbabilisticActor
from rlcore.objectives import LossModule

from .objectives.support import LOSSES, batch, make
from .support import Counter, Toy


def test_an_override_that_would_never_run_is_refused():
    class Mine(Counter):
        def _step_proc_data(self, data): ...

    with pytest.raises(NotImplementedError, match="Mine's _step_proc_data"):
        Mine()


def test_a_subclass_may_use_such_a_name_for_itself():
    class Mine(Counter):
        def _step_proc_data(self, data):
            return data.set("count", data["count"] * 2)

        def _step(self, tensordict):
            return self._step_proc_data(super()._step(tensordict))

    assert Mine().rollout(2)["next", "count"].tolist() == [[2], [4]]


@pytest.mark.parametrize("name", ["max_frames_per_traj", "env"])
def test_a_setting_that_would_have_no_effect_is_refused(name):
    collector = Collector(Counter(), frames_per_batch=2)
    with pytest.raises(NotImplementedError, match=name):
        setattr(collector, name, 3)


@pytest.mark.parametrize("name", LOSSES)
def test_resetting_a_loss_draws_every_network_anew(name):
    loss = make(name)
    before = {key: value.clone() for key, value in loss.named_parameters() if key.endswith("weight")}
    loss.reset_parameters_recursive()
    assert before
    assert [key for key, value in loss.named_parameters() if key in before and value.equal(before[key])] == []


@pytest.mark.parametrize(
    ("name", "method", "entry"),
    [("IQLLoss", "loss_value_diff", "loss_value"), ("A2CLoss", "get_entropy_bonus", "entropy")],
)
def test_a_part_of_a_loss_can_be_replaced(name, method, entry):
    loss = make(name)
    original = getattr(loss, method)
    setattr(loss, method, lambda *arguments: original(*arguments) * 0 + 7)
    assert loss(batch(name))[entry].item() == pytest.approx(7)


def test_a_loss_hears_of_renamed_keys():
    class Mine(LossModule):
        _AcceptedKeys = make("DQNLoss")._AcceptedKeys

        def _forward_value_estimator_keys(self, **kwargs):
            self.heard = kwargs

    loss = Mine()
    loss.set_keys(reward="pay")
    assert loss.heard == {"reward": "pay"}


def test_a_sampler_is_told_of_writes_and_priorities_and_is_saved(tmp_path):
    class Listening(RandomSampler):
        def __init__(self):
            self.heard = []

        def extend(self, index):
            self.heard.append(index.tolist())

        def update_priority(self, index, priority, *, storage=None):
            self.heard.append([index, priority])

        def dumps(self, path):
            torch.save(self.heard, path)

        def loads(self, path):
            self.heard = torch.load(path)

    buffer, other = (ReplayBuffer(storage=LazyTensorStorage(5), sampler=Listening()) for _ in range(2))
    buffer.extend(torch.ones(2))
    buffer.update_priority(1, 0.5)
    buffer.dumps(tmp_path)
    other.loads(tmp_path)
    assert other.sampler.heard == [[0, 1], [1, 0.5]]


@pytest.mark.slow
def test_workers_follow_a_new_exploration_type():
    body = TensorDictModule(nn.Sequential(nn.Linear(3, 2), NormalParamExtractor()), ["observation"], ["loc", "scale"])
    policy = ProbabilisticActor(body, ["loc", "scale"], distribution_class=IndependentNormal)
    with MultiSyncCollector([lambda: GymEnv("Pendulum-v1")], policy, frames_per_batch=4) as collector:
        first = collector.next()
        collector.exploration_type = "deterministic"
        second = collector.next()
    assert not first["action"].equal(first["loc"])
    assert second["action"].equal(second["loc"])


@pytest.mark.parametrize("policy", [None, lambda td: td.set("action", torch.tensor([True, False, False]))])
def test_an_observation_of_the_wrong_shape_is_not_broadcast(policy):
    toy = Toy()
    env = GymWrapper(gymnasium.wrappers.TransformObservation(toy, lambda _: np.ones(1, "f"), toy.observation_space))
    with pytest.raises(ValueError, match=r"shape \(1,\), and declares \(2,\)"):
        env.rollout(3, policy)
