"""The tests in a log, read from each test runner's own way of reporting them."""

import operator
import re
from collections.abc import Callable
from functools import cache

from .gradle import Gradle
from .native import CTest, GoogleTest
from .others import Cargo, Go, Java, Jest
from .python import Pytest, Unittest
from .tally import ANY, Tally

_READERS = (Pytest, Unittest, GoogleTest, CTest, Go, Cargo, Jest, Java, Gradle)
_FIRST = operator.itemgetter(slice(1))

_Handler = tuple[Callable[..., bool | None], slice]


class Runners:
    """Hands each line to the reader that knows it. One pattern tries all that could, for speed."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._readers = [kind(tally) for kind in _READERS]
        self._handlers: dict[str, dict[int | None, _Handler]] = {}
        self._matcher = cache(self._combine)

    def matches(self, lines: list[str]) -> list[re.Match[str] | None]:
        """Which lines look like a runner's. This runs on every line, so it avoids Python."""
        return list(map(operator.call, map(self._matcher, map(_FIRST, lines)), lines))

    def take(self, number: int, match: re.Match[str]) -> bool:
        """Whether the line was a test runner's own, so that the rules need not see it."""
        tally, line = self._tally, match.string
        tally.line, tally.text = number, line
        handler, groups = self._handlers[line[0]][match.lastindex]
        return handler(*match.groups()[groups]) is not False

    def unclaimed(self, first: int, lines: list[str]) -> list[str]:
        """Let a reader hear the lines that follow one of its own. Those that it keeps come back empty."""
        tally = self._tally
        for index, line in enumerate(lines):
            if tally.listener is None:
                break
            tally.line, tally.text = first + index, line
            if line and tally.listener(line):
                lines[index] = ""
        return lines

    def _combine(self, first: str) -> Callable[[str], re.Match[str] | None]:
        """Each branch ends in an empty group, whose number tells which branch matched."""
        handlers: dict[int | None, _Handler] = {}
        branches, count = [], 0
        for reader in self._readers:
            for method, (firsts, pattern) in reader.LINES.items():
                if firsts == ANY or (first and first in firsts):
                    end = count + re.compile(pattern).groups
                    handlers[end + 1] = (getattr(reader, method), slice(count, end))
                    branches.append(f"{pattern}()")
                    count = end + 1
        self._handlers[first] = handlers
        return re.compile("|".join(branches), re.ASCII).match

    def overhear(self, line: str) -> None:
        """Take a test's output that a problem matcher turned into an annotation."""
        if self._tally.listener:
            self._tally.listener(line)

    def finish(self) -> None:
        for reader in self._readers:
            reader.finish()
        self._tally.listener = None
