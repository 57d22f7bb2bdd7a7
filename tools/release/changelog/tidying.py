"""What a release takes out of its section: the scaffolding that was there for contributors to fill in."""

import re
from collections.abc import Sequence

from . import markup
from .options import File


def tidy(entries: Sequence[str], file: File, is_markdown: bool) -> list[str]:
    lines = _without(entries, _placeholders(entries, file, is_markdown))
    if file.drop_comments:
        lines = _without(lines, markup.comment_lines(lines, is_markdown))
    if file.drop_empty_sections:
        lines = _without(lines, empty_sections(lines, is_markdown))
    return lines


def empty_sections(lines: Sequence[str], is_markdown: bool) -> set[int]:
    """The lines of the subsections that have no entry. A bare `-` is not one, and nor is a comment."""
    titles = markup.titles(lines, is_markdown)
    scaffolding = _title_lines(titles) | markup.comment_lines(lines, is_markdown)
    found: set[int] = set()
    for title in titles:
        ends = (other.start for other in titles if other.start > title.start and other.level <= title.level)
        span = range(title.start, next(ends, len(lines)))
        if all(index in scaffolding or not re.search(r"\w", lines[index]) for index in span):
            found.update(index for index in span if index in scaffolding or markup.BULLET.match(lines[index]))
    return found


def _placeholders(entries: Sequence[str], file: File, is_markdown: bool) -> set[int]:
    """Lines such as `- Nothing changed yet.`, which came with the open heading and go with it."""
    opening = f"{file.next}\n{file.next_after_minor or ''}\n{file.reopen}".split("\n")
    texts = {line.strip() for line in opening if re.search(r"\w", line)}
    kept = _title_lines(markup.titles(entries, is_markdown)) | markup.hidden_lines(entries, is_markdown)
    found = set()
    for index, line in enumerate(entries):
        is_subtitle = line.rstrip().endswith((":", "**"))
        if line.strip() in texts and index not in kept and not is_subtitle:
            found.add(index)
    return found


def _title_lines(titles: Sequence[markup.Title]) -> set[int]:
    return {index for title in titles for index in range(title.start, title.end)}


def _without(lines: Sequence[str], dropped: set[int]) -> list[str]:
    """A paragraph that goes takes the blank lines after it along."""
    kept: list[str] = []
    is_after_dropped = False
    for index, line in enumerate(lines):
        if index in dropped:
            is_after_dropped = True
        elif line.strip() or not is_after_dropped or not kept or kept[-1].strip():
            kept.append(line)
            is_after_dropped = False
    return kept
