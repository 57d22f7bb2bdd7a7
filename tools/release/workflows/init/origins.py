"""Where each past release came from: the trunk, or a branch, and what that branch was called.

git does not record the branch that a commit was made on. The evidence is whether the trunk's own line of commits
passes through the tag, which branches hold it, and what the merges that brought it into the trunk say.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ...git import first_parent, objects
from ...git.objects import Commit
from ...history import branch_names
from ...history.past_releases import PastRelease
from ...history.release_branches import kind_of, last_of_series
from ...project import Project
from ...templates import Values

_MAX_LINE = 50_000
_PULL_REQUEST_SIZE = 3
"""A merge that brings up to this many commits along with a tag is taken for the release's own pull request."""
_NAMED_PULL_REQUEST_SIZE = 6
"""The same for a merge of a branch that is named after the release."""
_MERGED_NAME = re.compile(r"Merge (?:(?:remote-tracking )?branch '([^']+)'|pull request #\d+ from (\S+)|(\S+) into )")


@dataclass(frozen=True)
class NamedBranch:
    name: str
    template: str


@dataclass(frozen=True)
class Origin:
    release: PastRelease
    from_trunk: bool
    branches: tuple[NamedBranch, ...]
    """Those that it may have come from. For a release from the trunk, those that its patches may."""
    merge: Commit | None
    """The commit that brought it into the trunk, if it was made elsewhere."""


class Origins:
    def __init__(self, project: Project) -> None:
        self._project, self._repo = project, project.repo
        self._trunk = project.trunk
        self._names = [name for name in project.branch_names() if name != self._trunk.name]

    def of(self, release: PastRelease, values: Values) -> Origin:
        holders = list(self._holders(release, values))
        merge = self._merge_into_trunk(release)
        merged = list(self._merged_branches(merge, values)) if merge else []
        if release.tagged.sha in self._on_line or self._came_by_pull_request(release, merge, holders, merged):
            started_there = [branch for branch in holders if self._has_left_the_trunk(branch, release)]
            return Origin(release, True, tuple(started_there), None)
        return Origin(release, False, tuple(dict.fromkeys([*holders, *merged])), merge)

    @cached_property
    def _line(self) -> list[str]:
        return first_parent.ending_at(self._repo, self._trunk.tip, _MAX_LINE)

    @cached_property
    def _on_line(self) -> set[str]:
        return set(self._line)

    def _tip(self, name: str) -> str:
        tip = self._project.release_tip(name)
        assert tip
        return tip

    def _holders(self, release: PastRelease, values: Values) -> Iterator[NamedBranch]:
        """The branches that hold the release, and are named after it or are long-lived."""
        last = last_of_series(self._project, release.version)
        assert last
        for name in self._names:
            for template in _templates(name, values):
                # A series' branch that its later releases did not come from was given up.
                needed = release.tagged.sha if branch_names.is_per_version(template) else last.commit
                if self._repo.is_ancestor(needed, self._tip(name)):
                    yield NamedBranch(name, template)

    def _merge_into_trunk(self, release: PastRelease) -> Commit | None:
        if release.tagged.sha in self._on_line:
            return None
        index = bisect_left(self._line, True, key=lambda sha: self._repo.is_ancestor(release.tagged.sha, sha))
        return objects.read_commit(self._repo, self._line[index]) if index < len(self._line) else None

    def _merged_branches(self, merge: Commit, values: Values) -> Iterator[NamedBranch]:
        """The series' branches that the merge names, or a merge inside it does. They may be long deleted."""
        inside = objects.merged_by(self._repo, merge)
        for commit in (merge, *inside):
            match = _MERGED_NAME.match(commit.subject)
            if match is None:
                continue
            written = match[1] or match[2] or match[3]
            # The first part may be a remote's name or an owner's.
            has_owner = match[2] or "remote-tracking" in match[0]
            name = written.partition("/")[2] if has_owner else written
            if branch_names.is_long_lived(name) and name not in self._names:
                continue
            found = _templates(name, values)
            # `release-1.2.0` names one release. So may `release/1.2`, which only its size tells from a series' branch.
            is_small = len(inside) <= _NAMED_PULL_REQUEST_SIZE
            if any(map(branch_names.is_per_version, found)) and (is_small or any(map(_names_first_release, found))):
                continue
            for template in found:
                if branch_names.is_usual(template) and not branch_names.is_per_version(template):
                    yield NamedBranch(name, template)

    def _came_by_pull_request(
        self, release: PastRelease, merge: Commit | None, holders: list[NamedBranch], merged: list[NamedBranch]
    ) -> bool:
        """Whether a tag beside the trunk's line is only on the pull request that made the release there."""
        if merged or any(self._releases_in_turn(branch, release) for branch in holders):
            return False
        if merge is None:
            # A squash merge leaves the tagged commit behind, on no branch.
            return not holders and bool(self._on_line.intersection(release.tagged.parents))
        if len(objects.merged_by(self._repo, merge)) <= _PULL_REQUEST_SIZE:
            return True
        return not holders and kind_of(release.version) != "patch"

    def _releases_in_turn(self, branch: NamedBranch, release: PastRelease) -> bool:
        """Whether the branch's own line goes from one release to the next, as `master` does beside `develop`."""
        if release.previous is None or release.previous.commit in self._on_line:
            return False
        own_line = first_parent.ending_at(self._repo, self._tip(branch.name), _MAX_LINE)
        return release.tagged.sha in own_line and release.previous.commit in own_line

    def _has_left_the_trunk(self, branch: NamedBranch, release: PastRelease) -> bool:
        """Whether the branch is a place for patches, unlike a pointer that follows the trunk's releases."""
        tip = self._tip(branch.name)
        if branch_names.is_per_version(branch.template) or _names_first_release(branch.template):
            return not self._repo.is_ancestor(tip, self._trunk.tip)
        last = last_of_series(self._project, release.version)
        assert last
        if tip not in self._on_line and tip != last.commit:
            return True
        return branch_names.names_series(branch.template) and kind_of(last.version) != "patch"


def _templates(name: str, values: Values) -> list[str]:
    return [name] if branch_names.is_long_lived(name) else branch_names.templates_for(name, values)


def _names_first_release(template: str) -> bool:
    return "{series}.0" in template
