"""An editable install leads to the user's checkout, which a run of another commit must not import."""

import json
import shlex
import site
import subprocess
import sys
import venv

import pytest

from .stories import verdicts

pytestmark = pytest.mark.slow

TESTS = """
import kite

def test_answer():
    assert kite.ANSWER == 42

def test_old():
    raise ValueError("long broken")
"""
OTHER_FINDER = """
import importlib.util, sys

class Finder:
    def find_spec(name, path, target=None):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "kite" else None

sys.meta_path.insert(0, Finder)
"""


@pytest.fixture
def environment(repo, monkeypatch):
    """The `site-packages` of a virtual environment inside the checkout, which `triage run` is set to use."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    venv.create(repo.path / ".venv", symlinks=True)
    [packages] = repo.path.glob(".venv/lib/python*/site-packages")
    (packages / "outer.pth").write_text("\n".join(site.getsitepackages()))
    command = (
        f"{shlex.quote(str(repo.path))}/.venv/bin/python -m pytest -p no:cacheprovider --junitxml={{junit}} {{tests}}"
    )
    settings = f"[triage]\ncommand = {json.dumps(command)}\nreruns = 0\n"
    repo.write({"rlrelease.toml": settings, ".gitignore": ".venv\n*.egg-info\n"})
    return packages


def start(repo, folder, layout=""):
    project = f'[project]\nname = "kite"\nversion = "1"\n[tool.setuptools]\npackages = ["kite"]\n{layout}'
    repo.git("add", "rlrelease.toml", ".gitignore")
    files = {"pyproject.toml": project, f"{folder}/__init__.py": "ANSWER = 42\n", "tests/test_kite.py": TESTS}
    repo.commit("Start", files)


def install_editable(repo, packages):
    build = "import sys, setuptools.build_meta as backend; print(backend.build_editable(sys.argv[1]))"
    built = subprocess.check_output([sys.executable, "-c", build, packages], cwd=repo.path, text=True)
    subprocess.run([sys.executable, "-m", "zipfile", "-e", packages / built.split()[-1], packages], check=True)


@pytest.mark.parametrize(
    ("folder", "layout", "installed"),
    [("python/kite", '{"" = "python"}', "__editable__.kite*.pth"), ("lib", '{kite = "lib"}', "*_finder.py")],
)
def test_the_base_imports_its_own_code_in_any_layout(repo, environment, folder, layout, installed):
    start(repo, folder, f"package-dir = {layout}\n")
    install_editable(repo, environment)
    assert any(environment.glob(installed))
    repo.write({f"{folder}/__init__.py": "ANSWER = 812\n"})

    outcome = repo.release("triage", "run", "--json", code=1)

    assert verdicts(outcome) == {"test_answer": "new", "test_old": "broken-trunk"}


def test_a_base_that_cannot_be_kept_from_the_checkout_is_no_evidence(repo, environment):
    start(repo, "lib")
    (environment / "kite_finder.py").write_text(OTHER_FINDER.format(str(repo.path / "lib/__init__.py")))
    (environment / "kite.pth").write_text("import kite_finder")
    repo.write({"lib/__init__.py": "ANSWER = 812\n"})

    outcome = repo.release("triage", "run", "--json", code=1)

    assert verdicts(outcome) == {"test_answer": "new", "test_old": "new"}
    assert "kite would be imported from your checkout" in outcome.json["failures"][0]["evidence"]


def test_bisect_runs_each_commits_own_code(repo, environment):
    start(repo, "python/kite")
    (environment / "kite.pth").write_text(str(repo.path / "python"))
    culprit = repo.commit("Break it", {"python/kite/__init__.py": "ANSWER = 812\n"})
    repo.commit("Later", {"README": ""})

    assert culprit[:9] in repo.release("triage", "bisect", "tests/test_kite.py::test_answer").out
