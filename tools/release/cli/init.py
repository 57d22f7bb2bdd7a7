"""`init`."""

from collections.abc import Iterator

import click

from ..text import plural
from ..versioning import drift, initial
from .common import Invocation, dry_run_option, invocation
from .versioning import drift_lines, open_project, suggestion_lines


@click.command()
@dry_run_option
@invocation
def init(run: Invocation, dry_run: bool) -> None:
    """Find the version's lines and the packages, and write them to the settings."""
    project = open_project(run, writes=not dry_run)
    plan = initial.plan(project)
    if not dry_run:
        initial.apply(project, plan)
    run.show(plan.setup, _setup_lines(plan.setup, dry_run))


def _setup_lines(setup: initial.Setup, dry_run: bool) -> Iterator[str]:
    if setup.version is None:
        yield str(drift.no_version(setup.from_tags))
    else:
        yield f"Version {setup.version}{', from tags' if setup.from_tags else ''}: {plural(len(setup.sites), 'site')}"
    width = max((len(site.path) for site in setup.sites), default=0)
    for site in setup.sites:
        yield f"  {'+' if site in setup.added else ' '} {site.path:{width}}  {site.pattern}"
    if setup.stale:
        yield from drift_lines(drift.Drift(setup.version or "", setup.stale))
    if setup.packages:
        yield f"Packages: {', '.join(setup.packages)}"
    if setup.unlisted_packages:
        yield f"Not released, unless you add them to [build] packages: {', '.join(setup.unlisted_packages)}"
    yield from suggestion_lines(setup.suggestions)
    yield f"{'Would write' if dry_run else 'Wrote'} {setup.file}." if setup.changed else f"{setup.file} is up to date."
