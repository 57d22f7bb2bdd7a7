"""Which of a step's errors made it fail.

Logs are full of errors that did no harm. One that did is specific, stands near a line that reports failure, comes
late in the step's work, and is not followed by a sign of recovery. It does not come after the failure has been
reported, or while the script cleans up. Of several errors in a row, the first is the cause.
"""

import math
import re

from .clues import Clue, Landmarks, Survey
from .findings import Failure, Kind
from .rules import Rulebook
from .steps import LogStep

_WORTH = {
    "diagnostic": 60,
    "crash": 58,
    "infrastructure": 54,
    "test": 52,
    "error": 50,
    "finding": 44,
    "hint": 33,
    "last words": 30,
    "clean-up": 24,
    "generic": 0,
}
_ANNOUNCED = 8
_ENDED_BY_RUNNER = 40
_DOUBTFUL = 10
_SURVIVED = 15
_AFTERMATH = 24
_NEAR = 5
_STACK = 60  # Lines that a stack trace or a retry can take.
_CLOSING = 20  # Lines that a wrapper prints about a failure.
_FADED = 30
_EXCEPTION = re.compile(r"\w(?:Error|Exception)\b|panicked")
# No fault of the network raises these, and neither does cleaning up.
_BUG = re.compile(r"(?:Assertion|Attribute|Index|Key|Name|NotImplemented|Syntax|Type|Value|ZeroDivision)Error\b")


