"""Each side runs its own code, wherever that comes from."""

import sys

import pytest

from tests.support.projects import package, wheelhouse  # noqa: F401
from tests.support.repos import Repository

from .samples import SETTINGS, compare, project, rlbench, verdicts

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("one_pair")]

# It passes only where the library's own idea of its side is right.
WHOSE = """
import os, lib

def test_whose(benchmark):
    assert benchmark(lambda: lib.SIDE) == os.environ["RLBENCH_SIDE"]
"""
ALIAS = 'import json, sys; sys.modules["lib.json"] = json\n'
BASE, HEAD = f'{ALIAS}SIDE = "base"\n', f'{ALIAS}SIDE = "head"\n'


def passes(folder, *args):
    rows = rlbench(folder, "compare", *args, "--json").json["benchmarks"]
    return [(row["verdict"], row["note"]) for row in rows] == [("same", "")]


def test_uncommitted_work_is_a_side_even_when_the_checkout_is_on_the_path(repo, monkeypatch):
    hack = "import pathlib, sys\nsys.path.insert(0, str(pathlib.Path(__file__).parents[1] / 'src'))\n"
    repo.commit(
        "Base", project(BASE, WHOSE) | {"benchmarks/conftest.py": hack, "gone.txt": "", ".gitignore": "made.py"}
    )
    repo.git("branch", "work")
    repo.commit("The trunk moves on", {"src/lib.py": "SIDE = None"})
    repo.git("switch", "-q", "work")
    repo.write(
        {"src/lib.py": "from new import *", "src/new.py": "from made import *", "src/made.py": HEAD, "gone.txt": None}
    )
    monkeypatch.setenv("PYTHONPATH", str(repo.path / "src"))
    before = repo.state()

    assert passes(repo.path / "benchmarks", "--merge-base", "main", ".")
    assert repo.state() == before
    assert not list(repo.path.rglob("__pycache__"))


def test_a_module_that_comes_from_the_checkout_is_refused(repo, monkeypatch):
    repo.commit("Only", project(HEAD, WHOSE) | {"docs/conf.py": ""})
    monkeypatch.setenv("PYTHONPATH", str(repo.path / "src"))

    error = rlbench(repo.path, "compare", "HEAD", "HEAD", "--source=docs", code=2).err

    assert f"imported lib from {repo.path}/src/lib.py" in error


@pytest.mark.parametrize("place", [".venv/lib/python3.11/site-packages", ".nox/.cache/target"])
def test_a_dependency_may_be_installed_inside_the_checkout(repo, monkeypatch, place):
    repo.commit("Base", project(BASE, f"import dependency.part\n{WHOSE}") | {".gitignore": ".venv\n.nox\n"})
    repo.write({f"{place}/dependency/part.py": "", f"{place}/dependency-1.dist-info/RECORD": "", "src/lib.py": HEAD})
    monkeypatch.setenv("PYTHONPATH", str(repo.path / place))

    assert passes(repo.path, "HEAD", ".")


def test_the_base_cannot_borrow_a_module_that_only_the_head_has(repo, monkeypatch):
    suite = WHOSE + "def test_new(benchmark):\n    import new\n    benchmark(int)\n"
    repo.commit("Base", project(BASE, suite))
    repo.commit("Head", {"src/lib.py": HEAD, "src/new.py": ""})
    monkeypatch.setenv("PYTHONPATH", str(repo.path / "src"))

    assert verdicts(compare(repo, code=2)) == {"test_whose": "same", "test_new": "inconclusive"}


def test_two_folders_with_two_interpreters_and_a_suite_of_neither(tmp_path):
    wrapper = f'#!/bin/sh\nWRAPPED=1 exec {sys.executable} "$@"\n'
    suite = "import helper\n" + WHOSE + '    assert ("WRAPPED" in os.environ) == (lib.SIDE == "head")\n'
    files = {
        "one/lib.py": BASE,
        "another/lib.py": HEAD,
        "test_it.py": suite,
        "helper.py": "",
        "lib.py": "",
        "py": wrapper,
    }
    Repository(tmp_path).write(files)
    (tmp_path / "py").chmod(0o755)

    assert passes(tmp_path, "one", "another", "--suite=test_it.py", "--head-python=./py")


@pytest.mark.parametrize("file", ["test_lib.py", "tests/benchmarks/test_lib.py"])
def test_a_suite_carries_its_helpers_to_the_base_but_not_the_code(repo, file):
    suite = f"from tests import inputs\n{WHOSE}    assert inputs.SIZE == 2\n"
    repo.commit("Base", {"lib.py": BASE, "tests/__init__.py": "", "tests/inputs.py": "SIZE = 1"})
    repo.commit("Head", {"lib.py": HEAD, "tests/inputs.py": "SIZE = 2", file: suite})

    assert passes(repo.path, "HEAD~", "HEAD")


def test_a_shallow_clone_with_a_submodule_and_the_project_in_a_subfolder(repo, tmp_path):
    inner = Repository.create(tmp_path / "inner")
    inner.commit("Base", {"lib.py": BASE})
    local = ("-c", "protocol.file.allow=always")
    repo.commit("Start")
    repo.git(*local, "submodule", "add", inner.path, "python/src")
    repo.commit("Base", {"python/pyproject.toml": SETTINGS, "python/benchmarks/test_lib.py": WHOSE})
    inner.commit("Head", {"lib.py": HEAD})
    repo.git(*local, "submodule", "update", "--remote")
    repo.commit("Head")
    clone = repo.clone(tmp_path / "clone", "--depth=2")
    clone.git(*local, "submodule", "update", "--init")

    assert passes(clone.path / "python", "HEAD~", "HEAD")


@pytest.mark.usefixtures("wheelhouse")
def test_without_source_each_side_is_built_and_installed(repo):
    suite = (
        WHOSE
        + """    from importlib.metadata import version
    assert (version("lib"), "/site/" in lib.__file__) == (lib.__version__, True)
"""
    )
    files = package("lib", "1.0", code=BASE, backend="setuptools", requires=["not-to-be-installed"])
    repo.commit("Base", files | {"benchmarks/test_lib.py": suite, "pytest.ini": "[pytest]\npythonpath = src\n"})
    repo.commit("Head", package("lib", "1.1", code=HEAD, backend="setuptools"))

    assert passes(repo.path, "HEAD~", "HEAD")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["nowhere", "HEAD"], "nowhere is neither a revision nor a folder"),
        (["", "HEAD"], "name is empty"),
        (["src", "HEAD"], "Write src~0 or ./src"),
        (["HEAD", "HEAD", "--suite=nowhere"], "There is no suite at nowhere"),
        (["HEAD", "HEAD", "--source=nowhere"], "HEAD has no folder nowhere"),
        (["HEAD", "HEAD", "--source=src", "--source=typo"], "HEAD has no folder typo"),
        (["HEAD", "HEAD", "--source=/usr"], "both sides would share it"),
        (["HEAD", "HEAD", "--base-python=nowhere"], "Cannot find the interpreter"),
        (["HEAD", "HEAD", "--shard=3/2"], "I is from 1 to N"),
        (["HEAD", "HEAD", "--budget=nan"], "must be above 0"),
        (["HEAD", "HEAD", "--markdown=src"], "Is a directory"),
    ],
)
def test_bad_arguments_are_explained(repo, args, message):
    repo.commit("Only", project())
    repo.git("branch", "src")

    assert message in rlbench(repo.path, "compare", *args, code=2).err
