"""Merging a release into the trunk as its maintainers would.

A plain merge nearly always conflicts: both sides have changed the version, and the release's backports are older
copies of what the trunk has since changed again. So only the branch's own commits are carried over, the higher
versions stand, and the conflicts in changelogs, lock files and documents are settled where that is safe.
"""

import posixpath
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from ..changelog import documents, forwarding
from ..git import diffs, objects
from ..git.merge import Conflict, Merged, merge_lines, merge_trees
from ..git.objects import Commit
from ..history.equivalence import BackportIndex
from ..history.span import Span
from ..project import Project
from ..versioning import bump, groups, layout, numbers
from .rewording import is_moot

_DOCUMENTS = (".md", ".rst", ".adoc")


@dataclass(frozen=True)
class ForwardMerge:
    project: Project
    trunk: str
    release: str
    version: str
    changelogs: Collection[str]
    left_out: set[str] = field(default_factory=set)
    """Once `tree` has run, the files in which a change of the release's was passed over. The user has to be told."""

    def tree(self) -> Merged:
        """The trunk's tree with the release merged in, or the first conflict that needs a person."""
        tree = self._tree_of(self.trunk)
        for base, change in self._own_changes():
            merged = self._carry(tree, base, change)
            if not merged.clean:
                return merged
            tree = merged.tree
        tree = self._with_versions(self._draft(tree))
        changelogs = {path: self._changelog(path, tree) for path in self.changelogs}
        unsettled = (*(path for path in changelogs if changelogs[path] is None), *self._outdated_locks(tree))
        tree = objects.edit_tree(self.project.repo, tree, {path: new for path, new in changelogs.items() if new})
        return Merged(tree, not unsettled, unsettled)

    @cached_property
    def _base(self) -> str:
        return self.project.repo.merge_base(self.trunk, self.release) or self.trunk

    def _own_changes(self) -> Iterator[tuple[str, str]]:
        """Each unbroken run of the release's commits that have nothing to do with the trunk's, as its two ends."""
        repo = self.project.repo
        branch = Span.between(repo, [self.trunk], self.release)
        copies = BackportIndex(branch.beside([self.trunk], self.release), branch)
        copies.prepare(branch.mainline)
        # A branch that has merged the trunk has a later merge base than its first parents tell.
        line = [commit for commit in branch.mainline if repo.is_ancestor(self._base, commit.sha)]
        skipped: set[Commit] = set()
        start = end = self._base
        for commit in line:
            if copy := copies.find(commit):
                skipped.add(commit)
                self.left_out.update(self._paths(commit) - self._paths(copy.commit) - set(self.changelogs))
            elif self._reverts_only(branch, commit, skipped):
                # A backport that the branch took back is still right for the trunk.
                skipped.add(commit)
            if commit in skipped:
                if end != start:
                    yield start, end
                start = commit.sha
            end = commit.sha
        if end != start:
            yield start, end

    def _reverts_only(self, branch: Span, commit: Commit, skipped: set[Commit]) -> bool:
        ours = {commit, *branch.merged_commits(commit)}
        undone = {branch[sha] for sha, revert in branch.reverts.items() if revert in ours}
        theirs = skipped.union(*map(branch.merged_commits, skipped))
        return bool(undone) and undone <= theirs

    def _paths(self, commit: Commit) -> set[str]:
        """The files that a commit changed, of those that the release has."""
        changed = (change.new for change in diffs.changed_files(self.project.repo, commit))
        return {path for path in changed if path in self._released_files}

    @cached_property
    def _released_files(self) -> set[str]:
        return set(objects.list_tree(self.project.repo, self.release))

    def _carry(self, ours: str, start: str, end: str) -> Merged:
        repo = self.project.repo
        base, theirs = self._tree_of(start), self._tree_of(end)
        merged = merge_trees(repo, base=base, ours=ours, theirs=theirs)
        if not merged.clean:
            base, ours, theirs = map(self._with_versions, (start, self._draft(ours), end))
            merged = merge_trees(repo, base=base, ours=ours, theirs=theirs)
        if merged.clean:
            return merged
        settled = {}
        for path in merged.conflicts:
            contents = objects.read_objects(repo, [f"{tree}:{path}" for tree in (base, ours, theirs)])
            if (content := self._settle(path, *contents)) is not None:
                settled[path] = content
        left = tuple(path for path in merged.conflicts if path not in settled)
        return Merged(objects.edit_tree(repo, merged.tree, settled), bool(settled) and not left, left)

    def _settle(self, path: str, base: bytes | None, ours: bytes | None, theirs: bytes | None) -> bytes | None:
        if base is None or ours is None or theirs is None:
            return None
        if path in self.changelogs:
            return ours  # `_changelog` adds the release's part at the end.
        self.left_out.add(path)
        if layout.is_lock_file(path):
            return ours
        if not path.endswith(_DOCUMENTS):
            return None
        parts = merge_lines(self.project.repo, base=base, ours=ours, theirs=theirs)
        if parts is None or not all(is_moot(part) for part in parts if isinstance(part, Conflict)):
            return None
        return b"".join(part.ours if isinstance(part, Conflict) else part for part in parts)

    def _changelog(self, path: str, tree: str) -> bytes | None:
        """The changelog's new contents. Empty if what the merge made of it can stay, and None after a conflict."""
        sides = (self._base, self.trunk, self.release, tree)
        base, trunk, release, by_lines = (documents.read(self.project.repo, side, path) for side in sides)
        if not (base and trunk and release and by_lines) or by_lines.path != path:
            return b""
        merged = forwarding.merged(base=base, trunk=trunk, release=release, by_lines=by_lines, version=self.version)
        return merged.data if merged else None

    def _outdated_locks(self, tree: str) -> tuple[str, ...]:
        """The trunk's lock file can only stand while the merge changes no more than versions in its manifest."""
        repo = self.project.repo
        changes = diffs.changes_between(repo, self._with_versions(self.trunk), tree) if self.left_out else []
        manifests = [change.new for change in changes if change.new and layout.is_manifest(change.new)]
        folders = set(map(posixpath.dirname, manifests))
        locks = filter(layout.is_lock_file, sorted(self.left_out))
        return tuple(path for path in locks if posixpath.dirname(path) in folders)

    @cached_property
    def _versions(self) -> tuple[str, dict[str, str]]:
        """The main version and each group's after the merge: the higher of the two sides'."""
        main = max(bump.version_at(self.project, self.trunk) or self.version, self.version, key=numbers.order)
        others = groups.versions_at(self.project, self.trunk)
        for name, version in groups.versions_at(self.project, self.release).items():
            others[name] = max(others.get(name, version), version, key=numbers.order)
        return main, others

    def _with_versions(self, commit: str) -> str:
        main, others = self._versions
        known = groups.versions_at(self.project, commit)
        also = {name: version for name, version in others.items() if name in known}
        plan = bump.plan_commit(self.project, commit, main, also=also, force=True, development=True, search=False)
        return objects.edit_tree(self.project.repo, commit, {edit.path: edit.new for edit in plan.edits})

    def _draft(self, tree: str) -> str:
        return objects.write_draft(self.project.repo, tree, self.trunk)

    def _tree_of(self, commit: str) -> str:
        return objects.read_commit(self.project.repo, commit).tree
