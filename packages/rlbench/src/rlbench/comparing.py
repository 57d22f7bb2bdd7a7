"""`compare`: setting both sides up, finding what each can run, and giving every benchmark a verdict."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from .errors import BenchError
from .judging import OUT_OF_TIME, alone_row, measured_row
from .measuring.alone import run_alone
from .measuring.pairs import Pairs, Progress, Trial
from .measuring.turns import Benchmark
from .measuring.workers import Job, Problem, Worker, started
from .processes import scratch_folder
from .project import Origin, Project
from .results import Comparison, Label, Row, Shard, by_importance, short_names
from .settings import Settings, matches
from .sides.side import Side, prepare
from .sides.suite import locate, share
from .text import counted, ending


@dataclass(frozen=True)
class Request:
    project: Project
    settings: Settings
    keyword: str | None
    progress: Progress

    def job(self, head: Side, *others: Side) -> Job:
        sides = (head, *others)
        for index, name in enumerate(self.settings.source):
            if not any(side.paths[index].is_dir() for side in sides):
                raise BenchError(f"{head.origin.label} has no folder {name}. Correct --source.")
        # With two interpreters, a module that one side provides may be a dependency of the other.
        modules = {name for side in sides if len({side.python for side in sides}) == 1 for name in side.modules()}
        origins = {side.origin.folder or self.project.root for side in sides}
        return Job(locate(self.project, head, self.settings.suite), self.settings, self.keyword, modules, origins)


def compare(
    request: Request,
    base: Origin,
    head: Origin,
    shard: Shard | None = None,
    pythons: tuple[str | None, str | None] = (None, None),
) -> Comparison:
    start = time.monotonic()
    with scratch_folder() as scratch:
        sides = []
        for role, origin, python in zip(("base", "head"), (base, head), pythons, strict=True):
            request.progress(f"Setting up {origin.label}", 0, 0)
            sides.append(prepare(request.project, origin, scratch / role, request.settings, python))
        job = request.job(sides[1], sides[0])
        original = share(job.suite, sides[1], sides[0])
        request.progress("Collecting", 0, 0)
        pairs = Pairs(job, sides[0], sides[1], time.monotonic() + request.settings.budget, request.progress)
        rows, ids, notes = _compare(pairs, original, shard or Shard(1, 1))
    if shard:
        shard = replace(shard, suite=hashlib.sha256(ascii(ids).encode()).hexdigest())
    names = short_names(ids)
    result = Comparison(
        passed=not any(row.blocks for row in rows),
        base=Label(base.label, base.commit),
        head=Label(head.label, head.commit),
        benchmarks=by_importance(replace(row, name=names[row.id]) for row in rows),
        shard=shard,
        seconds=round(time.monotonic() - start, 1),
        notes=notes,
    )
    if not shard:
        require_something(result)
    return result


def require_something(result: Comparison) -> None:
    if result.compared_nothing():
        reasons = "\n".join(f"{row.name}: {row.verdict}. {row.note}" for row in result.benchmarks[:3])
        cause = "No benchmark ran on both sides"
        if any(row.note.startswith(OUT_OF_TIME) for row in result.benchmarks):
            cause = "Raise --budget, or choose fewer benchmarks with -k"
        raise BenchError(f"Nothing was compared. {cause}.\n{ending(reasons or 'All were skipped.')}")


def require_benchmarks(worker: Worker, job: Job) -> None:
    if worker.death or (worker.errors and not worker.benchmarks):
        message = worker.death.message if worker.death else next(iter(worker.errors.values()))
        advice = "Check -k and --pytest-arg, and make" if job.keyword or job.settings.pytest_args else "Make"
        raise BenchError(f"pytest cannot collect the suite. {advice} it run under plain pytest.\n{ending(message)}")
    if not worker.benchmarks:
        matching = f" that matches -k {job.keyword!r}" if job.keyword else ""
        raise BenchError(
            f"{job.suite.path} has no test{matching} that uses the `benchmark` fixture. Check --suite and -k."
        )


def _compare(pairs: Pairs, original: Side | None, shard: Shard) -> tuple[list[Row], list[str], list[str]]:
    """This shard's rows, the whole suite's ids, and notes. `original` is the base with its own, different suite."""
    job, settings = pairs.job, pairs.job.settings
    before = None
    if original:
        with started(job, [("base", original)]) as (before,):
            pass
    with pairs.fresh() as (base, head):
        before = before or base
        if not before.benchmarks and (head.death or not head.errors or head.errors.keys() <= before.errors.keys()):
            require_benchmarks(head, job)
        tests = {**before.benchmarks, **head.benchmarks}
        unexplained = [path for path in head.errors if not any(test.startswith(path) for test in tests)]
        ids = sorted([*tests, *unexplained])
        mine = set(ids[shard.index - 1 :: shard.count])
        new = _new(head, before)
        trials = [
            Trial(Benchmark.marked(test, marked), settings.threshold(test))
            for test, marked in head.benchmarks.items()
            if test in mine and test in base.benchmarks and test not in new
        ]
        size = len(head.benchmarks)
        pairs.measure((base, head), trials, size, wanted=trials)
    pairs.settle(trials, size)

    rows = [measured_row(trial, settings) for trial in trials if not trial.abandoned]
    problems = {trial.benchmark.id: dict(trial.problems) for trial in trials if trial.abandoned}
    for test in mine - {trial.benchmark.id for trial in trials}:
        problems[test] = {
            role: w.absence(test) for role, w in (("base", base), ("head", head)) if test not in w.benchmarks
        }
        if test in new:
            problems[test]["base"] = Problem("skipped", "")
    rows += _uncompared(pairs, problems, original, before, tests)
    return rows, ids, _notes(job, trials, ids, suites_differ=original is not None)


def _notes(job: Job, trials: Sequence[Trial], ids: Sequence[str], suites_differ: bool) -> list[str]:
    settings = job.settings
    notes = ["The suite differs between the sides, so the head's copy ran on both."] if suites_differ else []
    if late := sum(trial.open for trial in trials):
        notes.append(f"The budget of {settings.budget:g} s ran out with {counted(late, 'benchmark')} undecided.")
    if not job.keyword:
        unused = [p for p in (*settings.thresholds, *settings.accept) if not any(matches(p, test) for test in ids)]
        notes += [f"No benchmark matches {pattern!r}, which has a threshold or is accepted." for pattern in unused]
    return notes


def _new(head: Worker, before: Worker) -> set[str]:
    """What the base's own suite lacks. Where it has none, or cannot collect it, nothing is known to be new."""
    missing = head.benchmarks.keys() - before.benchmarks.keys() if before.benchmarks else set()
    return {test for test in missing if before.absence(test).kind == "skipped"}


