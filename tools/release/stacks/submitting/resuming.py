"""Finding what an earlier submit made of commits that never got their trailers, so that nothing is opened twice.

The evidence is on the remote, so a fresh clone finds it too.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...github import pulls
from .. import descriptions, freshness, slots
from ..local import Entry
from ..memory import Memory
from ..remote import StackRemote
from ..slots import Slot

_LIKENESSES: Sequence[Callable[[Entry, Slot], bool]] = (
    lambda entry, slot: slots.noted_source(slot.head) == entry.commit.sha,
    lambda entry, slot: (slot.base.tree, slot.orig.tree) == (entry.parent.tree, entry.commit.tree),
    # An amend or a rebase keeps the author's date.
    lambda entry, slot: (slot.orig.author, slot.orig.subject) == (entry.commit.author, entry.commit.subject),
)


def adopt(remote: StackRemote, memory: Memory, entries: Sequence[Entry], target: str) -> tuple[Entry, ...]:
    """The entries, with the slot and any pull request that an earlier run gave each."""
    spare, adopted = _spare(remote, entries), list(entries)
    for is_like in _LIKENESSES:
        orphans = [index for index, entry in enumerate(adopted) if not (entry.pull or entry.slot or entry.is_empty)]
        pairs = [(index, slot) for index in reversed(orphans) for slot in spare if is_like(entries[index], slot)]
        found = remote.github.concurrently(lambda pair: pulls.find(remote.github, f"{pair[1].name}/head", "all"), pairs)
        # Descriptions are filled in last, so one that is not shows that its submit never finished.
        cut_short = any(pull and pull.state == "open" and descriptions.is_unfilled(pull.body) for pull in found)
        for (index, slot), pull in zip(pairs, found, strict=True):
            if adopted[index].slot or slot not in spare:
                continue
            if pull and (pull.state == "closed" or pull.number in memory.unlinked):
                continue
            same_job = slots.noted_target(slot.head) == target and (cut_short or is_like is _LIKENESSES[0])
            if same_job or freshness.is_own_attempt(remote, memory, slot):
                adopted[index] = replace(entries[index], pull=pull, slot=slot)
                spare.remove(slot)
    return tuple(adopted)


def _spare(remote: StackRemote, entries: Sequence[Entry]) -> list[Slot]:
    """The user's slots that no entry has, newest first."""
    taken = {entry.slot.name for entry in entries if entry.slot}
    return [
        slot
        for name, slot in reversed(remote.slots.items())
        if slots.user_of(name) == remote.user and name not in taken
    ]
