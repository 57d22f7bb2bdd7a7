"""Screening and confirming, on samples that are written out or drawn."""

import math
import random

import pytest

from rlbench import rule, screening
from rlbench.measuring.samples import Sample
from rlbench.measuring.trials import Trial
from rlbench.measuring.turns import Benchmark


def sample(base, head, head_went_first=False):
    score = 100 * math.log(head / base)
    return Sample(rule.Score(score, score), base, head, head, head_went_first)


def decided(samples, others=(), suite_size=145):
    """The verdict and its number of pairs, in a suite whose other benchmarks began with the `others` or unchanged."""
    firsts = [*others, *[sample(1, 1)] * (suite_size - 1 - len(others))]
    trial = Trial(Benchmark("it"), threshold=3)
    trials = [trial, *(Trial(Benchmark("other"), threshold=3, samples=[first]) for first in firsts)]
    for one in samples:
        trial.add(one, trials, suite_size)
        if trial.decision:
            return trial.decision, len(trial.samples)
    return None


def series(ratio, drift=1):
    return [sample(drift ** (n % 2), ratio * drift ** (n % 2), head_went_first=n % 2 == 0) for n in range(30)]


@pytest.mark.parametrize(("ratio", "expected"), [(2, "slower"), (100, "slower"), (0.5, "faster")])
@pytest.mark.parametrize("suite_size", [1, 145, 5000])
def test_a_large_change_takes_six_pairs_in_a_suite_of_any_size(ratio, expected, suite_size):
    assert decided(series(ratio), suite_size=suite_size) == (expected, 6)


def test_a_change_that_is_smaller_than_the_machines_drift_takes_ten():
    assert decided(series(1.1, drift=1.5)) == ("slower", 10)


def test_the_flagged_benchmarks_share_the_allowance():
    assert decided(series(2), others=[sample(1, 2)] * 30) == ("slower", 9)
    assert decided(series(2), others=[sample(2, 1)] * 30) == ("slower", 6)


def test_a_benchmark_that_the_first_pair_did_not_flag_gets_no_short_cut():
    assert decided([sample(1, 1), *series(2)])[1] > 15


def test_one_pair_that_disagrees_ends_the_short_cut():
    assert decided([*series(2)[:3], sample(1, 1), *series(2)])[1] > 15


def test_a_side_that_always_went_first_is_not_set_apart_by_that():
    assert decided([sample(1, 2, head_went_first=True)] * 30) == ("slower", 10)


def test_a_shard_gets_its_share_of_the_allowance():
    trial = Trial(Benchmark("it"), threshold=3)
    for one in series(2)[:6]:
        trial.add(one, [trial], suite_size=10)

    assert trial.decision is None


@pytest.mark.parametrize("drift", [0, 1])
def test_processes_of_wildly_different_speeds_keep_to_the_allowance(drift):
    rng, runs, alarms = random.Random(0), 10_000, 0
    for _ in range(runs):
        samples = [sample(1, 2)]
        while len(samples) < 12 and samples[-1].head_seconds > samples[-1].base_seconds:
            level = rng.lognormvariate(0, 5 * drift)
            base, head = (level * rng.lognormvariate(0, 10) for _ in range(2))
            samples.append(sample(base, head, rng.random() < 0.5))
            if screening.confirm(samples, threshold_pct=3, flagged=1):
                alarms += 1
                break

    assert 0 < alarms / runs <= rule.FALSE_ALARMS.agreeing + rule.FALSE_ALARMS.apart
