"""One file's lines through a stack: which commit wrote each, and the file's versions once some lines are corrected.

A line keeps its identity from version to version. So a correction is made in each version by itself, and cannot
conflict.
"""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..git.diffs import Hunk


@dataclass(frozen=True, eq=False)
class _Line:
    text: bytes
    version: int
    """The one that brought it. Version 0 is from before the stack."""


@dataclass(frozen=True)
class _Correction:
    version: int
    lines: Sequence[bytes]


def split(content: bytes) -> list[bytes]:
    """As git counts lines: a carriage return ends none."""
    return io.BytesIO(content).readlines()


def smallest(hunks: Sequence[Hunk]) -> Iterator[Hunk]:
    """A hunk that replaces as many lines as it removes is taken line by line, since they may have different origins."""
    for hunk in hunks:
        if len(hunk.old) == len(hunk.new):
            for old, new in zip(hunk.old, hunk.new, strict=True):
                yield Hunk(range(old, old + 1), range(new, new + 1))
        else:
            yield hunk


class LineHistory:
    def __init__(self, first: bytes) -> None:
        self._versions = [[_Line(text, 0) for text in split(first)]]
        self._before: dict[_Line, _Correction] = {}
        self._instead: dict[_Line, _Correction] = {}
        self._after: dict[_Line, _Correction] = {}

    def add_version(self, content: bytes, hunks: Sequence[Hunk]) -> None:
        """`hunks` lead to it from the latest version."""
        lines, texts = list(self._versions[-1]), split(content)
        for hunk in reversed(hunks):
            lines[hunk.old.start : hunk.old.stop] = [_Line(texts[row], len(self._versions)) for row in hunk.new]
        self._versions.append(lines)

    def origins(self, rows: range) -> set[int]:
        """The stack's versions that wrote these rows of the latest one. For an insertion, the rows on either side."""
        if not rows:
            rows = range(max(rows.start - 1, 0), rows.start + 1)
        return {line.version for line in self._versions[-1][rows.start : rows.stop]} - {0}

    def correct(self, rows: range, texts: Sequence[bytes], version: int) -> None:
        """Replace these rows of the latest version, from `version` on, which is their only origin."""
        latest, correction = self._versions[-1], _Correction(version, texts)
        if rows:
            self._instead |= {latest[row]: _Correction(version, ()) for row in rows}
            self._instead[next(latest[row] for row in rows if latest[row].version == version)] = correction
        elif rows.start and latest[rows.start - 1].version == version:
            self._after[latest[rows.start - 1]] = correction
        else:
            self._before[latest[rows.start]] = correction

    def content(self, version: int) -> bytes:
        def corrected(corrections: dict[_Line, _Correction], line: _Line, *otherwise: bytes) -> Sequence[bytes]:
            found = corrections.get(line)
            return found.lines if found and found.version <= version else otherwise

        texts: list[bytes] = []
        for line in self._versions[version]:
            texts += corrected(self._before, line)
            texts += corrected(self._instead, line, line.text)
            texts += corrected(self._after, line)
        # What ends the latest version without a newline may have lines after it in an earlier one.
        ended = [text.removesuffix(b"\n") + b"\n" for text in texts[:-1]]
        return b"".join([*ended, *texts[-1:]])
