"""One side changed only white space, so the other side's lines stand."""

from ..edits import Lines, indentation
from ..regions import Region
from ..words import lex


def white_space(region: Region) -> Lines | None:
    base, branch, fix = (_significant(lines, region.sides.code) for lines in (region.base, region.branch, region.fix))
    if base == branch:
        return region.fix
    if fix in (base, branch):
        return region.branch
    return None


def _significant(lines: Lines, code: bool) -> list[tuple[str, list[str]]]:
    """Indentation means something in too many formats to be ignored, and so does a space in Python's strings."""
    return [(indentation(line), _without_spaces(line, code)) for line in lines if line.strip()]


def _without_spaces(line: str, code: bool) -> list[str]:
    return [part for word in lex(line, code=True) for part in (*word.gap.split(), word.text)] if code else line.split()
