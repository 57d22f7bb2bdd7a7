"""`triage` and its commands."""

from dataclasses import replace
from pathlib import Path

import click

from ..project import Project
from ..text import plural
from ..triage import evidence, gathering, ranking
from ..triage.options import settings_of
from ..triage.report import Report
from . import triage_text
from .common import Invocation, dry_run_option, invocation
from .lazy import LazyGroup
from .triage_options import db_option, open_history, timeout_option

_NUMBER = click.IntRange(1, 999_999_999)
_base_option = click.option(
    "--base", metavar="REV", help="What to compare with. Default: the merge base with the trunk."
)


@click.group(cls=LazyGroup, modules={name: name for name in ("explain", "quarantine", "rerun", "bisect")})
def triage() -> None:
    """Sort CI's failures into new, flaky and broken trunk."""


@triage.command()
@click.argument("paths", nargs=-1, type=Path, metavar="PATH...")
@click.option("--commit", required=True, metavar="REV", help="The commit that was tested.")
@click.option("--job", required=True, metavar="NAME", help="The job that tested it.")
@click.option("--attempt", type=_NUMBER, default=1, metavar="N", help="Which attempt of the job this was. Default: 1.")
@click.option("--pr", type=_NUMBER, metavar="N", help="The pull request that it ran for.")
@click.option(
    "--conclusion",
    type=click.Choice(evidence.WORDS, case_sensitive=False),
    metavar="WORD",
    help="success, failure, cancelled, skipped or pending. Default: what the files show.",
)
@db_option
@dry_run_option
@invocation
def ingest(
    run: Invocation,
    paths: tuple[Path, ...],
    commit: str,
    job: str,
    attempt: int,
    pr: int | None,
    conclusion: str | None,
    db: Path | None,
    dry_run: bool,
) -> None:
    """Store one attempt of a job: its logs and JUnit reports, or folders and zips of them."""
    from ..triage import ingesting

    project = run.project()
    files, sha = [run.path(path) for path in paths], gathering.commit_named(project.repo, commit)
    with run.progress.spinner("Reading the logs and reports"):
        read = ingesting.read_run(files, settings_of(project).rules, sha, job, attempt, pr, conclusion)
    if read.note:
        run.tell(f"warning: {read.note}")
    if not dry_run:
        with open_history(run, project, db) as history:
            history.add([read], conclusive=conclusion is not None)
    told = ingesting.summary(read)
    counts = f"{told.passed} passed, {told.failed} failed, {told.flaky} flaky"
    others = f", {plural(told.other_failures, 'failure')} outside tests" if told.other_failures else ""
    verb = "Would store" if dry_run else "Stored"
    run.show(told, [f"{verb} attempt {attempt} of {job} at {sha:.9} ({told.conclusion}): {counts}{others}."])


@triage.command()
@click.option("--head", required=True, metavar="REV", help="The commit to judge.")
@_base_option
@click.option("--pr", type=_NUMBER, metavar="N", help="Its pull request, whose other runs are no evidence.")
@db_option
@invocation
def report(run: Invocation, head: str, base: str | None, pr: int | None, db: Path | None) -> None:
    """Judge a commit by what the history holds. Exits 1 unless it can be merged."""
    project = run.project()
    head, base = gathering.commit_named(project.repo, head), base and gathering.commit_named(project.repo, base)
    with open_history(run, project, db) as history:
        _answer(run, project, gathering.report_on(project, history, head, base or None, pr))


