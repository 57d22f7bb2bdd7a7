"""rlbench's decision rule on made-up scores, with the kinds of noise that real pairs of processes have."""

import random
from collections import Counter
from dataclasses import dataclass

from rlbench import rule

from .running import Campaign

THRESHOLD_PCT = 3


@dataclass(frozen=True)
class Noise:
    """One benchmark's. Each process has a bias, each pair has heavy-tailed jitter, and totals also catch pauses."""

    bias: float
    jitter: float

    @classmethod
    def draw(cls, rng: random.Random) -> "Noise":
        # One benchmark in fifty makes large allocations, whose speed differs widely from process to process.
        return cls(bias=23 if rng.random() < 0.02 else rng.uniform(0.4, 2), jitter=rng.uniform(0.3, 1.2))

    def score(self, rng: random.Random, typical_pct: float, total_pct: float) -> rule.Score:
        shared = rng.gauss(0, self.bias) - rng.gauss(0, self.bias) + self.jitter * _student_2(rng)
        pauses = rng.paretovariate(1.5) - rng.paretovariate(1.5)
        return rule.Score(rule.points(typical_pct) + shared, rule.points(total_pct) + shared + pauses)


def verdict(
    rng: random.Random, noise: Noise, suite_size: int, typical_pct: float = 0, total_pct: float | None = None
) -> rule.Decision:
    """For one benchmark, at its worst: a change gets as few pairs as a suite's last would, and no change gets all."""
    total_pct = typical_pct if total_pct is None else total_pct
    share_open = 1 / suite_size if typical_pct or total_pct else 1
    scores = []
    while True:
        scores.append(noise.score(rng, typical_pct, total_pct))
        if decision := rule.decide(scores, THRESHOLD_PCT, suite_size):
            return decision
        if rule.is_straggler(scores, THRESHOLD_PCT, share_open):
            return "inconclusive"


def unchanged_suites(rng: random.Random, suites: int, size: int) -> Counter[str]:
    """How many of them hold each verdict."""
    found: Counter[str] = Counter()
    for _ in range(suites):
        found.update({verdict(rng, Noise.draw(rng), size) for _ in range(size)})
    return found


def simulated(campaign: Campaign) -> None:
    """The betting rule alone, on suites of 145 and as many single changes of each size."""
    rng, runs = random.Random(0), campaign.runs
    print(f"Of {runs} unchanged suites, so many hold each verdict: {dict(unchanged_suites(rng, runs, 145))}")
    for typical, total in ((1, 1), (2, 2), (3, 3), (5, 5), (10, 10), (0, 15)):
        verdicts = Counter(verdict(rng, Noise.draw(rng), 145, typical, total) for _ in range(runs))
        print(f"A typical call {typical:+}% and the total {total:+}%: {dict(verdicts)}")


def _student_2(rng: random.Random) -> float:
    """Student's t with two degrees of freedom, whose variance is infinite."""
    return float(rng.gauss(0, 1) / rng.expovariate(1) ** 0.5)
