"""The workflow that runs the bot, fitted to a repository's other workflows."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata, resources
from pathlib import Path

from ...errors import ReleaseError
from ...git import objects
from ...git.atomic_write import replace_file
from ...github import workflow_files
from ...github.actions import BOT_WORKFLOW
from ...github.workflow_files import Workflow
from ...project import Project
from ..options import settings_of

PATH = f"{workflow_files.FOLDER}/{BOT_WORKFLOW}.yml"
SOURCE_VARIABLE = "RLRELEASE_SOURCE"
_HEADER = b"# Written by `rlrelease init --workflows`."


@dataclass(frozen=True)
class Written:
    path: str
    changed: bool
    follows: tuple[str, ...]
    source: str | None
    """What the job installs. With none, a variable of the repository must say."""


@dataclass(frozen=True)
class WorkflowPlan:
    written: Written
    content: bytes


def plan(project: Project) -> WorkflowPlan:
    followed = tuple(sorted({each.name for each in to_follow(in_checkout(project.repo.root))}))
    source = _own_source()
    content = _filled(followed, settings_of(project).mention, source)
    file = project.repo.root / PATH
    old = file.read_bytes() if file.exists() else None
    if old not in (None, content):
        _require_replaceable(project, old or b"")
    return WorkflowPlan(Written(PATH, old != content, followed, source), content)


def apply(project: Project, planned: WorkflowPlan) -> None:
    if planned.written.changed:
        (file := project.repo.root / PATH).parent.mkdir(parents=True, exist_ok=True)
        replace_file(file, planned.content)


def in_checkout(root: Path) -> list[Workflow]:
    files = [file for file in sorted(root.glob(f"{workflow_files.FOLDER}/*")) if file.suffix in workflow_files.SUFFIXES]
    found = (
        workflow_files.parse(file.relative_to(root).as_posix(), file.read_bytes()) for file in files if file.is_file()
    )
    return [workflow for workflow in found if workflow]


def to_follow(workflows: Sequence[Workflow]) -> list[Workflow]:
    """Those whose end may let a merge go on."""
    events = {"pull_request", "pull_request_target", "merge_group"}

    def tests(workflow: Workflow) -> bool:
        return bool(events & workflow.events.keys()) or workflow.runs_on("push", "any/branch")

    return [each for each in workflows if each.name != BOT_WORKFLOW and tests(each)]


def as_pattern(name: str) -> str:
    """GitHub reads the names under `workflow_run` as patterns."""
    return re.sub(r"[\\*?+\[\]!]", r"\\\g<0>", name)


def _filled(followed: Sequence[str], mention: str, source: str | None) -> bytes:
    names = ", ".join(json.dumps(as_pattern(name), ensure_ascii=False) for name in followed)
    values = {
        "@FOLLOWED@\n": f"  workflow_run:\n    workflows: [{names}]\n    types: [completed]\n" if followed else "",
        "@MENTION@": mention,
        "@SOURCE@": json.dumps(source) if source else f"${{{{ vars.{SOURCE_VARIABLE} }}}}",
    }
    template = resources.files(__package__).joinpath("rlbot.yml").read_text("utf-8")
    return re.sub("|".join(values), lambda found: values[found[0]], template).encode()


def _own_source() -> str | None:
    """The commit that pip installed this from. The name on PyPI is not ours, so it is never installed by name."""
    try:
        origin = json.loads(metadata.distribution("rlrelease").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    commit, url = origin.get("vcs_info", {}).get("commit_id"), origin.get("url", "")
    return f"git+{url}@{commit}" if commit and re.fullmatch(r"https://[\w./:-]+", url) else None


def _require_replaceable(project: Project, old: bytes) -> None:
    if not old.startswith(_HEADER):
        raise ReleaseError(f"{PATH} was not written by `init`. Delete or rename it, and run the command again.")
    committed = objects.read_file(project.repo, "HEAD", PATH)
    if (committed or b"").splitlines() != old.splitlines():
        raise ReleaseError(f"{PATH} would be replaced, and is not committed as it is. Commit or delete it first.")
