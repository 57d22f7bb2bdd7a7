"""A job's log: its tests, the steps that failed, and why."""

from collections.abc import Iterable
from enum import IntEnum, auto
from itertools import repeat

from .causes import CauseRanker
from .findings import Cause, Excerpt, Failure, Findings, Kind
from .lines import batches_of_lines, lines_between, where
from .rules import Rulebook
from .runners import Runners
from .runners.tally import MAX_FAILING, Tally
from .steps import MARKERS, LogSteps

_NOT_ITS_OWN = 124
"""From this exit status on, a timeout, the shell or a signal ended the command."""
_LINES_BEFORE, _LINES_AFTER = 25, 5
_LONGEST_QUOTED = 300


def read_log(text: Iterable[str], rulebook: Rulebook) -> Findings:
    """Only markers and test runners' lines are taken one at a time. What lies between them is passed on in bulk."""
    steps = LogSteps(rulebook.screen)
    tally = Tally(steps)
    runners = Runners(tally)

    def begin_step(first: int, lines: list[str]) -> None:
        number, line = next(((number, line) for number, line in enumerate(lines, first) if line), (0, ""))
        if line and steps.begins(number, line):
            runners.finish()

    def output(first: int, lines: list[str]) -> None:
        if steps.header is not None:
            begin_step(first, lines)
        if not steps.muted:
            steps.output(first, runners.unclaimed(first, lines) if tally.listener else lines)

    first = 1
    for lines in batches_of_lines(text):
        matches, marked = runners.matches(lines), list(map(str.startswith, lines, repeat(MARKERS)))
        done = 0
        for index in where(matches, marked):
            if done < index:
                output(first + done, lines[done:index])
            number, line, done = first + index, lines[index], index + 1
            if steps.header is not None:
                begin_step(number, [line])
            if marked[index]:
                if line.startswith(("##[error]", "##[continued]")):
                    runners.overhear(line.partition("]")[2])
                steps.marker(number, line)
            elif not steps.muted and (match := matches[index]) and not runners.take(number, match):
                output(number, [line])
        output(first + done, lines[done:])
        steps.sift()
        first += len(lines)
    runners.finish()
    steps.close(first - 1)
    return _conclude(steps, tally, rulebook)


def excerpt(text: Iterable[str], cause: Cause) -> Excerpt:
    first = max(1, cause.line - _LINES_BEFORE)
    lines = lines_between(text, first, cause.line + _LINES_AFTER)
    return Excerpt(first, cause.line, tuple(line[:_LONGEST_QUOTED] for line in lines))


def _conclude(steps: LogSteps, tally: Tally, rulebook: Rulebook) -> Findings:
    blamed = tally.blamed()
    rankers = [CauseRanker(step, rulebook) for step in steps.failed]
    # With no step clearly marked as the one, the log has no markers, breaks off, or is of a job that passed.
    if all(_weight(ranker, blamed) < _Weight.EXITED for ranker in rankers):
        rest = CauseRanker(steps.rest, rulebook)
        if _shows_failure(rest, blamed, finished=steps.finished) or (tally.incomplete and not steps.finished):
            rankers.append(rest)
    chosen = max(rankers, key=lambda ranker: _weight(ranker, blamed), default=None)

    failures: list[Failure] = []
    fault = None
    for ranker in rankers:
        step = ranker.step
        if step.exited or (ranker is chosen and (step.failed or not steps.finished)):
            found = ranker.failures(tests_failed=any(map(step.holds, blamed)))
            # Later steps often fail because of a fault, but its step may also have been allowed to fail.
            failures += [each for each in found if not fault or (each.kind is Kind.SPECIFIC and not step.tidying)]
        if ranker is chosen and ranker.best and ranker.best.meaning == "infrastructure":
            fault = ranker.best
            if fault.stops:
                break
    killed = any(not 0 <= ranker.step.status < _NOT_ITS_OWN for ranker in rankers)
    if blamed and not failures and (killed or tally.broke_off):
        failures.append(Failure("The tests broke off, and no failed test explains it.", Kind.GENERIC))
    if tally.unread_failures:
        failures.append(Failure("Some tests failed, and their reports could not be read.", Kind.GENERIC))
    if tally.dropped_failures:
        failures.append(Failure(f"Only the first {MAX_FAILING:,} failing tests were read.", Kind.GENERIC))
    stopped = tally.incomplete or killed or any(ranker.stopped_early for ranker in rankers)
    cause = _cause(chosen, blamed) if chosen else None
    return Findings(tally.cases(rulebook), tuple(failures), cause, stopped, tuple(tally.unfinished))


def _shows_failure(ranker: CauseRanker, blamed: list[Cause], *, finished: bool) -> bool:
    """Whether steps that the runner did not mark as failed still look it."""
    best = ranker.best
    if any(map(ranker.step.holds, blamed)):
        return True
    if best is None:
        return False
    return best.reported or best.meaning in ("crash", "diagnostic") or not (finished or best.survived)


class _Weight(IntEnum):
    """How likely a step is to be the one that failed the job. Among equals it is the first."""

    VAGUE = auto()
    OUTLIVED = auto()  # Only clean-up runs after a failure, so this step was probably allowed to fail.
    ANNOUNCED = auto()
    UNMARKED = auto()
    EXITED = auto()
    WORKED = auto()


def _weight(ranker: CauseRanker, blamed: list[Cause]) -> _Weight:
    step, best = ranker.step, ranker.best
    if any(map(step.holds, blamed)) or (best and (best.final or best.meaning in ("diagnostic", "crash"))):
        return _Weight.WORKED
    if step.exited and step.long:
        return _Weight.WORKED
    if step.failed and (step.outlived or step.tidying):
        return _Weight.OUTLIVED
    # An action that met a fault may have been allowed to fail, and must not excuse a later step.
    if step.exited or (step.action_failed and best and best.meaning != "infrastructure"):
        return _Weight.EXITED
    if step.failed:
        return _Weight.ANNOUNCED
    return _Weight.UNMARKED if best and best.specific else _Weight.VAGUE


def _cause(ranker: CauseRanker, blamed: list[Cause]) -> Cause | None:
    best = ranker.best
    tests = [cause for cause in blamed if ranker.step.holds(cause)]
    if tests and not (best and best.final and best.specific):
        return _first_of_last_list(sorted(tests, key=lambda cause: cause.line))
    return best.cause if best else None


def _first_of_last_list(tests: list[Cause]) -> Cause:
    """The last run is the one that counted, and its summary lists failures in order. Go lists a parent first."""
    first = tests[-1]
    for earlier in reversed(tests[:-1]):
        if first.line - earlier.line > 1 or earlier.text.startswith("--- FAIL"):
            break
        first = earlier
    return first
