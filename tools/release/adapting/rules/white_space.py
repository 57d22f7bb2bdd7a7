"""One side changed only white space, so the other side's lines stand."""

from ..edits import Lines, indentation
from ..regions import Region


def white_space(region: Region) -> Lines | None:
    base, branch, fix = map(_significant, (region.base, region.branch, region.fix))
    if base == branch:
        return region.fix
    if fix in (base, branch):
        return region.branch
    return None


def _significant(lines: Lines) -> list[tuple[str, list[str]]]:
    """Indentation means something in too many formats to be ignored."""
    return [(indentation(line), line.split()) for line in lines if line.strip()]