class CauseRanker:
    """One step's clues, scored."""

    def __init__(self, step: LogStep, rulebook: Rulebook) -> None:
        self.step = step
        self._rulebook = rulebook
        self._survey = Survey(step, rulebook)
        self.clues = self._survey.clues
        self._closing_report = self._last_report_of_a_tool()
        self._end = self._end_of_work()
        self._repeated = self._reports_repeated_at_end()
        self._habitual = self._errors_outlived_before()
        self._last_bug = max((clue.position for clue in self.clues if _BUG.match(clue.text)), default=0)
        for clue in self.clues:
            self._score(clue)
        self._top = _highest(self.clues) if self.clues else None
        self.best = self._top and self._first_of_its_kind(self._top)

    @property
    def stopped_early(self) -> bool:
        return any(clue.stops and not clue.survived for clue in self.clues)

    def failures(self, *, tests_failed: bool) -> list[Failure]:
        """Every diagnostic, every error that a report of failure follows closely, and the best clue."""
        best = self.best
        listed_best = best and not tests_failed and (self.step.failed or self._convincing(best))
        found = [clue for clue in self.clues if self._counts(clue, tests_failed=tests_failed)]
        if best and self._top and listed_best:
            found = sorted([*found, best, self._top], key=lambda clue: clue.line)
        if best and best.meaning == "infrastructure":
            found = [clue for clue in found if clue.meaning == "diagnostic" or clue is best or _BUG.match(clue.text)]
        elif any(clue.meaning == "diagnostic" for clue in found):
            found = [clue for clue in found if clue.specific or clue is best or clue.meaning == "test"]
        distinct = {(clue.message, _place(clue)): clue for clue in found}
        failures = [clue.failure for clue in distinct.values()]
        if best and listed_best and (rival := self._rival(best)):
            failures.append(rival)
        if self._survey.overflowed:
            failures.append(Failure("The step has too many errors to list; these are the last.", Kind.GENERIC))
        return failures

    def _counts(self, clue: Clue, *, tests_failed: bool) -> bool:
        if clue.meaning == "diagnostic" or clue.final:
            return True
        if clue.survived or clue.aftermath:
            return False
        if clue.meaning == "test":
            return not tests_failed
        return clue.specific and (clue.distance <= _NEAR or clue.meaning == "crash")

    def _convincing(self, clue: Clue) -> bool:
        return not clue.survived and (clue.specific or clue.stops or bool(self._survey.reports))

    def _rival(self, best: Clue) -> Failure | None:
        """What else may have failed the step, if `best` could be a harmless error that every run prints.

        Without it, two different failures would look the same for sharing that error.
        """
        if best.meaning not in ("error", "infrastructure") or best.stops:
            return None
        if best.aftermath:
            return Failure("The step failed before this error, and nothing says why.", Kind.GENERIC)
        gap = _NEAR if best.meaning == "error" else _CLOSING
        later = [
            clue
            for clue in self.clues
            if clue.meaning in ("finding", "hint", "last words")
            and clue.position > best.position + gap
            and not clue.aftermath
        ]
        if best.distance <= gap or not later:
            return None
        return Failure(_highest(later).failure.message)

    def _last_report_of_a_tool(self) -> float:
        """Where the failure was last reported, other than by the runner, if only a few lines follow."""
        reports = [
            clue.position
            for clue in self.clues
            if clue.meaning == "generic" and not clue.announced and not clue.text.endswith(":")
        ]
        if not reports or self.step.end - reports[-1] > _CLOSING:
            return math.inf
        last = reports[-1]
        if min(self._survey.recoveries.ahead(last), self._survey.starts.ahead(last)) < math.inf:
            return math.inf
        return last

    def _end_of_work(self) -> int:
        """Where the script began to clean up for good, or else the step's end."""
        reported = self._closing_report if self._closing_report < math.inf else 0
        for teardown in self._survey.teardowns:
            if teardown.position > max(reported, self.step.end - 2 * _CLOSING):
                self._survey.add_last_words(teardown)
                return teardown.position
        return self.step.end

    def _reports_repeated_at_end(self) -> Landmarks:
        """A script that keeps going names what failed when it does, and again as it exits."""
        reports = [clue for clue in self.clues if clue.meaning == "generic" and "failed" in clue.text]
        closing = [clue for clue in reports if self.step.end - clue.position <= _CLOSING]
        return Landmarks(
            clue.position
            for clue in reports
            if any(last.line > clue.line and last.text.endswith(clue.text) for last in closing)
        )

    def _errors_outlived_before(self) -> set[str]:
        """The errors that were printed at least twice with no report of failure, and long before the end."""
        once: set[str] = set()
        twice: set[str] = set()
        for clue in self.clues:
            if clue.meaning == "test":
                break  # Many tests can fail with one message.
            quiet = min(self._survey.reports.ahead(clue.position), self._end - clue.position)
            if clue.meaning in ("error", "hint") and quiet > 2 * _STACK:
                (twice if clue.text in once else once).add(clue.text)
        return twice

    def _is_aftermath(self, clue: Clue) -> bool:
        if clue.meaning == "clean-up":
            return True
        if clue.meaning in ("diagnostic", "crash", "test") or clue.stops or clue.announced or _BUG.match(clue.text):
            return False
        if clue.meaning == "infrastructure" and self._rulebook.match(clue.text, "clean-up"):
            return any(other.specific and 0 < clue.position - other.position <= _STACK for other in self.clues)
        return clue.position > min(self._end, self._closing_report)

    def _score(self, clue: Clue) -> None:
        survey, here = self._survey, clue.position
        to_end = max(0, self._end - here)
        to_report = min(survey.reports.ahead(here), max(0, survey.starts.behind(here) - _NEAR))
        to_recovery = survey.recoveries.ahead(here)
        clue.distance = min(to_report, to_end)
        close = _STACK if clue.meaning == "crash" else _NEAR
        clue.reported = to_report <= close and to_recovery > _STACK
        went_on = (
            clue.line < self.step.last_pass
            or to_recovery < math.inf
            or clue.text in self._habitual
            or (survey.starts.ahead(here) < math.inf and survey.starts.behind(here) == math.inf)
        )
        to_repeated = self._repeated.ahead(here)
        if clue.meaning not in ("generic", "last words") and to_repeated < min(_CLOSING, to_recovery):
            went_on, to_end = False, int(to_repeated)
        elif clue.meaning == "diagnostic" and not went_on and (to_halt := survey.halts.ahead(here)) < math.inf:
            # A build goes on for long after an error, and still fails for it.
            clue.distance, to_end = min(clue.distance, _CLOSING), max(0, to_end - int(to_halt))
        elif clue.meaning == "infrastructure" and not clue.stops and here < self._last_bug:
            went_on, clue.reported = True, False
        clue.survived = went_on and not clue.reported
        clue.aftermath = self._is_aftermath(clue)
        # What is printed between two reports of failure is usually one wrapper speaking after another.
        since = min(_STACK, survey.recoveries.behind(here), survey.starts.behind(here))
        echo = (
            clue.meaning in ("hint", "last words", "generic") and not clue.stops and survey.reports.behind(here) < since
        )
        # A program exits soon after an error of its own. Only an exception's message can go on for pages.
        faded = clue.meaning == "error" and clue.distance > _FADED and not _EXCEPTION.search(clue.text)
        clue.score = (
            _WORTH[clue.meaning]
            - 4 * math.log2(1 + clue.distance / 5)
            - 3 * math.log2(1 + to_end / 20)
            + _ANNOUNCED * clue.announced
            + _ENDED_BY_RUNNER * clue.final
            - _DOUBTFUL * (went_on + echo + faded)
            - _SURVIVED * clue.survived
            - _AFTERMATH * (clue.aftermath and clue.meaning != "clean-up" and (clue.specific or here > self._end))
        )

    def _first_of_its_kind(self, best: Clue) -> Clue:
        peers = [clue for clue in self.clues if (clue.meaning, clue.survived) == (best.meaning, best.survived)]
        if best.meaning == "diagnostic":
            # pre-commit names the hook that failed, and the hook's own errors say more.
            peers = [clue for clue in peers if not clue.text.endswith("..Failed")] or peers
            best = _highest(peers)
            # A file's later errors often follow from its first.
            file = best.text.partition(":")[0]
            best = next(clue for clue in peers if clue.text.partition(":")[0] == file)
            return _first_in_a_row(best, peers, _CLOSING)
        if best.meaning == "error" and not best.announced and not _BUG.match(best.text):
            # A message of several lines may have blank ones, and totals, between them.
            start = _first_in_a_row(best, [clue for clue in self.clues if clue.meaning != "last words"], 1)
            return next(clue for clue in peers if clue.position >= start.position)
        if best.meaning == "finding":
            return _first_in_a_row(best, peers, _CLOSING)
        if best.meaning == "hint" and not best.stops:
            return _first_in_a_row(best, peers, 1)
        return best


def _place(clue: Clue) -> int | str:
    """A retry prints the same error again. Only a diagnostic or an exception at another place is another failure."""
    if clue.meaning == "diagnostic" and clue.message != clue.text:
        return clue.line
    return clue.traceback


def _highest(clues: list[Clue]) -> Clue:
    return max(reversed(clues), key=lambda clue: clue.score)


def _first_in_a_row(last: Clue, peers: list[Clue], gap: int) -> Clue:
    first = last
    for clue in reversed(peers):
        if 0 < first.position - clue.position <= gap:
            first = clue
    return first
