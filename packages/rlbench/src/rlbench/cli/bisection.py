"""`bisect`."""

from collections.abc import Iterator
from typing import Any

import click

from .. import bisecting
from ..reports.terminal import interval
from ..text import duration, percent, printable
from .common import Invocation, invocation, min_change_option, no_fork_option, suite_options


@click.command()
@click.argument("good")
@click.argument("bad")
@suite_options
@min_change_option
@no_fork_option
@invocation
def bisect(run: Invocation, good: str, bad: str, **flags: Any) -> None:
    """Name the commit after GOOD that made a benchmark slower.

    Of the benchmarks that -k matches, it follows the one that slowed most. Exits 1 if it can name no commit.
    """

    def tell(step: bisecting.BisectStep) -> None:
        run.tell(f"{step.commit[:10]} {step.verdict:7} {percent(step.change_pct):>8}  {step.subject}")

    project = run.project()
    before, after = project.origin(good), project.origin(bad)
    with run.request(project, after, **flags) as request:
        result = bisecting.bisect(request, before, after, tell)
    run.show(result, map(printable, _lines(result, good, bad)))
    if result.commit is None:
        run.answer_no()


def _lines(result: bisecting.Bisection, good: str, bad: str) -> Iterator[str]:
    if result.merge_base:
        yield f"{bad} does not descend from {good}, so the search began at their merge base."
        good = result.merge_base[:10]
    if (row := result.benchmark) is None:
        yield f"No benchmark is measurably slower at {bad} than at {good}, so there is nothing to find."
        return
    if result.commit:
        yield f"{result.commit} made {row.name} slower: {result.subject}"
    else:
        yield f"One of these commits made {row.name} slower. All but the last cannot run it."
        yield from (f"  {commit}" for commit in result.candidates)
    change = f"{percent(row.change_pct)} ({interval(row.low_pct, row.high_pct)})"
    yield f"  {duration(row.base_seconds)} to {duration(row.head_seconds)}, {change}"
    if row.verdict != "slower":
        yield "By itself that is too small to be sure of. The slowdown may have built up over several commits."
    if result.also_slower:
        yield f"Also slower at {bad}, perhaps for another reason: {', '.join(result.also_slower)}"
