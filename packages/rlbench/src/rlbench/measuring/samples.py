"""What one pair of processes says about one benchmark."""

import math
from dataclasses import dataclass
from statistics import median

from ..rule import Score
from .turns import Run


@dataclass(frozen=True)
class Sample:
    score: Score
    base_seconds: float
    head_seconds: float
    head_max_seconds: float
    head_went_first: bool


def sample(base: Run, head: Run, interleaved: bool) -> Sample:
    before, after = base.per_call(), head.per_call()
    if interleaved and len(before) == len(after):
        typical = median(_ratio(sum(before[at : at + 2]), sum(after[at : at + 2])) for at in range(0, len(before), 2))
    else:
        typical = _ratio(median(before), median(after))
    score = Score(typical, _ratio(base.mean(), head.mean()))
    return Sample(score, base.mean(), head.mean(), max(after), head.went_first)


def _ratio(before: float, after: float) -> float:
    return 100 * math.log(after / before)
