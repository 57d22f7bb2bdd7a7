"""A storage's `max_size`, `ndim` and `device` are plain attributes, which a subclass may treat as such."""

import copy

import pytest
import torch

from rlcore.data import LazyTensorStorage, ReplayBuffer


class Early(LazyTensorStorage):
    def __init__(self, size, ndim):
        self.max_size, self.ndim, self.device = size, ndim, "cpu"
        super().__init__(self.max_size, ndim=self.ndim, device=self.device)


class Late(LazyTensorStorage):
    def __init__(self, size, ndim):
        super().__init__(1)
        self.max_size, self.ndim = size, ndim


class Declared(LazyTensorStorage):
    max_size, ndim, device = 0, 0, None

    def __init__(self, size, ndim):
        super().__init__(size, ndim=ndim)


class Computed(LazyTensorStorage):
    ndim = property(lambda self: self.dimensions, lambda self, value: None)

    def __init__(self, size, ndim):
        self.dimensions = ndim
        super().__init__(size)


@pytest.mark.parametrize("kind", [Early, Late, Declared, Computed])
def test_settings_hold_however_a_subclass_sets_them(kind):
    buffer = ReplayBuffer(storage=kind(7, 2))
    buffer.extend(torch.arange(12).view(2, 6))

    for each in (buffer, copy.deepcopy(buffer)):
        assert (each.storage.max_size, each.storage.ndim, len(each)) == (8, 2, 8)
        assert each[:].tolist() == [[4, 5, 2, 3], [10, 11, 8, 9]]
        assert vars(each.storage)["max_size"] == 8


def test_a_device_that_is_set_later_gets_the_rows(device):
    storage = LazyTensorStorage(4)
    buffer = ReplayBuffer(storage=storage)
    storage.device = device
    buffer.extend(torch.zeros(2))
    assert buffer.sample(1).device.type == device.type


def test_indexing_goes_by_a_subclasss_length():
    class Lagging(LazyTensorStorage):
        def __len__(self):
            return max(super().__len__() - 1, 0)

    buffer = ReplayBuffer(storage=Lagging(9))
    buffer.extend(torch.arange(4))
    assert buffer[:].tolist() == [0, 1, 2]
