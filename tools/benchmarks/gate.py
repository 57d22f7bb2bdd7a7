"""How often rlbench cries wolf, how often it catches a real regression, and how long it takes.

    python -m tools.benchmarks.gate {unchanged,planted,torch,simulated} [--runs N] [--busy N]

Every live run compares two commits of a sample project, each built and installed. `--busy` starts that many spinning
processes beside it, for a machine that has no other load.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from git import Git

from . import gate_projects, gate_simulation

PLANTED_SUITE = 48
PLANTS = ["+5%"] * 15 + ["+10%"] * 10 + ["sleep"] * 3 + ["slow 20th call"] * 4


def unchanged(folder: Path, runs: int) -> None:
    """A commit that changes only the version, judged by rlbench and by the plain ±5% rule."""
    _commit_twice(folder, 24)
    passed: Counter[str] = Counter()
    for _ in range(runs):
        result = _compare(folder)
        # Both runs are of the same files, which is the plain rule's best case.
        for file in ("base.json", "head.json"):
            pytest = [sys.executable, "-m", "pytest", "--benchmark-max-time=0.2", f"--benchmark-json={file}"]
            subprocess.run(pytest, cwd=folder, env=os.environ | {"PYTHONPATH": "src"}, check=True, capture_output=True)
        plain = _rlbench(folder, "report", "base.json", "head.json")
        print(f"  the plain rule: {_verdicts(plain)}", flush=True)
        passed.update({"rlbench": result["passed"], "the plain rule": plain["passed"]})
    print(f"Of {runs} runs, these passed: {dict(passed)}")


def planted(folder: Path, runs: int) -> None:
    """Regressions planted in a seeded choice of benchmarks, each counted by itself."""
    found: dict[str, Counter[str]] = defaultdict(Counter)
    for run in range(runs):
        plants = dict(zip(random.Random(run).sample(range(PLANTED_SUITE), len(PLANTS)), PLANTS, strict=True))
        _commit_twice(folder / str(run), PLANTED_SUITE, plants)
        rows = {row["name"]: row for row in _compare(folder / str(run))["benchmarks"]}
        for number in range(PLANTED_SUITE):
            row = rows[f"test_work[{number}]"]
            found[plants.get(number, "nothing")][row["verdict"]] += 1
            if row["verdict"] != ("slower" if number in plants else "same"):
                print(f"  planted {plants.get(number, 'nothing')}: {row}")
    for plant, verdicts in sorted(found.items()):
        print(f"Planted {plant}: {dict(verdicts)}")


def torch(folder: Path, runs: int) -> None:
    """145 unchanged light benchmarks that import torch."""
    _commit_twice(folder, 145, with_torch=True)
    for _ in range(runs):
        _compare(folder)


def simulated(folder: Path, runs: int) -> None:
    """The rule alone, on `runs` suites of 145 and as many single changes of each size."""
    rng = random.Random(0)
    found = gate_simulation.unchanged_suites(rng, runs, 145)
    print(f"Of {runs} unchanged suites, so many hold each verdict: {dict(found)}")
    for typical, total in ((1, 1), (2, 2), (3, 3), (5, 5), (10, 10), (0, 15)):
        noises = [gate_simulation.Noise.draw(rng) for _ in range(runs)]
        verdicts = Counter(gate_simulation.verdict(rng, noise, 145, typical, total) for noise in noises)
        print(f"A typical call {typical:+}% and the total {total:+}%: {dict(verdicts)}")


def _commit_twice(folder: Path, count: int, plants: Mapping[int, str] = {}, with_torch: bool = False) -> None:
    for version, changes in (("1.0.0", {}), ("1.0.1", plants)):
        gate_projects.write(folder, version, count, changes, with_torch)
        git = Git(folder)
        git.init("--quiet")
        git.add("--all")
        git(c=["user.name=Sample", "user.email=sample@example.invalid"]).commit("--quiet", message=version)


def _compare(folder: Path) -> Any:
    start = time.monotonic()
    result = _rlbench(folder, "compare", "HEAD~", "HEAD")
    pairs = max(row["pairs"] for row in result["benchmarks"])
    print(
        f"{_verdicts(result)} in {time.monotonic() - start:.0f} s, {pairs} pairs, load {os.getloadavg()[0]:.1f}",
        flush=True,
    )
    return result


def _rlbench(folder: Path, *args: str) -> Any:
    done = subprocess.run(
        [sys.executable, "-m", "rlbench", *args, "--json"], cwd=folder, capture_output=True, text=True
    )
    if done.returncode not in (0, 1):
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def _verdicts(result: Any) -> dict[str, int]:
    return dict(Counter(row["verdict"] for row in result["benchmarks"]))


def main() -> None:
    campaigns = {
        "unchanged": (unchanged, 20),
        "planted": (planted, 4),
        "torch": (torch, 1),
        "simulated": (simulated, 500),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("campaign", choices=campaigns)
    parser.add_argument("--runs", type=int)
    parser.add_argument("--busy", type=int, default=0)
    options = parser.parse_args()
    campaign, runs = campaigns[options.campaign]
    with ExitStack() as stack:
        for _ in range(options.busy):
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(spinner.kill)
        campaign(Path(stack.enter_context(tempfile.TemporaryDirectory())), options.runs or runs)


if __name__ == "__main__":
    main()
