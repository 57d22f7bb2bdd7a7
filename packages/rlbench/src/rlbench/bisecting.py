"""`bisect`: finding the commit that made a benchmark slower.

Each step asks whether a commit is nearer to GOOD or to BAD, which takes far fewer pairs than finding a small change.
"""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec

from . import rule
from .errors import BenchError
from .git import Repository
from .judging import measured_row
from .measuring.forks import Forks
from .measuring.jobs import Job
from .measuring.pairs import Pairs
from .measuring.trials import Trial
from .measuring.turns import Benchmark
from .measuring.workers import require_benchmarks, started
from .processes import scratch_folder
from .project import Origin
from .request import Request
from .results import FORMAT, Row, short_names
from .sides.side import Side, prepare
from .sides.suite import share
from .text import ending


class BisectStep(msgspec.Struct, frozen=True):
    commit: str
    subject: str
    verdict: Literal["good", "bad", "skipped"]
    change_pct: float | None = None
    """Against GOOD."""


class Bisection(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    commit: str | None = None
    subject: str | None = None
    benchmark: Row | None = None
    """At that commit against the last good one; or at BAD against GOOD, if no commit is named."""
    candidates: list[str] = []
    """Where commits that cannot run hide the answer, those that it is among."""
    also_slower: list[str] = []
    steps: list[BisectStep] = []
    merge_base: str | None = None
    """It takes the place of a GOOD that BAD does not descend from."""


def bisect(request: Request, good: Origin, bad: Origin, tell: Callable[[BisectStep], None]) -> Bisection:
    repo = request.project.repo
    if repo is None or good.folder or bad.folder or not good.commit or not bad.commit:
        raise BenchError("bisect takes two revisions, not folders. Commit your work first.")
    if not _between(repo, good.commit, bad.commit):
        raise BenchError(f"{bad.label} has no commit that {good.label} lacks. Give the older, faster revision first.")
    # What GOOD has gained on a line of its own is no fault of any commit that leads to BAD.
    fork = request.project.merge_base(good, bad)
    if merge_base := fork.commit if fork.commit != good.commit else None:
        good = fork
    assert good.commit
    with scratch_folder() as scratch:
        request.progress(f"Setting up {bad.label}", 0, 0)
        sides = [prepare(request.project, o, scratch / f"{i:04}", request.settings) for i, o in enumerate((good, bad))]
        search = _Search(request, repo, scratch, request.job(sides[1], sides[0]), sides[0], sides[1], tell)
        share(search.job.suite, search.bad, search.good)
        return msgspec.structs.replace(search.run(good.commit, bad.commit), merge_base=merge_base)


@dataclass
class _Search:
    request: Request
    repo: Repository
    scratch: Path
    job: Job
    good: Side
    bad: Side
    tell: Callable[[BisectStep], None]
    steps: list[BisectStep] = field(default_factory=list)
    sides: dict[str, Side] = field(default_factory=dict)

    def run(self, good: str, bad: str) -> Bisection:
        if not (slower := self._find_slower()):
            return Bisection()
        worst, names = slower[0], short_names(trial.benchmark.id for trial in slower)
        others = [names[trial.benchmark.id] for trial in slower[1:]]
        self.sides |= {good: self.good, bad: self.bad}
        good, bad = self._narrow(good, bad, worst)
        if len(candidates := _between(self.repo, good, bad)) > 1:
            return Bisection(benchmark=self._row(worst), candidates=candidates, also_slower=others, steps=self.steps)
        if (self.sides[good], self.sides[bad]) != (self.good, self.bad):
            worst = self._measure(self.sides[good], self.sides[bad], worst.benchmark, worst.threshold)
        subject = self.repo.describe(bad, "%s")
        return Bisection(commit=bad, subject=subject, benchmark=self._row(worst), also_slower=others, steps=self.steps)

    def _narrow(self, good: str, bad: str, whole: Trial) -> tuple[str, str]:
        """The last good commit and the first bad one."""
        while untried := self._untried(_between(self.repo, good, bad)):
            step = self._try(untried[len(untried) // 2], whole)
            good = step.commit if step.verdict == "good" else good
            bad = step.commit if step.verdict == "bad" else bad
        for merged in self._untried(self.repo.describe(bad, "%P").split()[1:]):
            if _between(self.repo, good, merged) and self._try(merged, whole).verdict == "bad":
                return self._narrow(good, merged, whole)
        return good, bad

    def _untried(self, commits: list[str]) -> list[str]:
        tried = {*self.sides, *(step.commit for step in self.steps)}
        return [commit for commit in commits if commit not in tried]

    def _find_slower(self) -> list[Trial]:
        """The benchmarks that are slower at BAD, worst first."""
        with started(self.job, [("head", self.bad)]) as (worker,):
            require_benchmarks(worker, self.job)
        trials = [
            Trial(Benchmark.marked(test, marked), self.job.settings.threshold(test))
            for test, marked in worker.benchmarks.items()
        ]
        self._settle(self.good, self.bad, trials)
        if not any(trial.decision for trial in trials):
            problem = next((problem.message for trial in trials for problem in trial.problems.values()), None)
            advice = f"It must run at both ends.\n{ending(problem)}" if problem else "Raise --budget."
            raise BenchError(f"No benchmark could be compared between GOOD and BAD. {advice}")
        slower = [trial for trial in trials if trial.decision == "slower"]
        return sorted(slower, key=lambda trial: -rule.estimate(trial.scores()).change)

    def _try(self, commit: str, whole: Trial) -> BisectStep:
        """`whole` is the benchmark's trial of BAD against GOOD."""
        self.request.progress(f"Setting up {commit[:10]}", 0, 0)
        slowdown = rule.estimate(whole.scores()).change
        halfway = rule.as_percent(slowdown / 2)
        step = BisectStep(commit, self.repo.describe(commit, "%s"), "skipped")
        folder = self.scratch / f"{len(self.steps) + 2:04}"
        with suppress(BenchError):
            self.sides[commit] = prepare(self.request.project, Origin(commit[:10], commit), folder, self.job.settings)
        if side := self.sides.get(commit):
            share(self.job.suite, self.bad, side)
            trial = self._measure(self.good, side, whole.benchmark, halfway, slowdown)
            if trial.samples and not trial.abandoned:
                change = rule.as_percent(rule.estimate(trial.scores()).change)
                step = BisectStep(commit, step.subject, "bad" if change >= halfway else "good", round(change, 2))
        self.steps.append(step)
        self.tell(step)
        return step

    def _measure(self, base: Side, head: Side, like: Benchmark, threshold: float, whole: float | None = None) -> Trial:
        trial = Trial(Benchmark(like.id, like.parallel, like.apart), threshold, whole)
        self._settle(base, head, [trial])
        return trial

    def _settle(self, base: Side, head: Side, trials: list[Trial]) -> None:
        deadline = time.monotonic() + self.job.settings.budget
        with closing(Forks(self.job, head)) as forks:
            Pairs(self.job, base, head, deadline, self.request.progress, forks).settle(trials, len(trials))

    def _row(self, trial: Trial) -> Row:
        row = measured_row(trial, self.job.settings)
        return msgspec.structs.replace(row, name=short_names([row.id])[row.id])


def _between(repo: Repository, good: str, bad: str) -> list[str]:
    """The first-parent line after `good`, oldest first, ending with `bad`."""
    return repo.run("rev-list", "--first-parent", "--reverse", bad, f"^{good}").split()
