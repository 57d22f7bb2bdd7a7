"""The event that started the job. It says what to look at; what counts is then read from GitHub."""

import os
from datetime import datetime
from pathlib import Path

import msgspec

from ..errors import ReleaseError
from ..github.pulls import Label

_LARGEST = 32 << 20
"""GitHub sends at most 25 MB."""


class Account(msgspec.Struct, frozen=True):
    login: str
    id: int = 0
    type: str = "User"

    @property
    def is_bot(self) -> bool:
        return self.type == "Bot" or self.login.endswith("[bot]")


class Comment(msgspec.Struct, frozen=True):
    id: int
    body: str
    user: Account | None
    created_at: datetime | None = None


class Issue(msgspec.Struct, frozen=True):
    number: int
    pull_request: object = None


class Pull(msgspec.Struct, frozen=True):
    number: int


class Run(msgspec.Struct, frozen=True):
    """A workflow run, check suite or check run."""

    id: int = 0
    head_sha: str = ""


class Repository(msgspec.Struct, frozen=True):
    full_name: str = ""
    default_branch: str = ""


class Event(msgspec.Struct, frozen=True):
    action: str = ""
    repository: Repository = Repository()
    sender: Account | None = None
    comment: Comment | None = None
    issue: Issue | None = None
    pull_request: Pull | None = None
    label: Label | None = None
    before: str = ""
    workflow_run: Run | None = None
    check_suite: Run | None = None
    check_run: Run | None = None
    sha: str = ""

    @property
    def commit(self) -> str | None:
        """The commit whose checks have changed."""
        run = self.workflow_run or self.check_suite or self.check_run
        return (run.head_sha if run else self.sha) or None


def from_environment() -> tuple[str, Event]:
    """The event's name, and the event."""
    name, path = (os.environ.get(variable, "").strip() for variable in ("GITHUB_EVENT_NAME", "GITHUB_EVENT_PATH"))
    if not name or not path:
        raise ReleaseError(
            "`bot` handles an event of GitHub Actions, so it needs GITHUB_EVENT_NAME and GITHUB_EVENT_PATH. "
            "Run `init --workflows` to write a workflow for it."
        )
    with Path(path).open("rb") as file:
        data = file.read(_LARGEST + 1)
    if len(data) > _LARGEST:
        raise ReleaseError(f"The event in {path} is over the limit of {_LARGEST:,} bytes. Check GITHUB_EVENT_PATH.")
    try:
        return name, msgspec.json.decode(data, type=Event)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise ReleaseError(f"{path} is not an event of GitHub's ({error}). Check GITHUB_EVENT_PATH.") from error
