"""Further parts of a training script agree with TorchRL's: n-step returns, buffers in collectors, and logs."""

import importlib

import pytest
import torch
from tensordict import TensorDict
from torch.testing import assert_close

from rlcore.collectors.utils import split_trajectories

from ..rlcore.support import assert_same, seeded
from .examples import library, pendulum

LIBRARIES = [library("rlcore"), library("torchrl")]
MASK = torch.tensor([True, True, False, True, True])


def episodes(lib, steps=11):
    return seeded(lib.SerialEnv(2, lambda: lib.GymEnv("CartPole-v1"))).rollout(steps, break_when_any_done=False)


@pytest.mark.parametrize("steps", [1, 3, 20])
@pytest.mark.parametrize("padded", [False, True])
def test_multi_step(steps, padded):
    data = episodes(LIBRARIES[0], 40)
    if padded:
        data = split_trajectories(data[0].clone(), prefix="collector")
    assert_close(*(dict(lib.MultiStep(0.9, steps)(data.clone()).items(True, True)) for lib in LIBRARIES))


@pytest.mark.parametrize("extend_buffer", [True, False])
def test_a_collector_fills_a_buffer(extend_buffer):
    buffers = [lib.ReplayBuffer(storage=lib.LazyTensorStorage(20)) for lib in LIBRARIES]
    for lib, buffer in zip(LIBRARIES, buffers, strict=True):
        options = {"replay_buffer": buffer, "extend_buffer": extend_buffer}
        assert list(lib.Collector(seeded(pendulum(lib)), frames_per_batch=4, total_frames=8, **options)) == [None] * 2
    assert_same(*(buffer[:].rename(None) for buffer in buffers))
    assert_same(*(buffer.storage[2:5].rename(None) for buffer in buffers))


@pytest.mark.parametrize("layout", ["padded", "cat"])
@pytest.mark.parametrize("workers", [0, 3])
def test_whole_trajectories(layout, workers):
    found = []
    for lib in LIBRARIES:
        env = (
            lib.SerialEnv(workers, lambda lib=lib: lib.GymEnv("CartPole-v1")) if workers else lib.GymEnv("CartPole-v1")
        )
        options = {"frames_per_batch": 30, "total_frames": 240, "trajs_per_batch": 3, "traj_format": layout}
        found.append(list(lib.Collector(seeded(env), **options)))
    assert len(found[0]) > 1
    for ours, theirs in zip(*found, strict=True):
        assert_same(ours.rename(None), theirs.rename(None))


def test_a_recurrent_policy_over_a_batch_whose_members_hold_its_state():
    found = []
    for lib in LIBRARIES:
        torch.manual_seed(0)
        gru = lib.GRUModule(input_size=3, hidden_size=1, in_key="observation", out_key="action")

        def make(lib=lib, gru=gru):
            return lib.TransformedEnv(pendulum(lib), lib.Compose(lib.InitTracker(), gru.make_tensordict_primer()))

        with torch.no_grad():
            found.append(dict(seeded(lib.SerialEnv(2, make)).rollout(5, gru).items(True, True)))
    assert_close(*found)


def test_csv_logs_and_videos(tmp_path):
    found = []
    for lib in LIBRARIES:
        record = importlib.import_module(f"{lib.name}.record")
        logger = record.CSVLogger("run", tmp_path / lib.name)
        logger.log_scalar("a/b", 1)
        logger.log_metrics({"a/b": torch.tensor(2.5), "c": 3}, step=7)
        logger.log_scalar("a/b", 4)
        logger.log_hparams({"lr": 0.1, "env": "x"})
        recorder = record.VideoRecorder(logger, "video", center_crop=151)
        seeded(lib.TransformedEnv(lib.GymEnv("ALE/Pong-v5"), recorder)).rollout(5)
        recorder.dump()
        logger.close()
        files = {path.relative_to(tmp_path / lib.name): path for path in (tmp_path / lib.name).rglob("*.*")}
        found.append(
            {
                name: torch.load(path).tolist() if path.suffix == ".pt" else path.read_text()
                for name, path in files.items()
            }
        )
    assert len(found[0]) == 4
    assert found[0] == found[1]


@pytest.mark.parametrize("reduction", ["sum", "max", "min", "mean", "median"])
def test_the_best_rows_are_kept(reduction):
    data, found = TensorDict(score=torch.randn(30, 3, generator=torch.Generator().manual_seed(0)), batch_size=[30]), []
    for lib in LIBRARIES:
        writer = lib.TensorDictMaxValueWriter("score", reduction)
        buffer = lib.TensorDictReplayBuffer(storage=lib.LazyTensorStorage(8), writer=writer)
        index = [buffer.extend(part.clone()) for part in data[:25].split(5)]
        found.append((index, [buffer.add(row.clone()) is None for row in data[25:]], buffer["score"]))
    assert_close(*found)


@pytest.mark.parametrize("layout", [True, torch.jagged])
def test_nested_trajectories(layout):
    data, found = episodes(LIBRARIES[0], 40), []
    for lib in LIBRARIES:
        rows = importlib.import_module(f"{lib.name}.collectors.utils").split_trajectories(
            data[0].clone(), as_nested=layout
        )
        found.append({key: value.unbind() for key, value in rows.exclude("traj_ids").items(True, True)})
    assert_close(*found)


@pytest.mark.parametrize(
    "make",
    [
        lambda lib: lib.MultiCategorical([2, 5, 3]),
        lambda lib: lib.MultiOneHot([2, 5, 3]),
        lambda lib: lib.Categorical(5, (2,), mask=MASK),
        lambda lib: lib.OneHot(5, mask=MASK),
        lambda lib: lib.MultiCategorical([2, 3], mask=MASK),
        lambda lib: lib.MultiOneHot([2, 3], mask=MASK),
        lambda lib: torch.stack([lib.Bounded(0, 1, (3,))] * 2, 1),
        lambda lib: torch.stack([lib.Composite(a=lib.OneHot(3), b=None)] * 2),
    ],
)
def test_further_specs(make):
    drawn = []
    for lib in LIBRARIES:
        torch.manual_seed(0)
        drawn.append(TensorDict(value=make(lib).rand([4])))
    assert_same(*drawn)


def test_stacks_of_unlike_specs():
    drawn = []
    for lib in LIBRARIES:
        torch.manual_seed(0)
        members = [lib.Composite({"choice": lib.Categorical(n), f"own{n}": lib.OneHot(n)}) for n in (20, 90)]
        stacked = torch.stack(members)
        drawn.append([stacked["choice"].rand().unbind(), *map(dict, stacked.rand().unbind(0))])
    assert_close(*drawn)
