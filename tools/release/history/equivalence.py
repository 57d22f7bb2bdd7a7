"""Finding a change on another branch, however it was copied there.

Trying the pick cannot tell: a change that is already there often conflicts with what came after it, and
sometimes applies a second time. A shared subject cannot tell either. So copies are known by what they carry.
"""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..git import diffs, objects
from ..git.objects import Commit
from . import backports, mentions, messages
from .originals import Originals
from .span import Span

_SAME_PATCH = "the same patch"
_FEW = 10


@dataclass(frozen=True)
class Copy:
    commit: Commit
    signs: tuple[str, ...]
    undone_by: Commit | None
    """The later commit on its branch that took the copy back."""

    @property
    def evidence(self) -> str:
        return f"on the branch as {self.commit.sha[:9]}: {', '.join(self.signs)}"


class BackportIndex:
    """Looks in `branch` for copies of commits. `origin` is the history that those commits come from."""

    def __init__(self, branch: Span, origin: Span, repository: str | None = None) -> None:
        """`repository` is the project's name on its forge, which tells its own pull requests' links from others'."""
        self._repo = branch.repo
        self._branch = branch
        self._origin = origin
        self._originals = Originals(origin, repository)
        self._patch_ids: dict[str, str | None] = {}
        self._by_key: dict[str | int, list[Commit]] = defaultdict(list)
        self._prepared: set[Commit] = set()
        self._indexed: set[Commit] = set()

    def prepare(self, commits: Iterable[Commit]) -> None:
        """Read in one go what `find` needs of these commits. For a few, that is only a little of the branch."""
        sources = [commit for commit in commits if commit not in self._prepared]
        if not sources or not self._branch.commits:
            return
        self._prepared.update(sources)
        suspects = self._suspects(sources)
        self._read_patch_ids([*sources, *suspects])
        for commit in suspects:
            self._indexed.add(commit)
            for key in self._keys(commit) | self._originals.leads(commit):
                self._by_key[key].append(commit)

    def _suspects(self, sources: Sequence[Commit]) -> list[Commit]:
        """The branch's commits that are not indexed yet, and that could be copies of these."""
        unindexed = [commit for commit in self._branch.commits if commit not in self._indexed]
        if len(sources) > _FEW or not unindexed:
            return unindexed
        found = set(self._picked_merges)
        for source in sources:
            found.update(mentions.possibly_about(source, unindexed))
            found.update(diffs.with_same_files(self._repo, source, unindexed))
        return [commit for commit in unindexed if commit in found]

    @cached_property
    def _picked_merges(self) -> list[Commit]:
        """A copy of a merge stands for commits that its message does not name."""
        merges = [commit for commit in self._origin.commits if len(commit.parents) > 1]
        return mentions.naming_any(merges, self._branch.commits)

    def _read_patch_ids(self, commits: Iterable[Commit]) -> None:
        unread = [commit for commit in dict.fromkeys(commits) if commit.sha not in self._patch_ids]
        found = diffs.patch_ids(self._repo, unread)
        self._patch_ids |= {commit.sha: found.get(commit.sha) for commit in unread}

    def find(self, source: Commit, deadline: float = math.inf) -> Copy | None:
        """The newest copy of `source` that still stands, else the newest that was taken back.

        A merge can stand for hundreds of commits. Looking for them raises `TimeoutError` at `deadline`.
        """
        self.prepare([source])
        keys = self._keys(source) | {backports.title(source)}
        suspects = {commit.sha for key in keys for commit in self._by_key.get(key, ())}
        newest_first = [self._branch[sha] for sha in sorted(suspects, key=self._branch.position.__getitem__)][::-1]
        copies = [
            Copy(commit, signs, self._undone_by(commit, signs))
            for commit in newest_first
            if (signs := self._signs(commit, source))
        ]
        best = min(copies, key=lambda copy: copy.undone_by is not None, default=None)
        return best or self._in_parts(source, deadline)

    def _in_parts(self, source: Commit, deadline: float) -> Copy | None:
        """A merge whose commits were copied one by one."""
        if not self._branch.commits:
            return None
        parts = [commit for commit in objects.merged_by(self._repo, source) if len(commit.parents) < 2]
        copy = None
        for found, part in enumerate(parts):
            if time.monotonic() > deadline:
                raise TimeoutError
            if found == _FEW and deadline == math.inf:
                self.prepare(parts)
            if (copy := self.find(part)) is None or copy.undone_by:
                return None
        return Copy(copy.commit, ("a copy of each commit that it merged",), None) if copy else None

    def _keys(self, commit: Commit) -> set[str | int]:
        """What a commit may share with a copy of itself, or with another copy of its original."""
        claims = backports.claims(commit)
        keys: set[str | int] = {*messages.pull_requests(commit), *claims.numbers(self._originals.repository)}
        keys |= {sha[: backports.SHORTEST_HASH] for sha in (commit.sha, *claims.hashes)}
        return keys | {key for key in (self._patch_ids.get(commit.sha), messages.source_id(commit)) if key}

    def _signs(self, copy: Commit, source: Commit) -> tuple[str, ...]:
        if copy == source:
            return ("this very commit",)
        signs = self._originals.signs(copy, source)
        if not signs and self._originals.copies_another(copy, source):
            return ()
        if (patch := self._patch_ids.get(source.sha)) and patch == self._patch_ids.get(copy.sha):
            signs.append(_SAME_PATCH)
        # ghstack's id is a tree's hash, which a reland shares with its original.
        same_id = messages.source_id(source) and messages.source_id(source) == messages.source_id(copy)
        if same_id and backports.same_title(copy, source) and (signs or not messages.pull_request(copy)):
            signs.append("the same ghstack-source-id")
        return tuple(signs)

    def _undone_by(self, copy: Commit, signs: tuple[str, ...]) -> Commit | None:
        if self._branch.is_undone(copy):
            return self._branch.reverts[copy.sha]
        # A backport that was merged is taken back as well by a revert of the commit that it merged.
        merged = self._branch.merged_commits(copy)
        for commit in merged:
            if self._branch.is_undone(commit) and self._branch.reverts[commit.sha] not in merged:
                return self._branch.reverts[commit.sha]
        # A line that flips back and forth has the same patch every other time, so there the last flip decides.
        later = self._branch.after(copy)
        if signs == (_SAME_PATCH,) and later and (opposite := diffs.undoing_patch_id(self._repo, copy)):
            later = diffs.with_same_files(self._repo, copy, later)
            self._read_patch_ids(later)
            return next((commit for commit in later if self._patch_ids[commit.sha] == opposite), None)
        return None
