"""The fix raises a dependency's version, which the branch pins at yet another."""

import re

from packaging.version import InvalidVersion, Version

from ..edits import Lines
from ..regions import Region

_PIN = re.compile(r"(?:(?<=[=~>]=)|(?<=[=~>]= )|(?<=@)|(?<=rev: ))(v?\d[\w.]*)")
_LOWER_BOUND = re.compile(r" ?>= ?\d[\w.]*")


def newer_pin(region: Region) -> Lines | None:
    """The fix's version is taken, unless the branch's is newer still."""
    if region.sides.code or not len(region.base) == len(region.branch) == len(region.fix) == 1:
        return None
    if _is_only_unpinned(region.base[0], region.branch[0], region.fix[0]):
        return region.fix
    base, branch, fix = (_PIN.split(lines[0], maxsplit=1) for lines in (region.base, region.branch, region.fix))
    if not len(base) == len(branch) == len(fix) == 3 or not base[0] == branch[0] == fix[0]:
        return None
    if base[2] not in (branch[2], fix[2]) or not any("." in each[1] or "v" in each[1] for each in (base, fix)):
        return None
    try:
        if not Version(fix[1]) > Version(base[1]):
            return None
        newest = max(fix[1], branch[1], key=Version)
    except InvalidVersion:
        return None
    return (branch[0] + newest + (branch[2] if fix[2] == base[2] else fix[2]),)


def _is_only_unpinned(base: str, branch: str, fix: str) -> bool:
    """Whether the fix changes only a lower bound, and the branch has none."""
    return _LOWER_BOUND.sub("", base) == branch == _LOWER_BOUND.sub("", fix)
