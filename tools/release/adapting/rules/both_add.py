"""Both sides add lines at one place, such as entries in a list, or tests at the end of a file."""

import re
from collections.abc import Callable

from ..edits import Lines, depth, substance
from ..pairing import ALIKE
from ..regions import Region
from ..words import bag, keys, likeness
from .imports import is_import
from .nearby import fits, header

_SETTING = re.compile(r"\s*([\w.\"'-]+)\s*(?:[=<>~!]=?|:\s)")
_ASSIGNMENT = re.compile(r"\s*(?:\w+\.)*(\w+)(?:: [^=]+)?\s*[-+*/|&]?=")
_JUMPS = ("return", "raise", "break", "continue")
_DEFINITION = re.compile(r"\b(?:def|class) (\w+)")


def both_add(region: Region) -> Lines | None:
    branch, fix = region.branch, region.fix
    if substance(region.base) or _settings(branch) & _settings(fix):
        return None
    if region.sides.code and not (fits(region, fix) and _order_is_free(region)):
        return None
    if not region.sides.code and (_reworded(branch, fix) or not fits(region, fix)):
        return None
    if region.sides.file.is_other_code and depth(branch + fix) and not all(map(_is_entry, branch + fix)):
        return None  # These may be statements, whose order matters.
    for key in (str.casefold, str):
        if _is_sorted_list(region, key):
            return tuple(sorted({*branch, *fix}, key=key))
    if (depth(fix) or 0) != (depth(branch) or 0):
        # The deeper lines finish the block above.
        return fix + branch if (depth(fix) or 0) > (depth(branch) or 0) else branch + fix
    return fix + branch if region.sides.file.fix_first != _are_constants(region) else branch + fix


def _are_constants(region: Region) -> bool:
    """A module's new constants go above the branch's new definitions, unless they need them."""
    lines = [line for line in region.fix if region.sides.code and keys(line, True)]
    if not lines or depth(lines) or not all(map(_ASSIGNMENT.match, lines)):
        return False
    defined = set(_DEFINITION.findall("".join(region.branch)))
    if not defined or any(map(is_import, region.branch)):
        return False
    return (defined | _assigned(region.branch)).isdisjoint(keys("".join(lines), True))


def _settings(lines: Lines) -> set[str]:
    """What the outermost lines give a value to. Two values for one thing are a real conflict."""
    outermost = (line for line in lines if depth([line]) == depth(lines))
    return {found[1] for line in outermost if (found := _SETTING.match(line))}


def _reworded(branch: Lines, fix: Lines) -> bool:
    return len(substance(fix)) > 1 and likeness(bag("".join(branch), False), bag("".join(fix), False)) > (1 + ALIKE) / 2


def _is_entry(line: str) -> bool:
    return line.rstrip().endswith(",") and "=" not in line


def _order_is_free(region: Region) -> bool:
    """In a function, the order of two statements matters, unless one only assigns what the other never mentions."""
    above, level = region.sides.branch[: region.in_branch.start], depth(region.fix) or 0
    block = header(above, level)
    if not region.sides.file.is_program or not block:
        return True
    if keys(block, True)[0] == "class":
        return not re.search(r"Enum|Flag", block) or _values(region.branch).isdisjoint(_values(region.fix))
    if depth(region.branch) != level or not keys("".join(region.branch), True) or not keys("".join(region.fix), True):
        return True
    if any(depth([line]) == level and line.split()[0] in _JUMPS for line in region.branch):
        return False
    if not (_only_assigns(region.branch) or _only_assigns(region.fix)):
        return False
    pairs = (region.branch, region.fix), (region.fix, region.branch)
    return not any(_assigned(one) & set(keys("".join(other), True)) for one, other in pairs)


def _only_assigns(lines: Lines) -> bool:
    return all(_ASSIGNMENT.match(line) or keys(line, True)[:1] in ((), ("if",), ("assert",)) for line in lines)


def _values(members: Lines) -> set[Lines]:
    """Two members of an enumeration that have one value are one member."""
    return {keys(line, True)[2:] for line in members if _ASSIGNMENT.match(line) and "auto(" not in line}


def _assigned(lines: Lines) -> set[str]:
    return {found[1] for line in lines if (found := _ASSIGNMENT.match(line))}


def _is_sorted_list(region: Region, key: Callable[[str], str]) -> bool:
    sides, place = region.sides, region.in_branch
    around = sides.branch[max(place.start - 3, 0) : place.stop + 3]
    lines = (*around, *region.fix)
    if sides.code or len(around) < 4 or len({depth([line]) for line in lines}) > 1:
        return False
    return all(list(each) == sorted(each, key=key) for each in (around, region.fix))
