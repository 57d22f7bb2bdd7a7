"""`triage rerun`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .common import Invocation, dry_run_option, invocation
from .triage_options import db_option, open_history
from .triage_text import one_line

if TYPE_CHECKING:
    from ..triage.rerunning import Reruns


@click.command()
@click.argument("pull", metavar="PR")
@click.option(
    "--max", "limit", type=click.IntRange(0, 49), metavar="N", help="Reruns of each job. Default: the setting, 2."
)
@db_option
@dry_run_option
@invocation
def rerun(run: Invocation, pull: str, limit: int | None, db: Path | None, dry_run: bool) -> None:
    """Rerun the jobs of a pull request that failed only by chance. Exits 1 if a failed job is not rerun."""
    from ..triage import rerunning
    from ..triage.pulls import github_of

    project = run.project()
    github = github_of(project, to="rerun jobs on")
    number = github.forge.pull_number(pull)
    if not dry_run:
        github.require_token()
    with open_history(run, project, db) as history:
        run.progress.announce(f"Reading the runs of #{number}")
        planned = rerunning.plan(project, history, number, limit, run.tell)
    result = planned.reruns if dry_run else rerunning.apply(project, planned)
    run.show(result, _describe(result, dry_run))
    if not result.complete:
        run.answer_no()


def _describe(result: "Reruns", dry_run: bool) -> Iterator[str]:
    verbs = {"rerun": "Would rerun" if dry_run else "Rerunning", "wait": "Not yet rerunning", "leave": "Not rerunning"}
    for decision in result.jobs:
        yield one_line(f"{verbs[decision.action]} {decision.job}: {decision.reason}")
    if not result.jobs:
        yield f"No job of GitHub Actions has failed at {result.head:.9}."
    elif any(decision.action == "wait" for decision in result.jobs):
        yield "Run the command again once the workflow has finished."
