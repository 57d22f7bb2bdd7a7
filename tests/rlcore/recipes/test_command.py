import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from rlcore.recipes._run.cli import main

from .support import SAMPLES, brief

SMALL = "a2c Box-v0 --steps 8 --set envs=2 --set steps_per_env=4 --set eval_episodes=1 --set final_episodes=1"


def test_the_result_goes_to_stdout_and_progress_to_stderr():
    done = CliRunner().invoke(main, f"train {SMALL} --seed 3 --no-tensorboard")
    assert done.exit_code == 0
    assert done.stdout.startswith("Trained a2c on Box-v0 for 8 steps in ")
    assert str(Path("runs/a2c-Box-v0-seed3")) in done.stdout
    assert [line.split()[:3] for line in done.stderr.splitlines()] == [
        ["0", "steps", "return"],
        ["8", "steps", "return"],
    ]


def test_a_run_that_ends_before_its_first_update_says_so():
    done = CliRunner().invoke(main, f"train {SMALL.replace('a2c', 'sac')} --no-tensorboard")
    assert "Nothing was learned: the first 1,000 steps only fill the buffer" in done.stdout


@pytest.mark.parametrize(("option", "message"), [("--batch-size=8", "--set batch_size=VALUE"), ("--sed 1", "--seed")])
def test_an_unknown_option_points_to_the_right_one(option, message):
    done = CliRunner().invoke(main, f"train ppo Box-v0 {option}")
    assert done.exit_code == 2
    assert message in done.stderr


def test_a_dry_run_refuses_a_folder_that_cannot_be_made(command):
    Path("file").touch()
    assert "file is not a folder" in command("ppo Box-v0 --out file/a/b --dry-run", code=2)["error"]


def test_a_character_that_the_output_lacks_is_shown_as_its_escape():
    done = CliRunner(charset="cp1252").invoke(main, "train ppo Box-v0 --out a→b --dry-run")
    assert done.exit_code == 0
    assert r"in a\u2192b" in done.stdout


def test_a_missed_target_exits_1(command):
    assert command(f"{SMALL} --target 99", code=1)["reached_target"] is False


def test_a_dry_run_shows_the_settings_as_they_were_read(command):
    given = "--steps 1e5 --set lr=3e-4 --set hidden=[8,9] --set max-grad-norm=none --set double=False --seed 1_000"
    settings = command(f"DQN Choice-v0 {given} --dry-run")["settings"]
    expected = {"steps": 100_000, "lr": 3e-4, "hidden": [8, 9], "max_grad_norm": None, "double": False, "seed": 1000}
    assert expected.items() <= settings.items()
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("pop Box-v0", "no algorithm 'pop'. Did you mean ppo?"),
        ("ppo Cartpole-v1", "Did you mean: `CartPole`?"),
        ("ppo nowhere:Env-v0", "No module named 'nowhere'"),
        ("ppo ./mine.py:Env-v0", "your own, as module:Name-v0"),
        pytest.param(f"ppo Box-v0 --dry-run --out {'x' * 300}", "choose another folder", id="a long name"),
        ("ppo ../..", "cannot be made"),
        ("dqn Box-v0", "dqn needs discrete actions, and those of Box-v0 are continuous. Choose from ppo, a2c, rein"),
        ("sac Choice-v0", "sac needs continuous actions"),
        ("ppo Images-v0", "are images"),
        ("ppo ALE/Pong-v5", "are images"),
        ("ppo Buttons-v0", "need a Discrete space, or a flat Box"),
        ("sac Boundless-v0", "finite, distinct bounds"),
        ("ppo Box-v0 --set gama=1", "no setting 'gama'. Did you mean gamma?"),
        ("ppo Box-v0 --set out=there", "no setting 'out'"),
        ("ppo Box-v0 --set lr", "Write NAME=VALUE"),
        ("ppo Box-v0 --set lr=nan", "lr cannot be 'nan'"),
        ("ppo Box-v0 --set gamma=1.5", "gamma cannot be '1.5'"),
        ("ppo Box-v0 --set hidden=64,0", "hidden cannot be"),
        ("ppo Box-v0 --steps 2.5", "steps cannot be"),
        ("ppo Box-v0 --seed -1", "seed cannot be"),
        ("ppo Box-v0 --seed 1 --set seed=2", "seed is given twice"),
        ("ppo Box-v0 --target nan", "The target is nan"),
        ("redq Box-v0 --set critics=2 --set target_critics=3 --dry-run", "redq cannot use these settings"),
        ("ppo Box-v0 --device cuda:99", "The device 'cuda:99' cannot be used"),
        ("ppo Box-v0 --device meta", "The device 'meta' cannot be used"),
        ("ppo Box-v0 --device gpu", "The device 'gpu' cannot be used"),
        ("ppo Box-v0 --resume", "There is no checkpoint.pt in runs"),
        ("ppo Box-v0 --data there", "collects its own data"),
        ("iql Box-v0", "Pass --data"),
        ("iql Box-v0 --data there", "There is no buffer.zip in there"),
    ],
)
def test_a_request_that_cannot_run_says_why_and_writes_nothing(command, line, message):
    assert message in command(line, code=2)["error"]
    assert list(Path().iterdir()) == []


def test_tensorboard_is_an_extra(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    assert "rlcore[tensorboard]" in command("ppo Box-v0 --tensorboard", code=2)["error"]
    assert not (brief("a2c", tensorboard=None).folder / "tensorboard").exists()


def test_tensorboard_has_each_evaluation_once():
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    brief("iql", data=SAMPLES / "sac", tensorboard=True)
    brief("iql", tensorboard=True, resume=True, steps=8)
    events = reader.EventAccumulator("run/tensorboard").Reload()
    assert [event.step for event in events.Scalars("mean_return")] == [0, 4, 8]
    assert [event.step for event in events.Scalars("loss_actor")] == [4, 8]
