"""What a test command's report, output and exit status say of its tests."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...triage.commands import Ending
from ...triage.reading import Findings, Outcome, Rule
from ...triage.reading.lines import without_escapes
from ...triage.reading.logs import read_log
from ...triage.reading.rules import Rulebook

_NO_TESTS_COLLECTED = 5
_WHOLE_RUN = "the command"
_TOTALS = re.compile(
    r"^(?:=+ )?((?:\d+ [a-z ]+, )*\d+ [a-z ]+|no tests ran) in [\d.]+s\b|^((?:OK|FAILED) \([a-z =,\d]+\))$",
    re.MULTILINE,
)
"""The last line of pytest or of unittest."""
_SOME_FAILED = re.compile(r"\d (?:failed|error)|^FAILED")
_SOME_SKIPPED = re.compile(r"skipped|xfailed|expected failures")
_SOME_PASSED = re.compile(r"\d x?passed|^OK")


@dataclass(frozen=True)
class TestRun:
    failures: Mapping[str, str] = field(default_factory=dict)
    """The message of each test that failed."""
    passed: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    """Expected failures are among them."""

    def mends(self, failure: str) -> bool:
        """Whether what failed in another run passed in this one. In a file or a whole run, no test may be skipped."""
        if failure in self.failures:
            return False
        if failure == _WHOLE_RUN or self.passed == (_WHOLE_RUN,):
            return bool(self.passed) and not self.skipped
        return _includes(failure, self.passed) and not _includes(failure, self.skipped)


def _includes(part: str, tests: Sequence[str]) -> bool:
    return any(test == part or test.startswith(f"{part}::") for test in tests)


def read_run(ending: Ending, output: str, rules: Sequence[Rule], *, expects_report: bool) -> TestRun:
    """A pipe can hide the exit status, so a status of 0 is not enough for a pass."""
    totals = [of_pytest or of_unittest for of_pytest, of_unittest in _TOTALS.findall(without_escapes(output))]
    failures = _failures_in(ending.report)
    found_none = ending.status == _NO_TESTS_COLLECTED and ending.reported
    if ending.timed_out:
        failures[_WHOLE_RUN] = "it did not finish in time"
    elif ending.status and not failures and not found_none:
        cause = ending.output.cause.text if ending.output.cause else ending.problem
        failures[_WHOLE_RUN] = cause or f"exit status {ending.status}"
    elif not failures:
        failures = _printed_failures(output, totals, rules)
    if expects_report:
        return TestRun(failures, _named(ending.report, Outcome.PASSED), _named(ending.report, Outcome.SKIPPED))
    if failures:
        return TestRun(failures)
    passed = (_WHOLE_RUN,) if not totals or any(map(_SOME_PASSED.search, totals)) else ()
    skipped = ("tests that only a {junit} report would name",) if any(map(_SOME_SKIPPED.search, totals)) else ()
    return TestRun({}, passed, skipped)


def _printed_failures(output: str, totals: Sequence[str], rules: Sequence[Rule]) -> dict[str, str]:
    named = _failures_in(read_log([output], Rulebook(rules)))
    counted = next(filter(_SOME_FAILED.search, totals), None)
    return named or ({_WHOLE_RUN: counted} if counted else {})


def _failures_in(findings: Findings) -> dict[str, str]:
    return {case.test: case.message for case in findings.tests if case.failed}


def _named(findings: Findings, outcome: Outcome) -> tuple[str, ...]:
    return tuple(case.test for case in findings.tests if case.outcome is outcome)
