"""An edit beside lines that differ on the branch applies as it is, if it lands in the block that it was written for."""

from collections.abc import Sequence

from ..edits import indentation
from ..nesting import parents
from ..regions import Region
from ..words import bag, keys, likeness


def fits(region: Region, lines: Sequence[str]) -> bool:
    """Whether `lines`, of the fix, can go at the region's place on the branch."""
    sides = region.sides
    if not sides.code:
        return _has_the_same_parents(region, next((line for line in lines if line.strip()), ""))
    first = next((line for line in lines if keys(line, True)), None)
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


def _has_the_same_parents(region: Region, line: str) -> bool:
    sides = region.sides
    written_for = parents(sides.file, sides.base[: region.in_base.start], line)
    if not line or written_for != parents(sides.file, sides.fix[: region.in_fix.start], line):
        return True
    return written_for == parents(sides.file, sides.branch[: region.in_branch.start], line)


def _same_block(one: str, other: str) -> bool:
    if keys(one, True)[:1] != keys(other, True)[:1] or indentation(one) != indentation(other):
        return False
    if keys(one, True)[:1] in (("class",), ("def",)):
        return keys(one, True)[1] == keys(other, True)[1] or likeness(bag(one, True), bag(other, True)) > 0.7
    return one == other or likeness(bag(one, True), bag(other, True)) >= 0.5


def _next_level(below: Sequence[str]) -> int:
    return next((len(indentation(line)) for line in below if keys(line, True)), 0)
