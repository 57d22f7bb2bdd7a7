"""Running a pull request's failed jobs again, because a maintainer says so."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from ..errors import Refusal
from ..github import reruns
from ..github.actions import WorkflowRun
from ..github.pulls import Pull
from ..triage import rerunning, store
from ..triage.fetching import Fetcher
from ..triage.options import settings_of
from .hub import Hub

_ENDED_BADLY = ("failure", "timed_out", "cancelled")


@dataclass(frozen=True)
class Rerun:
    started: tuple[str, ...]
    """Workflows or jobs."""
    left: tuple[str, ...] = ()
    """Why others were not."""


def failed(hub: Hub, pull: Pull, asked_at: datetime | None) -> Rerun:
    """Every job that failed or was cancelled. A workflow that was started again since `asked_at` counts as done."""
    _require_open(pull)
    with store.opened(store.default_path(hub.project)) as history:
        runs = Fetcher(hub.github, settings_of(hub.project), history).current_runs(pull.head.sha)
    started, left = [], []
    for run in runs:
        name = run.name or str(run.id)
        if _was_rerun(run, asked_at):
            started.append(name)
        elif run.status != "completed":
            left.append(f"{name} is still running, and GitHub reruns jobs only once their workflow has finished.")
        elif run.conclusion in _ENDED_BADLY:
            with suppress(reruns.AlreadyRunning):
                reruns.rerun_failed_jobs(hub.github, run)
            started.append(name)
    return Rerun(tuple(started), tuple(left))


def flaky(hub: Hub, pull: Pull) -> Rerun:
    """Only those that triage finds to have failed by chance, up to its limit."""
    _require_open(pull)
    with store.opened(store.default_path(hub.project)) as history:
        planned = rerunning.plan(hub.project, history, pull.number, None, hub.tell)
    decisions = rerunning.apply(hub.project, planned).jobs
    started = tuple(each.job for each in decisions if each.action == "rerun")
    return Rerun(started, tuple(f"{each.job}: {each.reason}" for each in decisions if each.action != "rerun"))


def _was_rerun(run: WorkflowRun, since: datetime | None) -> bool:
    if run.run_attempt == 1:
        return False
    return run.status != "completed" or bool(since and run.run_started_at and run.run_started_at >= since)


def _require_open(pull: Pull) -> None:
    if pull.state != "open":
        raise Refusal(f"#{pull.number} is closed. Rerun its jobs from the Actions page, if you need them.")
