"""A file's bytes as text, a piece at a time."""

import codecs
from collections.abc import Iterator
from typing import IO

from ...text import encoding_of

PIECE = 1 << 20
HEAD = 4096
"""How much of a file is read to tell what it is."""
_NOT_ASCII = bytes(range(0x80, 0x100))


def pieces(stream: IO[bytes], head: bytes) -> Iterator[str]:
    """The text of a stream that starts with `head`. NUL is no part of a log or a report, so it is dropped."""
    from bs4.dammit import EncodingDetector

    if len(head) == HEAD:
        head = head.rstrip(_NOT_ASCII)  # The cut may have split a character.
    _, marked = EncodingDetector.strip_byte_order_mark(head)
    encoding = marked or encoding_of(head, EncodingDetector.find_declared_encoding(head))
    data = iter(lambda: stream.read(PIECE), b"")
    for text in codecs.iterdecode(data, encoding, errors="replace"):
        yield text.removeprefix("\ufeff").replace("\0", "")