def _uncompared(
    pairs: Pairs,
    problems: dict[str, dict[str, Problem]],
    original: Side | None,
    before: Worker,
    marks: Mapping[str, bool],
) -> Sequence[Row]:
    """Rows for the benchmarks that at least one side cannot run. `before` has collected the base's own suite."""

    def benchmarks(tests: Sequence[str]) -> list[Benchmark]:
        return [Benchmark.marked(test, marks.get(test, False)) for test in tests]

    head_only = sorted(test for test, found in problems.items() if "head" not in found)
    runs = dict(zip(head_only, run_alone(pairs.job, "head", pairs.head, benchmarks(head_only)), strict=True))
    for test, run in runs.items():
        if run.problem:
            problems[test]["head"] = run.problem
    if original:
        # The head's copy of a benchmark may be what is broken, so ask the base's own copy how things were.
        both = sorted(test for test, found in problems.items() if len(found) == 2)
        for test in both:
            problems[test]["base"] = before.absence(test)
        again = [test for test in both if test in before.benchmarks]
        for test, run in zip(again, run_alone(pairs.job, "base", original, benchmarks(again)), strict=True):
            del problems[test]["base"]
            if run.problem:
                problems[test]["base"] = run.problem
    rows = (alone_row(test, found.get("base"), found.get("head"), runs.get(test)) for test, found in problems.items())
    return [row for row in rows if row]
