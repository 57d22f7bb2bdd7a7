"""What the recipes learn from, and that they do learn."""

import csv
from pathlib import Path

import pytest
import torch
from tensordict import TensorDict
from torch import nn
from torch.testing import assert_close

from rlcore.data import LazyTensorStorage, PrioritizedSampler, TensorDictReplayBuffer
from rlcore.recipes import TrainingError, load_policy, make_env, td3, train
from rlcore.recipes._optimizer import FlatAdam
from rlcore.recipes._run import catalog, checkpoint, envs, plan

from .support import SAMPLES, SMALL, brief


def test_ppo_learns_cartpole_and_leaves_its_logs(command, picture):
    result = command(
        "ppo CartPole-v1 --steps 10000 --target 150 --set eval_every=1000 --set eval_episodes=3 --set final_episodes=10"
    )
    folder = Path(result["folder"])
    rows = list(csv.DictReader((folder / "progress.csv").read_text().splitlines()))
    assert float(rows[0]["mean_return"]) < 50
    assert result["mean_return"] > 100
    assert result["reached_target"]
    assert [int(rows[0]["steps"]), int(rows[-1]["steps"])] == [0, result["steps"]]
    assert result["steps"] < 10_000
    assert list(rows[0]) == (SAMPLES / "ppo" / "progress.csv").read_text().splitlines()[0].split(",")
    assert (folder / "curve.png").read_bytes().startswith(b"\x89PNG")
    env = make_env("CartPole-v1")
    env.set_seed(0)
    assert len(env.rollout(500, load_policy(folder, env))) > 50


@pytest.mark.parametrize("algorithm", catalog.ALGORITHMS)
def test_a_recipe_trains_all_its_weights_and_resumes_where_it_was(algorithm, device):
    if device.type == "meta":
        pytest.skip("Training reads values.")
    options = {"data": SAMPLES / "sac"} if algorithm in ("cql", "iql") else {}
    result = brief(algorithm, device=device, **options)
    request = {"data": options.get("data"), "device": device, "target": None}
    fresh = plan.plan(algorithm, result.env, result.settings, folder=Path("new"), resume=False, **request).recipe
    resumed = plan.plan(algorithm, result.env, {}, folder=Path("run"), resume=True, **request).recipe

    saved = checkpoint.load(Path("run"))
    assert_close(resumed.parts.state_dict(), saved.weights, check_device=False)
    assert_close([each.state_dict() for each in resumed.optimizers], saved.optimizers, check_device=False)
    assert (resumed.steps, resumed.updates) == (result.steps, result.updates)
    before = dict(fresh.loss.named_parameters())
    assert [name for name, value in resumed.loss.named_parameters() if value.equal(before[name])] == []
    assert brief(algorithm, device=device, resume=True, steps=2 * result.steps).steps == 2 * result.steps


@pytest.mark.parametrize(("algorithm", "options"), [("ppo", {"batch_size": 7}), ("sac", {"buffer_size": 3})])
def test_sizes_need_not_fit_each_other(algorithm, options):
    assert brief(algorithm, **options).updates > 0


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*precision lowered")
def test_a_task_of_envpool(tmp_path):
    pytest.importorskip("envpool")
    options = {"steps": 16, "eval_episodes": 2, "final_episodes": 2, "progress": False, "tensorboard": False}
    first, again = (
        train("sac", "envpool/Pendulum-v1", out=tmp_path / name, **options, **SMALL["sac"]) for name in "ab"
    )
    assert first.updates == 2
    assert -2000 < first.mean_return == again.mean_return < 0
    with pytest.raises(TrainingError, match="EnvPool has no env 'Box-v0'"):
        train("sac", "envpool/Box-v0", out=tmp_path / "c")
    assert not (tmp_path / "c").exists()


def test_a_task_of_dm_control():
    pytest.importorskip("dm_control")
    env = make_env("dm_control/cartpole-balance")
    data = env.rollout(3, plan.build("sac", "", env, catalog.settings_for("sac", {})).policy)
    assert (data["next", "observation"].shape, data["next", "observation"].dtype) == ((3, 5), torch.float32)
    with pytest.raises(TrainingError, match="cannot be made"):
        make_env("dm_control/cartpole-fly")


def test_a_seed_fixes_a_run():
    runs = [brief("sac", out=f"run{number}", seed=seed) for number, seed in enumerate([1, 1, 2])]
    first, again, other = (checkpoint.load(run.folder).optimizers[0]["mean"] for run in runs)
    assert first.equal(again)
    assert not first.equal(other)
    purposes = ("torch", "training", "evaluation", "final")
    assert len({plan.seed_for(name, seed, steps) for name in purposes for seed in (0, 1) for steps in (0, 1)}) == 16


