"""Everything that a verdict rests on, as plain values."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from .reading import Failure, Findings, Kind, Outcome, signature

Conclusion = Literal["pending", "skipped", "success", "cancelled", "failure"]
BASE_RERUN = "trial "
"""Starts the series of a run of some tests only, which is evidence about those and no verdict on its commit."""
_LONGEST_MESSAGE = 1000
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


@dataclass(frozen=True, slots=True)
class TrunkCommit:
    sha: str
    is_revert: bool = False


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
    required: Sequence[str] = ()


def with_ending(findings: Findings, word: str | None) -> Findings:
    """Failed tests do not explain a job that ran out of time."""
    if word != "timed_out" or findings.failures:
        return findings
    return replace(findings, failures=(Failure("The job timed out.", Kind.GENERIC),), stopped_early=True)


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
) -> Run:
    """A run from what its files say. Errors outside tests are harmless, or mere noise, unless the job failed."""
    results = tuple(result for result in _results(findings) if result.test is not None or conclusion == "failure")
    lists_passes = any(result.passes for result in results)
    return Run(commit, job, conclusion, attempt, series, pr, url, note, lists_passes, findings.stopped_early, results)


def _results(findings: Findings) -> Iterator[Result]:
    for case in findings.tests:
        passes = 0 if case.failed else case.tries.count(Outcome.PASSED)
        if failures := case.tries.count(Outcome.FAILED):
            message = case.message[:_LONGEST_MESSAGE]
            yield Result(case.test, passes, failures, signature(case.message), message, case.kind)
        elif passes:
            yield Result(case.test, passes)
    signatures = [signature(failure.message) for failure in findings.failures]
    examples = dict(zip(signatures, findings.failures, strict=True))
    for text, count in Counter(signatures).items():
        yield Result(None, 0, count, text, examples[text].message[:_LONGEST_MESSAGE], examples[text].kind)
