"""Which branch a pull request was submitted against. ghstack does not record it; our head commits do."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import Refusal
from ..git import objects, refs
from ..github.pulls import Pull
from ..project import Branch
from . import slots, trailers
from .remote import NoBranch, StackRemote
from .slots import Slot


@dataclass(frozen=True)
class Origin:
    fork: str
    """The commit that the stack was built on."""
    candidates: tuple[Branch, ...]
    """The branches that may have been meant, the likeliest first."""
    noted: bool

    def only(self, pr: int) -> Branch:
        if len(self.candidates) == 1:
            return self.candidates[0]
        if not self.candidates:
            raise Refusal(f"The branch of #{pr} is gone, or has been rewritten. Rebase, and submit with --base.")
        names = " or ".join(branch.name for branch in self.candidates[:5])
        raise Refusal(f"#{pr} could be meant for {names}, since ghstack does not record which. Say so with --base.")


def origin_of(remote: StackRemote, slot: Slot) -> Origin:
    # A base branch has merged what the stack was built on, and never any of the stack's own commits.
    fork = remote.repo.merge_base(slot.orig.sha, slot.base.sha) or slot.orig.sha

    def holds(branch: Branch) -> bool:
        return branch.tip == fork or remote.repo.is_ancestor(fork, branch.tip)

    if name := _noted(remote, slot):
        try:
            noted = remote.branch(name)
        except NoBranch:
            return Origin(fork, (), noted=True)
        # The note is out of date if ghstack has since moved the stack.
        if holds(noted):
            return Origin(fork, (noted,), noted=True)
    if holds(remote.trunk):
        releases = _holders(remote, fork, remote.releases)
        return Origin(
            fork, (remote.trunk, *(each for each in releases if _stood_at(remote, each, fork, slot))), noted=False
        )
    if not (found := _holders(remote, fork, remote.releases)):
        found = _holders(remote, fork, _ordinary(remote))
    return Origin(fork, tuple(sorted(found, key=lambda branch: branch.tip != fork)), noted=False)


def destination(remote: StackRemote, origin: Origin, number: int, named: str | None) -> Branch:
    """The branch that a pull request lands on. The user may name it, but not change it."""
    if named is None:
        return origin.only(number)
    target = remote.branch(named)
    if (origin.noted and target not in origin.candidates) or not remote.repo.is_ancestor(origin.fork, target.tip):
        raise Refusal(f"#{number} was not submitted against {named}. To move it, run `stack submit --base {named}`.")
    return target


def has_landed(remote: StackRemote, pull: Pull) -> bool:
    """Whether a branch has the pull request's commit. GitHub's `merged` only says that its own base has its head."""

    def is_on(branches: Sequence[Branch]) -> bool:
        named = objects.log(remote.repo, *(each.tip for each in branches), mentioning=[f"/pull/{pull.number}"])
        return any(pull.number in trailers.numbers(commit, remote.forge) for commit in named)

    return is_on([remote.trunk, *remote.releases]) or (pull.merged and is_on(_ordinary(remote)))


def _ordinary(remote: StackRemote) -> list[Branch]:
    remote.fetch(branches=["*"])
    return [
        Branch(name, tip) for name, tip in remote.branches.items() if not name.startswith(("gh/", slots.LANDING_PREFIX))
    ]


def _noted(remote: StackRemote, slot: Slot) -> str | None:
    name = slots.noted_target(slot.head)
    if name is None:
        notes = [slots.TARGET_NOTE]
        earlier = objects.log(
            remote.repo, slot.head.sha, exclude=[remote.trunk.tip], first_parent=True, mentioning=notes
        )
        name = next(filter(None, map(slots.noted_target, reversed(earlier))), None)
    return name if name == remote.trunk.name else remote.named_base(name)


def _holders(remote: StackRemote, commit: str, branches: Sequence[Branch]) -> list[Branch]:
    holding = refs.containing(remote.repo, commit) if branches else []
    return [branch for branch in branches if f"refs/remotes/{remote.name}/{branch.name}" in holding]


def _stood_at(remote: StackRemote, release: Branch, fork: str, slot: Slot) -> bool:
    """Whether the release may have been cut at `fork`, with nothing on it yet, when the slot was submitted."""
    if not (later := objects.log(remote.repo, release.tip, exclude=[fork], first_parent=True)):
        return True
    return later[0].committed_at > slot.base.committed_at and not remote.repo.is_ancestor(
        later[0].sha, remote.trunk.tip
    )
