"""What a prerequisite is marked for, whatever its title says."""

import pytest

from tools.release.git import objects
from tools.release.git.repo import Repo
from tools.release.picking.risks import risks

PROJECT = '[project]\nrequires-python = ">=3.9"\ndependencies = ["a>=1", "b"]\n'
CLASS = 'class Env:\n    """A\nword = here\n"""\n    def step(self):\n        size = 1\n'


@pytest.mark.parametrize(
    ("path", "before", "after", "expected"),
    [
        ("pyproject.toml", PROJECT, PROJECT.replace("3.9", "3.10"), ["drops-python"]),
        ("pyproject.toml", PROJECT, PROJECT.replace("3.9", "3.8"), []),
        ("pyproject.toml", PROJECT, PROJECT.replace("a>=1", "a>=2"), ["dependencies"]),
        ("pyproject.toml", PROJECT, PROJECT.replace('"a>=1", "b"', '"b", "a>=1"') + "[tool.ruff]\n", []),
        ("pyproject.toml", PROJECT, PROJECT + 'optional-dependencies.test = ["pytest"]\n', []),
        ("pyproject.toml", *(f'[tool.poetry.dependencies]\npython = "^3.{n}"\n' for n in (9, 10)), ["drops-python"]),
        ("setup.cfg", *(f"[options]\npython_requires = >=3.{n}\n" for n in (9, 10)), ["drops-python"]),
        ("setup.cfg", "[options]\n", "[options]\ninstall_requires =\n  numpy\n", ["dependencies"]),
        ("setup.py", 'setup(classifiers=["Programming Language :: Python :: 3.9"])', "setup()", ["drops-python"]),
        ("setup.py", *(f'setup(\n  install_requires=[\n    "a>={n}",\n  ],\n)' for n in (1, 2)), ["dependencies"]),
        ("requirements/runtime.in", "a\n", "a\nb\n", ["dependencies"]),
        ("requirements-dev.txt", "a\n", "a\nb\n", []),
        ("docs/requirements.txt", "a\n", "a\nb\n", []),
        ("src/demo/env.py", CLASS, CLASS.replace("step", "advance"), ["public-names"]),
        ("src/demo/env.py", CLASS, CLASS + "def make():\n    pass\n", ["public-names"]),
        ("src/demo/env.py", CLASS, CLASS.replace("size", "n").replace("word", "w") + "    def _help(self): ...\n", []),
        ("src/demo/env.py", CLASS, None, ["public-names"]),
        ("src/demo/env.py", '__all__ = ["a"]\na = 1\n', '__all__ = ["a"]\na = 1\nb = 2\n', []),
        ("src/demo/__init__.py", "from .a import (\n  A,\n  B,\n)\n", "from .a import A\n", ["public-names"]),
        ("src/demo/_env.py", CLASS, "", []),
        ("tests/test_env.py", "", "def test_it(): ...\n", []),
    ],
)
def test_risks(repo, path, before, after, expected):
    repo.commit("Before", {path: before})
    sha = repo.commit("Tidy up", {path: after})

    opened = Repo.open(repo.path)
    assert risks(opened, objects.read_commit(opened, sha)) == expected
