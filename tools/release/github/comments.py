"""One comment on a pull request for each key, edited in place. A hidden first line says which key it is for."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Literal
from urllib.parse import quote

import msgspec

from ..errors import ReleaseError
from ..text import printable
from .errors import GitHubError, NotFound
from .markdown import fit

if TYPE_CHECKING:
    from .client import GitHub

Action = Literal["create", "edit", "keep"]

FORMAT = 1
LONGEST_KEY = 80
LONGEST_TEXT = 64_000
"""What a comment can hold unshortened. With the marker of any key, it stays under GitHub's 65,536 characters."""
WORKFLOW_LOGIN = "github-actions[bot]"

_MARKER = re.compile(r"<!-- rlrelease comment v(?P<format>\d{1,9}) key=(?P<key>\S+) -->")
_log = logging.getLogger(__name__)


class User(msgspec.Struct, frozen=True):
    login: str


class Comment(msgspec.Struct, frozen=True):
    id: int
    user: User | None
    body: str = ""
    html_url: str = ""


@dataclass(frozen=True)
class CommentPlan:
    pr: int
    key: str
    action: Action
    author: str
    id: int | None
    url: str | None
    shortened: bool
    body: str
    twins: tuple[int, ...] = ()
    """Later comments under the same key, to be deleted. Two jobs that post at once each make one."""


def plan(github: GitHub, pr: int, key: str, text: str) -> CommentPlan:
    """What it takes for our comment under `key` to hold `text`, which is Markdown."""
    if not key.strip() or len(key) > LONGEST_KEY or not key.isprintable():
        raise ReleaseError(f"A comment's key is 1 to {LONGEST_KEY} printable characters. Choose one such as `bench`.")
    github.require_token()
    text = _normalised(text)
    body = f"<!-- rlrelease comment v{FORMAT} key={quote(key)} -->\n{fit(text, LONGEST_TEXT)}".rstrip()
    author = own_login(github)
    fresh = CommentPlan(pr, key, "create", author, None, None, len(text) > LONGEST_TEXT, body)
    return _given(fresh, _find(github, fresh))


def apply(github: GitHub, planned: CommentPlan) -> CommentPlan:
    """Carry out the plan, and return it with the comment's id and address."""
    if planned.action == "create":
        return _create(github, planned)
    try:
        _update(github, planned)
    except NotFound:
        # Someone has deleted it since the plan was made.
        return _create(github, replace(planned, action="create", twins=()))
    return planned


def keep(github: GitHub, pr: int, key: str, text: str) -> CommentPlan:
    """Make our comment under `key` hold `text`."""
    return apply(github, plan(github, pr, key, text))


def is_ours(body: str) -> bool:
    return _MARKER.match(body) is not None


def body_now(github: GitHub, comment: int) -> str | None:
    """What anyone's comment says now. None if it has been deleted."""
    try:
        return github.get(f"issues/comments/{comment}", Comment).body
    except NotFound:
        return None


def current(github: GitHub, pr: int, key: str) -> str | None:
    """The text of our comment under `key`."""
    found = _find(github, CommentPlan(pr, key, "keep", own_login(github), None, None, False, ""))
    return _normalised(found[0].body).partition("\n")[2] if found else None


def _given(planned: CommentPlan, existing: Sequence[Comment]) -> CommentPlan:
    """The oldest comment is the one that stays, so that jobs agree on it without a lock."""
    if not existing:
        return planned
    oldest, *twins = existing
    action: Action = "keep" if _normalised(oldest.body) == planned.body else "edit"
    return replace(planned, action=action, id=oldest.id, url=oldest.html_url, twins=tuple(twin.id for twin in twins))


def _update(github: GitHub, planned: CommentPlan) -> None:
    if planned.action == "edit":
        github.patch(f"issues/comments/{planned.id}", {"body": planned.body}, Comment)
    for twin in planned.twins:
        github.delete(f"issues/comments/{twin}")


def _create(github: GitHub, planned: CommentPlan) -> CommentPlan:
    def earlier() -> Comment | None:
        return next((each for each in _find(github, planned) if _normalised(each.body) == planned.body), None)

    fields = {"body": planned.body}
    made = github.create_once(lambda: github.post(f"issues/{planned.pr}/comments", fields, Comment), earlier)
    if made.user and made.user.login.lower() != planned.author.lower():
        _log.warning("Set RLRELEASE_BOT=%s, or the next run will not know this comment as its own.", made.user.login)
    planned = replace(planned, id=made.id, url=made.html_url)
    try:
        # GitHub has no way to post only if there is no such comment. So whoever came second moves into the first.
        older = [comment for comment in _find(github, planned) if comment.id < made.id]
        if older:
            merged = _given(planned, [*older, made])
            _update(github, merged)
            return merged
    except GitHubError as error:
        _log.warning("If another job posted this comment too, the next run will delete one. %s", error)
    return planned


def _normalised(text: str) -> str:
    return printable(text.replace("\r\n", "\n").replace("\r", "\n")).rstrip()


@lru_cache
def own_login(github: GitHub) -> str:
    try:
        return github.get("/user", User).login
    except GitHubError as error:
        if error.status not in (403, 404):
            raise
        # An app's token, which is what Actions hands out, may not ask whose it is.
        return os.environ.get("RLRELEASE_BOT") or WORKFLOW_LOGIN


def _find(github: GitHub, wanted: CommentPlan) -> list[Comment]:
    """Our comments under the key, oldest first."""
    found = []
    try:
        for comment in github.each(f"issues/{wanted.pr}/comments", Comment):
            ours = comment.user is not None and comment.user.login.lower() == wanted.author.lower()
            if ours and (marker := _MARKER.match(comment.body)) and marker["key"] == quote(wanted.key):
                if int(marker["format"]) > FORMAT:
                    raise ReleaseError(f"A newer rlrelease wrote {comment.html_url}. Upgrade it, or use another key.")
                found.append(comment)
    except NotFound as error:
        raise NotFound(f"Cannot find PR #{wanted.pr} in {github.forge.slug}. {error}", error.status) from error
    return sorted(found, key=lambda comment: comment.id)
