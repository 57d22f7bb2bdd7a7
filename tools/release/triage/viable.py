"""The viable branch: the newest commit of the trunk whose required jobs passed. It only ever moves forward."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import Refusal, ReleaseError
from ..git import checkouts, first_parent, refs, remotes
from ..git.refs import RefUpdate
from ..project import Project
from .evidence import Run
from .fetching import Fetcher, full_names
from .jobs import matches
from .options import settings_of
from .pulls import required_jobs
from .reading import Findings
from .store import History
from .verdicts import missing_jobs, standing

_TESTING_EVENTS = ("push", "pull_request", "merge_group", "workflow_dispatch")
"""Other runs at a commit are chores, such as Dependabot's updates or a deployment, unless a rule requires their job."""


@dataclass(frozen=True)
class PassedOver:
    commit: str
    reason: str


@dataclass(frozen=True)
class Advance:
    branch: str
    remote: str | None
    previous: str | None
    tip: str | None
    """The same as `previous`, if no newer commit passed."""
    passed_over: tuple[PassedOver, ...]


def plan(project: Project, history: History) -> Advance:
    settings, repo, remote, trunk = settings_of(project), project.repo, project.remote, project.trunk
    branch, tip = settings.viable_branch, trunk.tip
    if not refs.is_valid_name(repo, name := f"refs/heads/{branch}") or branch == trunk.name:
        raise ReleaseError(f"{branch!r} cannot be the viable branch. Check viable-branch in {project.settings.source}.")
    repo.require_full_history()
    old = remotes.listing(repo, remote, name).get(name) if remote else project.tips(branch)[0]
    if remote:
        remotes.fetch(repo, remote, f"+refs/heads/{trunk.name}:refs/remotes/{remote}/{trunk.name}")
        tip = repo.resolve(f"refs/remotes/{remote}/{trunk.name}")
    if old and not (repo.find(old) and repo.is_ancestor(old, tip)):
        raise Refusal(f"{branch} is at {old:.9}, which is not on {trunk.name}. Delete it, and run the command again.")
    required = required_jobs(project, trunk.name)
    candidates = first_parent.after(repo, old, tip) if old else first_parent.ending_at(repo, tip, settings.history)
    fetcher = Fetcher(project.github, settings, history) if project.github else None
    passed_over: list[PassedOver] = []
    for commit in reversed(candidates[-settings.history :]):
        runs, names = _runs(history, fetcher, commit, required)
        runs = [run for run in runs if not matches(run.job, settings.ignored)]
        if (reason := _obstacle(runs, names)) is None:
            return Advance(branch, remote, old, commit, tuple(passed_over))
        passed_over.append(PassedOver(commit, reason))
    return Advance(branch, remote, old, old, tuple(passed_over))


def apply(project: Project, advance: Advance) -> None:
    change = RefUpdate(f"refs/heads/{advance.branch}", advance.previous, advance.tip)
    if advance.tip == advance.previous:
        return
    if advance.remote:
        remotes.push(project.repo, advance.remote, [change])
    else:
        checkouts.move_branch(project.repo, change, "triage viable")


def _runs(history: History, fetcher: Fetcher | None, commit: str, required: list[str]) -> tuple[list[Run], list[str]]:
    """The commit's jobs, as ingested and as GitHub lists them now, and the names of the required ones."""
    runs = [run for run in history.runs([commit], tests=()) if not run.series]
    if fetcher is None:
        return standing(runs), required
    attempts = fetcher.attempts(fetcher.current_runs(commit))
    counted = [attempt for attempt in attempts if required or attempt.run.event in _TESTING_EVENTS]
    runs += [*(attempt.as_run(Findings(), None) for attempt in counted), *fetcher.other_checks(commit, attempts)]
    return standing(runs), full_names(required, attempts)


def _obstacle(runs: Sequence[Run], required: Sequence[str]) -> str | None:
    """With no job named as required, all are."""
    if absent := missing_jobs(runs, required):
        return f"{absent[0]}: missing"
    counted = [run for run in runs if run.conclusion != "skipped" and matches(run.job, required or ["*"])]
    if not counted:
        return "no job ran"
    return next((f"{run.job}: {run.conclusion}" for run in counted if run.conclusion != "success"), None)
