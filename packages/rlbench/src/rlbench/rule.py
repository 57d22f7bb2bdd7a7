"""The decision rule: from the scores of a benchmark's pairs to a verdict. It is pure, so it can be simulated.

Everything here is in points: 100 ln(head / base), which is close to a percentage and symmetric between the sides.

When nothing has changed, the sides are interchangeable, so each pair's score is symmetric about zero whatever the
noise. A gambler who stakes on the scores' signs then plays a fair game, and by Ville's inequality multiplies their
money by K with probability at most 1/K, whenever they stop. That multiple is the evidence.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, combinations_with_replacement
from statistics import fmean, median
from typing import Literal, NamedTuple


class Allowances(NamedTuple):
    betting: float
    agreeing: float
    apart: float


FALSE_ALARMS = Allowances(betting=0.004, agreeing=0.002, apart=0.004)
"""The share of unchanged suites that each test may fail, 1% in all. As many may show a false `faster`.

The first test is here, and the other two are in `screening`.
"""
MIN_PAIRS = 5
MAX_PAIRS = 30
MAX_PAIRS_IF_SUSPECT = 60
_STRAGGLERS = 0.03
# Each gambler stakes a share of their money, all of that share on a score far above their scale.
_GAMBLERS = [(share, scale) for share in (0.75, 0.98) for scale in (0.5, 2, 6)]
# `same` needs this much evidence against a change of _MARGIN thresholds. Totals are noisier, and get more room.
_CLEARING_EVIDENCE = 16
_MARGIN = 5 / 3
_TOTAL_MARGIN = 10 / 3
_CLEAR_GAP = 1
_PAIRS_TO_PLACE = 3
PAIRS_TO_SCREEN = 3
_GROSS_PCT = 50

Decision = Literal["slower", "faster", "same", "inconclusive"]


class Score(NamedTuple):
    typical: float
    """The median over a pair's turns, which ignores interruptions."""
    total: float
    """From the sums of the turns, which include rare slow calls."""


@dataclass(frozen=True)
class Estimate:
    change: float
    low: float
    high: float


def decide(scores: Sequence[Score], threshold_pct: float, suite_size: int) -> Decision | None:
    """The verdict, or None if it takes another pair."""
    if len(scores) < MIN_PAIRS:
        return None
    threshold = points(threshold_pct)
    typical, total = zip(*scores, strict=True)
    change, by_total = estimate(scores).change, interval(total).change
    if abs(change) >= threshold:
        sign = math.copysign(1, change)
        proof = fmean(evidence([sign * score for score in kind]) for kind in (typical, total))
        if proof >= suite_size / FALSE_ALARMS.betting:
            return "slower" if change > 0 else "faster"
    elif (
        abs(by_total) < threshold
        and _within(typical, _MARGIN * threshold)
        and _within(total, _TOTAL_MARGIN * threshold)
    ):
        return "same"
    suspect = max(change, by_total) >= threshold
    return "inconclusive" if len(scores) >= (MAX_PAIRS_IF_SUSPECT if suspect else MAX_PAIRS) else None


def decide_counts(scores: Sequence[Score], threshold_pct: float) -> Decision:
    """For counts of instructions, one pair is enough."""
    change = estimate(scores).change
    if abs(change) < points(threshold_pct):
        return "same"
    return "slower" if change > 0 else "faster"


def may_be_slower(scores: Sequence[Score], threshold_pct: float) -> bool:
    """Whether it would be wrong to pass a benchmark that is undecided on these scores."""
    if len(scores) < PAIRS_TO_SCREEN:
        return True
    threshold, found = points(threshold_pct), estimate(scores)
    if found.high >= max(points(_GROSS_PCT), threshold):
        return True
    # After all of its pairs, an interval that still holds zero shows only that the benchmark is noisy.
    return found.change >= threshold and (found.low > 0 or len(scores) < MAX_PAIRS)


def is_straggler(scores: Sequence[Score], threshold_pct: float, share_open: float) -> bool:
    """Whether it is not worth more processes: it is among the last few of a suite, and has long looked unchanged."""
    if share_open > _STRAGGLERS or len(scores) < MAX_PAIRS // 2:
        return False
    changes = estimate(scores).change, interval([score.total for score in scores]).change
    return max(map(abs, changes)) < points(threshold_pct)


def place(scores: Sequence[Score], whole: float) -> Decision | None:
    """For a change that is known to be about nothing or about `whole`: which, if every score is close to that one."""
    if len(scores) >= _PAIRS_TO_PLACE:
        ends: dict[Decision, float] = {"same": 0, "slower": whole}
        for decision, end in ends.items():
            if all(abs(value - end) < whole / 4 for score in scores for value in score):
                return decision
    return None


def estimate(scores: Sequence[Score]) -> Estimate:
    """The change in time per call: by the typical turn, unless the totals clearly tell another story."""
    if totals_differ(scores):
        return interval([score.total for score in scores])
    return interval([score.typical for score in scores])


def totals_differ(scores: Sequence[Score]) -> bool:
    gap = interval([score.total - score.typical for score in scores])
    return gap.low > _CLEAR_GAP or gap.high < -_CLEAR_GAP


def evidence(scores: Sequence[float]) -> float:
    """Against their being centred on zero or below: the mean over gamblers of ∏ (1 + share · tanh(score / scale))."""
    return fmean(math.prod(1 + share * math.tanh(score / scale) for score in scores) for share, scale in _GAMBLERS)


def interval(scores: Sequence[float]) -> Estimate:
    """The Hodges-Lehmann centre, with Wilcoxon's 95% interval. Under six scores, the interval is their range."""
    means = sorted((one + other) / 2 for one, other in combinations_with_replacement(scores, 2))
    outside = _outside(len(scores))
    return Estimate(median(means), means[outside], means[-1 - outside])


def points(change_pct: float) -> float:
    return 100 * math.log1p(change_pct / 100)


def as_percent(change: float) -> float:
    return 100 * math.expm1(change / 100)


def _within(scores: Sequence[float], margin: float) -> bool:
    return all(evidence([margin - sign * score for score in scores]) >= _CLEARING_EVIDENCE for sign in (1, -1))


@cache
def _outside(count: int) -> int:
    """The largest signed-rank sum whose lower tail holds at most 2.5%."""
    ways = [1]
    for rank in range(1, count + 1):
        ways = [without + with_it for without, with_it in zip(ways + [0] * rank, [0] * rank + ways, strict=True)]
    return max(0, sum(tail <= 0.025 * 2**count for tail in accumulate(ways)) - 1)
