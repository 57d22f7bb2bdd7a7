"""Turning an "Unreleased" heading into a release's, and opening the next one. Text in, text out."""

import re
from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from .. import templates
from ..errors import ReleaseError
from ..templates import Values
from . import earlier, markup, sections, tidying, wording
from .documents import Document
from .options import File
from .sections import Section

_COMPARISON = re.compile(rf"(.*?:)(\s*http\S*/)([^/\d]*){wording.VERSION.pattern}(\.{{2,3}})(\S+)\s*")


def release(document: Document, file: File, values: Values) -> Document:
    """The changelog as the release commit has it. It is unchanged if the release's section is finished already."""
    version = templates.fill("{version}", values)
    found = sections.read(document, file.unreleased)
    template = file.released or earlier.heading(earlier.heading_samples(document, found, {}))
    section = closed_by(document, found, values, template)
    if section is None:
        if file.required and sections.naming(found, version) is None:
            raise ReleaseError(
                f'{document.path} has neither an "Unreleased" heading nor a section for {version}. Commit one of them, '
                "or set `required = false` for that file under [[changelog.files]]."
            )
        return document

    values = replace(values, previous=sections.previous(found, section, version) or values.previous)
    heading = _heading(document, section, template or _first_heading(document, section), values)
    entries = tidying.tidy(section.entries(document), file, document.is_markdown)
    above = _opening(document, next_template(file, version), values, None)
    lines = [*document.lines[: section.start], *above, *heading, *entries, *document.lines[section.end :]]

    links = file.links if file.links is not None else usual_links(document, found)
    released = document.with_lines(_with_links(lines, links, values))
    _require_finished(released, file, version)
    return released


def reopen(document: Document, file: File, released: Values, next_version: str | None) -> Document:
    """The changelog with a new open section above the release's, unless it has one there."""
    version = templates.fill("{version}", released)
    found = sections.read(document, file.unreleased)
    section = sections.naming(found, version)
    if not file.reopen or section is None or section.is_open:
        return document
    block = _opening(document, file.reopen, released, next_version)
    planned = _planned(block, document)
    for other in found[: found.index(section)]:
        if not _is_later_series(other, planned):
            return document
    lines = [*document.lines[: section.start], *block, *document.lines[section.start :]]
    return document.with_lines(_with_links(lines, file.reopen_links, released))


def closed_by(document: Document, found: Sequence[Section], values: Values, template: str | None) -> Section | None:
    """The section that a release has to finish: an open one, or a new one that lacks the date of the others."""
    version = templates.fill("{version}", values)
    section = sections.open_for(found, version)
    is_dated = any(placeholder.name == "date" for placeholder in templates.placeholders(template or ""))
    if section is not None or not is_dated or not found:
        return section
    section = sections.naming(found, version)
    if section is None:
        newest = found[0].version
        if newest is None or values.previous is None or newest <= Version(values.previous):
            return None
        section = found[0]
    return section if lacks_date(document, section) else None


def lacks_date(document: Document, section: Section) -> bool:
    heading = "\n".join(section.heading(document))
    return not wording.has_date(heading) and not wording.has_year(heading)


def next_template(file: File, version: str) -> str:
    if file.next_after_minor is not None and Version(version).micro == 0:
        return file.next_after_minor
    return file.next


def usual_links(document: Document, found: Sequence[Section]) -> str:
    """The template for the new link definitions, going by those that the changelog has."""
    usual = earlier.usual(earlier.link_samples(document, found))
    own = [usual.template] if usual and not earlier.is_stale(usual) else []
    index = earlier.unreleased_link(document.lines)
    if index is None:
        return "\n".join(own)
    line = templates.escape(document.lines[index])
    comparison = _COMPARISON.fullmatch(line)
    if comparison is None:
        return "\n".join([line, *own])
    label, address, prefix, dots, tip = comparison.groups()
    if usual is None or len(usual.samples) == 1:
        # A first release has nothing to be compared with, so its link is no guide.
        own_label = re.sub("(?i)unreleased", "{version}", label)
        own = [f"{own_label}{address}{prefix}{{previous}}{dots}{prefix}{{version}}"]
    return "\n".join([f"{label}{address}{prefix}{{version}}{dots}{tip}", *own])


