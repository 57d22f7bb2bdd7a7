"""Running benchmarks on one side, with nothing to compare them to."""

import random
from collections.abc import Iterator, Sequence

from ..sides.side import Side
from .jobs import Job
from .turns import Benchmark, Run, measure
from .workers import started


def run_alone(job: Job, role: str, side: Side, benchmarks: Sequence[Benchmark]) -> Iterator[Run]:
    """A run of each benchmark in order, in one fresh process, or in another after a crash."""
    queue = list(benchmarks)
    while queue:
        with started(job, [(role, side)], hash_seed=random.randrange(1, 2**32)) as (worker,):
            stillborn = worker.death is not None
            while queue and (stillborn or not worker.death):
                benchmark = queue.pop(0)
                if benchmark.id not in worker.benchmarks:
                    yield Run(worker, problem=worker.absence(benchmark.id))
                    continue
                following = queue[0].id if queue and not benchmark.apart else None
                yield from measure([worker], benchmark, following, job.settings, seed=0)
