"""How one sequence of lines, or of words, became another."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise

Lines = tuple[str, ...]

_MOST_PAIRS = 1_000_000
"""Two stretches with no unique line in common are compared only up to this size. Larger ones count as rewritten."""


@dataclass(frozen=True)
class Edit:
    """The items at `old` became those at `new`. An empty range is a place between two items."""

    old: range
    new: range


def split_lines(text: str) -> Lines:
    """Only a newline ends a line, as in git. Each line keeps its own."""
    *lines, last = text.split("\n")
    return (*(line + "\n" for line in lines), *([last] if last else []))


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def is_filler(line: str) -> bool:
    """Blank lines and lone brackets match anywhere, so they are no sign that two places are the same."""
    return not any(map(str.isalnum, line))


def substance(lines: Iterable[str]) -> list[str]:
    """The lines that say something, stripped."""
    return [line.strip() for line in "".join(lines).split("\n") if not is_filler(line)]


def depth(lines: Iterable[str]) -> int | None:
    """How far the least indented line is indented. None if all are blank."""
    return min((len(indentation(line)) for line in lines if line.strip()), default=None)


def cut(items: Sequence[str], part: range) -> Lines:
    return tuple(items[part.start : part.stop])


def diff(old: Sequence[str], new: Sequence[str]) -> list[Edit]:
    """A patience diff. A block that could be added or removed at several places is put where a reader expects it."""
    edits = list(_between_anchors(old, new, range(len(old)), range(len(new))))
    for index, edit in enumerate(edits):
        floor = edits[index - 1].old.stop + 1 if index else 0
        ceiling = edits[index + 1].old.start - 1 if index + 1 < len(edits) else len(old)
        if not edit.old or not edit.new:
            shift = _best_shift(old if edit.old else new, edit.old or edit.new, edit.old, range(floor, ceiling))
            edits[index] = Edit(_shifted(edit.old, shift), _shifted(edit.new, shift))
    return edits


def patch(old: Sequence[str], new: Sequence[str]) -> Lines:
    """The changed lines, each after a `-` or a `+`."""
    old, new = split_lines("".join(old)), split_lines("".join(new))
    rows = []
    for edit in diff(old, new):
        rows += [f"-{line}" for line in cut(old, edit.old)]
        rows += [f"+{line}" for line in cut(new, edit.new)]
    return tuple(row.rstrip("\r\n") for row in rows)


def _between_anchors(old: Sequence[str], new: Sequence[str], left: range, right: range) -> Iterator[Edit]:
    anchors = [(left.start - 1, right.start - 1), *_anchors(old, new, left, right), (left.stop, right.stop)]
    for (old_from, new_from), (old_to, new_to) in pairwise(anchors):
        gap = _trimmed(old, new, range(old_from + 1, old_to), range(new_from + 1, new_to))
        if gap.old and gap.new and len(anchors) > 2:
            yield from _between_anchors(old, new, gap.old, gap.new)
        elif gap.old or gap.new:
            yield from _by_longest_matches(old, new, gap)


def _anchors(old: Sequence[str], new: Sequence[str], left: range, right: range) -> list[tuple[int, int]]:
    """The most lines that each side has once, and in the same order."""
    old_counts, new_counts = Counter(cut(old, left)), Counter(cut(new, right))
    places = {new[j]: j for j in right if new_counts[new[j]] == old_counts[new[j]] == 1 and not is_filler(new[j])}
    tops: list[int] = []
    piles: list[list[tuple[int, int]]] = []
    for i in left:
        if (j := places.get(old[i])) is not None:
            pile = bisect_left(tops, j)
            tops[pile : pile + 1] = [j]
            if pile == len(piles):
                piles.append([])
            piles[pile].append((i, j))
    chain = [(left.stop, right.stop)]
    for pairs in reversed(piles):
        chain.append(next((i, j) for i, j in reversed(pairs) if i < chain[-1][0] and j < chain[-1][1]))
    return chain[:0:-1]


def _trimmed(old: Sequence[str], new: Sequence[str], left: range, right: range) -> Edit:
    while left and right and old[left[0]] == new[right[0]]:
        left, right = left[1:], right[1:]
    while left and right and old[left[-1]] == new[right[-1]]:
        left, right = left[:-1], right[:-1]
    return Edit(left, right)


def _by_longest_matches(old: Sequence[str], new: Sequence[str], gap: Edit) -> Iterator[Edit]:
    if not 0 < len(gap.old) * len(gap.new) <= _MOST_PAIRS:
        yield gap
        return
    matcher = SequenceMatcher(is_filler, cut(old, gap.old), cut(new, gap.new), autojunk=False)
    for tag, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        if tag != "equal":
            yield Edit(gap.old[old_from:old_to], gap.new[new_from:new_to])


def _best_shift(lines: Sequence[str], block: range, in_old: range, room: range) -> int:
    """A block should start at an outer level, and take the blank lines above it along."""
    up = down = 0
    while in_old.start + up > room.start and lines[block.start + up - 1] == lines[block.stop + up - 1]:
        up -= 1
    while in_old.stop + down < room.stop and lines[block.start + down] == lines[block.stop + down]:
        down += 1

    def cost(shift: int) -> tuple[int, bool, int]:
        moved = _shifted(block, shift)
        first = next((lines[i] for i in moved if lines[i].strip()), "")
        level = 2 * len(indentation(first)) + first.lstrip().startswith((")", "]", "}"))
        if lines[moved.start].strip():
            return level, True, -shift
        return level, False, shift

    return min(range(up, down + 1), key=cost)


def _shifted(part: range, shift: int) -> range:
    return range(part.start + shift, part.stop + shift)
