import csv
import errno
import itertools
import os
import shutil
import signal
from pathlib import Path

import filelock
import pytest
import torch
from tensordict import TensorDict

from rlcore.recipes import TrainingError, load_policy, make_env, train
from rlcore.recipes._run import checkpoint, logs

from .support import SAMPLES, Guess, brief, contents

FILE = Path("run/checkpoint.pt")


def evaluated():
    return [int(row["steps"]) for row in csv.DictReader(Path("run/progress.csv").read_text().splitlines())]


@pytest.fixture
def saved():
    """A copy, in `run`, of the stored sample: 24 steps of SAC in format 1."""
    shutil.copytree(SAMPLES / "sac", "run")


def resume(**options):
    return train("sac", "Box-v0", out="run", resume=True, progress=False, tensorboard=False, **options)


def test_a_stored_run_resumes(saved):
    result = resume(steps=32)
    assert (result.steps, result.updates, result.settings["hidden"], evaluated()) == (32, 6, (4,), [0, 24, 32])


def test_a_stored_run_gives_its_policy_and_its_table():
    policy = load_policy(SAMPLES / "ppo", make_env("Choice-v0"))
    assert policy(TensorDict(observation=torch.ones(2)))["logits"].tolist() == pytest.approx(
        [0.3401, -0.0856, 0.3603], abs=1e-4
    )
    logs.write_table(checkpoint.load(SAMPLES / "ppo"), Path())
    assert Path("progress.csv").read_text() == (SAMPLES / "ppo" / "progress.csv").read_text()
    with pytest.raises(TrainingError, match=r"does not fit this env. Pass make_env\('Choice-v0'\)"):
        load_policy(SAMPLES / "ppo", make_env("CartPole-v1"))


def test_a_finished_run_only_reports_again(saved):
    before = contents("run")
    assert resume().steps == 24
    assert contents("run") == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_finishes_the_batch_and_saves_it(saved, command, monkeypatch, request, number):
    count, handler = itertools.count(1), signal.default_int_handler
    inherited = signal.signal(number, handler)  # A shell's background job starts with SIGINT ignored.
    request.addfinalizer(lambda: signal.signal(number, inherited))
    monkeypatch.setattr(Guess, "on_step", staticmethod(lambda: next(count) == 11 and signal.raise_signal(number)))
    stopped = command("sac Box-v0 --out run --resume --steps 48", code=2)
    assert stopped["error"] == "Stopped after 40 steps, which are saved. Continue with --resume."
    assert signal.getsignal(number) == handler
    assert (resume().updates, evaluated()) == (10, [0, 24, 48])


@pytest.mark.parametrize(("failing", "kept"), [(1, 24), (2, 24), (3, 32)])
def test_a_failure_at_any_point_of_a_save_leaves_a_run_that_resumes(saved, monkeypatch, failing, kept):
    count, replace = itertools.count(), os.replace

    def fail_once(*paths):
        if next(count) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(*paths)

    monkeypatch.setattr(os, "replace", fail_once)
    with pytest.raises(TrainingError, match="No space left on device"):
        resume(steps=32)
    assert checkpoint.load(Path("run")).steps == kept
    assert (resume(steps=32).steps, evaluated()) == (32, [0, 24, 32])


def test_what_a_kill_leaves_before_the_first_checkpoint_is_no_obstacle():
    Path("run").mkdir()
    Path("run/checkpoint.pt.partial").write_bytes(b"PK")
    assert brief("a2c").steps == 24


def test_nothing_is_overwritten(saved):
    before = contents("run")
    with pytest.raises(TrainingError, match="holds an earlier run"):
        brief("sac")
    for out in (".", FILE):
        with pytest.raises(TrainingError, match="is not an empty folder"):
            brief("sac", out=out)
    with filelock.FileLock("run/.lock"), pytest.raises(TrainingError, match="Another process is training"):
        resume(steps=32)
    assert contents("run") == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("td3 Box-v0", "holds a run of sac on Box-v0, not of td3 on Box-v0"),
        ("sac Long-v0", "not of sac on Long-v0"),
        ("sac Box-v0 --seed 5", "has seed=0, not 5"),
        ("sac Box-v0 --set hidden=8", "has hidden=(4,), not (8,)"),
    ],
)
def test_another_run_is_not_resumed(saved, command, line, message):
    assert message in command(f"{line} --out run --resume", code=2)["error"]


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def rewrite(**changes):
    torch.save(torch.load(FILE) | changes, FILE)


def flip_a_weight():
    content = FILE.read_bytes()
    at = content.index(torch.load(FILE)["optimizers"][0]["mean"].numpy().tobytes())
    FILE.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: FILE.write_bytes(b""), "not a zip file"),
        (lambda: FILE.write_bytes(FILE.read_bytes()[:-100]), "cannot be loaded"),
        (flip_a_weight, "fails its checksum"),
        (lambda: torch.save([1], FILE), "not the checkpoint of a recipe"),
        (lambda: rewrite(version=2), "format 2, which is newer than 1. Upgrade"),
        (lambda: rewrite(steps="many"), r"Expected `int`, got `str` - at `\$.steps`"),
        (lambda: rewrite(weights={}), "Missing key"),
        (lambda: rewrite(optimizers=[]), "cannot be loaded"),
        (lambda: rewrite(env=Trap()), "was not unpickled"),
        (lambda: rewrite(steps=32), "has seen 24 steps, and the checkpoint 32"),
        (lambda: Path("run/buffer.zip").unlink(), "no buffer.zip in run"),
        (lambda: Path("run/buffer.zip").write_text("rows"), "buffer.zip is damaged"),
    ],
)
def test_a_damaged_run_is_refused_and_left_alone(saved, spoil, message):
    spoil()
    before = contents(".")
    with pytest.raises(TrainingError, match=message):
        resume(steps=40)
    assert contents(".") == before
    assert not Path("unpickled").exists()


def test_an_offline_run_resumes_only_on_its_own_data(saved):
    brief("iql", out="offline", data="run")
    resume(steps=32)
    with pytest.raises(TrainingError, match="is not the one that this run began with"):
        brief("iql", out="offline", resume=True)
    assert brief("iql", out="offline", resume=True, data=SAMPLES / "sac", steps=5).steps == 5


def test_divergence_keeps_the_last_checkpoint(saved, monkeypatch):
    before, step = contents("run"), Guess.step
    with pytest.raises(TrainingError, match="an episode's return is NaN"):
        brief("a2c", "Broken-v0", out="broken")
    monkeypatch.setattr(Guess, "step", lambda env, action: (step(env, action)[0], torch.nan, True, False, {}))
    with pytest.raises(TrainingError, match=r"Training diverged: after \d+ steps, a weight is NaN"):
        resume(steps=48)
    assert contents("run") == before
