"""The one commit that makes a release: its versions, its changelog, and what the `prepare` commands write.

It is put together in the object store, so a failure on the way leaves nothing changed.
"""

import datetime
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ... import changelog, templates
from ...errors import Refusal
from ...git import diffs, export, objects
from ...git.merge import merge_trees
from ...git.objects import Commit
from ...history import messages
from ...history.releases import parse_version, releases
from ...project import Project
from ...publishing.environments import CommandFailed
from ...publishing.options import Progress
from ...publishing.verifying import overlay_for
from ...templates import Values
from ...versioning import bump
from .options import ShipSettings

_MAX_COMMITS_SINCE = 200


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
        earlier = self._earlier_commit(tip)
        commands = self._commands
        start, values = parent.sha, self.values
        if earlier and (undone := self._undone_if_outdated(earlier, parent)):
            start = objects.write_draft(repo, undone, parent.sha)
            values = replace(values, date=datetime.date.fromtimestamp(earlier.committed_at))
        elif earlier and self._trailer in earlier.message:
            commands = ()

        bumping = bump.plan_commit(self.project, start, self._version, also=self.also, date=values.date)
        draft = self._edited(start, {edit.path: edit.new for edit in bumping.edits})
        draft = self._edited(draft, changelog.release_edits(self.project, draft, values))
        if commands and not self.dry_run:
            draft = objects.write_draft(repo, self._run(commands, draft), draft)
        self._require_no_fragments(draft)

        tree = objects.read_commit(repo, draft).tree
        unrun = commands if self.dry_run else ()
        unchanged = ReleaseCommit(parent.sha, parent.sha, bumping.bump.previous, (), unrun, bumping.bump.warnings)
        if tree == parent.tree:
            return unchanged
        message = self.project.release_message(values).strip() + (f"\n\n{self._trailer}" if commands else "")
        made = objects.write_commit(repo, tree, [parent.sha], f"{message}\n".encode())
        changed = (change.new or change.old or "" for change in diffs.changed_files(repo, made))
        return replace(unchanged, sha=made.sha, changed=tuple(changed))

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

    def _earlier_commit(self, tip: str) -> Commit | None:
        """The first release commit of this version, where it matters whether there is one."""
        if not self._commands and "changelog" not in self.project.settings.tables:
            return None
        version = parse_version(self._version)
        lower = [release.commit for release in releases(self.project) if release.version < version]
        title = self.project.settings.general.commit_message.strip().partition("\n")[0]
        wanted = templates.pattern(title, Values(self._version))
        since = objects.log(self.project.repo, tip, exclude=lower, limit=_MAX_COMMITS_SINCE)
        made = [commit for commit in since if len(commit.parents) == 1 and wanted.fullmatch(messages.title(commit))]
        return next(reversed(made), None)

    def _undone_if_outdated(self, earlier: Commit, tip: Commit) -> str | None:
        """The tree of `tip` without `earlier`, if fixes came after that which the changelog or a command must see."""
        if earlier.tree == tip.tree:
            return None
        if not self._commands and not changelog.pending_fragments(self.project, tip.sha, self._version):
            return None
        before = objects.read_commit(self.project.repo, earlier.parents[0])
        undone = merge_trees(self.project.repo, base=earlier.tree, ours=tip.tree, theirs=before.tree)
        return undone.tree if undone.clean else None

    def _require_no_fragments(self, commit: str) -> None:
        if pending := changelog.pending_fragments(self.project, commit, self._version):
            raise Refusal(
                f"The changelog has a section for {self._version} already, and {pending[0]} is not in it. "
                "Move what the fragments say into that section, delete them, commit, and ship again."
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
