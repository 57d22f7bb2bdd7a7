"""Reactions and commit statuses. Sending one twice does no harm, so a call with no clear answer is made again."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Literal

from .errors import NotFound

if TYPE_CHECKING:
    from .client import GitHub

Reaction = Literal["+1", "-1", "confused"]
_LONGEST_DESCRIPTION = 140


def react(github: GitHub, comment: int, content: Reaction) -> None:
    with suppress(NotFound):  # The comment may have been deleted.
        _post(github, f"issues/comments/{comment}/reactions", {"content": content})


def set_status(
    github: GitHub, commit: str, context: str, state: Literal["success", "failure", "pending"], description: str
) -> None:
    # GitHub refuses a description that has a character of four bytes.
    plain = "".join(character for character in description if character <= "\uffff")
    _post(
        github, f"statuses/{commit}", {"context": context, "state": state, "description": plain[:_LONGEST_DESCRIPTION]}
    )


def _post(github: GitHub, path: str, body: object) -> None:
    github.create_once(lambda: github.post(path, body, object), lambda: None)
