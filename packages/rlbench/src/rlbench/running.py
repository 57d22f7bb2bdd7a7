"""Finding what each side can run, and giving every benchmark its row."""

import time
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass

from . import instructions, rule
from .causes import with_causes
from .judging import INTERRUPTED, OUT_OF_TIME, measured_row, unanswered_row
from .measuring.forks import Forks
from .measuring.jobs import Job
from .measuring.pairs import Pairs
from .measuring.trials import Trial
from .measuring.turns import Benchmark
from .measuring.workers import Problem, Worker, require_benchmarks, started
from .memory import with_memory
from .request import Request
from .results import Row, Shard
from .sides.side import Side
from .text import counted
from .uncompared import OwnSuite, uncompared_rows


@dataclass(frozen=True)
class Findings:
    rows: list[Row]
    """This shard's."""
    ids: list[str]
    """The whole suite's."""
    notes: list[str]


def run_suite(
    request: Request,
    job: Job,
    sides: tuple[Side, Side],
    original: Side | None,
    base_has_suite: bool,
    shard: Shard,
    unreached: Collection[str],
) -> Findings:
    """`original` is the base with its own suite, if that differs. If interrupted, it returns what it has."""
    base, head = sides
    request.progress("Collecting", 0, 0)
    with closing(Forks(job, head)) as forks:
        if base.python != head.python:
            forks.forbid()
        pairs = Pairs(job, base, head, time.monotonic() + job.settings.budget, request.progress, forks)
        run = _Run(request, pairs, shard, unreached)
        try:
            run.complete(original, base_has_suite)
        except KeyboardInterrupt:
            if not any(trial.samples for trial in run.trials):
                raise
            run.break_off()
    return Findings(list(run.rows.values()), run.ids, run.notes)


class _Run:
    def __init__(self, request: Request, pairs: Pairs, shard: Shard, unreached: Collection[str]) -> None:
        self._request, self._pairs, self._shard, self._unreached = request, pairs, shard, unreached
        self._settings = pairs.job.settings
        self._problems: dict[str, dict[str, Problem]] = {}
        self.trials: list[Trial] = []
        self.rows: dict[str, Row] = {}
        self.ids: list[str] = []
        self.notes: list[str] = []

    def complete(self, original: Side | None, base_has_suite: bool) -> None:
        pairs = self._pairs
        before = None
        if original:
            with started(pairs.job, [("base", original)]) as (before,):
                pass
        with pairs.fresh() as (base, head):
            own = OwnSuite(base_has_suite, before or base, original)
            self._sort_out(base, head, own)
            size = len(head.benchmarks.keys() - self._unreached)
            pairs.measure((base, head), self.trials, size, wanted=self.trials)
        self._forecast()
        pairs.settle(self.trials, size)
        if late := sum(trial.open for trial in self.trials):
            budget = self._settings.budget
            self.notes.append(f"The budget of {budget:g} s ran out with {counted(late, 'benchmark')} undecided.")
        self._judge_trials(OUT_OF_TIME)
        self._problems |= {trial.benchmark.id: trial.problems for trial in self.trials if trial.abandoned}
        marks = own.collector.benchmarks | head.benchmarks
        self._add(uncompared_rows(pairs, self._problems, own, marks))
        if self._settings.instructions:
            self._add([instructions.as_counts(row) for row in self.rows.values()])
        self._add(with_memory(pairs, self.trials, self.rows))
        self._add(with_causes(pairs, self.trials, self.rows))

    def break_off(self) -> None:
        self.notes.append(INTERRUPTED)
        self._judge_trials(INTERRUPTED)
        unfinished = {*self._problems, *(trial.benchmark.id for trial in self.trials)} - self.rows.keys()
        self._add([unanswered_row(test, INTERRUPTED, self._settings) for test in unfinished])

    def _sort_out(self, base: Worker, head: Worker, own: OwnSuite) -> None:
        """Each of this shard's benchmarks gets a trial, or has a problem, or is out of the change's reach."""
        before = own.collector
        if not before.benchmarks and (head.death or not head.errors or head.errors.keys() <= before.errors.keys()):
            require_benchmarks(head, self._pairs.job)
        tests = before.benchmarks | head.benchmarks
        unexplained = [path for path in head.errors if not any(test.startswith(path) for test in tests)]
        self.ids = sorted([*tests, *unexplained])
        mine = set(self._shard.part(self.ids))
        for test in dict.fromkeys([*head.benchmarks, *self.ids]):
            if test not in mine:
                continue
            lacking = {
                role: w.absence(test) for role, w in (("base", base), ("head", head)) if test not in w.benchmarks
            }
            if test in head.benchmarks and own.lacks(test):
                lacking["base"] = Problem("skipped", "")
            if lacking:
                self._problems[test] = lacking
            elif test in self._unreached:
                self._add([Row(name=test, id=test, verdict="unreached")])
            else:
                benchmark, threshold = Benchmark.marked(test, tests[test]), self._settings.threshold(test)
                self.trials.append(Trial(benchmark, threshold, counted=self._settings.instructions))

    def _forecast(self) -> None:
        """The first pair is the dearest, since it fills the caches and is not forked. So this errs on the long side."""
        waiting = [trial for trial in self.trials if trial.open]
        left = max(0, self._pairs.deadline - time.monotonic())
        pair = sum(trial.seconds for trial in waiting)
        if not waiting:
            return
        needed = pair * (rule.MIN_PAIRS - 1)
        if any(trial.seconds == 0 for trial in waiting) and not left:
            self._request.tell("The budget cannot suffice: it ran out during the first pair.")
            return
        outlook = "may well suffice" if needed < left else "is unlikely to suffice"
        self._request.tell(
            f"The budget {outlook}. The first pair took {pair:.1f} s, a verdict takes at least {rule.MIN_PAIRS} pairs, "
            f"and {left:.0f} s are left."
        )

    def _judge_trials(self, stopped: str) -> None:
        unjudged = [trial for trial in self.trials if not trial.abandoned and trial.benchmark.id not in self.rows]
        self._add([measured_row(trial, self._settings, stopped) for trial in unjudged])

    def _add(self, rows: Sequence[Row]) -> None:
        self.rows |= {row.id: row for row in rows}
