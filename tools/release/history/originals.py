"""Whether a commit is a backport of another, weighing what its message says against the history that it names."""

from collections import defaultdict
from functools import cached_property

from ..git import objects
from ..git.objects import Commit
from . import backports, messages, overlap
from .reverts import is_revert
from .span import Span


class Originals:
    """Ties copies to their originals, which are commits of `origin`. `repository` is the project's name."""

    def __init__(self, origin: Span, repository: str | None = None) -> None:
        self.repository = repository
        self._origin = origin
        self._hashes: dict[Commit, list[str]] = {}

    def leads(self, copy: Commit) -> set[str | int]:
        """The short hashes, numbers and titles of the commits that `copy` might be a backport of."""
        leads: set[str | int] = {sha[: backports.SHORTEST_HASH] for sha in self._picked(copy)}
        leads.update(backports.numbers(copy), backports.claims(copy).numbers(self.repository))
        if backports.is_marked(copy):
            leads.update(backports.mentioned_numbers(copy), [backports.title(copy)])
        return leads

    def of(self, copy: Commit) -> list[Commit]:
        """The commits that `copy` is a backport of, oldest first."""
        suspects = {commit for lead in self.leads(copy) for commit in self._by_lead.get(lead, ())}
        found = [commit for commit in suspects - {copy} if self.signs(copy, commit)]
        return sorted(found, key=lambda commit: self._origin.position[commit.sha])

    def signs(self, copy: Commit, source: Commit) -> list[str]:
        """The evidence that `copy` carries `source`, in words. Equal patches are not looked for here."""
        if self._was_dropped(copy, source):
            return []
        signs = []
        if self._is_linked(copy, source):
            signs.append("a 'cherry picked from' link")
        if is_revert(copy) and not is_revert(source) and not backports.same_title(copy, source):
            return signs  # A revert repeats the words and numbers of what it reverts.
        if not signs and self._copies_other_landing(copy, source):
            return []
        if claimed := self._claimed(copy, source):
            signs.append(f"a backport of {', '.join(f'#{number}' for number in claimed)}")
        elif not signs and self.copies_another(copy, source) and not self._is_listed(copy, source):
            return []
        elif self._shares_number(copy, source):
            signs.append(f"the same pull request, #{messages.pull_request(source)}")
        if not signs and (sign := self._by_lines(copy, source)):
            signs.append(sign)
        return signs

    def copies_another(self, copy: Commit, source: Commit) -> bool:
        """Whether `copy` says which commit of the origin it copies. Ask only if that is not `source`."""
        return source.sha in self._origin and bool(self._named(copy))

    @cached_property
    def _by_lead(self) -> dict[str | int, list[Commit]]:
        found: dict[str | int, list[Commit]] = defaultdict(list)
        for commit in self._origin.commits:
            found[commit.sha[: backports.SHORTEST_HASH]].append(commit)
            found[backports.title(commit)].append(commit)
            if number := messages.pull_request(commit):
                found[number].append(commit)
        return found

    @cached_property
    def _by_short_hash(self) -> dict[str, list[Commit]]:
        found = defaultdict(list)
        for commit in self._origin.commits:
            found[commit.sha[: backports.SHORTEST_HASH]].append(commit)
        return found

    def _named(self, copy: Commit) -> list[Commit]:
        """The commits of the origin that `copy` names by hash."""
        named = []
        for sha in backports.claims(copy).hashes:
            if sha in self._origin:
                named.append(self._origin[sha])
            else:
                alike = self._by_short_hash.get(sha[: backports.SHORTEST_HASH], ())
                named += [commit for commit in alike if commit.sha.startswith(sha)]
        return named

    def _picked(self, copy: Commit) -> list[str]:
        """The hashes that `copy` was picked from. A picked merge stands for all that it merged."""
        if copy not in self._hashes:
            merged = [inner for named in self._named(copy) for inner in objects.merged_by(self._origin.repo, named)]
            self._hashes[copy] = backports.claims(copy).hashes + [inner.sha for inner in merged]
        return self._hashes[copy]

    def _was_dropped(self, copy: Commit, source: Commit) -> bool:
        """A squash lists every commit of its pull request, even a pick that a later one of them reverted."""
        if f'\n* Revert "{messages.title(source)}' not in copy.message or is_revert(source):
            return False
        return overlap.repeated(self._origin.repo, source, by=copy) <= overlap.MOST

    def _is_linked(self, copy: Commit, source: Commit) -> bool:
        """Whether `copy` was picked from `source`, or is or copies everything that `source` was picked from."""
        known = (copy.sha, *self._picked(copy))

        def has(*hashes: str) -> bool:
            return any(backports.same_hash(one, other) for one in hashes for other in known)

        if has(source.sha):
            return True
        picks = backports.claims(source).picks
        if not picks or backports.holds_more_than_its_picks(source):
            return False
        return all(has(*pick) for pick in picks)

    def _copies_other_landing(self, copy: Commit, source: Commit) -> bool:
        """A pull request can land twice, and a copy of the first landing is none of the second."""
        number = messages.pull_request(source)
        others = [commit for commit in self._named(copy) if messages.pull_request(commit) == number]
        return number is not None and source.sha in self._origin and bool(others)

    def _claimed(self, copy: Commit, source: Commit) -> list[int]:
        """The pull requests by which `copy` says that it is `source`, or both say that they copy the same."""
        claimed = backports.claims(copy).numbers(self.repository) + self._batch(copy)
        number = messages.pull_request(source)
        if number in claimed and (not self._namesakes(source) or self._is_told_by_title(copy, source)):
            return [number]
        theirs = backports.claims(source).numbers(self.repository)
        if set(theirs) <= {*claimed, messages.pull_request(copy)}:
            return theirs
        return []

    def _batch(self, copy: Commit) -> list[int]:
        """10 and 11 for `Backport two fixes (#10) (#11) (#20)`, but no number that came with an original's title."""
        if not backports.is_batch(copy):
            return []
        numbers = messages.closing_numbers(copy.subject)
        for number in list(numbers):
            for original in self._origin.landed(number):
                inherited = messages.closing_numbers(original.subject)[:-1]
                numbers = [kept for kept in numbers if kept not in inherited]
        return [number for number in numbers if number != messages.pull_request(copy)]

    def _is_listed(self, copy: Commit, source: Commit) -> bool:
        return (backports.title(source), messages.pull_request(source)) in backports.quoted_subjects(copy)

    def _shares_number(self, copy: Commit, source: Commit) -> bool:
        number = messages.pull_request(source)
        if self._is_listed(copy, source):
            return not any(backports.same_title(other, source) for other in self._namesakes(source))
        if number not in messages.pull_requests(copy):
            return False
        if self._namesakes(source):
            return self._is_told_by_title(copy, source)
        reworded = messages.pull_request(copy) == number and not backports.is_follow_up(copy)
        return reworded or backports.same_title(copy, source)

    def _namesakes(self, source: Commit) -> list[Commit]:
        """Several commits can end in one number, such as an issue's. Then it takes the title to tell them apart."""
        number = messages.pull_request(source)
        if number is None or source.sha not in self._origin:
            return []
        # A backport that was merged back into the origin is no rival of its own original.
        others = [commit for commit in self._origin.landed(number) if commit != source]
        return [commit for commit in others if source not in self._named(commit)]

    def _is_told_by_title(self, copy: Commit, source: Commit) -> bool:
        is_ambiguous = any(messages.title(other) == messages.title(source) for other in self._namesakes(source))
        return backports.same_title(copy, source) and not is_ambiguous

    def _by_lines(self, copy: Commit, source: Commit) -> str | None:
        """Where the message only hints at `source`, the lines that the two commits change decide."""
        repo = self._origin.repo
        number = messages.pull_request(source)
        is_marked = backports.is_marked(copy)
        if is_marked and backports.same_title(copy, source):
            rivals = [commit for commit in self._by_lead.get(backports.title(source), ()) if commit != copy]
            is_unique = len([commit for commit in rivals if messages.pull_request(commit)] or rivals) < 2
            share = overlap.repeated(repo, source, by=copy)
            if share == 1 or (is_unique and share > overlap.MOST):
                return "a backport with its title and most of its lines"
        hinted = backports.mentioned_numbers(copy) if is_marked else backports.numbers(copy)
        if number in hinted and overlap.repeated(repo, source, by=copy) == 1:
            return f"a mention of #{number} and all of its lines"
        return None
