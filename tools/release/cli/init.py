"""`init`."""

import json
from collections.abc import Iterator

import click
import msgspec

from ..bot.setup import workflow
from ..text import plural
from ..versioning import drift
from ..workflows.init import plan as learning
from .common import Invocation, dry_run_option, invocation
from .tables import table
from .versioning import drift_lines, open_project, suggestion_lines

_GAPS_SHOWN = 12


@click.command()
@click.option("--workflows", is_flag=True, help="Also write the GitHub workflow that runs the bot.")
@dry_run_option
@invocation
def init(run: Invocation, workflows: bool, dry_run: bool) -> None:
    """Learn how the project is released from its files and its last releases, and write the settings."""
    project = open_project(run, writes=not dry_run)
    with run.progress.spinner("Reading the last releases"):
        plan = learning.plan(project)
    for_bot = workflow.plan(project) if workflows else None
    if not dry_run:
        learning.apply(project, plan)
    if for_bot is None:
        run.show(plan.setup, _setup_lines(plan.setup, dry_run))
        return
    if not dry_run:
        workflow.apply(project, for_bot)
    result = {**msgspec.to_builtins(plan.setup, enc_hook=str), "workflows": [for_bot.written]}
    run.show(result, [*_setup_lines(plan.setup, dry_run), *_workflow_lines(for_bot.written, dry_run)])


def _workflow_lines(written: workflow.Written, dry_run: bool) -> Iterator[str]:
    if written.changed:
        yield f"{'Would write' if dry_run else 'Wrote'} {written.path}."
    else:
        yield f"{written.path} is up to date."
    if written.source is None:
        yield f"Set the repository's variable {workflow.SOURCE_VARIABLE} to git+URL@COMMIT, to install rlrelease from."
    yield "Once it is on the default branch, run `rlrelease doctor`."


def _setup_lines(setup: learning.Setup, dry_run: bool) -> Iterator[str]:
    if setup.version is None:
        yield str(drift.no_version(setup.from_tags))
    else:
        yield f"Version {setup.version}{', from tags' if setup.from_tags else ''}: {plural(len(setup.sites), 'site')}"
    for site, line in zip(setup.sites, table([(site.path, site.pattern) for site in setup.sites]), strict=True):
        yield f"  {'+' if site in setup.added else ' '} {line}"
    for name, group in setup.groups.items():
        sizes = f"{plural(len(group.packages), 'package')}, {plural(len(group.sites), 'site')}"
        yield f"Group {name}, at {setup.group_versions[name]}: {sizes}"
    if setup.locks:
        yield f"Lock files: {', '.join(setup.locks)}"
    if setup.stale:
        yield from drift_lines(drift.Drift(setup.version or "", setup.stale, dict(setup.group_versions)))
    if setup.packages:
        yield f"Packages: {', '.join(setup.packages)}"
    if setup.unlisted_packages:
        yield f"Not released, unless you add them to [build] packages: {', '.join(setup.unlisted_packages)}"
    yield from suggestion_lines(setup.suggestions)
    yield from _learned_lines(setup)
    yield f"{'Would write' if dry_run else 'Wrote'} {setup.file}." if setup.changed else f"{setup.file} is up to date."


def _learned_lines(setup: learning.Setup) -> Iterator[str]:
    if setup.learned:
        yield f"Learned from the last {plural(len(setup.releases), 'release')}:"
    for setting in setup.learned:
        is_table = isinstance(setting.value, list) and isinstance(setting.value[0], dict)
        shown = setting.key if is_table else f"{setting.key} = {json.dumps(setting.value, ensure_ascii=False)}"
        yield f"  {shown}"
        yield f"      {setting.evidence}"
    if setup.unreproduced:
        yield "Earlier releases also made changes here that ship would not. Make them with `prepare`, or by hand:"
    for gap in setup.unreproduced[:_GAPS_SHOWN]:
        yield f"  {gap.path}  ({', '.join(gap.releases)})"
    if len(setup.unreproduced) > _GAPS_SHOWN:
        yield f"  and {len(setup.unreproduced) - _GAPS_SHOWN} more, which --json lists"
