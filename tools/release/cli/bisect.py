"""`triage bisect`."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from ..triage.options import settings_of
from .common import Invocation, dry_run_option, invocation
from .triage_options import db_option, open_history, timeout_option
from .triage_text import one_line

if TYPE_CHECKING:
    from ..triage.bisecting.plan import Bisection
    from ..triage.bisecting.reverting import Revert


@click.command()
@click.argument("test", required=False)
@click.option(
    "--good", metavar="REV", help="The oldest commit to look at. Default: as far back as the history setting."
)
@click.option("--bad", metavar="REV", help="A commit at which the test fails. Default: the trunk's tip.")
@click.option("--job", "jobs", multiple=True, metavar="NAME", help="Use only this job's history. Repeatable.")
@click.option("--no-run", is_flag=True, help="Go by the history alone, and run no test.")
@click.option("--revert", is_flag=True, help="Open a pull request that reverts the commit.")
@timeout_option
@db_option
@dry_run_option
@invocation
def bisect(
    run: Invocation,
    test: str | None,
    good: str | None,
    bad: str | None,
    jobs: tuple[str, ...],
    no_run: bool,
    revert: bool,
    timeout: float | None,
    db: Path | None,
    dry_run: bool,
) -> None:
    """Find the commit that broke TEST on the trunk. Exits 1 unless it finds one.

    TEST may be left out if the history shows that just one test is failing.
    """
    from ..triage.bisecting import plan, probing, reverting
    from ..triage.pulls import github_of

    project = run.project()
    if revert:
        reverting.require_github(project)
    if revert and not dry_run:
        github_of(project).require_token()
    settings = settings_of(project)
    settings = msgspec.structs.replace(settings, timeout=timeout or settings.timeout)
    running = nullcontext() if no_run else probing.opened(project, settings, run.tell)
    undoing = None
    with open_history(run, project, db) as history, running as prober:
        found = plan.bisect(project, history, prober, test=test, jobs=jobs, good=good, bad=bad)
        if revert and found.culprit:
            undoing = reverting.plan(project, found, prober if found.basis == "runs" else None)
    if undoing and not dry_run:
        undoing = reverting.apply(project, undoing)
    run.show({**asdict(found), "revert": undoing}, map(one_line, [*_describe(found), *_describe_revert(undoing)]))
    if not found.culprit or (undoing and undoing.action == "refused"):
        run.answer_no()


def _describe(found: "Bisection") -> Iterator[str]:
    test, good, bad = found.test, f"{found.good!s:.9}", f"{found.bad!s:.9}"
    yield {
        "found": f"{bad} broke {test}: {found.subject}",
        "range": f"One of the {len(found.suspects)} commits in {good}..{bad} broke {test}. Nothing tells which.",
        "unconfirmed": f"{test} has failed since {bad}, but too few times to rule out a flake. Rerun its job.",
        "flaky": f"{test} fails only some of the time, so no commit is blamed.",
        "passes": f"{test} passes at the newest commit that was tested, so there is no break to look for.",
        "older": f"{test} already fails at {bad}, and no earlier commit is known to pass. Give one with --good.",
        "not-run": _not_run(found),
    }[found.status]
    if found.message:
        yield f"It fails with: {found.message}"
    for each in found.tried if found.status != "not-run" else ():
        others = f", and {each.other} had another outcome" if each.other else ""
        yield f"Tries at {each.commit:.9}: {each.passed} passed, {each.failed} failed{others}"
    if found.tried and found.basis == "history":
        yield "The failure could not be repeated here, so this answer rests on the history alone."


def _not_run(found: "Bisection") -> str:
    if found.basis == "history":
        return f"The history has no run of {found.test} on the trunk. Check its id, or run `triage fetch`."
    return f"{found.test} could not be run. Check its id, and the output in .git/rlrelease/bisect.log."


def _describe_revert(revert: "Revert | None") -> Iterator[str]:
    if revert is None:
        return
    if revert.action == "refused":
        yield f"No revert was opened. {revert.reason}"
    elif revert.action == "exists":
        yield f"The revert is {revert.url}. {revert.reason}"
    elif revert.url:
        yield f"Opened the revert as {revert.url}. {revert.reason}"
    else:
        yield f"Would open a revert from {revert.branch} into {revert.base}. {revert.reason}"
