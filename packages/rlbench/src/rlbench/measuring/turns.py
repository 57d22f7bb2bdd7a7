"""Timing one benchmark in a set of workers, which take turns and make the same calls."""

import math
import os
import random
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..settings import TURN_TIME, Settings
from .workers import Problem, Worker

_FEWEST_TURNS = 16
_SHORT_TURNS = 48
# Work in other processes comes in bursts, and nothing can be subtracted from its wall time.
_PARALLEL_TURN_SECONDS = 0.015
_LONG_TURN_SECONDS = 0.03
_SHARE_OF_SET_UP = 0.25
_TICK = 1e-9


@dataclass
class Benchmark:
    """One benchmark, and what earlier pairs have shown about how to time it."""

    id: str
    parallel: bool = False
    """It works in other threads or processes, so it is not pinned."""
    apart: bool = False
    """One side is set up, timed and torn down before the other begins."""
    effort: float = 1
    """How many times the usual number of short turns to take."""
    patience: float = 1
    """How many times `max-time` it may be timed for."""
    call_seconds: list[float] = field(default_factory=list)
    """Roughly, for each side."""
    set_up_seconds: float = 0
    """On the side that was quicker to get ready."""

    @classmethod
    def marked(cls, test_id: str, multiprocess: bool) -> "Benchmark":
        return cls(test_id, parallel=multiprocess, apart=multiprocess)


@dataclass
class Run:
    """One worker's go at one benchmark."""

    worker: Worker
    rounds: int | None = None
    """Set by `benchmark.pedantic`."""
    iterations: int = 1
    turns: list[float] = field(default_factory=list)
    calls: list[int] = field(default_factory=list)
    ended: bool = False
    problem: Problem | None = None
    parallel: bool = False
    went_first: bool = False
    findings: Any = None
    """What the worker's meter learned besides the times."""
    crowded: bool = False
    """It could not get ready while the other side was, perhaps because both want one lock, port or device."""

    def order(self, order: str, **details: object) -> dict[str, Any]:
        """Returns nothing once the test has ended."""
        event = None if self.ended else self.worker.order(order, **details)
        if event and event["event"] != "finished":
            return event
        if not self.ended:
            self.ended, self.problem = True, self.worker.death
        if event:
            self.parallel, self.findings = event["parallel"], event["findings"]
            if event["outcome"] != "passed":
                self.problem = Problem(event["outcome"], event["message"])
        return {}

    def time(self, count: int, core: int | None) -> float:
        return max(_TICK, float(self.order("time", count=count, core=core).get("seconds", 0)))

    def per_call(self) -> list[float]:
        return [seconds / calls for seconds, calls in zip(self.turns, self.calls, strict=True)]

    def mean(self) -> float:
        return sum(self.turns) / sum(self.calls)


def measure(
    workers: Sequence[Worker], benchmark: Benchmark, following: str | None, settings: Settings, seed: int
) -> list[Run]:
    """A run for each worker. `following` is their next test, whose fixtures can stay up."""
    runs = [Run(worker) for worker in workers]
    shuffled = random.sample(runs, len(runs))
    shuffled[0].went_first = True
    known, estimates, set_ups = benchmark.call_seconds, [], []
    for group in [[run] for run in shuffled] if benchmark.apart else [shuffled]:
        for run in group:
            start = time.monotonic()
            ready = run.order("begin", id=benchmark.id, following=following, seed=seed, watch=not known)
            set_ups.append(time.monotonic() - start)
            run.rounds, run.iterations = ready.get("rounds"), ready.get("iterations", 1)
            run.crowded = run.ended and not group[0].ended
        if not (live := [run for run in group if not run.ended]):
            continue
        with _one_core(wanted=not benchmark.parallel) as core:
            estimates += _take_turns(live, known, core, benchmark, settings)
        for run in live:
            run.order("end")
    if not any(run.problem for run in runs):
        benchmark.call_seconds = known or estimates
        benchmark.set_up_seconds = min(set_ups)
    return runs


def _take_turns(
    runs: list[Run], known: list[float], core: int | None, benchmark: Benchmark, settings: Settings
) -> list[float]:
    """Returns the time of a call on each side, as the warm-up found it."""
    target = max(settings.turn_time, _PARALLEL_TURN_SECONDS if benchmark.parallel else 0)
    if any(run.rounds for run in runs):
        most = 2 * max(2, round(_SHORT_TURNS * min(1, TURN_TIME / settings.turn_time)))
        plans = [_split(run.rounds or _FEWEST_TURNS, most) for run in runs]
        known = [target]
    else:
        known = known or _calibrate(runs, core, target)
        count, turns = _pace(known, target, benchmark, settings)
        if benchmark.parallel:
            # Wall time is noisy, and timing for longer costs little beside starting the other processes again.
            turns = max(turns, int(_SHARE_OF_SET_UP * benchmark.set_up_seconds / (count * max(known))))
        plans = [[count] * turns for _ in runs]
        if count * max(known) < _LONG_TURN_SECONDS:
            for run in random.sample(runs, len(runs)):
                run.time(count, core)
    order = list(zip(runs, plans, strict=True))
    for turn in range(max(map(len, plans))):
        # ABBA or BAAB, so that a drift in the machine's speed cancels within each four turns.
        order = order[::-1] if turn % 2 else random.sample(order, len(order))
        for run, plan in order:
            if turn < len(plan):
                run.turns.append(run.time(plan[turn], core))
                run.calls.append(plan[turn] * run.iterations)
    return known


def _calibrate(runs: list[Run], core: int | None, target: float) -> list[float]:
    count, quickest = 1, dict.fromkeys(range(len(runs)), math.inf)
    while True:
        turns = [run.time(count, core) for run in runs]
        quickest = {index: min(quickest[index], turn / count) for index, turn in enumerate(turns)}
        if any(run.ended for run in runs) or max(turns) > _LONG_TURN_SECONDS or (count > 1 and min(turns) > target / 2):
            return list(quickest.values())
        count *= 3


def _pace(call_seconds: list[float], target: float, benchmark: Benchmark, settings: Settings) -> tuple[int, int]:
    """The calls in a turn, and the number of turns: enough calls to meet a rare slow one, if there is time."""
    count = max(1, round(min(target / min(call_seconds), max(_LONG_TURN_SECONDS, 5 * target) / max(call_seconds))))
    turn = count * max(call_seconds)
    seconds = benchmark.effort * _SHORT_TURNS * min(target, TURN_TIME)
    wanted = max(_FEWEST_TURNS, settings.min_calls / count, seconds / turn)
    return count, 2 * math.ceil(min(wanted, benchmark.patience * settings.max_time / turn) / 2)


def _split(total: int, most: int) -> list[int]:
    parts = min(total, most)
    return [total // parts + (index < total % parts) for index in range(parts)]


@contextmanager
def _one_core(wanted: bool) -> Iterator[int | None]:
    """The core that the scheduler last gave this process. It stays there too, so each turn is a direct handover."""
    if sys.platform != "linux" or not wanted:
        yield None
        return
    cores = os.sched_getaffinity(0)
    current = int(Path("/proc/thread-self/stat").read_bytes().rpartition(b")")[2].split()[36])
    core = current if current in cores else min(cores)
    os.sched_setaffinity(0, {core})
    try:
        yield core
    finally:
        os.sched_setaffinity(0, cores)
