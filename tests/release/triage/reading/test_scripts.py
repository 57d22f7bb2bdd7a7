import pytest

from tools.release.triage.reading import Frame
from tools.release.triage.reading.scripts import ScriptTracebacks, frames_in

LINES = [
    "Traceback (most recent call last):",
    '  File "train.py", line 7, in <module>',
    "    load()['r']",
    "    ~~~~~~^^^^^",
    "KeyError: 'r'",
    "Done",
]


@pytest.mark.parametrize("cut", range(len(LINES)))
@pytest.mark.parametrize("indent", ["", "    "])
def test_a_traceback_may_straddle_two_batches(cut, indent):
    lines, numbers = [indent + line for line in LINES], range(1, len(LINES) + 1)
    tracebacks = ScriptTracebacks()

    found = tracebacks.ending_in(numbers[:cut], "\n".join(lines[:cut])) if cut else {}
    found |= tracebacks.ending_in(numbers[cut:], "\n".join(lines[cut:]))

    assert {number: frames_in(text) for number, text in found.items()} == {5: (Frame("train.py", 7, "load()['r']"),)}
