"""Turning one attempt's files into a run for the history."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import ReleaseError
from .evidence import Conclusion, Run, conclusion_of, run_of, with_ending
from .reading import Findings, Rule
from .reading.files import read_paths


@dataclass(frozen=True)
class Ingested:
    commit: str
    job: str
    attempt: int
    conclusion: Conclusion
    passed: int
    failed: int
    flaky: int
    other_failures: int


def read_run(
    paths: Sequence[Path], rules: Sequence[Rule], commit: str, job: str, attempt: int, pr: int | None, word: str | None
) -> Run:
    if not job.strip():
        raise ReleaseError("The job's name is empty. Give one with --job.")
    if not paths and word is None:
        raise ReleaseError("There is nothing to store. Name a log or a report, or give --conclusion.")
    findings = read_paths(paths, rules) if paths else Findings()
    if word is not None:
        return run_of(with_ending(findings, word), commit, job, conclusion_of(word), attempt=attempt, pr=pr)
    if findings.failures or findings.stopped_early or any(case.failed for case in findings.tests):
        return run_of(findings, commit, job, "failure", attempt=attempt, pr=pr)
    if findings.tests:
        return run_of(findings, commit, job, "success", attempt=attempt, pr=pr)
    note = "Its files show neither a test nor a failure, so it counts as failed. If it passed, give --conclusion."
    return run_of(findings, commit, job, "failure", attempt=attempt, pr=pr, note=note)


def summary(run: Run) -> Ingested:
    tests = [result for result in run.results if result.test is not None]
    return Ingested(
        run.commit,
        run.job,
        run.attempt,
        run.conclusion,
        passed=sum(not result.failures for result in tests),
        failed=sum(not result.passes for result in tests),
        flaky=sum(bool(result.passes and result.failures) for result in tests),
        other_failures=sum(result.failures for result in run.results if result.test is None),
    )
