"""The decision rule on scores that are written out. test_rule_simulation.py gives it noise."""

import itertools
import math
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlbench import rule
from rlbench.rule import Estimate, Score

THRESHOLD_PCT = 3
THRESHOLD = rule.points(THRESHOLD_PCT)
either_way = pytest.mark.parametrize("sign", [1, -1])


def pairs(count, typical=0, total=None, *, typical_noise=0, total_noise=0):
    """Scores that lie above and below their centre by turns."""
    if total is None:
        total = typical
    signs = [(-1) ** number for number in range(count)]
    return [Score(typical + sign * typical_noise, total + sign * total_noise) for sign in signs]


def noisy(count, typical=0, total=None):
    return pairs(count, typical, total, typical_noise=40, total_noise=40)


def decide(scores, suite_size=1):
    return rule.decide(scores, THRESHOLD_PCT, suite_size)


def first_decision(scores, suite_size=1):
    """The verdict, and how many of the scores it took."""
    for count in range(len(scores) + 1):
        if decision := decide(scores[:count], suite_size):
            return decision, count
    return None


@pytest.mark.parametrize(("change", "expected"), [(50, "slower"), (-50, "faster")])
@pytest.mark.parametrize(("suite_size", "needed"), [(1, 9), (10, 13), (145, 17)])
def test_a_larger_suite_asks_for_more_evidence(change, expected, suite_size, needed):
    assert first_decision(pairs(20, change), suite_size) == (expected, needed)


@pytest.mark.parametrize(("sign", "expected"), [(1, "slower"), (-1, "faster")])
@pytest.mark.parametrize("threshold_pct", [0.5, 3, 100])
def test_a_certain_change_counts_from_the_threshold_on(sign, expected, threshold_pct):
    at, below = (pairs(30, sign * share * rule.points(threshold_pct)) for share in (1, 0.99))

    assert rule.decide(at, threshold_pct, suite_size=1) == expected
    assert rule.decide(below, threshold_pct, suite_size=1) == "same"


def test_rare_slow_calls_are_a_slowdown_though_the_typical_turn_is_unchanged():
    assert decide(pairs(12, typical=0, total=15)) == "slower"


def test_even_a_perfectly_quiet_benchmark_takes_five_pairs():
    assert first_decision(pairs(10)) == ("same", 5)


@pytest.mark.parametrize("threshold_pct", [20, 100])
@pytest.mark.parametrize(("kind", "thresholds"), [("typical_noise", 5 / 3), ("total_noise", 10 / 3)])
def test_same_needs_a_margin_ruled_out_which_is_twice_as_wide_for_totals(threshold_pct, kind, thresholds):
    margin = thresholds * rule.points(threshold_pct)
    inside, outside = (pairs(8, **{kind: share * margin}) for share in (0.9, 1.05))

    assert rule.decide(inside, threshold_pct, suite_size=1) == "same"
    assert rule.decide(outside, threshold_pct, suite_size=1) is None


@either_way
def test_same_needs_a_change_ruled_out_in_both_directions(sign):
    assert decide([*pairs(6), *pairs(2, sign * 30)]) is None


@either_way
@pytest.mark.parametrize("total", [THRESHOLD, THRESHOLD + 0.2])
def test_it_is_not_the_same_while_the_totals_reach_the_threshold(sign, total):
    assert decide(pairs(20, typical=sign * 2.5, total=sign * (THRESHOLD - 0.01))) == "same"
    assert decide(pairs(20, typical=sign * 2.5, total=sign * total)) is None


@pytest.mark.parametrize(
    ("typical", "total", "most"),
    [
        pytest.param(0, 0, 30, id="unchanged"),
        pytest.param(-10, -10, 30, id="perhaps faster"),
        pytest.param(3.2, 2.5, 60, id="perhaps slower by the typical turn"),
        pytest.param(2.5, 3.2, 60, id="perhaps slower by the totals"),
    ],
)
def test_noise_ends_as_inconclusive_but_a_possible_slowdown_gets_twice_the_pairs(typical, total, most):
    def scores(count):
        return [*noisy(count - count % 2, typical, total), *pairs(count % 2, typical, total)]

    assert [decide(scores(most + extra)) for extra in (-1, 0, 1)] == [None, "inconclusive", "inconclusive"]


