"""Rows of text in aligned columns. Nothing is wrapped or cut, so a log can be searched for any name."""

from collections.abc import Sequence

from ..text import printable

_UNLIMITED = 1_000_000


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """One line for each row. A column in which every cell is empty is left out."""
    if not rows:
        return []
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    is_used = [any(column) for column in zip(*rows, strict=True)]
    grid = Table.grid(padding=(0, 2))
    for row in rows:
        cells = [cell for cell, used in zip(row, is_used, strict=True) if used]
        grid.add_row(*(Text(" ".join(printable(cell).splitlines())) for cell in cells))
    lines = Console(width=_UNLIMITED).render_lines(grid, pad=False)
    return ["".join(segment.text for segment in line).rstrip() for line in lines]
