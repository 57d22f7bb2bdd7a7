"""A comparison as a pull request comment: the familiar table, with what matters first."""

import re
from collections.abc import Iterable, Iterator

from ..results import Comparison, Row
from ..text import counted, percent, printable
from . import wording

# GitHub takes 65,536 characters. This leaves room for the marker and heading that a commenting tool adds.
LIMIT_BYTES = 64_000
_LONGEST_SPAN = 300
_MOST_NOTES = 10
_PROSE = re.compile(r"(?:[A-Za-z0-9 ,']|\.(?![A-Za-z])){1,300}")


def comment(result: Comparison) -> str:
    # Rows come most important first, so the longest beginning that fits is the one to show.
    fits, too_many = 0, len(result.benchmarks) + 1
    while too_many - fits > 1:
        count = (fits + too_many) // 2
        fits, too_many = (count, too_many) if len(_document(result, count).encode()) <= LIMIT_BYTES else (fits, count)
    return _document(result, fits)


def _document(result: Comparison, count: int) -> str:
    shown = result.benchmarks[:count]
    notable = [row for row in shown if not wording.is_routine(row)]
    same = [row for row in shown if wording.is_routine(row) and row.verdict == "same"]
    unreached = [row for row in shown if row.verdict == "unreached"]
    table = _instructions_table if result.rule == "instructions" else _table
    sides = f"{_code(wording.side(result.head))} against {_code(wording.side(result.base))}."
    if result.rule != "instructions":
        sides += " Change is in operations a second, so positive is faster. Ops on Repo HEAD is the base's."
    parts = [f"### {_sign(result)} {wording.headline(result)}", wording.totals(result), sides]
    if result.rule == "plain":
        parts.append(f"> {wording.PLAIN_RULE}")
    if result.error:
        parts.append(_quoted(result.error.splitlines()[0]))
    if notable:
        parts.append(table(notable))
    if remarks := [f"- {_code(row.name)}: {_code(line)}" for row in shown for line in _remarks(row)]:
        parts.append("\n".join(remarks))
    parts += map(_quoted, result.notes[:_MOST_NOTES])
    if same:
        parts.append(_folded(f"{result.count('same')} unchanged", table(same)))
    if unreached:
        names = ", ".join(_code(row.name) for row in unreached)
        parts.append(_folded(f"{result.count('unreached')} that the change cannot reach", names))
    if left_out := len(result.benchmarks) - count:
        parts.append(f"To fit in a comment, this leaves out {counted(left_out, 'row')}. The JSON has them all.")
    return "\n\n".join(parts) + "\n"


def _sign(result: Comparison) -> str:
    if result.passed:
        return "✅"
    return "⚠️" if result.error else "❌"


def _remarks(row: Row) -> list[str]:
    return row.note.splitlines()[:1] + wording.details(row)


def _quoted(note: str) -> str:
    return f"> {note if _PROSE.fullmatch(note) else _code(note)}"


def _folded(summary: str, content: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{content}\n\n</details>"


def _table(rows: Iterable[Row]) -> str:
    return _grid([*wording.FAMILIAR_COLUMNS, "95% interval", "Verdict"], map(_cells, rows))


def _instructions_table(rows: Iterable[Row]) -> str:
    cells = ([_name(row), *wording.instructions(row), percent(row.change_pct), wording.verdict(row)] for row in rows)
    return _grid(["Name", "Base", "Head", "Instructions per call", "Verdict"], cells)


def _grid(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [header, [":--", *["--:"] * (len(header) - 2), ":--"], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _name(row: Row) -> str:
    return _code(row.name).replace("|", "\\|")


def _cells(row: Row) -> Iterator[str]:
    *figures, change = wording.familiar_cells(row)
    bold = "**" if row.verdict in ("slower", "faster", "failed") else ""
    yield _name(row)
    yield from figures
    yield change and f"{bold}{change}{bold}"
    yield " to ".join(_in_ops(end) for end in (row.high_pct, row.low_pct) if end is not None)
    yield f"{bold}{wording.verdict(row)}{bold}"


def _in_ops(time_pct: float) -> str:
    return percent(100 * (100 / max(100 + time_pct, 0.005) - 1))


def _code(text: str) -> str:
    """A code span, in which nothing is markup, a link or a mention."""
    line = " ".join(printable(text).split()) or " "
    line = line if len(line) <= _LONGEST_SPAN else f"{line[: _LONGEST_SPAN - 1]}…"
    ticks = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    padding = " " if "`" in line else ""
    return f"{ticks}{padding}{line}{padding}{ticks}"
