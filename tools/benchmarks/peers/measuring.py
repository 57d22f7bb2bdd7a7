"""Having rlbench time TorchRL as its base and rlcore as its head."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import msgspec
import pytest

ROOT = Path(__file__).resolve().parents[3]
SUITE = ROOT / "packages" / "rlbench" / "benchmarks"
_SETTINGS = """
[tool.rlbench]
suite = "benchmarks"
source = ["src"]
min-change = 1e6  # No ratio reaches this, so each benchmark stops at the five pairs that give it an interval.
turn-time = 0.02  # Or the faster side would spend most of a turn on warming the caches again.
timeout = 900
"""


class SuiteError(Exception):
    """The comparison could not run."""


class Row(msgspec.Struct, frozen=True):
    """One benchmark. A ratio is TorchRL's time over rlcore's."""

    name: str
    pairs: int
    note: str
    ours: float | None
    theirs: float | None
    ratio: float | None
    low: float | None
    high: float | None


Rows = dict[str, Row]


def selects_something(marks: str, keyword: str) -> bool:
    command = [sys.executable, "-m", "pytest", str(SUITE), "--collect-only", "--quiet", f"-m={marks}", f"-k={keyword}"]
    return subprocess.run(command, capture_output=True).returncode != pytest.ExitCode.NO_TESTS_COLLECTED


def measure(marks: str, keyword: str, device: str, budget: float) -> Rows:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(SUITE, Path(folder, "benchmarks"))
        shutil.copytree(ROOT / "packages" / "rlcore" / "src", Path(folder, "src"))
        Path(folder, "pyproject.toml").write_text(_SETTINGS, encoding="utf-8")
        # A shard is reported even where the budget left too few pairs for an interval.
        command = [sys.executable, "-m", "rlbench", "-C", folder, "compare", ".", ".", "--shard=1/1", "--json"]
        command += [f"--budget={budget}", f"--pytest-arg=-m={marks}", f"--pytest-arg=--device={device}"]
        command += ["-k", keyword] if keyword else []
        done = subprocess.run(command, env=os.environ | {"RL_BASE_LIBRARY": "torchrl"}, stdout=subprocess.PIPE)
    result = json.loads(done.stdout or "{}")
    if "benchmarks" not in result:
        raise SuiteError("rlbench could not compare the libraries.")
    return {row["name"]: from_rlbench(row) for row in result["benchmarks"]}


def from_rlbench(row: dict[str, Any]) -> Row:
    changes = (row["change_pct"], row["high_pct"], row["low_pct"])
    ratio, low, high = (None if change is None else 100 / (100 + change) for change in changes)
    return Row(row["name"], row["pairs"], row["note"], row["head_seconds"], row["base_seconds"], ratio, low, high)


def load(folder: Path) -> Rows:
    try:
        return msgspec.json.decode((folder / "rows.json").read_bytes(), type=Rows)
    except (OSError, msgspec.DecodeError) as error:
        raise SuiteError(f"There are no rows to keep in {folder}: {error}. Run without --keep.") from error


def save(rows: Rows, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "rows.json").write_bytes(msgspec.json.encode(rows))
