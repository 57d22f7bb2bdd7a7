"""What the rules make of one step's lines: the errors that may have failed it, and the landmarks between them."""

import math
import re
from bisect import bisect_left
from dataclasses import dataclass
from itertools import accumulate, islice

from .findings import Cause, Failure, Kind
from .rules import Rule, Rulebook
from .scripts import frames_in
from .signatures import shortened
from .steps import MAX_SUSPECTS, LogStep, Suspect

_MAX_CHARACTERS = 2_000_000
_KINDS = {
    "infrastructure": Kind.INFRASTRUCTURE,
    **dict.fromkeys(("test", "finding", "hint", "last words", "clean-up", "generic"), Kind.GENERIC),
}
_ANY_ERROR = Rule("")
_STATED = Rule("", "diagnostic", context=("next",))
_PROGRESS = re.compile(r"\[ *\d+(?:/\d+|%)\]")


@dataclass(slots=True)
class Clue:
    line: int
    text: str
    message: str
    meaning: str
    position: int
    announced: bool = False
    stops: bool = False
    traceback: str = ""
    survived: bool = False
    reported: bool = False  # A report of failure stands beside it, and no recovery.
    aftermath: bool = False  # It came after the failure, or while the script was cleaning up.
    distance: float = 0  # To such a report, or to the step's end.
    score: float = 0

    @property
    def cause(self) -> Cause:
        return Cause(self.line, self.text)

    @property
    def failure(self) -> Failure:
        message = shortened(" ".join(self.message.split()))
        return Failure(message, _KINDS.get(self.meaning, Kind.SPECIFIC), frames_in(self.traceback))

    @property
    def specific(self) -> bool:
        return _KINDS.get(self.meaning) is not Kind.GENERIC

    @property
    def final(self) -> bool:
        """The runner itself ended the step, and this is why."""
        return self.announced and self.stops and self.meaning != "generic"


class Landmarks(list[int]):
    """The positions of one kind of line, in order."""

    def ahead(self, here: int) -> float:
        index = bisect_left(self, here)
        return self[index] - here if index < len(self) else math.inf

    def behind(self, here: int) -> float:
        index = bisect_left(self, here)
        return here - self[index - 1] if index else math.inf


class Survey:
    """One pass of the rules over a step."""

    def __init__(self, step: LogStep, rulebook: Rulebook) -> None:
        self._rulebook = rulebook
        self._heading = ""
        self._clean_up: Suspect | None = None
        self.clues: list[Clue] = []
        self.reports = Landmarks()  # Lines which say that something failed.
        self.halts = Landmarks()  # Those of them after which the work stopped.
        self.starts = Landmarks()
        self.recoveries = Landmarks()
        self.teardowns: list[Suspect] = []
        sizes = accumulate(len(suspect.text) for suspect in reversed(step.suspects))
        judged = sum(size <= _MAX_CHARACTERS for size in sizes)
        self.overflowed = judged == MAX_SUSPECTS or judged < len(step.suspects)
        for suspect in islice(step.suspects, len(step.suspects) - judged, None):
            if rule := self._rule_for(suspect):
                self._take(suspect, rule)

    def add_last_words(self, before: Suspect) -> None:
        """What was printed just before this line may be the cause, even though no rule knows it."""
        line, text = before.previous_line, before.previous.lstrip()
        if line and not _PROGRESS.search(text) and self._rulebook.match(text) is None:
            self.clues.append(Clue(line, text, text, "last words", before.position - 1))

    def _rule_for(self, suspect: Suspect) -> Rule | None:
        if suspect.stated:
            return self._rulebook.match(f"{suspect.text} {suspect.following}", "infrastructure") or _STATED
        rule = self._rulebook.match(suspect.text)
        if suspect.announced and (rule is None or (rule.kind in ("finding", "hint", "teardown") and not rule.stops)):
            return _ANY_ERROR
        return rule

    def _take(self, suspect: Suspect, rule: Rule) -> None:
        if rule.kind == "heading":
            self._heading = suspect.text
        elif rule.kind == "recovered":
            self.recoveries.append(suspect.position)
        elif rule.kind == "start":
            self.starts.append(suspect.position)
        elif rule.kind == "teardown":
            self.teardowns.append(suspect)
        elif rule.kind != "ignore":
            self.clues.append(_clue(suspect, rule, self._heading))
        if rule.kind == "clean-up":
            self._take_clean_up(suspect)
        if rule.kind == "generic":
            self.reports.append(suspect.position)
            if rule.stops:
                self.halts.append(suspect.position)
            self.add_last_words(suspect)

    def _take_clean_up(self, suspect: Suspect) -> None:
        """A script that goes on from one such error to another had already failed, on what it printed before them."""
        earlier, self._clean_up = self._clean_up, suspect
        if earlier and earlier.position == suspect.position - 1:
            self.add_last_words(earlier)


def _clue(suspect: Suspect, rule: Rule, heading: str) -> Clue:
    meaning, context = rule.kind, rule.context
    following = suspect.following.strip()
    if following.startswith("--> "):
        meaning, context = "diagnostic", ("next",)
    elif meaning == "error" and (suspect.text.endswith(":") or suspect.continued):
        context = ("next",)
    parts = (heading * ("heading" in context), suspect.text, following * ("next" in context))
    message = " ".join(filter(None, parts))
    return Clue(
        suspect.line, suspect.text, message, meaning, suspect.position, suspect.announced, rule.stops, suspect.traceback
    )
