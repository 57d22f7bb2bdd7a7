"""What a commit's message says about it. A trailer counts only at the start of a line; elsewhere it is prose."""

import re
from functools import lru_cache

from ..git.objects import Commit

NUMBER_SIGN = r"(?:(?:PR|MR|pull[ -]request) ?[#!-]?|GH[ #-]?|[#!])"
"""What people write before a pull request's number: `#12`, `GH-12`, `PR 12`, GitLab's `!12`."""

_NUMBER = rf"{NUMBER_SIGN}\d{{1,9}}"
_SUFFIXES = re.compile(rf"(?:\s?[(\[]{_NUMBER}(?:, ?{_NUMBER}){{0,99}}[)\]]){{1,100}}\.?$", re.IGNORECASE)
_PR_TRAILER = re.compile(
    r"^(?:(?:Pull[- ]Request(?:[- ]resolved)?|PR-URL): *(https?://[\w./:-]+/pull/(\d{1,9}))/? *$"
    r"|gh-metadata: \S+ \S+ (\d{1,9}) )",
    re.MULTILINE | re.IGNORECASE,
)
# `PR: #12`, the trailers of Gitea and GitLab, and the line that Apache's merge script writes.
_OTHER_TRAILER = re.compile(
    r"^(?:(?:PR|Pull[- ]Request|Merge[- ]Request): *[#!]?"
    r"|(?:Reviewed-on|Part-of): *<?https?://\S+/(?:pulls|merge_requests)/"
    r"|Closes #(?=\d+ from \S+/))"
    r"(\d{1,9})(?:>| from \S+)? *$",
    re.MULTILINE | re.IGNORECASE,
)
# GitHub, bors, Azure DevOps, Bitbucket and Gitea.
_MERGE_SUBJECT = re.compile(
    rf"(?:Merged? (?:pull request )?{NUMBER_SIGN}|Auto merge of #|Merged in \S+ \(pull request #"
    r"|Merge pull request '(?P<title>.*)' \(#)(?P<number>\d{1,9})\b",
    re.IGNORECASE,
)
_TITLE_IN_BODY = re.compile(r"Merge (?:pull request #|PR #\d+ from )|Merged in ", re.IGNORECASE)
_GITLAB_MERGE = re.compile(r"^See merge request \S*!(?P<number>\d{1,9})$", re.MULTILINE | re.IGNORECASE)
_SOURCE_ID = re.compile(r"^ghstack-source-id: *([0-9a-f]{40,64}) *$", re.MULTILINE)
_CO_AUTHOR = re.compile(r"^Co-authored-by:([^<\n]+)<", re.MULTILINE | re.IGNORECASE)
_TRAILER_LINE = re.compile(rb"[A-Za-z0-9-]+ *:|\(cherry picked from commit ")


def pull_requests(commit: Commit) -> list[int]:
    """Every number that the message gives as its own, the likeliest first.

    There are several where a backport repeats its original's, or a title ends in an issue's.
    """
    trailers = [int(new or old) for _, new, old in reversed(_PR_TRAILER.findall(commit.message))]
    suffixes = closing_numbers(commit.subject)[::-1]
    merged = _MERGE_SUBJECT.match(commit.subject) or _GITLAB_MERGE.search(commit.message)
    # GitHub's merge button always appends the number, so any trailer there was only copied from another commit.
    trust_suffix = suffixes and (suffixes[0] in trailers or b"<noreply@github.com>" in commit.committer)
    numbers = suffixes + trailers if trust_suffix else trailers + suffixes
    if merged:
        numbers.insert(0, int(merged["number"]))
    numbers += [int(number) for number in reversed(_OTHER_TRAILER.findall(commit.message))]
    return list(dict.fromkeys(numbers))


def closing_numbers(subject: str) -> list[int]:
    """The numbers that a subject ends in, as they are written: 10 and 15 for `Fix it (#10) (#15)`."""
    ending = _SUFFIXES.search(subject)
    return [int(number) for number in re.findall(r"\d+", ending[0])] if ending else []


@lru_cache(maxsize=1 << 16)
def pull_request(commit: Commit) -> int | None:
    """The pull request that `commit` landed."""
    return next(iter(pull_requests(commit)), None)


def pull_request_url(commit: Commit) -> str | None:
    """That pull request's page, if a trailer gives it."""
    number = str(pull_request(commit))
    return next((url for url, linked, _ in _PR_TRAILER.findall(commit.message) if linked == number), None)


@lru_cache(maxsize=1 << 16)
def title(commit: Commit) -> str:
    """The subject without its pull request numbers; for a forge's merge commit, the title that it quotes."""
    if _TITLE_IN_BODY.match(commit.subject) or _GITLAB_MERGE.search(commit.message):
        body = commit.message.strip().partition("\n\n")[2].strip()
        return without_numbers(body.partition("\n")[0] or commit.subject)
    merged = _MERGE_SUBJECT.match(commit.subject)
    if merged and merged["title"]:
        return without_numbers(merged["title"])
    return without_numbers(commit.subject)


def headline(commit: Commit) -> str:
    """The subject, unless it only says that something was merged: then the title of what was."""
    return commit.subject if title(commit) == without_numbers(commit.subject) else title(commit)


def without_numbers(subject: str) -> str:
    return _SUFFIXES.sub("", subject).strip()


def label(commit: Commit) -> str:
    """A commit as a sentence names it: `#2533 (fa64c2f89)`."""
    number = pull_request(commit)
    return f"#{number} ({commit.sha[:9]})" if number else commit.sha[:9]


def source_id(commit: Commit) -> str | None:
    """ghstack's trailer: the tree that the commit had when it was last submitted."""
    found = _SOURCE_ID.findall(commit.message)
    return found[-1] if found else None


def is_from_ghstack(commit: Commit) -> bool:
    return bool(source_id(commit) and _PR_TRAILER.search(commit.message))


def co_authors(commit: Commit) -> list[str]:
    return [name.strip() for name in _CO_AUTHOR.findall(commit.message) if name.strip()]


def picked_message(commit: Commit) -> bytes:
    """The message that `git cherry-pick -x` gives a copy of `commit`: the line joins any closing trailers."""
    message = commit.raw_message.rstrip()
    _, blank, last_paragraph = message.rpartition(b"\n\n")
    has_trailers = blank and all(_TRAILER_LINE.match(line) for line in last_paragraph.split(b"\n"))
    gap = b"\n" if has_trailers else b"\n\n" if message else b""
    return message + gap + f"(cherry picked from commit {commit.sha})\n".encode()
