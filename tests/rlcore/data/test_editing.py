"""Changing stored rows and a buffer's parts, and saving those parts alone."""

import pickle

import pytest
import torch
from tensordict import TensorDict

from rlcore.data import (
    LazyTensorStorage,
    ListStorage,
    PrioritizedSampler,
    ReplayBuffer,
    SamplerWithoutReplacement,
    SliceSampler,
    TensorDictMaxValueWriter,
    TensorDictReplayBuffer,
    TensorDictRoundRobinWriter,
)


def rows(*values):
    return TensorDict(
        x=torch.tensor(values), version=torch.ones(len(values), dtype=torch.int64), batch_size=len(values)
    )


def holding(*values, storage=LazyTensorStorage, **options):
    buffer = TensorDictReplayBuffer(storage=storage(4), **options)
    if values:
        buffer.extend(rows(*values))
    return buffer


def tracked(*values):
    return holding(*values, writer=TensorDictRoundRobinWriter(track_generations=True))


def test_an_update_passes_over_rows_that_were_replaced():
    buffer = tracked(0, 1, 2, 3)
    held = buffer.writer.generations_of(torch.arange(4))
    buffer.extend(rows(4))
    buffer[2] = rows(5)[0]
    result = buffer.update_if_present(index=torch.arange(4), generation=held, patch={"x": torch.full((4,), 9)})
    assert buffer["x"].tolist() == [4, 9, 5, 9]
    assert (result.updated_count, result.stale_count) == (2, 2)


def test_the_highest_version_wins():
    buffer = tracked(0, 1)
    result = buffer.update_if_present(
        index=torch.tensor([0, 0, 1]),
        generation=torch.zeros(3),
        patch={"x": torch.tensor([7, 8, 9])},
        version_key="version",
        version=torch.tensor([3, 2, 0]),
    )
    assert (buffer["x"].tolist(), buffer["version"].tolist()) == ([7, 1], [3, 1])
    assert result.version_rejected.tolist() == [False, True, True]


def test_a_bad_patch_changes_nothing():
    buffer = tracked(0, 1)
    with pytest.raises(ValueError, match="version"):
        buffer.update_if_present(index=[0], generation=[0], patch={"x": torch.tensor([5]), "version": torch.ones(1)})
    assert buffer["x"].tolist() == [0, 1]


def test_generations_are_saved(tmp_path):
    buffer, loaded = tracked(0, 1, 2, 3, 4), tracked()
    buffer.dumps(tmp_path)
    loaded.loads(tmp_path)
    for each in (loaded, pickle.loads(pickle.dumps(buffer))):
        sample = each.sample(20)
        assert sample["index_generation"].tolist() == (sample["index"] == 0).tolist()


def test_single_entries_can_be_replaced():
    buffer = holding(0, 1, 2).set_at_("x", torch.tensor([7]), [1]).update_({"version": torch.arange(3)})
    assert (buffer["x"].tolist(), buffer["version"].tolist()) == ([0, 7, 2], [0, 1, 2])


def test_replaced_objects_pass_through_the_inverse_transform():
    buffer = ReplayBuffer(storage=ListStorage(4), collate_fn=list).append_transform(str.upper, invert=True)
    buffer.extend(["a", "b", "c"])
    buffer[1], buffer[2:] = "x", ["y"]
    assert buffer[:] == ["A", "X", "Y"]


def test_the_sampler_and_the_storage_can_be_exchanged():
    buffer = holding(0, 1, batch_size=2)
    buffer.set_sampler(SamplerWithoutReplacement(shuffle=False))
    buffer.set_storage(holding(5, 6, 7).storage)
    assert [buffer.next()["x"].tolist(), buffer.next()["x"].tolist(), buffer.next()] == [[5, 6], [7], None]


def test_a_storage_and_a_sampler_can_be_saved_alone():
    old, new = (holding(*values, sampler=PrioritizedSampler(4, 1, 1, eps=0)) for values in ([5, 6, 7], []))
    old.update_priority([0, 1, 2], [0, 1, 0])
    new.storage.load_state_dict(old.storage.state_dict())
    new.sampler.load_state_dict(old.sampler.state_dict())
    assert new.sample(8)["x"].tolist() == [6] * 8


def test_a_storage_that_extends_its_state_keeps_the_priorities():
    class Noted(LazyTensorStorage):
        def state_dict(self):
            return super().state_dict() | {"note": "kept"}

        def load_state_dict(self, state_dict):
            super().load_state_dict(state_dict)
            self.note = state_dict["note"]

    old, new = (holding(*each, storage=Noted, sampler=PrioritizedSampler(4, 1, 1, eps=0)) for each in ([5, 6], []))
    old.update_priority([0, 1], [0, 1])
    new.load_state_dict(old.state_dict())
    assert (new.storage.note, new.sample(8)["x"].tolist()) == ("kept", [6] * 8)


def test_a_writers_own_choice_of_place_is_used():
    class OnlyEven(TensorDictMaxValueWriter):
        def get_insert_index(self, data):
            return None if data["x"] % 2 else super().get_insert_index(data)

    assert sorted(holding(*range(12), writer=OnlyEven("x"))["x"].tolist()) == [4, 6, 8, 10]


def test_short_slices_can_be_padded_and_the_samplers_keys_changed():
    buffer = holding(3, 3, sampler=SliceSampler(slice_len=3, traj_key="version", strict_length=False, pad_output=True))
    assert buffer.sample(3)["collector", "mask"].tolist() == [True, True, False]
    buffer["x"] = torch.tensor([3, 4])
    buffer.sampler.traj_key = "x"
    assert buffer.sample(3)["collector", "mask"].tolist() == [True, False, False]
