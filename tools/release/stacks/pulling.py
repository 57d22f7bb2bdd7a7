"""`stack pull`: taking other people's updates to the stack's pull requests into the local commits.

For each commit, the three versions are the one last submitted or pulled here (which its source id names), the local
one, and the one that the pull request shows. Each is applied to the new commit below, and the results are merged.
Where one no longer applies, as after a rebase that had conflicts, the versions are merged first and applied second.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from ..errors import Refusal
from ..git import objects
from ..git.batches import Batch
from ..git.merge import merge_trees
from ..git.objects import Commit
from . import freshness, local, memory, resolving, trailers
from .local import Entry, Stack
from .memory import Memory
from .remote import StackRemote
from .resolving import Conflict, Resolutions, Stopped
from .slots import Slot


@dataclass(frozen=True)
class PullStep:
    pr: int | None
    title: str
    action: Literal["keep", "rebase", "merge", "add"]
    commit: str


@dataclass(frozen=True)
class Pulled:
    tip: str
    commits: tuple[PullStep, ...] = ()
    notes: tuple[str, ...] = ()
    conflict: Conflict | None = None
    worktree: str | None = None
    """Where the conflict waits to be edited and added."""


class _Change(NamedTuple):
    """Two trees."""

    before: str
    after: str


def plan(remote: StackRemote, stack: Stack, resolutions: Resolutions) -> Pulled:
    """The new commits are stored, but nothing points at them yet."""
    if not any(entry.slot for entry in stack.entries):
        if gone := [f"#{entry.pr}" for entry in stack.entries if entry.pull]:
            raise Refusal(
                f"The branches of {', '.join(gone)} are gone, as after a land, so there is nothing to pull. "
                "Run `stack restack`."
            )
        raise Refusal("No commit here has a pull request to pull from. Run `stack checkout PR` or `stack submit`.")
    try:
        return _Merger(remote, stack, memory.recall(remote.repo), resolutions).result()
    except Stopped as stopped:
        return Pulled(stack.head.sha, conflict=stopped.conflict)


def apply(remote: StackRemote, stack: Stack, pulled: Pulled, resolutions: Resolutions) -> Pulled:
    if pulled.conflict:
        resolutions.lay(pulled.conflict)
        return replace(pulled, worktree=str(resolutions.worktree.folder))
    stack.head.move(pulled.tip, "stack pull")
    with memory.revising(remote.repo) as known:
        for number in (step.pr for step in pulled.commits if step.pr):
            if slot := remote.slot_of(remote.pulls[number]):
                known.wordings[number] = memory.digest(slot.orig, remote.forge)
    resolutions.forget()
    return pulled


class _Merger:
    def __init__(self, remote: StackRemote, stack: Stack, known: Memory, resolutions: Resolutions) -> None:
        self._remote, self._repo, self._stack, self._known, self._resolutions = (
            remote,
            remote.repo,
            stack,
            known,
            resolutions,
        )
        self._notes: list[str] = []

    def result(self) -> Pulled:
        parent, entries = self._arrangement()
        own = [entry.commit for entry in self._stack.entries]
        batch = Batch(self._repo, [*(slot.orig for entry in entries if (slot := entry.slot)), *own])
        steps = []
        for entry in entries:
            tree, source = self._tree(entry, parent.tree), self._wording(entry)
            message = source.raw_message
            if entry.pull and entry.slot:
                message = trailers.stamped(source, self._remote.forge, entry.pull.number, entry.slot.head.tree)
            parent = batch.commit(tree, [parent.sha], message, like=source)
            step = PullStep(entry.pr, parent.subject, "keep", parent.sha)
            if entry.commit not in own:
                step = replace(step, action="add")
            elif parent != entry.commit:
                step = replace(step, action="rebase" if message == entry.commit.raw_message else "merge")
            steps.append(step)
        batch.store()
        if landed := [f"#{entry.pr}" for entry in entries if entry.pull and entry.pull.merged]:
            self._notes.append(
                f"The stack still holds {', '.join(landed)}, which GitHub has merged. Run `stack restack`."
            )
        return Pulled(parent.sha, tuple(steps), tuple(self._notes))

    def _arrangement(self) -> tuple[Commit, Sequence[Entry]]:
        """The root and the order of the new stack. Theirs is followed as far as it undoes nothing of ours."""
        stack, ours = self._stack, self._stack.entries
        if not (updated := [e.slot for e in ours if e.slot and e.slot.head.tree not in trailers.source_ids(e.commit)]):
            return stack.root, ours
        chains = (objects.log(self._repo, slot.orig.sha, exclude=[stack.target.tip]) for slot in updated)
        if not (theirs := local.entries_of(self._remote, max(chains, key=len), stack.target)):
            return stack.root, ours
        root = theirs[0].parent if self._repo.is_ancestor(stack.root.sha, theirs[0].parent.sha) else stack.root
        by_number = {entry.pull.number: entry for entry in ours if entry.pull}
        order = [entry.pull.number for entry in theirs if entry.pull and entry.pull.state == "open"]
        arranged = list(ours)
        if all(map(_is_as_sent, by_number.values())):
            reordered = (by_number[number] for number in order if number in by_number)
            arranged = [next(reordered) if entry.pull and entry.pull.number in order else entry for entry in ours]
        place = 0
        for entry in theirs:
            if entry.pull and entry.pull.number in by_number:
                place = arranged.index(by_number[entry.pull.number]) + 1
            # One that this clone has had before was dropped here.
            elif entry.pull and entry.pull.number in order and entry.pull.number not in self._known.wordings:
                arranged.insert(place, entry)
                place += 1
        below = objects.log(self._repo, root.sha, exclude=[stack.root.sha])
        landed = {trailers.number(commit, self._remote.forge) for commit in below}
        return root, [
            e for e in arranged if not (e.pull and e.pull.merged and e.pull.number in landed and _is_as_sent(e))
        ]

    def _tree(self, entry: Entry, onto: str) -> str:
        ours = _Change(entry.parent.tree, entry.commit.tree)
        if entry.slot is None or (entry.slot.base.tree, entry.slot.head.tree) == ours:
            return self._merge(entry, ours.before, onto, ours.after)
        last = self._last_taken(entry, entry.slot)
        theirs = _Change(self._shown_against(entry.slot.head, entry.slot), entry.slot.head.tree)
        moved = [merge_trees(self._repo, change.before, onto, change.after) for change in (last, ours, theirs)]
        if all(each.clean for each in moved):
            return self._merge(entry, *(each.tree for each in moved))
        after = self._merge(entry, last.after, ours.after, theirs.after)
        return self._merge(entry, self._merge(entry, last.before, ours.before, theirs.before), onto, after)

    def _last_taken(self, entry: Entry, slot: Slot) -> _Change:
        """What the pull request showed when the local commit was last in step with it."""
        source_ids = trailers.source_ids(entry.commit)[:1]
        heads = reversed(objects.log(self._repo, slot.head.sha, exclude=[slot.base.sha]))
        versions = [_Change(self._shown_against(head, slot), head.tree) for head in heads if head.tree in source_ids]
        # Versions can differ in their base alone, as when lines move from one commit to the next.
        parents = (*trailers.source_ids(entry.parent)[:1], entry.parent.tree)
        if versions:
            return next((version for version in versions if version.before in parents), versions[0])
        if not source_ids or None in objects.read_objects(self._repo, source_ids):
            raise Refusal(
                f"{entry.commit.sha:.9} does not come from any version of #{entry.pr}, so they cannot be merged. "
                f"Take theirs with `stack checkout {entry.pr}`, or keep yours with `stack submit --force`."
            )
        return _Change(entry.parent.tree, source_ids[0])

    def _shown_against(self, version: Commit, slot: Slot) -> str:
        if slot.base.sha in version.parents:
            return slot.base.tree
        return objects.read_commit(self._repo, self._repo.merge_base(version.sha, slot.base.sha) or slot.base.sha).tree

    def _merge(self, entry: Entry, base: str, ours: str, theirs: str) -> str:
        return resolving.merge(self._repo, entry, (base, ours, theirs), self._resolutions)

    def _wording(self, entry: Entry) -> Commit:
        """The commit whose message is kept."""
        commit, pull, slot = entry.commit, entry.pull, entry.slot
        if not (pull and slot and freshness.is_reworded(self._remote, self._stack.head, self._known, commit, slot)):
            return commit
        if (last := self._known.wordings.get(pull.number)) is None:
            self._notes.append(f"#{pull.number} now has their message. Yours is in {commit.sha:.9}.")
        elif last != memory.digest(commit, self._remote.forge):
            self._notes.append(
                f"#{pull.number} was reworded on both sides. Yours stays; theirs is in {slot.orig.sha:.9}."
            )
            return commit
        return slot.orig


def _is_as_sent(entry: Entry) -> bool:
    return entry.commit.tree in trailers.source_ids(entry.commit)
