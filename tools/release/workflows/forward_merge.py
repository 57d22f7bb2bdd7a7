"""Merging a release into the trunk as its maintainers would.

A plain merge nearly always conflicts: both sides have changed the version, and the release's backports are older
copies of what the trunk has since changed again. So only the branch's own commits are carried over, the trunk
keeps its versions, and the conflicts in changelogs, lock files and documents are settled where that is safe.
"""

import posixpath
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..git import diffs, objects
from ..git.merge import Merged, merge_lines, merge_trees
from ..history.sameness import Copies
from ..history.span import Span
from ..project import Project
from ..versioning import bump, groups, layout, numbers
from . import merge_conflicts

_DOCUMENTS = (".md", ".rst", ".adoc")


@dataclass(frozen=True)
class ForwardMerge:
    project: Project
    trunk: str
    release: str
    changelogs: Collection[str]
    kept: set[str] = field(default_factory=set)
    """Once `tree` has run, the files in which the trunk's side of a conflict stands. The user has to be told."""

    def tree(self) -> Merged:
        """The trunk's tree with the release merged in, or the first conflict that needs a person."""
        merged = Merged(self._tree_of(self.trunk), True, ())
        for base, change in self._own_changes():
            merged = self._carry(merged.tree, base, change)
            if not merged.clean:
                return merged
        if self._trunk_is_ahead:
            draft = objects.write_draft(self.project.repo, merged.tree, self.trunk)
            merged = replace(merged, tree=self._with_trunks_versions(draft))
        if outdated := self._outdated_locks(merged.tree):
            return Merged(merged.tree, False, outdated)
        return merged

    def _own_changes(self) -> Iterator[tuple[str, str]]:
        """Each unbroken run of the release's commits that are not copies of the trunk's, as its two ends."""
        repo = self.project.repo
        branch = Span.between(repo, [self.trunk], self.release)
        copies = Copies(branch.beside([self.trunk], self.release), branch)
        copies.prepare(branch.mainline)
        base = repo.merge_base(self.trunk, self.release) or self.trunk
        # A branch that has merged the trunk has a later merge base than its first parents tell.
        line = [commit for commit in branch.mainline if repo.is_ancestor(base, commit.sha)]
        end = base
        for commit in line:
            if copies.find(commit):
                if end != base:
                    yield base, end
                base = commit.sha
            end = commit.sha
        if end != base:
            yield base, end

    def _carry(self, ours: str, base: str, theirs: str) -> Merged:
        repo = self.project.repo
        sides = self._tree_of(base), self._tree_of(theirs)
        merged = merge_trees(repo, base=sides[0], ours=ours, theirs=sides[1])
        if not merged.clean and self._trunk_is_ahead:
            sides = self._with_trunks_versions(base), self._with_trunks_versions(theirs)
            merged = merge_trees(repo, base=sides[0], ours=ours, theirs=sides[1])
        if merged.clean:
            return merged
        settled = {}
        for path in merged.conflicts:
            contents = objects.read_objects(repo, [f"{tree}:{path}" for tree in (sides[0], ours, sides[1])])
            if (content := self._settle(path, *contents)) is not None:
                settled[path] = content
        left = tuple(path for path in merged.conflicts if path not in settled)
        return Merged(objects.edit_tree(repo, merged.tree, settled), bool(settled) and not left, left)

    def _settle(self, path: str, base: bytes | None, ours: bytes | None, theirs: bytes | None) -> bytes | None:
        if base is None or ours is None or theirs is None:
            return None
        if layout.is_lock_file(path):
            self.kept.add(path)
            return ours
        is_changelog = path in self.changelogs
        if not is_changelog and not path.endswith(_DOCUMENTS):
            return None
        merged = merge_lines(self.project.repo, base=base, ours=ours, theirs=theirs)
        if merged is None:
            return None
        if is_changelog:
            return merge_conflicts.settled(merged, merge_conflicts.both_sections)
        self.kept.add(path)
        return merge_conflicts.settled(merged, merge_conflicts.rewritten_on_trunk)

    def _outdated_locks(self, tree: str) -> tuple[str, ...]:
        """The trunk's lock file can only stand while the merge leaves the manifest beside it as it was."""
        changes = diffs.changes_between(self.project.repo, self.trunk, tree)
        manifests = [change.new for change in changes if change.new and layout.is_manifest(change.new)]
        folders = set(map(posixpath.dirname, manifests))
        locks = filter(layout.is_lock_file, sorted(self.kept))
        return tuple(path for path in locks if posixpath.dirname(path) in folders)

    @cached_property
    def _trunk_is_ahead(self) -> bool:
        ours, theirs = (bump.version_at(self.project, commit) for commit in (self.trunk, self.release))
        return ours is not None and theirs is not None and numbers.order(ours) > numbers.order(theirs)

    def _with_trunks_versions(self, commit: str) -> str:
        version = bump.version_at(self.project, self.trunk)
        assert version
        known = groups.versions_at(self.project, commit)
        also = {name: found for name, found in groups.versions_at(self.project, self.trunk).items() if name in known}
        plan = bump.plan_commit(self.project, commit, version, also=also, force=True, development=True)
        return objects.edit_tree(self.project.repo, commit, {edit.path: edit.new for edit in plan.edits})

    def _tree_of(self, commit: str) -> str:
        return objects.read_commit(self.project.repo, commit).tree