@triage.command()
@click.argument("pull", metavar="PR")
@click.option("--comment", is_flag=True, help="Also keep the verdicts in one comment on the pull request.")
@db_option
@dry_run_option
@invocation
def pr(run: Invocation, pull: str, comment: bool, db: Path | None, dry_run: bool) -> None:
    """Judge a pull request by its runs on GitHub. Exits 1 unless it can be merged."""
    from ..github import comments
    from ..github.errors import GitHubError
    from ..site.options import links
    from ..triage import comment as commenting
    from ..triage.pulls import github_of, judge_pull

    project = run.project()
    github = github_of(project)
    number = github.forge.pull_number(pull)
    if comment and not dry_run:
        github.require_token()
    with open_history(run, project, db) as history:
        run.progress.announce(f"Reading the runs of #{number}")
        result = judge_pull(project, number, history=history, progress=run.tell)
    if comment:
        text = commenting.render(result, settings_of(project).viable_branch, links(project, number))
        if dry_run:
            run.tell(f"Would comment:\n\n{text}")
        else:
            try:
                posted = comments.apply(github, comments.plan(github, number, commenting.KEY, text))
                result = replace(result, comment_url=posted.url)
            except GitHubError as error:
                # A refusal needs the user. An outage or a rate limit passes, and must not cost the verdict.
                if error.status is not None:
                    raise
                run.tell("warning: The comment could not be posted.")
                result = replace(result, notes=(*result.notes, f"The comment could not be posted. {error}"))
    _answer(run, project, result)


@triage.command()
@click.option("--test-times", is_flag=True, help="Also read the newest passing jobs' reports, to find slow tests.")
@db_option
@invocation
def fetch(run: Invocation, test_times: bool, db: Path | None) -> None:
    """Read the trunk's newest runs from GitHub into the history, to save `triage pr` the requests."""
    from ..triage.prefetching import prefetch

    project = run.project()
    with open_history(run, project, db) as history, run.progress.spinner("Reading the trunk's runs"):
        result = prefetch(project, history, test_times=test_times)
    summary = f"The history holds {result.runs - result.unread} of {plural(result.runs, 'run')} of {result.branch}."
    advice = ["Run the command again to read more."] if result.unread else []
    run.show(result, [summary, *advice, *(f"note: {note}" for note in result.notes)])


@triage.command("find-prs")
@click.argument("run_id", type=click.IntRange(1))
@invocation
def find_prs(run: Invocation, run_id: int) -> None:
    """List the open pull requests whose head a workflow run tested. Exits 1 if there is none."""
    from ..github.actions import pulls_of
    from ..triage.pulls import github_of

    numbers = pulls_of(github_of(run.project()), run_id)
    run.show({"prs": numbers}, map(str, numbers))
    if not numbers:
        run.tell(f"No open pull request has the head that run {run_id} tested.")
        run.answer_no()


@triage.command("run")
@_base_option
@click.option("--job", default="local", metavar="NAME", help="The job whose history is evidence. Default: local.")
@timeout_option
@db_option
@invocation
def run_tests(run: Invocation, base: str | None, job: str, timeout: float | None, db: Path | None) -> None:
    """Run the tests, and rerun the failures here and at the base. Exits 1 if any is new."""
    from ..triage.local_runs import try_checkout

    project = run.project()
    with open_history(run, project, db) as history, run.progress.spinner("Running the tests"):
        result = try_checkout(project, history, base, job, run.tell, timeout)
    _answer(run, project, result)


@triage.command()
@click.option("--limit", type=_NUMBER, default=20, metavar="N", help="How many tests to list. Default: 20.")
@db_option
@invocation
def flaky(run: Invocation, limit: int, db: Path | None) -> None:
    """Rank the trunk's flakiest tests."""
    project = run.project()
    with open_history(run, project, db) as history:
        result = ranking.rank(project, history, limit)
    run.show(result, triage_text.ranking_lines(result))


@triage.command()
@db_option
@dry_run_option
@invocation
def viable(run: Invocation, db: Path | None, dry_run: bool) -> None:
    """Advance viable/strict to the newest trunk commit whose required jobs passed."""
    from ..triage import viable as advancing

    project = run.project()
    with open_history(run, project, db) as history:
        advance = advancing.plan(project, history)
    if not dry_run:
        advancing.apply(project, advance)
    run.show(advance, triage_text.advance_lines(advance, dry_run))
    if advance.tip is None:
        run.answer_no()


def _answer(run: Invocation, project: Project, result: Report) -> None:
    run.show(result, triage_text.report_lines(result, settings_of(project).viable_branch))
    if not result.mergeable:
        run.answer_no()
