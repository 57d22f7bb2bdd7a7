"""A short way to a verdict on a large change: the first pair screens, and fresh pairs confirm. It is pure.

Only the few benchmarks that the first pair flags share these tests' false alarms, so the suite's size does not matter.
Each test asks that every fresh pair shows the change, and so can be passed by chance only once, however often it is
looked at.

- With no change, a pair leans either way with even odds. So n pairs agree with probability at most 2^-n.
- If the two processes of a pair also vary independently, every time of one side is above every time of the other with
  probability at most 1 / C(2n, n). A drift in the machine's speed between pairs only lowers that.
"""

import math
from collections.abc import Sequence

from . import rule
from .measuring.samples import Sample

_LARGE_PCT = 8


def flag(first: Sample, threshold_pct: float) -> int:
    """1 if the first pair looks far slower, -1 if it looks far faster, and 0 otherwise."""
    return _direction(first, max(threshold_pct, _LARGE_PCT))


def confirm(samples: Sequence[Sample], threshold_pct: float, flagged: float) -> rule.Decision | None:
    """`flagged` is how many of the suite's benchmarks are flagged as this one is, or yet may be."""
    first, *fresh = samples
    sign = flag(first, threshold_pct)
    if not sign or not fresh or any(_direction(sample, threshold_pct) != sign for sample in fresh):
        return None
    count = len(fresh)
    agree = 2**count >= flagged / rule.FALSE_ALARMS.agreeing
    apart = math.comb(2 * count, count) >= flagged / rule.FALSE_ALARMS.apart and _are_apart(fresh, sign)
    if not agree and not apart:
        return None
    return "slower" if sign > 0 else "faster"


def _direction(sample: Sample, least_pct: float) -> int:
    least = rule.points(least_pct)
    return (min(sample.score) >= least) - (max(sample.score) <= -least)


def _are_apart(samples: Sequence[Sample], sign: int) -> bool:
    """Going first could be what sets a side apart, so each side must have gone first."""
    lowest_head = min(sign * sample.head_seconds for sample in samples)
    highest_base = max(sign * sample.base_seconds for sample in samples)
    return lowest_head > highest_base and len({sample.head_went_first for sample in samples}) == 2
