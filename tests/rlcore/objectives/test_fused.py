"""A fused loss gives the entries and gradients that torch gives, and is used only where that is certain."""

from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tensordict.nn import AddStateIndependentNormalScale, NormalParamExtractor, TensorDictModule
from torch import nn
from torch.testing import assert_close

from rlcore import modules, objectives
from rlcore.objectives._loss import Loss
from rlcore.objectives.value import TD0Estimator

from .support import ACTIONS, OBSERVATIONS, batch, drift, outcome

NAMES = ["ClipPPOLoss", "SACLoss", "DQNLoss"]
BOUNDS = {"unit": {}, "numbers": {"low": -2, "high": 3.0}, "tensors": {"low": -torch.arange(1.0, 4), "high": 1.5}}

bodies = st.fixed_dictionaries(
    {"num_cells": st.lists(st.integers(1, 6), max_size=3), "activation_class": st.sampled_from([nn.Tanh, nn.ReLU])}
)
distances, seeds, lengths = st.sampled_from(["l1", "l2", "smooth_l1"]), st.integers(0, 1000), st.integers(1, 9)
scales = st.fixed_dictionaries(
    {
        "is_learnt_apart": st.booleans(),
        "scale_mapping": st.sampled_from(["exp", "softplus", "biased_softplus_1.0", "biased_softplus_0.5_0.1"]),
        "scale_lb": st.sampled_from([1e-4, 0.9]),
    }
)


def in_torch():
    return mock.patch.object(Loss, "_fused", return_value=None)


def mlp(inputs, outputs, body=None):
    return modules.MLP(inputs, outputs, **body or {"num_cells": [5]})


def normal_actor(kind=modules.TanhNormal, options=None, body=None, is_learnt_apart=False, **scale):
    if is_learnt_apart:
        network = nn.Sequential(mlp(OBSERVATIONS, ACTIONS, body), AddStateIndependentNormalScale(ACTIONS, **scale))
    else:
        network = nn.Sequential(mlp(OBSERVATIONS, 2 * ACTIONS, body), NormalParamExtractor(**scale))
    module = TensorDictModule(network, ["observation"], ["loc", "scale"])
    return modules.ProbabilisticActor(module, ["loc", "scale"], distribution_class=kind, distribution_kwargs=options)


def stock(name, actor=None, body=None, critic_keys=("observation", "action"), **options):
    if name == "DQNLoss":
        space = options.pop("action_space", "one_hot")
        actor = modules.QValueActor(mlp(OBSERVATIONS, ACTIONS, body), action_space=space)
        return objectives.DQNLoss(actor, **options)
    if name == "SACLoss":
        critic = modules.ValueOperator(mlp(OBSERVATIONS + ACTIONS, 1, body), list(critic_keys))
        return objectives.SACLoss(actor or normal_actor(), critic, target_entropy=-2.0, **options)
    return objectives.ClipPPOLoss(actor or normal_actor(), modules.ValueOperator(mlp(OBSERVATIONS, 1, body)), **options)


def assert_paths_agree(loss, data):
    assert loss._fused(data) is not None
    fused, state = outcome(loss, data), torch.get_rng_state()
    with in_torch():
        plain = outcome(loss, data)
    assert list(fused) == list(plain)
    assert_close(fused, plain, rtol=1e-3, atol=1e-4)
    assert torch.equal(state, torch.get_rng_state())


@settings(max_examples=60)
@given(
    seed=seeds,
    length=lengths,
    body=bodies,
    scale=scales,
    kind=st.sampled_from(["normal", "one-hot", *BOUNDS]),
    options=st.fixed_dictionaries(
        {name: st.booleans() for name in ("entropy_bonus", "normalize_advantage", "log_explained_variance")}
        | {"loss_critic_type": distances, "clip_epsilon": st.sampled_from([0.1, 0.6]), "critic_coeff": st.just(0.7)}
    ),
)
def test_ppo_agrees(seed, length, body, scale, kind, options):
    torch.manual_seed(seed)
    data = batch("ClipPPOLoss", (length,), seed)
    if kind == "one-hot":
        logits = TensorDictModule(mlp(OBSERVATIONS, ACTIONS, body), ["observation"], ["logits"])
        actor = modules.ProbabilisticActor(logits, ["logits"], distribution_class=modules.OneHotCategorical)
        data["action"] = nn.functional.one_hot(data["action"].argmax(-1), ACTIONS)
    elif kind == "normal":
        actor = normal_actor(modules.IndependentNormal, None, body, **scale)
    else:
        actor = normal_actor(modules.TanhNormal, BOUNDS[kind], body, **scale)
    data["action_log_prob"] += actor.get_dist(data.copy()).log_prob(data["action"]).detach() + 2
    assert_paths_agree(drift(stock("ClipPPOLoss", actor, body, **options), seed), data)


