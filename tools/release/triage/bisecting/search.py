"""A bisection that a flaky test cannot mislead. It runs nothing itself: it is handed a way to try a commit.

A pass shows that a commit is good, but a failure may be chance. So the search goes by single tries, and then tries
the two commits at its boundary until chance cannot explain the difference between them. If the suspect passes
meanwhile, it was good after all, and the search goes on from there.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

_BY_CHANCE = 0.0003
"""Seven passes against seven failures are just enough."""
_BY_CHANCE_IF_FLAKY = 0.00001
"""A test that has been seen to flake puts many suspects through the comparison, and each may be unlucky."""
_MOST_TRIES = 60
_OTHER_FAILURES = 3
_MOST_SKIPPED = 10


class Try(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    FAILED_OTHERWISE = "failed otherwise"
    ABSENT = "absent"  # The commit does not have the test.
    NOT_RUN = "not run"


Status = Literal["found", "range", "unconfirmed", "flaky", "passes", "older", "not-run"]


@dataclass(frozen=True)
class Boundary:
    """Positions in the line of commits. The break is after `good`, and at `bad` or before it."""

    status: Status
    good: int | None = None
    bad: int | None = None


class Search:
    """Over `count` commits, oldest first, of which the last should be bad. `hints` are the ones to try first."""

    def __init__(self, count: int, attempt: Callable[[int], Try], hints: Sequence[int] = ()) -> None:
        self._last, self._attempt, self._hints = count - 1, attempt, hints
        self.tries: dict[int, Counter[Try]] = defaultdict(Counter)

    def run(self, at_the_last: Sequence[Try]) -> Boundary:
        """Go on from some tries of the last commit."""
        self.tries[self._last].update(at_the_last)
        step = self._next()
        while isinstance(step, int):
            self.tries[step][self._attempt(step)] += 1
            step = self._next()
        return step

    def _next(self) -> int | Boundary:
        """The commit to try, or the answer."""
        good = max((at for at, seen in self.tries.items() if seen[Try.PASSED] or seen[Try.ABSENT]), default=-1)
        bad = min((at for at, seen in self.tries.items() if at > good and seen[Try.FAILED]), default=None)
        if bad is None:
            return self._without_a_bad_commit()
        between = range(good + 1, bad)
        untried = [at for at in between if not self._is_skipped(at)]
        if untried and len(between) - len(untried) < _MOST_SKIPPED:
            return self._choose(untried, good, bad)
        if good < 0:
            return self._confirm_alone(bad, Boundary("older", None, bad))
        return self._confirm(good, bad)

    def _without_a_bad_commit(self) -> Boundary:
        seen = self.tries[self._last]
        if not seen[Try.PASSED]:
            return Boundary("not-run")
        return Boundary("flaky" if seen[Try.FAILED] else "passes")

    def _is_skipped(self, at: int) -> bool:
        """Another failure may be a flake too, so it takes a few to give a commit up."""
        seen = self.tries.get(at, Counter())
        return seen[Try.NOT_RUN] > 0 or seen[Try.FAILED_OTHERWISE] >= _OTHER_FAILURES

    def _choose(self, untried: Sequence[int], good: int, bad: int) -> int:
        for hint in self._hints:
            if hint in untried:
                return hint
        # With no good commit yet, each step goes twice as far back as the last.
        aim = (good + bad) / 2 if good >= 0 else bad - max(1, self._last - bad)
        return min(untried, key=lambda at: abs(at - aim))

    def _confirm(self, good: int, bad: int) -> int | Boundary:
        before, after = self.tries[good], self.tries[bad]
        answer = Boundary("found" if good + 1 == bad else "range", good, bad)
        if before[Try.ABSENT]:
            return self._confirm_alone(bad, answer)
        has_flaked = any(seen[Try.FAILED] for at, seen in self.tries.items() if at <= good)
        limit = _BY_CHANCE_IF_FLAKY if has_flaked else _BY_CHANCE
        if _chance(before[Try.PASSED], before[Try.FAILED], after[Try.FAILED]) <= limit:
            return answer
        if after.total() >= _MOST_TRIES:
            return Boundary("flaky")
        return bad if after.total() <= before.total() else good

    def _confirm_alone(self, bad: int, answer: Boundary) -> int | Boundary:
        """With no pass to compare with, it takes as many failures as would outweigh an even chance."""
        seen = self.tries[bad]
        if 0.5 ** seen[Try.FAILED] <= _BY_CHANCE:
            return answer
        return bad if seen.total() < _MOST_TRIES else Boundary("flaky")


def _chance(passes: int, failures: int, suspects_failures: int) -> float:
    """Fisher's exact test: how often the suspect would get only failures, were it no different from the good commit."""
    failed = failures + suspects_failures
    return math.comb(failed, suspects_failures) / math.comb(passes + failed, suspects_failures)
