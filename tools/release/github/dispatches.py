"""Starting workflows by name, as is needed after a push with a workflow's own token, which starts none."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

import msgspec

from . import actions, comments

if TYPE_CHECKING:
    from .client import GitHub


class _Workflow(msgspec.Struct):
    id: int
    path: str = ""
    state: str = "active"


def pushes_start_workflows(github: GitHub) -> bool:
    return comments.own_login(github) != comments.WORKFLOW_LOGIN


def not_started(github: GitHub, paths: Collection[str], commit: str) -> dict[int, str]:
    """By their workflows' ids, those of these files that are turned on, and have no run for the commit."""
    if not paths:
        return {}
    listed = github.each_if_served("actions/workflows", _Workflow, under="workflows")
    wanted = [each for each in listed if each.path in paths and each.state == "active"]
    started = {run.workflow_id for run in actions.runs_at(github, commit)}
    return {each.id: each.path for each in wanted if each.id not in started}


def start(github: GitHub, paths: Collection[str], branch: str, commit: str) -> None:
    for workflow in not_started(github, paths, commit):
        _dispatch(github, workflow, branch, commit)


def _dispatch(github: GitHub, workflow: int, branch: str, commit: str) -> None:
    def post() -> bool:
        github.post(f"actions/workflows/{workflow}/dispatches", {"ref": branch}, object)
        return True

    def started() -> bool | None:
        return any(run.workflow_id == workflow for run in actions.runs_at(github, commit)) or None

    github.create_once(post, started)
