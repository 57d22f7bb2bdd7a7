"""The one commit that makes a release: its versions, its changelog, and what the `prepare` commands write.

It is put together in the object store, so a failure on the way leaves nothing changed.
"""

import datetime
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ... import changelog
from ...changelog import overview
from ...errors import Refusal, ReleaseError
from ...git import diffs, export, objects
from ...git.objects import Commit
from ...history.releases import parse_version
from ...project import Project
from ...publishing.commands import CommandFailed
from ...publishing.options import Progress
from ...publishing.verifying import overlay_for
from ...templates import Values
from ...versioning import bump
from . import earlier_commits
from .options import ShipSettings


@dataclass(frozen=True)
class ReleaseCommit:
    parent: str
    sha: str
    """The parent's own, if that needs no change."""
    version_before: str | None
    changed: tuple[str, ...] = ()
    unrun: tuple[str, ...] = ()
    """The `prepare` commands that a dry run has left out."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Start:
    """What the release commit is made from, and the commands that have yet to run."""

    commit: str
    values: Values
    commands: tuple[str, ...]
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Preparation:
    """How a commit is turned into the release. `also` has the groups whose version is to change."""

    project: Project
    values: Values
    also: Mapping[str, str]
    previous_tag: str | None
    dry_run: bool
    progress: Progress

    def commit_on(self, tip: str) -> ReleaseCommit:
        """Make what `tip` still lacks. An earlier run may have made all of it, before or after the last pick."""
        repo = self.project.repo
        parent = objects.read_commit(repo, tip)
        start = self._start(parent)
        draft, bumping = self._generated(start.commit, start.values)
        if start.commands and not self.dry_run:
            draft = objects.write_draft(repo, self._run(start.commands, draft), draft)
            self._require_same_versions(draft)
        self._require_no_fragments(draft)

        tree = objects.read_commit(repo, draft).tree
        unrun = start.commands if self.dry_run else ()
        warnings = (*start.warnings, *bumping.warnings)
        unchanged = ReleaseCommit(parent.sha, parent.sha, bumping.previous, (), unrun, warnings)
        if tree == parent.tree:
            return unchanged
        message = self.project.release_message(start.values).strip()
        if start.commands:
            message += f"\n\n{self._trailer}"
        made = objects.write_commit(repo, tree, [parent.sha], f"{message}\n".encode())
        return replace(unchanged, sha=made.sha, changed=tuple(sorted(self._changed(parent.sha, made.sha))))

    @property
    def _version(self) -> str:
        assert self.values.version
        return self.values.version

    @property
    def _commands(self) -> tuple[str, ...]:
        return self.project.settings.table("ship", ShipSettings).prepare

    @property
    def _trailer(self) -> str:
        """What tells any clone that the commands have run. `bump --commit` gives the same title without them."""
        return f"Prepared-for: {self._version}"

    def _edited(self, commit: str, files: Mapping[str, bytes | None]) -> str:
        if not files:
            return commit
        return objects.write_draft(self.project.repo, objects.edit_tree(self.project.repo, commit, files), commit)

    def _generated(self, commit: str, values: Values) -> tuple[str, bump.Bump]:
        """A draft of `commit` with the new versions and the changelog."""
        bumping = bump.plan_commit(self.project, commit, self._version, also=self.also, date=values.date)
        draft = self._edited(commit, {edit.path: edit.new for edit in bumping.edits})
        return self._edited(draft, changelog.release_edits(self.project, draft, values)), bumping.bump

    def _start(self, tip: Commit) -> _Start:
        """If fixes came after an earlier run's release commit, it is made again as if they had come first."""
        fresh = _Start(tip.sha, self.values, self._commands)
        if not self._commands and "changelog" not in self.project.settings.tables:
            return fresh
        earlier = earlier_commits.find(self.project, parse_version(self._version), tip)
        if not earlier.commits:
            return fresh
        first, last = earlier.commits[0], earlier.commits[-1]
        values = replace(self.values, date=datetime.date.fromtimestamp(first.committed_at))
        has_run = bool(self._commands) and any(self._was_prepared(commit, values) for commit in earlier.commits)
        as_it_is = replace(fresh, commands=()) if has_run else fresh
        if not earlier.are_outdated:
            return as_it_is

        warnings = list(self._late_entries(last, tip))
        if has_run or changelog.pending_fragments(self.project, tip.sha, self._version):
            if undone := earlier.undone():
                return _Start(objects.write_draft(self.project.repo, undone, tip.sha), values, self._commands)
            if has_run:
                warnings.append(
                    f"The `prepare` commands ran for {last.sha:.9}, and have not seen the commits after it. "
                    "They are not run again, since that could undo an edit."
                )
        return replace(as_it_is, warnings=tuple(warnings))

    def _was_prepared(self, commit: Commit, values: Values) -> bool:
        """A squash merge may have dropped the trailer. Then files that nothing else writes are the sign."""
        if self._trailer in commit.message:
            return True
        parent = commit.parents[0]
        generated, _ = self._generated(parent, values)
        return bool(self._changed(parent, commit.sha) - self._changed(parent, generated))

    def _late_entries(self, made: Commit, tip: Commit) -> Iterator[str]:
        """A fix that comes after the release commit may put its entry below the next "Unreleased" heading."""
        edited = self._changed(made.sha, tip.sha).intersection(overview.paths(self.project, tip.sha, self.values))
        before, after = (changelog.release_notes(self.project, one.sha, self._version) for one in (made, tip))
        if edited and before == after:
            yield f"{min(edited)} has changed since the release commit, but not in the section for {self._version}."

    def _changed(self, old: str, new: str) -> set[str]:
        changes = diffs.changes_between(self.project.repo, old, new)
        return {path for change in changes for path in (change.old, change.new) if path}

    def _require_same_versions(self, commit: str) -> None:
        if edits := bump.plan_commit(self.project, commit, self._version, also=self.also, force=True).edits:
            raise ReleaseError(
                f"After the `prepare` commands, {edits[0].path} no longer has the version {self._version}. "
                "Nothing was changed. Correct `prepare` under [ship]."
            )

    def _require_no_fragments(self, commit: str) -> None:
        if pending := changelog.pending_fragments(self.project, commit, self._version):
            raise Refusal(
                f"The changelog has a section for {self._version} already, and {pending[0]} is left over. "
                "See that the section has what each fragment says, delete the fragments, commit, and ship again."
            )

    def _run(self, commands: Sequence[str], commit: str) -> str:
        """The tree that the commands leave in a clean checkout of `commit`."""
        variables = {"RLRELEASE_VERSION": self._version, "RLRELEASE_PREVIOUS_TAG": self.previous_tag or ""}
        with (
            tempfile.TemporaryDirectory(prefix="rlrelease-", ignore_cleanup_errors=True) as scratch,
            overlay_for(self.project, ()) as environment,
        ):
            folder = Path(scratch, "checkout")
            export.export(self.project.repo, commit, folder)

            def run_all() -> None:
                for command in commands:
                    self.progress(f"Running {command}")
                    environment.run(["sh", "-ec", command], what=f"`{command}`", cwd=folder, env=variables)

            try:
                return export.tree_after(self.project.repo, commit, folder, run_all)
            except CommandFailed as error:
                raise CommandFailed(f"{error}\nNothing was changed. Correct `prepare` under [ship].") from error
