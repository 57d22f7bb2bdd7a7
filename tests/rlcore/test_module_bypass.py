"""A policy that is called directly writes exactly what it writes when it is called in the ordinary way."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tensordict import TensorDict
from tensordict.nn import InteractionType, NormalParamExtractor, TensorDictModule, set_interaction_type
from torch import nn

from rlcore._module_bypass import bypass
from rlcore.modules import MLP, IndependentNormal, OneHotCategorical, ProbabilisticActor, TanhNormal

from .support import assert_same

DISTRIBUTIONS = {
    "squashed": (TanhNormal, {}),
    "bounded": (TanhNormal, {"low": -torch.arange(1.0, 3), "high": 2, "tanh_loc": True}),
    "normal": (IndependentNormal, {}),
    "one-hot": (OneHotCategorical, {}),
    "index": (torch.distributions.Categorical, {}),
}


def actor_of(name="squashed", activation=nn.Tanh, **options):
    kind, arguments = DISTRIBUTIONS[name]
    network, keys = MLP(3, 4, num_cells=[5], activation_class=activation), ["logits"]
    if kind in (TanhNormal, IndependentNormal):
        network, keys = nn.Sequential(network, NormalParamExtractor()), ["loc", "scale"]
    module = TensorDictModule(network, ["observation"], keys)
    return ProbabilisticActor(module, keys, distribution_class=kind, distribution_kwargs=arguments, **options)


def assert_calls_agree(actor, shape=(), mode=InteractionType.RANDOM):
    def steps(act):
        torch.manual_seed(0)
        with set_interaction_type(mode):
            found = [act(TensorDict(observation=torch.randn(*shape, 3), batch_size=shape)) for _ in range(3)]
        return torch.stack(found).set("draw", torch.rand(3, *shape))

    assert_same(steps(bypass(actor)), steps(actor))


@settings(max_examples=60)
@given(
    name=st.sampled_from(sorted(DISTRIBUTIONS)),
    activation=st.sampled_from([nn.Tanh, nn.ReLU, nn.GELU, nn.Dropout]),
    shape=st.lists(st.integers(1, 2), max_size=2),
    mode=st.sampled_from([None, InteractionType.RANDOM, InteractionType.DETERMINISTIC]),
    default=st.sampled_from([InteractionType.RANDOM, InteractionType.DETERMINISTIC]),
    has_log_prob=st.booleans(),
)
def test_both_calls_agree(name, activation, shape, mode, default, has_log_prob):
    actor = actor_of(name, activation, return_log_prob=has_log_prob, default_interaction_type=default)
    assert_calls_agree(actor, shape, mode)


def layers(actor):
    return actor[0].module[0]


CHANGES = {
    "a layer's hook": lambda actor, patch: layers(actor)[0].register_forward_hook(lambda *given: given[2] * 2),
    "a chain's hook": lambda actor, patch: layers(actor).register_forward_pre_hook(lambda _, given: given[0] * 2),
    "a layer's method": lambda actor, patch: setattr(layers(actor)[1], "forward", torch.sin),
    "a class's method": lambda actor, patch: patch.setattr(nn.Linear, "forward", lambda it, x: x @ it.weight.T),
    "a parametrization": lambda actor, patch: nn.utils.parametrizations.weight_norm(layers(actor)[0]),
    "the distribution": lambda actor, patch: setattr(
        actor[1], "get_dist", lambda data: TanhNormal(data["loc"] + 1, data["scale"])
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_takes_effect(change, monkeypatch):
    actor = actor_of(return_log_prob=True)
    CHANGES[change](actor, monkeypatch)
    assert_calls_agree(actor)


def test_an_output_that_does_not_fit_the_batch_is_an_error():
    policy = TensorDictModule(lambda seen: seen.sum(0), ["observation"], ["action"])
    with pytest.raises(RuntimeError, match="batch dimension mismatch"):
        bypass(policy)(TensorDict(observation=torch.zeros(2, 3), batch_size=[2]))
