"""`ship`."""

import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import click

from ..errors import ReleaseError
from ..history.releases import parse_version
from ..picking.plan import PickOptions
from ..workflows.ship import real, rehearsal
from ..workflows.ship.options import STEPS, Request, reaches
from ..workflows.ship.report import Report, ShipStep
from .common import Invocation, dry_run_option, invocation, only_one
from .pick_text import pick_rows

_INDENT = " " * 18
_LONG_STEPS = ("gates", "notes", "build", "verify", "publish", "github", "install")
"""Those that ask no question, which a spinner would draw over."""


@click.command()
@click.argument("version")
@click.option("--pick", "picks", multiple=True, metavar="REF", help="A pull request, commit or range. Repeat for more.")
@click.option(
    "--onto",
    metavar="BRANCH",
    multiple=True,
    callback=only_one,
    help="Release from this branch, which may be the trunk.",
)
@click.option("--also", multiple=True, metavar="[NAME=]VERSION", help="Another group's version. Repeat for more.")
@click.option("--until", type=click.Choice(STEPS), metavar="STEP", help=f"Stop after one of {', '.join(STEPS)}.")
@click.option("--from", "start", metavar="REV", help="Cut the branch here.")
@click.option("--stack", is_flag=True, help="Also pick the rest of each pick's stack.")
@click.option("--adapt", is_flag=True, help="Adapt a conflicting pick to the branch's code, where that is safe.")
@click.option("--with-deps", is_flag=True, help="Also pick the commits that a conflicting pick needs.")
@click.option("--allow-reverted", is_flag=True, help="Pick a commit even if the trunk has reverted it.")
@click.option("--wheels", multiple=True, type=Path, metavar="DIR", help="Wheels built elsewhere. Repeat for more.")
@click.option("--repository-url", metavar="URL", help="Where to upload. Default: twine's variables, settings, PyPI.")
@click.option("-y", "--yes", is_flag=True, help="Push and publish without asking.")
@click.option("--rehearse", is_flag=True, help="Ship a throwaway copy to a local remote and index.")
@click.option("--out", type=Path, metavar="DIR", help="Where a rehearsal leaves its files. Default: build/rehearsal.")
@dry_run_option
@invocation
def ship(
    run: Invocation,
    version: str,
    picks: tuple[str, ...],
    onto: str | None,
    also: tuple[str, ...],
    until: str | None,
    start: str | None,
    stack: bool,
    adapt: bool,
    with_deps: bool,
    allow_reverted: bool,
    wheels: tuple[Path, ...],
    repository_url: str | None,
    yes: bool,
    rehearse: bool,
    out: Path | None,
    dry_run: bool,
) -> None:
    """Make a whole release, from its branch to a draft on GitHub.

    Cuts, picks, makes the release commit, runs the gates, writes notes, builds and verifies. Then it asks, and tags,
    pushes and publishes. If it stops for any reason, the same command goes on from there.
    """
    if out and not rehearse:
        raise ReleaseError("--out names the folder of a rehearsal. Add --rehearse, or leave it out.")
    options = PickOptions(with_deps=with_deps, stack=stack, allow_reverted=allow_reverted, adapt=adapt)
    request = Request(parse_version(version), picks, start, options, tuple(map(run.path, wheels)), onto, also, until)
    project, console = run.project(), _Terminal(run, yes or rehearse)
    run.progress.announce(f"Planning {version}")
    if rehearse:
        report = rehearsal.rehearse(project, request, console, out=run.path(out) if out else None, dry_run=dry_run)
    else:
        report = real.ship(project, request, console, repository_url=repository_url, dry_run=dry_run)
    run.show(report, _plan_lines(report) if dry_run else _closing_lines(report))
    if report.failure:
        run.answer_no()


@dataclass(frozen=True)
class _Terminal:
    run: Invocation
    yes: bool

    def plan(self, report: Report) -> None:
        self.run.tell("\n".join([*_plan_lines(report), ""]))
        if not self.yes and not _has_terminal() and reaches(report.until, "push"):
            self.progress("warning: There is no terminal to ask on. Without --yes, ship will stop before the tag.")

    def running(self, step: ShipStep) -> AbstractContextManager[object]:
        if step.name in _LONG_STEPS:
            return self.run.progress.spinner(step.name)
        return nullcontext()

    def step(self, step: ShipStep) -> None:
        self.run.tell(f"{step.name:9}{step.status:9}{'' if step.status == 'failed' else step.detail}".rstrip())

    def progress(self, message: str) -> None:
        self.run.tell(message if message.startswith("warning:") else f"{_INDENT}{message}")

    def confirm(self, actions: Sequence[str]) -> bool:
        if self.yes:
            return True
        if not _has_terminal():
            raise ReleaseError(f"There is no terminal to ask on. Pass --yes to {', then '.join(actions)}.")
        self.run.tell("\n".join(["", "This cannot be taken back:", *(f"  {action}" for action in actions)]))
        try:
            return click.confirm("Go on?", err=True)
        except click.Abort:
            return False


def _has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _plan_lines(report: Report) -> Iterator[str]:
    yield f"The plan to {'rehearse' if report.rehearsal else 'ship'} {report.version}:"
    for step in report.steps:
        if not reaches(report.until, step.name):
            return
        yield f"  {step.name:9}{'' if step.status == 'planned' else f'({step.status}) '}{step.detail}"
        if step.name == "pick":
            yield from (f"{'':11}{row}" for row in pick_rows(report.picks, applied=False))
        if step.status == "failed":
            return


def _closing_lines(report: Report) -> Iterator[str]:
    if failure := report.failure:
        for gate in report.gates:
            if gate.output:
                yield f"The end of {gate.log}:\n{textwrap.indent(gate.output, '  ')}"
        yield f"Stopped at {failure.name}. {failure.detail}"
    elif not report.shipped:
        yield f"Stopped after {report.until}, as asked. To go on, ship {report.version} again."
    elif report.rehearsal and report.notes:
        yield f"Rehearsed {report.version}. The notes, the files and a report are in {report.notes.parent}."
    else:
        yield f"Shipped {report.version} as {report.tag} ({report.commit:.9})."
        if report.release_url:
            yield f"Its release on GitHub is at {report.release_url}"
