"""Pull requests."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack

import msgspec

from .errors import GitHubError, NotFound

if TYPE_CHECKING:
    from .client import GitHub

MergeMethod = Literal["rebase", "merge", "squash"]


class _Repository(msgspec.Struct, frozen=True):
    full_name: str = ""


class Side(msgspec.Struct, frozen=True):
    ref: str
    sha: str


class Head(Side, frozen=True):
    repo: _Repository | None = _Repository()
    """None if it was a fork, and has been deleted."""


class Label(msgspec.Struct, frozen=True):
    name: str


class User(msgspec.Struct, frozen=True):
    login: str
    id: int = 0


class Team(msgspec.Struct, frozen=True):
    slug: str


class Pull(msgspec.Struct, frozen=True):
    number: int
    state: Literal["open", "closed"]
    title: str
    head: Head
    base: Side
    html_url: str = ""
    body: str | None = None
    draft: bool = False
    labels: tuple[Label, ...] = ()
    user: User | None = None
    requested_reviewers: tuple[User, ...] | None = None
    requested_teams: tuple[Team, ...] | None = None
    merged_at: str | None = None
    merge_commit_sha: str | None = None
    """What landed, once it is merged. Until then, a trial merge that is on no branch."""
    node_id: str = ""

    @property
    def merged(self) -> bool:
        return self.merged_at is not None

    def is_from_fork(self, slug: str) -> bool:
        return self.head.repo is None or self.head.repo.full_name.lower() not in ("", slug.lower())


class _Issue(msgspec.Struct):
    number: int


class _Message(msgspec.Struct):
    message: str


class _ListedCommit(msgspec.Struct):
    commit: _Message


class Changes(TypedDict, total=False):
    title: str
    body: str
    base: str
    state: Literal["open", "closed"]


def get(github: GitHub, number: int) -> Pull:
    try:
        return github.get(f"pulls/{number}", Pull)
    except NotFound as error:
        raise NotFound(f"Cannot find PR #{number} in {github.forge.slug}. {error}", error.status) from error


def commit_messages(github: GitHub, number: int) -> list[str]:
    """Oldest first. GitHub lists at most 250."""
    return [listed.commit.message for listed in github.each(f"pulls/{number}/commits", _ListedCommit)]


def labelled(github: GitHub, label: str) -> list[int]:
    """The closed pull requests and issues with this label. Only the listing of issues can filter by one."""
    return [issue.number for issue in github.each("issues", _Issue, labels=label, state="closed")]


def find(github: GitHub, head: str, state: Literal["open", "closed", "all"] = "open") -> Pull | None:
    """The newest PR from the repository's own branch `head`."""
    listed = github.each("pulls", Pull, head=f"{github.forge.owner}:{head}", state=state)
    return max((pull for pull in listed if pull.head.ref == head), key=lambda pull: pull.number, default=None)


def create(github: GitHub, *, head: str, base: str, title: str, body: str = "", draft: bool = False) -> Pull:
    """Open a PR, or return the one that is already open from `head` into `base`."""

    def earlier() -> Pull | None:
        listed = github.each("pulls", Pull, head=f"{github.forge.owner}:{head}", base=base, state="open")
        return next((pull for pull in listed if (pull.head.ref, pull.base.ref) == (head, base)), None)

    fields = {"head": head, "base": base, "title": title, "body": body, "draft": draft}
    try:
        return github.create_once(lambda: github.post("pulls", fields, Pull), earlier)
    except GitHubError as error:
        # GitHub refuses a second open PR for the same branches, so the usual case needs no search beforehand.
        if error.status == 422 and (found := earlier()):
            return found
        raise


def edit(github: GitHub, number: int, **changes: Unpack[Changes]) -> Pull:
    return github.patch(f"pulls/{number}", changes, Pull)


def set_draft(github: GitHub, pull: Pull, draft: bool) -> None:
    name = "convertPullRequestToDraft" if draft else "markPullRequestReadyForReview"
    mutation = f"mutation($id: ID!) {{ {name}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}"

    def is_done() -> bool | None:
        return get(github, pull.number).draft == draft or None

    github.create_once(lambda: github.graphql(mutation, {"id": pull.node_id}), is_done)


def add_labels(github: GitHub, number: int, names: Sequence[str]) -> None:
    """Adding a label twice does no harm, so a call with no clear answer is simply made again."""
    github.create_once(lambda: github.post(f"issues/{number}/labels", {"labels": names}, object), lambda: None)


def merge(github: GitHub, number: int, head: str, method: MergeMethod, message: str | None = None) -> None:
    """Merge a PR, if its head is still `head`. GitHub refuses with 405 while the branch's rules are not met.

    `message` is for a squash, in place of the repository's default.
    """
    body = {"sha": head, "merge_method": method}
    if message is not None and method == "squash":
        body["commit_message"] = message
    try:
        github.put(f"pulls/{number}/merge", body, object)
    except GitHubError as error:
        # An earlier attempt may have merged it, and lost its answer.
        if error.status != 405 or not get(github, number).merged:
            raise
