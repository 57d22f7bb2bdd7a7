import copy
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from tensordict import LazyStackedTensorDict, TensorDict

from rlcore.collectors import Collector
from rlcore.data import (
    LazyMemmapStorage,
    LazyTensorStorage,
    ListStorage,
    PrioritizedSampler,
    RandomSampler,
    ReplayBuffer,
    SamplerWithoutReplacement,
    SliceSampler,
    TensorDictPrioritizedReplayBuffer,
    TensorDictReplayBuffer,
)
from rlcore.envs import DoubleToFloat, GymEnv, SerialEnv

from .support import STORAGES, ids, rows, seeded, weights

each_storage = pytest.mark.parametrize("storage", STORAGES)
each_copy = pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda buffer: pickle.loads(pickle.dumps(buffer))])


@each_storage
def test_nested_containers_come_back_in_their_form(storage):
    buffer = ReplayBuffer(storage=storage(5))
    buffer.extend({"a": torch.arange(2), "b": (np.ones((2, 3)), [torch.zeros(2, dtype=torch.bfloat16)])})
    buffer.add({"b": (np.full(3, 7.0)[::-1], [torch.tensor(1, dtype=torch.bfloat16)]), "a": 9})

    ones = torch.ones(2, 3, dtype=torch.float64)
    expected = {"a": torch.tensor([9, 0]), "b": (ones * torch.tensor([[7], [1]]), [torch.tensor([1, 0]).bfloat16()])}
    torch.testing.assert_close(buffer[[2, 0]], expected)


@each_storage
def test_indexing(storage, tensordict_api):
    buffer = TensorDictReplayBuffer(storage=storage(10))
    buffer.extend(rows(10, 15))

    assert (ids(buffer[0]), ids(buffer[-1]), buffer[-1]["index"]) == (10, 14, 4)
    assert (ids(buffer[1:99:2]), ids(buffer[3:1])) == ([11, 13], [])
    assert ids(buffer[np.array([[0], [-2]])]) == [[10], [13]]
    assert ids(buffer[buffer["id"] > 12]) == [13, 14]
    assert buffer["next", "observation"].shape == (5, 3)
    buffer[1:3] = rows(0, 2)
    assert ids(buffer[:]) == [10, 0, 1, 13, 14]
    buffer["id"] = torch.arange(5)
    assert buffer[4]["id"] == 4
    for index in (5, -6, [0, 7], 1.5):
        with pytest.raises(IndexError):
            buffer[index]
    with pytest.raises(KeyError, match="no entry 'other'"):
        buffer["other"]


BAD_ROWS = {
    "the extra key 'other'": lambda data: data.set("other", data["id"]),
    "'next' has no key 'observation'": lambda data: data.del_(("next", "observation")),
    r"'observation'\) has the shape": lambda data: data.set(("next", "observation"), torch.ones(4, 1)),
    "'id' has the dtype torch.float32": lambda data: data.set("id", torch.ones(4)),
    "'next' has the type Tensor": lambda data: data.exclude("next").set("next", torch.ones(4)),
}


@each_storage
@pytest.mark.parametrize("message", BAD_ROWS)
def test_an_unlike_row_is_refused_and_nothing_changes(storage, message):
    buffer = TensorDictPrioritizedReplayBuffer(alpha=1, beta=1, storage=storage(3), generator=seeded())
    buffer.update_priority(buffer.extend(rows(0, 3)), [1, 2, 4])
    bad = BAD_ROWS[message](rows(5, 9))

    for write, data in [(buffer.extend, bad), (buffer.add, bad[0]), (buffer.extend, [rows(3, 4)[0], bad[0]])]:
        with pytest.raises(ValueError, match=message):
            write(data)
    with pytest.raises(ValueError, match=message):
        buffer[0] = bad[0]

    assert (ids(buffer[:]), weights(buffer)) == ([0, 1, 2], {0: 1, 1: 0.5, 2: 0.25})
    assert buffer.add(rows(3, 4)[0]) == 0


