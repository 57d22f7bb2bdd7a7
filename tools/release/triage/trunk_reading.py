"""Choosing which of the trunk's runs to read, with a limited number of requests.

Listing the runs is cheap, and shows which passed. Each run's jobs then cost a request, and so does each log and report.
"""

import json
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from ..github import actions
from ..github.actions import WorkflowRun
from ..github.client import GitHub
from ..github.errors import GitHubError, RateLimited
from ..text import plural
from .evidence import Run
from .fetching import Attempt, Fetcher
from .jobs import possible_shard_group
from .store import History

_NEAR = 10
"""Every run within this many commits of the base is read, even one that passed."""
_RUNS_AT_ONCE = 8
_RESERVE = 25
"""Requests of the token's hourly allowance that are left alone, so that the report can still be posted."""
_PARTIAL = "Only part of the trunk's history was read, so more failures may be unrelated."


@dataclass(frozen=True)
class _Listed:
    run: WorkflowRun
    distance: int
    """In commits from the base."""
    stand_in: WorkflowRun | None = None
    """For a run in the midst of others that passed at once: the one of those that is read in its place."""


class TrunkReader:
    def __init__(self, github: GitHub, fetcher: Fetcher, history: History, branch: str, requests: int) -> None:
        """It stops once the client has made `requests` more requests, for whatever purpose."""
        self._github, self._fetcher, self._history, self._branch = github, fetcher, history, branch
        self._requests = requests
        self._limit = github.usage.requests + requests
        self._is_rate_limited = False
        self.notes: list[str] = []
        """What was not read."""

    def read_around(
        self, base: str, commits: Sequence[str], workflows: Collection[int], groups: Collection[str]
    ) -> list[Run]:
        """Store what these workflows saw of some jobs: at the base, whatever that costs, and then outwards from it.

        Returns the passes that were only inferred. They count towards a flaky test's rate, and are never stored.
        """
        try:
            at_base = actions.runs_at(self._github, base)
            tests_of_base = [run for run in at_base if not run.event.startswith("pull_request")]
            self._read(tests_of_base, groups, limit=None)
            if self._is_rate_limited:
                return []
            listed = [each for workflow in sorted(workflows) for each in self._list(workflow, base, commits)]
        except GitHubError as error:
            self.notes.append(f"{_PARTIAL} {error}")
            return []
        listed.sort(key=lambda each: each.distance)
        key = json.dumps(["reach", base, sorted(groups), self._requests])
        reach = self._read_outwards(listed, groups, key)
        inferred = self._infer_passes([each for each in listed if reach is None or each.distance < reach], groups)
        if reach is not None and not self._is_rate_limited:
            self.notes.append(
                f"To save requests, the trunk's runs were read only within {reach} commits of the base. "
                "Run `triage fetch`, or raise `requests` under [triage], to read more."
            )
        return inferred

    def read_in_order(self, runs: Sequence[WorkflowRun]) -> None:
        """Store every job of these runs, for as long as the requests last."""
        self._read(runs, None, self._limit)

    def _list(self, workflow: int, base: str, commits: Sequence[str]) -> Iterator[_Listed]:
        offsets = {commit: offset for offset, commit in enumerate(commits, start=-commits.index(base))}
        pushes = islice(actions.pushes(self._github, workflow, self._branch), 2 * len(commits))
        runs = sorted((run for run in pushes if run.head_sha in offsets), key=lambda run: abs(offsets[run.head_sha]))
        before = [run for run in runs if offsets[run.head_sha] <= 0]
        after = [run for run in runs if offsets[run.head_sha] > 0]
        for side in (before, after):
            nearer = None
            for run, further in zip(side, [*side[1:], None], strict=False):
                distance = abs(offsets[run.head_sha])
                if distance > _NEAR and _is_green(nearer) and _is_green(run) and _is_green(further):
                    yield _Listed(run, distance, stand_in=nearer)
                else:
                    yield _Listed(run, distance)
                    nearer = run

    def _read_outwards(self, listed: Sequence[_Listed], groups: Collection[str], key: str) -> int | None:
        """Returns the distance of the nearest run that is left unread. It is stored under `key`, and a later call
        stops there too, so that asking again is cheap and gives the same answer.

        What is read has no holes, since a hole could make a long breakage look like a blip. A run that passed on a
        retry is the exception. It proves a flake by itself, however far away it is.
        """
        allowance = self._limit - self._github.usage.requests
        retried = [each.run for each in listed if each.run.conclusion == "success" and each.run.run_attempt > 1]
        self._read(retried, groups, limit=self._github.usage.requests + allowance // 3)

        needed = [each for each in listed if each.stand_in is None]
        earlier_reach = self._history.fetched(key)
        wanted = [each.run for each in needed if earlier_reach is None or each.distance < int(earlier_reach)]
        beyond = [each.run for each in needed[len(wanted) :] if not self._fetcher.has_read(each.run, groups)]
        unread = {*self._read(wanted, groups, self._limit), *beyond}
        reach = min((each.distance for each in needed if each.run in unread), default=None)
        had_a_fair_share = allowance > self._requests // 2 and not self._is_rate_limited
        if reach is not None and had_a_fair_share:
            self._history.replace([], {key: str(reach)})
        return reach

    def _infer_passes(self, listed: Sequence[_Listed], groups: Collection[str]) -> list[Run]:
        """The passes of the runs that have a stand-in. Where it tells too little, the run is read after all."""
        inferred, doubtful = [], []
        for each in listed:
            if each.stand_in is None or self._fetcher.has_read(each.run, groups):
                continue
            if passes := self._passes_like(each.run, each.stand_in, groups):
                inferred += passes
            else:
                doubtful.append(each.run)
        if (unread := self._read(doubtful, groups, self._limit)) and not self._is_rate_limited:
            self.notes.append(f"To save requests, {plural(len(unread), 'run')} that passed on the trunk went unread.")
        return inferred

    def _passes_like(self, run: WorkflowRun, stand_in: WorkflowRun, groups: Collection[str]) -> list[Run]:
        """Empty if a job did not pass in the stand-in: a workflow can pass though a job is skipped, or may fail."""
        stored = self._history.runs([stand_in.head_sha], lambda job: possible_shard_group(job) in groups, tests=())
        jobs = [job for job in stored if job.series == str(stand_in.id)]
        if any(job.conclusion != "success" for job in jobs):
            return []
        return [Run(run.head_sha, job.job, "success", series=str(run.id), url=run.html_url) for job in jobs]

    def _read(
        self, runs: Sequence[WorkflowRun], groups: Collection[str] | None, limit: int | None
    ) -> list[WorkflowRun]:
        """Store runs in order, each as soon as it is read. Returns those for which the requests did not last."""
        left = deque(run for run in runs if not self._fetcher.has_read(run, groups))
        try:
            while left and self._affords(min(len(left), _RUNS_AT_ONCE), limit):
                for attempts in self._github.concurrently(self._attempts, list(islice(left, _RUNS_AT_ONCE))):
                    if attempts is not None:
                        if not self._affords(self._fetcher.cost(attempts, groups), limit):
                            return list(left)
                        self._fetcher.read_trunk(left[0], attempts, groups)
                    left.popleft()
        except RateLimited as error:
            self._is_rate_limited = True
            self.notes.append(f"{_PARTIAL} {error}")
        return list(left)

    def _attempts(self, run: WorkflowRun) -> list[Attempt] | None:
        try:
            return self._fetcher.attempts([run])
        except GitHubError as error:
            if isinstance(error, RateLimited):
                raise
            self.notes.append(f"The trunk's run at {run.head_sha:.9} was not read. {error}")
            return None

    def _affords(self, requests: int, limit: int | None) -> bool:
        usage = self._github.usage
        if self._is_rate_limited:
            return False
        if requests and usage.remaining is not None and usage.remaining - requests < _RESERVE:
            raise RateLimited("The token's requests for this hour are nearly used up.")
        return not requests or limit is None or usage.requests + requests <= limit


def _is_green(run: WorkflowRun | None) -> bool:
    return run is not None and run.conclusion == "success" and run.run_attempt == 1
