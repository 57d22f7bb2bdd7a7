"""`triage quarantine` and its commands."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..text import plural
from .common import Invocation, dry_run_option, invocation
from .tables import table
from .triage_options import db_option, open_history
from .triage_text import one_line

if TYPE_CHECKING:
    from ..triage.quarantine.flaky_issues import IssuePlan
    from ..triage.quarantine.upkeep import Edit, Review

_USUAL_TERM = timedelta(days=30)


class _ListByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names):
            args = ["list", *args]
        return super().parse_args(ctx, args)


@click.group(cls=_ListByDefault)
def quarantine() -> None:
    """Keep the list of tests whose known failures do not block. With no command, show it."""


@quarantine.command("list")
@db_option
@invocation
def list_tests(run: Invocation, db: Path | None) -> None:
    """Show the quarantined tests, and which have recovered. Exits 1 if an entry has expired."""
    from ..triage.quarantine import upkeep

    project = run.project()
    with open_history(run, project, db) as history:
        result = upkeep.review(project, history)
    run.show(result, _review_lines(result))
    if result.overdue:
        run.answer_no()


@quarantine.command()
@click.argument("test")
@click.option("--owner", required=True, metavar="NAME", help="Who is to fix it.")
@click.option("--reason", required=True, metavar="TEXT", help="Why it fails.")
@click.option("--issue", required=True, metavar="N|URL", help="The issue that tracks it.")
@click.option("--expires", type=click.DateTime(["%Y-%m-%d"]), metavar="DATE", help="Its last day. Default: in 30 days.")
@click.option(
    "--fails-with", multiple=True, metavar="MESSAGE", help="A known failure. Repeatable. Default: the trunk's."
)
@click.option("--job", "jobs", multiple=True, metavar="NAME", help="Only in this job. Repeatable.")
@db_option
@dry_run_option
@invocation
def add(
    run: Invocation,
    test: str,
    owner: str,
    reason: str,
    issue: str,
    expires: datetime | None,
    fails_with: tuple[str, ...],
    jobs: tuple[str, ...],
    db: Path | None,
    dry_run: bool,
) -> None:
    """Add a test to quarantine.toml, or renew its entry. It takes effect once that is on the trunk."""
    from ..triage.quarantine import excusing, upkeep

    project = run.project(writes=not dry_run)
    number = issue.removeprefix("#")
    with open_history(run, project, db) as history:
        edit = upkeep.plan_addition(
            project,
            history,
            test,
            owner=owner,
            reason=reason,
            issue=int(number) if number.isdecimal() and len(number) < 10 else issue,
            expires=expires.date() if expires else excusing.today() + _USUAL_TERM,
            messages=fails_with,
            jobs=jobs,
        )
    if not dry_run:
        upkeep.apply(project, edit)
    run.show(edit, _edit_lines(edit, dry_run))


@quarantine.command()
@click.argument("tests", nargs=-1, metavar="[TEST]...")
@db_option
@dry_run_option
@invocation
def release(run: Invocation, tests: tuple[str, ...], db: Path | None, dry_run: bool) -> None:
    """Take tests out of quarantine.toml: these, or else all that have recovered."""
    from ..triage.quarantine import upkeep

    project = run.project(writes=not dry_run)
    with open_history(run, project, db) as history:
        edit = upkeep.plan_release(project, history, tests)
    if not dry_run:
        upkeep.apply(project, edit)
    run.show(edit, _edit_lines(edit, dry_run))


@quarantine.command()
@click.option("--limit", type=click.IntRange(0), default=10, metavar="N", help="How many to open at most. Default: 10.")
@db_option
@dry_run_option
@invocation
def issues(run: Invocation, limit: int, db: Path | None, dry_run: bool) -> None:
    """Open an issue for each flaky test, and close it once the test has recovered."""
    from ..triage.pulls import github_of
    from ..triage.quarantine import flaky_issues

    project = run.project(writes=not dry_run)
    github = github_of(project, to="keep issues on")
    if not dry_run:
        github.require_token()
    with open_history(run, project, db) as history:
        result = flaky_issues.plan(project, history, limit)
    if not dry_run:
        result = flaky_issues.apply(project, result)
    run.show(result, map(one_line, _issue_lines(result, dry_run)))


def _review_lines(review: "Review") -> Iterator[str]:
    if not review.tests:
        yield "No test is quarantined."
        return
    rows = [("STATE", "PASSES", "EXPIRES", "OWNER", "ISSUE", "TEST")]
    for each in review.tests:
        issue = f"#{each.issue}" if isinstance(each.issue, int) else each.issue
        rows.append(
            (each.state, f"{each.passes} of {each.needed}", str(each.expires or ""), each.owner, issue, each.test)
        )
    yield from table([list(map(one_line, row)) for row in rows])
    advice = {
        ("recovered", "file"): "Release the tests that have recovered with `triage quarantine release`.",
        ("recovered", "issue"): "Close the issues of the tests that have recovered.",
        ("expired", "file"): "An expired entry excuses nothing. Fix its test, or renew it: `triage quarantine add`.",
        ("untrusted", "issue"): "An issue excuses nothing unless a member, a collaborator or an app opened it.",
    }
    present = {(each.state, each.source) for each in review.tests}
    yield from (text for key, text in advice.items() if key in present)


def _edit_lines(edit: "Edit", dry_run: bool) -> Iterator[str]:
    for entry in edit.added:
        verb = "Would quarantine" if dry_run else "Quarantined"
        yield one_line(
            f"{verb} {entry.test} until {entry.expires}, for {plural(len(entry.fails_with), 'known failure')}."
        )
    for entry in () if edit.added else edit.removed:
        yield one_line(f"{'Would release' if dry_run else 'Released'} {entry.test}.")
    yield from (f"note: {one_line(note)}" for note in edit.notes)
    if not edit.added and not edit.removed:
        yield "No quarantined test has recovered."
    elif not dry_run:
        yield f"Commit {edit.path}, and have it reviewed. It takes effect once it is on the trunk."


def _issue_lines(result: "IssuePlan", dry_run: bool) -> Iterator[str]:
    done = {"open": "Opened", "reopen": "Reopened", "close": "Closed"}
    for change in result.changes:
        verb = f"Would {change.action}" if dry_run else done[change.action]
        yield f"{verb} {change.url or 'an issue'} for {change.test}"
    if result.deferred:
        yield f"Left for the next run, because of --limit: {plural(len(result.deferred), 'flaky test')}."
    elif not result.changes:
        yield "The issues are up to date."
