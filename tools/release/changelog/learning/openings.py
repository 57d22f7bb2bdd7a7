"""How a project opens the next section: in the release commit, or in one that follows it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from ... import templates
from ...git import paths
from ...git.repo import Repo
from ...history import generalizing
from ...history.generalizing import Sample
from ...templates import Values
from .. import documents, earlier, markup, sections, wording
from ..documents import Document
from ..sections import Section
from . import past_edits
from .past_edits import PastEdit

_MAX_COMMITS_AFTER = 6
_NO_ENTRIES_YET = re.compile(
    r"(?i)\W*(?:(?:nothing|no|none)\b[\w ]{0,40}\b(?:yet|changes?)|none|nothing|n/a|tb[ad])\W*"
)


@dataclass(frozen=True)
class Opening:
    """The open sections that one commit put above a release's."""

    edit: PastEdit
    before: Document
    after: Document
    opened: tuple[Section, ...]
    end: int

    @property
    def entries(self) -> list[str]:
        lines = [line for section in self.opened for line in self.after.lines[section.body : self._end_of(section)]]
        return past_edits.entry_lines(lines, self.after.is_markdown)

    def _end_of(self, section: Section) -> int:
        return next((other.start for other in self.opened if other.start > section.start), self.end)


def in_release(edit: PastEdit, unreleased: str | None) -> Opening:
    closed = edit.open_section(unreleased)
    were_above = past_edits.open_above(sections.read(edit.before, unreleased), closed) if closed else []
    opened = edit.above(unreleased)[len(were_above) :]
    return Opening(edit, edit.before, edit.after, tuple(opened), edit.section.start)


def after_release(repo: Repo, edit: PastEdit, tips: Sequence[str], unreleased: str | None) -> Opening | None:
    """The first commit after the tag that opened a section above the release's."""
    path = edit.after.path
    for commit in paths.changed_after(repo, edit.release.tagged.sha, tips, path)[:_MAX_COMMITS_AFTER]:
        before = documents.read(repo, f"{commit}^", path)
        after = documents.read(repo, commit, path)
        if before is None or after is None:
            return None
        old, new = sections.read(before, unreleased), sections.read(after, unreleased)
        old_section, new_section = sections.naming(old, edit.version), sections.naming(new, edit.version)
        if old_section is None or new_section is None:
            continue
        opened = past_edits.open_above(new, new_section)[len(past_edits.open_above(old, old_section)) :]
        if opened:
            return Opening(edit, before, after, tuple(opened), new_section.start)
    return None


def is_bare(opening: Opening, others: Sequence[Opening]) -> bool:
    """Whether it came with no entries. A contributor who needs a heading for an entry adds both."""
    return not _written_by_hand(opening, others)


def usual_template(openings: Sequence[Opening]) -> str:
    """The template of the two newest if they agree, and else of the most."""
    written = [_template(opening, openings) for opening in openings]
    found = [each for each in written if written.count(each) > 1 or not earlier.has_fixed_version(each)]
    if not found:
        return ""
    if len(found) > 1 and found[0] == found[1]:
        return found[0]
    opened = [template for template in found if template]
    others = len(found) - len(opened)
    if len(opened) < others or (len(opened) == others and not found[0]):
        return ""
    return Counter(opened).most_common(1)[0][0]


def links_sample(before: Document, after: Document, values: Values) -> Sample:
    """The link definitions that a commit wrote. That of `[Unreleased]` is among them even if it did not change."""
    added = past_edits.added_links(before, after)
    index = earlier.unreleased_link(after.lines)
    unreleased = [after.lines[index]] if added and index is not None else []
    own = [added[line] for line, version in earlier.version_links(added).items() if version == _version(values)]
    return Sample("\n".join([*unreleased, *own]), values)


def _written_by_hand(opening: Opening, others: Sequence[Opening]) -> set[str]:
    """A placeholder comes back with each opening. So may `- Update translations.`, but that is then released."""
    elsewhere = {line for other in others if other.after != opening.after for line in other.entries}
    for other in others:
        released = other.edit.section.entries(other.edit.after)
        elsewhere -= {line.rstrip() for line in released if markup.BULLET.match(line)}
    return {line for line in opening.entries if line not in elsewhere and not _NO_ENTRIES_YET.fullmatch(line)}


def _template(opening: Opening, others: Sequence[Opening]) -> str:
    if not opening.opened:
        return ""
    by_hand = _written_by_hand(opening, others)
    lines: list[str] = []
    is_after_entry = False
    for line in markup.shorten_rules(opening.after.lines[opening.opened[0].start : opening.end]):
        if line in by_hand:
            is_after_entry = True
        elif line or not is_after_entry or lines[-1]:
            lines.append(line)
            is_after_entry = False
    values = replace(opening.edit.values, date=None)
    candidates = generalizing.candidates(Sample("\n".join(lines) + "\n", values))
    if not candidates:
        return ""
    template = candidates[0]
    for section in opening.opened:
        if section.spelling:
            template = _with_next_version(template, wording.numbers(section.spelling), _version(values))
    return wording.without_dates(template)


def _with_next_version(template: str, planned: str, released: Version) -> str:
    """`1.2.4` after 1.2.3 becomes `{major}.{minor}.{patch+1}`."""
    following = Version(planned)
    if following.release[:2] == released.release[:2]:
        parts = ["{major}", "{minor}", "{patch+1}"]
    elif following.major == released.major + 1 and released.major < 2000 and following.minor == 0:
        parts = ["{major+1}", "0", "0"]
    else:
        parts = ["{major}", "{minor+1}", "0"]
    parts = parts[: len(following.release)]
    for dot in ".-_":
        spelled = re.escape(templates.escape(planned).replace(".", dot))
        template = re.sub(rf"(?<!\d){spelled}(?!\d)", dot.join(parts), template)
    return template


def _version(values: Values) -> Version:
    return Version(values.version or "")
