"""`run`, and its history file: one JSON line for each run, so that appending can never harm the earlier ones."""

import fcntl
import json
import os
import platform
import re
import time
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from typing import Annotated

import msgspec

from .errors import BenchError
from .git import Repository
from .judging import gist
from .measuring.alone import run_alone
from .measuring.turns import Benchmark
from .measuring.workers import require_benchmarks, started
from .processes import scratch_folder
from .project import Origin
from .request import Request
from .sides.side import prepare
from .text import decode

FORMAT = 1
PROCESSES = 5
_Seconds = Annotated[float, msgspec.Meta(ge=1e-15, le=1e9)]
_Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class Timing(msgspec.Struct, frozen=True):
    """Time per call: the median of several fresh processes, and the least and greatest of them."""

    seconds: _Seconds
    low: _Seconds
    high: _Seconds


class Record(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    commit: str | None = None
    subject: str = ""
    uncommitted: bool = False
    committed: _Moment | None = None
    measured: _Moment
    machine: str
    benchmarks: dict[str, Timing]
    failed: dict[str, str] = {}


def record(request: Request, origin: Origin) -> Record:
    times: dict[str, list[float]] = defaultdict(list)
    failed: dict[str, str] = {}
    with scratch_folder() as scratch:
        request.progress(f"Setting up {origin.label}", 0, 0)
        side = prepare(request.project, origin, scratch / "head", request.settings)
        job, deadline = request.job(side), time.monotonic() + request.settings.budget
        with started(job, [("head", side)]) as (worker,):
            require_benchmarks(worker, job)
        failed |= {path: gist(worker.absence(path)) for path in worker.errors}
        working = {test: Benchmark.marked(test, marked) for test, marked in worker.benchmarks.items()}
        for process in range(PROCESSES):
            queue = list(working.values())
            for done, (run, benchmark) in enumerate(zip(run_alone(job, "head", side, queue), queue, strict=True)):
                request.progress(f"Process {process + 1} of {PROCESSES}", done + 1, len(queue))
                if run.problem:
                    del working[benchmark.id]
                    failed |= {} if run.problem.kind == "skipped" else {benchmark.id: gist(run.problem)}
                elif run.parallel and not benchmark.parallel:
                    working[benchmark.id] = Benchmark.marked(benchmark.id, multiprocess=True)
                else:
                    times[benchmark.id].append(run.mean())
            if time.monotonic() > deadline and times.keys() >= working.keys():
                break
    if not working:
        reason = next((f"{test}: {message}" for test, message in failed.items()), "all were skipped")
        raise BenchError(f"No benchmark ran, so nothing was recorded ({reason}). Try the suite under plain pytest.")
    repo = Repository(origin.folder) if origin.folder else request.project.repo
    subject, committed, changes = "", None, ""
    if repo and origin.commit:
        subject, committed = repo.describe(origin.commit, "%s"), repo.describe(origin.commit, "%cI")
        history = f":(exclude,glob)**/{Path(request.settings.history).name}"
        changes = repo.run("status", "--porcelain", "--untracked-files=no", "--", ".", history) if origin.folder else ""
    return Record(
        commit=origin.commit,
        subject=subject,
        uncommitted=bool(changes),
        committed=datetime.fromisoformat(committed) if committed else None,
        measured=datetime.now(UTC).replace(microsecond=0),
        machine=_machine(),
        benchmarks={test: Timing(median(got), min(got), max(got)) for test in working if (got := times[test])},
        failed=failed,
    )


def append(file: Path, entry: Record) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a+b") as stream:
        fcntl.flock(stream, fcntl.LOCK_EX)
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - 1))
        separator = b"" if stream.read(1) in (b"", b"\n") else b"\n"
        stream.write(separator + msgspec.json.encode(entry) + b"\n")


def read(file: Path) -> tuple[list[Record], list[int]]:
    """The runs, and the numbers of any lines that are damaged, as by a full disk or a merge conflict."""
    records, damaged = [], []
    for number, line in enumerate(re.split(r"\r\n?|\n", decode(file.read_bytes())), 1):
        if not line.strip():
            continue
        try:
            document = json.loads(line)
            if isinstance(document, dict) and (found := document.get("format", FORMAT)) != FORMAT:
                raise BenchError(f"{file} has format {found!r}, and this version reads {FORMAT}. Upgrade rlbench.")
            records.append(msgspec.convert(document, Record))
        except (ValueError, RecursionError, msgspec.ValidationError):
            damaged.append(number)
    if damaged and not records:
        raise BenchError(f"{file} is not a history that `rlbench run` wrote. Name another file with --history.")
    return records, damaged


def _machine() -> str:
    """What makes times comparable. It leaves out the host's name, which differs on every CI runner."""
    cpu = platform.machine()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        cpu = next(line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    python = ".".join(platform.python_version_tuple()[:2])
    return f"{cpu}, {os.cpu_count()} cores, {platform.system()}, Python {python}"
