"""Putting the made-up project together."""

import json
import random
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ..release.project import Project
from ..release.site import benchmarks
from ..release.triage import store
from . import repository
from .repository import AREAS, Made
from .runs import CI, STILL_BROKEN


@dataclass(frozen=True)
class Size:
    commits: int = 150
    jobs: int = 15
    shards: int = 2
    tests: int = 1500
    pulls: int = 6
    benchmarks: int = 6


def make(folder: Path, size: Size) -> Made:
    """A repository with triage's history and rlbench's in their usual places."""
    ci = CI(size.commits, size.jobs, size.shards, size.tests)
    made = repository.make(folder, size.commits, size.pulls, quarantined=max(ci.flaky, key=ci.flaky.__getitem__))
    made.repo.run("update-ref", "refs/heads/viable/strict", made.trunk[-STILL_BROKEN - 1])
    project = Project.open(folder)
    with store.opened(store.default_path(project)) as history:
        for commit, broken in zip(made.trunk, ci.broken, strict=True):
            history.add(ci.runs(commit, broken))
        for index, (number, head) in enumerate(made.heads.items()):
            base = made.repo.merge_base(head, made.trunk[-1])
            inherited = ci.broken[made.trunk.index(str(base))]
            history.add(ci.runs(head, inherited | ci.new_failure if index % 2 and index > 2 else inherited, number))
    (file := benchmarks.default_path(project)).parent.mkdir()
    file.write_text(_timings([*made.trunk, *made.heads.values()], size.benchmarks), encoding="utf-8")
    return made


def _timings(commits: Sequence[str], count: int) -> str:
    """As `rlbench run` writes them. Every other benchmark has a step."""
    chance, runs = random.Random(0), [dict[str, dict[str, float]]() for _ in commits]
    for number in range(count):
        name = f"benchmarks/test_speed.py::test_{AREAS[number % len(AREAS)]}[{number}]"
        level = 10 ** chance.uniform(-5, -1)
        step = chance.randrange(len(commits) // 4, len(commits) * 3 // 4) if number % 2 == 0 else None
        for index, run in enumerate(runs):
            if index == step:
                level *= 0.7 if number % 4 else 1.2
            seconds = level * chance.gauss(1, 0.012)
            run[name] = {"seconds": seconds, "low": seconds * 0.98, "high": seconds * 1.02}
    shared = {"format": 1, "measured": datetime.now(UTC).isoformat(), "machine": "A made-up machine"}
    records = (shared | {"commit": commit, "benchmarks": run} for commit, run in zip(commits, runs, strict=True))
    return "".join(f"{json.dumps(record)}\n" for record in records)
