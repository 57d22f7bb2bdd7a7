"""The branch that receives picks, seen against the trunk: what it lacks, and what it has already."""

import math
import os
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from ..adapting.report import Adaptation
from ..errors import ReleaseError
from ..git import objects
from ..git.merge import Merged, replay
from ..git.objects import Commit
from ..history import messages, reverts
from ..history.equivalence import BackportIndex, Copy
from ..history.release_branches import release_branch
from ..history.releases import parse_version
from ..history.span import Span
from ..project import Project
from .outcomes import Attempt

T = TypeVar("T")


def side_by_side(work: Callable[[Commit], T], commits: Iterable[Commit]) -> Generator[T, None, None]:
    """`work` for each commit, in order. The time goes in git's processes, so threads can use every core."""
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        yield from pool.map(work, commits)
    finally:
        pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class NewerCopy:
    """A pick as the nearest newer series has it."""

    branch: str
    commit: Commit
    adaptations: tuple[Adaptation, ...]


class Target:
    """Only the commits since the branch point are read, however long the history before it."""

    def __init__(
        self, project: Project, branch: str, tip: str | None = None, tell: Callable[[str], None] = lambda text: None
    ) -> None:
        """`tip` stands in for the branch's own, to plan on a branch that is yet to be cut."""
        project.repo.require_full_history()
        self.project = project
        self.repo = project.repo
        self.tell = tell
        self.branch = branch.removeprefix("refs/heads/")
        self.local_tip, self.remote_tip = project.tips(self.branch)
        if (start := tip or project.tip_to_build_on(self.local_tip, self.remote_tip)) is None:
            raise _no_branch(project, self.branch)
        self.tip = objects.read_commits(self.repo, [start])[0]
        self.resolved: dict[str, Commit] = {}
        """For a commit whose conflict was settled by hand, the commit to replay in its place."""
        self.adapted: dict[tuple[str, str], Attempt] = {}
        """For a commit and a tree that it conflicts on, the adaptation to take in its place."""
        self.adaptation_choices: dict[str, int] = {}
        """For a commit whose best adaptation failed its tests, the number of the one to take."""
        self.newer_copies: dict[str, NewerCopy] = {}
        self._replays: dict[tuple[str, str], Merged] = {}
        self._depths: dict[str, int] = {}

    @cached_property
    def trunk(self) -> Span:
        """The trunk since the branch point."""
        return Span.between(self.repo, [self.tip.sha], self.project.trunk.tip)

    @cached_property
    def own(self) -> Span:
        """The branch since the branch point."""
        return self.trunk.beside([self.tip.sha], self.project.trunk.tip)

    @cached_property
    def copies(self) -> BackportIndex:
        return BackportIndex(self.own, self.trunk, self.project.forge.name if self.project.forge else None)

    def commit(self, sha: str) -> Commit:
        return self.trunk[sha] if sha in self.trunk else objects.read_commits(self.repo, [sha])[0]

    def find(self, source: Commit, deadline: float = math.inf) -> Copy | None:
        """Where the branch got `source`, even if it has since taken it back."""
        copy = self.copies.find(source, deadline)
        if source.sha in self.trunk or (copy and not copy.undone_by):
            return copy
        if not self.repo.is_ancestor(source.sha, self.tip.sha):
            return copy
        since = self._reverts_since(source, self.tip.sha)
        undone_by = since.reverts[source.sha] if reverts.is_undone(source, since.reverts) else None
        return Copy(source, ("this very commit",), undone_by)

    def has(self, source: Commit, deadline: float = math.inf) -> bool:
        copy = self.find(source, deadline)
        return copy is not None and copy.undone_by is None

    def _reverts_since(self, source: Commit, tip: str) -> Span:
        """`source`, and whatever could be its revert or reland between it and `tip`."""
        words = [*reverts.WORDS, messages.title(source)[:100] or source.sha]
        return Span(self.repo, [source, *objects.log(self.repo, tip, exclude=[source.sha], mentioning=words)])

    def has_landed(self, commit: Commit) -> bool:
        return self.rank(commit)[0] < 2

    def revert_of(self, source: Commit) -> tuple[Commit, str] | None:
        """The trunk's revert of `source`, and a sentence that names it and any reland."""
        if not self.has_landed(source):
            return None
        history = self.trunk if source.sha in self.trunk else self._reverts_since(source, self.project.trunk.tip)
        if (revert := history.revert_of(source)) is None:
            return None
        reland = history.reland(source)
        relanded = f", relanded as {messages.label(reland)}" if reland else ""
        return revert, f"reverted by {messages.label(revert)}{relanded}"

    def rank(self, commit: Commit) -> tuple[int, int]:
        """A key that sorts commits as the trunk has them. Those that have not landed come last, parents first."""
        if commit.sha in self.trunk:
            return 1, self.trunk.position[commit.sha]
        if commit.sha not in self._depths:
            self._depths[commit.sha] = len(objects.log(self.repo, commit.sha, exclude=[self.project.trunk.tip]))
        return (2, depth) if (depth := self._depths[commit.sha]) else (0, commit.committed_at)

    def replay(self, commit: Commit, tree: str) -> Merged:
        """`commit` applied to `tree`, as it was adapted or resolved by hand if it was."""
        if adapted := self.adapted.get((commit.sha, tree)):
            return Merged(adapted.tree, True, ())
        return self.merge(self.resolved.get(commit.sha, commit), tree)

    def merge(self, commit: Commit, tree: str) -> Merged:
        """What git makes of `commit` on `tree`. Searching for a plan asks the same many times, so answers are kept."""
        if (commit.sha, tree) not in self._replays:
            self._replays[commit.sha, tree] = replay(self.repo, commit, tree)
        return self._replays[commit.sha, tree]

    def tree_after(self, commits: Iterable[Commit]) -> str:
        """The branch's tree once `commits`, which are known to apply, have been picked."""
        tree = self.tip.tree
        for commit in commits:
            tree = self.replay(commit, tree).tree
        return tree


def _no_branch(project: Project, name: str) -> ReleaseError:
    guesses = [name.removeprefix(f"{project.remote}/")]
    with suppress(ReleaseError):
        guesses.append(release_branch(project, parse_version(name)))
    meant = next((guess for guess in guesses if project.release_tip(guess)), None)
    advice = f"Did you mean {meant}?" if meant else "Create it with `cut VERSION`, or fetch it."
    return ReleaseError(f"There is no branch {name}. {advice}")
