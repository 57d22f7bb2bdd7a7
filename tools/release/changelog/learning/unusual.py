"""An open section's heading in a project's own words, such as `Latest Changes`: found by where the entries were."""

from collections.abc import Sequence
from dataclasses import replace

from ...history.generalizing import Sample
from .. import earlier, markup, sections, wording
from . import past_edits
from .past_edits import PastEdit

_MAX_STATUS_LENGTH = 100


def open_heading(edits: Sequence[PastEdit]) -> str | None:
    """The template for what stood above the entries before they were released."""
    samples = [sample for edit in edits if (sample := _sample(edit))]
    usual = earlier.usual(samples)
    if usual is None:
        return None
    for edit in edits:
        declared = sections.naming(sections.read(edit.after, usual.template), edit.version)
        if declared is None or declared.is_open:
            return None
    return usual.template


def _sample(edit: PastEdit) -> Sample | None:
    lines = edit.before.lines
    released = edit.section.entries(edit.after)
    first_entry = _first_entry(edit)
    if first_entry is None:
        return None
    subtitles = set(released)
    above = [title for title in markup.titles(lines, edit.before.is_markdown) if title.end <= first_entry]
    outer = [title for title in above if lines[title.line] not in subtitles and title.level <= edit.section.title.level]
    if outer and edit.section.title.level != sections.INNERMOST:
        start, end = outer[-1].start, outer[-1].end
    else:
        written = [index for index in range(first_entry) if lines[index].strip() and lines[index] not in subtitles]
        if not written or markup.RULE.fullmatch(lines[written[-1]]) or markup.BULLET.match(lines[written[-1]]):
            return None
        start, end = written[-1], written[-1] + 1

    below = markup.next_text(lines, end)
    if below < first_entry and _is_replaced_status(lines[below], edit):
        end = below + 1
    text = "\n".join(markup.shorten_rules(lines[start:end]))
    return Sample(text, replace(edit.values, version=wording.version_in(text) or edit.version, date=None))


def _first_entry(edit: PastEdit) -> int | None:
    """Where the release's entries were before it, if they were above every earlier release."""
    released = set(past_edits.entry_lines(edit.section.entries(edit.after), edit.after.is_markdown))
    still_there = {section.version for section in sections.read(edit.after)} - {edit.section.version}
    earlier_starts = [
        section.start
        for section in sections.read(edit.before)
        if not section.is_open and section.version in still_there
    ]
    if _renames_release(edit):
        return None
    top = edit.before.lines[: min(earlier_starts, default=None)]
    return next((index for index, line in enumerate(top) if line.rstrip() in released), None)


def _renames_release(edit: PastEdit) -> bool:
    """Whether the previous release's title is gone, as when `Installing 1.1` becomes `Installing 1.2`."""
    if edit.release.previous is None:
        return False
    previous = str(edit.release.previous.version)
    had_title = sections.naming(sections.read(edit.before), previous) is not None
    return had_title and sections.naming(sections.read(edit.after), previous) is None


def _is_replaced_status(line: str, edit: PastEdit) -> bool:
    is_plain = not markup.BULLET.match(line) and not line.startswith(("#", "<!--"))
    return is_plain and len(line) <= _MAX_STATUS_LENGTH and line not in edit.after.lines
