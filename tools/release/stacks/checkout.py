"""`stack checkout`: a pull request's own commit, on those below it."""

from dataclasses import dataclass

from ..errors import Refusal
from ..git import head, objects
from . import memory, slots, trailers
from .remote import StackRemote
from .slots import Slot


@dataclass(frozen=True)
class Checkout:
    pr: int
    title: str
    commit: str
    behind: bool
    """Whether the pull request shows code that the commit lacks, as after an accepted suggestion."""
    left_behind: tuple[str, ...] = ()
    """The commits, newest first, that only the detached HEAD held."""


def find(remote: StackRemote, number: int) -> Slot:
    remote.read_pulls([number])
    pull = remote.pulls[number]
    slot = remote.slots.get(slots.require_stacked(pull))
    # A submit that was cut short leaves commits with no trailers, and any clone can finish it from them.
    if slot and pull.state == "open" and not trailers.numbers(slot.orig, remote.forge):
        return slot
    if (slot := remote.slot_of(pull)) is None:
        if pull.merged:
            raise Refusal(f"#{number} has landed, and its branches are gone. Look for `(#{number})` in `git log`.")
        raise Refusal(f"#{number}'s branches are gone. GitHub still has its code as `refs/pull/{number}/head`.")
    return slot


def plan(remote: StackRemote, number: int) -> Checkout:
    slot = find(remote, number)
    left = tuple(head.left_behind(remote.repo, slot.orig.sha))
    return Checkout(number, slot.orig.subject, slot.orig.sha, slot.head.tree != slot.orig.tree, left)


def apply(remote: StackRemote, checkout: Checkout) -> None:
    head.detach(remote.repo, checkout.commit)
    shared = [remote.trunk.tip, *(release.tip for release in remote.releases)]
    with memory.revising(remote.repo) as known:
        for commit in objects.log(remote.repo, checkout.commit, exclude=shared):
            if number := trailers.number(commit, remote.forge):
                known.wordings.setdefault(number, memory.digest(commit, remote.forge))
