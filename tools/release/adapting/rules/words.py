"""The fix and the branch change different words of the same lines."""

import re
from dataclasses import dataclass

from ..edits import Lines, cut, diff, split_lines
from ..regions import Region, align, overlap

_WORD = re.compile(r"(\s*)(\d+(?:\.\w+)+|\w+|[-+*/<>=!|&:]=|->|\S)")
_MOST_WORDS = 2000


@dataclass(frozen=True)
class Words:
    gaps: Lines
    """The white space before each word."""
    words: Lines
    keys: Lines
    """What is compared: the kind of quotation mark makes no difference."""

    @classmethod
    def of(cls, lines: Lines) -> "Words":
        text = "\n" + "".join(lines)
        found = [*_WORD.findall(text.rstrip()), (text[len(text.rstrip()) :], "")]
        gaps, words = zip(*found, strict=True)
        return cls(gaps, words, tuple(word.replace("'", '"') for word in words))

    def text(self, part: range) -> str:
        return "".join(self.gaps[index] + self.words[index] for index in part)


def words(region: Region) -> Lines | None:
    if not (region.base and region.branch and region.fix):
        return None
    base, branch, fix = map(Words.of, (region.base, region.branch, region.fix))
    if max(len(side.words) for side in (base, branch, fix)) > _MOST_WORDS:
        return None
    text = ""
    for in_base, in_branch, in_fix in align(
        len(base.keys), diff(base.keys, branch.keys), diff(base.keys, fix.keys), overlap
    ):
        old, ours, theirs = cut(base.keys, in_base), cut(branch.keys, in_branch), cut(fix.keys, in_fix)
        if old == ours == theirs:
            for i, j, k in zip(in_base, in_branch, in_fix, strict=True):
                text += branch.gaps[j] if fix.gaps[k] == base.gaps[i] else fix.gaps[k]
                text += branch.words[j] if fix.words[k] == base.words[i] else fix.words[k]
        elif theirs in (old, ours):
            text += branch.text(in_branch)
        elif ours == old:
            text += fix.text(in_fix)
        else:
            return None
    return split_lines(text.removeprefix("\n"))
