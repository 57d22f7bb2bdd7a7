"""Shipping for real: from the user's clone to its remote, its index and GitHub."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import filelock

from ...errors import ReleaseError
from ...project import Project
from ...publishing.options import PublishSettings
from ...publishing.targets import find_target
from . import remote
from .options import Request, ShipSettings, reaches
from .plan import plan_ship
from .report import Console, Report
from .source import branches_asked_for
from .steps import Shipment


def ship(project: Project, request: Request, console: Console, *, repository_url: str | None, dry_run: bool) -> Report:
    gates = project.settings.table("ship", ShipSettings).gates
    project.settings.table("publish", PublishSettings)
    project.repo.require_full_history()
    with nullcontext() if dry_run else _alone(project):
        state = _first_look(project, request, console)
        plan = plan_ship(project, request, state, dry_run=dry_run, progress=console.progress)
        uploads = plan.packages and reaches(request.until, "publish")
        index = find_target(project.settings, repository_url=repository_url) if uploads else None
        shipment = Shipment(plan, gates, index, project.repo.state_dir / "ship" / str(plan.version), console)
        if not dry_run:
            console.plan(shipment.report)
            try:
                shipment.check_access()
            except ReleaseError as error:
                _warn(console, error)
            shipment.run()
    return shipment.report


def _first_look(project: Project, request: Request, console: Console) -> remote.RemoteState:
    try:
        return remote.look(project, request.version, branches_asked_for(project, request))
    except remote.Unreachable as error:
        _warn(console, error)
        return remote.RemoteState()


def _warn(console: Console, error: ReleaseError) -> None:
    """Tell of an obstacle before the gates, so that it can be cleared while they run."""
    console.progress(f"warning: {error} Until then, ship will stop before the tag.")


@contextmanager
def _alone(project: Project) -> Iterator[None]:
    """The system frees the lock of a process that is killed."""
    project.repo.state_dir.mkdir(exist_ok=True)
    lock = filelock.FileLock(project.repo.state_dir / "ship.lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout as error:
        raise ReleaseError("Another ship is running in this clone. Wait for it to end, or stop it.") from error
    try:
        yield
    finally:
        lock.release()
