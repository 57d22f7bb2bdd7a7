"""The decision rule under noise: how often it is right, and how seldom it raises a false alarm."""

import random
from collections import Counter
from statistics import fmean

import pytest

from rlbench import rule
from tools.benchmarks.gate.simulation import Noise, unchanged_suites, verdict

USUAL = Noise(bias=1.3, jitter=0.8)


def outcomes(noise, *change, runs=200):
    rng = random.Random(0)
    return Counter(verdict(rng, noise, 145, *change) for _ in range(runs))


def chances_under_gross_noise(suite_size):
    """The exact chance of each verdict for an unchanged benchmark whose every score is far up or far down."""
    verdicts, undecided = Counter(), {(0, 0): 1.0}
    while undecided:
        following = Counter()
        for (ups, downs), chance in undecided.items():
            scores = [rule.Score(50, 50)] * ups + [rule.Score(-50, -50)] * downs
            if decision := rule.decide(scores, 3, suite_size):
                verdicts[decision] += chance
            else:
                following[ups + 1, downs] += chance / 2
                following[ups, downs + 1] += chance / 2
        undecided = following
    return verdicts


@pytest.mark.parametrize("size", [1, 145])
def test_the_betting_test_keeps_to_its_share_of_one_false_alarm_in_a_hundred(size):
    assert sum(rule.FALSE_ALARMS) == pytest.approx(0.01)
    chances = chances_under_gross_noise(size)

    for false_alarm in ("slower", "faster"):
        assert 0.0004 < size * chances[false_alarm] <= rule.FALSE_ALARMS.betting


def test_unchanged_suites_with_the_usual_noise_pass():
    found = unchanged_suites(random.Random(0), suites=200, size=10)

    assert found["same"] == 200
    assert max(found["slower"], found["faster"]) <= 2


@pytest.mark.parametrize("planted", [5, 10, 100])
def test_a_bisection_takes_few_pairs_to_place_a_commit_and_never_the_wrong_end(planted):
    rng, placed = random.Random(0), Counter()
    for _ in range(1000):
        noise = Noise.draw(rng)
        for change, truth in ((0, "same"), (planted, "slower")):
            scores = [noise.score(rng, change, change) for _ in range(3)]
            assert rule.place(scores[:2], rule.points(planted)) is None
            placed[{None: "open", truth: "right"}.get(rule.place(scores, rule.points(planted)), "wrong")] += 1

    assert placed["wrong"] == 0
    assert placed["right"] > {5: 0, 10: 200, 100: 1600}[planted]


@pytest.mark.parametrize(
    ("typical", "total", "expected"),
    [
        (10, 10, "slower"),
        (5, 5, "slower"),
        (0, 15, "slower"),
        (-10, -10, "faster"),
        (1, 1, "same"),
        (10, -20, "faster"),
    ],
)
def test_changes_get_their_verdicts(typical, total, expected):
    assert outcomes(USUAL, typical, total, runs=100)[expected] >= 95


def test_a_certain_change_below_the_threshold_passes():
    assert outcomes(Noise(bias=0.1, jitter=0.05), 2, runs=50)["slower"] == 0


def test_a_very_noisy_benchmark_is_seldom_called_the_same_and_never_slower():
    found = outcomes(Noise(bias=23, jitter=1), 0, runs=20)

    assert found["inconclusive"] >= 15
    assert found["slower"] == found["faster"] == 0


def test_the_interval_covers_the_truth():
    rng = random.Random(0)
    estimates = [rule.estimate([USUAL.score(rng, 7, 7) for _ in range(12)]) for _ in range(500)]

    assert 0.92 <= fmean(found.low <= rule.points(7) <= found.high for found in estimates) <= 0.98
