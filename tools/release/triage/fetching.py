"""Reading CI's results from GitHub into the history. What a finished job left is downloaded once."""

import hashlib
import json
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from ..errors import ReleaseError
from ..github import actions, checks
from ..github.actions import Artifact, Job, WorkflowRun
from ..github.client import GitHub
from ..github.errors import GitHubError, NotFound, RateLimited, TooLarge
from .evidence import Conclusion, Result, Run, conclusion_of, run_of, with_ending
from .jobs import matches, possible_shard_group
from .options import TriageSettings
from .reading import Failure, Findings, Kind
from .reading.files import read_paths
from .store import History

OUTSIDE_ANY_JOB = "The workflow failed outside any job."
_LARGEST_DOWNLOAD = 1 << 30
_LOG = "The log"
_TROUBLE = ("failure", "cancelled")
_LOG_OPENING = 1 << 20
# What actions/checkout prints for GitHub's trial merge.
_TRIAL_MERGE = re.compile(rb"HEAD is now at [0-9a-f]+ Merge ([0-9a-f]{40,64}) into ([0-9a-f]{40,64})")
_COMMENTARY = (
    *("workflow_run", "schedule", "issue_comment", "issues", "discussion", "discussion_comment", "label", "milestone"),
    *("branch_protection_rule", "delete", "fork", "gollum", "page_build", "public", "watch"),
)
"""Events whose runs carry the trunk's newest commit, though they are no test of that change."""


@dataclass(frozen=True)
class Attempt:
    """One attempt of one job, as listed. Without `job`, it stands for a workflow whose jobs do not tell its state."""

    run: WorkflowRun
    workflow: str
    name: str
    number: int
    conclusion: Conclusion
    job: Job | None = None

    def is_named_by(self, patterns: Iterable[str]) -> bool:
        """As `matches`, which cannot tell where a workflow's name ends if it has a ` / ` of its own."""
        return matches(self.name, patterns) or (self.job is not None and matches(f"- / {self.job.name}", patterns))

    def as_run(self, findings: Findings, pr: int | None, note: str = "") -> Run:
        url = (self.job and self.job.html_url) or self.run.html_url
        return run_of(
            findings,
            self.run.head_sha,
            self.name,
            self.conclusion,
            attempt=self.number,
            series=str(self.run.id),
            pr=pr,
            url=url,
            note=note,
            seconds=self._ended_after(self.job.started_at) if self.job else None,
            signal_seconds=self._ended_after(self.run.created_at) if self.number == 1 else None,
        )

    def _ended_after(self, start: datetime | None) -> float | None:
        if not (start and self.job and self.job.completed_at) or self.conclusion not in ("success", "failure"):
            return None
        return max(0, (self.job.completed_at - start).total_seconds())


@dataclass(frozen=True)
class _Reading:
    run: Run
    base: str
    is_final: bool


