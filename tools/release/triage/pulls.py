"""Judging a pull request's current head by what CI has reported to GitHub."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import msgspec

from ..errors import ReleaseError
from ..git import first_parent, remotes
from ..git.repo import GitError
from ..github import checks, pulls
from ..github.actions import WorkflowRun
from ..github.client import GitHub
from ..project import Project
from . import store
from .changes import Change
from .evidence import Evidence, Run
from .fetching import OUTSIDE_ANY_JOB, Attempt, Fetcher, full_names
from .gathering import trunk_around, with_history
from .jobs import matches, possible_shard_group
from .options import settings_of
from .quarantine.excusing import for_change
from .reading import Findings
from .report import Report
from .store import History
from .trunk_reading import TrunkReader
from .verdicts import judge

_GHSTACK_BASE = re.compile(r"gh/[^/]+/\d+/base")
STACK_ADVICE = (
    "If a job never starts, check whether its workflow runs only for some `branches`. "
    'They must include "gh/*/*/base", which is where a stacked pull request goes.'
)
_NO_MERGE_BASE = (
    "This clone does not show where the head leaves its base, so more failures may be unrelated. "
    "Fetch the whole history (in GitHub Actions, check out with fetch-depth: 0)."
)


def judge_pull(
    project: Project,
    number: int,
    *,
    history: History | None = None,
    into: str | None = None,
    progress: Callable[[str], None] = lambda message: None,
    waits_for_all: bool = True,
) -> Report:
    """Whether the pull request's head, which is `report.head`, may be merged.

    `into` is the branch that it will land on: by default its base, or the trunk for one of ghstack's. A head with no
    checks at all is not `mergeable`, and is told apart as `unchecked`. Unless it `waits_for_all`, a pending or
    cancelled job blocks only if it is required, or if no job is.
    """
    if history is None:
        with store.opened(store.default_path(project)) as history:
            return judge_pull(
                project, number, history=history, into=into, progress=progress, waits_for_all=waits_for_all
            )
    pull = pulls.get(github_of(project), number)
    branch = into or (project.trunk.name if _GHSTACK_BASE.fullmatch(pull.base.ref) else pull.base.ref)
    return _PullJudge(project, history, pull, branch, progress).report(waits_for_all)


def judge_heads(
    project: Project, heads: Mapping[int, str], into: str, progress: Callable[[str], None] = lambda message: None
) -> list[Report]:
    """`judge_pull` for many pull requests that are about to land, given with their heads. All are read at once.

    Only one with a failure needs logs and the branch's history. Its report is of the head that it has by then.
    """
    github, required = github_of(project), required_jobs(project, into)
    once = cache(progress)
    with store.opened(store.default_path(project)) as history:
        fetcher = Fetcher(github, settings_of(project), history)

        def without_failures(number: int) -> Report | None:
            head = heads[number]
            attempts = fetcher.attempts(fetcher.current_runs(head))
            runs = [*(each.as_run(Findings(), number) for each in attempts), *fetcher.other_checks(head, attempts)]
            if any(run.conclusion == "failure" for run in runs):
                return None
            names = full_names(required, attempts)
            return _waiting_only_for(names, attempts, judge(Evidence(head, runs, pr=number, required=names)))

        return [
            report or judge_pull(project, number, history=history, into=into, progress=once, waits_for_all=False)
            for number, report in zip(heads, github.concurrently(without_failures, heads), strict=True)
        ]


def judge_candidate(project: Project, pull: pulls.Pull, commit: pulls.Head, onto: pulls.Side) -> Report:
    """Judge a commit that holds a pull request on top of the branch `onto`, as a merge queue makes one."""
    candidate = msgspec.structs.replace(pull, head=commit, base=onto, merged_at=None)
    with store.opened(store.default_path(project)) as history:
        return _PullJudge(project, history, candidate, onto.ref, lambda message: None).report(waits_for_all=False)


def job_names(project: Project, commit: str) -> set[str]:
    """Every job and check that the commit has, whatever became of it."""
    with store.opened(store.default_path(project)) as history:
        fetcher = Fetcher(github_of(project), settings_of(project), history)
        attempts = fetcher.attempts(fetcher.current_runs(commit))
        return {attempt.name for attempt in attempts} | {run.job for run in fetcher.other_checks(commit, attempts)}


def github_of(project: Project, to: str = "") -> GitHub:
    if project.github is None:
        otherwise = "" if to else ", or use `triage ingest` and `triage report`"
        raise ReleaseError(
            f"This clone has no GitHub remote to {to or 'read CI results from'}. "
            f"Set GITHUB_REPOSITORY=OWNER/NAME{otherwise}."
        )
    return project.github


def required_jobs(project: Project, branch: str) -> list[str]:
    settings = settings_of(project)
    protected = checks.required(project.github, branch) if project.github else []
    return [name for name in dict.fromkeys([*settings.required, *protected]) if not matches(name, settings.ignored)]


def _waiting_only_for(required: Sequence[str], attempts: Sequence[Attempt], report: Report) -> Report:
    """An optional job may never end, such as one that waits for a person to start it."""
    unfinished = [*report.pending, *report.cancelled]
    if not required or not unfinished or any(matches(job, required) for job in unfinished):
        return report
    # A run that goes on may yet add jobs, as when one job computes another's matrix. A name with a `*` may mean those.
    open_ended = [name for name in required if "*" in name]
    if any(attempt.run.status != "completed" and attempt.is_named_by(open_ended) for attempt in attempts):
        return report
    return replace(report, mergeable=not report.missing and not report.having("new"))


class _PullJudge:
    def __init__(
        self, project: Project, history: History, pull: pulls.Pull, branch: str, progress: Callable[[str], None]
    ) -> None:
        self._project, self._repo, self._github = project, project.repo, github_of(project)
        self._history, self._pull, self._branch, self._progress = history, pull, branch, progress
        self._settings = settings_of(project)
        self._fetcher = Fetcher(self._github, self._settings, history)
        self._trunk = TrunkReader(self._github, self._fetcher, history, branch, self._settings.requests)
        self._head = pull.head.sha
        self._notes: list[str] = []

    def report(self, waits_for_all: bool) -> Report:
        attempts = self._fetcher.attempts(self._fetcher.current_runs(self._head))
        # There is no verdict without these, so they come before the logs can use up the rate limit.
        others = list(self._fetcher.other_checks(self._head, attempts))
        required = full_names(required_jobs(self._project, self._branch), attempts)
        self._fetcher.read(attempts, self._pull.number)
        tip = self._fetch_commits()
        merge_base = self._merge_base(tip)
        tip = tip or self._pull.base.sha
        failed = [attempt for attempt in attempts if attempt.conclusion == "failure" and attempt.job]
        bases = {str(run.id): self._base(run, failed, tip, merge_base) for run in dict.fromkeys(a.run for a in failed)}
        usual = next(iter(bases.values()), merge_base)
        by_base: dict[str | None, list[Run]] = defaultdict(list, {usual: []})
        for run in (*self._head_runs(attempts), *others):
            by_base[bases.get(run.series, usual)].append(run)
        quarantine = for_change(self._project, self._head, usual, tip, pull=self._pull)
        parts = []
        for base, runs in by_base.items():
            trunk = trunk_around(self._repo, base, tip, self._settings.history)
            evidence = Evidence(self._head, runs, base, trunk, pr=self._pull.number, required=required)
            inferred = self._read_trunk(evidence, failed)
            evidence = with_history(evidence, self._history, Change.between(self._repo, base, self._head))
            parts.append(replace(evidence, trunk_runs=[*evidence.trunk_runs, *inferred], quarantine=quarantine))
        report = judge(*parts)
        if _GHSTACK_BASE.fullmatch(self._pull.base.ref) and (report.unchecked or report.missing):
            self._notes.append(STACK_ADVICE)
        notes = dict.fromkeys([*report.notes, *self._notes, *self._trunk.notes, *self._fetcher.gaps])
        report = replace(report, merge_base=merge_base, notes=tuple(notes))
        return report if waits_for_all else _waiting_only_for(required, attempts, report)

    def _head_runs(self, attempts: Sequence[Attempt]) -> Iterator[Run]:
        """What GitHub lists now. The history may also hold runs that have since been replaced."""
        stored = {(run.series, run.job, run.attempt): run for run in self._history.runs([self._head])}
        for attempt in attempts:
            if attempt.job:
                yield stored[str(attempt.run.id), attempt.name, attempt.number]
            else:
                note = OUTSIDE_ANY_JOB if attempt.conclusion == "failure" else ""
                yield attempt.as_run(Findings(), self._pull.number, note)

    def _fetch_commits(self) -> str | None:
        """Bring the head and the branch into the clone, and return the branch's tip."""
        remote, tracking = self._project.remote, f"refs/remotes/{self._project.remote}/{self._branch}"
        refspecs = [f"+refs/heads/{self._branch}:{tracking}"]
        refspecs += [] if self._repo.find(self._head) else [f"refs/pull/{self._pull.number}/head"]
        for refspec in refspecs if remote else ():
            try:
                remotes.fetch(self._repo, str(remote), refspec)
            except GitError as error:
                self._progress(f"warning: {error}")
        local, fetched = self._project.tips(self._branch)
        return fetched or local

    def _merge_base(self, tip: str | None) -> str | None:
        # Once it is merged, the branch may hold the head itself.
        other = self._pull.base.sha if self._pull.merged else tip
        if other and self._repo.find(other) and self._repo.find(self._head):
            found = self._repo.merge_base(self._head, other)
            return found if found != self._head else None
        return None

    def _base(self, run: WorkflowRun, failed: Sequence[Attempt], tip: str, merge_base: str | None) -> str | None:
        """The commit of the branch that this run's code was built on.

        A `pull_request` run tests the head merged into the branch as it then stood. Any other tests the head itself.
        """
        if merge_base is None:
            self._notes.append(_NO_MERGE_BASE)
        if run.event != "pull_request":
            return merge_base
        logged = [self._fetcher.tested_base(attempt) for attempt in failed if attempt.run == run]
        listed = [
            pull.base.sha
            for pull in run.pull_requests or ()
            if (pull.number, pull.head.sha) == (self._pull.number, self._head)
        ]
        tested = next(filter(None, [*logged, *listed]), None)
        if merge_base is None:
            return tested
        if tested is None and run.created_at and self._pull.base.ref == self._branch:
            tested = first_parent.as_of(self._repo, tip, int(run.created_at.timestamp()))
        # The base of a stacked pull request is not on the branch, but rests on it.
        base = tested and self._repo.find(tested) and self._repo.merge_base(tested, tip)
        return base if base and self._repo.is_ancestor(merge_base, base) else merge_base

    def _read_trunk(self, evidence: Evidence, failed: Sequence[Attempt]) -> list[Run]:
        """Store what the trunk saw of the jobs that failed. Returns the passes that were only inferred."""
        groups = {
            possible_shard_group(run.job)
            for run in evidence.head_runs
            if any(result.failures for result in run.results)
        }
        workflows = {attempt.run.workflow_id for attempt in failed if possible_shard_group(attempt.name) in groups}
        if evidence.base is None or not workflows:
            return []
        self._progress(f"Reading the runs of {self._branch} around {evidence.base:.9}")
        commits = [commit.sha for commit in evidence.trunk]
        return self._trunk.read_around(evidence.base, commits, workflows, groups)
