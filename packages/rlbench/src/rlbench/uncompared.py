"""Rows for the benchmarks that at least one side cannot run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .judging import broken_row, head_only_row
from .measuring.alone import run_alone
from .measuring.pairs import Pairs
from .measuring.turns import Benchmark, Run
from .measuring.workers import Problem, Worker
from .results import Row
from .sides.side import Side


@dataclass(frozen=True)
class OwnSuite:
    """The base's suite, as it was before the head's took its place."""

    exists: bool
    collector: Worker
    side: Side | None
    """The base with that suite, if it differs from the head's."""

    def lacks(self, test: str) -> bool:
        """Where it has no benchmarks, or cannot collect them, none is known to be new."""
        benchmarks = self.collector.benchmarks
        return bool(benchmarks) and test not in benchmarks and self.collector.absence(test).kind == "skipped"


def uncompared_rows(
    pairs: Pairs, problems: Mapping[str, Mapping[str, Problem]], own: OwnSuite, marks: Mapping[str, bool]
) -> list[Row]:
    """`problems` has each benchmark's trouble with the head's suite, by side. `marks` says which are multiprocess."""

    def run(role: str, side: Side, tests: Sequence[str]) -> dict[str, Run]:
        benchmarks = [Benchmark.marked(test, marks.get(test, False)) for test in tests]
        return dict(zip(tests, run_alone(pairs.job, role, side, benchmarks), strict=True))

    head_runs = run("head", pairs.head, sorted(test for test, found in problems.items() if "head" not in found))
    on_base = {test: found["base"] for test, found in problems.items() if "base" in found}
    on_its_own: dict[str, Problem | None] = dict(on_base)
    if own.side:
        # The head's copy of a benchmark may be what is broken, so ask the base's own copy how things were.
        on_its_own = {test: own.collector.absence(test) for test in on_base}
        again = run("base", own.side, sorted(on_base.keys() & own.collector.benchmarks.keys()))
        on_its_own |= {test: found.problem for test, found in again.items()}

    rows, settings = [], pairs.job.settings
    for test, found in problems.items():
        before = on_its_own.get(test)
        if head := found.get("head") or head_runs[test].problem:
            rows.append(broken_row(test, before, head, settings))
        else:
            base_is_broken = own.exists and before is not None and before.kind != "skipped"
            rows.append(head_only_row(test, on_base[test], head_runs[test], base_is_broken, settings))
    return [row for row in rows if row]
