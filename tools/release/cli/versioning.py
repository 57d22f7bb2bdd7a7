"""`bump`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import click

from ..errors import ReleaseError
from ..project import Project
from ..text import plural
from ..versioning import drift, writing
from ..versioning.bump import Bump, plan_checkout
from ..versioning.discovery import Suggestion
from ..versioning.trees import Checkout
from .common import Invocation, dry_run_option, invocation

_SUGGESTIONS_SHOWN = 12


@click.command()
@click.argument("version", required=False)
@click.option("--also", multiple=True, metavar="[NAME=]VERSION", help="Set a group's version too. Repeatable.")
@click.option("--check", is_flag=True, help="Change nothing, and exit 1 if any site disagrees with the version.")
@click.option("--commit", is_flag=True, help="Commit the version's changes, and nothing else.")
@click.option("--force", is_flag=True, help="Accept a version that is not higher, or not PEP 440.")
@dry_run_option
@invocation
def bump(
    run: Invocation, version: str | None, also: tuple[str, ...], check: bool, commit: bool, force: bool, dry_run: bool
) -> None:
    """Set the version everywhere. VERSION is a version, or major, minor, patch, rc or dev."""
    if check and (version is not None or also or commit or force):
        raise ReleaseError("--check changes nothing, so it takes no version, --also, --commit or --force.")
    if not check and version is None:
        raise ReleaseError("Name a version (0.6.1) or a step (major, minor, patch, rc, dev), or pass --check.")
    writes = not (check or dry_run)
    project = run.project(writes=writes)
    request = (version or "", *also)
    if writes and commit and (earlier := writing.finished_earlier(project.repo, request)):
        run.tell("An earlier run made this bump, and was stopped before it could say so.")
        _answer(run, project, earlier)
        return
    _prepare(run, project, writes)
    if version is None:
        found = drift.read(project, Checkout(project.repo)).drift()
        run.show(found, drift_lines(found))
        if found.stale:
            run.answer_no()
        return
    plan = plan_checkout(project, version, also=also, force=force, commit=commit)
    for warning in plan.bump.warnings:
        run.tell(f"warning: {warning}")
    if dry_run:
        run.show(plan.bump, _bump_lines(plan.bump, project, dry_run))
    else:
        _answer(run, project, writing.apply(project.repo, plan, request))


def _answer(run: Invocation, project: Project, result: Bump) -> None:
    with suppress(BrokenPipeError):  # Whoever stops reading has had their answer.
        run.show(result, _bump_lines(result, project, dry_run=False))
    writing.conclude(project.repo)


def open_project(run: Invocation, writes: bool) -> Project:
    project = run.project(writes=writes)
    _prepare(run, project, writes)
    return project


def _prepare(run: Invocation, project: Project, writes: bool) -> None:
    if writes and writing.recover(project.repo):
        run.tell("An earlier bump was interrupted. Its changes have been undone.")
    elif not writes and writing.was_interrupted(project.repo):
        run.tell("warning: An earlier bump was interrupted. The next one will undo or finish it first.")
    if project.repo.shallow and "version" not in project.settings.tables:
        run.tell("warning: This clone is shallow, so a site that only earlier bumps would reveal may be missed.")


def drift_lines(found: drift.Drift) -> Iterator[str]:
    groups = found.groups or {}
    if not found.stale:
        others = "".join(f", {name} is at {version}" for name, version in groups.items())
        yield f"The version is {found.version}{others}, and no site is stale."
        return
    behind = {stale.group for stale in found.stale}
    also = "".join(f" --also {name}={version}" for name, version in groups.items() if name in behind)
    yield f"{plural(len(found.stale), 'stale site')}, which `bump {found.version}{also}` would bring in step:"
    for stale in found.stale:
        yield f"  {stale.path}:{stale.line}  {stale.found}"


def _bump_lines(result: Bump, project: Project, dry_run: bool) -> Iterator[str]:
    if result.changes:
        yield f"{'Would bump' if dry_run else 'Bumped'} {result.previous} to {result.version}:"
    else:
        yield "No file needs to change."
    places = [f"{change.path}:{change.line}" for change in result.changes]
    for place, change in zip(places, result.changes, strict=True):
        yield f"  {place:{max(map(len, places))}}  {change.old} -> {change.new}"
    yield from suggestion_lines(result.suggestions)
    if result.message:
        yield f"Committed {result.commit[:10]} {result.message}" if result.commit else f"Would commit {result.message}"
    if result.from_tags:
        tag = project.release_tag(result.version)
        yield f"The version comes from tags: it is {result.version} once `ship` or `git tag {tag}` has tagged it."


def suggestion_lines(suggestions: Sequence[Suggestion]) -> Iterator[str]:
    if suggestions:
        yield "Left alone, unless you add them to [version] sites:"
    for found in suggestions[:_SUGGESTIONS_SHOWN]:
        yield f"  {found.path}:{found.line}  {found.text}  ({found.reason})"
    if len(suggestions) > _SUGGESTIONS_SHOWN:
        yield f"  and {len(suggestions) - _SUGGESTIONS_SHOWN} more, which --json lists"
