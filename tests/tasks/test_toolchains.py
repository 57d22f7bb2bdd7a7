"""The sessions for the newest and the oldest tools test what they say they test."""

import pytest
from packaging.requirements import Requirement

from tools.release.git.repo import OLDEST_GIT
from tools.tasks import lists, toolchains

from .test_sessions import nox

SESSIONS = ["tests-newest-git", "tests-newest-python", "tests-lower-bounds"]


def test_without_conda_each_session_says_so_and_skips(tmp_path):
    done = nox(tmp_path, "-s", *SESSIONS, venv=True)
    assert done.returncode == 0, done.stderr
    for session in SESSIONS:
        assert f"Session {session} skipped: it takes git and Python from conda-forge" in done.stderr
    assert "pip" not in done.stderr


def test_every_dependency_of_the_release_tool_gets_a_pin():
    pinned = [Requirement(pin).name for pin in toolchains.lower_bounds(lists.RELEASE_TOOL)]
    dependencies = [Requirement(dependency) for dependency in lists.RELEASE_TOOL]
    assert set(pinned) >= {dependency.name for dependency in dependencies if dependency.marker is None}


@pytest.mark.parametrize(
    ("dependency", "pins"),
    [
        ("twine>=7", ["twine==7"]),
        ("httpx[http2] <1, >=0.27.2, !=0.28", ["httpx==0.27.2"]),
        ("click~=8.2", ["click==8.2"]),
        ("tomli>=2; python_version < '3.11'", []),
        ("tomli>=2; python_version < '3.99'", ["tomli==2"]),
    ],
)
def test_a_pin_is_the_lower_bound(dependency, pins):
    assert toolchains.lower_bounds([dependency]) == pins


@pytest.mark.parametrize("dependency", ["twine", "twine<8", "twine>6"])
def test_a_dependency_without_a_lower_bound_is_refused(dependency):
    with pytest.raises(ValueError, match="needs one lower bound"):
        toolchains.lower_bounds([dependency])


def test_another_version_than_the_intended_one_is_named():
    wanted = [Requirement(text) for text in ("git>=2.56", "python==3.11.*", "twine==7")]
    assert toolchains.unmet(wanted, {"git": "2.57.1", "python": "3.11.17", "twine": "7.0.0"}) == []
    assert toolchains.unmet(wanted, {"git": "2.39.5", "python": "3.11.17", "twine": "7.0.1"}) == [
        "Wanted git>=2.56, but the tests would run on git 2.39.5.",
        "Wanted twine==7, but the tests would run on twine 7.0.1.",
    ]


def test_the_oldest_git_that_is_tested_is_the_oldest_that_the_tool_accepts():
    assert "git=={}.{}.*".format(*OLDEST_GIT) in lists.OLDEST_TOOLS
