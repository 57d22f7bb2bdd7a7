"""`stack restack`: rebasing a stack onto its branch, without the commits that have landed there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..errors import Refusal
from ..git import objects, operations
from ..git.batches import Batch
from ..git.head import Head
from ..git.merge import merge_trees
from ..git.objects import Commit
from ..history.reverts import is_undone
from ..history.span import Span
from . import local, resolving, trailers
from .local import Entry, Stack
from .remote import StackRemote
from .resolving import Conflict, Resolutions, Stopped

Action = Literal["keep", "rebase", "landed", "drop", "unlink"]
"""`drop` is for a change that is there already. `unlink` is for what a merged pull request did not leave there."""


@dataclass(frozen=True)
class RestackStep:
    pr: int | None
    title: str
    action: Action
    commit: str | None
    """None if it leaves the stack."""


@dataclass(frozen=True)
class Restacked:
    base: str
    onto: str
    previous: str
    tip: str
    commits: tuple[RestackStep, ...] = ()
    """Bottom first."""
    notes: tuple[str, ...] = ()
    conflict: Conflict | None = None
    worktree: str | None = None
    """Where the conflict waits to be edited and added."""


def begin(remote: StackRemote, resolutions: Resolutions, base: str | None, onto: str | None) -> Stack:
    """Read the stack at HEAD, and note in `resolutions.arguments` the commit that it is to go `onto`."""
    resolutions.require_none_waiting()
    operations.require_none(remote.repo)
    stack = local.read(remote, base)
    if stack.origin and not (base or onto):
        stack.origin.only(next(entry.pr for entry in reversed(stack.entries) if entry.pr))
    # If the branch moved on while a conflict waited, its resolution would no longer fit.
    tip = remote.branch(remote.named_base(onto) or stack.target.name).tip
    resolutions.arguments = {"head": stack.head.ref, "base": stack.target.name, "onto": tip}
    return stack


def resume(remote: StackRemote, resolutions: Resolutions) -> Stack:
    """Take the resolution of the conflict that waits, and read the stack again."""
    # With arguments and no conflict, an earlier run was cut short between two conflicts.
    if resolutions.is_waiting or not resolutions.arguments:
        resolutions.accept()
    if (began := resolutions.arguments["head"]) != Head.read(remote.repo).ref:
        raise Refusal(f"The restack began on {began.removeprefix('refs/heads/')}. Go back there, or run --abort.")
    return local.read(remote, resolutions.arguments["base"])


def plan(
    remote: StackRemote, stack: Stack, onto: str | None = None, resolutions: Resolutions | None = None
) -> Restacked:
    """Rebase onto the commit `onto`, or the branch's tip. The new commits are stored, but nothing points at them."""
    onto = onto or stack.target.tip
    unmoved = Restacked(stack.target.name, onto, stack.head.sha, stack.head.sha)
    if not stack.entries:
        return unmoved
    rebaser = _Rebaser(remote, stack, onto, resolutions)
    try:
        tip, steps = rebaser.run()
    except Stopped as stopped:
        return replace(unmoved, conflict=stopped.conflict)
    return replace(unmoved, tip=tip, commits=tuple(steps), notes=tuple(rebaser.notes))


def apply(stack: Stack, restacked: Restacked, resolutions: Resolutions) -> Restacked:
    """Move HEAD, or else lay out the conflict."""
    if restacked.conflict:
        resolutions.lay(restacked.conflict)
        return replace(restacked, worktree=str(resolutions.worktree.folder))
    stack.head.move(restacked.tip, "stack restack")
    resolutions.forget()
    return restacked


class _Rebaser:
    def __init__(self, remote: StackRemote, stack: Stack, onto: str, resolutions: Resolutions | None) -> None:
        self._repo, self._forge = remote.repo, remote.forge
        self._stack, self._onto, self._resolutions = stack, onto, resolutions
        self._since = Span(self._repo, objects.log(self._repo, onto, exclude=[stack.root.sha]))
        self._landings = {
            number: commit for commit in self._since.commits for number in trailers.numbers(commit, self._forge)
        }
        self.notes: list[str] = []

    def run(self) -> tuple[str, Sequence[RestackStep]]:
        batch = Batch(self._repo, [entry.commit for entry in self._stack.entries])
        parent = objects.read_commit(self._repo, self._onto)
        steps = []
        for entry in self._stack.entries:
            action, tree = self._outcome(entry, parent.tree)
            if action in ("landed", "drop"):
                steps.append(RestackStep(entry.pr, entry.commit.subject, action, None))
                continue
            message = entry.commit.raw_message
            if action == "unlink":
                message = trailers.removed(entry.commit, self._forge)
            parent = batch.commit(tree, [parent.sha], message, like=entry.commit)
            if parent == entry.commit:
                action = "keep"
            steps.append(RestackStep(entry.pr, entry.commit.subject, action, parent.sha))
        batch.store()
        return parent.sha, steps

    def _outcome(self, entry: Entry, onto: str) -> tuple[Action, str]:
        landed = self._landings.get(entry.pr or 0)
        if landed and not is_undone(landed, self._since.reverts):
            return self._after_landing(entry, landed, onto)
        tree = self._apply(entry, entry.parent.tree, onto)
        if tree == onto and not entry.is_empty:
            return "drop", tree
        if entry.pull and entry.pull.merged:
            if landed:
                self.notes.append(f"#{entry.pr} landed and was reverted, so its commit will get a new pull request.")
                return "unlink", tree
            self.notes.append(f"#{entry.pr} is merged, but not in what the stack now rests on, so its commit stays.")
        return "rebase", tree

    def _after_landing(self, entry: Entry, landed: Commit, onto: str) -> tuple[Action, str]:
        """The commit goes, but for whatever was amended into it and never submitted."""
        if entry.commit.tree in (*trailers.source_ids(entry.commit), *trailers.source_ids(landed)):
            return "landed", onto
        submitted = self._as_submitted(entry, landed)
        tree = self._apply(entry, submitted or entry.parent.tree, onto)
        if tree != onto:
            self.notes.append(f"#{entry.pr} landed without your latest changes. They stay, for a new pull request.")
            return "unlink", tree
        if submitted is None:
            self.notes.append(f"#{entry.pr} landed in another version. Yours is in {entry.commit.sha:.9}.")
        return "landed", onto

    def _as_submitted(self, entry: Entry, landed: Commit) -> str | None:
        """The tree that the commit would have, were it not amended. Known if just its submitted version landed."""
        source_ids = trailers.source_ids(landed)
        if len(source_ids) != 1 or source_ids != trailers.source_ids(entry.commit):
            return None
        before = objects.read_commit(self._repo, landed.parents[0]).tree
        merged = merge_trees(self._repo, before, entry.parent.tree, landed.tree)
        return merged.tree if merged.clean else None

    def _apply(self, entry: Entry, before: str, onto: str) -> str:
        return resolving.merge(self._repo, entry, (before, onto, entry.commit.tree), self._resolutions)
