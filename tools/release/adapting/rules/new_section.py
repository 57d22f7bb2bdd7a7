"""The fix adds a changelog entry under "Unreleased", and the branch has no such section."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from ..edits import Lines, cut, diff

_CHANGELOG = re.compile(r"change|history|news|release", re.IGNORECASE)
_UNRELEASED = re.compile(r"unreleased", re.IGNORECASE)
_HASHES = re.compile(r"#+(?= )")
_UNDERLINE = re.compile(r"([-=~^*+])\1{2,}\s*")


def new_section(path: str, base: Lines, branch: Lines, fix: Lines) -> Lines | None:
    """The branch's file with that section above its releases, holding only the fix's entries."""
    if not _CHANGELOG.match(PurePosixPath(path).name):
        return None
    edits, ours, theirs = diff(base, fix), list(_headings(branch)), list(_headings(fix))
    if len(edits) != 1 or edits[0].old or any(_UNRELEASED.search(branch[place.start]) for _, place in ours):
        return None
    added = edits[0].new
    above = [(mark, place) for mark, place in theirs if place.stop <= added.start]
    starts = [index for index, (_, place) in enumerate(above) if _UNRELEASED.search(fix[place.start])]
    if not starts:
        return None
    (mark, heading), *inner = above[starts[-1] :]
    releases = [place.start for other, place in ours if other == mark]
    if not releases or any(other == mark for other, _ in inner):
        return None
    entries = "".join(cut(fix, added)).strip("\n") + "\n"
    has_own_heading = any(place.start in added for _, place in theirs)
    headings = [heading] if has_own_heading else [heading, *(place for _, place in inner[-1:])]
    section = [line for place in headings for line in (*cut(fix, place), "\n")]
    return (*branch[: releases[0]], *section, entries, "\n", *branch[releases[0] :])


def _headings(lines: Lines) -> Iterator[tuple[str, range]]:
    """What marks each heading's level, in Markdown or reStructuredText, and the lines that it takes."""
    for row, line in enumerate(lines):
        if hashes := _HASHES.match(line):
            yield hashes[0], range(row, row + 1)
        elif row and lines[row - 1].strip() and _UNDERLINE.fullmatch(line):
            yield line[0], range(row - 1, row + 1)
