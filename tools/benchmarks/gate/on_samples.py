"""Campaigns on small pure-Python projects. Each run compares two commits."""

import os
import random
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from statistics import median

from . import projects
from .running import Campaign, commit, neighbours

_COMPARE = ("compare", "HEAD~", "HEAD")
_SMALL_SUITE = 8
_PLANTED_SUITE = 48
_PLANTS = ["+5%"] * 15 + ["+10%"] * 10 + ["sleep"] * 3 + ["slow 20th call"] * 4
_BUDGETS = (0.01, 0.1, 0.3, 0.6, 1, 2, 3, 5, 10)


def unchanged(campaign: Campaign) -> None:
    """A commit that changes only the version. Every other run has a busy neighbour for each core."""
    project = _project(campaign.scratch / "project", _SMALL_SUITE)
    codes: dict[str, Counter[int]] = defaultdict(Counter)
    for run in range(campaign.runs):
        with neighbours(run % 2 * (os.cpu_count() or 1)):
            for gate in campaign.gates:
                codes[gate.name][gate.run(project, *_COMPARE, "--source=src").code] += 1
    for name, found in codes.items():
        print(f"{name}: so many runs had each exit status: {dict(found)}")


def plain_rule(campaign: Campaign) -> None:
    """The same suite, timed twice by pytest-benchmark and judged by the plain ±5% rule."""
    project = _project(campaign.scratch / "project", _SMALL_SUITE)
    passed = 0
    for _ in range(campaign.runs):
        for file in ("base.json", "head.json"):
            pytest = [sys.executable, "-m", "pytest", "--benchmark-max-time=0.2", f"--benchmark-json={file}"]
            subprocess.run(pytest, cwd=project, env=os.environ | {"PYTHONPATH": "src"}, check=True, capture_output=True)
        passed += campaign.gates[0].run(project, "report", "base.json", "head.json").code == 0
    print(f"{passed} of {campaign.runs} runs passed.")


def planted(campaign: Campaign) -> None:
    """Regressions planted in a seeded choice of benchmarks, each counted by itself."""
    found: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for run in range(campaign.runs):
        plants = dict(zip(random.Random(run).sample(range(_PLANTED_SUITE), len(_PLANTS)), _PLANTS, strict=True))
        project = _project(campaign.scratch / str(run), _PLANTED_SUITE, plants)
        for gate in campaign.gates:
            rows = gate.run(project, *_COMPARE).rows
            for number in range(_PLANTED_SUITE):
                found[gate.name, plants.get(number, "nothing")][rows[f"test_work[{number}]"]["verdict"]] += 1
    for (name, plant), verdicts in sorted(found.items()):
        print(f"{name}: planted {plant}: {dict(verdicts)}")


def small(campaign: Campaign) -> None:
    """2% more work in one of 20 benchmarks, a different one in each run."""
    numbers = random.Random(0).sample(range(20), 20)
    caught: Counter[str] = Counter()
    seconds = defaultdict(list)
    for run in range(campaign.runs):
        number = numbers[run % 20]
        project = _project(campaign.scratch / str(run), 20, {number: "+2%"})
        for gate in campaign.gates:
            outcome = gate.run(project, *_COMPARE, "--min-change=1.2", "--source=src")
            row = outcome.rows[f"test_work[{number}]"]
            print(f"  {row['name']}: {row['verdict']}, {row['change_pct']:+}% in {row['pairs']} pairs")
            caught[gate.name] += row["verdict"] == "slower"
            seconds[gate.name].append(outcome.seconds)
    for name, times in seconds.items():
        print(f"{name}: caught {caught[name]} of {campaign.runs}, in a median of {median(times):.1f} s")


def budgets(campaign: Campaign) -> None:
    """One of 20 benchmarks is twice as slow, under budgets from far too short to enough."""
    codes: dict[str, Counter[int]] = defaultdict(Counter)
    for run in range(campaign.runs):
        project = _project(campaign.scratch / str(run), 20, {random.Random(run).randrange(20): "+100%"})
        for budget in _BUDGETS:
            for gate in campaign.gates:
                codes[gate.name][gate.run(project, *_COMPARE, "--source=src", f"--budget={budget}").code] += 1
    for name, found in codes.items():
        print(f"{name}: so many runs had each exit status: {dict(found)}")


def _project(folder: Path, count: int, plants: Mapping[int, str] = {}) -> Path:
    for version, changes in (("1.0.0", {}), ("1.0.1", plants)):
        projects.write(folder, version, count, changes)
        commit(folder, version)
    return folder
