"""The fix and the branch change different words of the same lines.

In Python, annotations, comments and layout are no words. Each is the branch's, unless the fix changed it.
"""

from collections.abc import Sequence
from dataclasses import replace

from ..edits import Edit, Lines, cut, diff, indentation
from ..regions import Region, align, overlap, touch
from ..words import Word, keys, words_of

_MOST_WORDS = 3000


def same_code(region: Region) -> Lines | None:
    """One side's change makes no difference to what Python does."""
    if not region.sides.code:
        return None
    base, branch, fix = map(_meaning, (region.base, region.branch, region.fix))
    if base == branch:
        return region.fix if _annotations(region.base) == _annotations(region.branch) else words(region) or region.fix
    if fix == branch or (fix == base and base):
        return words(region) or region.branch
    return None


def words(region: Region) -> Lines | None:
    code = region.sides.code
    texts = ["".join(lines) for lines in (region.base, region.branch, region.fix)]
    if code and not any(keys(text, True) for text in texts):
        code = False
    base, branch, fix = versions = [words_of(text, code) for text in texts]
    if not all(1 < len(each) <= _MOST_WORDS for each in versions):
        return None
    old, ours, theirs = (tuple(word.key for word in each) for each in versions)
    branch_edits, fix_edits = diff(old, ours), diff(old, theirs)
    if code and _is_another_statement(old, ours, branch_edits, fix_edits):
        return None
    merged: list[Word] = []
    for in_base, in_branch, in_fix in align(len(old), branch_edits, fix_edits, overlap):
        before, on_branch, after = cut(old, in_base), cut(ours, in_branch), cut(theirs, in_fix)
        if before == on_branch == after:
            merged += (_kept(base[i], branch[j], fix[k]) for i, j, k in zip(in_base, in_branch, in_fix, strict=True))
        elif after in (before, on_branch):
            merged += (branch[j] for j in in_branch)
        elif on_branch == before:
            merged += (fix[k] for k in in_fix)
        elif not before and _are_entries(on_branch, after):
            merged += [*(branch[j] for j in in_branch), *(fix[k] for k in in_fix)]
        else:
            return None
    # Whichever word now comes first starts the line.
    merged[0] = replace(merged[0], gap=_kept(base[0], branch[0], fix[0]).gap)
    return ("".join(map(str, merged)),)


def _is_another_statement(old: Lines, ours: Lines, on_branch: Sequence[Edit], by_fix: Sequence[Edit]) -> bool:
    """Whether the branch assigns to another name, or opens or closes a bracket right where the fix has an edit."""
    if old[1] == ours[1] == "=" and old[0] != ours[0]:
        return True
    return any(
        touch(edit.old, other.old) and _nesting(cut(old, edit.old)) != _nesting(cut(ours, edit.new))
        for edit in on_branch
        for other in by_fix
    )


def _nesting(texts: Lines) -> int:
    return sum(map(texts.count, "([{")) - sum(map(texts.count, ")]}"))


def _kept(base: Word, branch: Word, fix: Word) -> Word:
    return Word(
        branch.gap if fix.gap == base.gap else fix.gap,
        branch.text if fix.text == base.text else fix.text,
        branch.annotation if fix.annotation == base.annotation else fix.annotation,
    )


def _are_entries(one: Sequence[str], other: Sequence[str]) -> bool:
    """Whether each adds its own items to a list with commas."""
    if set(one) & set(other) - set(",=:()[]."):
        return False
    return one[0] == other[0] == "," or one[-1] == other[-1] == ","


def _meaning(lines: Lines) -> list[tuple[str, Lines]]:
    return [(indentation(line), keys(line, True)) for line in lines if keys(line, True)]


def _annotations(lines: Lines) -> list[str]:
    """Comments count too."""
    found = words_of("".join(lines), True)
    return "".join(word.gap.replace(",", "") + word.annotation for word in found).split()
