"""Tables and progress, as a terminal and a log get them."""

import io
import sys

import pytest

from tools.release.cli.progress import ProgressDisplay
from tools.release.cli.tables import table


class Screen(io.StringIO):
    def isatty(self):
        return True


def test_columns_line_up_on_screen_and_an_empty_one_is_left_out():
    assert table([("日本", "", "one"), ("a", "", "two")]) == ["日本  one", "a     two"]
    assert table([]) == []


def test_a_cell_is_one_line_of_plain_text_however_long():
    cell = "[bold]:smile: " + "word " * 500 + "end"
    assert table([(cell,), ("two\nlines \x1b[2J",)]) == [cell, "two lines \\x1b[2J"]


@pytest.mark.parametrize("stream", [Screen, io.StringIO])
def test_only_a_terminal_is_shown_what_is_running(monkeypatch, stream):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream())
    display, message = ProgressDisplay(), "[red]" + "long " * 50 + "message"

    display.announce("Fetching")
    with display.spinner("Trying [each]") as count:
        count(1, 3)
        display.tell(message)

    shown = sys.stderr.getvalue()
    if stream is Screen:
        assert all(text in shown for text in ("Fetching...", "Trying [each]: 1 of 3", message))
    else:
        assert shown == f"{message}\n"
