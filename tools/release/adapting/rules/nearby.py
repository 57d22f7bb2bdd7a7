"""An edit beside lines that differ on the branch applies as it is, if it lands in the block that it was written for."""

import re
from collections.abc import Sequence

from ..edits import indentation, substance
from ..regions import Region
from ..words import bag, keys, likeness

_TABLE = re.compile(r"\[.+\]")


def fits(region: Region, lines: Sequence[str]) -> bool:
    """Whether `lines`, of the fix, can go at the region's place on the branch."""
    sides = region.sides
    if lines and not table(region, substance(lines)[:1]):
        in_fix, on_branch = sides.fix[: region.in_fix.start], sides.branch[: region.in_branch.start]
        if table(region, sides.base[: region.in_base.start]) == table(region, in_fix) != table(region, on_branch):
            return False
    first = next((line for line in lines if sides.code and keys(line, True)), None)
    if first is None:
        return True
    level = len(indentation(first))
    written_for = header(sides.base[: region.in_base.start], level)
    lands_in = header(sides.branch[: region.in_branch.start], level)
    if written_for == header(sides.fix[: region.in_fix.start], level) and not _same_block(written_for, lands_in):
        return False
    # The rest of a block that only the branch has must not end up below the fix's lines.
    below = _next_level(sides.branch[region.in_branch.stop :])
    return below <= max(level, _next_level(sides.base[region.in_base.stop :]))


def header(above: Sequence[str], level: int) -> str:
    """The line that opens the block in which a line of this depth would be. Empty at the top level."""
    return next((line for line in reversed(above) if len(indentation(line)) < level and keys(line, True)), "")


def table(region: Region, above: Sequence[str]) -> str:
    """The last heading of a TOML table or an INI section among these lines. Empty in other kinds of file."""
    if not region.sides.file.path.endswith((".toml", ".ini", ".cfg")):
        return ""
    return next((found[0] for line in reversed(above) if (found := _TABLE.match(line))), "")


def _same_block(one: str, other: str) -> bool:
    if keys(one, True)[:1] != keys(other, True)[:1] or indentation(one) != indentation(other):
        return False
    if keys(one, True)[:1] in (("class",), ("def",)):
        return keys(one, True)[1] == keys(other, True)[1] or likeness(bag(one, True), bag(other, True)) > 0.7
    return one == other or likeness(bag(one, True), bag(other, True)) >= 0.5


def _next_level(below: Sequence[str]) -> int:
    return next((len(indentation(line)) for line in below if keys(line, True)), 0)
