"""Whether a conflict in a document is only about wording that the trunk has since done away with."""

from difflib import SequenceMatcher

from ..git.merge import Conflict

_MAX_WORDS = 2000
_MAX_GROWTH = 2
"""How many words longer an edit may make a phrase, and still say nothing new."""


def is_moot(conflict: Conflict) -> bool:
    """Whether their side only reworded phrases that ours no longer has, so that there is nothing left to correct."""
    before, after = conflict.base.split(), conflict.theirs.split()
    if max(len(before), len(after)) > _MAX_WORDS:
        return False
    remaining = set(conflict.ours.split())
    for kind, start, end, new_start, new_end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if kind == "equal":
            continue
        says_more = kind == "insert" or new_end - new_start > end - start + _MAX_GROWTH
        if says_more or remaining.intersection(before[start:end]):
            return False
    return True
