"""The branch has the fix's edit already."""

from ..edits import Lines, cut, diff
from ..regions import Region, substance


def already(region: Region) -> Lines | None:
    """The branch has every line that the fix adds, and none that it removes."""
    base, fix, branch = (substance(lines) for lines in (region.base, region.fix, region.branch))
    edits = diff(base, fix)
    added = [line for edit in edits for line in cut(fix, edit.new)]
    removed = {line for edit in edits for line in cut(base, edit.old)}
    if not added or removed & set(branch):
        return None
    remaining = iter(region.branch)
    has_all = all(
        line in remaining
        for edit in diff(region.base, region.fix)
        for line in cut(region.fix, edit.new)
        if line.strip()
    )
    return region.branch if has_all else None
