"""Making the base's map, by tracing each benchmark that the cached map does not already describe."""

from contextlib import closing, suppress
from dataclasses import replace

from ..measuring.forks import Forks
from ..measuring.jobs import Job
from ..measuring.turns import Benchmark, measure
from ..measuring.workers import started
from ..request import Progress
from ..sides.side import Side
from .maps import Map, Reach, read_trace
from .selection import ReachesAll, affected
from .snapshots import Snapshot


def map_side(job: Job, side: Side, snapshot: Snapshot, cached: Map | None, progress: Progress) -> Map:
    """Each benchmark gets a process to itself. Otherwise what one leaves in a cache would be hidden from the next."""
    if cached and not cached.snapshot.differences(snapshot):
        return cached
    known = _still_true(cached, snapshot)
    trace = side.folder / "trace"
    with closing(Forks(job, side, rotating=False)) as forks:
        job = replace(job, trace=trace, watches_reads=True)
        with started(replace(job, traces_collection=True), [("base", side)]) as (worker,):
            if worker.death:
                raise ReachesAll("the base cannot collect the suite")
        forks.learn([worker])
        collection, _ = read_trace(trace, side.folder)
        found = {test: known[test] for test in worker.benchmarks.keys() & known.keys()}
        unknown = [test for test in worker.benchmarks if test not in known]
        for done, test in enumerate(unknown):
            progress("Tracing what the benchmarks run", done, len(unknown))
            found[test] = _trace(job, side, forks, Benchmark.marked(test, worker.benchmarks[test]))
    return Map(snapshot=snapshot, collection=collection, benchmarks=found)


def _still_true(cached: Map | None, snapshot: Snapshot) -> dict[str, Reach]:
    """A benchmark that no change since then can reach still runs what it ran."""
    if cached:
        with suppress(ReachesAll):
            stale = affected(cached, cached.snapshot, snapshot)
            return {test: reach for test, reach in cached.benchmarks.items() if test not in stale}
    return {}


def _trace(job: Job, side: Side, forks: Forks, benchmark: Benchmark) -> Reach:
    assert job.trace
    job.trace.unlink(missing_ok=True)
    with started(job, [("base", side)], server=forks.server()) as (worker,):
        if benchmark.id not in worker.benchmarks:
            return Reach(opaque=True)
        (run,) = measure([worker], benchmark, None, job.settings, seed=0)
    forks.learn([worker])
    _, reach = read_trace(job.trace, side.folder)
    reach.opaque |= run.problem is not None
    return reach
