"""What the runs of each commit saw of one test, or of one error outside tests."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from .evidence import Result, Run, TrunkCommit
from .jobs import shard_group
from .sameness import alike, same_failure

Subject = tuple[str | None, str]
"""A test, whatever its signature; or None and a signature."""

_LONGEST_BLIP = 2


def subject_of(result: Result) -> Subject:
    return result.test, result.signature if result.test is None else ""


@dataclass(frozen=True)
class Observation:
    """One subject at one commit."""

    failed: Sequence[tuple[Run, Result]] = ()
    passed: Sequence[Run] = ()

    def __bool__(self) -> bool:
        return bool(self.failed or self.passed)

    @property
    def retries_that_passed(self) -> list[Run]:
        """The passes on the very code that failed. Another shard's pass counts only after every failure."""

        def is_retry(good: Run) -> bool:
            bad = [run for run, _ in self.failed if run.series == good.series]
            return (
                any(run.job == good.job for run in bad)
                or 0 < max((run.attempt for run in bad), default=0) < good.attempt
            )

        return list(filter(is_retry, self.passed))

    def failed_as(self, result: Result, nearby: Sequence[Result] = ()) -> list[Run]:
        """The runs that show this very failure. `nearby` is as for `same_failure`."""
        if not same_failure(result, [seen for _, seen in self.failed], nearby):
            return []
        return [run for run, _ in self.failed_like(result)] or [run for run, _ in self.failed]

    def failed_like(self, result: Result) -> list[tuple[Run, Result]]:
        """The failures that differ from this one in their values at most."""
        return [(run, seen) for run, seen in self.failed if alike(result, seen)]


class Observations:
    """Runs, indexed by commit and subject."""

    def __init__(self, runs: Iterable[Run]) -> None:
        self._results: dict[Subject, dict[str, list[tuple[Run, Result]]]] = defaultdict(lambda: defaultdict(list))
        self._runs: dict[tuple[str, str], list[Run]] = defaultdict(list)
        self.failing: set[Subject] = set()
        for run in runs:
            self._runs[run.commit, shard_group(run.job)].append(run)
            for result in run.results:
                self._results[subject_of(result)][run.commit].append((run, result))
                if result.failures:
                    self.failing.add(subject_of(result))

    def shard_groups(self, subject: Subject, commit: str) -> set[str]:
        """The jobs that name the subject at this commit."""
        return {shard_group(run.job) for run, _ in self._results[subject].get(commit, ())}

    def runs(self, commit: str, job: str) -> Sequence[Run]:
        return self._runs.get((commit, job), ())

    def at(self, commit: str, job: str, subject: Subject) -> Observation:
        """What the shard group `job` saw."""
        named = [(run, result) for run, result in self._results[subject].get(commit, ()) if shard_group(run.job) == job]
        failed = [(run, result) for run, result in named if result.failures]
        # Two files of one run that disagree about a test may be two configurations, so that is no retry.
        passed = [run for run, result in named if result.passes and (result.failures or not _has(failed, run))]
        runs = self.runs(commit, job)
        silent = [
            run
            for run in runs
            if run.conclusion == "success"
            and not (run.lists_passes and subject[0])
            and not _has(named, run)
            and subject[0] not in run.skipped
        ]
        if named:
            passed += [run for run in silent if any(run.job == other.job for other, _ in named)]
        elif {run.job for run in silent} == {run.job for run in runs}:
            passed += silent[:1]
        return Observation(failed, passed)


def _has(results: Iterable[tuple[Run, Result]], run: Run) -> bool:
    return any(run is other for other, _ in results)


Timeline = Sequence[tuple[TrunkCommit, Observation]]


@dataclass(frozen=True)
class Flakiness:
    failures: int
    tries: int
    runs: Sequence[Run]
    results: Sequence[Result] = ()

    @property
    def rate(self) -> float:
        return self.failures / self.tries


def flakiness(timeline: Timeline, result: Result | None = None) -> Flakiness | None:
    """How often the subject fails by chance on the trunk, like `result` or in any way; None if it never does.

    It takes a commit that both passed and failed, or two blips: failures that ended at once, with no revert. Longer
    stretches of failures are breakage, and say nothing of the rate.
    """
    proven, blips, passes = False, 0, 0
    flakes: list[tuple[Run, Result]] = []

    def matching(observation: Observation) -> list[tuple[Run, Result]]:
        return observation.failed_like(result) if result else list(observation.failed)

    seen = [(position, observation) for position, (_, observation) in enumerate(timeline) if observation]
    stretches = [list(stretch) for _, stretch in groupby(seen, lambda each: bool(each[1].passed))]
    for index, stretch in enumerate(stretches):
        if stretch[0][1].passed:
            for _, observation in stretch:
                passes += len(observation.passed)
                if observation.failed and observation.retries_that_passed and (found := matching(observation)):
                    proven = True
                    flakes += found
        elif 0 < index < len(stretches) - 1 and len(stretch) <= _LONGEST_BLIP:
            until_mended = timeline[stretch[0][0] + 1 : stretches[index + 1][0][0] + 1]
            found = [each for _, observation in stretch for each in matching(observation)]
            if found and not any(commit.is_revert for commit, _ in until_mended):
                blips += 1
                flakes += found
    if not proven and blips < 2:
        return None
    failures = sum(tries_failed(seen) for _, seen in flakes)
    return Flakiness(failures, failures + passes, [run for run, _ in flakes], [seen for _, seen in flakes])


def tries_failed(result: Result) -> int:
    return result.failures if result.test is not None else 1
