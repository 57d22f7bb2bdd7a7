"""Rows of a few kilobytes in a large storage are copied by a loop of our own, which must agree with indexing."""

import numpy as np
import pytest
import torch

from rlcore.data import LazyMemmapStorage, LazyTensorStorage, ListStorage, ReplayBuffer
from rlcore.data.replay_buffers._gather import gather

FORMS = [((3, 32, 32), torch.uint8), ((1031,), torch.bool), ((7, 61), torch.float32), ((1023,), torch.complex128)]


@pytest.mark.parametrize("storage", [LazyTensorStorage, LazyMemmapStorage, ListStorage])
@pytest.mark.parametrize(("shape", "dtype"), FORMS)
def test_reads_agree_with_indexing(storage, shape, dtype):
    torch.manual_seed(0)
    count = 5_000_000 // (torch.Size(shape).numel() * dtype.itemsize)
    rows = torch.randint(2 if dtype is torch.bool else 256, (count, *shape), dtype=torch.uint8).to(dtype)
    buffer = ReplayBuffer(storage=storage(count))
    for part in rows.chunk(3):
        buffer.extend(part)

    for size in (1, 2, 300):
        batch, info = buffer.sample(size, return_info=True)
        torch.testing.assert_close(batch, rows[info["index"]], rtol=0, atol=0)
        batch.zero_()
    for index in (0, -1, slice(0), slice(5, None, 97), torch.tensor([[0, count - 1], [3, 3]])):
        torch.testing.assert_close(buffer[index], rows[index], rtol=0, atol=0)
    assert buffer.storage._ring.columns[0]._bytes is not None


@pytest.mark.parametrize("row", [4, -5, 2**62])
def test_the_loop_reads_nothing_outside_its_source(row):
    with pytest.raises(IndexError):
        gather(np.zeros((4, 4096), np.uint8), np.array([0, row]), np.empty((2, 4096), np.uint8))
