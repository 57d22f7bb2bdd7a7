"""Counting instructions under Valgrind, in place of timing. The workers report each as a nanosecond."""

import dataclasses
import shutil

from msgspec.structs import replace

from .errors import BenchError
from .measuring.jobs import Job
from .results import Row

_SLOWDOWN = 50
"""Roughly how many times slower a program runs under Callgrind."""
_INSTRUCTIONS_IN_A_TURN = 4e6
_MOST_INSTRUCTIONS = 4e7


def require_valgrind() -> None:
    if shutil.which("valgrind") is None:
        raise BenchError("--instructions needs Valgrind. Install it from your system's packages or from conda-forge.")


def counting(job: Job) -> Job:
    settings = replace(
        job.settings,
        timeout=job.settings.timeout * _SLOWDOWN,
        turn_time=_INSTRUCTIONS_IN_A_TURN / 1e9,
        max_time=_MOST_INSTRUCTIONS / 1e9,
    )
    return dataclasses.replace(job, meter="instructions", settings=settings)


def as_counts(row: Row) -> Row:
    base, head = (round(seconds * 1e9) if seconds else None for seconds in (row.base_seconds, row.head_seconds))
    no_times = replace(row, base_seconds=None, head_seconds=None, head_max_seconds=None)
    return replace(no_times, base_instructions=base, head_instructions=head)
