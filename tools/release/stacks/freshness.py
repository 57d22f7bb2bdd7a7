"""Whether a pull request holds someone's work that the local commit has not taken in."""

from typing import Literal

from ..git import objects
from ..git.head import Head, once_held
from ..git.objects import Commit
from . import trailers
from .memory import Memory, digest
from .remote import StackRemote
from .slots import Slot

RemoteChange = Literal["code", "orig", "message"]
"""New code in `head`; code in `orig` that `head` never showed; or a new message."""


def remote_change(remote: StackRemote, head: Head, memory: Memory, commit: Commit, slot: Slot) -> RemoteChange | None:
    in_step = slot.head.tree == slot.orig.tree
    if in_step and is_own_attempt(remote, memory, slot):
        return None
    source_ids = trailers.source_ids(commit)
    taken_in = {commit.tree, *source_ids}
    if slot.head.tree not in taken_in and (source_ids or not in_step or not _was_here(remote, head, memory, slot)):
        return "code"
    if not in_step and slot.orig.tree not in taken_in:
        shown = {each.tree for each in objects.log(remote.repo, slot.head.sha, exclude=[slot.base.sha])}
        if slot.orig.tree not in shown and not _was_here(remote, head, memory, slot):
            return "orig"
    return "message" if is_reworded(remote, head, memory, commit, slot) else None


def is_own_attempt(remote: StackRemote, memory: Memory, slot: Slot) -> bool:
    """Whether `orig` is what a submit left that was cut short."""
    return slot.orig.sha in memory.in_flight.get(slot.name, ()) or not trailers.number(slot.orig, remote.forge)


def is_reworded(remote: StackRemote, head: Head, memory: Memory, commit: Commit, slot: Slot) -> bool:
    """Whether the messages differ, and not merely because the local one has been edited."""
    known = (digest(commit, remote.forge), memory.wordings.get(trailers.number(slot.orig, remote.forge) or 0))
    return digest(slot.orig, remote.forge) not in known and not _was_here(remote, head, memory, slot)


def explain(what: RemoteChange, pr: int) -> str:
    if what == "orig":
        return (
            f"#{pr}'s orig branch has changes that the pull request never showed. See them with `stack checkout {pr}`."
        )
    return f"#{pr} has {'new code' if what == 'code' else 'a new message'} from elsewhere. Run `stack pull` first."


def _was_here(remote: StackRemote, head: Head, memory: Memory, slot: Slot) -> bool:
    """Whether the local commit grew out of `orig`, as it has where ghstack was used in this clone.

    HEAD's reflog also holds what was only looked at, so it is the last resort.
    """
    remembered = trailers.number(slot.orig, remote.forge) in memory.wordings
    return once_held(remote.repo, head.ref if remembered else "HEAD", slot.orig.sha)
