"""Which batch to test next, and what its result means. No file, no network and no clock.

A batch is the front of the queue, and lands only if it passes. When it fails, the search is for the first request that
brings one particular failure. So a flake on the way seldom costs a run, as it still suggests that this failure is
absent. A request is rejected only once its failure has come back several times, and a later run without it is free of
that failure. If the branch alone has it, the queue holds its requests instead.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace


class Failure(NamedTuple):
    job: str
    test: str = ""

    def __str__(self) -> str:
        return f"{self.test} in {self.job}" if self.test else self.job


Failures = tuple[Failure, ...]

_ANY = Failure("")
"""Stands for whatever failed, in the search for a request that fails in another way each time."""
_RUNS_OF_ONE_TREE = 3
_RUNS_IN_ALL = 4
_PATIENCE = 8
"""After so many failed runs with no request leaving, no particular failure is going to be found."""
_DOUBTS = 2
_MOST_FLAKY = 200
_HOLD_SECONDS = 3600
"""A branch can be mended without a commit, as when an outage ends."""


class Batch(msgspec.Struct, frozen=True):
    commit: str
    members: tuple[int, ...]
    """Requests. With none, it tests the branch alone."""
    trees: tuple[str, ...]
    """The branch's, and then the tree after each member."""
    started_at: int
    dispatched_at: int
    passed: bool = False


class Trial(msgspec.Struct, frozen=True):
    """A run that failed."""

    members: tuple[int, ...]
    failures: Failures


class Suspect(msgspec.Struct, frozen=True):
    failures: Failures
    doubts: int = 0
    """How many runs without it have failed in the same way."""


class Breakage(msgspec.Struct, frozen=True):
    """The branch fails by itself."""

    tree: str
    failures: Failures
    found_at: int
    held: tuple[int, ...] = ()
    confirmed: bool = False
    """Whether it has done so twice."""


class Queue(msgspec.Struct, frozen=True, omit_defaults=True):
    batch: Batch | None = None
    trials: tuple[Trial, ...] = ()
    """Oldest first."""
    stalled: int = 0
    """How many runs have failed since a request last left."""
    flaky: Failures = ()
    """The tests that have failed by chance."""
    suspects: dict[int, Suspect] = {}
    """Requests that keep failing. They wait until a run without them shows whether the branch is to blame."""
    breakage: Breakage | None = None

    @property
    def held(self) -> tuple[int, ...]:
        return self.breakage.held if self.breakage else ()


def among(queue: Queue, present: Collection[int], landed: Collection[int]) -> Queue:
    """The queue once all but these requests have left it. What was seen of those that `landed` still counts."""
    trials = []
    for trial in queue.trials:
        members = tuple(each for each in trial.members if each not in landed)
        if members and all(each in present for each in members):
            trials.append(Trial(members, trial.failures))
    queue = replace(
        queue,
        trials=tuple(trials),
        stalled=queue.stalled if tuple(trials) == queue.trials else 0,
        suspects={each: suspect for each, suspect in queue.suspects.items() if each in present},
    )
    if queue.breakage:
        held = tuple(each for each in queue.held if each in present)
        queue = replace(queue, breakage=replace(queue.breakage, held=held) if present else None)
    return queue


