"""The fix removes or rewrites a block that the branch has in an older wording."""

from ..edits import Lines, cut, diff, substance
from ..pairing import ALIKE
from ..regions import Region
from ..words import bag, keys, likeness


def replaced(region: Region) -> Lines | None:
    code, file = region.sides.code, region.sides.file
    base, branch, fix = ("".join(lines) for lines in (region.base, region.branch, region.fix))
    if likeness(bag(base, code), bag(branch, code)) < ALIKE or _keeps_any(region):
        return None
    only_on_branch = [line for line in substance(region.branch) if line not in substance(region.base)]
    is_own = not all(file.inherited(line + "\n" for line in only_on_branch))
    if not substance(region.fix):
        return None if _comes_back(region) or (is_own and file.is_program) else region.fix
    if not is_own and not code and _rewrites_what_differs(base.split(), branch.split(), fix.split()):
        return region.fix
    if is_own or len(substance(region.base)) < 2:
        return None
    if file.is_program and _count(region.branch) > _count(region.base):
        return None  # The branch has statements of which the fix knows nothing.
    # What the trunk changed in between must be gone from the fix too, or it would come along.
    old, ours = keys(base, code), keys(branch, code)
    newer = {word for edit in diff(old, ours) for word in cut(old, edit.old) if word[0].isalnum()} - set(ours)
    if newer & set(keys(fix, code)) or (file.is_program and not newer):
        return None
    return region.fix


def _count(lines: Lines) -> int:
    return len(lines) - lines.count("\n")


def _rewrites_what_differs(base: list[str], branch: list[str], fix: list[str]) -> bool:
    """Whether the fix rewrites whatever differs on the branch anyway, as with a link or a version."""
    by_fix = [edit.old for edit in diff(base, fix)]
    return all(
        any(part.start <= edit.old.start and edit.old.stop <= part.stop for part in by_fix if part)
        for edit in diff(base, branch)
    )


def _keeps_any(region: Region) -> bool:
    """Whether the fix leaves alone a line that differs on the branch."""
    return bool(set(substance(region.base)) & set(substance(region.fix)) - set(substance(region.branch)))


def _comes_back(region: Region) -> bool:
    """Whether the fix moves the lines rather than removes them. The branch's wording would then be lost."""
    sides = region.sides
    if not sides.file.is_program:
        return False
    removed = [bag(line, sides.code) for line in region.base if line not in region.branch]
    added = [bag(line, sides.code) for edit in diff(sides.base, sides.fix) for line in cut(sides.fix, edit.new)]
    return any(likeness(one, other) > 0.7 for one in removed for other in added)
