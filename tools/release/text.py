"""Other people's text: reading it however it was saved, and showing it without obeying it."""

import json
import logging
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from bs4 import UnicodeDammit

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WORKFLOW_COMMAND = re.compile(r"^([^\S\n]*:)(?=:[A-Za-z])|(##)(?=\[)", re.MULTILINE)

# Beautiful Soup would warn on stderr of every empty file.
logging.getLogger("bs4").addHandler(logging.NullHandler())


def decode(data: bytes, declared: str | None = None) -> str:
    """A file or message as its author saved it. A program's output is UTF-8, and needs none of this."""
    return _read(data, declared).unicode_markup or ""


def encoding_of(data: bytes, declared: str | None = None) -> str:
    return _read(data, declared).original_encoding or "utf-8"


def encode_like(old: bytes, text: str) -> bytes | None:
    """`text` with the encoding and the byte-order mark of `old`. None if that encoding lacks one of its characters."""
    read = _read(old, None)
    mark = old.removesuffix(read.detector.markup)
    try:
        return mark + text.encode(read.original_encoding or "utf-8")
    except UnicodeEncodeError:
        return None


def _read(data: bytes, declared: str | None) -> "UnicodeDammit":
    from bs4 import UnicodeDammit

    # Text that can say in ASCII that it is UTF-16 is wrong about that. Real UTF-16 is known by its byte-order mark.
    encodings = [declared or "utf-8", "utf-8", "cp1252", "latin-1"]
    return UnicodeDammit(data, user_encodings=encodings, exclude_encodings=["utf-16"])


def printable(text: str) -> str:
    """`text` with whatever a terminal would act on spelled out as an escape. Tabs and newlines stay."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def for_display(text: str) -> str:
    """`printable` text that a CI runner will not obey either. A space breaks up `::command` and `##[command]`."""
    return _WORKFLOW_COMMAND.sub(r"\g<0> ", printable(text))


def json_document(value: object) -> str:
    """JSON in ASCII, which any encoding can hold. A CI runner finds no command in it, and a parser the very text."""
    return json.dumps(msgspec.to_builtins(value, enc_hook=str), indent=2).replace("##[", "#\\u0023[")


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def comma_separated(lists: Iterable[str]) -> list[str]:
    """The distinct names that a repeatable flag was given, each time one or several with commas."""
    return list(dict.fromkeys(name.strip() for text in lists for name in text.split(",") if name.strip()))


def without_html_comments(markdown: str) -> str:
    """A description without the hints that its template left in it."""
    return re.sub(r"<!--.*?(?:-->|\Z)", "", markdown, flags=re.DOTALL)
