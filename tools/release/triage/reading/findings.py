"""What a job's logs and reports say, in one shape whichever tool wrote them."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

MAX_SYMPTOMS = 200


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


class Kind(StrEnum):
    """What a failure's message is worth as evidence."""

    SPECIFIC = "specific"
    GENERIC = "generic"  # `exit code 1` or a summary line: two of them never match.
    INFRASTRUCTURE = "infrastructure"


class Frame(NamedTuple):
    """One call on the way to a failure."""

    path: str
    line: int
    statement: str = ""  # Its first line. Empty where the report does not quote it.
    repeat: int | None = None  # How many times its function has the same statement further up, if that is known.


class Symptom(NamedTuple):
    """One thing that went wrong in a test. A test has several if subtests fail, or if its teardown fails too."""

    message: str
    frames: tuple[Frame, ...] = ()  # The outermost comes first.
    phase: str = ""  # "setup" or "teardown", or empty for the test itself.
    subtest: str = ""
    partial: bool = False  # Whether the message may go on.


@dataclass(frozen=True, slots=True)
class Case:
    """One test. Its id is the same in a pytest log and in pytest's JUnit: usually the node id."""

    test: str
    tries: tuple[Outcome, ...]
    message: str = ""  # The exception and message of the last failed try; empty where the input gives none.
    kind: Kind = Kind.SPECIFIC
    symptoms: tuple[Symptom, ...] = ()  # Of the last failed try. Empty where the input gives only `message`.

    @property
    def outcome(self) -> Outcome:
        """How the last try that ran ended."""
        return next((each for each in reversed(self.tries) if each is not Outcome.SKIPPED), Outcome.SKIPPED)

    @property
    def failed(self) -> bool:
        return self.outcome is Outcome.FAILED

    @property
    def flaky(self) -> bool:
        """Whether it passed after failing."""
        return self.outcome is Outcome.PASSED and Outcome.FAILED in self.tries


@dataclass(frozen=True, slots=True)
class Failure:
    """A failure outside any test: one lint error, one compiler error, a timeout."""

    message: str
    kind: Kind = Kind.SPECIFIC
    frames: tuple[Frame, ...] = ()  # Of a Python program's traceback.


@dataclass(frozen=True, slots=True)
class Cause:
    """The line that best names why the job failed. Lines count from 1."""

    line: int
    text: str


class Excerpt(NamedTuple):
    """The lines of a log around its cause."""

    first: int
    cause: int
    lines: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Findings:
    """One job's results.

    The same error in two places is two `failures` with one signature, so compare their counts. Where
    `stopped_early` is set, a test that is not listed may never have run.
    """

    tests: tuple[Case, ...] = ()
    failures: tuple[Failure, ...] = ()
    cause: Cause | None = None
    stopped_early: bool = False
    unfinished: tuple[str, ...] = ()  # pytest's own ids for the tests that were running when its output broke off.
    slow: tuple[tuple[str, float], ...] = ()  # The tests that took a second or more, with their seconds.
    excerpt: Excerpt | None = None
