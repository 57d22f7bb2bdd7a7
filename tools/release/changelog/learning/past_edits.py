"""What each past release did to one changelog: the file before and after the commit that finished its section."""

import enum
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ... import templates
from ...errors import ReleaseError
from ...git import paths
from ...git.repo import Repo
from ...history.past_releases import PastRelease
from ...templates import Values
from .. import documents, earlier, headings, markup, sections, wording
from ..documents import Document
from ..options import File
from ..sections import Section

_MAX_COMMITS_BACK = 8


class Outcome(enum.Enum):
    CLOSED = "An open section became the release's."
    WRITTEN = "The section was written from nothing."
    LEFT_OPEN = "The release was tagged with its section still open."
    ABSENT = "The changelog has nothing for the release."


@dataclass(frozen=True)
class PastEdit:
    """The commit that finished a release's section, which need not be the release commit."""

    release: PastRelease
    values: Values
    """As the section has them."""
    before: Document
    after: Document
    section: Section
    """In `after`."""

    @property
    def version(self) -> str:
        return self.values.version or ""

    def open_section(self, unreleased: str | None) -> Section | None:
        """The section of `before` that the release would have had to finish."""
        template = "{version}" if headings.lacks_date(self.after, self.section) else "{version} {date}"
        return headings.closed_by(self.before, sections.read(self.before, unreleased), self.values, template)

    def outcome(self, unreleased: str | None) -> Outcome:
        opened = self.open_section(unreleased)
        if opened is None:
            return Outcome.WRITTEN
        waiting = set(entry_lines(opened.entries(self.before), self.before.is_markdown))
        released = set(entry_lines(self.section.entries(self.after), self.after.is_markdown))
        stays = opened.heading(self.before) in [other.heading(self.after) for other in self.above(unreleased)]
        if stays and released and not released & waiting:
            return Outcome.WRITTEN
        return Outcome.CLOSED

    def above(self, unreleased: str | None) -> list[Section]:
        """The open sections right above the release's."""
        return open_above(sections.read(self.after, unreleased), self.section)

    def is_reproduced(self, file: File) -> bool:
        """Whether these settings write the same heading and links, and no line that the maintainers did not."""
        try:
            ours = headings.release(self.before, file, self.values)
        except ReleaseError:
            return False
        if ours == self.before:
            return False
        section = sections.naming(sections.read(ours, file.unreleased), self.version)
        if section is None or _counted(section.heading(ours)) != _counted(self.section.heading(self.after)):
            return False
        invented = _counted(ours.lines) - _counted(self.before.lines) - _counted(self.after.lines)
        return not invented and set(added_links(self.before, self.after)) <= set(ours.lines)


def read(repo: Repo, path: str, release: PastRelease, values: Values) -> PastEdit | Outcome | None:
    """None if the release has no such file. `path` is a template."""
    version = values.version
    tagged = documents.read(repo, release.tagged.sha, templates.fill(path, values)) if version else None
    if tagged is None or version is None:
        return None
    if _finished(tagged, version) is None:
        is_open = sections.open_for(sections.read(tagged), version) is not None
        return Outcome.LEFT_OPEN if is_open else Outcome.ABSENT
    after = tagged
    exclude = [release.previous.commit] if release.previous else []
    for commit in paths.changed_before(repo, release.tagged.sha, exclude, tagged.path, _MAX_COMMITS_BACK):
        before = documents.read(repo, f"{commit}^", tagged.path) or Document(tagged.path, b"")
        edit = between(release, values, before, after)
        if edit is not None:
            return edit
        after = before
    return between(release, values, Document(tagged.path, b""), tagged)


def between(release: PastRelease, values: Values, before: Document, after: Document) -> PastEdit | None:
    """None unless the release's section is finished in `after` and was not in `before`."""
    version = values.version or ""
    old, new = _finished(before, version), _finished(after, version)
    if new is None:
        return None
    if old is not None and not (headings.lacks_date(before, old) and old.heading(before) != new.heading(after)):
        return None
    return PastEdit(release, earlier.as_written(after, sections.read(after), new, values), before, after, new)


def open_above(found: Sequence[Section], section: Section) -> list[Section]:
    above: list[Section] = []
    for other in found:
        if other.start >= section.start:
            break
        above = [*above, other] if other.is_open else []
    return above


def entry_lines(lines: Sequence[str], is_markdown: bool) -> list[str]:
    """The lines that say something, which titles and comments do not."""
    skipped = markup.comment_lines(lines, is_markdown)
    for title in markup.titles(lines, is_markdown):
        skipped.update(range(title.start, title.end))
    return [line.rstrip() for index, line in enumerate(lines) if index not in skipped and re.search(r"\w", line)]


def added_links(before: Document, after: Document) -> list[str]:
    """The new definitions of `[Unreleased]` and of releases."""
    indexes = [earlier.unreleased_link(after.lines), *earlier.version_links(after.lines)]
    old = set(before.lines)
    return [after.lines[index] for index in indexes if index is not None and after.lines[index] not in old]


def _finished(document: Document, version: str) -> Section | None:
    if wording.parse(version) is None:
        return None
    section = sections.naming(sections.read(document), version)
    return None if section is None or section.is_open else section


def _counted(lines: Sequence[str]) -> Counter[str]:
    return Counter(line for line in markup.shorten_rules(lines) if line)
