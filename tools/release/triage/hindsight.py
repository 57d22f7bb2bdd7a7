"""Verdicts on the trunk's own failures. Unlike a pull request's, they can use what later commits showed.

Only a failure's neighbours are read, so the work grows with the failures and not with the tests that passed.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from ..text import plural
from .evidence import Result, Run, TrunkCommit
from .gathering import newest_series
from .jobs import matches, shard_group
from .observations import Flakiness, Observation, Observations, Subject, Timeline, flakiness, subject_of
from .reading import Kind
from .report import Verdict
from .sameness import same_failure
from .store import History
from .verdicts import with_a_failure

MOST_FAILURES = 20
"""How many of one run's failures get a verdict."""
_LONGEST_SILENCE = 20
"""After so many commits at which a job did not run a test, the search for its last or next pass ends."""
_LONGEST_FAULT = 2
"""A fault of the infrastructure that lasts for more commits is a breakage."""


@dataclass(frozen=True, slots=True)
class Ruling:
    run: Run
    result: Result
    verdict: Verdict
    reason: str
    first_bad: str | None = None
    last_good: str | None = None
    """If it is not the parent of `first_bad`, any commit between the two may be to blame."""
    fixed_in: str | None = None
    is_current: bool = False
    """Whether this is the newest failure of a breakage that has not ended."""


@dataclass(slots=True)
class Cell:
    """All shards and attempts of one job at one commit."""

    runs: list[Run] = field(default_factory=list)
    rulings: list[Ruling] = field(default_factory=list)
    unjudged: int = 0
    """The failures past `MOST_FAILURES`."""

    @property
    def current_runs(self) -> list[Run]:
        return newest_series(self.runs)


@dataclass(frozen=True)
class _Episode:
    """Failures with no pass between them, and the passes on either side. All are positions on the trunk."""

    before: int | None
    failing: list[int]
    after: int | None


def jobs_of(history: History, commits: Sequence[TrunkCommit], ignored: Sequence[str]) -> list["JobRecord"]:
    """One record for each job, whose shards count as one. `commits` are oldest first."""
    positions = {commit.sha: position for position, commit in enumerate(commits)}
    cells: dict[str, dict[int, Cell]] = defaultdict(lambda: defaultdict(Cell))
    runs = history.runs(positions, lambda job: not (ignored and matches(job, ignored)), tests=())
    for run in runs:
        cells[shard_group(run.job)][positions[run.commit]].runs.append(run)
    return [JobRecord(history, commits, job, dict(sorted(cells[job].items()))) for job in sorted(cells)]


class JobRecord:
    def __init__(self, history: History, commits: Sequence[TrunkCommit], name: str, cells: dict[int, Cell]) -> None:
        self._history, self.commits, self.name, self.cells = history, commits, name, cells
        self.positions = list(cells)
        """Of the commits at which the job ran."""
        self._unexplained: dict[int, Result] = {}
        self._named: dict[int, set[bool]] = {}
        """For each run whose failures are all known, and have causes: whether they are in tests, or outside."""
        self.flakes: dict[str, list[str]] = {}
        """The commits at which each flaky test failed by chance."""
        for subject, indices in self._failing().items():
            _SubjectJudge(self, subject).judge(indices)

    def runs_from(self, start: int) -> list[Run]:
        return [run for position, cell in self.cells.items() if position >= start for run in cell.runs]

    def observe(self, position: int, subject: Subject) -> Observation:
        if position not in self.cells:
            return Observation()
        runs = self._history.narrowed(self.cells[position].runs, subject[0])
        if subject == (None, ""):
            runs = [self._with_unexplained(run) for run in runs]
        return Observations(runs).at(self.commits[position].sha, self.name, subject)

    def timeline(self, test: str, start: int) -> Timeline:
        """What the job saw of a test at every commit from this position on."""
        observations = Observations(self._history.narrowed(self.runs_from(start), test))
        return [(commit, observations.at(commit.sha, self.name, (test, ""))) for commit in self.commits[start:]]

    def failed_only_otherwise(self, shard: str, positions: Iterable[int], *, in_tests: bool) -> bool:
        """Whether the shard got far enough to show such a failure, at one of these commits which lack it."""
        runs = (run for position in positions if position in self.cells for run in self.cells[position].runs)
        kinds = {True} if in_tests else {True, False}
        return any(run.job == shard and self._named.get(run.key, set()) & kinds for run in runs)

    def _failing(self) -> dict[Subject, list[int]]:
        """Where each subject failed, as indices into `positions`."""
        counts = self._history.failure_counts(self.runs_from(0))
        found: dict[Subject, list[int]] = defaultdict(list)
        for index, cell in enumerate(self.cells.values()):
            for run in cell.runs:
                failures = self._history.failures(run, MOST_FAILURES) if run.key in counts else []
                cell.unjudged += counts.get(run.key, 0) - len(failures)
                if failures and len(failures) == counts[run.key] and not run.stopped_early:
                    self._named[run.key] = {bool(each.test) for each in failures if each.kind is Kind.SPECIFIC}
                if run.conclusion == "failure":
                    completed = with_a_failure(replace(run, results=tuple(failures))).results
                    if len(completed) > len(failures):
                        self._unexplained[run.key] = completed[-1]
                    failures = list(completed)
                for result in failures:
                    found[subject_of(result)].append(index)
        return found

    def _with_unexplained(self, run: Run) -> Run:
        result = self._unexplained.get(run.key)
        return replace(run, results=(*run.results, result)) if result else run


