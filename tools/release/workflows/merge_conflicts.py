"""The conflicts of a forward merge that need no person. In each, `ours` is the trunk and `theirs` the release."""

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher

from ..git.merge import Conflict

Rule = Callable[[Conflict], bytes | None]
_MAX_WORDS = 2000
_REWORDING = 2
"""How many words longer an edit may make a phrase, and still say nothing new."""


def settled(merged: Sequence[bytes | Conflict], rule: Rule) -> bytes | None:
    """The whole file, if the rule settles each of its conflicts."""
    content = b""
    for part in merged:
        text = rule(part) if isinstance(part, Conflict) else part
        if text is None:
            return None
        content += text
    return content


def both_sections(conflict: Conflict) -> bytes | None:
    """Both sides added to a changelog at the same place. The trunk's version is the later one, so it goes on top."""
    return None if conflict.base else conflict.ours + conflict.theirs


def rewritten_on_trunk(conflict: Conflict) -> bytes | None:
    """The release only reworded phrases that the trunk's text no longer has, so there is nothing left to correct."""
    before, after = conflict.base.split(), conflict.theirs.split()
    if max(len(before), len(after)) > _MAX_WORDS:
        return None
    on_trunk = b" %s " % b" ".join(conflict.ours.split())
    for kind, start, end, new_start, new_end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if kind == "equal":
            continue
        says_more = kind == "insert" or new_end - new_start > end - start + _REWORDING
        if says_more or any(b" %s " % word in on_trunk for word in before[start:end]):
            return None
    return conflict.ours
