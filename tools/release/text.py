"""Other people's text: reading it however it was saved, and showing it without obeying it."""

import codecs
import re
from collections.abc import Iterable

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def byte_order_mark(data: bytes) -> tuple[bytes, str]:
    """The mark that `data` starts with and the encoding it stands for; no mark means UTF-8."""
    return next(((mark, encoding) for mark, encoding in _MARKS if data.startswith(mark)), (b"", "utf-8"))


def decode(data: bytes) -> str:
    """Text by its byte-order mark, else as UTF-8, else as Windows' Latin-1. Never fails."""
    mark, encoding = byte_order_mark(data)
    try:
        return data[len(mark) :].decode(encoding)
    except UnicodeDecodeError:
        return data[len(mark) :].decode(encoding if mark else "cp1252", errors="replace")


def printable(text: str) -> str:
    """`text` with whatever a terminal would act on spelled out as an escape. Tabs and newlines stay."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def comma_separated(lists: Iterable[str]) -> list[str]:
    """The distinct names that a repeatable flag was given, each time one or several with commas."""
    return list(dict.fromkeys(name.strip() for text in lists for name in text.split(",") if name.strip()))
