"""One side wraps a block, or takes it out of one, and the other changes lines in it."""

from dataclasses import replace

from ..edits import Lines, depth, indentation
from ..pairing import paired_diff
from ..regions import Region
from ..words import lex


def level(region: Region) -> Region | None:
    """The region with the block indented alike on all three sides. None if no block has moved, or it is unclear."""
    sides = region.sides
    if found := _followed(region.base, region.fix, region.branch, sides.code):
        (base, branch), fix = found, region.fix
    elif found := _followed(region.base, region.branch, region.fix, sides.code):
        (base, fix), branch = found, region.branch
    else:
        return None
    levelled = replace(
        sides,
        base=_with(sides.base, region.in_base, base),
        branch=_with(sides.branch, region.in_branch, branch),
        fix=_with(sides.fix, region.in_fix, fix),
    )
    return replace(region, sides=levelled)


def _followed(base: Lines, mover: Lines, other: Lines, code: bool) -> tuple[Lines, Lines] | None:
    """`base` and `other`, with each line indented as `mover` indents it."""
    shifts = _shifts(base, mover, code)
    if not any(shifts.values()):
        return None
    moved = list(other)
    done = 0
    pairs: list[tuple[int, int]] = []
    for edit in [*paired_diff(base, other, code), None]:
        stop = edit.old.start if edit else len(base)
        offset = (edit.new.start if edit else len(other)) - stop
        pairs += [(i + offset, shifts.get(i, 0)) for i in range(done, stop)]
        if edit is None:
            break
        done = edit.old.stop
        if (shift := _shift_of(edit.old, depth(other[j] for j in edit.new), base, shifts)) is None:
            return None
        pairs += [(j, shift) for j in edit.new]
    for j, shift in pairs:
        moved[j] = shifted(other[j], shift, code)
    return tuple(shifted(line, shifts.get(i, 0), code) for i, line in enumerate(base)), tuple(moved)


def _shifts(base: Lines, mover: Lines, code: bool) -> dict[int, int]:
    """For each line of `base` that `mover` still has, in any wording, how much deeper it is there."""
    old, new = (tuple(line.lstrip(" \t") for line in lines) for lines in (base, mover))
    partners = dict(enumerate(range(len(old))))
    for edit in paired_diff(old, new, code):
        growth = edit.new.stop - edit.old.stop
        partners |= {i: i + growth for i in range(edit.old.stop, len(old))}
        if len(edit.old) != 1 or len(edit.new) != 1:
            for i in edit.old:
                del partners[i]
    return {
        i: len(indentation(mover[j])) - len(indentation(base[i]))
        for i, j in partners.items()
        if base[i].strip() and mover[j].strip()
    }


def _shift_of(replaced: range, level: int | None, base: Lines, shifts: dict[int, int]) -> int | None:
    """How far to move the lines that stand for `replaced`. New lines at a block's edge could be in it or not."""
    if level is None:
        return 0
    if found := {shifts[i] for i in replaced if i in shifts}:
        return found.pop() if len(found) == 1 else None
    above = max((i for i in shifts if i < replaced.start), default=None)
    below = min((i for i in shifts if i >= replaced.stop), default=None)
    before, after = (0 if i is None else shifts[i] for i in (above, below))
    if before == after or (level > (0 if below is None else len(indentation(base[below]))) and below is not None):
        return before
    block = depth(base[i] for i, shift in shifts.items() if shift) or 0
    if level > block:
        return before
    return 0 if level < block else None


def shifted(line: str, shift: int, code: bool) -> str:
    """Python's strings are left as they are."""
    if not shift or not line.strip():
        return line
    step = (indentation(line) or " ")[0] * abs(shift)
    text = ""
    for word in lex("\n" + line.removesuffix("\n"), code=code):
        text += word.gap.replace("\n", "\n" + step) if shift > 0 else word.gap.replace("\n" + step, "\n")
        text += word.text
    return text[1:] + "\n"


def _with(lines: Lines, place: range, new: Lines) -> Lines:
    return lines[: place.start] + new + lines[place.stop :]
