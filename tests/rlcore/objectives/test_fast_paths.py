"""Calling networks directly gives what calling them as they are gives, and is done only where that is certain."""

from contextlib import nullcontext
from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tensordict.nn import AddStateIndependentNormalScale, TensorDictModule, TensorDictSequential, set_skip_existing
from torch import nn
from torch.testing import assert_close

from rlcore._private_api import tensordicts
from rlcore.modules import MLP, ConvNet, IndependentNormal, ProbabilisticActor
from rlcore.objectives._networks.plan import Planner

from .support import ENSEMBLES, HIDDEN, LOSSES, batch, drift, make, networks, outcome

LAYERS = {
    "tanh": nn.Tanh,
    "relu": nn.ReLU,
    "gelu": nn.GELU,
    "identity": nn.Identity,
    "norm": lambda: nn.LayerNorm(HIDDEN),
    "bare norm": lambda: nn.LayerNorm(HIDDEN, elementwise_affine=False),
    "no bias": lambda: nn.Linear(HIDDEN, HIDDEN, bias=False),
    "in place": lambda: nn.Sequential(nn.Linear(HIDDEN, HIDDEN), nn.ELU(inplace=True)),
}


def plainly():
    return mock.patch.object(Planner, "plan", return_value=None)


def direct_networks(loss):
    call = loss._batch(batch("SACLoss"))
    return {name for name in loss._members if call.network(name).steps is not None}


