"""Several fused updates to a call end where one update after another in torch ends."""

from unittest import mock

import gymnasium
import pytest
import torch
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from rlcore.collectors import Collector
from rlcore.data import SamplerWithoutReplacement
from rlcore.objectives import HardUpdate
from rlcore.objectives._loss import Loss
from rlcore.recipes import _updates, make_env
from rlcore.recipes._run import catalog, envs
from rlcore.recipes.base import TRANSITION

from ..support import Toy

PAIRS = [("sac", "Pendulum-v1"), ("dqn", "CartPole-v1"), ("ppo", "CartPole-v1"), ("ppo", "Pendulum-v1")]


def started(algorithm, env, seed=0, frames=20, **options):
    """A recipe, and a function that has it learn from one batch."""
    torch.manual_seed(seed)
    chosen = catalog.settings_for(algorithm, {"hidden": (6, 5), "batch_size": 8} | options)
    recipe = catalog.find(algorithm).recipe(make_env(env), chosen)
    batch = Collector(envs.batch_of(env, 2, seed, None), recipe.policy, frames_per_batch=frames).next()
    if algorithm == "ppo":
        return recipe, lambda: recipe.learn(batch)
    recipe.buffer.extend(batch.select(*TRANSITION).reshape(-1))
    return recipe, lambda: recipe.replay(3)


def counting_fused_calls():
    return mock.patch.object(_updates, "descend", wraps=_updates.descend)


@pytest.mark.parametrize(("algorithm", "env"), PAIRS)
@settings(max_examples=4)
@given(seed=st.integers(0, 100), max_grad_norm=st.sampled_from([0.1, None]))
def test_both_paths_agree(algorithm, env, seed, max_grad_norm):
    def learnt():
        options = {"epochs": 2, "entropy_coeff": 0.1} if algorithm == "ppo" else {}
        recipe, learn = started(algorithm, env, seed, max_grad_norm=max_grad_norm, **options)
        losses = learn()
        moments = recipe.optimizers[0].state_dict()
        return losses.detach().to_dict(), recipe.parts.state_dict(), moments, recipe.updates, torch.rand(1)

    with counting_fused_calls() as descend:
        fused = learnt()
        with mock.patch.object(Loss, "_fused", return_value=None):
            assert_close(fused, learnt(), rtol=2e-3, atol=1e-4)
    assert descend.call_count == 1


@pytest.mark.slow
@settings(max_examples=6, deadline=None)
@given(
    seed=st.integers(0, 100),
    hidden=st.sampled_from([(64, 64), (5, 6)]),
    max_grad_norm=st.sampled_from([0.1, None]),
    env=st.sampled_from(["Pendulum-v1", "Thrust-v0"]),
)
def test_compiled_sac_agrees(seed, hidden, max_grad_norm, env):
    from rlcore.recipes._compiled import sac

    def learnt(planned):
        recipe, learn = started(
            "sac", env, seed, batch_size=64, hidden=hidden, max_grad_norm=max_grad_norm, steps=planned
        )
        recipe.updates = recipe.steps = 2_000
        recipe.loss.zero_grad()
        return learn().to_dict(), recipe.optimizers[0].state_dict(), recipe.parts.state_dict(), torch.rand(1)

    spec = EnvSpec("Thrust-v0", lambda: Toy(action_space=Box(-1, 3, (3,))))
    with (
        mock.patch.dict(gymnasium.registry, {spec.id: spec}),
        mock.patch.object(sac, "descend", wraps=sac.descend) as spy,
    ):
        assert_close(learnt(planned=20_000), learnt(planned=5_000), rtol=2e-3, atol=2e-4)
    assert spy.call_count == 1


@pytest.mark.slow
@settings(max_examples=6, deadline=None)
@given(
    seed=st.integers(0, 100),
    hidden=st.sampled_from([(64, 64), (5, 6)]),
    entropy_coeff=st.sampled_from([0.0, 0.1]),
    env=st.sampled_from(["CartPole-v1", "Acrobot-v1"]),
)
def test_compiled_ppo_agrees(seed, hidden, entropy_coeff, env):
    from rlcore.recipes._compiled import ppo

    def learnt(planned):
        options = {"hidden": hidden, "entropy_coeff": entropy_coeff, "epochs": 3, "clip_epsilon": 0.01}
        recipe, learn = started("ppo", env, seed, frames=128, batch_size=64, steps=planned, **options)
        recipe.updates = recipe.steps = 2_000
        return learn().to_dict(), recipe.optimizers[0].state_dict(), recipe.parts.state_dict(), torch.rand(1)

    with mock.patch.object(ppo, "descend", wraps=ppo.descend) as spy:
        found = learnt(planned=20_000)
        assert_close(found, learnt(planned=5_000), rtol=2e-3, atol=2e-4)
    assert (spy.call_count, found[0]["clip_fraction"] > 0) == (1, True)


CHANGES = {
    "update": lambda recipe: setattr(recipe, "update", recipe.update),
    "descend": lambda recipe: setattr(recipe, "descend", recipe.descend),
    "the updater": lambda recipe: setattr(recipe, "updater", HardUpdate(recipe.loss)),
    "the optimizer": lambda recipe: setattr(recipe.optimizers[0], "step", recipe.optimizers[0].step),
    "a hook on the loss": lambda recipe: recipe.loss.register_forward_hook(lambda *_: None),
    "a hook on a weight": lambda recipe: recipe.loss.log_alpha.register_hook(lambda gradient: gradient),
    "the sampler": lambda recipe: recipe.buffer.set_sampler(SamplerWithoutReplacement()),
    "a transform": lambda recipe: recipe.buffer.append_transform(lambda sample: sample),
}


@pytest.mark.parametrize("change", CHANGES)
def test_after_a_change_each_update_is_made_in_full(change):
    recipe, learn = started("sac", "Pendulum-v1")
    with counting_fused_calls() as descend:
        learn()
        CHANGES[change](recipe)
        learn()
    assert (descend.call_count, recipe.updates) == (1, 6)


@pytest.mark.parametrize("is_fused", [False, True])
def test_clearing_the_gradients_changes_nothing(is_fused):
    def learnt(clear):
        recipe, learn = started("sac", "Pendulum-v1")
        if not is_fused:
            CHANGES["update"](recipe)
        clear(recipe.loss)
        learn()
        return recipe.parts.state_dict()

    assert_close(learnt(torch.nn.Module.zero_grad), learnt(lambda loss: None))


def test_an_updaters_own_step_is_called_after_each_update():
    recipe, _ = started("dqn", "CartPole-v1")
    with mock.patch.object(recipe.updater, "step") as step:
        recipe.replay(70)
    assert step.call_count == recipe.updates == 70
