"""A recipe's file can be copied to another folder, changed, and run from there."""

import ast
import importlib
import json
import shutil
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner

from rlcore import recipes
from rlcore.recipes import TrainingError, load_policy, make_env, train
from rlcore.recipes._run import catalog
from rlcore.recipes._run.cli import main

FOLDER = Path(recipes.__file__).parent
SHORT = {"steps": 256, "eval_episodes": 1, "final_episodes": 1, "progress": False, "tensorboard": False}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", catalog.ALGORITHMS)
def test_a_copy_loads_on_public_imports(name):
    path = shutil.copy(FOLDER / f"{name}.py", "mine.py")
    assert catalog.find(path).recipe.__name__ == catalog.find(name).recipe.__name__
    for node in ast.walk(ast.parse(Path(path).read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("rlcore"):
            assert {each.name for each in node.names} <= set(importlib.import_module(node.module).__all__)


def test_a_copy_trains_as_the_original_does_and_resumes_and_loads():
    shutil.copy(FOLDER / "a2c.py", "Mine.py")
    original, copied = train("a2c", "CartPole-v1", **SHORT), train("Mine.py", "CartPole-v1", **SHORT)
    assert copied.folder == Path("runs/Mine-CartPole-v1-seed0")
    torch.testing.assert_close(copied.policy.state_dict(), original.policy.state_dict())

    Path("moved").mkdir()
    path = shutil.move("Mine.py", "moved")
    assert train(path, "CartPole-v1", resume=True, **SHORT | {"steps": 512}).steps == 512
    with pytest.raises(TrainingError, match=r"used the recipe Mine\.py"):
        load_policy(copied.folder, make_env("CartPole-v1"))
    assert load_policy(copied.folder, make_env("CartPole-v1"), recipe=path).in_keys == ["observation"]


def test_the_command_takes_a_changed_copy_with_its_own_setting():
    source = (FOLDER / "ppo.py").read_text().replace("    epochs:", "    bonus: Weight = 0.0\n    epochs:")
    Path("My_PPO.py").write_text(source)
    done = CliRunner().invoke(main, ["train", "My_PPO.py", "CartPole-v1", "--set", "bonus=2", "--dry-run", "--json"])
    assert json.loads(done.stdout)["settings"]["bonus"] == 2


@pytest.mark.parametrize(
    ("source", "message"), [(None, "cannot be read"), ("", "one complete recipe"), ("def f(:", "SyntaxError")]
)
def test_a_file_that_is_no_recipe_is_refused(source, message):
    if source is not None:
        Path("mine.py").write_text(source)
    with pytest.raises(TrainingError, match=message):
        train("mine.py", "CartPole-v1")
    assert not Path("runs").exists()