@pytest.mark.parametrize(
    ("scores", "share_open", "expected"),
    [
        pytest.param(pairs(15), 0.03, True, id="one of the last few"),
        pytest.param(pairs(20, 2.9), 0.01, True, id="below the threshold"),
        pytest.param(pairs(15), 0.04, False, id="many are open"),
        pytest.param(pairs(14), 0.03, False, id="too early"),
        pytest.param(pairs(15, THRESHOLD, 2.5), 0.03, False, id="slower by the typical turn"),
        pytest.param(pairs(15, 2.5, 3.2), 0.03, False, id="slower by the totals"),
        pytest.param(pairs(15, -10), 0.03, False, id="faster"),
    ],
)
def test_only_a_straggler_that_has_long_looked_unchanged_is_given_up(scores, share_open, expected):
    assert rule.is_straggler(scores, THRESHOLD_PCT, share_open) == expected


@pytest.mark.parametrize(
    ("last", "end", "expected"),
    [
        (Score(2.4, -2.4), 0, "same"),
        (Score(7.6, 12.4), 10, "slower"),
        (Score(2.5, 0), 0, None),
        (Score(0, -2.6), 0, None),
        (Score(10, 7.5), 10, None),
        (Score(12.6, 10), 10, None),
        (Score(10, 10), 0, None),
    ],
)
def test_a_bisection_places_a_commit_once_three_pairs_are_all_within_a_quarter_of_one_end(last, end, expected):
    placed = [rule.place([*pairs(others, end), last], whole=10) for others in (1, 2, 3)]
    assert placed == [None, expected, expected]


@either_way
@pytest.mark.parametrize(("total", "noise", "expected"), [(5.5, 0, 5.5), (5, 0, 4), (4.5, 0, 4), (8, 4, 4)])
def test_the_estimate_follows_the_totals_only_if_they_are_clearly_over_a_point_away(sign, total, noise, expected):
    assert rule.estimate(pairs(6, sign * 4, sign * total, total_noise=noise)).change == sign * expected


@pytest.mark.parametrize(("count", "critical"), [(6, 0), (7, 2), (8, 3), (10, 8), (15, 25), (20, 52), (30, 137)])
def test_the_interval_leaves_out_as_many_means_as_wilcoxons_table_allows_at_95_percent(count, critical):
    scores = [2**rank for rank in range(count)]
    means = sorted(map(fmean, itertools.combinations_with_replacement(scores, 2)))

    found = rule.interval(scores)

    assert (found.low, found.high) == (means[critical], means[-1 - critical])


def test_the_interval_of_under_six_scores_is_their_range_and_an_outlier_hardly_moves_the_centre():
    assert rule.interval([7]) == Estimate(7, 7, 7)
    assert rule.interval([1, 2, 3, 6, 1000]) == Estimate(4, 1, 1000)


@given(st.lists(st.floats(0, 500), min_size=1, max_size=7))
def test_the_game_is_fair_whatever_the_sizes_of_the_scores(sizes):
    signs = itertools.product((1, -1), repeat=len(sizes))
    every_outcome = [rule.evidence([sign * size for sign, size in zip(flips, sizes, strict=True)]) for flips in signs]

    assert fmean(every_outcome) == pytest.approx(1)


def test_a_score_counts_for_more_the_larger_it_is_but_never_doubles_the_evidence():
    steps = [rule.evidence([score]) for score in (0, 0.1, 1, 10, 1000)]

    assert 1 == steps[0] < steps[1] < steps[2] < steps[3] < steps[4] < 2


def test_no_gambler_is_ruined_by_one_wild_score():
    assert rule.evidence([-1000]) > 0
    assert decide([Score(-1000, -1000), *pairs(14, 50)]) == "slower"


@pytest.mark.parametrize(("change_pct", "ratio"), [(100, 2), (-50, 1 / 2), (3, 1.03)])
def test_points_are_the_logarithm_of_the_ratio(change_pct, ratio):
    assert rule.points(change_pct) == pytest.approx(100 * math.log(ratio))
    assert rule.as_percent(100 * math.log(ratio)) == pytest.approx(change_pct)


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        pytest.param(pairs(2), True, id="hardly measured"),
        pytest.param(pairs(3), False, id="screened"),
        pytest.param(pairs(4, 5, typical_noise=8, total_noise=8), True, id="looks slower"),
        pytest.param(pairs(4, -20), False, id="looks faster"),
        pytest.param(pairs(4, typical_noise=45, total_noise=45), True, id="could be half as slow again"),
        pytest.param([Score(n, n) for n in range(-25, 35)], False, id="shown to be noisy"),
        pytest.param(pairs(60, 5), True, id="surely slower, by an unproved amount"),
    ],
)
def test_an_undecided_benchmark_may_pass_only_if_it_does_not_look_slower(scores, expected):
    assert rule.may_be_slower(scores, THRESHOLD_PCT) == expected