class Fetcher:
    def __init__(self, github: GitHub, settings: TriageSettings, history: History) -> None:
        self._github, self._settings, self._history = github, settings, history
        self._workflows = actions.workflow_names(github)
        # Under other rules, the same log may say something else.
        self._reader = hashlib.sha256(repr((settings.rules, settings.artifacts)).encode()).hexdigest()[:16]
        self._rate_limit: RateLimited | None = None
        self.in_full: set[int] = set()
        """The workflow runs whose reports are read even where a job passed, for the times of their tests."""
        self.gaps: list[str] = []
        """What GitHub failed to give of the trunk's runs. A later run asks again."""

    def current_runs(self, commit: str) -> list[WorkflowRun]:
        tests = (run for run in actions.runs_at(self._github, commit) if run.event not in _COMMENTARY)
        # The bot's own runs are listed under a pull request's head, and it must not wait for itself.
        return actions.current(run for run in tests if run.name != actions.BOT_WORKFLOW)

    def attempts(self, runs: Iterable[WorkflowRun]) -> list[Attempt]:
        listings = self._github.concurrently(lambda run: list(self._list(run)), runs)
        return [attempt for listing in listings for attempt in listing]

    def other_checks(self, commit: str, attempts: Iterable[Attempt]) -> Iterator[Run]:
        """Other systems' jobs. They come without logs, so a failure among them is never excused."""
        names = {attempt.job.name for attempt in attempts if attempt.job}
        for position, check in enumerate(checks.outside_actions(self._github, commit, names)):
            conclusion = conclusion_of(check.state)
            failure = Result(None, 0, 1, "", check.summary or "Another CI system reports a failure.", Kind.GENERIC)
            results = (failure,) if conclusion == "failure" else ()
            if not matches(check.name, self._settings.ignored):
                yield Run(commit, check.name, conclusion, series=f"check {position}", url=check.url, results=results)

    def read(self, attempts: Sequence[Attempt], pr: int | None, groups: Collection[str] | None = None) -> list[Run]:
        """Store these attempts, or those of some jobs, with their logs and reports.

        Returns those that are to be read again, as they have not finished or a file could not be had.
        """
        unread, wanting = self._unread(attempts, groups)
        reports: dict[Attempt, list[Artifact]] = defaultdict(list)
        errors: dict[Attempt, GitHubError] = {}
        runs = list({attempt.run for attempt in wanting})
        for run, listed in zip(runs, self._github.concurrently(self._reports, runs), strict=True):
            if isinstance(listed, GitHubError):
                errors |= {attempt: listed for attempt in wanting if attempt.run == run}
                continue
            for artifact in listed:
                if (maker := _maker(artifact, [each for each in attempts if each.run == run])) in wanting:
                    reports[maker].append(artifact)
        readings = self._github.concurrently(
            lambda attempt: self._read(attempt, reports.get(attempt, []), errors.get(attempt), pr), unread
        )
        final = {self._key(attempt): each.base for attempt, each in zip(unread, readings, strict=True) if each.is_final}
        self._history.replace([reading.run for reading in readings], final)
        return [reading.run for reading in readings if not reading.is_final]

    def cost(self, attempts: Sequence[Attempt], groups: Collection[str] | None) -> int:
        """About how many requests `read` would make for one run's attempts, with one report for each job."""
        unread, wanting = self._unread(attempts, groups)
        logs = sum(attempt.conclusion == "failure" for attempt in unread)
        if not wanting or not self._settings.artifacts:
            return logs
        return logs + 1 + len(wanting)

    def read_trunk(self, run: WorkflowRun, attempts: Sequence[Attempt], groups: Collection[str] | None) -> None:
        """Store what a run saw of some jobs, or of all, and remember that it need not be listed again."""
        incomplete = self.read(attempts, None, groups)
        if self._rate_limit:
            raise self._rate_limit
        self.gaps += [f"{each.job} at {each.commit:.9}: {each.note}" for each in incomplete if each.note]
        if run.status == "completed" and not incomplete:
            jobless = [each for each in attempts if each.job is None and each.conclusion == "failure"]
            failed = [each.as_run(Findings(), None, OUTSIDE_ANY_JOB) for each in jobless]
            self._history.replace(failed, dict.fromkeys(self._run_keys(run, groups), ""))

    def has_read(self, run: WorkflowRun, groups: Collection[str] | None) -> bool:
        def are_stored(keys: Iterable[str]) -> bool:
            return all(self._history.fetched(key) is not None for key in keys)

        return are_stored(self._run_keys(run, None)) or are_stored(self._run_keys(run, groups))

    def tested_base(self, attempt: Attempt) -> str | None:
        """The commit that the head was merged into, if the log of this attempt was read and says so."""
        return self._history.fetched(self._key(attempt)) or None

    def _key(self, attempt: Attempt) -> str:
        return json.dumps(["job", attempt.job and attempt.job.id, attempt.name, self._reader])

    def _run_keys(self, run: WorkflowRun, groups: Collection[str] | None) -> list[str]:
        names: Iterable[str | None] = [None] if groups is None else groups
        return [json.dumps(["run", run.id, run.run_attempt, name, self._reader]) for name in names]

    def _unread(
        self, attempts: Sequence[Attempt], groups: Collection[str] | None
    ) -> tuple[list[Attempt], list[Attempt]]:
        """The attempts that the history lacks, and those of them whose reports are worth reading."""
        chosen = [
            attempt
            for attempt in attempts
            if attempt.job and (groups is None or possible_shard_group(attempt.name) in groups)
        ]
        unread = [attempt for attempt in chosen if self._history.fetched(self._key(attempt)) is None]
        # The reports of a job that never failed would cost requests, and say little more than its conclusion.
        telling = {
            (each.run.id, possible_shard_group(each.name))
            for each in chosen
            if each.conclusion in _TROUBLE or each.run.id in self.in_full
        }
        wanting = [
            each
            for each in unread
            if (each.run.id, possible_shard_group(each.name)) in telling and each.conclusion != "pending"
        ]
        return unread, wanting

    def _list(self, run: WorkflowRun) -> Iterator[Attempt]:
        workflow = self._workflows.get(run.workflow_id) or run.name or str(run.workflow_id)
        found, seen = [], Counter[tuple[str, int]]()
        for job in actions.jobs(self._github, run):
            seen[job.name, job.run_attempt] += 1
            twin = seen[job.name, job.run_attempt]
            name = f"{workflow} / {job.name}" + (f" [{twin}x]" if twin > 1 else "")
            found.append(Attempt(run, workflow, name, job.run_attempt, conclusion_of(job.conclusion), job))
        # The run may know more than its jobs: that others are yet to be listed, or that none could start.
        whole = conclusion_of(run.conclusion if run.status == "completed" else None)
        latest = {attempt.name: attempt.conclusion for attempt in found}.values()
        telling = _TROUBLE if whole in _TROUBLE else (whole,)
        if whole not in ("success", "skipped") and not any(conclusion in telling for conclusion in latest):
            found.append(Attempt(run, workflow, workflow, run.run_attempt, whole))
        if not matches(workflow, self._settings.ignored):
            yield from (attempt for attempt in found if not attempt.is_named_by(self._settings.ignored))

    def _reports(self, run: WorkflowRun) -> list[Artifact] | GitHubError:
        patterns = [pattern.lower() for pattern in self._settings.artifacts]
        try:
            with self._unless_limited():
                listed = actions.artifacts(self._github, run) if patterns else []
        except GitHubError as error:
            return error
        return [artifact for artifact in listed if not artifact.expired and matches(artifact.name.lower(), patterns)]

    @contextmanager
    def _unless_limited(self) -> Iterator[None]:
        """GitHub bans a client that goes on asking once it has met the rate limit."""
        if self._rate_limit:
            raise self._rate_limit
        try:
            yield
        except RateLimited as error:
            self._rate_limit = error
            raise

    def _read(
        self, attempt: Attempt, reports: Sequence[Artifact], listing_error: GitHubError | None, pr: int | None
    ) -> _Reading:
        assert attempt.job
        wanted = {f"The artifact {each.name}": actions.artifact_path(each) for each in reports}
        if attempt.conclusion == "failure":
            wanted[_LOG] = actions.log_path(attempt.job)
        notes = [f"Its artifacts could not be listed. {listing_error}"] if listing_error else []
        is_final, base = attempt.conclusion != "pending" and not listing_error, ""
        with tempfile.TemporaryDirectory(prefix="rlrelease-") as folder:
            files = {}
            for position, (what, path) in enumerate(wanted.items()):
                try:
                    with self._unless_limited():
                        self._github.download(path, file := Path(folder, str(position)), limit=_LARGEST_DOWNLOAD)
                    files[what] = file
                except NotFound as error:
                    notes.append(f"{what} has expired." if error.status == 410 else f"{what} is not available.")
                    is_final &= error.status == 410
                except TooLarge:
                    notes.append(f"{what} is over {_LARGEST_DOWNLOAD >> 20:,} MB, and was not read.")
                except GitHubError as error:
                    notes.append(f"{what} could not be downloaded. {error}")
                    is_final = False
            if _LOG in files:
                base = _merged_into(files[_LOG], attempt.run.head_sha)
            findings = with_ending(self._findings(files, notes), attempt.job.conclusion)
        if attempt.conclusion == "failure" and _LOG not in files:
            # A report tells nothing of the job's other steps.
            findings = replace(findings, failures=(*findings.failures, Failure(" ".join(notes), Kind.GENERIC)))
        return _Reading(attempt.as_run(findings, pr, " ".join(notes)), base, is_final)

    def _findings(self, files: dict[str, Path], notes: list[str]) -> Findings:
        """What the files say together. Those that cannot be read are taken out of `files`, with a note."""
        with suppress(ReleaseError):
            return read_paths(files.values(), self._settings.rules) if files else Findings()
        for what, file in list(files.items()):
            try:
                read_paths([file], self._settings.rules)
            except ReleaseError as error:
                notes.append(f"{what} was not read. {str(error).replace(str(file), 'It')}")
                del files[what]
        return read_paths(files.values(), self._settings.rules) if files else Findings()


