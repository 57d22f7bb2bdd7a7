"""Finding where a benchmark's time moved to a new level, and stayed there."""

import math
from collections.abc import Sequence
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

_WINDOW, _LEAST_WINDOW = 5, 3
_LEAST_STEP = math.log(1.05)
_NOISES = 4
"""A step is this many times the median change from one run to the next, or more."""


class Step(NamedTuple):
    at: int
    """The index of the first run at the new level."""
    percent: float


def find(seconds: Sequence[float]) -> list[Step]:
    """The medians of the runs before and after each point are compared, so a lone outlier is no step."""
    logs = [math.log(each) for each in seconds]
    if len(logs) < 2 * _LEAST_WINDOW:
        return []
    least = max(_LEAST_STEP, _NOISES * median(abs(later - earlier) for earlier, later in pairwise(logs)))

    def sides(at: int) -> tuple[list[float], list[float]]:
        return logs[max(0, at - _WINDOW) : at], logs[at : at + _WINDOW]

    def shift(at: int) -> float:
        before, after = sides(at)
        return median(after) - median(before)

    def direction(at: int) -> float:
        moved = shift(at)
        return math.copysign(1, moved) if abs(moved) >= least else 0

    def misfit(at: int) -> float:
        return sum(abs(value - median(side)) for side in sides(at) for value in side)

    steps = []
    for moved, neighbours in groupby(range(_LEAST_WINDOW, len(logs) - _LEAST_WINDOW + 1), direction):
        if moved:
            at = min(neighbours, key=misfit)
            # At either end, the step itself may lie among the points that have too few runs on one side.
            if moved * (logs[at] - logs[at - 1]) >= least / 2:
                steps.append(Step(at, 100 * math.expm1(shift(at))))
    return steps
