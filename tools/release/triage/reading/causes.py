"""Which of a step's errors made it fail.

Logs are full of errors that did no harm. One that did is specific, stands near a line that reports failure, comes
late in the step, and is not followed by a sign of recovery. Each line is scored on those four.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, islice

from .findings import Cause, Failure, Kind
from .rules import Rule, Rulebook
from .signatures import shortened
from .steps import MAX_SUSPECTS, LogStep, Suspect

_WORTH = {"diagnostic": 60, "crash": 58, "infrastructure": 54, "error": 50, "hint": 33, "last words": 30, "generic": 0}
_KINDS = {
    "infrastructure": Kind.INFRASTRUCTURE,
    "hint": Kind.GENERIC,
    "last words": Kind.GENERIC,
    "generic": Kind.GENERIC,
}
_ANNOUNCED = 8
_ENDED_BY_RUNNER = 40
_DOUBTFUL = 10
_SURVIVED = 15
_NEAR = 5
_STACK = 60  # Lines that a stack trace or a retry can take.
_CLOSING = 20  # Lines that a wrapper prints about a failure.
_MAX_CHARACTERS = 2_000_000
_ANY_ERROR = Rule("")
_PROGRESS = re.compile(r"\[ *\d+(?:/\d+|%)\]")
# No fault of the network raises these.
_BUG = re.compile(r"(?:Assertion|Attribute|Index|Key|Name|NotImplemented|Syntax|Type|Value|ZeroDivision)Error\b")


@dataclass(slots=True)
class Clue:
    line: int
    text: str
    message: str
    meaning: str
    position: int
    announced: bool = False
    stops: bool = False
    survived: bool = False
    reported: bool = False  # A report of failure stands beside it, and no recovery.
    distance: float = 0  # To such a report, or to the step's end.
    score: float = 0

    @property
    def cause(self) -> Cause:
        return Cause(self.line, self.text)

    @property
    def failure(self) -> Failure:
        return Failure(shortened(" ".join(self.message.split())), _KINDS.get(self.meaning, Kind.SPECIFIC))

    @property
    def specific(self) -> bool:
        return _KINDS.get(self.meaning) is not Kind.GENERIC

    @property
    def final(self) -> bool:
        """The runner itself ended the step, and this is why."""
        return self.announced and self.stops and self.meaning != "generic"


class CauseRanker:
    """One step's clues, scored."""

    def __init__(self, step: LogStep, rulebook: Rulebook) -> None:
        self.step = step
        self.clues: list[Clue] = []
        self._reports: list[int] = []  # Positions, as are the next three.
        self._halts: list[int] = []
        self._starts: list[int] = []
        self._recoveries: list[int] = []
        sizes = accumulate(len(suspect.text) for suspect in reversed(step.suspects))
        judged = sum(size <= _MAX_CHARACTERS for size in sizes)
        self._overflowed = judged == MAX_SUSPECTS or judged < len(step.suspects)
        self._gather(islice(step.suspects, len(step.suspects) - judged, None), rulebook)
        self._repeated = self._reports_repeated_at_end()
        self._last_bug = max((clue.position for clue in self.clues if _BUG.match(clue.text)), default=0)
        for clue in self.clues:
            self._score(clue)
        self.best = self._best()

    @property
    def stopped_early(self) -> bool:
        return any(clue.stops and not clue.survived for clue in self.clues)

    def failures(self, *, tests_failed: bool) -> list[Failure]:
        """Every diagnostic, every error that a report of failure follows closely, and the best clue."""
        found = [
            clue
            for clue in self.clues
            if clue.meaning == "diagnostic"
            or clue.final
            or (clue.specific and not clue.survived and (clue.distance <= _NEAR or clue.meaning == "crash"))
            or (clue is self.best and not tests_failed and (self.step.failed or self._convincing(clue)))
        ]
        if self.best and self.best.meaning == "infrastructure":
            found = [clue for clue in found if clue.meaning == "diagnostic" or clue is self.best]
        elif any(clue.meaning == "diagnostic" for clue in found):
            found = [clue for clue in found if clue.specific or clue is self.best]
        # A retry prints the same error again; only a diagnostic at another place is another failure.
        distinct = {
            (clue.message, clue.line if clue.meaning == "diagnostic" and clue.message != clue.text else 0): clue.failure
            for clue in found
        }
        failures = list(distinct.values())
        if self._overflowed:
            failures.append(Failure("The step has too many errors to list; these are the last.", Kind.GENERIC))
        return failures

    def _convincing(self, clue: Clue) -> bool:
        return not clue.survived and (clue.specific or clue.stops or bool(self._reports))

    def _gather(self, suspects: Iterable[Suspect], rulebook: Rulebook) -> None:
        heading = ""
        for suspect in suspects:
            rule = rulebook.match(suspect.text)
            if suspect.announced and (rule is None or (rule.kind == "hint" and not rule.stops)):
                rule = _ANY_ERROR
            if rule is None:
                continue
            if rule.kind == "heading":
                heading = suspect.text
            elif rule.kind == "recovered":
                self._recoveries.append(suspect.position)
            elif rule.kind == "start":
                self._starts.append(suspect.position)
            elif rule.kind != "ignore":
                self.clues.append(_clue(suspect, rule, heading))
            if rule.kind == "generic":
                self._reports.append(suspect.position)
                self._halts += [suspect.position] * rule.stops
                line, text = suspect.previous_line, suspect.previous.lstrip()
                if line and not _PROGRESS.search(text) and rulebook.match(text) is None:
                    self.clues.append(Clue(line, text, text, "last words", suspect.position - 1))

    def _reports_repeated_at_end(self) -> list[int]:
        """A script that keeps going names what failed when it does, and again as it exits."""
        reports = [clue for clue in self.clues if clue.meaning == "generic" and "failed" in clue.text]
        closing = [clue for clue in reports if self.step.end - clue.position <= _CLOSING]
        return [
            clue.position
            for clue in reports
            if any(last.line > clue.line and last.text.endswith(clue.text) for last in closing)
        ]

    def _score(self, clue: Clue) -> None:
        here, to_end = clue.position, self.step.end - clue.position
        to_report = min(_ahead(self._reports, here), max(0, _behind(self._starts, here) - _NEAR))
        to_recovery = _ahead(self._recoveries, here)
        clue.distance = min(to_report, to_end)
        close = _STACK if clue.meaning == "crash" else _NEAR
        clue.reported = to_report <= close and to_recovery > _STACK
        went_on = (
            clue.line < self.step.last_pass
            or to_recovery < math.inf
            or (_ahead(self._starts, here) < math.inf and _behind(self._starts, here) == math.inf)
        )
        if clue.meaning not in ("generic", "last words") and (to_repeated := _ahead(self._repeated, here)) < min(
            _CLOSING, to_recovery
        ):
            went_on, to_end = False, int(to_repeated)
        elif clue.meaning == "diagnostic" and not went_on and (to_halt := _ahead(self._halts, here)) < math.inf:
            # A build goes on for long after an error, and still fails for it.
            clue.distance, to_end = min(clue.distance, _CLOSING), to_end - int(to_halt)
        elif clue.meaning == "infrastructure" and not clue.stops and here < self._last_bug:
            went_on, clue.reported = True, False
        clue.survived = went_on and not clue.reported
        # What is printed just after a report of failure is usually a wrapper tidying up.
        since = min(_STACK, _behind(self._recoveries, here), _behind(self._starts, here))
        aftermath = not clue.specific and not clue.stops and _behind(self._reports, here) < since
        clue.score = (
            _WORTH[clue.meaning]
            - 4 * math.log2(1 + clue.distance / 5)
            - 3 * math.log2(1 + to_end / 20)
            + _ANNOUNCED * clue.announced
            + _ENDED_BY_RUNNER * clue.final
            - _DOUBTFUL * (went_on + aftermath)
            - _SURVIVED * clue.survived
        )

    def _best(self) -> Clue | None:
        best = max(reversed(self.clues), key=lambda clue: clue.score, default=None)
        if best is None or best.meaning != "diagnostic":
            return best
        # A file's later errors often follow from its first.
        file = best.text.partition(":")[0]
        return next(
            clue
            for clue in self.clues
            if clue.meaning == "diagnostic" and clue.survived == best.survived and clue.text.partition(":")[0] == file
        )


def _ahead(positions: list[int], here: int) -> float:
    index = bisect_left(positions, here)
    return positions[index] - here if index < len(positions) else math.inf


def _behind(positions: list[int], here: int) -> float:
    index = bisect_left(positions, here)
    return here - positions[index - 1] if index else math.inf


def _clue(suspect: Suspect, rule: Rule, heading: str) -> Clue:
    meaning, context = rule.kind, rule.context
    following = suspect.following.strip()
    if following.startswith("--> "):
        meaning, context = "diagnostic", ("next",)
    elif meaning == "error" and suspect.text.endswith(":"):
        context = ("next",)
    parts = (heading * ("heading" in context), suspect.text, following * ("next" in context))
    message = " ".join(filter(None, parts))
    return Clue(suspect.line, suspect.text, message, meaning, suspect.position, suspect.announced, rule.stops)
