"""Measuring fresh pairs of processes until every benchmark is decided or the time is spent.

Each process has a speed of its own, which no number of calls averages out. So a pair counts as one observation.
"""

import random
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from .. import rule
from ..errors import BenchError
from ..request import Progress
from ..sides.side import Side
from .forks import Forks
from .jobs import Job
from .samples import sample
from .trials import Trial
from .turns import Benchmark, measure
from .workers import Problem, Worker, started

# With few benchmarks open, starting the processes is most of a pair's cost, so each is timed for longer.
_FEW = 32
_MOST_EFFORT = 4
_PATIENCE_IF_NOISY = 3
_PAIRS_TO_CONVICT = 16


@dataclass(frozen=True)
class Pairs:
    job: Job
    base: Side
    head: Side
    deadline: float
    progress: Progress
    forks: Forks

    @contextmanager
    def fresh(self) -> Iterator[tuple[Worker, Worker]]:
        sides = random.sample([("base", self.base), ("head", self.head)], 2)
        job = replace(self.job, watches_reads=self.forks.has_yet_to_learn)
        with started(job, sides, random.randrange(1, 2**32), self.forks.server()) as workers:
            by_role = {role: worker for (role, _), worker in zip(sides, workers, strict=True)}
            yield by_role["base"], by_role["head"]
        self.forks.learn(workers)

    def settle(self, trials: Sequence[Trial], suite_size: int) -> None:
        pair_seconds = 0.0
        while any(trial.open for trial in trials) and (start := time.monotonic()) < self.deadline:
            wanted = left = [trial for trial in trials if trial.open]
            with self.fresh() as workers:
                # A conviction takes many pairs, and there may be no time to give all of them that many.
                if self.deadline - start < _PAIRS_TO_CONVICT * pair_seconds:
                    wanted = _most_urgent(left, start_seconds=time.monotonic() - start)
                self.measure(workers, trials, suite_size, wanted)
            pair_seconds = time.monotonic() - start if len(wanted) == len(left) else pair_seconds
            _give_up_on_stragglers(trials)

    def measure(
        self, workers: tuple[Worker, Worker], trials: Sequence[Trial], suite_size: int, wanted: Sequence[Trial]
    ) -> None:
        """Give each of the `wanted` trials one more sample, or as many of them as these workers live for."""
        roles = dict(zip(("base", "head"), workers, strict=True))
        queue = sorted(
            (trial for trial in wanted if self._collected(trial, roles)), key=lambda trial: trial.benchmark.apart
        )
        following = [None if trial.benchmark.apart else trial.benchmark.id for trial in queue[1:]]
        seed, pair = random.randrange(2**31), 1 + max((len(trial.samples) for trial in queue), default=0)
        for place, (trial, next_id) in enumerate(zip(queue, [*following, None], strict=False), 1):
            if (start := time.monotonic()) >= self.deadline or any(worker.death for worker in workers):
                return
            if trial.benchmark.parallel:
                self.forks.await_quiet()
                start = time.monotonic()
            decided = sum(not trial.open for trial in trials)
            self.progress(f"Pair {pair}, benchmark {place} of {len(queue)}", decided, len(trials))
            benchmark = trial.benchmark
            benchmark.effort = min(_MOST_EFFORT, max(1, _FEW / len(queue)))
            if len(trial.samples) >= rule.MIN_PAIRS and not trial.flag:
                benchmark.patience = _PATIENCE_IF_NOISY
            base, head = measure(workers, benchmark, next_id, self.job.settings, seed)
            trial.seconds = time.monotonic() - start
            if base.crowded or head.crowded:
                benchmark.apart = True
            elif base.problem or head.problem:
                for role, run in (("base", base), ("head", head)):
                    if run.problem:
                        self._stumble(trial, role, run.worker, run.problem)
            elif trial.counted and (base.parallel or head.parallel):
                for role in roles:
                    trial.stumble(role, Problem("idle", "It works in other processes or threads, so it must be timed."))
            elif (base.parallel or head.parallel) and not benchmark.parallel:
                trial.benchmark = Benchmark.marked(benchmark.id, multiprocess=True)
            else:
                trial.add(sample(base, head, interleaved=not benchmark.apart), trials, suite_size)
        self._require_own_code(workers, trials)

    def _collected(self, trial: Trial, workers: dict[str, Worker]) -> bool:
        lacking = {role: worker for role, worker in workers.items() if trial.benchmark.id not in worker.benchmarks}
        for role, worker in lacking.items():
            self._stumble(trial, role, worker, worker.absence(trial.benchmark.id))
        return not lacking

    def _stumble(self, trial: Trial, role: str, worker: Worker, problem: Problem) -> None:
        """Forking may be the cause, so nothing that goes wrong in a fork is held against a benchmark."""
        if worker.forked:
            self.forks.forbid()
        else:
            trial.stumble(role, problem)

    def _require_own_code(self, workers: Sequence[Worker], trials: Sequence[Trial]) -> None:
        """With two interpreters, the code under test may be installed in them."""
        if self.base.python != self.head.python:
            return
        first_pair = max((len(trial.samples) for trial in trials), default=0) == 1
        if first_pair and not any(worker.used_own_code or worker.death for worker in workers):
            raise BenchError(
                "The benchmarks import nothing from either side, so both would time the same code. "
                "Keep the code under test outside the suite, and name its folder with --source."
            )


def _most_urgent(trials: list[Trial], start_seconds: float) -> list[Trial]:
    """Those that look slower. Else all but those that have had a chance to, and cost more than starting a pair does."""
    cheap = [trial for trial in trials if len(trial.samples) < rule.PAIRS_TO_SCREEN or trial.seconds <= start_seconds]
    return [trial for trial in trials if trial.suspect] or cheap or trials


def _give_up_on_stragglers(trials: Sequence[Trial]) -> None:
    """While one benchmark needs another pair of processes, the others may as well use it."""
    left = [trial for trial in trials if trial.open]
    if all(rule.is_straggler(trial.scores(), trial.threshold, len(left) / len(trials)) for trial in left):
        for trial in left:
            trial.decision = "inconclusive"
