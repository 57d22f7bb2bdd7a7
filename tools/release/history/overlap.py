"""How much of one commit's patch another commit repeats or undoes, for where their messages leave a doubt."""

from collections import Counter
from functools import lru_cache

from ..git import diffs
from ..git.objects import Commit
from ..git.repo import Repo

MOST = 0.5
"""Above this share, a patch that was adapted by hand still counts as that patch."""

_changed_lines = lru_cache(maxsize=256)(diffs.changed_lines)


def repeated(repo: Repo, commit: Commit, *, by: Commit) -> float:
    """The share of the lines that `commit` adds and removes which `by` adds and removes too, in the same files."""
    added, removed = _changed_lines(repo, by)
    return _share(repo, commit, added, removed)


def undone(repo: Repo, commit: Commit, *, by: Commit) -> float:
    """The share of the lines that `commit` adds and removes which `by` takes out and puts back."""
    added, removed = _changed_lines(repo, by)
    return _share(repo, commit, removed, added)


def _share(repo: Repo, commit: Commit, added: Counter[diffs.Line], removed: Counter[diffs.Line]) -> float:
    """The lower of the two shares, since two different edits of one line remove the same text."""
    sides = zip(_changed_lines(repo, commit), (added, removed), strict=True)
    return min(((own & other).total() / own.total() for own, other in sides if own), default=0.0)
