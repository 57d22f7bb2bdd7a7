"""Comparisons made from files: two of pytest-benchmark's, or the results of a run's shards."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from .answers import concluded
from .errors import BenchError
from .results import FORMAT, Comparison, Label, Row, Verdict, by_importance, short_names
from .text import decode

_PLAIN_THRESHOLD_PCT = 5
_Positive = Annotated[float, msgspec.Meta(ge=1e-15, le=1e15)]
T = TypeVar("T")


class _Stats(msgspec.Struct):
    mean: _Positive | None = None
    ops: _Positive | None = None
    max: Annotated[float, msgspec.Meta(ge=0, le=1e15)] | None = None

    def __post_init__(self) -> None:
        if self.mean is None and self.ops is None:
            raise ValueError("Object has neither `mean` nor `ops`")

    @property
    def seconds(self) -> float:
        return 1 / self.ops if self.ops else self.mean or 0


class _Entry(msgspec.Struct):
    name: str
    stats: _Stats
    fullname: str | None = None


class _PytestFile(msgspec.Struct):
    benchmarks: list[_Entry]


def plain_comparison(base_file: Path, head_file: Path) -> Comparison:
    """The usual rule: a change of more than 5% in operations a second."""
    files = [_read(file, _PytestFile, "pytest --benchmark-json").benchmarks for file in (base_file, head_file)]
    base, head = ({entry.fullname or entry.name: entry.stats for entry in entries} for entries in files)
    if base.keys().isdisjoint(head):
        # The runs were started from different folders, so their paths differ.
        base, head = ({name: side[test] for test, name in short_names(side).items()} for side in (base, head))
    for file, entries, side in zip((base_file, head_file), files, (base, head), strict=True):
        if len(side) < len(entries):
            raise BenchError(f"{file} lists a benchmark twice. Give the file of a single run.")
    names = short_names(base | head)
    rows = [_plain_row(name, test, base.get(test), head.get(test)) for test, name in names.items()]
    if base.keys().isdisjoint(head):
        raise BenchError(f"Nothing was compared: {base_file} and {head_file} have no benchmark in common.")
    return Comparison(
        passed=not any(row.blocks for row in rows),
        rule="plain",
        base=Label(base_file.name),
        head=Label(head_file.name),
        benchmarks=by_importance(rows),
    )


def merged(files: Sequence[Path]) -> Comparison:
    parts = [_read(file, Comparison, "rlbench compare --json") for file in files]
    runs = [(p.base.commit, p.head.commit, p.shard and (p.shard.count, p.shard.suite)) for p in parts]
    for file, run in zip(files, runs, strict=True):
        if run != runs[0]:
            raise BenchError(
                f"{files[0]} and {file} differ in their commits, suite or shard count. Merge one run's files."
            )
    found = sorted(part.shard.index if part.shard else 1 for part in parts)
    count = parts[0].shard.count if parts[0].shard else 1
    if len(found) != count or found != list(range(1, count + 1)):
        raise BenchError(f"These are shards {', '.join(map(str, found))} of {count}. Give each shard's file once.")
    rows = by_importance(row for part in parts for row in part.benchmarks)
    result = msgspec.structs.replace(
        parts[0],
        benchmarks=rows,
        shard=None,
        seconds=max(part.seconds for part in parts),
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
    )
    return concluded(result)


def _plain_row(name: str, test: str, base: _Stats | None, head: _Stats | None) -> Row:
    verdict: Verdict = "added" if base is None else "removed"
    change = None
    if base and head:
        change = round(100 * (head.seconds / base.seconds - 1), 2)
        ops_change = round(100 * (base.seconds / head.seconds - 1), 9)
        verdict = "same" if abs(ops_change) <= _PLAIN_THRESHOLD_PCT else "faster" if ops_change > 0 else "slower"
    return Row(
        name=name,
        id=test,
        verdict=verdict,
        change_pct=change,
        base_seconds=base.seconds if base else None,
        head_seconds=head.seconds if head else None,
        head_max_seconds=head.max if head else None,
    )


def _read(file: Path, kind: type[T], writer: str) -> T:
    try:
        document = json.loads(decode(file.read_bytes()))
        if kind is Comparison and isinstance(document, dict):
            if "error" in document and "benchmarks" not in document:
                raise BenchError(f"{file} is from a shard that could not run: {document['error']}")
            if (found := document.get("format", FORMAT)) != FORMAT:
                raise BenchError(f"{file} has format {found!r}, and this version reads {FORMAT}. Upgrade rlbench.")
        return msgspec.convert(document, kind, strict=False)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise BenchError(f"Cannot read {file}: {error}. Give a file that `{writer}` wrote.") from error
