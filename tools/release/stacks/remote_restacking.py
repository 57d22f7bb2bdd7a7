"""`stack restack PR`: rebasing a pull request and those below it on GitHub. No checkout or hook is involved."""

from dataclasses import dataclass, replace

from ..errors import Refusal
from ..git import objects
from ..git.head import Head
from ..git.merge import merge_trees
from . import checkout, local, restacking, targets, trailers
from .local import Entry, Stack
from .remote import StackRemote
from .restacking import Restacked
from .submitting import apply as submitting
from .submitting import plan as submit_plan
from .submitting import reading
from .submitting.reading import Facts, Request


@dataclass(frozen=True)
class RemoteRestack:
    restacked: Restacked
    facts: Facts | None
    """For submitting the new commits. None at a conflict, or if there is nothing to push."""


def plan(remote: StackRemote, number: int, base: str | None = None, onto: str | None = None) -> RemoteRestack:
    """`onto` names a branch that follows the stack's own, such as one that is kept at its last green commit."""
    remote.github.require_token()
    stack = _read(remote, number, base)
    tip = remote.branch(remote.named_base(onto) or stack.target.name).tip
    if not remote.repo.is_ancestor(tip, stack.target.tip):
        raise Refusal(f"#{number} lands on {stack.target.name}, which lacks commits of {onto}. Name another branch.")
    restacked = restacking.plan(remote, stack, tip)
    if restacked.tip == restacked.previous:
        return RemoteRestack(restacked, None)
    entries = local.entries_of(remote, objects.log(remote.repo, restacked.tip, exclude=[tip]), stack.target)
    if not any(entry.pull for entry in entries):
        raise Refusal(f"Nothing would be left of #{number}, since {stack.target.name} has its changes. Close it.")
    for entry in entries:
        _require_in_step(remote, entry, number)
    rebased = replace(stack, head=replace(stack.head, sha=restacked.tip), entries=entries)
    return RemoteRestack(restacked, Facts(remote.forge, rebased, reading.slot_history(remote, rebased), {}, (), ()))


def apply(remote: StackRemote, planned: RemoteRestack) -> Restacked:
    """One push, which fails if any of the pull requests has been updated since the plan."""
    if planned.facts is None:
        return planned.restacked
    request = Request(base=planned.restacked.base, note="Rebase")
    submission = submit_plan.plan(planned.facts, request)
    origs = submitting.push_updates(remote, planned.facts, submission, request.note)
    steps = [replace(step, commit=origs.get(step.commit or "")) for step in planned.restacked.commits]
    return replace(planned.restacked, tip=origs[planned.restacked.tip], commits=tuple(steps))


def _read(remote: StackRemote, number: int, base: str | None) -> Stack:
    slot = checkout.find(remote, number)
    origin = targets.origin_of(remote, slot)
    target = targets.destination(remote, origin, number, remote.named_base(base))
    entries = local.entries_of(remote, objects.log(remote.repo, slot.orig.sha, exclude=[target.tip]), target)
    return Stack(
        Head(remote.repo, f"refs/remotes/{remote.name}/{slot.name}/orig", slot.orig.sha), target, entries, origin
    )


def _require_in_step(remote: StackRemote, entry: Entry, number: int) -> None:
    """Each pull request must show just the change that will replace it, or the push would undo someone's work."""
    by_hand = f"Run `stack checkout {number}`, then `stack pull`, `stack restack` and `stack submit`."
    if entry.pull is None:
        if not entry.is_empty:
            raise Refusal(f"The commit {entry.commit.subject!r} would be in no open pull request. {by_hand}")
        return
    if entry.pull.state != "open" or entry.slot is None:
        raise Refusal(f"#{entry.pr} is closed, or has lost its branches. {by_hand}")
    slot = entry.slot
    same_message = trailers.wording(slot.orig, remote.forge) == trailers.wording(entry.commit, remote.forge)
    # It may have been rebased on its own since, which changes its trees but not its change.
    shown = merge_trees(remote.repo, slot.base.tree, entry.parent.tree, slot.head.tree)
    same_change = shown.clean and shown.tree == entry.commit.tree
    if not (same_message and same_change and slot.head.tree == slot.orig.tree):
        raise Refusal(f"#{entry.pr} has an update that the stack's commits lack. {by_hand}")
