"""Saying why a benchmark is slower: the functions whose time grew most, from a profile of both sides."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from . import rule
from .measuring.pairs import Pairs
from .measuring.probes import probe
from .measuring.trials import Trial
from .measuring.turns import Run
from .results import Cause, Row, by_importance

_MOST_BENCHMARKS = 20
_MOST_CAUSES = 3
_LEAST_SHARE_PCT = 10
_EFFORT = 8


def with_causes(pairs: Pairs, trials: Sequence[Trial], rows: Mapping[str, Row]) -> list[Row]:
    """The rows of the worst of the slower benchmarks, with their causes."""
    worst = by_importance(row for row in rows.values() if row.verdict == "slower")[:_MOST_BENCHMARKS]
    by_id = {trial.benchmark.id: trial for trial in trials}
    benchmarks = [dataclasses.replace(by_id[row.id].benchmark, effort=_EFFORT) for row in worst]
    profiling = dataclasses.replace(pairs, job=dataclasses.replace(pairs.job, meter="profile"))
    found = []
    for test, (base, head) in probe(profiling, benchmarks, "Profiling").items():
        statistic = "total" if rule.totals_differ(by_id[test].scores()) else "typical"
        found.append(replace(rows[test], causes=_causes(base, head, statistic)))
    return found


def _causes(base: Run, head: Run, statistic: str) -> list[Cause]:
    before = {(_path(base, entry["file"]), entry["name"]): entry[statistic] for entry in base.findings}
    after = {(_path(head, entry["file"]), entry["name"]): entry for entry in head.findings}
    # Time that has left functions which the head no longer runs has moved to those that only it runs.
    gone = sum(before[key] for key in before.keys() - after.keys())
    new = sum(after[key][statistic] for key in after.keys() - before.keys())
    growth = {}
    for (file, name), entry in after.items():
        earlier = before.get((file, name), entry[statistic] * gone / max(new, 1))
        growth[name, file, entry["line"]] = max(0, entry[statistic] - earlier)
    whole = sum(growth.values())
    causes = [Cause(*place, round(100 * added / whole, 1)) for place, added in growth.items() if added]
    causes.sort(key=lambda cause: -cause.share_pct)
    return [cause for cause in causes[:_MOST_CAUSES] if cause.share_pct >= _LEAST_SHARE_PCT]


def _path(run: Run, file: str) -> str:
    """From the top of the repository, or from where the side's packages were installed."""
    return str(Path(*Path(file).relative_to(run.worker.side.folder).parts[1:]))
