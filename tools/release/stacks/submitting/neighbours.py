"""The open pull requests that a stack's descriptions list, but that HEAD does not hold: above it, or dropped."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

from ...git import refs
from ...github import pulls
from ...github.errors import NotFound
from ...github.pulls import Pull
from .. import descriptions, slots, trailers
from ..local import Stack
from ..memory import Memory
from ..remote import StackRemote


@dataclass(frozen=True)
class Neighbour:
    pr: int
    title: str
    below: int | None
    """How many of the stack's pull requests are listed under it; None if all are."""
    dropped: bool


def find(remote: StackRemote, memory: Memory, stack: Stack, *, with_earlier: bool) -> tuple[Neighbour, ...]:
    """Bottom first. `with_earlier` adds those that an earlier submit took off the lists."""
    own = {entry.pull.number: descriptions.listed(entry.pull.body) for entry in stack.entries if entry.pull}
    listed = list(dict.fromkeys(number for each in sorted(own.values(), key=len, reverse=True) for number in each))
    earlier = [number for number, former in memory.dropped.items() if with_earlier and own.keys() & former]
    others = [number for number in dict.fromkeys([*listed, *earlier]) if number not in own]
    held_back = {trailers.number(commit, remote.forge) for commit in stack.above}
    found = []
    for pull in remote.github.concurrently(lambda number: _read(remote, number), others):
        if pull is None or pull.state != "open" or _has_moved(pull, own.keys()):
            continue
        if pull.number in listed:
            below = len(own.keys() & listed[: listed.index(pull.number)])
            on_top = below == len(own.keys() & listed)
            dropped = _was_let_go(remote, memory, stack, pull) if on_top else slots.name_of(pull) is not None
            dropped = dropped and pull.number not in held_back
            found.append(Neighbour(pull.number, pull.title, None if on_top else below, dropped))
        elif pull.number not in held_back:
            found.append(Neighbour(pull.number, pull.title, None, dropped=True))
    return tuple(found)


def listing(own: Sequence[int], neighbours: Sequence[Neighbour]) -> list[int]:
    """The stack's pull requests in their order, with the neighbours that were not dropped where they were."""
    places = {number: position + 0.5 for position, number in enumerate(own)}
    places |= {each.pr: len(own) if each.below is None else each.below for each in neighbours if not each.dropped}
    return sorted(places, key=places.__getitem__)


def _has_moved(pull: Pull, own: Set[int]) -> bool:
    """Whether it has since been submitted as part of another stack."""
    listed = descriptions.listed(pull.body)
    return bool(listed) and own.isdisjoint(listed)


def _read(remote: StackRemote, number: int) -> Pull | None:
    try:
        return pulls.get(remote.github, number)
    except NotFound:
        return None


def _was_let_go(remote: StackRemote, memory: Memory, stack: Stack, pull: Pull) -> bool:
    """A pull request above HEAD may be a colleague's, or wait while one lower down is being edited."""
    if stack.head.detached or pull.number not in memory.wordings or not (slot := remote.slot_of(pull)):
        return False
    return not any(name.startswith("refs/heads/") for name in refs.containing(remote.repo, slot.orig.sha))
