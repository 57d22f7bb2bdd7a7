"""A finer diff, in which a line that was reworded is an edit of its own."""

from collections.abc import Iterator

from .edits import Edit, Lines, cut, diff
from .words import bag, likeness

ALIKE = 0.5
_MOST_PAIRS = 20_000


def paired_diff(old: Lines, new: Lines, code: bool) -> list[Edit]:
    return [part for edit in diff(old, new) for part in _split(old, new, edit, code)]


def _split(old: Lines, new: Lines, edit: Edit, code: bool) -> Iterator[Edit]:
    i = j = 0
    if 1 < len(edit.old) * len(edit.new) <= _MOST_PAIRS:
        for left, right in _pairs(cut(old, edit.old), cut(new, edit.new), code):
            if left > i or right > j:
                yield Edit(edit.old[i:left], edit.new[j:right])
            if old[edit.old[left]] != new[edit.new[right]]:
                yield Edit(edit.old[left : left + 1], edit.new[right : right + 1])
            i, j = left + 1, right + 1
    if edit.old[i:] or edit.new[j:]:
        yield Edit(edit.old[i:], edit.new[j:])


def _pairs(old: Lines, new: Lines, code: bool) -> tuple[tuple[int, int], ...]:
    """The pairs of like lines, in order, that are most alike in all."""
    bags = [bag(line, code) for line in new]
    above: list[tuple[float, tuple[tuple[int, int], ...]]] = [(0, ())] * (len(new) + 1)
    for i, line in enumerate(old):
        words = bag(line, code)
        row = above[:1]
        for j, other in enumerate(bags):
            options = [above[j + 1], row[j]]
            if (score := likeness(words, other)) >= ALIKE:
                options.append((above[j][0] + score, (*above[j][1], (i, j))))
            row.append(max(options, key=lambda option: option[0]))
        above = row
    return above[-1][1]
