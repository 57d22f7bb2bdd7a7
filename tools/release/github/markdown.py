"""Making other people's text inert in GitHub's Markdown: it shows as written, and links to or pings nobody."""

import re

from ..text import printable

# An underscore between two letters or digits cannot start emphasis, so snake_case stays readable in the source.
_INLINE_MARKUP = re.compile(r"[\\`*\[\]<>&|~$]|(?<![^\W_])_|_(?![^\W_])|!$|(?<= )#(?=#*$)")
_BLOCK_MARKUP = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=#:]))")
# GitHub finds these in the rendered text, where a backslash is long gone. Only a character in the middle stops it.
_AUTOLINK = re.compile(
    r"""
    @(?=\S)                 # a mention or an email address
    | (?:\#|\bGH-)(?=\d)    # an issue
    | :(?=//|[\w+\\-]+:)    # a URL or an emoji
    | www(?=\.)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_COMMIT_HASH = re.compile(r"\b(?=\d*[a-f])[0-9a-f]{7,40}\b", re.IGNORECASE)
_QUOTED_CODE = re.compile(r"(?:^| )`([^`]+)`(?!`)")
_ZERO_WIDTH_SPACE = "&#8203;"
# Stands for the entity until every pattern has run. `printable` leaves no NUL in the text itself.
_BREAK = "\0"


def escape(text: str) -> str:
    """`text` on one line, for a paragraph, heading, list item, link label or table cell."""
    line = _INLINE_MARKUP.sub(r"\\\g<0>", _one_line(text))
    line = _BLOCK_MARKUP.sub(r"\1\\", line)
    line = _AUTOLINK.sub(rf"\g<0>{_BREAK}", line)
    line = _COMMIT_HASH.sub(lambda found: _BREAK.join(re.findall(".{1,6}", found[0])), line)
    return line.replace(_BREAK, _ZERO_WIDTH_SPACE)


def prose(text: str) -> str:
    """One of our own messages, which may quote anyone's text. Only what it has between backticks is set as code."""
    pieces = _QUOTED_CODE.split(_one_line(text))
    shown = [escape(pieces[0])]
    for quoted, after in zip(pieces[1::2], pieces[2::2], strict=True):
        gap = " " if after.startswith(" ") else ""
        shown.append(f" {code(quoted)}{gap}{escape(after)}")
    return "".join(shown).strip()


def code(text: str, *, in_table: bool = False) -> str:
    """`text` as a code span. Unlike `escape` it adds nothing invisible, so it suits what people will copy."""
    if not (line := _one_line(text)):
        return ""
    ticks = _fence(line, shortest=1)
    padding = " " if "`" in line else ""
    span = f"{ticks}{padding}{line}{padding}{ticks}"
    return span.replace("|", "\\|") if in_table else span


def code_block(text: str) -> str:
    """`text` as a fenced block that nothing in it can close. It must start at the beginning of a line."""
    lines = printable(text).removesuffix("\n")
    fence = _fence(lines, shortest=3)
    return f"{fence}\n{lines}\n{fence}"


def fit(document: str, limit: int) -> str:
    """`document` in at most `limit` characters: whole if it can be, else its first lines under a note that says so."""
    if len(document) <= limit:
        return document
    # The note goes first, where no open code block or <details> can hide it.
    note = "> Shortened to fit: the last {:,} characters are left out.\n\n"
    kept = document[: limit - len(note.format(len(document)))]
    # Half a line can be half a code span, whose text would come alive.
    whole_lines = kept[: kept.rfind("\n") + 1]
    return note.format(len(document) - len(whole_lines)) + whole_lines


def _one_line(text: str) -> str:
    return printable(text).replace("\n", " ").replace("\t", " ").strip()


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
