"""Rerunning on GitHub the jobs of a pull request that failed only by chance.

The bound is read from GitHub's own count of a job's attempts, so it holds across machines with nothing stored.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..github import reruns
from ..github.actions import Job, WorkflowRun
from ..project import Project
from ..text import plural
from .evidence import Run
from .fetching import Attempt, Fetcher
from .jobs import shard_group
from .options import settings_of
from .pulls import github_of, judge_pull
from .report import Judged, Report
from .store import History

Action = Literal["rerun", "wait", "leave"]


@dataclass(frozen=True)
class Decision:
    job: str
    action: Action
    reason: str
    attempts: int
    run_id: int
    url: str


@dataclass(frozen=True)
class Request:
    """One call to GitHub: for this job, or with none, for all that failed or were cancelled in the run."""

    run: WorkflowRun
    job: Job | None = None


@dataclass(frozen=True)
class Reruns:
    pr: int
    head: str
    jobs: tuple[Decision, ...]

    @property
    def complete(self) -> bool:
        """Whether every job that failed is being rerun."""
        return all(decision.action == "rerun" for decision in self.jobs)


@dataclass(frozen=True)
class RerunPlan:
    reruns: Reruns
    requests: tuple[Request, ...]


def plan(
    project: Project, history: History, number: int, limit: int | None, progress: Callable[[str], None]
) -> RerunPlan:
    settings = settings_of(project)
    report = judge_pull(project, number, history=history, progress=progress)
    fetcher = Fetcher(github_of(project), settings, history)
    attempts = fetcher.attempts(fetcher.current_runs(report.head))
    planner = _Planner(report, history.runs([report.head]), settings.max_reruns if limit is None else limit)
    for run in dict.fromkeys(attempt.run for attempt in attempts):
        planner.add([attempt for attempt in attempts if attempt.run == run])
    return RerunPlan(Reruns(number, report.head, tuple(planner.decisions)), tuple(planner.requests))


def apply(project: Project, planned: RerunPlan) -> Reruns:
    taken = set()
    for request in planned.requests:
        try:
            if request.job:
                reruns.rerun_job(github_of(project), request.run, request.job)
            else:
                reruns.rerun_failed_jobs(github_of(project), request.run)
        except reruns.AlreadyRunning:
            taken.add(request.run.id)

    def outcome(decision: Decision) -> Decision:
        if decision.action == "rerun" and decision.run_id in taken:
            return replace(decision, action="wait", reason="Another attempt of its workflow has just begun.")
        return decision

    return replace(planned.reruns, jobs=tuple(map(outcome, planned.reruns.jobs)))


class _Planner:
    def __init__(self, report: Report, stored: Sequence[Run], limit: int) -> None:
        self._report, self._limit = report, limit
        self._stored = {(run.series, run.job, run.attempt): run for run in stored}
        self.decisions: list[Decision] = []
        self.requests: list[Request] = []

    def add(self, attempts: Sequence[Attempt]) -> None:
        """Decide on the attempts of one workflow run."""
        run = attempts[0].run
        counts = Counter(attempt.name for attempt in attempts if attempt.conclusion != "skipped")
        latest = {attempt.name: attempt for attempt in sorted(attempts, key=lambda attempt: attempt.number)}.values()

        def decide(attempt: Attempt, action: Action, reason: str) -> None:
            url = (attempt.job and attempt.job.html_url) or run.html_url
            self.decisions.append(Decision(attempt.name, action, reason, counts[attempt.name], run.id, url))

        failed = [attempt for attempt in latest if attempt.conclusion == "failure"]
        unlucky = []
        for attempt in failed:
            if obstacle := self._obstacle(attempt, counts[attempt.name]):
                decide(attempt, "leave", obstacle)
            elif run.status != "completed":
                decide(attempt, "wait", "GitHub reruns a job only once its whole workflow has finished.")
            else:
                unlucky.append(attempt)
        if not unlucky:
            return
        if len(unlucky) == len(failed):
            self.requests.append(Request(run))
            for attempt in latest:
                if attempt.conclusion == "cancelled":
                    decide(attempt, "rerun", "It was cancelled beside a job that failed by chance.")
        else:
            unlucky, later = unlucky[:1], unlucky[1:]
            self.requests.append(Request(run, unlucky[0].job))
            for attempt in later:
                decide(attempt, "wait", "GitHub reruns single jobs of a workflow one at a time.")
        for attempt in unlucky:
            decide(attempt, "rerun", next(self._verdicts(attempt)).evidence)

    def _obstacle(self, attempt: Attempt, attempts: int) -> str | None:
        verdicts = list(self._verdicts(attempt))
        if not attempt.job or not verdicts:
            return "Nothing shows that it failed by chance."
        for failure in verdicts:
            if failure.verdict != "flaky":
                return f"{failure.test or 'A failure outside tests'} is {failure.verdict}. {failure.evidence}"
        if attempts > self._limit:
            return f"It has had {plural(attempts - 1, 'rerun')}, and the limit is {self._limit}."
        return None

    def _verdicts(self, attempt: Attempt) -> Iterator[Judged]:
        """On what failed in this attempt. The report names one shard for a failure that several of them share."""
        run = self._stored.get((str(attempt.run.id), attempt.name, attempt.number))
        if run is None or run.conclusion != "failure":
            return
        failed = [result for result in run.results if result.failures and not result.passes]
        judged = [each for each in self._report.failures if shard_group(each.job) == shard_group(attempt.name)]
        found = []
        for result in failed:
            same_test = [each for each in judged if each.test == result.test]
            same_error = [each for each in same_test if each.message == result.message]
            if not same_test:
                return
            found += same_error or same_test
        yield from found
