"""Go, Cargo, Jest and Vitest, Maven and Gradle."""

import re
from typing import ClassVar

from ..findings import Cause, Outcome
from ..signatures import shortened
from .tally import ANY, MAX_FAILING, MAX_TESTS, Reader, Tally

_OUTCOMES = {"PASS": Outcome.PASSED, "ok": Outcome.PASSED, "SKIP": Outcome.SKIPPED, "ignored": Outcome.SKIPPED}
_AFTER_MESSAGE = re.compile(
    r"\s*(?:at |note: run with|stack backtrace|failures:$|\[[A-Z]+\]|>? *\d+ ?\||\d+ tests? completed)"
)


def _explain_from_next_lines(tally: Tally, test: str, cause: Cause | None, first: str = "") -> None:
    lines = [first] if first else []

    def hear(line: str) -> bool:
        if _AFTER_MESSAGE.match(line) or len(lines) == 3:
            tally.listener = None
            return False
        lines.append(line.strip())
        tally.explain(test, " ".join(lines), cause)
        return True

    tally.listener = hear


class Go(Reader):
    """A test's package is named only after the test, so results wait for it."""

    LINES: ClassVar = {
        "run": ("=", r"=== (?:RUN|CONT|NAME|PAUSE) +(\S+)"),
        "result": (" -", r" *+--- (PASS|FAIL|SKIP): (\S+)(?: \(|$)"),
        "package": ("oF", r"(ok|FAIL)\s+(\S+)\s+(?:[\d.]+s|\(cached\))"),
        "logged": (" \t", r"(?:    |\t)\s*+(\w+\.go:\d+:.*)"),
        "spec": (" ", r"  \[(?:FAIL|TIMEDOUT|PANICKED!)\] \S"),
    }

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._results: list[tuple[str, Outcome, Cause | None]] = []
        self._said: dict[str, str] = {}
        self._current = ""
        self._started: int | None = None
        self._spec: Cause | None = None

    def run(self, name: str) -> None:
        self._current, self._started = name, self._started or self.tally.line

    def spec(self) -> bool:
        """Ginkgo runs a whole suite as one test, and lists the specs that failed just before its result."""
        self._spec = self._spec or self.tally.here()
        return False

    def result(self, word: str, name: str) -> None:
        outcome = _OUTCOMES.get(word, Outcome.FAILED)
        self._current = name
        cause, self._spec = self._spec or self.tally.here(), None
        self._results.append((name, outcome, cause if outcome is Outcome.FAILED else None))
        if outcome is not Outcome.FAILED:
            self._said.pop(name, None)
        if len(self._results) >= MAX_TESTS // 2:
            self._flush("")

    def logged(self, text: str) -> None:
        """Go does not tell a test's errors from its logging, so the message is all of it."""
        said = self._said.get(self._current, "")
        if len(said) < 300 and len(self._said) < MAX_FAILING:
            self._said[self._current] = shortened(f"{said} {text}".strip())

    def package(self, word: str, package: str) -> bool:
        if word == "ok" and self._started:
            self.tally.steps.forget_since(self._started)
        self._flush(f"{package}::")
        return word == "ok"

    def finish(self) -> None:
        self._flush("")

    def _flush(self, prefix: str) -> None:
        parents = {name.rpartition("/")[0] for name, _, cause in self._results if cause}
        for name, outcome, cause in self._results:
            message = self._said.get(name, "A subtest failed" if name in parents else "")
            self.tally.record(prefix + name, outcome, message, cause)
        self._results, self._said, self._started, self._spec = [], {}, None, None


class Cargo(Reader):
    LINES: ClassVar = {
        "result": ("t", r"test ((?:\[[\w -]+\] )?\S+(?: - .+?)?) \.\.\. (ok|FAILED|ignored)"),
        "report": ("-", r"---- (.+) stdout ----$"),
        "totals": ("t", r"test result: "),
    }

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._first_report: int | None = None

    def result(self, test: str, word: str) -> None:
        if self.tally.last(test) is not Outcome.FAILED:  # Another crate can have a test of the same name.
            self.tally.record(test, _OUTCOMES.get(word, Outcome.FAILED))

    def report(self, test: str) -> None:
        tally = self.tally
        self._first_report = self._first_report or tally.line
        if test not in tally.messages:
            tally.record(test, Outcome.FAILED)

        def await_panic(line: str) -> None:
            if " panicked at " in line or line.startswith("Error: "):
                _explain_from_next_lines(tally, test, tally.here(), line)

        tally.listener = await_panic

    def totals(self) -> bool:
        if self._first_report:
            self.tally.steps.forget_since(self._first_report)
            self.tally.incomplete = True  # Cargo stops at the first test program that fails.
        self._first_report = self.tally.listener = None
        return False


class Jest(Reader):
    LINES: ClassVar = {
        "file": (" PF", r" ?(?:PASS|FAIL) +(?:[\w@/.-]+ +){0,3}?(\S+\.[cm]?[jt]sx?)(?: \(.*\))?$"),
        "report": (" ", r"  ● (?!Console$)(.+)"),
        "vitest": (" ", r" FAIL  +(?:\S+ +)??(\S+) > (.+)"),
        "totals": (" T", r" *+(?:Tests:|Test Files) +\d"),
    }

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._file = ""
        self._started: int | None = None
        self._read_a_failure = False

    def file(self, path: str) -> bool:
        self._file, self._started = path, self._started or self.tally.line
        return "FAIL " not in self.tally.text

    def report(self, name: str) -> bool:
        if self._file:
            self.vitest(self._file, name)
        return bool(self._file)

    def vitest(self, path: str, name: str) -> None:
        self._started, self._read_a_failure = self._started or self.tally.line, True
        if (test := f"{path}::{name}") not in self.tally.tries:  # Jest prints its failures again at the end.
            self.tally.record(test, Outcome.FAILED)
            _explain_from_next_lines(self.tally, test, self.tally.here())

    def totals(self) -> bool:
        if " failed" in self.tally.text and not self._read_a_failure:
            self.tally.unread_failures = True
        elif self._started:
            self.tally.steps.forget_since(self._started - 1)
        self._file, self._started, self.tally.listener = "", None, None
        self._read_a_failure = False
        return False


class Java(Reader):
    LINES: ClassVar = {
        "surefire": (ANY, r"(?:\[ERROR\] )?([\w.$]++(?:\(.*?\))?(?:\[.*?\])?) +(?:-- )?Time elapsed: .*<<< [FE]"),
        "gradle": (ANY, r"([\w.$]++) > (.+) FAILED$"),
        "listed": ("[", r"\[ERROR\] {3}\S"),
    }

    def surefire(self, name: str) -> None:
        if old_style := re.fullmatch(r"(\w+)\(([\w$]+\.[\w.$]+)\)", name):
            method, holder = old_style.groups()
        else:
            address = re.split(r"[(\[]", name)[0]
            holder = address.rpartition(".")[0]
            method = name[len(holder) :].lstrip(".")
        self.gradle(holder, method)

    def gradle(self, holder: str, method: str) -> None:
        test = f"{holder}::{method}" if holder else method
        self.tally.record(test, Outcome.FAILED)
        _explain_from_next_lines(self.tally, test, self.tally.here())

    def listed(self) -> bool:
        """Maven's closing list repeats the failures."""
        return bool(self.tally.messages)
