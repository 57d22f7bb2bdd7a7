"""Turning an "Unreleased" heading into a release's, and opening the next one. Text in, text out."""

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


def release(document: Document, file: File, values: Values) -> Document:
    """The changelog as the release commit has it. It is unchanged if the release's section is finished already."""
    version = templates.fill("{version}", values)
    found = sections.read(document, file.unreleased)
    template = file.released or earlier.heading(earlier.heading_samples(document, found, {}))
    section = closed_by(document, found, version, template)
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
    above = _block(next_template(file, version), values)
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
    block = _block(file.reopen, released)
    planned = _planned(block, document)
    if planned is not None and next_version is not None and Version(next_version).base_version != version:
        upcoming = Version(next_version).base_version
        block = markup.refit([_with_version(line, planned, upcoming) for line in block])
        planned = upcoming
    for other in found[: found.index(section)]:
        if not _is_later_series(other, planned):
            return document
    lines = [*document.lines[: section.start], *block, *document.lines[section.start :]]
    return document.with_lines(_with_links(lines, file.reopen_links, released))


def closed_by(document: Document, found: Sequence[Section], version: str, template: str | None) -> Section | None:
    """The section that a release of `version` has to finish: an open one, or its own if that lacks the usual date."""
    named = sections.naming(found, version)
    if named is None or named.is_open:
        return sections.open_for(found, version)
    is_dated = any(placeholder.name == "date" for placeholder in templates.placeholders(template or ""))
    heading = "\n".join(named.heading(document))
    if is_dated and not any(map(str.isdigit, wording.VERSION.sub("", document.lines[named.title.line]))):
        return None if wording.has_date(heading) else named
    return None


def next_template(file: File, version: str) -> str:
    if file.next_after_minor is not None and Version(version).micro == 0:
        return file.next_after_minor
    return file.next


def usual_links(document: Document, found: Sequence[Section]) -> str:
    """The template for the new link definitions, going by the earlier ones alone."""
    usual = earlier.usual(earlier.link_samples(document, found, {}))
    links = [usual.template] if usual else []
    index = earlier.unreleased_link(document.lines)
    compared = wording.VERSION.findall(document.lines[index]) if index is not None else []
    if index is None or not compared:
        return "\n".join(links)
    before, _, after = templates.escape(document.lines[index]).rpartition(compared[-1])
    if "HEAD" in after and not any("{previous}" in link for link in links) and len(found) <= 2:
        prefix = before.rpartition("/")[2]
        address = before.partition(":")[2]
        label = "[{version}]" if before.startswith("[") else ".. _{version}"
        links = [f"{label}:{address}{{previous}}{after.replace('HEAD', prefix + '{version}')}"]
    return "\n".join([f"{before}{{version}}{after}", *links])


def _heading(document: Document, section: Section, template: str, values: Values) -> list[str]:
    """The new heading. A title that stays as it is keeps its underline."""
    if section.version == Version(values.version or ""):
        values = replace(values, version=section.spelling)
    new = markup.refit(templates.fill(template, values).strip("\n").split("\n"))
    old = document.lines[section.title.start : section.title.end]
    for start in range(len(new)):
        if markup.shorten_rules(new[start : start + len(old)]) == markup.shorten_rules(old):
            new[start : start + len(old)] = old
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


def _block(template: str, values: Values) -> list[str]:
    """The lines to put above a heading, with at least one blank line after them."""
    if not template.strip():
        return []
    lines = templates.fill(template, values).lstrip("\n").removesuffix("\n").split("\n")
    if lines[-1].strip():
        lines.append("")
    return markup.refit(lines)


def _planned(block: Sequence[str], document: Document) -> str | None:
    """The version that a new open section names."""
    opened = sections.read(Document(document.path, "\n".join(block).encode()))
    return opened[-1].spelling if opened else None


def _with_version(line: str, planned: str, upcoming: str) -> str:
    numbers = wording.VERSION.match(Version(planned).base_version)
    old = planned if numbers is None or numbers[0] not in planned else numbers[0]
    for dot in ".-_":
        line = line.replace(old.replace(".", dot), upcoming.replace(".", dot))
    return line


def _is_later_series(section: Section, planned: str | None) -> bool:
    """Whether this section is for a release after the planned one, and so leaves room for it."""
    if planned is None or section.version is None:
        return False
    return section.version.release[:2] > Version(planned).release[:2]


def _with_links(lines: list[str], template: str, values: Values) -> list[str]:
    """The definitions replace `[Unreleased]: ...`. Without that one, they go beside the newest release's."""
    if not template:
        return lines
    new = templates.fill(template, values).splitlines()
    defined = earlier.version_links(lines)
    repeated = [index for index, version in earlier.version_links(new).items() if version in defined.values()]
    new = [line for index, line in enumerate(new) if index not in repeated]
    index = earlier.unreleased_link(lines)
    if index is not None:
        return [*lines[:index], *new, *lines[index + 1 :]]
    if not defined:
        return [*markup.trimmed(lines), "", *new, ""]
    newest = max(defined, key=defined.__getitem__)
    is_ascending = len(defined) > 1 and newest == max(defined)
    index = newest + 1 if is_ascending else min(defined)
    return [*lines[:index], *new, *lines[index:]]


def _require_finished(document: Document, file: File, version: str) -> None:
    section = sections.naming(sections.read(document, file.unreleased), version)
    if section is None or (section.is_open and not Version(version).is_devrelease):
        raise ReleaseError(
            f"The new heading in {document.path} would not read as the release of {version}. "
            "Set `released` for that file under [[changelog.files]] to a heading that holds {version}."
        )