@settings(max_examples=60)
@given(
    seed=seeds,
    length=lengths,
    body=bodies,
    scale=scales,
    bounds=st.sampled_from(sorted(BOUNDS)),
    keys=st.permutations(["observation", "action"]),
    options=st.fixed_dictionaries(
        {"loss_function": distances, "num_qvalue_nets": st.integers(1, 3), "alpha_init": st.just(0.3)},
        optional={"fixed_alpha": st.just(True), "delay_qvalue": st.just(False), "max_alpha": st.just(0.2)},
    ),
)
def test_sac_agrees(seed, length, body, scale, bounds, keys, options):
    torch.manual_seed(seed)
    loss = stock("SACLoss", normal_actor(modules.TanhNormal, BOUNDS[bounds], body, **scale), body, keys, **options)
    loss.make_value_estimator(gamma=0.9)
    assert_paths_agree(drift(loss, seed), batch("SACLoss", (length,), seed))


@settings(max_examples=40)
@given(
    seed=seeds,
    length=lengths,
    body=bodies,
    space=st.sampled_from(["one_hot", "categorical"]),
    targets=st.sampled_from([{}, {"double_dqn": True}, {"delay_value": False}]),
    distance=distances,
    has_terminated=st.booleans(),
)
def test_dqn_agrees(seed, length, body, space, targets, distance, has_terminated):
    torch.manual_seed(seed)
    loss = drift(stock("DQNLoss", None, body, action_space=space, loss_function=distance, **targets), seed)
    data = batch("DQNLoss", (length,), seed, space)
    assert_paths_agree(loss, data if has_terminated else data.exclude(("next", "terminated")))


@pytest.mark.parametrize("name", ["ClipPPOLoss", "SACLoss"])
def test_a_saturated_actor_and_actions_on_the_bounds_agree(name):
    torch.manual_seed(0)
    actor, data = normal_actor(), batch(name)
    actor.module[0].module[0][-1].bias.data += torch.tensor([30.0, -30, 0, 25, 0, 0])
    data["action"] = data["action"].sign()
    assert_paths_agree(stock(name, actor), data)


@pytest.mark.parametrize("name", NAMES)
def test_weighted_terms_and_second_derivatives_agree(name):
    loss = drift(stock(name))

    def derivatives():
        torch.manual_seed(0)
        parameters, terms = list(loss.parameters()), loss(batch(name)).items()
        total = sum((number + 2) * term**2 for number, (key, term) in enumerate(terms) if key.startswith("loss"))
        torch.rand(1)
        first = torch.autograd.grad(total, parameters, retain_graph=True)
        slopes = torch.autograd.grad(total, parameters, create_graph=True)
        return first, torch.autograd.grad(sum(each.square().sum() for each in slopes), parameters), torch.rand(1)

    fused = derivatives()
    with in_torch():
        assert_close(fused, derivatives(), rtol=1e-3, atol=1e-4)


def test_a_term_reaches_only_its_own_network_and_outlives_changes_to_the_batch():
    loss, data = stock("SACLoss"), batch("SACLoss")
    expected = outcome(loss, data)
    torch.manual_seed(0)
    terms = loss(data)
    data.zero_()
    terms["loss_qvalue"].backward()
    for name, parameter in loss.named_parameters():
        assert_close(parameter.grad, expected[f"d loss_qvalue / d {name}"] if name.startswith("qvalue") else None)


def test_weights_that_change_before_the_backward_pass_are_an_error():
    loss = stock("SACLoss")
    terms = loss(batch("SACLoss"))
    terms["loss_qvalue"].backward()
    torch.optim.SGD(loss.parameters(), lr=0.1).step()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        terms["loss_actor"].backward()


def test_so_is_a_second_derivative_after_the_targets_have_moved():
    loss = stock("DQNLoss")
    updater = objectives.SoftUpdate(loss, tau=0.5)
    term = drift(loss)(batch("DQNLoss"))["loss"]
    updater.step()
    with pytest.raises(RuntimeError, match="have changed since it was computed"):
        torch.autograd.grad(term, list(loss.parameters()), create_graph=True)


