"""Whose work a commit is. A backport is its originals': their titles, their pull requests and their authors."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from ..git import objects
from ..git.objects import Commit
from ..history import backports, messages
from ..history.originals import Originals
from ..history.span import Span

_BOT = re.compile(r".*\[bot\]|.*[ _-]bot|.*\(bot\)|meeseeksmachine|miss[ -]islington", re.IGNORECASE)


@dataclass(frozen=True)
class Credit:
    commit: Commit
    """The commit in the release."""
    original: Commit
    """Where the change was first made. That is `commit` itself, unless it copies one that the clone has."""
    titled: Commit
    """The one of those two whose title describes the change."""
    pr: int | None
    authors: tuple[str, ...]


class Credits:
    """Credits the commits of `release`. The trunk, where its backports' originals are, is read only if needed."""

    def __init__(self, release: Span, read_trunk: Callable[[], Span], repository: str | None) -> None:
        self._release = release
        self._read_trunk = read_trunk
        self._repository = repository

    @cached_property
    def _trunk(self) -> Span:
        return self._read_trunk()

    @cached_property
    def _originals(self) -> Originals:
        return Originals(self._trunk, self._repository)

    @cached_property
    def _mainline(self) -> set[Commit]:
        return set(self._trunk.mainline)

    def of(self, commit: Commit) -> list[Credit]:
        """One credit for each change that `commit` holds."""
        if not any(map(backports.may_be_copy, [commit, *self._release.merged_commits(commit)])):
            return [self._own(commit)]
        if commit in self._mainline and not backports.is_called_backport(commit):
            return [self._own(commit)]
        originals = self._originals_of(commit)
        if len(originals) == 1 and not backports.is_marked(commit) and len(commit.parents) < 2:
            # Whoever picked it may have given it a title that suits the branch.
            return [replace(self._original(commit, originals[0]), titled=commit)]
        if originals:
            return [self._original(commit, original) for original in originals]
        return self._merged_picks(commit) or self._claimed(commit) or [self._own(commit)]

    def _originals_of(self, commit: Commit) -> list[Commit]:
        """The originals on the trunk. A merged pull request stands for its commits, and no copy is an original."""
        found = [c for c in self._originals.of(commit) if not self._originals.signs(c, commit) or c in self._mainline]
        merged = {inner for original in found for inner in self._trunk.merged_commits(original)}
        return [original for original in found if original not in merged]

    def _merged_picks(self, merge: Commit) -> list[Credit]:
        """A pull request that only gathers picks is those picks."""
        merged = self._release.merged_commits(merge)
        picks = [commit for commit in merged if commit not in self._trunk_changes and self._originals_of(commit)]
        if not picks or (len(picks) < len(merged) and not backports.is_marked(merge)):
            return []
        credited = [credit for commit in merged for credit in self.of(commit)]
        return [replace(credit, commit=merge, pr=credit.pr or messages.pull_request(merge)) for credit in credited]

    def _claimed(self, commit: Commit) -> list[Credit]:
        """A backport whose original is not on the trunk may name one elsewhere, or at least give its number."""
        repo = self._release.repo
        claims = backports.claims(commit)
        numbers = claims.numbers(self._repository)
        if len(claims.picks) == 1 and len(numbers) < 2 and (sha := repo.find(claims.hashes[0])):
            original = objects.read_commit(repo, sha)
            if numbers or backports.same_title(commit, original):
                credit = self._original(commit, original)
                return [replace(credit, pr=next(iter(numbers), credit.pr))]
        own = self._own(commit)
        if numbers or claims.picks or backports.is_marked(commit):
            own = replace(own, authors=tuple(name for name in own.authors if not _BOT.fullmatch(name)))
        if numbers:
            return [replace(own, pr=number) for number in numbers]
        closing = messages.closing_numbers(commit.subject)
        if backports.is_marked(commit) and len(closing) > 1:
            return [replace(own, pr=closing[-2])]
        return [own]

    def _own(self, commit: Commit) -> Credit:
        return Credit(commit, commit, commit, messages.pull_request(commit), self._authors(commit))

    def _original(self, commit: Commit, original: Commit) -> Credit:
        landing = self._trunk_changes.get(original, original)
        number = messages.pull_request(landing) or messages.pull_request(commit)
        return Credit(commit, original, original, number, self._authors(original))

    @cached_property
    def _trunk_changes(self) -> dict[Commit, Commit]:
        """For each commit that the trunk merged with a pull request, that merge."""
        return {inner: change for change in self._trunk.changes() for inner in self._trunk.merged_commits(change)}

    def _authors(self, commit: Commit) -> tuple[str, ...]:
        """Who wrote this change. A merge's author, which its pick keeps, only pressed the button."""
        span = self._release if commit.sha in self._release else self._trunk
        merged = span.merged_commits(commit) if commit.sha in span else objects.merged_by(span.repo, commit)
        written = [inner for inner in merged if len(inner.parents) < 2] or [commit]
        names = [name for part in written for name in (part.author_name, *messages.co_authors(part))]
        return tuple(dict.fromkeys(names))