def assert_paths_agree(loss, data):
    assert direct_networks(loss) == set(loss._members)
    direct = outcome(loss, data)
    with plainly():
        assert_close(direct, outcome(loss, data), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", LOSSES)
@settings(max_examples=4)
@given(
    layers=st.lists(st.sampled_from(sorted(LAYERS)), max_size=3),
    shape=st.lists(st.integers(1, 3), max_size=3),
    shared=st.booleans(),
    looped=st.booleans(),
    seed=st.integers(0, 100),
)
def test_both_paths_agree(name, layers, shape, shared, looped, seed):
    torch.manual_seed(seed)
    nets = networks(shared=shared, layers=lambda: [LAYERS[each]() for each in layers])
    loss = drift(make(name, nets=nets, **{"deactivate_vmap": looped} if name in ENSEMBLES else {}))
    assert_paths_agree(loss, batch(name, shape, seed))


def test_both_paths_agree_on_images_and_a_learned_scale():
    torch.manual_seed(0)
    nets, trunk = networks(), TensorDictModule(ConvNet(1, num_cells=[2]), ["pixels"], ["hidden"])
    head = TensorDictModule(nn.Sequential(MLP(8, 3), AddStateIndependentNormalScale(3)), ["hidden"], ["loc", "scale"])
    body = TensorDictSequential(trunk, head)
    nets.stochastic = ProbabilisticActor(body, ["loc", "scale"], distribution_class=IndependentNormal)
    nets.value = TensorDictSequential(trunk, TensorDictModule(MLP(8, 1), ["hidden"], ["state_value"]))

    assert_paths_agree(make("A2CLoss", nets=nets), batch("A2CLoss", (2, 3)).set("pixels", torch.rand(2, 3, 1, 4, 4)))


def test_both_paths_agree_on_second_derivatives_through_a_shared_trunk():
    loss = make("ReinforceLoss", nets=networks(shared=True))

    def curvature():
        parameters = list(loss.parameters())
        slopes = torch.autograd.grad(sum(loss(batch("A2CLoss")).values()), parameters, create_graph=True)
        return torch.autograd.grad(sum(slope.square().sum() for slope in slopes), parameters)

    direct = curvature()
    with plainly():
        assert_close(direct, curvature())


@pytest.mark.parametrize("name", ["DDPGLoss", "IQLLoss", "ReinforceLoss"])
def test_an_optimiser_may_step_between_two_passes_through_a_shared_trunk(name):
    weights = []
    for context in (nullcontext(), plainly()):
        torch.manual_seed(0)
        loss = make(name, nets=networks(shared=True))
        optimizer = torch.optim.SGD(loss.parameters(), lr=0.1)
        with context:
            for term in loss(batch(name)).select("loss_actor", "loss_value").values(sort=True):
                optimizer.zero_grad()
                term.backward()
                optimizer.step()
        weights.append(list(loss.parameters()))

    assert_close(*weights)


@pytest.mark.parametrize(("name", "expected"), [("ClipPPOLoss", [1, 2]), ("SACLoss", [4, 5]), ("IQLLoss", [4, 7])])
def test_a_trunk_runs_once_for_each_input_and_set_of_weights(name, expected):
    loss, passes = make(name, nets=networks(shared=True, layers=lambda: [nn.SELU()])), []
    for context in (nullcontext(), plainly()):
        with context, mock.patch.object(nn.functional, "selu", wraps=nn.functional.selu) as selu:
            loss(batch(name))
        passes.append(selu.call_count)

    assert passes == expected


class Subclass(nn.Tanh):
    pass


@pytest.mark.parametrize(
    "layers",
    [
        lambda: [nn.Dropout()],
        lambda: [nn.BatchNorm1d(HIDDEN)],
        lambda: [Subclass()],
        lambda: [nn.Identity(), nn.ReLU(inplace=True)],
        lambda: [nn.utils.parametrizations.weight_norm(nn.Linear(HIDDEN, HIDDEN))],
    ],
    ids=["dropout", "batch norm", "subclass", "in place", "parametrized"],
)
@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_other_layers_take_the_plain_path(layers):
    loss = make("SACLoss", nets=networks(layers=layers))

    assert not direct_networks(loss)
    assert all(each.isfinite().all() for each in outcome(loss, batch("SACLoss")).values())


def test_each_pass_updates_batch_norm_and_each_member_has_its_own():
    nets = networks(shared=True, layers=lambda: [nn.BatchNorm1d(HIDDEN)])
    norm = nets.value[0].module[1]
    make("A2CLoss", nets=nets)(batch("A2CLoss"))
    assert norm.num_batches_tracked == 2

    loss = make("SACLoss", nets=nets)
    loss(batch("SACLoss"))
    assert not torch.equal(*loss.qvalue_network_params["module", "0", "module", "1", "running_mean"])


def zeroed(module, inputs, output):
    return output * 0


CHANGES = {
    "hook": lambda value, patch: value[1].module[2].register_forward_hook(zeroed),
    "hook on the chain": lambda value, patch: value[1].module.register_forward_hook(zeroed),
    "hook on the wrapper": lambda value, patch: value.register_forward_hook(
        lambda module, inputs, data: data.set("state_value", data["state_value"] * 0)
    ),
    "patched method": lambda value, patch: setattr(value[1].module, "forward", lambda x: x[..., :1] * 0),
    "patched class": lambda value, patch: patch.setattr(TensorDictModule, "forward", _zeroing_forward),
    "new layer": lambda value, patch: value[1].module.append(nn.Dropout(1.0)),
    "other method": lambda value, patch: (
        vars(value[1]).update(method="zero") or vars(value[1].module).update(zero=lambda x: x[..., :1] * 0)
    ),
}


def _zeroing_forward(module, data, stock=TensorDictModule.forward):
    data = stock(module, data)
    return data.set("state_value", data["state_value"] * 0) if "state_value" in module.out_keys else data


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_after_the_first_call_is_honoured(change, monkeypatch):
    nets, data = networks(), batch("A2CLoss")
    loss = make("A2CLoss", nets=nets, loss_critic_type="l2")
    loss(data)
    assert "critic_network" in direct_networks(loss)
    CHANGES[change](nets.value, monkeypatch)

    assert_close(loss(data)["loss_critic"], data["value_target"].square().mean())


def test_settings_of_the_whole_process_are_honoured(monkeypatch):
    loss = make("SACLoss")
    with nn.modules.module.register_module_forward_hook(lambda *_: None):
        assert not direct_networks(loss)
    with set_skip_existing(True):
        assert not direct_networks(loss)
    assert direct_networks(loss)
    monkeypatch.setattr(tensordicts, "USE_PRIVATE", False)
    assert not direct_networks(make("SACLoss"))
