"""Everything that a verdict rests on, as plain values."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import TYPE_CHECKING, Literal, NamedTuple

from .reading import Case, Excerpt, Failure, Findings, Kind, Outcome, Symptom, ids, signature
from .reading.children import is_bare_exit
from .reading.findings import MAX_SYMPTOMS
from .reading.staging import is_staged

if TYPE_CHECKING:
    from .quarantine.excusing import Quarantine

Conclusion = Literal["pending", "skipped", "success", "cancelled", "failure"]
BASE_RERUN = "trial "
"""Starts the series of a run of some tests only, which is evidence about those and no verdict on its commit."""
TIMED_OUT = "The test was still running when the time ran out."
_LONGEST_MESSAGE = 1000
_MOST_SLOW = 20
_CONCLUSIONS: dict[str, Conclusion] = {
    **dict.fromkeys(("success", "passed"), "success"),
    **dict.fromkeys(("failure", "failed", "error", "timed_out", "startup_failure"), "failure"),
    **dict.fromkeys(("cancelled", "canceled", "stale"), "cancelled"),
    **dict.fromkeys(("skipped", "neutral"), "skipped"),
    **dict.fromkeys(("pending", "queued", "in_progress", "waiting", "requested", "action_required"), "pending"),
}
WORDS = tuple(_CONCLUSIONS)


def conclusion_of(word: str | None) -> Conclusion:
    """What one of GitHub's words comes to. A word that is not known is no pass."""
    return _CONCLUSIONS.get(word or "pending", "failure")


@dataclass(frozen=True, slots=True)
class Result:
    """How often a test passed and failed in one run. With no `test`: one error, and in how many places it was."""

    test: str | None
    passes: int = 0
    failures: int = 0
    signature: str = ""
    message: str = ""
    kind: Kind = Kind.SPECIFIC
    symptoms: tuple[Symptom, ...] = ()


class Details(NamedTuple):
    """What the dashboard shows of a run. No verdict rests on it."""

    seconds: float | None = None
    signal_seconds: float | None = None
    """From the push until the job ended, so with the wait for a runner. A rerun has none."""
    excerpt: Excerpt | None = None
    slow: tuple[tuple[str, float], ...] = ()
    """Its slowest tests, with their seconds."""


_NO_DETAILS = Details()


@dataclass(frozen=True, slots=True, eq=False)
class Run:
    """One attempt of one job."""

    commit: str
    job: str
    conclusion: Conclusion
    attempt: int = 1
    series: str = ""
    """Shared by the attempts that tested the same code. Two workflow runs of a head may have had different bases."""
    pr: int | None = None
    url: str = ""
    note: str = ""
    """What could not be read."""
    lists_passes: bool = False
    """Whether it names the tests that passed. If not, its success stands for all of them."""
    stopped_early: bool = False
    results: tuple[Result, ...] = ()
    skipped: tuple[str, ...] = ()
    """The tests that it lists and did not run."""
    details: Details = _NO_DETAILS
    """They are stored with the run, and read apart from it."""
    key: int = 0
    """Its row in the history, if it was read from there."""


@dataclass(frozen=True, slots=True)
class TrunkCommit:
    sha: str
    is_revert: bool = False


@dataclass(frozen=True)
class TestChanges:
    """What the change does to the tests themselves."""

    added: frozenset[str] = frozenset()
    """Of the tests that failed, those that the base does not have under any name."""
    vanished: tuple[str, ...] = ()
    """The base's tests that the head does not run."""
    names: Mapping[str, str] = field(default_factory=dict)
    """The runner's own name for a test, where the checkout shows that a report's is not quite that."""
    former: Mapping[str, str] = field(default_factory=dict)
    """The base's id for each test function, and each failed test, that the change renames or moves."""


@dataclass(frozen=True)
class Evidence:
    head: str
    head_runs: Sequence[Run]
    base: str | None = None
    trunk: Sequence[TrunkCommit] = ()
    """First parents, oldest first, through the base and on to the tip."""
    trunk_runs: Sequence[Run] = ()
    """They need only hold the results of what failed at the head."""
    pr: int | None = None
    quarantine: "Quarantine | None" = field(default=None, kw_only=True)
    required: Sequence[str] = ()
    changes: TestChanges = TestChanges()
    obstacles: Mapping[str, str] = field(default_factory=dict)
    """Why each of these tests could not be run at the base, where that was tried."""


def with_ending(findings: Findings, word: str | None) -> Findings:
    """Failed tests do not explain a job that ran out of time."""
    if word != "timed_out":
        return findings
    running = set(map(ids.from_node, findings.unfinished)) - {case.test for case in findings.tests}
    hung = (Case(test, (Outcome.FAILED,), TIMED_OUT) for test in sorted(running))
    failures = findings.failures or (Failure("The job timed out.", Kind.GENERIC),)
    return replace(findings, tests=(*findings.tests, *hung), failures=failures, stopped_early=True)


def run_of(
    findings: Findings,
    commit: str,
    job: str,
    conclusion: Conclusion,
    *,
    attempt: int = 1,
    series: str = "",
    pr: int | None = None,
    url: str = "",
    note: str = "",
    seconds: float | None = None,
    signal_seconds: float | None = None,
) -> Run:
    """A run from what its files say. Errors outside tests are harmless, or mere noise, unless the job failed."""
    results = tuple(result for result in _results(findings) if result.test is not None or conclusion == "failure")
    lists_passes = any(result.passes for result in results)
    skipped = tuple(case.test for case in findings.tests if set(case.tries) == {Outcome.SKIPPED})
    slow = tuple(heapq.nlargest(_MOST_SLOW, findings.slow, key=itemgetter(1)))
    details = Details(seconds, signal_seconds, findings.excerpt if conclusion == "failure" else None, slow)
    flags = lists_passes, findings.stopped_early
    return Run(commit, job, conclusion, attempt, series, pr, url, note, *flags, results, skipped, details)


def _results(findings: Findings) -> Iterator[Result]:
    for case in findings.tests:
        passes = case.tries.count(Outcome.PASSED)
        if failures := case.tries.count(Outcome.FAILED):
            passes, message = 0 if case.failed else passes, case.message[:_LONGEST_MESSAGE]
            yield Result(case.test, passes, failures, signature(case.message), message, _kind(case), case.symptoms)
        elif passes:
            yield Result(case.test, passes)
    by_signature = defaultdict(list)
    for failure in findings.failures:
        by_signature[signature(failure.message)].append(failure)
    for text, alike in by_signature.items():
        symptoms = tuple(Symptom(each.message, each.frames) for each in alike[:MAX_SYMPTOMS] if each.frames)
        yield Result(None, 0, len(alike), text, alike[-1].message[:_LONGEST_MESSAGE], alike[-1].kind, symptoms)


def _kind(case: Case) -> Kind:
    """A case's own kind is that of its first failure, which says nothing of the others."""
    if len(case.symptoms) > MAX_SYMPTOMS:
        return Kind.GENERIC
    if case.kind is Kind.SPECIFIC and any(is_bare_exit(each.message) for each in case.symptoms):
        return Kind.GENERIC
    if case.kind is Kind.INFRASTRUCTURE and len({signature(each.message) for each in case.symptoms}) > 1:
        return Kind.SPECIFIC
    if case.kind is Kind.INFRASTRUCTURE and any(map(is_staged, case.symptoms)):
        return Kind.SPECIFIC
    return case.kind