def _heading(document: Document, section: Section, template: str, values: Values) -> list[str]:
    """The new heading. A title that stays as it is keeps its underline."""
    if section.version == Version(values.version or ""):
        values = replace(values, version=section.spelling)
    new = markup.refit(templates.fill(template, values).strip("\n").split("\n"))
    old = document.lines[section.title.start : section.title.end]
    for start in range(len(new)):
        if markup.shorten_rules(new[start : start + len(old)]) == markup.shorten_rules(old):
            new[start : start + len(old)] = old
    label = document.lines[section.start : section.title.start]
    if label and section.spelling and not markup.LABEL.fullmatch(new[0]):
        return [*(_with_version(line, section.spelling, values.version or "") for line in label), *new]
    return new


def _first_heading(document: Document, section: Section) -> str:
    """A template in the open heading's own markup, for a changelog with no earlier release to go by."""
    title = section.title
    line = document.lines[title.line]
    hashes = line[: len(line) - len(line.lstrip("# "))]
    text = "[{version}] - {date}" if "[" in line else "{version} ({date})"
    if line.startswith("**"):
        text = f"**{text}**"
    over = document.lines[title.start : title.line]
    under = document.lines[title.line + 1 : title.end]
    return "\n".join([*over, hashes + text, *under])


def _opening(document: Document, template: str, released: Values, next_version: str | None) -> list[str]:
    """The next open section, with a blank line after it. After 2.0rc1 it is for 2.0, whatever the template counts."""
    if not template.strip():
        return []
    lines = templates.fill(template, released).lstrip("\n").removesuffix("\n").split("\n")
    if lines[-1].strip():
        lines.append("")
    if next_version is None and Version(released.version or "").is_prerelease:
        next_version = released.version
    planned = _planned(lines, document)
    if planned is not None and next_version is not None:
        lines = [_with_version(line, planned, wording.numbers(next_version)) for line in lines]
    return markup.refit(lines)


def _planned(block: Sequence[str], document: Document) -> str | None:
    """The version that a new open section names."""
    opened = sections.read(Document(document.path, "\n".join(block).encode()))
    return opened[-1].spelling if opened else None


def _with_version(line: str, planned: str, upcoming: str) -> str:
    """A label may spell the version with hyphens or underscores, or with nothing between its numbers."""
    old = wording.numbers(planned)
    for dot in (".", "-", "_", "") if markup.LABEL.fullmatch(line) else (".",):
        if old.replace(".", dot) in line:
            return line.replace(old.replace(".", dot), upcoming.replace(".", dot))
    return line


def _is_later_series(section: Section, planned: str | None) -> bool:
    """Whether this section is for a release after the planned one, and so leaves room for it."""
    if planned is None or section.version is None:
        return False
    return section.version.release[:2] > Version(planned).release[:2]


def _with_links(lines: Sequence[str], template: str, values: Values) -> list[str]:
    """The definitions replace `[Unreleased]: ...`, and a release's own goes beside that of the one before it."""
    changed = list(lines)
    if not template:
        return changed
    new = templates.fill(template, values).splitlines()
    of_release = earlier.version_links(new)
    others = [line for index, line in enumerate(new) if index not in of_release]
    place = earlier.unreleased_link(changed)
    if place is not None:
        del changed[place]
    elif earlier.version_links(changed):
        place = _beside_newest_link(changed)
    else:
        changed = [*markup.trimmed(changed), "", ""]
        place = len(changed) - 1
    changed[place:place] = others

    defined = earlier.version_links(changed)
    place = _beside_newest_link(changed) if defined else place + len(others)
    changed[place:place] = [new[index] for index, version in of_release.items() if version not in defined.values()]
    return changed


def _beside_newest_link(lines: Sequence[str]) -> int:
    defined = earlier.version_links(lines)
    first, last = min(defined), max(defined)
    return last + 1 if defined[last] > defined[first] else first


def _require_finished(document: Document, file: File, version: str) -> None:
    section = sections.naming(sections.read(document, file.unreleased), version)
    if section is None or (section.is_open and not Version(version).is_devrelease):
        raise ReleaseError(
            f"The new heading in {document.path} would not read as the release of {version}. "
            "Set `released` for that file under [[changelog.files]] to a heading that holds {version}."
        )
