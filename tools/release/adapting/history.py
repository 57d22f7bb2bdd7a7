"""Moving a fix back across the trunk's commits one at a time. Each step is a smaller conflict than the whole."""

from .draft import Draft
from .edits import patch, split_lines
from .files import adapt_file, change
from .merging import merge_cleanly
from .regions import Sides
from .versions import File, Unsure

_MOST_CONFLICTS = 4
_LOSSY = ("dropped", "replaced", "new-lines")
"""A step is not shown to the reviewer, so it may not lose lines of either side."""


def move_back(file: File, base: str, branch: str, fix: str) -> Draft | None:
    original = patch([base], [fix])
    conflicts = 0
    steps = file.surroundings.in_between(file.path)
    for older in [*steps, branch] if steps else ():
        if older is None:
            return None
        draft = merge_cleanly(Sides(file, split_lines(base), split_lines(older), split_lines(fix)))
        conflicts += draft is None
        if conflicts > _MOST_CONFLICTS or (draft := draft or _step(file, base, older, fix)) is None:
            return None
        base, fix = older, draft.text
    return Draft(fix, [change(file.path, "history", original, branch, fix)]) if steps else None


def _step(file: File, base: str, older: str, fix: str) -> Draft | None:
    try:
        draft, homeless = adapt_file(file, base, older, fix)
    except Unsure:
        return None
    return None if draft.left or homeless or any(each.rule in _LOSSY for each in draft.adaptations) else draft