def full_names(required: Sequence[str], attempts: Sequence[Attempt]) -> list[str]:
    """`required`, with their workflows' names where `matches` would miss a job, such as `test` in `CI / Linux`."""
    names = []
    for pattern in required:
        meant = [attempt for attempt in attempts if attempt.is_named_by([pattern])]
        missed = [attempt for attempt in meant if not matches(attempt.name, [pattern])]
        names += [f"{attempt.workflow} / {pattern}" for attempt in missed]
        if not missed or missed != meant:
            names.append(pattern)
    return list(dict.fromkeys(names))


def _merged_into(log: Path, head: str) -> str:
    with log.open("rb") as file:
        found = _TRIAL_MERGE.search(file.read(_LOG_OPENING))
    return found[2].decode() if found and found[1].decode() == head else ""


def _maker(artifact: Artifact, attempts: Sequence[Attempt]) -> Attempt | None:
    """Of the jobs that were running when it was made, the one whose name is most like its own. A tie names none."""

    def was_running(job: Job) -> bool:
        if not (artifact.created_at and job.started_at):
            return True
        return job.started_at <= artifact.created_at <= (job.completed_at or artifact.created_at)

    def likeness(attempt: Attempt) -> tuple[bool, int]:
        assert attempt.job
        return str(attempt.job.id) in words, (words & _words(attempt.job.name)).total()

    words = _words(artifact.name)
    running = [each for each in attempts if each.job and each.conclusion != "skipped" and was_running(each.job)]
    best = max(map(likeness, running), default=None)
    likeliest = [attempt for attempt in running if likeness(attempt) == best]
    return likeliest[0] if len(likeliest) == 1 else None


def _words(name: str) -> Counter[str]:
    return Counter(re.findall(r"[a-z]+|\d+(?:\.\d+)*", name.lower()))
