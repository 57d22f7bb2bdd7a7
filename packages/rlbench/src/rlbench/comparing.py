"""`compare`: setting both sides up, choosing what to measure, and putting the result together."""

import hashlib
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from .answers import concluded
from .instructions import counting, require_valgrind
from .measuring.workers import started
from .memory import require_memory_gauge
from .processes import scratch_folder
from .project import Origin
from .reach.changes import Change
from .reach.selection import ReachesAll
from .request import Request
from .results import Comparison, Label, Row, Shard, by_importance, short_names
from .running import Findings, run_suite
from .settings import matches
from .sides.side import Side, build, copy
from .sides.suite import share

Pythons = tuple[str | None, str | None]


def compare(
    request: Request,
    base: Origin,
    head: Origin,
    shard: Shard | None = None,
    pythons: Pythons = (None, None),
    affected: bool = False,
) -> Comparison:
    start = time.monotonic()
    settings = request.settings
    require_memory_gauge(settings)
    if settings.instructions:
        require_valgrind()
    with scratch_folder() as scratch:
        found = _compare(request, scratch, (base, head), shard or Shard(1, 1), pythons, affected)
    if shard:
        shard = replace(shard, suite=hashlib.sha256(ascii(found.ids).encode()).hexdigest())
    names = short_names(found.ids)
    result = Comparison(
        passed=False,
        rule="instructions" if settings.instructions else "paired",
        base=Label(base.label, base.commit),
        head=Label(head.label, head.commit),
        benchmarks=by_importance(replace(row, name=names[row.id]) for row in found.rows),
        shard=shard,
        seconds=round(time.monotonic() - start, 1),
        notes=found.notes + _unused_patterns(request, found.ids),
        max_undecided_pct=settings.max_undecided,
    )
    return concluded(result)


def _compare(
    request: Request, scratch: Path, origins: Sequence[Origin], shard: Shard, pythons: Pythons, affected: bool
) -> Findings:
    folders = scratch / "base", scratch / "head"
    roots = [copy(request.project, origin, folder) for origin, folder in zip(origins, folders, strict=True)]

    def built(index: int) -> Side:
        request.progress(f"Setting up {origins[index].label}", 0, 0)
        return build(request.project, origins[index], folders[index], roots[index], request.settings, pythons[index])

    notes = []
    change = None
    if affected and any(pythons):
        notes.append("Every benchmark was measured, because a side has an interpreter of its own.")
    elif affected:
        change = Change(request, *folders)
    if change and change.is_only_prose() and (ids := change.known_unreached()):
        return _all_unreached(ids, shard)
    head = built(1)
    if change and change.is_only_prose() and (ids := _unreached_by_prose(request, change, head)):
        return _all_unreached(ids, shard)
    base = built(0)

    job = request.job(head, base)
    base_has_suite = job.suite.path.is_absolute() or bool(job.suite.files(base))
    if original := share(job.suite, head, base):
        notes.append("The suite differs between the sides, so the head's copy ran on both.")
    try:
        unreached = change.unreached(job, base, head) if change else set()
    except ReachesAll as reason:
        unreached = set()
        notes.append(f"The change may reach every benchmark, because {reason}.")
    if request.settings.instructions:
        job = counting(job)
    found = run_suite(request, job, (base, head), original, base_has_suite, shard, unreached)
    return Findings(found.rows, found.ids, notes + found.notes)


def _unreached_by_prose(request: Request, change: Change, head: Side) -> list[str]:
    """Every benchmark, if no code names what changed and the suite can be collected. Then no map is needed."""
    job = request.job(head)
    if change.is_named(job, head):
        return []
    request.progress("Collecting", 0, 0)
    with started(job, [("head", head)]) as (worker,):
        return [] if worker.errors else list(worker.benchmarks)


def _all_unreached(ids: Sequence[str], shard: Shard) -> Findings:
    ids = sorted(ids)
    return Findings([Row(name=test, id=test, verdict="unreached") for test in shard.part(ids)], ids, [])


def _unused_patterns(request: Request, ids: Sequence[str]) -> list[str]:
    if request.keyword:
        return []
    patterns = (*request.settings.thresholds, *request.settings.accept)
    unused = [pattern for pattern in patterns if not any(matches(pattern, test) for test in ids)]
    return [f"No benchmark matches {pattern!r}, which has a threshold or is accepted." for pattern in unused]
