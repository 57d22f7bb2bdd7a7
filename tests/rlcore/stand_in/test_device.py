"""A device other than the CPU must refuse what a GPU does, or the device tests would prove nothing on it."""

import pytest
import torch


def test_the_device_computes_and_keeps_its_tensors_apart_from_the_cpus(device):
    if device.type == "cpu":
        pytest.skip("it needs another device than the CPU")
    value = torch.ones(2, device=device)
    assert (value + torch.tensor(2)).tolist() == [3, 3]
    with pytest.raises(RuntimeError, match="same device"):
        value + torch.ones(2)
    with pytest.raises(TypeError, match="numpy"):
        value.numpy()
