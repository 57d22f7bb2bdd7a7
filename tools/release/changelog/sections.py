"""A changelog's sections: one for each release, and those that are still open.

A section's heading is more than its title. It takes in a label above, and a status line below, such as
`Released 2025-08-19` or `Release date: TBA`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import zip_longest

from packaging.version import Version

from .. import templates
from . import markup, wording
from .documents import Document
from .markup import Title

INNERMOST = 99
"""The level of a line that serves as a title without being marked up as one."""
_MAX_LINE = 300
_MAX_TITLE_WORDS = 5
_VERSION_FIELD = re.compile(r"\s+:version:\s")
_BARE_TITLE = re.compile(r"(?i)[*_\[]{0,2}(?:(?:version|release) )?(?:v?\d+\.\d|unreleased)")


@dataclass(frozen=True)
class Section:
    """The lines from `start` to `body` are its heading, and those from there to `end` its entries."""

    start: int
    title: Title
    body: int
    end: int
    spelling: str | None
    """The version that it names, as written."""
    is_open: bool

    @property
    def version(self) -> Version | None:
        return wording.parse(self.spelling) if self.spelling else None

    def heading(self, document: Document) -> tuple[str, ...]:
        return document.lines[self.start : self.body]

    def entries(self, document: Document) -> tuple[str, ...]:
        return document.lines[self.body : self.end]


@lru_cache(maxsize=64)
def read(document: Document, unreleased: str | None = None) -> tuple[Section, ...]:
    """From the top down. `unreleased` is the template of an open section's heading, if its wording is unusual."""
    lines = document.lines
    titles = markup.titles(lines, document.is_markdown)
    candidates = {title.line: title for title in (*_bare_titles(document, titles), *titles)}
    title_starts = {title.start for title in titles}
    declared = _declared(document, unreleased, candidates) if unreleased else {}

    found: list[Section] = []
    for line in sorted({*candidates, *declared}):
        if found and line < found[-1].body:
            continue
        section = declared.get(line) or _section(lines, candidates[line], titles, title_starts)
        if section is None:
            continue
        if line in declared or not found or not _is_subsection(lines, section, found[-1]):
            found.append(section)
    ended = _with_ends(lines, found)
    return tuple(section for section, below in zip_longest(ended, ended[1:]) if not _is_series_of(section, below))


def whole(document: Document, version: str) -> Section:
    """All of a file that belongs to one release, and has no title that says so."""
    return Section(0, Title(0, 0, 0, INNERMOST), 0, len(document.lines), version, is_open=False)


def naming(sections: Sequence[Section], version: str) -> Section | None:
    """The section for this version. `2.0` stands for 2.0.0, unless another section spells that out."""
    wanted = wording.parse(version)
    equal = [section for section in sections if wanted is not None and section.version == wanted]
    return max(equal, key=lambda section: len(section.spelling or ""), default=None)


def open_for(sections: Sequence[Section], version: str) -> Section | None:
    """The open section that a release of `version` closes. One left open below a finished release is not it."""
    named = naming(sections, version)
    if named is not None:
        return named if named.is_open else None
    at_top = []
    for section in sections:
        if not section.is_open:
            break
        at_top.append(section)
    wanted = Version(version)
    for section in at_top:
        if section.version is not None and section.version.release[:2] == wanted.release[:2]:
            return section
    return at_top[0] if at_top else None


def previous(sections: Sequence[Section], section: Section, version: str) -> str | None:
    """The release that the changelog lists before `version`, whose section this is."""
    wanted = Version(version)
    for other in sections:
        if other.start > section.start and not other.is_open and other.version and other.version < wanted:
            return other.spelling
    return None


def _is_series_of(section: Section, below: Section | None) -> bool:
    """Whether a title such as `The 2.0 series` stands over the sections of that series, and is not a release's."""
    if below is None or section.version is None or section.title.level >= below.title.level:
        return False
    return below.version is None or below.version.release[:2] == section.version.release


def _bare_titles(document: Document, titles: Sequence[Title]) -> list[Title]:
    """Lines such as `**4.4.0**`, in a changelog that gives its releases no real headings."""
    lines = document.lines
    hidden = markup.hidden_lines(lines, document.is_markdown)
    real = [title.line for title in titles if wording.version_in(lines[title.line])]
    # A single one may be the page's own title.
    end = real[0] if len(real) > 1 else len(lines)
    found = []
    for index, line in enumerate(lines[:end]):
        above = lines[index - 1].strip() if index else ""
        if index in hidden or len(line) > _MAX_LINE or markup.LINK_DEFINITION.match(line):
            continue
        if _VERSION_FIELD.match(line) and above.endswith("::"):
            found.append(Title(index, index - 1, index + 1, INNERMOST))
        elif not above and _BARE_TITLE.match(line) and not wording.other_words(line):
            found.append(Title(index, index, index + 1, INNERMOST))
    return found


