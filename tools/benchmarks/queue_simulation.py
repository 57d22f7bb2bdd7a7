"""Run the merge queue's search over many made-up campaigns, with no git and no GitHub, and count the CI runs.

    python -m tools.benchmarks.queue_simulation [--seeds 200]

A campaign has 100 requests, of which 5 each break a test of their own in one job. Each job of each run also fails by
chance 5% of the time, in one of its 3 flaky tests. Nothing is known of those beforehand.
"""

import argparse
import random
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from tools.release.merging import queue as queues
from tools.release.merging.options import MergeSettings
from tools.release.merging.queue import Batch, Failure, Failures, Queue

REQUESTS, BAD, FLAKE_RATE, FLAKY_TESTS, TARGET = 100, 5, 0.05, 3, 50
_MOST_RUNS = 1000


class Campaign:
    def __init__(self, seed: int, jobs: int, *, names_tests: bool = True) -> None:
        self._chance, self._names_tests = random.Random(seed), names_tests
        self.jobs = [f"job{number}" for number in range(jobs)]
        self.requests = list(range(REQUESTS))
        self.bad = {request: self._chance.choice(self.jobs) for request in self._chance.sample(self.requests, BAD)}

    def failures(self, members: Sequence[int]) -> Failures:
        """Of one run that holds these requests."""
        found = [Failure(self.bad[member], f"test_broken_by_{member}") for member in members if member in self.bad]
        for job in self.jobs:
            if self._chance.random() < FLAKE_RATE:
                found.append(Failure(job, f"test_flaky_{job}_{self._chance.randrange(FLAKY_TESTS)}"))
        return tuple(found) if self._names_tests else tuple(dict.fromkeys(Failure(each.job) for each in found))


@dataclass
class Outcome:
    runs: int = 0
    landed: list[int] = field(default_factory=list)
    rejected: list[int] = field(default_factory=list)


def simulate(requests: Sequence[int], failures: Callable[[Sequence[int]], Failures]) -> Outcome:
    """Until the queue has nothing more to test."""
    outcome, queue = Outcome(), Queue()
    while outcome.runs < _MOST_RUNS:
        waiting = [each for each in requests if each not in (*outcome.landed, *outcome.rejected)]
        queue, tree = queues.among(queue, waiting, outcome.landed), str(len(outcome.landed))
        if (members := queues.choose(queue, waiting, MergeSettings().batch_size, tree, 0)) is None:
            break
        outcome.runs += 1
        queue, rejected = queues.after(
            replace(queue, batch=Batch("", members, (tree,), 0, 0)), failures(members), (), 0
        )
        outcome.rejected += rejected
        if queue.batch:
            outcome.landed += members
            queue = replace(queue, batch=None)
    return outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=200)
    seeds = parser.parse_args().seeds
    print(f"| Jobs | Logs name the test | Mean runs | Most | Over {TARGET} | Lost a good one | Landed a bad one |")
    for names_tests in (True, False):
        for jobs in (1, 4, 10):
            campaigns = [Campaign(seed, jobs, names_tests=names_tests) for seed in range(seeds)]
            results = [(each, simulate(each.requests, each.failures)) for each in campaigns]
            runs = [outcome.runs for _, outcome in results]
            over = sum(count > TARGET for count in runs)
            lost = sum(len(outcome.landed) < REQUESTS - BAD for _, outcome in results)
            wrong = sum(bool(each.bad.keys() & outcome.landed) for each, outcome in results)
            named = "Yes" if names_tests else "No"
            print(f"| {jobs} | {named} | {statistics.mean(runs):.1f} | {max(runs)} | {over} | {lost} | {wrong} |")


if __name__ == "__main__":
    main()
