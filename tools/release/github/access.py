"""What someone may do in the repository, as GitHub says now."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec

from .errors import NotFound, if_visible

if TYPE_CHECKING:
    from .client import GitHub

WRITERS = ("admin", "maintain", "write")


class _Permission(msgspec.Struct):
    permission: str


class _Membership(msgspec.Struct):
    state: str


def permission(github: GitHub, login: str) -> str:
    return github.get(f"collaborators/{login}/permission", _Permission).permission


def can_write(github: GitHub, login: str) -> bool:
    try:
        return permission(github, login) in WRITERS
    except NotFound:
        return False


def is_in_team(github: GitHub, login: str, team: str) -> bool:
    """`team` is `ORG/TEAM`. To a token that may not read the organisation's members, nobody is."""
    organisation, _, slug = team.partition("/")
    with if_visible():
        return github.get(f"/orgs/{organisation}/teams/{slug}/memberships/{login}", _Membership).state == "active"
    return False
