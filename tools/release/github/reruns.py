"""Starting another attempt of a workflow run. GitHub allows one at a time, and reruns dependent jobs too."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .actions import Job, WorkflowRun
from .errors import GitHubError

if TYPE_CHECKING:
    from .client import GitHub


def rerun_failed_jobs(github: GitHub, run: WorkflowRun) -> None:
    """Rerun every job that failed or was cancelled."""
    _start(github, run, f"actions/runs/{run.id}/rerun-failed-jobs")


def rerun_job(github: GitHub, run: WorkflowRun, job: Job) -> None:
    """GitHub takes only an id from the latest attempt, which lists the jobs that it left alone under new ids."""
    listed = github.each(f"actions/runs/{run.id}/jobs", Job, under="jobs", filter="latest")
    copies = [each.id for each in listed if (each.name, each.started_at) == (job.name, job.started_at)]
    current = job.id if job.id in copies else next(iter(copies), job.id)
    _start(github, run, f"actions/jobs/{current}/rerun")


def _start(github: GitHub, run: WorkflowRun, path: str) -> None:
    def post() -> bool:
        github.post(path, {}, object)
        return True

    def started() -> bool | None:
        now = github.get(f"actions/runs/{run.id}", WorkflowRun)
        return now.run_attempt > run.run_attempt or now.status != "completed" or None

    try:
        github.create_once(post, started)
    except GitHubError as error:
        if error.status == 403 and started():
            raise AlreadyRunning(str(error), error.status) from error
        raise


class AlreadyRunning(GitHubError):
    """Someone else started another attempt first."""
