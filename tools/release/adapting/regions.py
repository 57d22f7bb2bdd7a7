"""The stretches of a file that the fix or the branch changed, which are what the rules work on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from .edits import Edit, Lines, cut
from .versions import File


@dataclass(frozen=True)
class Sides:
    """Three versions of a file, or of a part of one."""

    file: File
    base: Lines
    branch: Lines
    fix: Lines
    code: bool = False
    """Whether they are Python. Each "line" is then a whole statement, or a whole function."""

    def whole(self) -> "Region":
        return Region(self, range(len(self.base)), range(len(self.branch)), range(len(self.fix)))


@dataclass(frozen=True)
class Region:
    sides: Sides
    in_base: range
    in_branch: range
    in_fix: range

    @property
    def base(self) -> Lines:
        return cut(self.sides.base, self.in_base)

    @property
    def branch(self) -> Lines:
        return cut(self.sides.branch, self.in_branch)

    @property
    def fix(self) -> Lines:
        return cut(self.sides.fix, self.in_fix)

    def part(self, in_base: range, in_branch: range, in_fix: range) -> "Region":
        """The ranges count from this region's start."""
        return Region(
            self.sides,
            self.in_base[in_base.start : in_base.stop],
            self.in_branch[in_branch.start : in_branch.stop],
            self.in_fix[in_fix.start : in_fix.stop],
        )


def touch(one: range, other: range) -> bool:
    """What git calls a conflict."""
    return one.start <= other.stop and other.start <= one.stop


def overlap(one: range, other: range) -> bool:
    """Two insertions at one place overlap. `==` would not do, since it takes all empty ranges for equal."""
    return (one.start, one.stop) == (other.start, other.stop) or (one.start < other.stop and other.start < one.stop)


def align(
    length: int, on_branch: Sequence[Edit], by_fix: Sequence[Edit], clash: Callable[[range, range], bool]
) -> Iterator[tuple[range, range, range]]:
    """Cut a base of this length into stretches, and say where each is in the base, the branch and the fix.

    Edits that `clash` share a stretch. Any other edit has its own, as does what lies between edits.
    """
    groups: list[tuple[range, list[int]]] = []
    edits = [(edit, side) for side, each in enumerate((on_branch, by_fix)) for edit in each]
    for edit, side in sorted(edits, key=lambda pair: (pair[0].old.start, pair[0].old.stop)):
        span, growth = edit.old, [0, 0]
        if groups and clash(groups[-1][0], span):
            earlier, growth = groups.pop()
            span = range(earlier.start, max(earlier.stop, span.stop))
        growth[side] += len(edit.new) - len(edit.old)
        groups.append((span, growth))

    base = branch = fix = 0
    for span, growth in [*groups, (range(length, length), [0, 0])]:
        for size, (on_the_branch, in_the_fix) in ((span.start - base, [0, 0]), (len(span), growth)):
            parts = (
                range(base, base + size),
                range(branch, branch + size + on_the_branch),
                range(fix, fix + size + in_the_fix),
            )
            if any(parts):
                yield parts
            base, branch, fix = (part.stop for part in parts)
