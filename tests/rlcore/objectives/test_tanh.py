"""The losses' own tanh is torch's, however it is differentiated or traced."""

import gc
import weakref

import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

from rlcore.objectives._networks import tanh as _tanh
from rlcore.objectives._networks.tanh import tanh_


@pytest.fixture(autouse=True)
def _the_loop_on_any_machine(monkeypatch):
    monkeypatch.setattr(_tanh, "_USES_LOOP", True)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def inputs(seed=0):
    return torch.randn(2, 128, 128, generator=torch.Generator().manual_seed(seed))


def twice_backward(function):
    value = inputs().requires_grad_()
    (first,) = torch.autograd.grad(function(value), value, inputs(1), create_graph=True)
    return first, *torch.autograd.grad(first, value, inputs(2))


def forward_mode(function):
    with torch.no_grad(), forward_ad.dual_level():
        return tuple(forward_ad.unpack_dual(function(forward_ad.make_dual(inputs(), inputs(1)))))


USES = {
    "twice backward": twice_backward,
    "through a view": lambda function: twice_backward(lambda value: function(value.mT).mT),
    "forward mode": forward_mode,
    "inference": lambda function: torch.inference_mode()(function)(inputs()),
    "vmap": lambda function: torch.vmap(function)(inputs()),
    "make_fx": lambda function: make_fx(function)(inputs())(inputs(1)),
    "bfloat16": lambda function: function(inputs().bfloat16()),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_it_agrees_with_torch(use):
    assert_close(use(lambda value: tanh_(value * 2)), use(lambda value: (value * 2).tanh()))


def test_every_magnitude_is_right_to_a_few_bits_and_at_most_one():
    special = torch.tensor([0, torch.inf, torch.nan])
    sizes = torch.cat([torch.logspace(-44, 38, 10_000), torch.linspace(0, 10, 1_000_000), special])
    values = torch.cat([sizes, -sizes])

    result = tanh_(values.clone())

    assert_close(result, values.double().tanh().float(), rtol=2.5e-7, atol=1e-44, equal_nan=True)
    assert not (result.abs() > 1).any()
    assert torch.equal(result[values.abs() >= 10], values[values.abs() >= 10].sign())


def test_an_unused_graph_is_freed_without_the_garbage_collector():
    gc.disable()
    try:
        result = tanh_(inputs().requires_grad_() * 2)
        assert "_Tanh" in result.grad_fn.name()
        watched = weakref.ref(result)
        del result
        assert watched() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("processor", "has_mkl", "expected"),
    [
        ({"cpu_name": "Intel Xeon 2.00GHz", "avx512_f": True}, True, True),
        ({"cpu_name": "Intel Xeon 2.00GHz", "avx512_f": True}, False, False),
        ({"cpu_name": "Intel Core i7-8700", "avx512_f": False}, True, False),
        ({"cpu_name": "AMD EPYC 9B14", "avx512_f": True}, True, False),
        ({}, False, False),
    ],
)
def test_torch_is_left_to_it_only_where_mkl_has_its_quick_version(monkeypatch, processor, has_mkl, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: processor)
    monkeypatch.setattr(torch.backends.mkl, "is_available", lambda: has_mkl)

    assert _tanh._torch_is_quicker() is expected