def _declared(document: Document, template: str, titles: dict[int, Title]) -> dict[int, Section]:
    """By their title's line, the sections whose heading is `template`, blank lines and underlines' lengths aside."""
    lines = markup.shorten_rules(document.lines)
    hidden = markup.hidden_lines(lines, document.is_markdown)
    patterns = [templates.pattern(line) for line in markup.shorten_rules(template.splitlines()) if line]
    written = [index for index, line in enumerate(lines) if line and index not in hidden]
    found = {}
    for first in range(len(written) - len(patterns) + 1 if patterns else 0):
        block = written[first : first + len(patterns)]
        if all(pattern.fullmatch(lines[index]) for pattern, index in zip(patterns, block, strict=True)):
            bare = Title(block[0], block[0], block[0] + 1, INNERMOST)
            title = next((titles[index] for index in block if index in titles), bare)
            spelling = wording.version_in(lines[title.line])
            body = max(block[-1] + 1, title.end)
            found[title.line] = Section(min(block[0], title.start), title, body, body, spelling, is_open=True)
    return found


def _section(lines: Sequence[str], title: Title, titles: Sequence[Title], title_starts: set[int]) -> Section | None:
    """The section that this title starts, if it is a release's."""
    text = lines[title.line]
    if len(text) > _MAX_LINE:
        return None
    spelling = wording.version_in(text)
    is_open = wording.says_unreleased(text) or wording.looks_ahead(text)
    if spelling is None and (not is_open or len(wording.other_words(text)) > 1):
        return None
    if spelling is not None:
        if len(wording.other_words(text.partition(spelling)[0])) > _MAX_TITLE_WORDS:
            return None
        is_open = is_open or Version(spelling).is_devrelease

    body = title.end
    below = markup.next_text(lines, body)
    if below < len(lines) and below not in title_starts and _is_status(lines, below, title):
        body = below + 1
        is_open = is_open or wording.says_unreleased(lines[below]) or wording.looks_ahead(lines[below])
    return Section(_label_above(lines, title.start), title, body, _end(lines, title, body, titles), spelling, is_open)


def _end(lines: Sequence[str], title: Title, body: int, titles: Sequence[Title]) -> int:
    """The next title of this level, unless one comes first in the section: then its subtitles have that level too."""
    if title.level == INNERMOST:
        return len(lines)
    first_text = markup.next_text(lines, body)
    level = title.level
    for other in titles:
        if other.start == first_text and other.level == title.level and not wording.version_in(lines[other.line]):
            level -= 1
        if other.start >= body and other.level <= level:
            return other.start
    return len(lines)


def _is_status(lines: Sequence[str], index: int, title: Title) -> bool:
    line = lines[index]
    if len(line) > _MAX_LINE or markup.BULLET.match(line) or markup.LABEL.fullmatch(line):
        return False
    if markup.LINK_DEFINITION.match(line) or line.startswith("<!--"):
        return False
    is_indented_block = line[0].isspace() and index > title.end
    is_next_title = title.level == INNERMOST and wording.version_in(line) is not None
    return not is_indented_block and not is_next_title and wording.is_status(line)


def _label_above(lines: Sequence[str], start: int) -> int:
    """Where a heading starts, with a label such as `.. _v1-2:`. One without a number belongs to no release."""
    above = start - 1
    while above >= 0 and not lines[above].strip():
        above -= 1
    if above < 0 or not markup.LABEL.fullmatch(lines[above]):
        return start
    names_release = re.search(r"\d|VERSION", lines[above]) or wording.says_unreleased(lines[above])
    return above if names_release else start


def _is_subsection(lines: Sequence[str], section: Section, outer: Section) -> bool:
    """Whether this is a title such as `Dropped Python 3.8` among the entries of `outer`."""
    if section.title.line >= outer.end or INNERMOST in (section.title.level, outer.title.level):
        return False
    if section.version is None:
        return not wording.says_unreleased(lines[section.title.line]) or bool(_words(lines, section))
    if outer.version is not None and section.version.release[:2] == outer.version.release[:2]:
        return section.version == outer.version and len(section.spelling or "") <= len(outer.spelling or "")
    words = _words(lines, section)
    return bool(words) and words != _words(lines, outer)


def _words(lines: Sequence[str], section: Section) -> list[str]:
    return wording.other_words(lines[section.title.line])


def _with_ends(lines: Sequence[str], sections: Sequence[Section]) -> tuple[Section, ...]:
    """No section runs into the next, or into the link definitions at the bottom."""
    bottom = len(lines)
    while bottom and (not lines[bottom - 1].strip() or markup.LINK_DEFINITION.match(lines[bottom - 1])):
        bottom -= 1
    limits = [*(section.start for section in sections[1:]), bottom]
    ended = []
    for section, limit in zip(sections, limits, strict=False):
        is_declared = section.end == section.body
        end = limit if is_declared else min(section.end, limit)
        ended.append(replace(section, end=max(end, section.body)))
    return tuple(ended)