def test_a_refused_first_write_fixes_no_form():
    buffer = ReplayBuffer(storage=LazyTensorStorage(5))
    with pytest.raises(ValueError, match=r"'b' has the shape \[2\]"):
        buffer.extend({"a": torch.ones(3), "b": torch.ones(2)})
    with pytest.raises(ValueError, match="Use add"):
        buffer.extend(torch.tensor(1))
    with pytest.raises(TypeError, match="ListStorage"):
        buffer.add("text")
    assert buffer.extend(torch.ones(2)).tolist() == [0, 1]


@each_storage
def test_sampling_needs_rows_and_a_batch_size(storage):
    buffer = ReplayBuffer(storage=storage(5))
    with pytest.raises(RuntimeError, match="empty buffer"):
        buffer.sample(1)
    buffer.add(torch.ones(2))
    with pytest.raises(RuntimeError, match="no batch size"):
        buffer.sample()
    with pytest.raises(ValueError, match="batch_size is 0"):
        buffer.sample(0)
    assert buffer.sample(3).shape == (3, 2)


def test_a_list_storage_with_a_collate_fn_holds_anything():
    buffer = ReplayBuffer(storage=ListStorage(3), collate_fn=list)
    buffer.extend(["dropped", {"a": None}, (1, 2), "text"])
    assert buffer[:] == ["text", {"a": None}, (1, 2)]


def test_rows_of_unlike_lengths_are_collated_and_labelled():
    buffer = TensorDictReplayBuffer(storage=ListStorage(), collate_fn=LazyStackedTensorDict.lazy_stack)
    for length in (2, 3):
        buffer.add(TensorDict(steps=torch.ones(length)))
    batch = buffer.sample(20)
    buffer.sample(20)
    assert [len(row["steps"]) - 2 for row in batch] == batch["index"].tolist()


@each_storage
def test_text_entries_and_dimension_names_are_kept(storage):
    buffer = TensorDictReplayBuffer(storage=storage(4))
    for text in ("left", "right"):
        buffer.add(TensorDict({"x": torch.ones(3), "text": text}, [3], names=["time"]))
    batch = buffer[[1, 0]]
    assert (batch.names, batch["index"].tolist()) == ([None, "time"], [[1] * 3, [0] * 3])
    assert (batch[0, 0]["text"], batch[1, 2]["text"]) == ("right", "left")


def test_a_collectors_batches_go_straight_in():
    collector = Collector(SerialEnv(2, lambda: GymEnv("CartPole-v1")), frames_per_batch=80, total_frames=240)
    buffer = TensorDictReplayBuffer(storage=LazyTensorStorage(200, ndim=2), sampler=SliceSampler(slice_len=4))
    for batch in collector:
        buffer.extend(batch)
    collector.shutdown()

    assert (len(buffer), buffer[:].shape) == (200, (2, 100))
    assert torch.equal(buffer[:, 19]["observation"], batch["observation"][:, -1])
    slices = buffer.sample(400).reshape(100, 4)
    assert torch.equal(slices["observation"][:, 1:], slices["next", "observation"][:, :-1])
    with pytest.raises(ValueError, match=r"shape \[1, 40\], where the buffer's rows call for \[2, 40\]"):
        buffer.extend(batch[:1])


def test_no_graph_or_mode_sticks_to_the_rows():
    buffer = ReplayBuffer(storage=LazyTensorStorage(4))
    with torch.inference_mode():
        buffer.add(torch.ones(2, dtype=torch.bfloat16))
    buffer.add(torch.ones(2, dtype=torch.bfloat16, requires_grad=True))
    assert not buffer[:].requires_grad


def test_a_transform_changes_samples_and_not_the_rows():
    buffer = TensorDictReplayBuffer(storage=LazyTensorStorage(4), transform=DoubleToFloat(in_keys=["x"]))
    buffer.extend(TensorDict(x=torch.ones(2, dtype=torch.float64), batch_size=[2]))
    assert buffer.sample(1)["x"].dtype == torch.float32
    assert ReplayBuffer(storage=buffer.storage).sample(1)["x"].dtype == torch.float64


