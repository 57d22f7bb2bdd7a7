"""The tests and jobs that need attention: flaky, quarantined and slow ones."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from ..git import objects
from ..project import Project
from ..triage.hindsight import JobRecord
from ..triage.jobs import matches
from ..triage.observations import Observation, Timeline, flakiness
from ..triage.quarantine import file as quarantine
from ..triage.quarantine.excusing import recorded_id
from ..triage.store import History
from .trunk import State

MOST_LISTED = 100
_RECENT_TIMES = 5


@dataclass(frozen=True)
class Track:
    """What one job saw of one test, oldest first."""

    job: str
    column: int
    marks: list[tuple[str, State]]


@dataclass(frozen=True)
class Flaky:
    test: str
    failures: int
    tries: int
    message: str
    track: Track


@dataclass(frozen=True)
class Quarantined:
    entry: quarantine.Entry
    tracks: list[Track]


@dataclass(frozen=True)
class Slow:
    test: str
    job: str
    times: list[tuple[str, float]]
    """By commit, oldest first."""

    @property
    def seconds(self) -> float:
        return median(seconds for _, seconds in self.times[-_RECENT_TIMES:])


@dataclass(frozen=True)
class Signal:
    """How long after a push a job's last shard ends."""

    job: str
    times: list[tuple[str, float]]
    running: float
    """The median time for which a shard runs."""

    def percentile(self, percent: int) -> float:
        ordered = sorted(seconds for _, seconds in self.times)
        return ordered[min(len(ordered) * percent // 100, len(ordered) - 1)]


class Suites:
    """All is measured over the newest `reach` commits, as triage does."""

    def __init__(self, project: Project, history: History, jobs: Sequence[JobRecord], reach: int) -> None:
        self._project, self._history, self._jobs = project, history, jobs
        self._commits = jobs[0].commits if jobs else ()
        self._start = max(0, len(self._commits) - reach)
        self._positions = {commit.sha: position for position, commit in enumerate(self._commits)}

    def flaky(self) -> list[Flaky]:
        """Those that failed most often, with the highest rate first."""
        counts = [
            (sum(self._positions[commit] >= self._start for commit in commits), column, test)
            for column, job in enumerate(self._jobs)
            for test, commits in job.flakes.items()
        ]
        found = []
        for _, column, test in sorted((each for each in counts if each[0]), reverse=True)[:MOST_LISTED]:
            timeline = self._jobs[column].timeline(test, self._start)
            if flaky := flakiness(timeline):
                track = self._track(column, timeline, {run.commit for run in flaky.runs})
                found.append(Flaky(test, flaky.failures, flaky.tries, flaky.results[-1].message, track))
        return sorted(found, key=lambda each: (-each.failures / each.tries, each.test, each.track.job))

    def quarantined(self) -> list[Quarantined]:
        """As the trunk lists them, with the first to expire first. Only the first few have their tracks."""
        data = objects.read_file(self._project.repo, self._project.trunk.tip, quarantine.NAME)
        entries = sorted(quarantine.parse(data), key=lambda entry: entry.expires)
        return [
            Quarantined(entry, self._tracks(entry) if number < MOST_LISTED else [])
            for number, entry in enumerate(entries)
        ]

    def slow(self) -> list[Slow]:
        """A test is listed once, for the job in which it is slowest."""
        slowest: dict[str, Slow] = {}
        for job in self._jobs:
            runs = job.runs_from(self._start)
            commits = {run.key: run.commit for run in runs}
            times: dict[str, dict[str, float]] = defaultdict(dict)
            for key, test, seconds in self._history.slow_tests(runs):
                times[test][commits[key]] = seconds
            for test, by_commit in times.items():
                found = Slow(test, job.name, sorted(by_commit.items(), key=lambda each: self._positions[each[0]]))
                if test not in slowest or found.seconds > slowest[test].seconds:
                    slowest[test] = found
        return sorted(slowest.values(), key=lambda each: -each.seconds)[:MOST_LISTED]

    def signals(self) -> list[Signal]:
        found = []
        for job in self._jobs:
            runs = job.runs_from(self._start)
            details = self._history.details(runs)
            times: dict[str, float] = {}
            for run in runs:
                if run.key in details and (seconds := details[run.key].signal_seconds) is not None:
                    times[run.commit] = max(seconds, times.get(run.commit, 0))
            if times:
                running = median(each.seconds for each in details.values() if each.seconds is not None)
                found.append(Signal(job.name, list(times.items()), running))
        return sorted(found, key=lambda each: -each.percentile(50))

    def _tracks(self, entry: quarantine.Entry) -> list[Track]:
        test, tracks = recorded_id(entry.test), []
        for column, job in enumerate(self._jobs):
            if self._runs_test(job, test, entry.jobs or ["*"]):
                tracks.append(self._track(column, job.timeline(test, self._start), set(job.flakes.get(test, ()))))
        return tracks

    def _runs_test(self, job: JobRecord, test: str, patterns: Sequence[str]) -> bool:
        """A job that passed may not have named its tests, so those at which it failed are looked at too."""
        cells = [cell for position, cell in job.cells.items() if position >= self._start]
        if not cells or not (job.name in patterns or any(matches(run.job, patterns) for run in cells[-1].runs)):
            return False
        if any(ruling.result.test == test for cell in cells for ruling in cell.rulings):
            return True
        return any(run.results for cell in cells[-3:] for run in self._history.narrowed(cell.runs, test))

    def _track(self, column: int, timeline: Timeline, by_chance: set[str]) -> Track:
        def state(commit: str, seen: Observation) -> State:
            if commit in by_chance:
                return "flaky"
            return "new" if seen.failed else "success"

        marks = [(commit.sha, state(commit.sha, seen)) for commit, seen in timeline if seen]
        return Track(self._jobs[column].name, column, marks)
