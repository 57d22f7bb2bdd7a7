"""The fix and the branch change different words of the same lines.

In Python, annotations, comments and layout are no words. Each is the branch's, unless the fix changed it.
"""

import ast
from collections.abc import Sequence
from dataclasses import replace

from ..edits import Edit, Lines, cut, diff, indentation
from ..python import parse
from ..regions import Region, align, overlap, touch
from ..words import Word, keys, statements, words_of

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
    if (code and region.sides.file.is_program and _differ_in_shape(region)) or (not code and _is_commented_out(region)):
        return None
    base, branch, fix = versions = [words_of(text, code) for text in texts]
    if not all(1 < len(each) <= _MOST_WORDS for each in versions):
        return None
    old, ours, theirs = (tuple(word.key for word in each) for each in versions)
    branch_edits, fix_edits = diff(old, ours), diff(old, theirs)
    if code and _is_another_statement(old, ours, branch_edits, fix_edits):
        return None
    if code and _is_in_another_call(old, branch_edits, fix_edits):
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
        elif code and len(before) == len(on_branch) == len(after) == 1:
            found = base[in_base.start], branch[in_branch.start], fix[in_fix.start]
            if (string := _merged_string(region, *(word.text for word in found))) is None:
                return None
            merged.append(replace(_kept(*found), text=string))
        else:
            return None
    # Whichever word now comes first starts the line.
    merged[0] = replace(merged[0], gap=_kept(base[0], branch[0], fix[0]).gap)
    return ("".join(map(str, merged)),)


def _differ_in_shape(region: Region) -> bool:
    """Whether the sides have other statements or blocks, so that a word could land in the wrong one."""
    base, branch, fix = (_meaning(statements("".join(lines))) for lines in (region.base, region.branch, region.fix))
    if base == branch:
        return False
    return len(fix) != len(base) or [indent for indent, _ in base] != [indent for indent, _ in branch]


def _is_commented_out(region: Region) -> bool:
    """Whether these lines are a comment on the branch and not on the trunk, or the other way round."""
    return len({"".join(lines).lstrip().startswith("#") for lines in (region.base, region.branch)}) > 1


def _merged_string(region: Region, base: str, branch: str, fix: str) -> str | None:
    """A sentence that both sides reword merges as text does."""
    if not all(text.endswith(("'", '"')) and " " in text for text in (base, branch, fix)):
        return None
    merged = words(replace(region.sides, base=(base,), branch=(branch,), fix=(fix,), code=False).whole())
    return merged[0] if merged else None


def _is_another_statement(old: Lines, ours: Lines, on_branch: Sequence[Edit], by_fix: Sequence[Edit]) -> bool:
    """Whether the branch gives the fix's value to another name, or opens or closes a bracket at one of its edits."""
    if old[1] == ours[1] == "=" and old[0] != ours[0]:
        return True
    values = {edit.old.stop + 1 for edit in on_branch if edit.old and old[edit.old.stop : edit.old.stop + 1] == ("=",)}
    if any(edit.old.start in values for edit in by_fix):
        return True
    return any(
        touch(edit.old, other.old) and _nesting(cut(old, edit.old)) != _nesting(cut(ours, edit.new))
        for edit in on_branch
        for other in by_fix
    )


def _is_in_another_call(old: Lines, on_branch: Sequence[Edit], by_fix: Sequence[Edit]) -> bool:
    """Whether the branch has other arguments for a function that the fix no longer calls there."""
    changed = {index for edit in by_fix for index in edit.old}
    for edit in on_branch:
        level, index = 0, edit.old.start
        while index and level <= 0:
            index -= 1
            level += _nesting(old[index : index + 1])
        if level > 0 and changed & {index - 1, index}:
            return True
    return False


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


def _meaning(lines: Lines) -> list[tuple[str, str]]:
    return [(indentation(line), _normal_form(line)) for line in lines if keys(line, True)]


def _normal_form(line: str) -> str:
    """The same for a statement however it is bracketed, and however its strings are quoted or split."""
    source = " ".join(word.text for word in words_of(line, True)).strip()
    module = parse(source.removeprefix("el") + " pass" if source.endswith(":") else source)
    if module is None or len(statements(line)) > 1:
        return " ".join(keys(line, True))
    return f"{source.startswith('elif ')} {ast.dump(module)}"


def _annotations(lines: Lines) -> list[str]:
    """Comments count too."""
    found = words_of("".join(lines), True)
    return "".join(word.gap.replace(",", "") + word.annotation for word in found).split()
