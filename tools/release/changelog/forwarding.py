"""Carrying a release's sections from its branch into the trunk's changelog.

A merge by lines goes wrong even when it is clean: the branch turned "Unreleased" into the release's heading, and so
the trunk's own unreleased entries end up below that heading.
"""

import re
from collections.abc import Sequence

from . import markup, sections
from .documents import Document
from .sections import Section

_BULLET = re.compile(r"[-*+] ")


def merged(*, base: Document, trunk: Document, release: Document, by_lines: Document, version: str) -> Document | None:
    """The changelog after the merge: `by_lines` if that is right. None if something of the release would be lost."""
    ours = sections.naming(sections.read(release), version)
    found = sections.naming(sections.read(by_lines), version)
    result: Document | None = by_lines
    if ours and (found is None or _text(found, by_lines) != _text(ours, release)):
        result = _by_sections(_with_corrections(base, trunk, release), release)
    if result is None:
        return None
    still_open = {line for one in sections.read(release) if one.is_open for line in _text(one, release)}
    lost = set(release.lines) - set(base.lines) - set(result.lines) - still_open
    return None if any("unreleased" not in line.lower() for line in lost) else result


def _with_corrections(base: Document, trunk: Document, release: Document) -> Document:
    """The trunk's changelog, with the branch's edits to each earlier section that the trunk has left as it was."""
    in_base, in_release = _finished(base), _finished(release)
    lines = list(trunk.lines)
    for spelling, section in reversed(_finished(trunk).items()):
        original, corrected = in_base.get(spelling), in_release.get(spelling)
        if original and corrected and _text(section, trunk) == _text(original, base) != _text(corrected, release):
            lines[section.start : section.end] = release.lines[corrected.start : corrected.end]
    return trunk.with_lines(lines)


def _finished(document: Document) -> dict[str, Section]:
    """In the document's order. Of two sections for one version, the first."""
    found: dict[str, Section] = {}
    for section in sections.read(document):
        if section.spelling and not section.is_open:
            found.setdefault(section.spelling, section)
    return found


def _by_sections(trunk: Document, release: Document) -> Document | None:
    """The trunk's changelog, with each finished section of the release's that it lacks."""
    for section in reversed(sections.read(release)):
        if section.is_open or section.spelling is None:
            continue
        known = sections.naming(sections.read(trunk), section.spelling)
        if known is not None and not known.is_open:
            continue
        place = _place(trunk, section, known)
        lines = release.lines[section.start : section.end]
        if place is None or (known and not set(known.entries(trunk)) <= {*lines, ""}):
            return None
        above = _without_entries(trunk.lines[: place.start], section.entries(release), sections.read(trunk))
        trunk = trunk.with_lines([*above, *lines, *trunk.lines[place.stop :]])
        trunk = _with_link(trunk, release, section.spelling)
    return trunk


def _place(trunk: Document, section: Section, planned: Section | None) -> range | None:
    """The lines that the section replaces: those that the trunk had open for it, or none above the release before."""
    if planned is not None:
        return range(planned.start, planned.end)
    for other in sections.read(trunk):
        if not other.is_open and other.version and section.version and other.version < section.version:
            return range(other.start, other.start)
    return None


def _without_entries(lines: Sequence[str], released: Sequence[str], found: Sequence[Section]) -> list[str]:
    """An entry that has been released is no longer one of the trunk's unreleased ones."""
    gone = {tuple(released[index] for index in entry) for entry in _bullets(released, range(len(released)))}
    dropped = set()
    for section in found:
        if section.is_open and section.end <= len(lines):
            for entry in _bullets(lines, range(section.body, section.end)):
                if tuple(lines[index] for index in entry) in gone:
                    dropped.update(entry)
    return [line for index, line in enumerate(lines) if index not in dropped]


def _bullets(lines: Sequence[str], within: range) -> list[list[int]]:
    """The lines of each item of a list: its bullet, and the indented ones that belong to it."""
    entries: list[list[int]] = []
    is_inside = False
    for index in within:
        if _BULLET.match(lines[index]):
            entries.append([index])
            is_inside = True
        elif is_inside and lines[index][:1].isspace():
            entries[-1].append(index)
        elif lines[index]:
            is_inside = False
    return entries


def _with_link(trunk: Document, release: Document, spelling: str) -> Document:
    """Add the definition of a heading such as `[1.2.1]`, above those of the other releases."""
    link = next((line for line in release.lines if line.startswith(f"[{spelling}]:")), None)
    if link is None or link in trunk.lines:
        return trunk
    lines = list(trunk.lines)
    others = (index for index, line in enumerate(lines) if markup.LINK_DEFINITION.match(line) and line[1].isdigit())
    lines.insert(next(others, len(lines) - 1), link)
    return trunk.with_lines(lines)


def _text(section: Section, document: Document) -> list[str]:
    return [line for line in document.lines[section.start : section.end] if line.strip()]
