"""Issues. GitHub counts every pull request as one, and here they are left out."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Literal

import msgspec

from . import access
from .errors import GitHubError

if TYPE_CHECKING:
    from .client import GitHub

LONGEST_TITLE = 256
_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")


class Author(msgspec.Struct, frozen=True):
    login: str
    type: str = "User"


class Label(msgspec.Struct, frozen=True):
    name: str = ""


class Issue(msgspec.Struct, frozen=True):
    number: int
    title: str
    state: str
    html_url: str = ""
    body: str | None = None
    user: Author | None = None
    author_association: str = "NONE"
    labels: tuple[Label | str, ...] = ()
    state_reason: str | None = None
    closed_at: datetime | None = None
    pull_request: object = None

    @property
    def by_insider(self) -> bool:
        """Whether a member, a collaborator or an installed app opened it. An issue form gives anyone's a label."""
        return self.author_association in _INSIDERS or (self.user is not None and self.user.type == "Bot")


def labelled(github: GitHub, label: str, state: Literal["open", "all"]) -> list[Issue]:
    """Oldest first."""
    listed = github.each("issues", Issue, labels=label, state=state)
    return sorted((issue for issue in listed if issue.pull_request is None), key=lambda issue: issue.number)


def is_trusted(github: GitHub, issue: Issue) -> bool:
    """Whether an app opened it, or someone who has write access now."""
    return issue.user is None or issue.user.type == "Bot" or access.can_write(github, issue.user.login)


def get(github: GitHub, number: int) -> Issue:
    """It may be a pull request."""
    return github.get(f"issues/{number}", Issue)


def create(github: GitHub, title: str, body: str, label: str) -> Issue:
    """Open an issue once, even if an answer is lost. Its label is how it will be found again."""

    def earlier() -> Issue | None:
        return next((issue for issue in labelled(github, label, "open") if issue.title == title), None)

    fields = {"title": title, "body": body, "labels": [label]}
    issue = github.create_once(lambda: github.post("issues", fields, Issue), earlier)
    names = (each if isinstance(each, str) else each.name for each in issue.labels)
    if label.lower() not in map(str.lower, names):
        raise GitHubError(
            f"GitHub dropped the label {label!r} from {issue.html_url}, so the issue would be opened again. "
            "Add the label by hand, and use a token with push access."
        )
    return issue


def close(github: GitHub, number: int) -> None:
    github.patch(f"issues/{number}", {"state": "closed", "state_reason": "completed"}, Issue)


def reopen(github: GitHub, number: int) -> None:
    github.patch(f"issues/{number}", {"state": "open", "state_reason": "reopened"}, Issue)
