"""A repository's settings for Actions. Each answer is None to a token that may not read it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec

from .errors import GitHubError, if_visible

if TYPE_CHECKING:
    from .client import GitHub


class _Named(msgspec.Struct):
    name: str


class _WorkflowPermissions(msgspec.Struct):
    can_approve_pull_request_reviews: bool


def secret_names(github: GitHub) -> set[str] | None:
    return _names(github, "secrets")


def variable_names(github: GitHub) -> set[str] | None:
    return _names(github, "variables")


def workflows_may_open_pulls(github: GitHub) -> bool | None:
    """One switch allows both opening and approving."""
    with if_visible():
        return github.get("actions/permissions/workflow", _WorkflowPermissions).can_approve_pull_request_reviews
    return None


def _names(github: GitHub, kind: str) -> set[str] | None:
    """The repository's own, and those that its organisation shares with it."""
    names = None
    with if_visible():
        names = {each.name for each in github.each(f"actions/{kind}", _Named, under=kind)}
        with if_visible():
            names |= {each.name for each in _shared(github, kind)}
    return names


def _shared(github: GitHub, kind: str) -> list[_Named]:
    try:
        return list(github.each(f"actions/organization-{kind}", _Named, under=kind))
    except GitHubError as error:
        if error.status != 422:  # The owner is a person.
            raise
        return []
