"""Gradle's own account of what went wrong, which is a paragraph for each task that failed."""

import re
from typing import ClassVar

from ..findings import Cause
from .tally import Reader, Tally

_MOST_LINES = 40
# The tests, the compiler or another program have said what failed, and Gradle only points to them.
_REFERS_ELSEWHERE = re.compile(
    r"> (?:There were failing tests|Compilation (?:failed|error)|Process '.*' finished with non-zero exit value)"
)


class Gradle(Reader):
    LINES: ClassVar = {"went_wrong": ("*", r"\* What went wrong:$")}

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._said: list[Cause] = []

    def went_wrong(self) -> None:
        self.finish()
        self.tally.listener = self._hear

    def finish(self) -> None:
        said, self._said = self._said, []
        if not said:
            return
        details = [each.text for each in said[1:]]
        if not any(map(_REFERS_ELSEWHERE.match, details)):
            self.tally.steps.state(said[0], " ".join(details))

    def _hear(self, line: str) -> None:
        if line.startswith(("* Try:", "* Exception is:", "BUILD FAILED")) or len(self._said) == _MOST_LINES:
            self.tally.listener = None
            self.finish()
        else:
            self._said.append(self.tally.here())
