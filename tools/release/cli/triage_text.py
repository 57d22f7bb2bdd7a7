"""Triage's results as tables for a terminal."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ..text import plural, printable
from ..triage.ranking import Ranking
from ..triage.report import Report
from .tables import table

if TYPE_CHECKING:
    from ..triage.viable import Advance

_LONGEST_MESSAGE = 200
_MOST_VANISHED = 100


def report_lines(report: Report, viable_branch: str | None = None) -> Iterator[str]:
    yield report.headline
    yield f"Head {report.head:.9}, " + (f"base {report.base:.9}" if report.base else "no base")
    rows: list[tuple[str, str, str]] = [
        (each.verdict, each.job, each.test or "(outside tests)") for each in report.failures
    ]
    for state, jobs in (("cancelled", report.cancelled), ("missing", report.missing), ("pending", report.pending)):
        rows += [(state, job, "") for job in jobs]
    rows += [("vanished", "", test) for test in report.vanished[:_MOST_VANISHED]]
    if rows:
        heading, *lines = _table([("VERDICT", "JOB", "TEST"), *rows])
        indent = " " * heading.index("JOB")
        yield from ("", heading)
        for line, failure in zip(lines, report.failures, strict=False):
            yield line
            if failure.message:
                yield f"{indent}> {one_line(failure.message[:_LONGEST_MESSAGE])}"
            yield indent + one_line(failure.evidence)
        yield from lines[len(report.failures) :]
    closing = [f"note: {one_line(note)}" for note in report.notes]
    if report.unchecked:
        closing.append(
            "No job has reported on this commit. Wait for CI to start, or store results with `triage ingest`."
        )
    if viable_branch and any(failure.fixed_in for failure in report.failures):
        closing.append(f"Rebase onto {viable_branch} to take in the trunk's fixes.")
    if report.comment_url:
        closing.append(f"The comment is at {report.comment_url}")
    yield from ["", *closing] if closing else []


def ranking_lines(ranking: Ranking) -> Iterator[str]:
    rows = [(f"{each.rate:.1%}", f"{each.failures} of {each.tries}", each.job, each.test) for each in ranking.tests]
    if rows:
        yield from _table([("RATE", "FAILED", "JOB", "TEST"), *rows])
    else:
        yield f"No test is flaky in the {plural(ranking.commits, 'trunk commit')} that the history holds."


def advance_lines(advance: "Advance", dry_run: bool) -> Iterator[str]:
    yield from (f"Passed over {each.commit:.9}: {one_line(each.reason)}" for each in advance.passed_over)
    branch = f"{advance.branch} on {advance.remote}" if advance.remote else advance.branch
    if advance.tip is None:
        yield f"No commit has passed its required jobs, so there is no {branch} yet."
    elif advance.tip == advance.previous:
        yield f"{branch} stays at {advance.tip:.9}."
    else:
        yield f"{'Would move' if dry_run else 'Moved'} {branch} to {advance.tip:.9}."


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    return table([list(map(one_line, row)) for row in rows])


def one_line(text: str) -> str:
    """Actions obeys a line that starts with `::`, or that has `##[` in it, so a log's text gets to make neither."""
    return " ".join(printable(text).split()).replace("##[", "## [")
