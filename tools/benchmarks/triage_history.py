"""How long `triage report` takes against a million stored results. Every time is a whole process's.

python -m tools.benchmarks.triage_history
"""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..release.triage import store
from ..release.triage.evidence import Result, Run
from .picks import Clone

COMMITS, SHARDS = 500, 4
TESTS = [f"tests/test_{number // 50}.py::test_{number}" for number in range(2000)]
FLAKY, BROKEN = TESTS[:20], TESTS[20:25]
HEADS = {"25 unrelated failures and 19 new": TESTS[:44], "all 2,000 tests fail": TESTS}


def runs_of(commit: str, failing: Sequence[str]) -> Iterator[Run]:
    failed = set(failing)
    for shard in range(SHARDS):
        results = tuple(
            Result(test, 0, 1, "ValueError: boom", "ValueError: boom") if test in failed else Result(test, 1)
            for test in TESTS[shard::SHARDS]
        )
        job, is_red = f"test (shard {shard + 1}/{SHARDS})", any(result.failures for result in results)
        yield Run(commit, job, "failure" if is_red else "success", lists_passes=True, results=results)


def make_commits(folder: Path, count: int) -> list[str]:
    folder.mkdir()
    clone = Clone(folder)
    clone.git("init", "--quiet", "--initial-branch=main")
    stream = "commit refs/heads/main\ncommitter A <a@example.invalid> 1 +0000\ndata 0\n" * count
    clone.git("fast-import", "--quiet", stdin=stream)
    return clone.git("rev-list", "--reverse", "main").split()


def measure(label: str, folder: Path, *flags: str | Path) -> None:
    seconds = []
    for _ in range(5):
        started = time.perf_counter()
        command = [sys.executable, "-m", "tools.release", "-C", folder, "triage", "report", "--json", *flags]
        done = subprocess.run(command, capture_output=True)
        seconds.append(time.perf_counter() - started)
    verdicts = [failure["verdict"] for failure in json.loads(done.stdout)["failures"]]
    print(f"{label}: {statistics.median(seconds):.2f} s ({verdicts.count('new')} of {len(verdicts)} failures new)")


def main() -> None:
    chance = random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        folder, full, bare = Path(scratch, "repo"), Path(scratch, "full.sqlite"), Path(scratch, "bare.sqlite")
        trunk = make_commits(folder, COMMITS)
        heads = {label: f"{number:040}" for number, label in enumerate(HEADS, 1)}
        with store.opened(full) as history:
            for commit in trunk:
                flakes = [test for test in FLAKY if chance.random() < 0.05]
                history.add(runs_of(commit, flakes + (BROKEN if commit in trunk[-30:] else [])))
        print(f"{COMMITS * len(TESTS):,} results take {full.stat().st_size / 1e6:.0f} MB")
        for file in (bare, full):
            with store.opened(file) as history:
                history.add(run for label, head in heads.items() for run in runs_of(head, HEADS[label]))
        for label, head in heads.items():
            for file, against in ((bare, "no history"), (full, "the history")):
                measure(f"{label}, against {against}", folder, "--head", head, "--base", trunk[-20], "--db", file)


if __name__ == "__main__":
    main()
