"""A changelog as lines of text, and back to bytes that differ only where the lines do."""

import difflib
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ..errors import ReleaseError
from ..git import objects
from ..git.repo import Repo
from ..text import decode, encode_like

_LINE_END = re.compile(r"(\r\n|\n|\r)")
_MAX_LINKS = 8
_MAX_LINK_BYTES = 1024


@dataclass(frozen=True)
class Document:
    path: str
    data: bytes

    @cached_property
    def lines(self) -> tuple[str, ...]:
        """Without their endings. A file that ends in a newline has an empty last line."""
        return tuple(self._pieces[::2])

    @property
    def is_markdown(self) -> bool:
        return self.path.lower().endswith((".md", ".markdown", ".mdx"))

    def with_lines(self, lines: Sequence[str]) -> "Document":
        """The same file with other lines, in its own encoding and line endings."""
        endings = self._endings_for(lines)
        text = "".join(line + ending for line, ending in zip(lines, endings, strict=True))
        return Document(self.path, self._encode(text))

    @cached_property
    def _pieces(self) -> list[str]:
        return _LINE_END.split(decode(self.data))

    def _endings_for(self, lines: Sequence[str]) -> list[str]:
        old = self._pieces[1::2]
        usual = max(dict.fromkeys(old), key=old.count, default="\n")
        endings = [usual] * len(lines)
        if len(set(old)) > 1:
            matcher = difflib.SequenceMatcher(None, self.lines[:-1], lines[:-1])
            for source, target, size in matcher.get_matching_blocks():
                endings[target : target + size] = old[source : source + size]
        return [*endings[:-1], ""]

    def _encode(self, text: str) -> bytes:
        data = encode_like(self.data, text)
        if data is None:
            raise ReleaseError(f"{self.path} cannot be edited in its present encoding without loss. Save it as UTF-8.")
        return data


def read(repo: Repo, commit: str, path: str) -> Document | None:
    """The file at `path`. For a symbolic link, the file that it leads to, under that file's own path."""
    for _ in range(_MAX_LINKS):
        path = posixpath.normpath(path)
        if path.startswith(("../", "/")):
            return None
        data = objects.read_file(repo, commit, path)
        if data is None:
            return None
        could_be_link = len(data) < _MAX_LINK_BYTES and b"\n" not in data
        entry = objects.list_tree(repo, commit).get(path) if could_be_link else None
        if entry is None or entry.mode != "120000":
            return Document(path, data)
        path = posixpath.join(posixpath.dirname(path), decode(data))
    return None
