"""`triage explain`: what one log or JUnit report says. It needs no repository and no history."""

from collections.abc import Iterator
from pathlib import Path

import click

from .. import settings
from ..errors import ReleaseError
from ..git.repo import Repo
from ..text import plural
from ..triage.options import TriageSettings
from ..triage.reading import Case, Findings, Rule, signature
from ..triage.reading.files import read_file
from .common import Invocation, invocation

_SHOWN = 50


@click.command()
@click.argument("file", type=Path)
@invocation
def explain(run: Invocation, file: Path) -> None:
    """Name the cause and the failing tests in a log or JUnit report.

    FILE may also be a folder or an archive of them.
    """
    with run.progress.spinner(f"Reading {file}"):
        findings = read_file(run.path(file), _rules(run.folder))
    failed = [case for case in findings.tests if case.failed]
    flaky = [case for case in findings.tests if case.flaky]
    failures = [(case.test, case.message, case.kind) for case in failed]
    result = {
        "cause": findings.cause,
        "failed": len(failed),
        "flaky": len(flaky),
        "failures": [
            {"test": test, "message": message, "kind": kind, "signature": signature(message)}
            for test, message, kind in (*failures, *((None, each.message, each.kind) for each in findings.failures))
        ],
        "flaky_tests": [case.test for case in flaky],
        "stopped_early": findings.stopped_early,
    }
    run.show(result, _describe(findings, failed, flaky))


def _rules(folder: Path) -> tuple[Rule, ...]:
    try:
        root = Repo.open(folder).root
    except ReleaseError:
        root = folder
    return settings.load(root).table("triage", TriageSettings).rules


def _describe(findings: Findings, failed: list[Case], flaky: list[Case]) -> Iterator[str]:
    cause = findings.cause
    yield f"Cause, at line {cause.line}: {cause.text}" if cause else "No cause of failure found."
    yield from _section(
        f"{plural(len(failed), 'test')} failed", [f"{case.test}  {case.message}".rstrip() for case in failed]
    )
    yield from _section(f"{plural(len(flaky), 'test')} passed after failing", [case.test for case in flaky])
    yield from _section(
        f"{plural(len(findings.failures), 'failure')} outside tests",
        [each.message + " (infrastructure)" * (each.kind == "infrastructure") for each in findings.failures],
    )
    if findings.stopped_early:
        yield "\nThe run stopped early, so some tests may not have run."


def _section(title: str, entries: list[str]) -> Iterator[str]:
    if entries:
        yield f"\n{title}:"
        yield from (f"  {entry}" for entry in entries[:_SHOWN])
    if len(entries) > _SHOWN:
        yield f"  and {len(entries) - _SHOWN} more, which --json lists"
