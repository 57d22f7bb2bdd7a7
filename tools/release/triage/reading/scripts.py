"""Where a Python program failed outside any test, from the traceback that it printed above its error."""

import re
from collections.abc import Sequence

from .findings import Cause, Frame
from .tracebacks import Traceback

_HEADING = "Traceback (most recent call last):"
_TRACEBACK = re.compile(rf"^( *+){re.escape(_HEADING)}((?:\n\1 .*+)*+)", re.MULTILINE)
_MOST_KEPT = 8000


class ScriptTracebacks:
    """Takes a log's output in batches. Few tracebacks are of a failure, so they are only set aside here."""

    def __init__(self) -> None:
        self._unfinished = ""

    def ending_in(self, numbers: Sequence[int], text: str) -> dict[int, str]:
        """The traceback above each error in `text`, by the error's line. `numbers` are those of the lines."""
        carried, self._unfinished = self._unfinished, ""
        if not carried and _HEADING not in text:
            return {}
        text = carried + text
        found = {}
        index, counted = -carried.count("\n"), 0
        for match in _TRACEBACK.finditer(text):
            index += text.count("\n", counted, match.end())
            counted = match.end()
            calls = _innermost(match[2])
            if match.end() == len(text):
                self._unfinished = f"{match[1]}{_HEADING}{calls}\n"
            else:
                found[numbers[index + 1]] = calls
        return found


def frames_in(calls: str) -> tuple[Frame, ...]:
    if not calls:
        return ()
    report = Traceback(Cause(0, ""))
    for line in (_HEADING, *calls.split("\n")):
        report.feed(line, 0)
    return report.symptom().frames


def _innermost(calls: str) -> str:
    """Whole lines, few enough that memory does not grow with the log."""
    if len(calls) <= _MOST_KEPT:
        return calls
    return calls[calls.find("\n", -_MOST_KEPT) :]
