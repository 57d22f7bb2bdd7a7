"""The map of what each benchmark runs, and its cache."""

import hashlib
import json
import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

import msgspec

from ..request import Request
from ..worker.tracing import IMPORTED
from .snapshots import Snapshot, path_from

FORMAT = 1
_MOST_MAPS = 20


class Reach(msgspec.Struct):
    """What one benchmark did, with its set-up."""

    functions: set[tuple[str, str]] = set()
    """The file and qualified name of each that it ran."""
    opened: set[str] = set()
    """The files that it read, and the folders that it listed."""
    opaque: bool = False
    """Some of its work could not be seen, as when it starts another program."""


class Map(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    snapshot: Snapshot
    """The files that it is true of."""
    collection: Reach
    """What ran before any benchmark did."""
    benchmarks: dict[str, Reach]

    def loaded(self) -> set[str]:
        """The Python files that were imported."""
        return {path for reach in (self.collection, *self.benchmarks.values()) for path, _ in reach.functions}


def read_trace(file: Path, folder: Path) -> tuple[Reach, Reach]:
    """What a traced worker of the side in `folder` did while collecting, and what it did after."""
    collection, benchmark = Reach(), Reach()
    reach, timing = collection, False
    facts = [json.loads(line) for line in file.read_bytes().splitlines()] if file.exists() else []
    for fact in facts:
        match fact:
            case ["benchmark"]:
                reach = benchmark
            case ["timing" | "timed" as moment]:
                timing = moment == "timing"
            case ["ran", path, name]:
                reach.opaque |= timing and name == IMPORTED  # It times an import, which any statement can slow.
                reach.functions.add((path_from(folder, Path(path)), name))
            case ["opened", path]:
                reach.opened.add(path_from(folder, Path(path)))
            case ["opaque"]:
                reach.opaque = True
            case ["python", *arguments]:
                reach.opaque |= ["child", *arguments] not in facts
            case ["children worked"]:
                reach.opaque |= not any(kind in ("child", "fork") for kind, *_ in facts)
    return collection, benchmark


class Cache:
    """One file for each project, selection of benchmarks and set of dependencies. Losing it costs only time."""

    def __init__(self, request: Request) -> None:
        from platformdirs import user_cache_path

        settings = request.settings
        installed = sorted(f"{found.name} {found.version}" for found in distributions())
        selection = settings.suite, settings.source, settings.packages, settings.pytest_args, request.keyword
        key = ascii([request.project.root, selection, settings.min_calls, settings.max_time, sys.version, installed])
        self.file = user_cache_path("rlbench") / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.map"

    def load(self) -> Map | None:
        return read(self.file)

    def save(self, found: Map) -> None:
        sources = found.snapshot.only(found.loaded()).sources
        small = msgspec.structs.replace(found, snapshot=Snapshot(found.snapshot.digests, sources))
        with suppress(OSError, UnicodeEncodeError):
            self.file.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self.file.parent, suffix=".map", delete=False) as draft:
                draft.write(msgspec.json.encode(small))
            Path(draft.name).replace(self.file)
            _forget_oldest(list(self.file.parent.glob("*.map")))


def read(file: Path) -> Map | None:
    """None if it is missing, damaged or of another version. It is then made again."""
    try:
        found = msgspec.json.decode(file.read_bytes(), type=Map)
    except (OSError, msgspec.DecodeError):
        return None
    return found if found.format == FORMAT else None


def _forget_oldest(files: Sequence[Path]) -> None:
    for file in sorted(files, key=os.path.getmtime)[:-_MOST_MAPS]:
        file.unlink()
