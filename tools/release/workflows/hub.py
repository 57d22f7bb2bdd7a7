"""The repository as GitHub has it now, under the settings of its default branch. The checkout counts for nothing."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

import msgspec

from .. import settings
from ..errors import Refusal, ReleaseError
from ..git import objects, refs, remotes
from ..git.repo import GitError, Repo
from ..github import workflow_files
from ..github.pulls import Pull
from ..github.workflow_files import Workflow
from ..hygiene.checks import STATUS_PREFIX
from ..merging import state
from ..project import Branch, Project
from ..shared_records import SharedRecord
from ..stacks import slots
from ..stacks.remote import StackRemote
from ..triage import options as triage_options

_IDENTITY = {
    "GIT_COMMITTER_NAME": "github-actions[bot]",
    "GIT_COMMITTER_EMAIL": "41898282+github-actions[bot]@users.noreply.github.com",
}


class _Repository(msgspec.Struct):
    default_branch: str


class Hub:
    def __init__(self, project: Project, default: Branch, tell: Callable[[str], None]) -> None:
        assert project.github
        assert project.remote
        self._project, self.default, self.tell = project, default, tell
        self.repo, self.github, self.remote = project.repo, project.github, project.remote
        self.forge = self.github.forge
        self._branches = {default.name: default}

    @classmethod
    def open(cls, folder: Path, trunk: str | None, default: str | None, tell: Callable[[str], None]) -> Self:
        """`default` is the name of the default branch, if it is known."""
        project = Project(Repo.open(folder), settings.Settings(), trunk)
        if project.github is None or project.remote is None:
            raise ReleaseError(
                "This needs a clone of a repository on GitHub. Check one out, and set GITHUB_REPOSITORY."
            )
        name = default or project.github.get("", _Repository).default_branch
        if project.repo.shallow:
            remotes.deepen(project.repo, project.remote)
            project = replace(project, repo=Repo.open(folder))
        _ensure_identity(project.repo)
        branch = _fetched(project, name)
        loaded = settings.load_from(lambda file: objects.read_file(project.repo, branch.tip, file))
        return cls(_under(project, loaded, name), branch, tell)

    @property
    def project(self) -> Project:
        """With its trunk as it was last fetched."""
        return self._project.with_settings(self._project.settings)

    @property
    def trunk_name(self) -> str:
        return self._project.trunk_option or self._project.settings.general.trunk or self.default.name

    def branch(self, name: str) -> Branch:
        """As it is at this moment."""
        self._branches[name] = _fetched(self._project, name)
        return self._branches[name]

    def recent(self, name: str) -> Branch:
        """As this job last saw it, for a decision that is checked again before it takes effect."""
        return self._branches.get(name) or self.branch(name)

    def forget(self) -> None:
        """Another job has been at work, so read everything again."""
        self._branches.clear()
        self.merges.forget()

    def find_branch(self, name: str) -> Branch | None:
        try:
            return self.branch(name)
        except NoSuchBranch:
            return None

    def fetch_head(self, pull: Pull) -> None:
        """Bring a pull request's commits into the object store. They are never checked out."""
        if self.repo.find(pull.head.sha) is None:
            with suppress(GitError):  # GitHub makes this ref a moment after the push.
                remotes.fetch(self.repo, self.remote, f"refs/pull/{pull.number}/head")
        if self.repo.find(pull.head.sha) is None:
            remotes.fetch(self.repo, self.remote, pull.head.sha)

    def is_stacked(self, pull: Pull) -> bool:
        """A fork can give its branch any name."""
        return slots.name_of(pull) is not None and not pull.is_from_fork(self.forge.slug)

    def stacks(self) -> StackRemote:
        if self.trunk_name != self.default.name:
            self.branch(self.trunk_name)
        return StackRemote(self.project, self.tell)

    @cached_property
    def merges(self) -> SharedRecord[state.State]:
        return state.record(self._project)

    @cached_property
    def workflows(self) -> list[Workflow]:
        """Those of the default branch."""
        return workflows_at(self.repo, self.default.tip)


class NoSuchBranch(Refusal):
    """The remote lacks a branch that someone has named."""


def workflows_at(repo: Repo, commit: str) -> list[Workflow]:
    folder = f"{commit}:{workflow_files.FOLDER}"
    if objects.read_objects(repo, [folder]) == [None]:
        return []
    entries = objects.list_tree(repo, folder)
    names = [name for name in entries if "/" not in name and name.endswith(workflow_files.SUFFIXES)]
    texts = objects.read_objects(repo, [entries[name].sha for name in names])
    found = [
        workflow_files.parse(f"{workflow_files.FOLDER}/{name}", text or b"")
        for name, text in zip(names, texts, strict=True)
    ]
    return [workflow for workflow in found if workflow]


def _fetched(project: Project, name: str) -> Branch:
    assert project.remote
    missing = NoSuchBranch(f"The repository has no branch {name}. Check the spelling.")
    if "\0" in name or not refs.is_valid_name(project.repo, f"refs/heads/{name}"):
        raise missing
    tracking = f"refs/remotes/{project.remote}/{name}"
    # With a pattern, a branch that does not exist is no error.
    remotes.fetch(project.repo, project.remote, f"+refs/heads/{name}*:{tracking}*", prune=True)
    if (tip := refs.listing(project.repo, tracking).get(tracking)) is None:
        raise missing
    return Branch(name, tip)


def _under(project: Project, loaded: settings.Settings, default: str) -> Project:
    """A clone in Actions has one remote, whatever people call theirs. The bot's own statuses are no tests."""
    general = msgspec.structs.replace(loaded.general, trunk=loaded.general.trunk or default, remote=project.remote)
    ignored = [*triage_options.settings_of(project.with_settings(loaded)).ignored, f"{STATUS_PREFIX}*"]
    tables = {**loaded.tables, "triage": {**loaded.tables.get("triage", {}), "ignored": ignored}}
    return project.with_settings(replace(loaded, general=general, tables=tables))


def _ensure_identity(repo: Repo) -> None:
    """A runner has none."""
    try:
        _ = repo.committer
    except ReleaseError:
        os.environ.update(_IDENTITY)
