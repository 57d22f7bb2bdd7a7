"""The queue's search for bad requests, with no GitHub."""

import random
import statistics

import pytest

from tools.benchmarks.queue_simulation import Campaign, simulate
from tools.release.merging.queue import Failure


def test_a_hundred_requests_with_five_bad_and_flaky_jobs():
    runs = []
    for seed in range(20):
        campaign = Campaign(seed, jobs=4)
        outcome = simulate(campaign.requests, campaign.failures)
        assert (set(outcome.rejected), len(outcome.landed)) == (set(campaign.bad), 95)
        runs.append(outcome.runs)
    assert statistics.mean(runs) <= 45


def test_a_flake_that_hides_a_real_failure_does_not_shift_the_blame():
    def failures(members):
        if len(members) == 8 and not flaked:
            flaked.append(members)
            return (Failure("tests", "flaky"),)
        return (Failure("tests", "broken"),) if 3 in members else ()

    flaked = []
    assert (simulate(list(range(16)), failures).rejected, len(flaked)) == ([3], 1)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", ["same test", "no test", "hides the others", "another each time"])
def test_the_search_ends_however_bad_requests_fail(kind, seed):
    chance = random.Random(seed)
    bad = set(chance.sample(range(30), chance.randint(1, 8)))

    def failures(members):
        if not (present := bad & set(members)):
            return ()
        tests = {
            "same test": "a",
            "no test": "",
            "hides the others": max(present),
            "another each time": chance.random(),
        }
        return (Failure("tests", str(tests[kind])),)

    outcome = simulate(list(range(30)), failures)
    assert (set(outcome.rejected), set(outcome.landed)) == (bad, set(range(30)) - bad)


def test_a_broken_branch_rejects_nobody_and_stops_using_ci():
    outcome = simulate(list(range(40)), lambda members: (Failure("tests", "old"),))
    assert (outcome.landed, outcome.rejected) == ([], [])
    assert outcome.runs <= 12
