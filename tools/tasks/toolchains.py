"""The release tool's tests at the ends of what it supports: the newest git, the newest Python, and the oldest of all.

git and Python come from conda-forge. Each session checks what its tests will find before it runs them.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import nox
from packaging.requirements import Requirement

from . import installing, lists

_LOWER_BOUND_OPERATORS = (">=", "~=", "==")
# Run by the session's Python, which looks for git as the release tool does.
_REPORT_VERSIONS = """
import importlib.metadata, json, platform, subprocess, sys
versions = {name: importlib.metadata.version(name) for name in sys.argv[1:]}
versions["python"] = platform.python_version()
versions["git"] = subprocess.check_output(["git", "version"], text=True).split()[2]
print(json.dumps(versions))
"""


def environment(programs: Iterable[str]) -> dict[str, Any]:
    """The arguments of `nox.session` for an environment with these conda-forge packages, such as `git>=2.56`."""
    return {
        "venv_backend": "micromamba|mamba|conda|none",
        "venv_params": ["--override-channels", "--channel=conda-forge", *programs],
        # A reused environment would keep what was newest when it was made.
        "reuse_venv": False,
    }


def run_tests(session: nox.Session, programs: Iterable[str], pins: Iterable[str] = ()) -> None:
    """Run the tests in an `environment` of `programs`, with the Python packages held to `pins`."""
    if session.venv_backend == "none":
        session.skip("it takes git and Python from conda-forge, and needs micromamba, mamba or conda on PATH")
    pins = list(pins)
    session.install(*pins, *lists.RELEASE_TOOL, *lists.group("test-release"), "--editable=packages/rlbench")
    installing.fill_wheelhouse(session)
    _require_versions(session, programs, pins)
    session.run("python", "-m", "pytest", *installing.TWO_WORKERS, *(session.posargs or ["tests/release"]))


def lower_bounds(dependencies: Iterable[str]) -> list[str]:
    """Each dependency, pinned to the oldest version that it allows."""
    pins = []
    for dependency in dependencies:
        requirement = Requirement(dependency)
        bounds = [each.version for each in requirement.specifier if each.operator in _LOWER_BOUND_OPERATORS]
        if len(bounds) != 1:
            raise ValueError(f"{dependency} needs one lower bound, such as >=1.2. Give it one in pyproject.toml.")
        if requirement.marker is None or requirement.marker.evaluate({"python_version": lists.OLDEST_PYTHON}):
            pins.append(f"{requirement.name}=={bounds[0]}")
    return pins


def unmet(requirements: Iterable[Requirement], versions: Mapping[str, str]) -> list[str]:
    """A sentence for each requirement that the version found does not meet."""
    return [
        f"Wanted {requirement}, but the tests would run on {requirement.name} {versions[requirement.name]}."
        for requirement in requirements
        if not requirement.specifier.contains(versions[requirement.name], prereleases=True)
    ]


def _require_versions(session: nox.Session, programs: Iterable[str], pins: Iterable[str]) -> None:
    packages = [Requirement(pin) for pin in pins]
    names = [package.name for package in packages]
    answer = session.run("python", "-c", _REPORT_VERSIONS, *names, silent=True, log=False, stderr=None)
    if answer is None:
        return  # nox was told only to install.
    versions = json.loads(str(answer))
    if problems := unmet([*map(Requirement, programs), *packages], versions):
        session.error(" ".join(problems))
    session.log("Testing on " + ", ".join(f"{name} {version}" for name, version in versions.items()))