def first_layer(loss):
    return next(each for each in loss.actor_network.modules() if isinstance(each, nn.Linear))


CHANGES = {
    "a hook": lambda loss, data, patch: first_layer(loss).register_forward_hook(lambda *given: given[2] * 2),
    "a frozen weight": lambda loss, data, patch: first_layer(loss).weight.requires_grad_(False),
    "a method": lambda loss, data, patch: setattr(loss, "alpha_loss", lambda log_prob: log_prob),
    "a method of the class": lambda loss, data, patch: patch.setattr(type(loss), "alpha_loss", lambda _, x: x),
    "the distribution": lambda loss, data, patch: patch.setattr(modules.TanhNormal, "_noise", lambda it, _: it.loc),
    "its options": lambda loss, data, patch: loss.actor_network[-1].distribution_kwargs.update(tanh_loc=True),
    "the estimator": lambda loss, data, patch: loss.make_value_estimator(objectives.ValueEstimators.TDLambda),
    "its method": lambda loss, data, patch: patch.setattr(
        TD0Estimator, "value_estimate", lambda _, x, next_value: next_value
    ),
    "its option": lambda loss, data, patch: setattr(loss.value_estimator, "average_rewards", True),
    "the reduction": lambda loss, data, patch: setattr(loss, "reduction", "sum"),
    "skipping": lambda loss, data, patch: setattr(loss, "skip_done_states", True),
    "a mask": lambda loss, data, patch: data.set(("collector", "mask"), torch.arange(7) < 4),
    "priorities": lambda loss, data, patch: data.set("priority_weight", torch.rand(7)),
    "n steps": lambda loss, data, patch: data.set("steps_to_next_obs", torch.full((7, 1), 3)),
    "an input's gradient": lambda loss, data, patch: data["observation"].requires_grad_(),
    "doubles": lambda loss, data, patch: (
        loss.double(),
        data.update(data.double().exclude(("next", "done"), ("next", "terminated"))),
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_it_steps_aside_after_a_change(change, monkeypatch):
    loss, data = stock("SACLoss"), batch("SACLoss")
    assert loss._fused(data) is not None
    CHANGES[change](loss, data, monkeypatch)
    assert loss._fused(data) is None
    assert loss(data)["loss_actor"].isfinite()


def test_it_follows_settings_that_change():
    loss, data = stock("ClipPPOLoss"), batch("ClipPPOLoss")
    loss(data)
    loss.clip_epsilon, loss.entropy_coeff, loss.critic_coeff, loss.loss_critic_type = 0.5, 0.3, 2, "l1"
    loss.set_keys(advantage="state_value")
    assert_paths_agree(loss, data)


@pytest.mark.parametrize("name", NAMES)
def test_it_follows_weights_that_move_to_other_memory(name):
    loss, data = stock(name), batch(name)
    loss(data)
    for tensor in (*loss.parameters(), *(each for key, each in loss.named_buffers() if key.startswith("target"))):
        tensor.data = tensor.data * 2
    assert_paths_agree(loss, data)


def test_subclasses_wide_layers_and_shared_weights_stay_in_torch():
    class Mine(objectives.DQNLoss):
        pass

    actor = normal_actor()
    critic = nn.Sequential(actor.module[0].module[0][0], nn.Tanh(), nn.Linear(5, 1))
    assert objectives.ClipPPOLoss(actor, modules.ValueOperator(critic))._fused(batch("ClipPPOLoss")) is None
    assert Mine(stock("DQNLoss").value_network)._fused(batch("DQNLoss")) is None
    assert stock("DQNLoss", body={"num_cells": [256, 256]})._fused(batch("DQNLoss", (65,))) is None


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("key", ["observation", "action"])
@pytest.mark.parametrize(
    "spoil", [lambda data, key: data.exclude(key), lambda data, key: data.set(key, data[key][:, 1:])]
)
def test_bad_input_is_reported_as_in_torch(name, key, spoil):
    loss, data = stock(name), spoil(batch(name), key)
    with in_torch(), pytest.raises((KeyError, RuntimeError)) as expected:
        loss(data)
    with pytest.raises(expected.type) as found:
        loss(data)
    assert str(found.value) == str(expected.value)
