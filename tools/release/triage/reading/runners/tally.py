"""The tests that a log has reported so far, and the base of the readers that report them."""

from collections.abc import Callable
from typing import ClassVar

from ..findings import MAX_SYMPTOMS, Case, Cause, Outcome, Symptom
from ..rules import Rulebook
from ..signatures import MAX_MESSAGE, shortened
from ..steps import LogSteps

MAX_TESTS = 200_000
MAX_FAILING = 20_000
MAX_TRIES = 100

ANY = ""
DIGITS = "0123456789"

_FIRST_TRY = {outcome: (outcome,) for outcome in Outcome}


class Tally:
    def __init__(self, steps: LogSteps) -> None:
        self.steps = steps
        self.line = 0
        self.text = ""
        # Hears the lines that no reader takes, and returns True to keep one from the rules.
        self.listener: Callable[[str], bool | None] | None = None
        self.incomplete = False
        self.broke_off = False  # The last pytest session never came to its reports.
        self.dropped_failures = False
        self.unread_failures = False  # A runner's totals count failed tests whose reports were not understood.
        self.tries: dict[str, tuple[Outcome, ...]] = {}
        self.messages: dict[str, str] = {}
        self.symptoms: dict[str, list[Symptom]] = {}
        self.unfinished: list[str] = []
        self._causes: dict[str, Cause] = {}

    def here(self) -> Cause:
        return Cause(self.line, self.text.strip()[:MAX_MESSAGE])

    def record(self, test: str, outcome: Outcome, message: str = "", cause: Cause | None = None) -> None:
        self.steps.current.ran_tests = True
        earlier = self.tries.get(test)
        if outcome is Outcome.PASSED:
            self.steps.current.last_pass = self.line
        if outcome is Outcome.FAILED:
            if test not in self.messages and len(self.messages) >= MAX_FAILING:
                self.dropped_failures = self.incomplete = True
                return
            self.messages.setdefault(test, "")
            self.explain(test, message, cause)
        elif earlier is None and len(self.tries) >= MAX_TESTS:
            self.incomplete = True
            return
        self.tries[test] = (*earlier[: MAX_TRIES - 1], outcome) if earlier else _FIRST_TRY[outcome]

    def explain(self, test: str, message: str, cause: Cause | None = None) -> None:
        """Say why a test that is known to have failed did so."""
        if test in self.messages and (message or not self.messages[test]):
            self.messages[test] = shortened(message)
            self._causes[test] = cause or self.here()

    def add_symptom(self, test: str, symptom: Symptom) -> None:
        if test in self.messages and len(symptoms := self.symptoms.setdefault(test, [])) <= MAX_SYMPTOMS:
            symptoms.append(symptom)

    def last(self, test: str) -> Outcome | None:
        tries = self.tries.get(test)
        return tries[-1] if tries else None

    def blamed(self) -> list[Cause]:
        """The line that reports each test that never came to pass."""
        return [cause for test, cause in self._causes.items() if Case(test, self.tries[test]).failed]

    def cases(self, rulebook: Rulebook) -> tuple[Case, ...]:
        return tuple(
            self._failed_case(test, rulebook) if test in self.messages else Case(test, tries)
            for test, tries in self.tries.items()
        )

    def _failed_case(self, test: str, rulebook: Rulebook) -> Case:
        message, symptoms = self.messages[test], tuple(self.symptoms.get(test, ()))
        return Case(test, self.tries[test], message, rulebook.kind_of_test(message), symptoms)


class Reader:
    """Reads one test runner's output.

    `LINES` gives, for each method, the characters that its lines start with and their pattern. The method is called
    with the pattern's groups, and returns False to leave the line to the rules as well.
    """

    LINES: ClassVar[dict[str, tuple[str, str]]]

    def __init__(self, tally: Tally) -> None:
        self.tally = tally

    def finish(self) -> None:
        """The step or the log has ended."""
