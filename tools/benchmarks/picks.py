"""How right and how fast `pick` is on pytorch/rl's real releases, and how it scales on a generated history.

    python -m tools.benchmarks.picks CLONE

CLONE is a clone of pytorch/rl, which is only read. Every time is a whole process's.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from git import Git, GitCommandError

BRANCH = "release/benchmark"


@dataclass(frozen=True)
class Clone:
    folder: Path

    def git(self, *args: str, stdin: str = "") -> str:
        with tempfile.TemporaryFile() as stream:
            stream.write(stdin.encode())
            stream.seek(0)
            return str(Git(self.folder).execute(["git", *args], istream=stream)).strip()

    def release(self, onto: str, *args: str) -> Any:
        self.git("branch", "--force", "--no-track", BRANCH, onto)
        command = [sys.executable, "-m", "tools.release", "-C", str(self.folder), *args, "--onto", BRANCH, "--json"]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)

    def pick(self, onto: str, *args: str) -> Any:
        return self.release(onto, "pick", *args, "--allow-reverted", "--no-name-check")

    def cherry_pick(self, onto: str, commits: list[str]) -> tuple[bool, float]:
        """Whether git applies them cleanly, and how long it takes."""
        self.git("checkout", "--quiet", "--force", "--detach", onto)
        start = time.perf_counter()
        try:
            Git(self.folder).cherry_pick("-x", "--keep-redundant-commits", *commits)
            clean = True
        except GitCommandError:
            clean = False
        seconds = time.perf_counter() - start
        self.git("cherry-pick", "--quit")
        return clean, seconds


def timed(work: Callable[..., Any], *args: str) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(*args), time.perf_counter() - start


def names(run: Any) -> list[str]:
    return [*(str(pick["pr"] or pick["source"]) for pick in run["picks"]), "--keep-order"]


def accuracy(clone: Clone, cases: Any) -> None:
    runs, already = cases["runs"], cases["already"]
    same = sum(clone.pick(run["onto"], *names(run))["tree"] == run["picks"][-1]["tree"] for run in runs)
    print(f"runs of picks that give the maintainer's tree: {same}/{len(runs)}")
    seen = [clone.pick(case["branch_tip"], case["source"], "--dry-run")["picks"][0]["status"] for case in already]
    print(f"earlier picks recognised: {seen.count('present')}/{len(already)}")


def plans(clone: Clone, cases: Any) -> None:
    short, false, seconds = 0, 0, []
    for case in cases["prerequisites"]:
        answer, took = timed(clone.pick, case["onto"], case["source"], "--dry-run")
        seconds.append(took)
        if needs := answer["picks"][0]["needs"]:
            false += not clone.cherry_pick(case["onto"], [*needs, case["source"]])[0]
            short += len(needs) <= len(case["needs"])
    median, ninetieth = statistics.median(seconds), statistics.quantiles(seconds, n=10)[-1]
    print(f"plans no longer than the best known: {short}/{len(seconds)}; that git cannot replay: {false}")
    print(f"seconds a plan: median {median:.2f}, 90% {ninetieth:.2f}, slowest {max(seconds):.2f}")


def speed(clone: Clone, cases: Any) -> None:
    run = max(cases["runs"], key=lambda run: len(run["picks"]))
    commits = [pick["source"] for pick in run["picks"]]
    pairs = [
        (timed(clone.pick, run["onto"], *names(run))[1], clone.cherry_pick(run["onto"], commits)[1]) for _ in range(5)
    ]
    ours, gits = map(statistics.median, zip(*pairs, strict=True))
    print(f"{len(commits)} picks: {ours:.2f} s, against {gits:.2f} s for git cherry-pick -x")
    answer, took = timed(clone.release, "origin/main~300", "candidates", "--no-plans", "--trunk", "main")
    print(f"candidates over {len(answer['candidates'])} commits, without plans: {took:.2f} s")


def scaling(folder: Path) -> None:
    clones = {size: generated(folder / str(size), size) for size in (2_800, 28_000)}
    for distance in (100, 1_000):
        seconds: dict[int, list[float]] = {size: [] for size in clones}
        for _ in range(5):
            for size, clone in clones.items():
                seconds[size].append(timed(clone.pick, clone.git("rev-parse", f"main~{distance}"), str(size))[1])
        figures = ", ".join(f"{statistics.median(times):.2f} s in {size:,} commits" for size, times in seconds.items())
        print(f"one pick, {distance:,} commits from the branch point: {figures}")


def generated(folder: Path, size: int) -> Clone:
    """A history in which commit N lands pull request N, and the last one adds a file."""
    Git().init("--quiet", "--initial-branch=main", folder)
    clone = configured(folder)
    stream = "".join(
        f"commit refs/heads/main\ncommitter A <a@example.invalid> {number * 600} +0000\n"
        f"data <<END\nChange (#{number})\nEND\n"
        f"M 644 inline {number % 20}/{number % 500 if number < size else 'new'}.txt\ndata <<END\n{number}\nEND\n"
        for number in range(1, size + 1)
    )
    clone.git("fast-import", "--quiet", stdin=stream)
    return clone


def configured(folder: Path) -> Clone:
    clone = Clone(folder)
    clone.git("config", "user.name", "Benchmark")
    clone.git("config", "user.email", "benchmark@example.invalid")
    return clone


def main(source: str) -> None:
    cases = json.loads(Path(__file__).with_name("rl_picks.json").read_text())
    with tempfile.TemporaryDirectory() as scratch:
        Git().clone("--quiet", "--shared", source, Path(scratch, "rl"))
        clone = configured(Path(scratch, "rl"))
        for measure in (accuracy, plans, speed):
            measure(clone, cases)
        scaling(Path(scratch))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
