"""A quick test of whether one commit's message could be about another.

Reading a message properly takes many patterns. On a branch of thousands of commits, this leaves a handful to read.
It looks only for ASCII, in the raw bytes, so no message has to be decoded.
"""

import re
from collections.abc import Iterable

from ..git.objects import Commit
from . import backports, messages

_HASH = re.compile(rb"(?<![0-9a-f])[0-9a-f]{%d}" % backports.SHORTEST_HASH)


def possibly_about(commit: Commit, others: Iterable[Commit]) -> list[Commit]:
    """Those of `others` whose message has a hash, a number or the title that `commit` goes by."""
    hashes = {_short(sha) for sha in (commit.sha, *backports.claims(commit).hashes)}
    numbers = (rb"%d(?!\d)" % number for number in backports.numbers(commit))
    words = re.findall(rb"[a-z0-9]+", backports.title(commit).encode(errors="replace").lower())
    source_id = (messages.source_id(commit) or commit.sha).encode()
    is_mentioned = re.compile(b"|".join([*hashes, *numbers, source_id, rb"[^a-z0-9]+".join(words)])).search
    return [other for other in others if _short(other.sha) in hashes or is_mentioned(other.raw_message.lower())]


def naming_any(commits: Iterable[Commit], others: Iterable[Commit]) -> list[Commit]:
    """Those of `others` whose message has the hash of one of `commits`."""
    hashes = {_short(commit.sha) for commit in commits}
    return [other for other in others if hashes and hashes.intersection(_HASH.findall(other.raw_message.lower()))]


def _short(sha: str) -> bytes:
    return sha[: backports.SHORTEST_HASH].encode()
