"""Running benchmarks once more in a pair, with a meter other than the clock."""

from collections.abc import Sequence
from dataclasses import replace

from .pairs import Pairs
from .turns import Benchmark, Run, measure


def probe(pairs: Pairs, benchmarks: Sequence[Benchmark], doing: str) -> dict[str, tuple[Run, Run]]:
    """The base's run and the head's, of each benchmark that both completed. A crash costs a new pair."""
    found = {}
    queue = list(benchmarks)
    while queue:
        with pairs.fresh() as workers:
            while queue:
                pairs.progress(doing, len(benchmarks) - len(queue), len(benchmarks))
                benchmark = replace(queue.pop(0), call_seconds=[])
                if all(benchmark.id in worker.benchmarks for worker in workers):
                    base, head = measure(workers, benchmark, None, pairs.job.settings, seed=0)
                    if not base.problem and not head.problem:
                        found[benchmark.id] = base, head
                if any(worker.death for worker in workers):
                    break
    return found
