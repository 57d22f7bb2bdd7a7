"""Running an rlbench, this checkout's or an earlier one, on a project."""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from git import Git

ROOT = Path(__file__).resolve().parents[3]
_SOURCE = "packages/rlbench/src"


@dataclass(frozen=True)
class Outcome:
    code: int
    seconds: float
    rows: dict[str, Any]

    def named(self, *verdicts: str) -> set[str]:
        return {name for name, row in self.rows.items() if row["verdict"] in verdicts}

    def __str__(self) -> str:
        verdicts = dict(Counter(row["verdict"] for row in self.rows.values()))
        pairs = max((row["pairs"] for row in self.rows.values()), default=0)
        return f"exit {self.code} in {self.seconds:.1f} s, {verdicts}, {pairs} pairs, load {os.getloadavg()[0]:.1f}"


@dataclass(frozen=True)
class Gate:
    name: str
    cache: Path
    source: Path = ROOT / _SOURCE

    @classmethod
    def of(cls, revision: str, folder: Path) -> "Gate":
        check_out(revision, folder / "earlier")
        return cls(revision, folder / "cache", folder / "earlier" / _SOURCE)

    def run(self, project: Path, *args: str) -> Outcome:
        env = os.environ | {"PYTHONPATH": str(self.source), "XDG_CACHE_HOME": str(self.cache)}
        start = time.monotonic()
        command = [sys.executable, "-m", "rlbench", *args, "--json"]
        done = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True)
        result = json.loads(done.stdout)
        rows = {row["name"]: row for row in result.get("benchmarks", [])}
        outcome = Outcome(done.returncode, time.monotonic() - start, rows)
        print(f"{self.name}: {outcome}", *result.get("notes", []), result.get("error", ""), flush=True)
        return outcome


@dataclass(frozen=True)
class Campaign:
    folder: Path
    """It may hold what an earlier campaign left."""
    scratch: Path
    gates: list[Gate]
    """This checkout's comes first."""
    runs: int


def check_out(revision: str, folder: Path) -> None:
    Git(ROOT).clone("--quiet", "--no-checkout", ROOT, folder)
    Git(folder).checkout("--quiet", "--detach", Git(ROOT).rev_parse(revision))


def commit(folder: Path, message: str) -> None:
    git = Git(folder)
    git.init("--quiet")
    git.add("--all")
    git(c=["user.name=Sample", "user.email=sample@example.invalid"]).commit("--quiet", message=message)


@contextmanager
def neighbours(count: int) -> Iterator[None]:
    """Processes that do nothing but keep a core busy."""
    with ExitStack() as stack:
        for _ in range(count):
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(spinner.kill)
        yield
