"""Catching a commit that would open a second pull request for the same work, as after `git commit --amend -m`."""

from collections.abc import Sequence

from ...errors import Refusal
from ...git import diffs
from ...git.objects import Commit
from ...git.repo import Repo
from ...github import pulls
from .. import offline, slots, trailers
from ..local import Entry
from ..memory import Memory
from ..remote import StackRemote
from ..slots import Slot


def require_none(remote: StackRemote, memory: Memory, entries: Sequence[Entry], target: str) -> None:
    new = [entry for entry in entries if not (entry.pull or entry.slot or entry.is_empty)]
    if not new or not (others := _other_slots(remote, memory, entries, target)):
        return
    own = [slot.orig for slot in others if slots.user_of(slot.name) == remote.user]
    patches = diffs.patch_ids(remote.repo, [*(entry.commit for entry in new), *own])
    pairs = [
        (entry, slot)
        for entry in new
        for slot in others
        if patches.get(entry.commit.sha, "") == patches.get(slot.orig.sha) or _is_amended(remote.repo, entry, slot)
    ]
    found = remote.github.concurrently(lambda pair: pulls.find(remote.github, f"{pair[1].name}/head", "open"), pairs)
    suspects = [
        f"{entry.commit.sha:.9} ({entry.commit.subject}) looks like the commit of #{pull.number} ({pull.title}). "
        f"To update that, run `stack link {pull.number} {entry.commit.sha:.9}`."
        for (entry, _), pull in zip(pairs, found, strict=True)
        if pull
    ]
    if suspects:
        # Linking a commit changes the hashes of those above it, so they come first.
        advice = "Nothing was submitted. To open a new pull request anyway, submit with --allow-duplicates."
        raise Refusal("\n".join([*reversed(suspects), advice]))


def _other_slots(remote: StackRemote, memory: Memory, entries: Sequence[Entry], target: str) -> list[Slot]:
    """For the same branch. Other people's count too, as far as this clone has fetched them."""
    taken = {entry.slot.name for entry in entries if entry.slot}
    return [
        slot
        for name, slot in slots.read(remote.repo, offline.branches(remote)).items()
        if name not in taken
        and slots.noted_target(slot.head) in (target, None)
        and trailers.number(slot.orig, remote.forge) not in {None, *memory.unlinked}
    ]


def _is_amended(repo: Repo, entry: Entry, slot: Slot) -> bool:
    """No one sign is enough: a script makes many commits in a second, and many are called "Fix lint"."""
    commit, orig = entry.commit, slot.orig
    same_place = slot.base.tree == entry.parent.tree
    # An amend or a rebase keeps the author's date.
    signs = [same_place, orig.author == commit.author, orig.subject == commit.subject]
    if same_place and orig.tree == commit.tree:
        return True
    return sum(signs) >= 2 and not _paths(repo, commit).isdisjoint(_paths(repo, orig))


def _paths(repo: Repo, commit: Commit) -> set[str]:
    return {path for change in diffs.changed_files(repo, commit) for path in (change.old, change.new) if path}
