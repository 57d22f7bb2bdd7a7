"""Finding the earlier commits without which a clean pick fails its tests.

The suspects are picked all together. If the tests then pass, bisection narrows them down. So a commit is named only
after the tests were seen to pass with it.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from ...git import diffs, objects
from ...git.objects import Commit
from ...picking.outcomes import PickPlan
from ...picking.prerequisites import Search
from ...picking.target import Target

_QUOTED_NAME = re.compile(r"""['"`](?:[\w.]+\.)?([A-Za-z_]\w{2,})['"`]""")
_MOST_NAMES = 5
_MOST_SUSPECTS = 40
_MOST_NEEDED = 4


@dataclass(frozen=True)
class MissingCommits:
    target: Target
    plan: PickPlan
    source: Commit
    passes: Callable[[str], bool]
    """Whether the source's tests pass at a commit."""

    def find(self, failures: Iterable[str]) -> list[Commit]:
        """Oldest first. Empty if no set of suspects makes the tests pass."""
        tried: list[list[Commit]] = [[]]
        for suspects in self._suspects(failures):
            usable = self._applying(suspects)
            if usable not in tried and self._passes_with(usable):
                return self._narrowed(usable)
            tried.append(usable)
        return []

    def _suspects(self, failures: Iterable[str]) -> Iterator[list[Commit]]:
        """Ever wider: the commits that added a name from the failures, changed the fix's files, or came just before."""
        repo, source, tip = self.target.repo, self.source, self.target.tip.sha
        names = list(dict.fromkeys(name for message in failures for name in _QUOTED_NAME.findall(message)))
        adding = [sha for name in names[:_MOST_NAMES] for sha in diffs.mentioning(repo, name, source.sha, tip)[:3]]
        named = self._missing(map(self.target.commit, adding))
        yield self._with_prerequisites(named)
        earlier = [commit for commit in self.target.trunk.changes() if self.target.rank(commit) < self._rank][::-1]
        paths = [change.old for change in diffs.changed_files(repo, source) if change.old]
        touching = set(diffs.touching(repo, paths, source.sha, tip))
        neighbours = self._missing(commit for commit in earlier if commit.sha in touching)
        yield [*named, *neighbours]
        yield [*named, *neighbours, *self._missing(earlier)]

    def _missing(self, commits: Iterable[Commit]) -> list[Commit]:
        unpicked = list(islice((commit for commit in commits if commit not in self._picked), 2 * _MOST_SUSPECTS))
        self.target.copies.prepare(unpicked)
        return [commit for commit in unpicked if not self.target.has(commit)][:_MOST_SUSPECTS]

    def _with_prerequisites(self, commits: Sequence[Commit]) -> list[Commit]:
        search = Search(self.target)
        return [each for commit in commits for each in search.complete([commit]) or ()]

    def _applying(self, suspects: Iterable[Commit]) -> list[Commit]:
        """In the trunk's order, without those that conflict."""
        usable: list[Commit] = []
        for commit in sorted(set(suspects) - set(self._picked), key=self.target.rank):
            if self._tree_with([*usable, commit]):
                usable.append(commit)
        return usable

    def _narrowed(self, suspects: list[Commit]) -> list[Commit]:
        """Find the last one that is needed, keep it, and do the same among those before it."""
        needed: list[Commit] = []
        while suspects and len(needed) < _MOST_NEEDED:
            count = bisect_left(range(len(suspects)), True, key=lambda n: self._passes_with([*suspects[:n], *needed]))
            if count == 0:
                return needed
            needed.insert(0, suspects[count - 1])
            suspects = suspects[: count - 1]
            if self._passes_with(needed):
                return needed
        return [*suspects, *needed]

    def _passes_with(self, earlier: Sequence[Commit]) -> bool:
        tree = self._tree_with(earlier)
        return tree is not None and self.passes(objects.write_draft(self.target.repo, tree, self.target.tip.sha))

    def _tree_with(self, earlier: Sequence[Commit]) -> str | None:
        """The branch with these commits and the plan's. None if they conflict."""
        tree = self.target.tip.tree
        for commit in sorted([*earlier, *self._picked], key=self.target.rank):
            merged = self.target.replay(commit, tree)
            if not merged.clean and commit in self._picked:
                merged = self.target.merge(self._picked[commit], tree)
            if not merged.clean:
                return None
            tree = merged.tree
        return tree

    @cached_property
    def _picked(self) -> dict[Commit, Commit]:
        """Each source of the plan, and its copy."""
        commit = self.target.commit
        return {commit(pick.source): commit(pick.commit) for pick in self.plan.picks if pick.is_new and pick.commit}

    @cached_property
    def _rank(self) -> tuple[int, int]:
        return self.target.rank(self.source)
