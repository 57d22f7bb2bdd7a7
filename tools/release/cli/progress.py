"""Progress on stderr. A terminal gets a line that moves, and a log gets only the messages."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from ..text import for_display

if TYPE_CHECKING:
    from rich.console import Console

Count = Callable[[int, int], None]
"""Takes how many parts of a step are done, and how many there are."""


class ProgressDisplay:
    def __init__(self) -> None:
        self._console: Console | None = None

    def tell(self, message: str) -> None:
        if self._console:
            self._console.out(for_display(message), highlight=False)
        else:
            click.echo(for_display(message), err=True)

    def announce(self, doing: str) -> None:
        """For a long step in which git may ask for a password. A spinner would draw over the question."""
        if sys.stderr.isatty():
            self.tell(f"{doing}...")

    @contextmanager
    def spinner(self, doing: str) -> Iterator[Count]:
        """Show what is being done, and for how long, until it ends."""
        if not sys.stderr.isatty():
            yield lambda done, total: None
            return
        from rich import console, progress

        display = progress.Progress(
            progress.SpinnerColumn("line"),
            progress.TextColumn("{task.description}", markup=False),
            progress.TimeElapsedColumn(),
            console=console.Console(file=sys.stderr),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        task = display.add_task(for_display(doing), total=None)
        self._console = display.console
        try:
            with display:
                yield lambda done, total: display.update(task, description=for_display(f"{doing}: {done} of {total}"))
        finally:
            self._console = None
