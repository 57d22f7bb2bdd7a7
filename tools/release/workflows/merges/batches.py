"""A batch of the queue on GitHub: the commit that stands for it, the workflows that test it, and their result."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...git import objects
from ...github import dispatches, pulls
from ...github.workflow_files import Workflow
from ...merging import options
from ...merging.options import MergeSettings
from ...merging.queue import Batch, Failure, Failures
from ...merging.state import Request
from ...project import Branch
from ...triage.pulls import judge_candidate
from ...triage.report import Judged
from ..hub import Hub

PREFIX = "rlbot/queue/"
"""With a branch's name, the branch on which its batches are tested."""


@dataclass(frozen=True)
class Result:
    awaited: tuple[str, ...] = ()
    """What has yet to start or to end. With any, there is no result."""
    failures: Failures = ()
    excused: Failures = ()


def testing(workflows: Sequence[Workflow], settings: MergeSettings, branch: str) -> list[Workflow]:
    """The workflows that are to test a batch. One that asks to write is never started on code that has not landed."""
    if settings.workflows is not None:
        return [each for each in workflows if each.path.rpartition("/")[2] in settings.workflows]
    return [each for each in workflows if each.always_tests(branch) and not each.asks_to_write]


def commit(hub: Hub, branch: Branch, tree: str, requests: Sequence[Request], nonce: str) -> str:
    """It is new each time, so that it has only its own runs. The message holds nobody's text, such as `[skip ci]`."""
    numbers = ", ".join(str(request.pr) for request in requests)
    subject = f"Test pull requests {numbers}" if requests else "Test the branch alone"
    return objects.write_commit(hub.repo, tree, [branch.tip], f"{subject}\n\nBatch: {nonce}\n".encode()).sha


def unstartable(hub: Hub, branch: str) -> list[str]:
    """The files of the workflows that should test a batch, and cannot be started."""
    settings = options.settings_of(hub.project)
    chosen = testing(hub.workflows, settings, branch)
    absent = set(settings.workflows or ()) - {each.path.rpartition("/")[2] for each in chosen}
    stuck = [each.path for each in chosen if not each.can_be_dispatched and not _starts_by_itself(hub, each, branch)]
    return [*sorted(absent), *stuck]


def start(hub: Hub, branch: str, batch: Batch) -> None:
    chosen = testing(hub.workflows, options.settings_of(hub.project), branch)
    paths = [each.path for each in chosen if not _starts_by_itself(hub, each, branch)]
    dispatches.start(hub.github, paths, PREFIX + branch, batch.commit)


def not_started(hub: Hub, branch: str, batch: Batch) -> bool:
    chosen = testing(hub.workflows, options.settings_of(hub.project), branch)
    return bool(dispatches.not_started(hub.github, [each.path for each in chosen], batch.commit))


def result(hub: Hub, branch: Branch, batch: Batch, requests: Sequence[Request], sample: int) -> Result:
    """`requests` are its members, and `sample` is any pull request in the queue."""
    head, onto = pulls.Head(PREFIX + branch.name, batch.commit), pulls.Side(branch.name, branch.tip)
    report = judge_candidate(hub.project, pulls.get(hub.github, sample), head, onto)
    ignored = {job for request in requests for job in request.ignored}
    new = [failure for failure in report.having("new") if failure.job not in ignored]
    excused = [failure for failure in report.failures if failure not in new]
    if len({failure.job for failure in excused} - ignored) > options.settings_of(hub.project).max_excused:
        new, excused = [failure for failure in report.failures if failure.job not in ignored], []
    if report.unchecked:
        return Result(awaited=("its first check",))
    if report.mergeable and not new:
        return Result(excused=_named(excused))
    # A run that is cut short shows only some of its failures, and the search would take the rest for absent.
    if report.pending:
        return Result(awaited=report.pending)
    if new:
        return Result(failures=_named(new), excused=_named(excused))
    if cancelled := [Failure(job) for job in report.cancelled if job not in ignored]:
        return Result(failures=tuple(cancelled), excused=_named(excused))
    return Result(awaited=report.missing, excused=_named(excused))


def test_landed(hub: Hub, branch: str) -> None:
    """Start the branch's own tests, where the push to it has not."""
    wanted = [each for each in hub.workflows if each.tests(branch) and each.runs_on("push", branch)]
    paths = [each.path for each in wanted if each.can_be_dispatched]
    if paths and not dispatches.pushes_start_workflows(hub.github):
        dispatches.start(hub.github, paths, branch, hub.branch(branch).tip)


def _starts_by_itself(hub: Hub, workflow: Workflow, branch: str) -> bool:
    return workflow.runs_on("push", PREFIX + branch) and dispatches.pushes_start_workflows(hub.github)


def _named(failures: Sequence[Judged]) -> Failures:
    return tuple(dict.fromkeys(Failure(failure.job, failure.test or "") for failure in failures))
