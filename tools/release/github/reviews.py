"""A pull request's reviews, and asking for them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING

import msgspec

from . import access
from .errors import if_visible
from .pulls import Pull, User

if TYPE_CHECKING:
    from .client import GitHub

_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")


@dataclass(frozen=True)
class Reviews:
    """Who stands where, each by their latest review that was more than a comment."""

    approved: tuple[str, ...] = ()
    changes_requested: tuple[str, ...] = ()
    outdated: tuple[str, ...] = ()
    """Those of `approved` who saw an earlier head."""
    latest: Mapping[str, Review] = field(default_factory=dict, compare=False)


class Review(msgspec.Struct):
    state: str
    user: User | None = None
    author_association: str = "MEMBER"
    commit_id: str | None = None
    submitted_at: datetime | None = None


def standing(github: GitHub, pull: Pull) -> Reviews:
    latest = {
        review.user.login if review.user else "ghost": review
        for review in github.each(f"pulls/{pull.number}/reviews", Review)
        if review.state in ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")
    }
    approved = [who for who, each in latest.items() if each.state == "APPROVED" and _counts(github, each)]
    return Reviews(
        tuple(approved),
        tuple(who for who, each in latest.items() if each.state == "CHANGES_REQUESTED"),
        tuple(who for who in approved if latest[who].commit_id not in (None, pull.head.sha)),
        latest,
    )


def request(github: GitHub, number: int, names: Sequence[str]) -> None:
    """Ask people, and teams written as `ORG/TEAM`. Asking twice does no harm."""
    body = {
        "reviewers": [name for name in names if "/" not in name],
        "team_reviewers": [name.partition("/")[2] for name in names if "/" in name],
    }
    github.create_once(lambda: github.post(f"pulls/{number}/requested_reviewers", body, object), lambda: None)


def _counts(github: GitHub, review: Review) -> bool:
    """Anyone may approve a public repository's pull request, but GitHub counts only those who can write to it.

    A review's own label is a poor guide. A member may have no write access, and to an app's token, a private member
    looks like any contributor.
    """
    if review.user and (permission := _permission(github, review.user.login)):
        return permission in access.WRITERS
    return review.author_association in _INSIDERS


@lru_cache
def _permission(github: GitHub, login: str) -> str | None:
    """None if the token may not ask."""
    with if_visible():
        return access.permission(github, login)
    return None
