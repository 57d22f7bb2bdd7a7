import contextlib
import json
import os
import resource
import signal
import warnings
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch
from tensordict import TensorDict, tensorclass

from rlcore.data import (
    LazyMemmapStorage,
    LazyTensorStorage,
    ReplayBuffer,
    SliceSampler,
    TensorDictPrioritizedReplayBuffer,
    TensorDictReplayBuffer,
)

from .support import STORAGES, ids, rows, seeded, weights


class Step(NamedTuple):
    observation: torch.Tensor
    note: str


@tensorclass
class Sample:
    observation: torch.Tensor


def prioritized(count=0, storage=LazyTensorStorage, size=5):
    buffer = TensorDictPrioritizedReplayBuffer(alpha=1, beta=1, eps=0, storage=storage(size), generator=seeded())
    buffer.extend(rows(0, count, td_error=torch.arange(count) + 1.0))
    return buffer


def loaded(folder, **options):
    buffer = prioritized(**options)
    buffer.loads(folder)
    return buffer


def rewrite_manifest(folder, **changes):
    with zipfile.ZipFile(folder / "buffer.zip") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["manifest.json"] = json.dumps(json.loads(members["manifest.json"]) | changes)
    with zipfile.ZipFile(folder / "buffer.zip", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@contextlib.contextmanager
def disk_of(size):
    """No file may grow past `size` bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("storage", STORAGES)
def test_rows_priorities_position_and_generator_return(storage, tmp_path):
    saved = prioritized(7, storage)
    saved.sampler.beta = 0.5
    saved.sample(3)
    saved.dumps(tmp_path / "new" / "folder")
    buffer = TensorDictPrioritizedReplayBuffer(alpha=0.1, beta=0.1, storage=storage(5))
    buffer.loads(str(tmp_path / "new" / "folder"))

    assert (ids(buffer[:]), buffer.write_count) == ([5, 6, 2, 3, 4], 7)
    assert ids(buffer.sample(50)) == ids(saved.sample(50))
    assert buffer.add(rows(7, 8, td_error=torch.ones(1))[0]) == 2
    assert weights(buffer) == pytest.approx({0: 6**-0.5, 1: 7**-0.5, 2: 1, 3: 4**-0.5, 4: 5**-0.5})
    assert ids(loaded(tmp_path / "new" / "folder")[:]) == [5, 6, 2, 3, 4]


def test_slices_of_env_and_time_data_resume_in_their_own_scratch_folder(tmp_path):
    storage = LazyMemmapStorage(13, ndim=2, scratch_dir=tmp_path)
    buffer = TensorDictReplayBuffer(storage=storage, sampler=SliceSampler(slice_len=2), generator=seeded())
    for start in (0, 12):
        buffer.extend(rows(start, start + 12, episode=torch.arange(12) // 3).reshape(2, 6))
        buffer.sample(2)
    buffer.dumps(tmp_path)
    expected = ids(buffer.sample(40))
    buffer.extend(buffer[:, :3])
    buffer.loads(tmp_path)
    assert ids(buffer.sample(40)) == expected


@pytest.mark.parametrize(
    ("row", "collate_fn"),
    [
        (Step(torch.ones(2, dtype=torch.bfloat16), "café\n"), None),
        ({1: torch.ones(0), "../a": [torch.tensor(True), torch.tensor(1j)]}, None),
        (Sample(torch.ones(2), batch_size=[]), None),
        (TensorDict({"text": "go", "x": torch.ones(2)}, [2], names=["time"]), None),
        ([None, b"\0", float("inf"), {2}, np.arange(2), np.float32(1), Step(torch.ones(1), "")], list),
        (TensorDict({"text": "go", "x": torch.ones(2)}, [2]), list),
    ],
)
def test_any_form_of_row_returns(row, collate_fn, tmp_path):
    saved, buffer = ReplayBuffer(collate_fn=collate_fn), ReplayBuffer(collate_fn=collate_fn)
    saved.add(row)
    saved.dumps(tmp_path)
    buffer.loads(tmp_path)
    buffer.add(row)
    assert type(buffer[0]) is type(row)
    assert repr(buffer[0]) == repr(buffer[1]) == repr(saved[0])


def test_what_needs_pickling_is_not_saved(tmp_path):
    buffer = ReplayBuffer()
    buffer.add(object())
    with pytest.raises(TypeError, match="without pickling"):
        buffer.dumps(tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("room", [0, 500, 20_000])
def test_a_full_disk_leaves_the_last_checkpoint(tmp_path, room):
    prioritized(3, size=1000).dumps(tmp_path)
    buffer = prioritized(1000, size=1000)
    with disk_of(room), pytest.raises(OSError, match=r"was not saved in .*earlier checkpoint there is whole"):
        buffer.dumps(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["buffer.zip"]
    assert ids(loaded(tmp_path, size=1000)[:]) == [0, 1, 2]


def test_a_full_disk_while_loading_leaves_the_buffer(tmp_path):
    prioritized(5).dumps(tmp_path)
    buffer = prioritized(2, LazyMemmapStorage)
    with disk_of(50), pytest.raises(OSError, match="too large"):
        buffer.loads(tmp_path)
    assert (ids(buffer[:]), weights(buffer)) == ([0, 1], {0: 1, 1: 0.5})


@pytest.mark.parametrize("after_bytes", [0, 500, 20_000])
def test_a_kill_leaves_the_last_checkpoint_and_the_next_save_tidies_up(tmp_path, after_bytes):
    prioritized(3, size=1000).dumps(tmp_path)
    buffer = prioritized(1000, size=1000)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        try:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # The kernel ends the process at that very byte.
            with disk_of(after_bytes):
                buffer.dumps(tmp_path)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGXFSZ

    assert ids(loaded(tmp_path, size=1000)[:]) == [0, 1, 2]
    buffer.dumps(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["buffer.zip"]


def test_damage_anywhere_is_refused_or_harmless(tmp_path):
    saved, file = prioritized(7), tmp_path / "buffer.zip"
    saved.dumps(tmp_path)
    whole, expected, refusals = file.read_bytes(), ids(saved.sample(30)), []
    places = [*range(0, len(whole) - 700, 97), *range(len(whole) - 700, len(whole), 3)]
    flipped = [whole[:place] + bytes([whole[place] ^ (1 << place % 8)]) + whole[place + 1 :] for place in places]
    buffer = prioritized(2)
    for content in [b"", whole[:100], whole[:-1], *flipped]:
        file.write_bytes(content)
        try:
            buffer.loads(tmp_path)
        except ValueError as error:
            refusals.append(str(error))
            assert ids(buffer[:]) == [0, 1]
        else:
            assert (ids(buffer[:]), ids(buffer.sample(30))) == ([5, 6, 2, 3, 4], expected)
            buffer = prioritized(2)
    assert all("is damaged (" in refusal for refusal in refusals)
    assert any("Bad CRC-32 for file 'columns/1'" in refusal for refusal in refusals)


def test_a_missing_newer_or_unlike_checkpoint_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no buffer\.zip"):
        loaded(tmp_path)
    prioritized(3).dumps(tmp_path)
    with pytest.raises(ValueError, match="max_size=5 and ndim=1, but this one has 6"):
        loaded(tmp_path, size=6)
    with pytest.raises(ValueError, match="holds priorities"):
        TensorDictReplayBuffer(storage=LazyTensorStorage(5)).loads(tmp_path)
    rewrite_manifest(tmp_path, written=4)
    with pytest.raises(ValueError, match="3 priorities for 4 rows"):
        loaded(tmp_path)
    rewrite_manifest(tmp_path, version=2)
    with pytest.raises(ValueError, match="format 2, which is newer than 1"):
        loaded(tmp_path)


def test_a_mapped_buffer_is_never_in_memory_whole(tmp_path, monkeypatch):
    statm, peak = Path("/proc/self/statm"), [0]
    if not statm.exists():
        pytest.skip("needs Linux's /proc")

    def resident():
        return int(statm.read_text().split()[1]) * resource.getpagesize()

    def checksum(*arguments, crc32=zipfile.crc32):
        peak[0] = max(peak[0], resident())
        return crc32(*arguments)

    megabytes = 160
    saved, buffer = (ReplayBuffer(storage=LazyMemmapStorage(megabytes)) for _ in range(2))
    saved.extend(torch.arange(megabytes, dtype=torch.uint8)[:, None].expand(-1, 1 << 20))
    saved.storage._ring.columns[0].release()
    monkeypatch.setattr(zipfile, "crc32", checksum)  # Every piece passes here, on its way out and in.
    before = resident()
    saved.dumps(tmp_path)
    buffer.loads(tmp_path)
    (tmp_path / "buffer.zip").unlink()

    assert peak[0]
    assert max(peak[0], resident()) - before < (megabytes << 20) / 3
    assert buffer[[0, 77, -1]][:, -1].tolist() == [0, 77, megabytes - 1]


def test_one_buffer_saves_and_loads_states_of_changing_layouts():
    relay = ReplayBuffer(storage=LazyTensorStorage(4))
    for values in (torch.ones(3), torch.ones(2), torch.ones(3, 2), torch.ones(3, 2, dtype=torch.int8)):
        source, last = ReplayBuffer(storage=LazyTensorStorage(4)), ReplayBuffer(storage=LazyTensorStorage(4))
        source.extend(values)
        relay.load_state_dict(source.state_dict())
        state = relay.state_dict()
        relay[:] = values * 2
        last.load_state_dict(state)
        torch.testing.assert_close(last[:], values)
