"""Who wrote a pull request's commits, and what has happened to it, by GitHub's own record."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING

import msgspec

from . import actions
from .errors import if_visible
from .pulls import Label, Pull, User

if TYPE_CHECKING:
    from .client import GitHub

MOST_LISTED_COMMITS = 250


class _Options(msgspec.Struct):
    maintainer_can_modify: bool = False


class _Account(msgspec.Struct):
    """Empty where GitHub knows none."""

    login: str = ""
    id: int = 0


class _Commit(msgspec.Struct):
    sha: str
    author: _Account | None = None


class _Activity(msgspec.Struct):
    timestamp: datetime


class Event(msgspec.Struct, frozen=True):
    event: str = ""
    created_at: datetime | None = None
    actor: User | None = None
    label: Label | None = None


def maintainers_may_push(github: GitHub, number: int) -> bool:
    return github.get(f"pulls/{number}", _Options).maintainer_can_modify


def commit_authors(github: GitHub, number: int) -> dict[str, User | None]:
    """By commit. None where its address belongs to no account."""
    found: dict[str, User | None] = {}
    for commit in github.each(f"pulls/{number}/commits", _Commit):
        account = commit.author or _Account()
        found[commit.sha] = User(account.login, account.id) if account.login else None
    return found


def events(github: GitHub, number: int, *kinds: str) -> list[Event]:
    """Oldest first."""
    return [each for each in github.each_if_served(f"issues/{number}/events", Event) if each.event in kinds]


def last_retargeting(github: GitHub, number: int) -> datetime | None:
    """When someone last chose another base for it."""
    return max(
        (each.created_at for each in events(github, number, "base_ref_changed") if each.created_at), default=None
    )


def last_push(github: GitHub, pull: Pull) -> datetime | None:
    """By GitHub's clock, since a commit's own date is whatever its author says."""
    if pull.head.repo:
        path = f"/repos/{pull.head.repo.full_name or github.forge.slug}/activity"
        with if_visible():
            listed = github.each(path, _Activity, ref=f"refs/heads/{pull.head.ref}")
            return next((activity.timestamp for activity in listed), None)
    if not pull.is_from_fork(github.forge.slug):
        return None
    # A private fork hides its activity, but its push started runs here.
    runs = [run for run in actions.runs_at(github, pull.head.sha) if run.event.startswith("pull_request")]
    return min((run.created_at for run in runs if run.created_at), default=None)
