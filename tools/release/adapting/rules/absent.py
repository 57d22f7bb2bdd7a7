"""The branch lacks the lines that the fix changes, or the lines around those that it adds."""

from collections.abc import Iterator

from ..edits import Edit, Lines, cut, depth, substance
from ..nesting import table
from ..pairing import paired_diff
from ..regions import Region
from ..words import bag, keys, likeness
from .imports import is_import
from .nearby import fits, header

_UNRELATED = 0.25
"""Two lines that are less alike than this have nothing to do with each other."""
_MOST_PAIRS = 20_000


def new_lines(region: Region) -> Lines | None:
    """The fix only adds lines that can stand without their neighbours, or removes what the branch lacks anyway."""
    carried, lost = _sorted_out(region)
    if lost or not substance(region.base):
        return None
    if not substance(region.branch):
        return _placed(region, carried)
    if len(carried) != len(region.fix) - len(region.base) or not carried:
        return None
    if region.sides.code and (region.sides.file.is_program and not all(map(_is_definition, carried))):
        return None
    return _placed(region, carried)


def dropped(region: Region) -> Lines | None:
    """The fix changes lines that the trunk gained after the branch left it, and that the branch has nowhere."""
    carried, lost = _sorted_out(region)
    if not lost or _has_something_like(region, lost):
        return None
    changed = [line for edit in lost for line in cut(region.base, edit.old)]
    file = region.sides.file
    if region.sides.code and not keys("".join(line for edit in lost for line in cut(region.fix, edit.new)), True):
        return _placed(region, carried)
    if region.sides.code and (file.is_program or substance(region.branch)) and _is_in_function(region):
        return None
    if file.is_program and (all(file.inherited(changed or region.base)) or file.has_elsewhere(changed or region.base)):
        return None
    if _has_moved(region, changed):
        return None
    return _placed(region, carried)


def _has_something_like(region: Region, lost: list[Edit]) -> bool:
    """Whether the branch's lines here could be another wording of those that the fix changes, or adds lines to."""
    if not substance(region.branch):
        return False
    edited = [line for edit in lost for line in cut(region.base, edit.old) or region.base[: edit.old.start]]
    edited = edited or list(region.base)
    if all(region.sides.file.inherited(edited)):
        return True  # The branch had them, and has put its own in their place.
    base, branch = ([bag(line, region.sides.code) for line in lines] for lines in (edited, region.branch))
    if len(base) * len(branch) > _MOST_PAIRS:
        return True
    return any(likeness(one, other) >= _UNRELATED for one in base for other in branch)


def _is_in_function(region: Region) -> bool:
    """The branch's function may do the same job in other words, and so have the same fault."""
    above = region.sides.branch[: region.in_branch.start]
    return keys(header(above, depth(region.base) or 0), True)[:1] not in ((), ("class",))


def _has_moved(region: Region, changed: list[str]) -> bool:
    on_branch, before = substance(region.sides.branch), substance(region.sides.base)
    return any(on_branch.count(line) >= before.count(line) for line in substance(changed))


def _placed(region: Region, carried: Lines) -> Lines | None:
    if (depth(carried) or 0) < (depth(region.branch[:1]) or 0):
        return region.branch + carried
    return carried + region.branch if fits(region, carried) else None


def _sorted_out(region: Region) -> tuple[Lines, list[Edit]]:
    """The new lines that can be carried, and the edits that have nothing to apply to."""
    carried: Lines = ()
    lost = []
    for edit in _edits(region):
        is_added = not substance(cut(region.base, edit.old))
        is_defined = region.sides.code and all(map(_is_definition, cut(region.fix, edit.new)))
        if (is_added or is_defined) and _stands_alone(region, edit):
            carried += cut(region.fix, edit.new)
        else:
            lost.append(edit)
    return carried, lost


def _edits(region: Region) -> Iterator[Edit]:
    """Imports are left to their own rule."""
    for edit in paired_diff(region.base, region.fix, region.sides.code):
        added = [line for line in cut(region.fix, edit.new) if line.strip()]
        if added and not (region.sides.code and all(map(is_import, added))):
            yield edit


def _stands_alone(region: Region, edit: Edit) -> bool:
    """Whether the new lines are not inside a block that the branch lacks."""
    added = cut(region.fix, edit.new)
    above = depth(region.base[: edit.old.start])
    first = next(line for line in added if line.strip())
    if not region.sides.code and first.lstrip().startswith("* "):
        return True
    if table(region.sides.file, region.base[: edit.old.start]) and not table(region.sides.file, [first]):
        return False
    if region.sides.code and keys(first, True)[:1] in (("elif",), ("else",), ("except",), ("finally",)):
        return False
    return above is None or (depth([first]) or 0) <= above


def _is_definition(line: str) -> bool:
    return keys(line, True)[:1] in ((), ("def",), ("async",), ("class",), ("@",))
