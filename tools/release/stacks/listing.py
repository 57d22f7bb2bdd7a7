"""`stack list`: a user's open pull requests, gathered into their stacks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..errors import ReleaseError
from ..git import objects, refs
from ..github.errors import GitHubError
from . import overview, slots, trailers
from .overview import Row
from .remote import StackRemote
from .slots import Slot


@dataclass(frozen=True)
class Listed:
    pr: int
    """The top one."""
    base: str
    branches: tuple[str, ...]
    """The local branches that have a version of its top commit."""
    commits: tuple[Row, ...]
    behind: int
    restack: overview.Reason | None


@dataclass(frozen=True)
class Listing:
    user: str
    stacks: tuple[Listed, ...]
    """The newest first."""


def read(remote: StackRemote, user: str | None) -> Listing:
    user = remote.user if user is None else slots.require_login(user, "Give a GitHub login.")
    remote.fetch(users=[user])
    claimed = [trailers.number(slot.orig, remote.forge) for slot in remote.slots.values()]
    remote.read_pulls(filter(None, claimed))
    held = {number: remote.slot_of(pull) for number, pull in remote.pulls.items() if pull.state == "open"}
    tops = _tops(remote, {number: slot for number, slot in held.items() if slot})
    local = _local_branches(remote) if tops else {}
    stacks = []
    for top in sorted(tops, reverse=True):
        try:
            shown = overview.of_pull(remote, top)
        except GitHubError:
            raise
        except ReleaseError as error:
            remote.tell(f"warning: The stack of #{top} is left out. {error}")
            continue
        branches = tuple(name for name, numbers in local.items() if top in numbers)
        stacks.append(Listed(top, shown.base, branches, shown.commits, shown.behind, shown.restack))
    return Listing(user, tuple(stacks))


def _tops(remote: StackRemote, held: Mapping[int, Slot]) -> list[int]:
    """The fewest pull requests whose stacks hold all the others."""
    below = {number: _numbers(remote, slot.orig.sha, [slot.base.sha]) for number, slot in held.items()}
    tops, covered = [], set[int]()
    for number in sorted(below, key=lambda number: (len(below[number]), number), reverse=True):
        if number not in covered:
            tops.append(number)
            covered |= below[number]
    # One that was left behind when the others were rebased or landed may be taller than the stack that covers it.
    return [top for top in tops if not any(top in below[other] and other not in below[top] for other in tops)]


def _local_branches(remote: StackRemote) -> dict[str, set[int]]:
    shared = [remote.trunk.tip, *(release.tip for release in remote.releases)]
    tips = refs.listing(remote.repo, "refs/heads/")
    return {name.removeprefix("refs/heads/"): _numbers(remote, tip, shared) for name, tip in tips.items()}


def _numbers(remote: StackRemote, tip: str, exclude: Sequence[str]) -> set[int]:
    commits = objects.log(remote.repo, tip, exclude=exclude, mentioning=["Request", "gh-metadata"])
    return {number for commit in commits if (number := trailers.number(commit, remote.forge))}