class _SubjectJudge:
    """Gives the verdicts on one test, or one error outside tests, in one job."""

    def __init__(self, job: JobRecord, subject: Subject) -> None:
        self._job, self._subject = job, subject
        self._seen: dict[int, Observation] = {}
        self._flakiness: dict[str, Flakiness | None] = {}
        self._timeline: Timeline = []

    def judge(self, indices: Sequence[int]) -> None:
        episodes = list(self._episodes(indices))
        self._timeline = self._around(episodes)
        if (test := self._subject[0]) and (flaky := flakiness(self._timeline)):
            self._job.flakes[test] = [run.commit for run in flaky.runs]
        rulings = {position: ruling for each in episodes for position, ruling in self._rulings(each)}
        for position in {self._job.positions[index] for index in indices}:
            cell = self._job.cells[position]
            ruling = rulings.get(position) or self._retried(position)
            if any(run.key == ruling.run.key for run in cell.current_runs):
                cell.rulings.append(ruling)

    def _at(self, position: int) -> Observation:
        if position not in self._seen:
            self._seen[position] = self._job.observe(position, self._subject)
        return self._seen[position]

    def _passed(self, position: int) -> bool:
        seen = self._at(position)
        return bool(seen.retries_that_passed if seen.failed else seen.passed)

    def _episodes(self, indices: Sequence[int]) -> Iterator[_Episode]:
        positions, reached = self._job.positions, -1
        for index in indices:
            if positions[index] > reached and not self._passed(positions[index]):
                earlier, before = self._until_a_pass(range(index - 1, -1, -1))
                later, after = self._until_a_pass(range(index + 1, len(positions)))
                failing = [*reversed(earlier), positions[index], *later]
                reached = failing[-1]
                yield _Episode(before, failing, after)

    def _until_a_pass(self, indices: Iterable[int]) -> tuple[list[int], int | None]:
        failing: list[int] = []
        silent = 0
        for index in indices:
            position = self._job.positions[index]
            if self._passed(position):
                return failing, position
            if self._at(position).failed:
                failing.append(position)
                silent = 0
            elif (silent := silent + 1) == _LONGEST_SILENCE:
                break
        return failing, None

    def _around(self, episodes: Sequence[_Episode]) -> Timeline:
        """All that was read, and the untested commits before each recovery, since one of them may be a revert."""
        positions = set(self._seen)
        for episode in episodes:
            positions.update(range(episode.failing[0], episode.after or 0))
        return [(self._job.commits[each], self._seen.get(each, Observation())) for each in sorted(positions)]

    def _retried(self, position: int) -> Ruling:
        run, result = self._at(position).failed[-1]
        return Ruling(run, result, "flaky", f"Failed on attempt {run.attempt}, and passed with the same code.")

    def _rulings(self, episode: _Episode) -> Iterator[tuple[int, Ruling]]:
        first_bad, last_good, previous = episode.failing[0], episode.before, None
        for position in episode.failing:
            run, result = self._at(position).failed[-1]
            if previous is not None and not self._goes_on(previous, position):
                first_bad, last_good = position, None
            previous = position
            if excuse := self._by_chance(episode, run, result):
                yield position, Ruling(run, result, "flaky", excuse)
                continue
            verdict, reason = self._blame(position, first_bad, last_good, episode, result)
            course = self._sha(first_bad), self._sha(last_good), self._sha(episode.after)
            is_current = episode.after is None and position == episode.failing[-1]
            yield position, Ruling(run, result, verdict, reason, *course, is_current)

    def _goes_on(self, previous: int, position: int) -> bool:
        """While a job stays red for another reason, a failure can be mended, with no pass to show it, and come back."""
        run, result = self._at(position).failed[-1]
        if self._job.failed_only_otherwise(run.job, range(previous + 1, position), in_tests=result.test is not None):
            return False
        return bool(self._at(previous).failed_like(result))

    def _by_chance(self, episode: _Episode, run: Run, result: Result) -> str | None:
        if result.kind is Kind.GENERIC or len(episode.failing) > _LONGEST_FAULT:
            return None
        if result.kind is Kind.INFRASTRUCTURE:
            return "It met a known fault of the infrastructure."
        if result.signature not in self._flakiness:
            self._flakiness[result.signature] = flakiness(self._timeline, result)
        if (flaky := self._flakiness[result.signature]) is None:
            return None
        has_ended = any(other.key == run.key for other in flaky.runs)
        is_the_latest = episode.after is None and len(episode.failing) == 1
        if has_ended or (is_the_latest and same_failure(result, flaky.results)):
            return f"It has failed this way by chance {plural(flaky.failures, 'time')}."
        return None

    def _blame(
        self, position: int, first_bad: int, last_good: int | None, episode: _Episode, result: Result
    ) -> tuple[Verdict, str]:
        if result.kind is Kind.GENERIC:
            return "new", "Nothing names the cause, so it cannot be matched with another failure."
        if position > first_bad:
            return "broken-trunk", "An earlier commit already failed in the same way."
        if position > episode.failing[0]:
            return "new", "The job was already failing, but in another way."
        if last_good is None:
            return "new", "The history has no recent result from before this commit."
        if untested := position - last_good - 1:
            return "new", f"It was not run at the {plural(untested, 'commit')} before this one."
        return "new", "It passed at the commit before."

    def _sha(self, position: int | None) -> str | None:
        return None if position is None else self._job.commits[position].sha
