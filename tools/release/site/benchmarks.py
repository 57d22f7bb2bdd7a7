"""What rlbench wrote: its history file, and the result of a comparison. Only the keys that are shown are read."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec

from ..errors import ReleaseError
from ..project import Project
from ..settings import parse_toml
from ..text import decode
from . import steps

_FORMAT = 1
_LARGEST_FILE = 256 << 20
_MOST_RUNS = 300


class _Versioned(msgspec.Struct):
    format: int = _FORMAT


class _Timing(msgspec.Struct, frozen=True, gc=False):
    seconds: Annotated[float, msgspec.Meta(ge=1e-15, le=1e9)]


class Record(msgspec.Struct, frozen=True):
    measured: Annotated[datetime, msgspec.Meta(tz=True)]
    machine: str
    benchmarks: dict[str, _Timing]
    commit: str | None = None
    uncommitted: bool = False
    failed: dict[str, str] = {}


class Change(msgspec.Struct, frozen=True):
    id: str
    verdict: str = ""
    change_pct: float | None = None
    base_seconds: float | None = None
    head_seconds: float | None = None
    note: str = ""


class Comparison(msgspec.Struct, frozen=True):
    benchmarks: list[Change]
    passed: bool | None
    """None for two runs from the history, which were not measured side by side."""
    error: str = ""


@dataclass(frozen=True)
class Series:
    """One benchmark on one machine."""

    name: str
    times: list[tuple[str, float]]
    """By commit, oldest first. There are none if it has only ever failed."""
    steps: list[steps.Step]
    failure: str | None
    """Why it failed in the newest run."""
    is_in_newest: bool


def default_path(project: Project) -> Path:
    """Where rlbench's own settings put it."""
    name = ".benchmarks/history.jsonl"
    with suppress(OSError, ReleaseError, KeyError, TypeError):
        name = parse_toml((project.repo.root / "pyproject.toml").read_bytes(), "")["tool"]["rlbench"]["history"]
    return project.repo.root / str(name)


def read_history(file: Path, tell: Callable[[str], None]) -> list[Record]:
    """The runs of whole commits, in the order in which they were measured."""
    if file.stat().st_size > _LARGEST_FILE:
        raise ReleaseError(f"{file} is larger than the limit of {_LARGEST_FILE >> 20} MB. Remove its oldest lines.")
    records, damaged = [], []
    for number, line in enumerate(re.split(r"\r\n?|\n", decode(file.read_bytes())), 1):
        try:
            if line.strip():
                _require_format(line, str(file))
                records.append(msgspec.json.decode(line, type=Record))
        except (msgspec.DecodeError, RecursionError):
            damaged.append(number)
    if damaged and not records:
        raise ReleaseError(f"{file} is not a history that `rlbench run` wrote. Name another file with --benchmarks.")
    for number in damaged:
        tell(f"warning: Line {number} of {file} is damaged, and is left out.")
    return sorted((each for each in records if each.commit and not each.uncommitted), key=lambda each: each.measured)


def read_comparison(data: bytes) -> Comparison:
    try:
        _require_format(text := decode(data), "The result")
        return msgspec.json.decode(text, type=Comparison)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ReleaseError(f"It is not the output of `rlbench compare --json` ({error}).") from error


def by_machine(records: Sequence[Record], trunk: Sequence[str]) -> dict[str, list[Series]]:
    """The runs at the `trunk`'s commits, which are oldest first. The benchmarks with the newest steps come first."""
    runs: dict[str, dict[str | None, Record]] = defaultdict(dict)
    for record in reversed(records):
        runs[record.machine].setdefault(record.commit, record)
    positions = {commit: position for position, commit in enumerate(trunk)}

    def newest_step(series: Series) -> int:
        return max((positions[series.times[step.at][0]] for step in series.steps), default=-1)

    found = {}
    for machine, by_commit in runs.items():
        if on_trunk := [(commit, by_commit[commit]) for commit in trunk if commit in by_commit][-_MOST_RUNS:]:
            names = sorted(
                {name for _, record in on_trunk for name in record.benchmarks} | on_trunk[-1][1].failed.keys()
            )
            found[machine] = sorted((_series(name, on_trunk) for name in names), key=newest_step, reverse=True)
    return found


def compare(records: Sequence[Record], head: str, ancestors: Sequence[str]) -> Comparison | None:
    """The newest run of `head`, beside that of its nearest ancestor on the same machine. `ancestors` end with it."""
    ours = next((record for record in reversed(records) if record.commit == head), None)
    others = {record.commit: record for record in records if ours and record.machine == ours.machine}
    base = next((others[commit] for commit in reversed(ancestors) if commit in others), None)
    if ours is None or base is None:
        return None
    changes = []
    for name in ours.benchmarks.keys() & base.benchmarks.keys():
        before, after = base.benchmarks[name].seconds, ours.benchmarks[name].seconds
        changes.append(Change(name, "", 100 * (after / before - 1), before, after))
    changes.sort(key=lambda change: (-(change.change_pct or 0), change.id))
    return Comparison([*(Change(name, "failed", note=why) for name, why in ours.failed.items()), *changes], None)


def _series(name: str, runs: Sequence[tuple[str, Record]]) -> Series:
    times = [(commit, record.benchmarks[name].seconds) for commit, record in runs if name in record.benchmarks]
    found, newest = steps.find([seconds for _, seconds in times]), runs[-1][1]
    return Series(name, times, found, newest.failed.get(name), name in newest.benchmarks)


def _require_format(document: str, name: str) -> None:
    if (found := msgspec.json.decode(document, type=_Versioned).format) != _FORMAT:
        raise ReleaseError(f"{name} has format {found}, and this version reads format {_FORMAT}. Upgrade rlrelease.")
