"""Where a collector's batches go next: into a buffer, into n-step returns, or into rows of trajectories."""

import pytest
import torch
from tensordict import TensorDict

from rlcore.collectors import AsyncCollector, Collector
from rlcore.collectors.utils import split_trajectories
from rlcore.data import LazyTensorStorage, MultiStep, ReplayBuffer
from rlcore.envs import GymEnv

from ..support import Counter
from .support import column


@pytest.mark.parametrize("extend_buffer", [True, False])
def test_batches_go_into_a_buffer(extend_buffer):
    buffer = ReplayBuffer(storage=LazyTensorStorage(9))
    collector = Collector(
        Counter(), frames_per_batch=2, total_frames=4, replay_buffer=buffer, extend_buffer=extend_buffer
    )
    assert list(collector) == [None, None]
    assert buffer["count"].flatten().tolist() == [0, 1, 2, 0]


@pytest.mark.slow
def test_one_worker_collects_ahead():
    with AsyncCollector(lambda: GymEnv("CartPole-v1"), frames_per_batch=3, total_frames=6) as collector:
        assert [batch.shape for batch in collector] == [(3,), (3,)]


@pytest.mark.parametrize(("layout", "expected"), [("padded", [[0, 1, 0], [0, 1, 2]]), ("cat", [0, 1, 0, 1, 2])])
def test_whole_trajectories_are_put_together_from_batches(layout, expected):
    collector = Collector(Counter([2, 3]), frames_per_batch=2, total_frames=8, trajs_per_batch=2, traj_format=layout)
    assert [column(batch, "count") for batch in collector] == [expected]


def test_a_buffer_gets_no_part_of_a_trajectory_that_was_cut_off():
    buffer = ReplayBuffer(storage=LazyTensorStorage(9))
    collector = Collector(Counter(), frames_per_batch=2, replay_buffer=buffer, trajs_per_batch=1)
    collector.next()
    collector.reset()
    collector.next()
    assert len(buffer) == 0
    collector.next()
    assert column(buffer[:], "count") == [0, 1, 2]


def test_hooks_come_before_and_after_each_batch():
    calls = []
    collector = Collector(Counter(), frames_per_batch=2, pre_collect_hook=lambda: calls.append("before"))
    collector.next()
    collector.post_collect_hook = lambda data: calls.append(column(data, "count"))
    collector.postproc = lambda data: data.set("count", data["count"] + 1)
    collector.next()
    assert calls == ["before", "before", [3, 1]]


def test_a_hook_for_workers_is_refused():
    collector = AsyncCollector.__new__(AsyncCollector)  # No worker need start.
    with pytest.raises(NotImplementedError, match="post_collect_hook"):
        collector.post_collect_hook = print


def test_n_step_returns_stop_at_the_end_of_an_episode():
    data = Counter().rollout(5, break_when_any_done=False).set(("next", "reward"), torch.ones(5, 1))
    ahead = MultiStep(0.5, 3)(data)
    assert ahead["next", "reward"].flatten().tolist() == [1.75, 1.5, 1, 1.5, 1]
    assert ahead["next", "count"].flatten().tolist() == [3, 3, 3, 2, 2]


def interleaved():
    outcome = {"done": torch.zeros(4, 1, dtype=torch.bool)}
    return TensorDict(traj_ids=torch.tensor([5, 6, 5, 5]), x=torch.arange(1, 5), next=outcome, batch_size=[4])


def test_a_trajectory_goes_on_where_its_id_comes_up_again():
    assert split_trajectories(interleaved())["x"].tolist() == [[1, 3, 4], [2, 0, 0]]


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize("layout", [True, torch.jagged])
def test_trajectories_as_nested_tensors(layout):
    rows = split_trajectories(interleaved(), as_nested=layout)
    assert [row.tolist() for row in rows["x"].unbind()] == [[1, 3, 4], [2]]
