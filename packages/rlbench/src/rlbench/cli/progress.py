"""Progress on stderr: a bar in a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..request import Progress
from ..text import defused, printable

_REDRAW_SECONDS = 0.1
_LOG_SECONDS = 10


@contextmanager
def progress_bar() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _throttled(_log, _LOG_SECONDS)
        return
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[count]}"),
        progress.TimeElapsedColumn(),
    )
    # It is drawn only between benchmarks, where it disturbs none.
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task("", count="")

        def draw(doing: str, done: int, total: int) -> None:
            count = f"{done} of {total} done" if total else ""
            bar.update(
                task, description=printable(doing), completed=done, total=total + 1e-6, count=count, refresh=True
            )

        yield _throttled(draw, _REDRAW_SECONDS)


def _log(doing: str, done: int, total: int) -> None:
    print(defused(printable(f"{doing}: {done} of {total} done" if total else doing)), file=sys.stderr, flush=True)


def _throttled(show: Progress, seconds: float) -> Progress:
    last = 0.0

    def update(doing: str, done: int, total: int) -> None:
        nonlocal last
        if not total or time.monotonic() - last >= seconds:
            show(doing, done, total)
            last = time.monotonic() if total else 0.0

    return update
