"""The trailers that tie a commit to its pull request. Messages are edited as bytes, so the rest stays as written."""

import re
from functools import cache

from ..git.objects import Commit
from ..github.forge import Forge

POISON = b"[ghstack-poisoned]"
"""Marks the commits of `base` and `head` branches, which are never to be submitted themselves."""

_LINE_END = rb"[ \t]*\r?(?:\n|\Z)"
_SOURCE_ID = re.compile(rb"^ghstack-source-id: *([0-9a-f]{40,64})" + _LINE_END, re.MULTILINE)
_COMMENT_ID = re.compile(rb"^ghstack-comment-id: *\d+" + _LINE_END, re.MULTILINE)
_TRAILER_LINE = re.compile(rb"[A-Za-z0-9-]+: |\(cherry picked from commit ")
_SUBJECT = re.compile(rb"\s*.*?(?=[ \t\r]*(?:\n[ \t\r]*(?:\n|\Z)|\Z))", re.DOTALL)


def numbers(commit: Commit, forge: Forge) -> list[int]:
    """The pull requests of this repository that the message names as its own. A squash can leave several."""
    return [int(b"".join(spellings)) for spellings in _link(forge).findall(commit.raw_message)]


def number(commit: Commit, forge: Forge) -> int | None:
    """Of several, the first, as ghstack has it."""
    return next(iter(numbers(commit, forge)), None)


def source_ids(commit: Commit) -> list[str]:
    """The tree that the commit had when it was last submitted or pulled. A squash can leave several."""
    return [found.decode() for found in _SOURCE_ID.findall(commit.raw_message)]


def stamped(commit: Commit, forge: Forge, pr: int, source_id: str) -> bytes:
    """The message with both trailers. One that is there keeps its place, if it is alone and ghstack can read it."""
    message, line = commit.raw_message, f"ghstack-source-id: {source_id}\n".encode()
    is_short = any(link["short"] for link in _link(forge).finditer(message))
    if numbers(commit, forge) != [pr] or len(source_ids(commit)) > 1 or is_short:
        message = removed(commit, forge)
        return message + _gap(message) + line + f"Pull-Request: {forge.pull_url(pr)}\n".encode()
    if found := _SOURCE_ID.search(message):
        return message[: found.start(1)] + source_id.encode() + message[found.end(1) :]
    start = next(_link(forge).finditer(message)).start()
    return message[:start] + line + message[start:]


def linked(commit: Commit, forge: Forge, pr: int) -> bytes:
    """The message with only the pull request's trailer, which claims no version of it as taken in."""
    message = removed(commit, forge)
    return message + _gap(message) + f"Pull-Request: {forge.pull_url(pr)}\n".encode()


def removed(commit: Commit, forge: Forge) -> bytes:
    """The message as it was before it had a pull request."""
    message = commit.raw_message
    for pattern in (_link(forge), _SOURCE_ID, _COMMENT_ID):
        message = pattern.sub(b"", message)
    return message if message == commit.raw_message else re.sub(rb"(\r?\n)[\r\n]+\Z", rb"\1", message)


def wording(commit: Commit, forge: Forge) -> bytes:
    """What two messages must share to say the same."""
    return removed(commit, forge).replace(b"\r\n", b"\n").strip()


def foreign(message: bytes) -> list[bytes]:
    """The lines of the message's last paragraph, if they are all trailers."""
    _, blank, paragraph = message.replace(b"\r\n", b"\n").strip().rpartition(b"\n\n")
    lines = paragraph.split(b"\n")
    return lines if blank and all(_TRAILER_LINE.match(line) for line in lines) else []


def with_suffix(message: bytes, pr: int) -> bytes:
    """The message of a landed commit, whose subject ends in its number."""
    subject, suffix = next(_SUBJECT.finditer(message))[0], b" (#%d)" % pr
    return message if subject.endswith(suffix) else subject + suffix + message[len(subject) :]


def _gap(message: bytes) -> bytes:
    """What goes between a message and more trailers: they join any that close it."""
    ending = b"" if message.endswith(b"\n") else b"\n"
    return ending if foreign(message) or message.endswith(b"\n\n") else ending + b"\n"


@cache
def _link(forge: Forge) -> re.Pattern[bytes]:
    """Every spelling that ghstack has had, and `#12`, which people write because GitHub shows a link so."""
    host, owner, name = (re.escape(part).encode() for part in (forge.host, forge.owner, forge.name))
    key = rb"Pull(?:-Request|[- ]Request[- ]resolved): *"
    new = rb"%bhttps?://%b/%b/%b/pull/(\d{1,9})/?" % (key, host, owner, name)
    short = rb"%b(?:%b/%b)?#(?P<short>\d{1,9})" % (key, owner, name)
    old = rb"gh-metadata: %b %b (\d{1,9}) gh/\S+" % (owner, name)
    return re.compile(rb"^(?:%b|%b|%b)%b" % (new, short, old, _LINE_END), re.MULTILINE | re.IGNORECASE)
