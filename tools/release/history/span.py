"""A stretch of history, read once and indexed, so that work follows its length and not the repository's."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self

from ..git import diffs, objects
from ..git.objects import Commit
from ..git.repo import Repo
from . import mentions, messages
from .reverts import find_reverts, has_revert_word, holds_a_revert, is_reland, is_undone


class Span:
    """Commits, parents before children."""

    def __init__(self, repo: Repo, commits: Sequence[Commit]) -> None:
        self.repo = repo
        self.commits = commits
        self.position = {commit.sha: index for index, commit in enumerate(commits)}

    @classmethod
    def between(cls, repo: Repo, older: Iterable[str], tip: str) -> Self:
        """The commits that `tip` has and all of `older` lack."""
        return cls(repo, objects.log(repo, tip, exclude=older))

    def __contains__(self, sha: str) -> bool:
        return sha in self.position

    def __getitem__(self, sha: str) -> Commit:
        return self.commits[self.position[sha]]

    def after(self, commit: Commit) -> Sequence[Commit]:
        return self.commits[self.position[commit.sha] + 1 :]

    @cached_property
    def reverts(self) -> dict[str, Commit]:
        """For each commit that was reverted here, by hash, its revert."""
        return find_reverts(self.repo, self.commits)

    def revert_of(self, commit: Commit) -> Commit | None:
        """As `reverts` gives it, without working out every other revert unless there may be one."""
        if commit.sha not in self:
            return None
        later = [revert for revert in self._possible_reverts if self.position[revert.sha] > self.position[commit.sha]]
        # A revert of a merge takes back what the merge brought.
        named: Commit | None = commit
        while named and later:
            if any(map(holds_a_revert, mentions.possibly_about(named, later))):
                return self.reverts.get(commit.sha)
            named = self._merged_by.get(named)
        return None

    def is_undone(self, commit: Commit) -> bool:
        return self.revert_of(commit) is not None and is_undone(commit, self.reverts)

    @cached_property
    def _possible_reverts(self) -> list[Commit]:
        return [commit for commit in self.commits if has_revert_word(commit)]

    @cached_property
    def _merged_by(self) -> dict[Commit, Commit]:
        return {commit: merge for merge, line in self._side_lines.items() for commit in line}

    def reland(self, commit: Commit) -> Commit | None:
        """The commit that brought the reverted `commit` back for good."""
        revert = self.reverts[commit.sha]
        returns = [self.reverts.get(revert.sha), *(later for later in self.after(revert) if is_reland(later, commit))]
        return next((later for later in returns if later and not is_undone(later, self.reverts)), None)

    @cached_property
    def _by_digits(self) -> dict[bytes, list[Commit]]:
        found = defaultdict(list)
        for commit in self.commits:
            for digits in set(re.findall(rb"[1-9]\d*", commit.raw_message)):
                found[digits].append(commit)
        return found

    def landed(self, number: int) -> list[Commit]:
        """The commits that landed a pull request: nearly always one, and none if it is not here."""
        claims = [
            commit for commit in self._by_digits.get(b"%d" % number, ()) if number in messages.pull_requests(commit)
        ]
        found = [commit for commit in claims if messages.pull_request(commit) == number]
        found = found or [commit for commit in claims if commit.subject.endswith(f"(#{number})")]
        if len(found) < 2:
            return found
        # It can land twice, the second time empty; be reverted and land again; or be a merge and its commits.
        empty = diffs.empty_commits(self.repo, found)
        found = [commit for commit in found if commit not in empty] or found[:1]
        found = [commit for commit in found if len(commit.parents) > 1] or found
        undoing = {self.reverts[commit.sha].sha for commit in found if commit.sha in self.reverts}
        found = [commit for commit in found if commit.sha not in undoing]
        return [commit for commit in found if commit.sha not in self.reverts] or found[-1:]

    @cached_property
    def mainline(self) -> list[Commit]:
        """The tip's first parents, oldest first: each step that the branch itself took."""
        return self._first_parents(self.commits[-1].sha, set()) if self.commits else []

    def beside(self, tips: Iterable[str], own_tip: str) -> "Span":
        """What `tips` gained since this line, which ends at `own_tip`, left them, even if it has merged that back."""
        fork = self.mainline[0].parents[:1] if self.commits else ()
        return Span(self.repo, objects.log(self.repo, *tips, exclude=fork or [own_tip]))

    def changes(self) -> list[Commit]:
        """Each change once: a merged pull request is its merge commit, and any other merge is what it brought."""
        return self._changes(self.mainline)

    def _changes(self, line: Iterable[Commit]) -> list[Commit]:
        changes = []
        for commit in line:
            if len(commit.parents) < 2 or messages.pull_request(commit):
                changes.append(commit)
            else:
                changes += self.merged_changes(commit)
        return changes

    def merged_changes(self, merge: Commit) -> list[Commit]:
        """The changes that a merge brought into this span; none for any other commit."""
        return self._changes(self._side_lines.get(merge, ()))

    def merged_commits(self, merge: Commit) -> list[Commit]:
        """The commits that a merge brought into this span, without the merges among them."""
        commits = []
        for commit in self._side_lines.get(merge, ()):
            commits += self.merged_commits(commit) if len(commit.parents) > 1 else [commit]
        return commits

    @cached_property
    def _side_lines(self) -> dict[Commit, list[Commit]]:
        """For each merge, the first parents of what it merged, back to where the history had them already."""
        lines: dict[Commit, list[Commit]] = defaultdict(list)
        seen: set[str] = set()

        def walk(tip: str) -> list[Commit]:
            line = self._first_parents(tip, seen)
            for commit in line:
                seen.add(commit.sha)
                for parent in commit.parents[1:]:
                    lines[commit] += walk(parent)
            return line

        if self.commits:
            walk(self.commits[-1].sha)
        return lines

    def _first_parents(self, sha: str, stop: set[str]) -> list[Commit]:
        chain = []
        while sha in self and sha not in stop:
            chain.append(self[sha])
            sha = next(iter(self[sha].parents), "")
        return chain[::-1]
