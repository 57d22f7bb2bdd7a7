"""All that a submit needs to know, read before anything is written."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ...errors import Refusal, ReleaseError
from ...git import objects, refs
from ...git.export import has_local_changes
from ...git.objects import Commit
from ...github.forge import Forge
from .. import descriptions, freshness, local, slots, targets, trailers
from ..freshness import RemoteChange
from ..local import Entry, Stack
from ..memory import recall
from ..remote import StackRemote
from . import duplicates, neighbours, numbers, resuming
from .neighbours import Neighbour

_TO_SQUASH = ("fixup! ", "squash! ", "amend! ")


@dataclass(frozen=True)
class Request:
    base: str | None = None
    note: str = "Update"
    draft: bool = False
    reviewers: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    update_fields: bool = False
    close_dropped: bool = False
    force: bool = False
    allow_duplicates: bool = False
    top: str | None = None


@dataclass(frozen=True)
class Facts:
    forge: Forge
    stack: Stack
    history: Mapping[str, Commit]
    """The slots' commits, down to the stack's root."""
    remote_changes: Mapping[str, RemoteChange]
    """By slot."""
    free_slots: tuple[str, ...]
    neighbours: tuple[Neighbour, ...]


def read(remote: StackRemote, request: Request) -> Facts:
    remote.github.require_token()
    stack = local.read(remote, request.base, [remote.user], request.top)
    if not stack.entries:
        top = request.top or "HEAD"
        raise Refusal(f"There is nothing to submit: {stack.target.name} has every commit of {top}. Commit first.")
    if objects.read_file(remote.repo, stack.head.sha, ".github/ghstack_direct") is not None:
        raise slots.direct_mode(".github/ghstack_direct asks for ghstack's direct mode")
    for entry in stack.entries:
        _require_submittable(remote, entry, stack)
    memory = recall(remote.repo)
    stack = replace(stack, entries=resuming.adopt(remote, memory, stack.entries, stack.target.name))
    if not request.force:
        _require_no_copies(remote, stack)
    if not request.allow_duplicates:
        duplicates.require_none(remote, memory, stack.entries, stack.target.name)
    held = [(entry.commit, entry.slot) for entry in stack.entries if entry.slot]
    remote_changes = {
        slot.name: what
        for commit, slot in held
        if (what := freshness.remote_change(remote, stack.head, memory, commit, slot))
    }
    free = numbers.unused(remote, sum(not (entry.slot or entry.is_empty) for entry in stack.entries))
    around = neighbours.find(remote, memory, stack, with_earlier=request.close_dropped)
    _warn_of_what_stays_behind(remote, stack, request, remote_changes)
    return Facts(remote.forge, stack, slot_history(remote, stack), remote_changes, tuple(free), around)


def slot_history(remote: StackRemote, stack: Stack) -> dict[str, Commit]:
    held = [entry.slot for entry in stack.entries if entry.slot]
    tips = [tip.sha for slot in held for tip in (slot.base, slot.head, slot.orig)]
    history = objects.log(remote.repo, *tips, exclude=[stack.root.sha]) if tips else []
    return {commit.sha: commit for commit in history}


def _warn_of_what_stays_behind(
    remote: StackRemote, stack: Stack, request: Request, remote_changes: Mapping[str, RemoteChange]
) -> None:
    if has_local_changes(remote.repo):
        remote.tell("warning: Your uncommitted changes are not submitted.")
    for entry in () if request.update_fields else stack.entries:
        if entry.pull and entry.slot and entry.slot.name not in remote_changes:
            title = descriptions.title(entry.commit)
            if title not in (entry.pull.title, descriptions.title(entry.slot.orig)):
                remote.tell(f"warning: #{entry.pr} keeps its title on GitHub. To replace that too, submit with -u.")


def _require_no_copies(remote: StackRemote, stack: Stack) -> None:
    """A backport keeps its trailers, and would take the pull request away from the commit that it was picked from."""
    if stack.origin is None or stack.target in stack.origin.candidates or not stack.origin.candidates:
        return
    old, new = stack.origin.candidates[0].name, stack.target.name
    for entry in stack.entries:
        if entry.slot and entry.slot.orig.sha != entry.commit.sha:
            holders = [
                name for name in refs.containing(remote.repo, entry.slot.orig.sha) if name.startswith("refs/heads/")
            ]
            if holders:
                raise Refusal(
                    f"#{entry.pr} is for {old}, and {min(holders).removeprefix('refs/heads/')} still has its commit. "
                    f"Run `stack unlink` to open another for {new}, or move it there with --force."
                )
    remote.tell(f"warning: This moves the pull requests from {old} to {new}.")


def _require_submittable(remote: StackRemote, entry: Entry, stack: Stack) -> None:
    commit, pull = entry.commit, entry.pull
    unlink = f"run `stack unlink {commit.sha:.9}` to submit it anew"
    if trailers.POISON in commit.raw_message:
        raise ReleaseError(
            f"{commit.sha:.9} says {trailers.POISON.decode()}, as the commits of a pull request's head and base do. "
            "Get the real commit with `stack checkout PR`, or take those words out."
        )
    if not (commit.subject or entry.is_empty):
        raise ReleaseError(f"{commit.sha:.9} has no message to be its title. Give it one.")
    if pull is None:
        if commit.subject.startswith(_TO_SQUASH):
            raise Refusal(
                f"{commit.sha:.9} ({commit.subject}) is waiting to be squashed. "
                f"Run `git rebase -i --autosquash {stack.root.sha:.9}`, or reword it."
            )
        return
    if pull.merged:
        if not targets.has_landed(remote, pull):
            raise Refusal(f"#{pull.number} was merged only into {pull.base.ref}, as GitHub's button does, so {unlink}.")
        raise Refusal(f"#{pull.number} has landed. Run `stack restack` to drop its commit, or {unlink}.")
    if pull.state == "closed":
        raise Refusal(f"#{pull.number} is closed. Reopen it, drop its commit, or {unlink}.")
    if entry.slot is None:
        raise Refusal(f"#{pull.number}'s orig branch is missing or holds other work. Restore it, or {unlink}.")