@pytest.mark.parametrize(("algorithm", "env"), [("ppo", "Doubles-v0"), ("ddpg", "Doubles-v0"), ("a2c", "Mixed-v0")])
def test_observations_of_any_space_become_one_vector(algorithm, env):
    assert 1 <= brief(algorithm, env).mean_return <= 5
    observation = make_env(env).reset()["observation"]
    assert (observation.dtype, len(observation)) == (torch.float32, {"Doubles-v0": 4, "Mixed-v0": 5}[env])


def test_an_evaluation_does_not_favour_short_episodes(monkeypatch):
    monkeypatch.setattr(envs, "_EVALUATED_AT_ONCE", 3)
    policy = plan.build("sac", "Long-v0", make_env("Long-v0"), catalog.settings_for("sac", {})).policy
    expected, seed = [], 7
    for share in (2, 1, 1):
        env = make_env("Long-v0")
        seed = env.set_seed(seed)
        expected += [len(env.rollout(200)) for _ in range(share)]
    assert envs.evaluate("Long-v0", policy, 4, 7, None) == expected


def test_the_best_policy_is_kept_and_judged_on_other_episodes(monkeypatch):
    marks, seen = iter([1.0, 9.0, 2.0, 3.0, 8.0]), []

    def evaluate(name, policy, episodes, seed, device):
        seen.append((nn.utils.parameters_to_vector(policy.parameters()), seed))
        return [next(marks)]

    monkeypatch.setattr(envs, "evaluate", evaluate)
    result = brief("a2c", eval_every=8)
    *evaluations, (final_weights, final_seed) = seen
    assert (result.best_steps, result.mean_return) == (8, 8.0)
    assert [weights.equal(final_weights) for weights, _ in evaluations] == [False, True, False, False]
    assert final_seed not in {seed for _, seed in evaluations}


def test_td3_moves_its_actor_at_every_other_update():
    env = make_env("Box-v0")
    recipe, sample, moves = td3.TD3(env, td3.Settings()), env.rollout(8, break_when_any_done=False), []
    for _ in range(4):
        before = [each.weights.clone() for each in recipe.optimizers]
        recipe.update(sample)
        moves.append([not each.weights.equal(old) for each, old in zip(recipe.optimizers, before, strict=True)])
    assert moves == [[True, True], [True, False]] * 2


@pytest.mark.parametrize("limit", [None, 0.5, 1e3])
def test_flat_adam_is_adam(limit):
    ours, theirs = nn.Linear(3, 2), nn.Linear(3, 2)
    theirs.load_state_dict(ours.state_dict())
    flat, plain = FlatAdam(ours.parameters(), 0.1, limit), torch.optim.Adam(theirs.parameters(), 0.1)
    for inputs in torch.arange(24.0).reshape(4, 2, 3):
        for network in (ours, theirs):
            network(inputs).square().sum().backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), limit or torch.inf)
        flat.step()
        plain.step()
        plain.zero_grad()
    assert_close(ours.state_dict(), theirs.state_dict())


def steps():
    batch = envs.batch_of("Box-v0", 2, 0, None)
    batch.set_seed(0)
    return batch.rollout(10, break_when_any_done=False)


def test_offline_data_may_come_from_any_buffer():
    data = steps()
    storage, sampler = LazyTensorStorage(50, ndim=2), PrioritizedSampler(50, 0.5, 0.5)
    buffer = TensorDictReplayBuffer(storage=storage, sampler=sampler)
    buffer.extend(data)
    buffer.dumps("data")
    returns = data["next", "episode_reward"][data["next", "done"]]
    assert brief("iql", data="data/buffer.zip").data_return == pytest.approx(float(returns.mean()))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows.exclude(("next", "terminated")), "has no .'next', 'terminated'."),
        (lambda rows: rows.set("observation", torch.zeros(20, 3)), r"'observation' of shape \(3,\), where .* \(2,\)"),
        (lambda rows: rows.set(("next", "reward"), torch.zeros(20)), r"'reward'\) of shape \(\)"),
        (lambda rows: rows.set(("next", "reward"), torch.full([20, 1], torch.nan)), "has a NaN"),
        (lambda rows: rows.set("action", -rows["action"]), "actions outside"),
        (lambda rows: TensorDict(other=torch.ones(3), batch_size=[3]), "has no 'observation'"),
        (lambda rows: None, "holds no TensorDicts"),
    ],
)
def test_offline_data_that_does_not_fit_is_refused(spoil, message):
    buffer = TensorDictReplayBuffer(storage=LazyTensorStorage(50))
    if (rows := spoil(steps().reshape(-1))) is not None:
        buffer.extend(rows)
    buffer.dumps("data")
    with pytest.raises(TrainingError, match=message):
        train("cql", "Box-v0", out="run", data="data", **SMALL["cql"])
    assert not Path("run").exists()
