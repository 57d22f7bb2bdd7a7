"""Merging three versions region by region, with the safest rule that settles each."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from .edits import Edit, Lines, diff, patch
from .regions import Region, Sides, align, overlap, touch
from .report import Adaptation
from .rules.already import already
from .rules.both_add import both_add
from .rules.white_space import white_space
from .rules.words import words

Rule = Callable[[Region], Lines | None]

_SAFE: dict[str, Rule] = {"already": already, "white-space": white_space}
_LAST: dict[str, Rule] = {"both-add": both_add, "words": words}


@dataclass
class Draft:
    """A file's lines as they are being put together. A region that is `left` is there between conflict markers."""

    lines: list[str] = field(default_factory=list)
    adaptations: list[Adaptation] = field(default_factory=list)
    left: list[int] = field(default_factory=list)

    def extend(self, other: "Draft") -> None:
        shift = len(self.lines)
        self.lines += other.lines
        self.adaptations += [replace(each, line=each.line + shift) for each in other.adaptations]
        self.left += [line + shift for line in other.left]


def merge(sides: Sides) -> Draft:
    draft = Draft()
    for region in _parts(sides.whole(), diff, touch):
        draft.extend(_one_sided(region) or _settled(region) or _marked(region))
    return draft


def _parts(
    region: Region, differ: Callable[[Lines, Lines], list[Edit]], clash: Callable[[range, range], bool]
) -> list[Region]:
    on_branch, by_fix = differ(region.base, region.branch), differ(region.base, region.fix)
    return [region.part(*ranges) for ranges in align(len(region.base), on_branch, by_fix, clash)]


def _one_sided(region: Region) -> Draft | None:
    if region.fix in (region.base, region.branch):
        return Draft(list(region.branch))
    if region.branch == region.base:
        return Draft(list(region.fix))
    return None


def _settled(region: Region) -> Draft | None:
    return _by_rule(region, _SAFE) or _in_parts(region) or _by_rule(region, _LAST)


def _by_rule(region: Region, rules: dict[str, Rule]) -> Draft | None:
    for name, rule in rules.items():
        if (lines := rule(region)) is not None:
            return _noted(region, name, lines)
    return None


def _in_parts(region: Region) -> Draft | None:
    parts = _parts(region, diff, overlap)
    if len(parts) < 2:
        return None
    draft = Draft()
    for part in parts:
        if part.fix == part.base:
            draft.lines += part.branch
        elif part.branch == part.base:
            draft.extend(_noted(part, "nearby", part.fix))
        elif part.branch == part.fix:
            draft.extend(_noted(part, "already", part.fix))
        elif settled := _settled(part):
            draft.extend(settled)
        else:
            return None
    return draft


def _noted(region: Region, rule: str, lines: Lines) -> Draft:
    adaptation = Adaptation(region.sides.path, 1, rule, patch(region.base, region.fix), patch(region.branch, lines))
    return Draft(list(lines), [adaptation])


def _marked(region: Region) -> Draft:
    markers = ("<<<<<<< branch\n", "||||||| before the fix\n", "=======\n", ">>>>>>> fix\n")
    lines = [markers[0], *region.branch, markers[1], *region.base, markers[2], *region.fix, markers[3]]
    return Draft(lines, [], [1])
