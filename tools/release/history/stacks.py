"""Which pull requests were stacked on which, as a description lists them or as the trunk suggests."""

import re
from itertools import pairwise

from ..git.objects import Commit
from . import messages
from .span import Span

STACK_LIST = re.compile(r"^Stack from \[?ghstack\b[^\n]*:\r?\n((?:\* [^\n]*(?:\n|$))+)", re.MULTILINE)
"""The list that opens a stacked pull request's description, newest first."""
_ITEM = re.compile(r"^\* (__->__ |\*\*)?#(\d{1,9})\b", re.MULTILINE)
# One `land` commits a whole stack at once. In pytorch/rl, neighbours are at most 2 s apart or at least 8 s.
_SECONDS_APART = 5


def listed_below(description: str, number: int) -> list[int] | None:
    """The pull requests that `number`'s description lists below it, bottom first; None if it has no such list."""
    numbers = _listed(description)
    return numbers[: numbers.index(number) : -1] if number in numbers else None


def listed_above(description: str, number: int) -> list[int]:
    """Those that it lists above it, top first."""
    numbers = _listed(description)
    return numbers[: numbers.index(number)] if number in numbers else []


def _listed(description: str) -> list[int]:
    found = STACK_LIST.search(description)
    return [int(item[2]) for item in _ITEM.finditer(found[1])] if found else []


def landed_below(trunk: Span, commit: Commit) -> list[Commit]:
    """The ghstack commits that landed under `commit` in the same moment, bottom first."""
    line = trunk.mainline[: trunk.mainline.index(commit) + 1] if commit in trunk.mainline else []
    below: list[Commit] = []
    for upper, lower in pairwise(reversed(line)):
        same_hands = upper.committer.partition(b">")[0] == lower.committer.partition(b">")[0]
        same_moment = abs(upper.committed_at - lower.committed_at) <= _SECONDS_APART
        if not (messages.is_from_ghstack(lower) and same_hands and same_moment):
            break
        below.insert(0, lower)
    return below
