"""A file as text that can be searched, and written back with every other byte as it was."""

import codecs
import re
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
    b"": "utf-8",
}
_HEADER = re.compile(r"^[ \t]*\[\[?[ \t]*([A-Za-z_][^\]\n,=]*)\]\]?[ \t]*(?:[#;].*)?$", re.MULTILINE)


@dataclass(frozen=True)
class Document:
    path: str
    data: bytes

    @cached_property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @cached_property
    def text(self) -> str:
        """The text with `\\n` for every line ending. Each character keeps its offset."""
        return self._exact.replace("\r\n", " \n").replace("\r", "\n")

    @cached_property
    def stripped_lines(self) -> list[str]:
        return [line.strip() for line in self.text.split("\n")]

    def offset_of_line(self, number: int) -> int:
        return self._line_starts[number - 1]

    def line_number(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def line_end(self, offset: int) -> int:
        end = self.text.find("\n", offset)
        return len(self.text) if end < 0 else end

    def section(self, offset: int) -> str | None:
        """The TOML or INI table that `offset` is in."""
        index = bisect_right(self._headers, offset, key=lambda header: header.start())
        return self._headers[index - 1][1].strip() if index else None

    def replaced(self, spans: Mapping[tuple[int, int], str]) -> "Document":
        text = self._exact
        for (start, end), new in sorted(spans.items(), reverse=True):
            text = text[:start] + new + text[end:]
        mark, encoding, errors = self._codec
        return Document(self.path, mark + text.encode(encoding, errors))

    @cached_property
    def _codec(self) -> tuple[bytes, str, str]:
        """A way to decode that loses nothing. Any ASCII-based encoding survives as UTF-8 with escapes."""
        mark = next(filter(self.data.startswith, _MARKS))
        encoding = _MARKS[mark]
        if encoding != "utf-8":
            try:
                self.data.decode(encoding, "surrogatepass")
            except UnicodeDecodeError:
                return b"", "utf-8", "surrogateescape"
            return mark, encoding, "surrogatepass"
        return mark, encoding, "surrogateescape"

    @cached_property
    def _exact(self) -> str:
        mark, encoding, errors = self._codec
        return self.data[len(mark) :].decode(encoding, errors)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    @cached_property
    def _headers(self) -> list[re.Match[str]]:
        return list(_HEADER.finditer(self.text)) if self.name.endswith((".toml", ".cfg", ".ini")) else []
