"""The branch has the fix's edit already."""

from ..edits import Lines, cut, diff, substance
from ..regions import Region


def already(region: Region) -> Lines | None:
    """The branch has each block that the fix adds, and no line that it removes."""
    edits = diff(region.base, region.fix)
    removed = {line for edit in edits for line in substance(cut(region.base, edit.old))}
    added = [_spaced(cut(region.fix, edit.new)) for edit in edits if substance(cut(region.fix, edit.new))]
    if region.branch == region.fix:
        return region.branch
    if not added or removed & set(substance(region.branch)):
        return None
    before, branch = _spaced(region.base), _spaced(region.branch)
    return region.branch if all(branch.count(block) > before.count(block) for block in added) else None


def _spaced(lines: Lines) -> str:
    return "".join(["\n", *(line for line in lines if line.strip())])
