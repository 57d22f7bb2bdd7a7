"""Whether a test that used to fail has passed for long enough to be trusted again."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from ..observations import Timeline, flakiness

_BY_LUCK = 0.05


@dataclass(frozen=True)
class Recovery:
    passes: int
    """The trunk commits at which it has passed since it last failed, in the job that has the furthest to go."""
    needed: int
    last_failure: str | None = None

    @property
    def complete(self) -> bool:
        return self.passes >= self.needed


def recovery_of(timelines: Iterable[Timeline], least: int) -> Recovery:
    """It must have recovered in every job in which it failed. If it failed in none, one job's passes will do."""
    found = [_in_one_job(timeline, least) for timeline in timelines]
    if failing := [each for each in found if each.last_failure]:
        return max(failing, key=lambda each: each.needed - each.passes)
    return max(found, key=lambda each: each.passes, default=Recovery(0, least))


def _in_one_job(timeline: Timeline, least: int) -> Recovery:
    """A rare flake passes `least` times in a row by luck, so it needs a longer run."""
    failed = [at for at, (_, seen) in enumerate(timeline) if seen.failed]
    since = failed[-1] + 1 if failed else 0
    passes = sum(bool(seen.passed) for _, seen in timeline[since:])
    if not failed:
        return Recovery(passes, least)
    needed = least
    # The first pass after the last failure is kept, because it shows that the failure was a blip.
    first_pass = next((at for at in range(since, len(timeline)) if timeline[at][1].passed), since)
    if (flaky := flakiness(timeline[: first_pass + 1])) and flaky.rate < 1:
        needed = max(least, math.ceil(math.log(_BY_LUCK) / math.log(1 - flaky.rate)))
    return Recovery(passes, needed, timeline[failed[-1]][0].sha)