def test_appended_transforms_read_in_order_and_write_in_reverse():
    def transform(on_read, on_write):
        on_read.inv = on_write
        return on_read

    buffer = ReplayBuffer(storage=LazyTensorStorage(4), transform=transform(lambda x: x + 1, lambda x: x - 1))
    buffer.append_transform(transform(lambda x: x * 2, lambda x: x / 2)).append_transform(torch.neg)
    buffer.add(torch.tensor(10.0))
    assert (ReplayBuffer(storage=buffer.storage)[0], buffer[0], buffer.sample(1)) == (4, -10, -10)


def test_a_sample_is_of_the_present_rows_whatever_prefetch_says():
    buffer = TensorDictReplayBuffer(storage=LazyTensorStorage(1), batch_size=torch.tensor(2), prefetch=10)
    for number in range(3):
        buffer.extend(rows(number, number + 1))
        assert ids(buffer.sample()) == [number, number]


@pytest.mark.parametrize("storage", [ListStorage, LazyTensorStorage])
def test_samples_are_on_the_storages_device(storage, device):
    buffer = TensorDictPrioritizedReplayBuffer(alpha=1, beta=1, storage=storage(5, device=device))
    buffer.extend(rows(0, 4))
    buffer.extend(rows(4, 8).to(device))
    buffer[0] = rows(0, 1)[0]
    batch = buffer.sample(3)
    assert {batch.device.type, *(leaf.device.type for leaf in batch.values(True, True))} == {device.type}


@each_copy
def test_a_copy_has_rows_of_its_own(duplicate):
    buffer = TensorDictPrioritizedReplayBuffer(alpha=1, beta=1, storage=LazyTensorStorage(3))
    buffer.update_priority(buffer.extend(rows(0, 2)), [1, 2])
    other = duplicate(buffer)
    other.extend(rows(2, 4))
    assert (ids(buffer[:]), ids(other[:])) == ([0, 1], [3, 1, 2])
    assert (weights(buffer), weights(other)) == ({0: 1, 1: 0.5}, {0: 1, 1: 1, 2: 1})


@each_copy
def test_a_copy_finds_slices_in_its_own_rows(duplicate):
    buffer = TensorDictReplayBuffer(storage=LazyTensorStorage(4), sampler=SliceSampler(slice_len=2))
    buffer.extend(rows(0, 4, episode=torch.tensor([0, 0, 1, 1])))
    buffer.sample(2)
    other = duplicate(buffer)
    other.extend(rows(4, 8, episode=torch.tensor([2, 3, 3, 4])))
    assert ids(other.sample(20)) == [5, 6] * 10


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_pickle_leaves_out_the_unused_room(dtype):
    buffer = ReplayBuffer(storage=LazyTensorStorage(100_000))
    buffer.add(torch.ones(2, dtype=dtype))
    assert len(pickle.dumps(buffer)) < 10_000


def unusual_rows():
    numbers = torch.arange(8).view(4, 2)
    dtypes = (torch.bool, torch.uint16, torch.float16, torch.bfloat16, torch.float8_e4m3fn, torch.complex64)
    data = {str(dtype): numbers.to(dtype) for dtype in dtypes}
    data |= {f"empty {dtype}": torch.ones(4, 0, dtype=dtype) for dtype in (torch.bool, torch.bfloat16)}
    return TensorDict(data, [4]).update({"conjugate": (1j * numbers).conj(), "scalar": numbers[:, 0].bfloat16()})


@each_storage
def test_unusual_leaves_survive_checkpoints_and_copies_made_in_inference_mode(storage, tmp_path):
    def contents(data):
        return {key: (leaf.dtype, leaf.shape, leaf.tolist()) for key, leaf in data.items()}

    data, buffers = unusual_rows(), [ReplayBuffer(storage=storage(3)) for _ in range(2)]
    with torch.inference_mode():
        buffers[0].extend(data[:2])
        buffers[0].dumps(tmp_path)
        buffers[1].loads(tmp_path)
        if storage is not LazyMemmapStorage:
            buffers += [copy.deepcopy(buffers[0]), pickle.loads(pickle.dumps(buffers[0]))]
    for buffer in buffers:
        buffer.extend(data[2:])
        assert contents(buffer[:]) == contents(data[[3, 1, 2]])