def choose(queue: Queue, waiting: Sequence[int], size: int, tree: str, now: int) -> tuple[int, ...] | None:
    """The next batch, on the branch with this `tree`. An empty one tests the branch alone, and None tests nothing."""
    breakage = queue.breakage
    if breakage and (not breakage.confirmed or breakage.tree != tree or now - breakage.found_at > _HOLD_SECONDS):
        return ()
    if any(suspect.doubts >= _DOUBTS for suspect in queue.suspects.values()):
        return ()
    ready = tuple(each for each in waiting if each not in queue.suspects and each not in queue.held)
    if not ready:
        return () if queue.suspects else None
    if (failure := _sought(queue)) is None:
        return ready[:size]
    clear, failing = _bounds(queue.trials, failure)
    # One failure can hide another. So before a request is blamed, all those in front of it must have passed.
    return ready[: max((clear + failing) // 2, 1)]


def after(queue: Queue, failures: Failures, excused: Failures, now: int) -> tuple[Queue, dict[int, Failures]]:
    """The queue once its batch has been tested, and the requests to reject. A batch that passed stays, to be landed."""
    batch = queue.batch
    assert batch
    seen = {*failures, *excused}
    rejected = {each: suspect.failures for each, suspect in queue.suspects.items() if not {*suspect.failures} <= seen}
    doubted = {each: replace(it, doubts=it.doubts + 1) for each, it in queue.suspects.items() if each not in rejected}
    queue = replace(queue, batch=None, suspects=doubted)
    if not batch.members:
        return _after_branch_alone(queue, batch, failures, now), rejected
    queue = _without_flakes(queue, batch, failures)
    if not failures:
        return replace(queue, batch=replace(batch, passed=True), suspects={}, breakage=None), rejected
    if queue.breakage and set(queue.breakage.failures) <= set(failures):
        breakage = replace(queue.breakage, held=(*queue.held, *batch.members))
        return replace(queue, breakage=breakage, trials=(), stalled=0), rejected
    trials = (*queue.trials, Trial(batch.members, failures))
    return _with_suspect(replace(queue, trials=trials, stalled=queue.stalled + 1)), rejected


def _after_branch_alone(queue: Queue, batch: Batch, failures: Failures, now: int) -> Queue:
    explained = [name for suspect in queue.suspects.values() for name in suspect.failures]
    explained += queue.breakage.failures if queue.breakage else ()
    lasting = tuple(name for name in failures if name in explained)
    if not lasting:
        # Any suspect that is left fails in a way that triage now excuses, so it is tried again.
        return replace(queue, suspects={}, breakage=None, trials=() if queue.held else queue.trials)
    if queue.breakage is None:
        return replace(queue, breakage=Breakage(batch.trees[0], lasting, now))
    breakage = Breakage(batch.trees[0], lasting, now, (*queue.held, *queue.suspects), confirmed=True)
    return replace(queue, suspects={}, breakage=breakage, trials=(), stalled=0)


def _without_flakes(queue: Queue, batch: Batch, failures: Failures) -> Queue:
    """What an earlier run showed was chance, if a run with all of its members has since been free of it."""
    trials, flaky = [], list(queue.flaky)
    for trial in queue.trials:
        if set(trial.members) <= set(batch.members):
            flaky += [name for name in trial.failures if name.test and name not in failures]
            trial = Trial(trial.members, tuple(name for name in trial.failures if name in failures))
        trials.append(trial)
    return replace(queue, trials=tuple(trials), flaky=tuple(dict.fromkeys(flaky))[-_MOST_FLAKY:])


def _sought(queue: Queue) -> Failure | None:
    """The failure whose cause is being looked for. One that has flaked before must first be seen twice."""
    if queue.trials and queue.stalled >= _PATIENCE:
        return _ANY
    names = list(dict.fromkeys(name for trial in queue.trials for name in trial.failures))
    if repeated := [name for name in names if len(_showing(queue.trials, name)) > 1]:
        return min(repeated, key=lambda name: _bounds(queue.trials, name)[1])
    return next((name for name in names if name not in queue.flaky), None)


def _showing(trials: Sequence[Trial], failure: Failure) -> list[Trial]:
    return [trial for trial in trials if failure == _ANY or failure in trial.failures]


def _bounds(trials: Sequence[Trial], failure: Failure) -> tuple[int, int]:
    """The size of the largest batch that is free of the failure, and of the smallest that has it."""
    failing = min(len(trial.members) for trial in _showing(trials, failure))
    smaller = [len(trial.members) for trial in trials if len(trial.members) < failing]
    return (0 if failure == _ANY else max(smaller, default=0)), failing


def _with_suspect(queue: Queue) -> Queue:
    """Set the first request aside, if there is enough to show that it brings the failure."""
    if (failure := _sought(queue)) is None:
        return queue
    showing = _showing(queue.trials, failure)
    alone = [trial for trial in showing if len(trial.members) == 1]
    caution = 1 if failure in queue.flaky else 0
    is_sure = len(alone) >= _RUNS_OF_ONE_TREE + caution
    if failure == _ANY:
        is_sure = len(alone) > _RUNS_IN_ALL
    elif failure.test and not caution:
        # A job can fail in the larger batches for another reason, but hardly the very same test.
        is_sure |= len(showing) >= _RUNS_IN_ALL
    if not (alone and is_sure):
        return queue
    last = alone[-1]
    constant = tuple(name for name in last.failures if all(name in trial.failures for trial in showing))
    trials = tuple(trial for trial in queue.trials if last.members[-1] not in trial.members)
    suspects = queue.suspects | {last.members[-1]: Suspect(constant or last.failures)}
    return replace(queue, trials=trials, stalled=0, suspects=suspects)
