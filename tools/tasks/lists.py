"""What the sessions install and which cells the matrices have, as the pyproject.toml files say."""

from pathlib import Path

import nox

ROOT = Path(__file__).resolve().parents[2]
_PYPROJECT = nox.project.load_toml(ROOT / "pyproject.toml")
_TASKS = _PYPROJECT["tool"]["tasks"]

RELEASE_TOOL: list[str] = _PYPROJECT["project"]["dependencies"]
RLBENCH: list[str] = nox.project.load_toml(ROOT / "packages/rlbench/pyproject.toml")["project"]["dependencies"]
PACKAGES = sorted(file.parent for file in ROOT.glob("packages/*/pyproject.toml"))

TORCH: str = _TASKS["torch"]
PEERS_TORCH: str = _TASKS["peers-torch"]
GITHUB_OPENAPI: str = _TASKS["github-openapi"]
GITHUB_WEBHOOKS: str = _TASKS["github-webhooks"]
ACTIONLINT: str = _TASKS["actionlint"]
TORCH_INDEXES: dict[str, str] = _TASKS["torch-indexes"]
EXTRA_LIMITS: dict[str, dict[str, str]] = _TASKS["extras"]
CPU_PYTHONS: list[str] = _TASKS["tests-cpu"]["python"]
CPU_TORCHES: list[str] = _TASKS["tests-cpu"]["torch"]
GPU_CELLS: list[tuple[str, str]] = [(cell["torch"], cell["cuda"]) for cell in _TASKS["tests-gpu"]["cells"]]

OLDEST_PYTHON: str = _PYPROJECT["project"]["requires-python"].removeprefix(">=")
OLDEST_TOOLS = [f"git=={_TASKS['oldest-git']}.*", f"python=={OLDEST_PYTHON}.*"]
NEWEST_GIT = [f"git>={_TASKS['newest-git']}", f"python=={OLDEST_PYTHON}.*"]
NEWEST_PYTHON = [f"python>={_TASKS['newest-python']}"]


def group(name: str) -> tuple[str, ...]:
    return nox.project.dependency_groups(_PYPROJECT, name)