def test_reversed_arrays_serve_as_indices_and_priorities():
    buffer = TensorDictPrioritizedReplayBuffer(alpha=1, beta=1, storage=LazyTensorStorage(3))
    buffer.extend(rows(0, 3))
    backwards = np.arange(3)[::-1]
    buffer.update_priority(backwards, np.array([1.0, 2.0, 4.0])[::-1])
    assert (ids(buffer[backwards]), weights(buffer)) == ([2, 1, 0], {0: 1, 1: 0.5, 2: 0.25})


def test_a_scratch_folder_is_not_overwritten_unasked(tmp_path):
    def filled(value, **options):
        buffer = ReplayBuffer(storage=LazyMemmapStorage(3, scratch_dir=tmp_path, **options))
        buffer.add(torch.tensor(value))
        return buffer

    filled(0, auto_cleanup=True)
    assert not list(tmp_path.iterdir())
    first = filled(1)
    with pytest.raises(FileExistsError, match="existsok=True"):
        filled(2)
    assert (filled(3, existsok=True)[0], first[0]) == (3, 1)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: ReplayBuffer(shared=True).__getstate__(), NotImplementedError, "does not share a buffer"),
        (lambda: ReplayBuffer(transform="crop"), TypeError, "transform is 'crop'"),
        (lambda: ReplayBuffer(batchsize=2), TypeError, "no argument 'batchsize'"),
        (lambda: ReplayBuffer(storage=100), TypeError, "not one of rlcore's storages"),
        (lambda: ReplayBuffer().sample(1, wait=True), NotImplementedError, "wait"),
        (lambda: ReplayBuffer(sampler=PrioritizedSampler(10, 1, 1)), ValueError, "max_capacity is 10"),
        (lambda: TensorDictReplayBuffer().add(torch.ones(1)), TypeError, "Give a TensorDict"),
        (lambda: TensorDictPrioritizedReplayBuffer(alpha=-1, beta=1), ValueError, "alpha is -1"),
        (lambda: LazyTensorStorage(0.5), ValueError, "max_size is 0.5"),
        (lambda: LazyTensorStorage(1, consolidated=True), NotImplementedError, "consolidated"),
        (lambda: SliceSampler(num_slices=1, span=True), NotImplementedError, "span"),
        (lambda: SliceSampler(), TypeError, "num_slices or slice_len"),
    ],
)
def test_bad_and_unsupported_arguments_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make()


@pytest.mark.parametrize(
    "sampler",
    [RandomSampler, SamplerWithoutReplacement, lambda: PrioritizedSampler(64, 1, 1), lambda: SliceSampler(slice_len=4)],
)
def test_one_thread_writes_while_another_samples(sampler, request):
    interval = sys.getswitchinterval()
    request.addfinalizer(lambda: sys.setswitchinterval(interval))
    sys.setswitchinterval(1e-6)
    buffer = TensorDictReplayBuffer(storage=LazyTensorStorage(64), sampler=sampler, batch_size=32)
    batches = [rows(start, start + 24, episode=torch.zeros(24)) for start in range(0, 24 * 300, 24)]
    buffer.extend(batches[0])
    sampling = threading.Event()

    def write():
        sampling.wait(60)
        for batch in batches[1:]:
            buffer.extend(batch)

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        while not writer.done():
            batch = buffer.sample()
            sampling.set()
            assert [number % 64 for number in ids(batch)] == batch["index"].flatten().tolist()
            buffer.update_tensordict_priority(batch.set("td_error", torch.rand(len(batch))))
        writer.result()
    assert sorted(ids(buffer[:])) == list(range(24 * 300 - 64, 24 * 300))


@pytest.mark.parametrize("is_named", [True, False])
def test_weights_in_the_info_are_on_the_storages_device(device, is_named):
    storage = LazyTensorStorage(4, device=device if is_named else "auto")
    buffer = ReplayBuffer(storage=storage, sampler=PrioritizedSampler(4, 1, 1))
    buffer.extend(torch.ones(3, device=device))
    batch, info = buffer.sample(2, return_info=True)
    assert (batch * info["priority_weight"]).tolist() == [1, 1]
