"""Gating on peak memory: the most that one call adds."""

import dataclasses
import sys
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from .errors import BenchError
from .measuring.pairs import Pairs
from .measuring.probes import probe
from .measuring.trials import Trial
from .measuring.turns import Run
from .results import Memory, Row
from .settings import Settings

_PAIRS_TO_CONVICT = 3
_NOISE_BYTES = {"allocated": 16_000, "resident": 2_000_000}
_ONE_CALL = 1e-9


def require_memory_gauge(settings: Settings) -> None:
    if settings.min_memory_change and sys.platform != "linux":
        raise BenchError("Peak memory can be measured only on Linux. Leave out --min-memory-change.")


def with_memory(pairs: Pairs, trials: Sequence[Trial], rows: Mapping[str, Row]) -> list[Row]:
    """The rows of the benchmarks that both sides ran, with their memory. One is larger only if every pair says so."""
    settings = pairs.job.settings
    if not settings.min_memory_change:
        return []
    job = dataclasses.replace(pairs.job, meter="memory", settings=replace(settings, turn_time=_ONE_CALL))
    measuring = dataclasses.replace(pairs, job=job)
    found: dict[str, Memory | None] = {}
    queue = [dataclasses.replace(trial.benchmark, effort=1) for trial in trials if not trial.abandoned]
    for _ in range(_PAIRS_TO_CONVICT):
        found |= dict.fromkeys(benchmark.id for benchmark in queue)
        for test, (base, head) in probe(measuring, queue, "Measuring memory").items():
            found[test] = _compare(test, base, head, settings)
        queue = [benchmark for benchmark in queue if (memory := found[benchmark.id]) and memory.larger]
    return [_row(rows[test], memory, settings) for test, memory in found.items()]


def _compare(test: str, base: Run, head: Run, settings: Settings) -> Memory:
    assert settings.min_memory_change
    for gauge, noise in _NOISE_BYTES.items():
        before, after = base.findings[gauge], head.findings[gauge]
        change_pct = 100 * (after - before) / max(before, 1)
        if after - before > noise and change_pct >= settings.min_memory_change:
            return Memory(before, after, larger=True, accepted=settings.accepts(test, change_pct))
    gauge = "allocated"
    if head.findings["resident"] - head.findings["allocated"] > _NOISE_BYTES["resident"]:
        gauge = "resident"
    return Memory(base.findings[gauge], head.findings[gauge], larger=False)


def _row(row: Row, memory: Memory | None, settings: Settings) -> Row:
    if memory:
        return replace(row, memory=memory)
    note = f"Its memory could not be measured. {row.note}".strip()
    return replace(row, note=note, unanswered=not settings.accepts(row.id, 0))
