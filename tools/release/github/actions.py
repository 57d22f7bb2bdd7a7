"""GitHub Actions: workflow runs, their jobs over all attempts, and their artifacts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

import msgspec

from .errors import NotFound
from .pulls import Pull, Side

if TYPE_CHECKING:
    from .client import GitHub

BOT_WORKFLOW = "rlbot"
_TWINS_START_WITHIN = timedelta(minutes=10)


class RunPull(msgspec.Struct, frozen=True):
    number: int
    head: Side
    base: Side


class Repository(msgspec.Struct, frozen=True):
    full_name: str


class WorkflowRun(msgspec.Struct, frozen=True):
    id: int
    head_sha: str
    workflow_id: int = 0
    name: str | None = None
    event: str = ""
    status: str | None = None
    conclusion: str | None = None
    run_attempt: int = 1
    created_at: datetime | None = None
    run_started_at: datetime | None = None
    """Of its latest attempt."""
    html_url: str = ""
    check_suite_id: int | None = None
    pull_requests: tuple[RunPull, ...] | None = None
    """Empty for a fork's."""
    head_branch: str | None = None
    head_repository: Repository | None = None


class Job(msgspec.Struct, frozen=True):
    id: int
    name: str
    status: str
    conclusion: str | None = None
    run_attempt: int = 1
    started_at: datetime | None = None
    completed_at: datetime | None = None
    html_url: str | None = None


class Artifact(msgspec.Struct, frozen=True):
    """GitHub does not say which job or attempt made it."""

    id: int
    name: str
    expired: bool = False
    created_at: datetime | None = None


class _Workflow(msgspec.Struct):
    id: int
    name: str


def workflow_names(github: GitHub) -> dict[int, str]:
    """A run's own name will not do: under `run-name`, it differs from one run to the next."""
    return {each.id: each.name for each in github.each_if_served("actions/workflows", _Workflow, under="workflows")}


def runs_at(github: GitHub, commit: str) -> list[WorkflowRun]:
    return list(github.each_if_served("actions/runs", WorkflowRun, under="workflow_runs", head_sha=commit))


def current(runs: Iterable[WorkflowRun]) -> list[WorkflowRun]:
    """Of one commit's runs, the newest for each workflow and event. One that skipped everything replaces none.

    A push to a pull request's base and head starts two runs, and a concurrency group cancels one of them. That may be
    the one with the higher id, so a cancelled run does not replace its twin either.
    """
    newest: dict[tuple[object, str], WorkflowRun] = {}
    for run in sorted(runs, key=lambda run: (run.conclusion != "skipped", run.id)):
        key = run.workflow_id or run.name, run.event
        if key not in newest or not _is_cancelled_twin(run, newest[key]):
            newest[key] = run
    return list(newest.values())


def _is_cancelled_twin(run: WorkflowRun, other: WorkflowRun) -> bool:
    if run.conclusion != "cancelled" or other.conclusion in ("cancelled", "skipped"):
        return False
    if run.created_at is None or other.created_at is None:
        return True
    return run.created_at - other.created_at <= _TWINS_START_WITHIN


def pulls_of(github: GitHub, run_id: int) -> list[int]:
    """The open pull requests whose present head this run tested, by facts that the run's own code cannot choose.

    The commit alone is not enough, since anyone can push another's commit to a fork.
    """
    try:
        run = github.get(f"actions/runs/{run_id}", WorkflowRun)
    except NotFound as error:
        raise NotFound(f"Cannot find run {run_id} in {github.forge.slug}. {error}", error.status) from error
    if not (run.event.startswith("pull_request") and run.head_repository and run.head_branch):
        return []
    owner = run.head_repository.full_name.partition("/")[0]
    listed = github.each("pulls", Pull, head=f"{owner}:{run.head_branch}", state="open")
    return sorted(pull.number for pull in listed if (pull.head.ref, pull.head.sha) == (run.head_branch, run.head_sha))


def pushes(github: GitHub, workflow: int, branch: str) -> Iterator[WorkflowRun]:
    """A workflow's runs for pushes to a branch, newest first. GitHub lists at most 1,000."""
    path = f"actions/workflows/{workflow}/runs"
    return github.each_if_served(path, WorkflowRun, under="workflow_runs", branch=branch, event="push")


def jobs(github: GitHub, run: WorkflowRun) -> list[Job]:
    """The jobs of every attempt, oldest first, and each once.

    A partial rerun may list the jobs that it left alone again, under new ids but with their old times.
    """
    listed = github.each_if_served(f"actions/runs/{run.id}/jobs", Job, under="jobs", filter="all")
    first_attempts: dict[object, int] = {}
    found = []
    for job in sorted(listed, key=lambda job: (job.run_attempt, job.id)):
        identity = (job.name, job.conclusion, job.started_at, job.completed_at) if job.completed_at else job.id
        if first_attempts.setdefault(identity, job.run_attempt) == job.run_attempt:
            found.append(job)
    return found


def artifacts(github: GitHub, run: WorkflowRun) -> list[Artifact]:
    return list(github.each_if_served(f"actions/runs/{run.id}/artifacts", Artifact, under="artifacts"))


def log_path(job: Job) -> str:
    return f"actions/jobs/{job.id}/logs"


def artifact_path(artifact: Artifact) -> str:
    return f"actions/artifacts/{artifact.id}/zip"
