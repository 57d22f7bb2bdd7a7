"""Merging a release into the trunk as its maintainers would.

A plain merge nearly always conflicts: both sides have changed the version, and the release's backports are older
copies of what the trunk has since changed again. So only the branch's own commits are carried over, the trunk
keeps its versions, and in a changelog the sections of both sides are kept.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from ..git import objects
from ..git.merge import Merged, merge_additions, merge_trees
from ..history.releases import parse_version
from ..history.sameness import Copies
from ..history.span import Span
from ..project import Project
from ..versioning import bump, groups


@dataclass(frozen=True)
class ForwardMerge:
    project: Project
    trunk: str
    release: str
    changelogs: Collection[str]

    def tree(self) -> Merged:
        """The trunk's tree with the release merged in, or the first conflict that needs a person."""
        merged = Merged(self._tree_of(self.trunk), True, ())
        for base, change in self._own_changes():
            merged = self._carry(merged.tree, base, change)
            if not merged.clean:
                return merged
        if self._trunk_is_ahead():
            draft = objects.write_draft(self.project.repo, merged.tree, self.trunk)
            return replace(merged, tree=self._with_trunks_versions(draft))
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
        if not merged.clean and self._trunk_is_ahead():
            sides = self._with_trunks_versions(base), self._with_trunks_versions(theirs)
            merged = merge_trees(repo, base=sides[0], ours=ours, theirs=sides[1])
        return self._with_both_sections(merged, base=sides[0], ours=ours, theirs=sides[1])

    def _with_both_sections(self, merged: Merged, *, base: str, ours: str, theirs: str) -> Merged:
        if merged.clean:
            return merged
        repo = self.project.repo
        settled = {}
        for path in set(merged.conflicts) & set(self.changelogs):
            old, mine, other = objects.read_objects(repo, [f"{tree}:{path}" for tree in (base, ours, theirs)])
            if old and mine and other and (both := merge_additions(repo, base=old, ours=mine, theirs=other)):
                settled[path] = both
        left = tuple(path for path in merged.conflicts if path not in settled)
        return Merged(objects.edit_tree(repo, merged.tree, settled), bool(settled) and not left, left)

    def _trunk_is_ahead(self) -> bool:
        ours, theirs = (bump.version_at(self.project, commit) for commit in (self.trunk, self.release))
        return ours is not None and theirs is not None and parse_version(ours) > parse_version(theirs)

    def _with_trunks_versions(self, commit: str) -> str:
        version = bump.version_at(self.project, self.trunk)
        assert version
        known = groups.versions_at(self.project, commit)
        also = {name: found for name, found in groups.versions_at(self.project, self.trunk).items() if name in known}
        plan = bump.plan_commit(self.project, commit, version, also=also, force=True, development=True)
        return objects.edit_tree(self.project.repo, commit, {edit.path: edit.new for edit in plan.edits})

    def _tree_of(self, commit: str) -> str:
        return objects.read_commit(self.project.repo, commit).tree
