"""The little of Markdown and reStructuredText that finding a changelog's sections takes."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

RULE = re.compile(r"""([-=~^"'`#*+_.:])\1{2,}\s*""")
"""An underline or an overline."""
BULLET = re.compile(r"\s*(?:[-*+•]|\d+[.)])(?:\s|$)")
LABEL = re.compile(r"""\.\. _[^:]+:\s*|\([\w.-]+\)=\s*|<a (?:name|id)=["'][^>]*>\s*(?:</a>)?\s*""")
LINK_DEFINITION = re.compile(r"(?:\[(?P<markdown>[^\]^]+)\]|\.\. _`?(?P<rst>[^:`]+)`?):\s*<?https?://\S+.*")
_HASHES = re.compile(r"(#{1,6})\s+\S")
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")


@dataclass(frozen=True)
class Title:
    line: int
    start: int
    """With its overline."""
    end: int
    """After its underline."""
    level: int
    """1 is the outermost."""


def titles(lines: Sequence[str], is_markdown: bool) -> list[Title]:
    hidden = hidden_lines(lines, is_markdown)
    styles = [("=", False), ("-", False)] if is_markdown else []
    found: list[Title] = []
    for index, line in enumerate(lines):
        if index in hidden or not line.strip() or RULE.fullmatch(line):
            continue
        if hashes := _HASHES.match(line):
            found.append(Title(index, index, index + 1, len(hashes[1])))
            continue
        below = lines[index + 1] if index + 1 < len(lines) else ""
        if not RULE.fullmatch(below) or index + 1 in hidden or BULLET.match(line):
            continue
        first_free = found[-1].end if found else 0
        has_overline = index > first_free and lines[index - 1].rstrip() == below.rstrip()
        if line[0].isspace() and not has_overline:
            continue
        style = (below[0], has_overline)
        if style not in styles:
            styles.append(style)
        found.append(Title(index, index - has_overline, index + 2, styles.index(style) + 1))
    return found


def hidden_lines(lines: Sequence[str], is_markdown: bool) -> set[int]:
    """The lines of fenced code and of comments. reStructuredText indents its own, which hides them well enough."""
    if not is_markdown:
        return set()
    code = fenced_lines(lines)
    return code | comment_lines(lines, is_markdown)


def fenced_lines(lines: Sequence[str]) -> set[int]:
    found: set[int] = set()
    opened, start = "", 0
    for index, line in enumerate(lines):
        fence = _FENCE.match(line)
        if fence and not opened:
            opened, start = fence[1], index
        elif fence and line.strip() == fence[1] and fence[1].startswith(opened):
            found.update(range(start, index + 1))
            opened = ""
    return found


def comment_lines(lines: Sequence[str], is_markdown: bool) -> set[int]:
    """The lines that hold nothing but a comment."""
    found: set[int] = set()
    if not is_markdown:
        for index, line in enumerate(lines):
            starts = re.match(r"\.\.(?: (?![_|\[]|\S+ ?::)|$)", line) is not None
            if starts or (index - 1 in found and line[:1].isspace() and line.strip()):
                found.add(index)
        return found
    code = fenced_lines(lines)
    start = None
    for index, line in enumerate(lines):
        if start is None and index not in code and line.lstrip().startswith("<!--"):
            start = index
        if start is not None and "-->" in line:
            if not line.partition("-->")[2].strip():
                found.update(range(start, index + 1))
            start = None
    return found


def refit(lines: Sequence[str]) -> list[str]:
    """The lines, with each underline and overline as long as its title."""
    fitted = list(lines)
    for title in titles(lines, is_markdown=False):
        if title.end > title.line + 1:
            text = lines[title.line].rstrip()
            inset = len(text) - len(text.lstrip())
            rule = lines[title.line + 1][0] * max(3, width(text) + inset)
            fitted[title.line + 1] = rule
            fitted[title.start : title.line] = [rule] * (title.line - title.start)
    return fitted


def shorten_rules(lines: Sequence[str]) -> list[str]:
    """The lines with underlines of three characters, so that headings of any length compare equal."""
    return [line[0] * 3 if RULE.fullmatch(line) else line.rstrip() for line in lines]


def width(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(character) in "WF" for character in text)


def next_text(lines: Sequence[str], index: int) -> int:
    """The first line from `index` on that is not blank, or the end."""
    while index < len(lines) and not lines[index].strip():
        index += 1
    return index


def trimmed(lines: Sequence[str]) -> list[str]:
    """Without the blank lines at either end."""
    kept = list(lines[next_text(lines, 0) :])
    while kept and not kept[-1].strip():
        kept.pop()
    return kept
