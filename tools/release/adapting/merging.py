"""Merging three versions region by region, with the safest rule that settles each."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from .draft import Draft
from .edits import Edit, Lines, diff, split_lines, substance
from .pairing import paired_diff
from .regions import Region, Sides, align, overlap, touch
from .rules.absent import dropped, new_lines
from .rules.already import already
from .rules.both_add import both_add
from .rules.imports import only_imports
from .rules.indented import level
from .rules.nearby import fits
from .rules.pins import newer_pin
from .rules.replaced import replaced
from .rules.white_space import white_space
from .rules.words import same_code, words

Rule = Callable[[Region], Lines | None]

_WHOLE: dict[str, Rule] = {"white-space": white_space, "already": already, "imports": only_imports}
"""Tried on a region before it is cut smaller."""
_SMALLEST: dict[str, Rule] = {
    "both-add": both_add,
    "new-lines": new_lines,
    "dropped": dropped,
    "same-code": same_code,
}
_WITHIN_LINES: dict[str, Rule] = {"words": words, "pin": newer_pin}
_FOR_ANY_LANGUAGE = ("white-space", "already", "both-add")
"""The others cut lines apart or leave some out, which needs a knowledge of the syntax."""


def merge(sides: Sides) -> Draft:
    draft = Draft()
    for region in _parts(sides.whole(), diff, touch):
        draft.append(_one_sided(region) or _settled(region) or Draft.unsettled(region))
    return draft


def merge_cleanly(sides: Sides) -> Draft | None:
    """As git would, if no edits touch."""
    return _joined(map(_one_sided, _parts(sides.whole(), diff, touch)))


def _one_sided(region: Region) -> Draft | None:
    if region.fix in (region.base, region.branch):
        return Draft.of(region.branch)
    if region.branch == region.base:
        return Draft.of(region.fix)
    return None


def _settled(region: Region) -> Draft | None:
    return (
        _by_rules(region, _WHOLE)
        or _levelled(region)
        or _in_parts(region)
        or _by_rules(region, _SMALLEST)
        or _within_statement(region)
        or _by_rules(region, _WITHIN_LINES)
        or _by_rules(region, {"replaced": replaced})
    )


def _by_rules(region: Region, rules: dict[str, Rule]) -> Draft | None:
    for name, rule in rules.items():
        if region.sides.file.is_other_code and name not in _FOR_ANY_LANGUAGE:
            continue
        if (lines := rule(region)) is not None:
            return Draft.by_rule(region, name, lines)
    return None


def _levelled(region: Region) -> Draft | None:
    """Merge once the three sides agree on indentation."""
    if region.sides.file.is_other_code or (levelled := level(region)) is None:
        return None
    draft = _one_sided(levelled) or _in_parts(levelled) or _by_rules(levelled, _SMALLEST | _WITHIN_LINES)
    if draft is None or any(each.rule in ("dropped", "imports", "replaced") for each in draft.adaptations):
        return None
    return Draft.by_rule(region, "indented", [draft.text])


def _in_parts(region: Region) -> Draft | None:
    """Edits that only touch are taken one by one: first line by line, and then in the blocks that they came in."""
    if not "".join(region.base).strip() and substance(region.branch) and substance(region.fix):
        return None  # Blank lines between two additions do not make them independent.
    for differ in (lambda old, new: paired_diff(old, new, region.sides.code), diff):
        parts = _parts(region, differ, overlap)
        if len(parts) > 1 and (draft := _joined(map(_part, parts))):
            return draft
    return None


def _part(part: Region) -> Draft | None:
    if part.fix == part.base:
        return Draft.of(part.branch)
    if part.branch != part.base:
        return _settled(part)
    if draft := _by_rules(part, {"imports": only_imports}):
        return draft
    return Draft.by_rule(part, "nearby", part.fix) if fits(part, part.fix) else None


def _within_statement(region: Region) -> Draft | None:
    """A docstring, or a list with an entry on each line, merges as text does."""
    versions = (region.base, region.branch, region.fix)
    if not region.sides.code or any(len(lines) != 1 for lines in versions):
        return None
    base, branch, fix = (split_lines(lines[0]) for lines in versions)
    is_string = all(lines[0].lstrip().lstrip("r").startswith(('"""', "'''")) for lines in versions)
    entries = set(base) ^ set(fix) | set(base) ^ set(branch)
    is_list = all(line.partition("  #")[0].rstrip().endswith(",") or line.lstrip().startswith("#") for line in entries)
    draft = merge(replace(region.sides, base=base, branch=branch, fix=fix, code=False))
    if draft.left or not (is_string or is_list or not draft.adaptations):
        return None
    if not is_string and any(each.rule in ("pin", "replaced") for each in draft.adaptations):
        return None
    return draft


def _parts(
    region: Region, differ: Callable[[Lines, Lines], list[Edit]], clash: Callable[[range, range], bool]
) -> list[Region]:
    on_branch, by_fix = differ(region.base, region.branch), differ(region.base, region.fix)
    return [region.part(*ranges) for ranges in align(len(region.base), on_branch, by_fix, clash)]


def _joined(parts: Iterable[Draft | None]) -> Draft | None:
    draft = Draft()
    for part in parts:
        if part is None:
            return None
        draft.append(part)
    return draft
