"""A comparison as aligned text. Nothing is wrapped or cut, so a log can be searched for any name."""

import textwrap
from collections.abc import Iterator, Sequence

import click

from ..results import Comparison, Row
from ..text import duration, percent, printable
from . import wording

_COLOURS = {"failed": "red", "slower": "red", "inconclusive": "yellow", "faster": "green"}
_SAME_SHOWN = 20
_UNLIMITED = 1_000_000


def lines(result: Comparison) -> Iterator[str]:
    yield printable(f"{wording.side(result.head)} against {wording.side(result.base)}\n")
    if result.rule == "plain":
        rows = result.benchmarks
        header = [*wording.FAMILIAR_COLUMNS, "Verdict"]
        cells = [[row.name, *wording.familiar_cells(row), row.verdict] for row in rows]
    elif result.rule == "instructions":
        rows = _shown(result)
        header = ["Name", "Base", "Head", "Instructions per call", "Verdict"]
        cells = [[row.name, *wording.instructions(row), percent(row.change_pct), wording.verdict(row)] for row in rows]
    else:
        rows = _shown(result)
        header = ["Name", "Base", "Head", "Time per call", "95% interval", "Pairs", "Verdict"]
        cells = [_cells(row) for row in rows]
    if rows:
        heading, *body = table([header, *cells])
        yield click.style(heading, bold=True)
        for row, line in zip(rows, body, strict=True):
            yield click.style(line, fg=_COLOURS.get(row.verdict))
            for detail in filter(None, [row.note, *wording.details(row)]):
                yield textwrap.indent(printable(detail), "    ")
    if hidden := len(result.benchmarks) - len(rows):
        yield f"{hidden} unchanged or unreached benchmarks are not shown; --json and --markdown list them."
    yield ""
    yield from map(printable, result.notes)
    if result.rule == "plain":
        yield f"Change is in operations a second, so positive is faster. {wording.PLAIN_RULE}"
    yield wording.totals(result)
    yield click.style(f"{wording.headline(result)}.", fg="green" if result.passed else "red", bold=True)


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first and last columns are words, set to the left. Those between are numbers."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    numbers = (Column(justify="right") for _ in rows[0][2:])
    grid = Table.grid(Column(), *numbers, Column(), padding=(0, 2))
    for row in rows:
        grid.add_row(*(Text(" ".join(printable(cell).splitlines())) for cell in row))
    rendered = Console(width=_UNLIMITED).render_lines(grid, pad=False)
    return ["".join(segment.text for segment in line).rstrip() for line in rendered]


def interval(low_pct: float | None, high_pct: float | None) -> str:
    return "" if low_pct is None else f"{percent(low_pct)} to {percent(high_pct)}"


def _shown(result: Comparison) -> list[Row]:
    if sum(map(wording.is_routine, result.benchmarks)) <= _SAME_SHOWN:
        return result.benchmarks
    return [row for row in result.benchmarks if not wording.is_routine(row)]


def _cells(row: Row) -> list[str]:
    times = [duration(row.base_seconds), duration(row.head_seconds)]
    change = [percent(row.change_pct), interval(row.low_pct, row.high_pct)]
    return [row.name, *times, *change, str(row.pairs or ""), wording.verdict(row)]
