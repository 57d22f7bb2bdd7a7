import pytest
import torch
from tensordict import TensorDict

from rlcore.data import (
    ImmutableDatasetWriter,
    LazyTensorStorage,
    ListStorage,
    ReplayBuffer,
    RoundRobinWriter,
    TensorDictMaxValueWriter,
    TensorDictPrioritizedReplayBuffer,
    TensorDictReplayBuffer,
)


def ranked(*values):
    return TensorDict(score=torch.tensor(values, dtype=torch.float32), batch_size=[len(values)])


def best_three(kind=TensorDictReplayBuffer, **options):
    return kind(storage=LazyTensorStorage(3), writer=TensorDictMaxValueWriter("score"), **options)


def test_the_best_rows_are_kept():
    buffer = best_three()
    assert buffer.extend(ranked(5, 1, 7, 0, 6)).tolist() == [0, -1, 2, -1, 1]
    assert buffer.add(ranked(2)[0]) is None
    assert buffer.add(ranked(9)[0]) == 0
    assert buffer["score"].tolist() == [9, 6, 7]


def test_ranks_survive_a_state_and_an_edit():
    saved, buffer = best_three(), best_three()
    saved.extend(ranked(5, 1, 7))
    buffer.load_state_dict(saved.state_dict())
    assert buffer.add(ranked(2)[0]) == 1
    buffer[2] = ranked(0)[0]
    assert buffer.add(ranked(1)[0]) == 2


def test_a_nan_rank_changes_nothing():
    buffer = best_three()
    with pytest.raises(ValueError, match="NaN"):
        buffer.extend(ranked(1, float("nan")))
    assert len(buffer) == 0


def test_priorities_go_with_the_rows_that_were_kept():
    buffer = best_three(TensorDictPrioritizedReplayBuffer, alpha=1, beta=1, eps=0)
    buffer.extend(ranked(5, 1, 7, 6).set("td_error", torch.tensor([0.0, 9, 0, 1])))
    assert buffer.sample(20)["score"].unique().tolist() == [6]


def test_an_overridden_writer_is_called():
    class Doubling(RoundRobinWriter):
        def extend(self, data):
            return super().extend(data * 2)

    buffer = ReplayBuffer(storage=LazyTensorStorage(3), writer=Doubling())
    assert buffer.extend(torch.arange(4)).tolist() == [0, 1, 2, 0]
    assert buffer.add(torch.tensor(9)) == 1
    assert (buffer[:].tolist(), buffer.writer._cursor, buffer.write_count) == ([6, 9, 4], 2, 5)


def test_an_immutable_buffer_refuses_writes():
    with pytest.raises(RuntimeError, match="no writes"):
        ReplayBuffer(writer=ImmutableDatasetWriter()).add(torch.ones(1))


def test_a_storage_is_read_and_written_by_index():
    storage = LazyTensorStorage(5)
    storage.set(range(2), torch.tensor([1, 2]))
    storage[[3, 0, 2]] = torch.tensor([7, 8, 9])
    assert [int(row) for row in storage] == [8, 2, 9, 7]
    assert storage.get(slice(1, 3)).tolist() == [2, 9]


@pytest.mark.parametrize("index", [[2], [1, 1], [1, 2, 3]])
def test_a_storage_takes_no_gap_and_no_row_past_its_size(index):
    storage = ListStorage(3)
    storage[0] = "first"
    with pytest.raises(IndexError, match="gap"):
        storage[index] = ["more"] * len(index)
    assert storage[:] == ["first"]


def test_a_buffers_transforms_can_be_inserted_and_inverted():
    buffer = ReplayBuffer(storage=LazyTensorStorage(3), transform=lambda rows: rows + 1)
    buffer.insert_transform(0, lambda rows: rows * 2).append_transform(torch.neg, invert=True)
    buffer.extend(torch.tensor([3]))
    assert (buffer.storage[:].tolist(), buffer[:].tolist()) == ([-3], [-5])


def test_a_storages_own_get_and_set_are_called():
    class Halves(LazyTensorStorage):
        def set(self, cursor, data):
            super().set(cursor, data.half())

        def get(self, index):
            return super().get(index).double()

    buffer = ReplayBuffer(storage=Halves(3))
    buffer.extend(torch.tensor([1.0, 2]))
    assert buffer.extend(torch.tensor([3.0, 4])).tolist() == [2, 0]
    assert buffer.add(torch.tensor(2049.0)) == 1
    assert buffer[:].tolist() == [4, 2048, 3]
    assert buffer.sample(2).dtype == torch.float64
