"""Other people's text, read however it was saved and shown without obeying it; and our own numbers, spelled."""

import logging
import re
import textwrap

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WORKFLOW_COMMAND = re.compile(r"^([^\S\n]*:)(?=:[A-Za-z])|(##)(?=\[)", re.MULTILINE)

# Beautiful Soup would warn on stderr of every empty file.
logging.getLogger("bs4").addHandler(logging.NullHandler())


def decode(data: bytes) -> str:
    """A file as its author saved it."""
    from bs4 import UnicodeDammit

    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""


def printable(text: str) -> str:
    """`text` with whatever a terminal would act on spelled out as an escape."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def defused(text: str) -> str:
    """`text` with a space in each `::command` and `##[command]`, which a CI runner would otherwise obey."""
    return _WORKFLOW_COMMAND.sub(r"\g<0> ", text)


def ending(output: str, lines: int = 15) -> str:
    """How some output ends, indented to follow a message."""
    last = "\n".join(line[:300] for line in output.rstrip().splitlines()[-lines:])
    return textwrap.indent(textwrap.dedent(last).lstrip("\n"), "  ")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    unit, length = next(((u, s) for u, s in (("s", 1), ("ms", 1e-3), ("μs", 1e-6)) if seconds >= s), ("ns", 1e-9))
    return f"{seconds / length:.4g} {unit}"


def size(count: int) -> str:
    from rich.filesize import decimal

    return decimal(count)


def percent(change: float | None) -> str:
    return "" if change is None else f"{change:+.1f}%"
