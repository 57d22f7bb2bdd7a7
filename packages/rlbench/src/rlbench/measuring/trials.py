"""One benchmark's progress towards a verdict."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from .. import rule, screening
from .samples import Sample
from .turns import Benchmark
from .workers import Problem


@dataclass
class Trial:
    benchmark: Benchmark
    threshold: float
    whole: float | None = None
    """In a bisection, the slowdown that is being looked for, in points."""
    counted: bool = False
    """Its samples are counts of instructions, which repeat."""
    samples: list[Sample] = field(default_factory=list)
    decision: rule.Decision | None = None
    problems: dict[str, Problem] = field(default_factory=dict)
    """The latest on each side that has had one."""
    failures: Counter[str] = field(default_factory=Counter)
    abandoned: bool = False
    seconds: float = 0
    """The wall time of its latest pair, with set-up."""

    @property
    def open(self) -> bool:
        return self.decision is None and not self.abandoned

    @property
    def flag(self) -> int:
        return screening.flag(self.samples[0], self.threshold) if self.samples else 0

    @property
    def suspect(self) -> bool:
        """Whether it is open and looks slower so far."""
        if not self.open or len(self.samples) < 2:
            return self.open and self.flag > 0
        estimate = rule.estimate(self.scores())
        return estimate.low > 0 and estimate.change >= rule.points(self.threshold)

    def scores(self) -> list[rule.Score]:
        return [sample.score for sample in self.samples]

    def add(self, sample: Sample, trials: Sequence["Trial"], suite_size: int) -> None:
        """`trials` are all those of this run, which may be one shard of a suite."""
        self.samples.append(sample)
        if self.counted:
            self.decision = rule.decide_counts(self.scores(), self.threshold)
            return
        if self.whole:
            self.decision = rule.place(self.scores(), self.whole)
        if self.flag and not self.decision:
            alike = sum(trial.flag == self.flag or (trial.open and not trial.samples) for trial in trials)
            self.decision = screening.confirm(self.samples, self.threshold, alike * suite_size / len(trials))
        self.decision = self.decision or rule.decide(self.scores(), self.threshold, suite_size)

    def stumble(self, role: str, problem: Problem) -> None:
        """A first failure may be chance, or both sides wanting one port or file, so it is tried again apart."""
        self.problems[role] = problem
        self.failures[role] += 1
        self.abandoned |= problem.kind != "failed" or self.failures[role] > 1
        self.benchmark.apart = True
