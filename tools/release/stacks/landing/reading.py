"""All that a land needs to know. What lands is read from the remote, never from the checkout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ... import settings
from ...errors import Refusal
from ...git import objects
from ...git.head import Head
from ...git.merge import Merged, merge_trees
from ...git.objects import Commit
from ...github import protection, reviews
from ...github.protection import BranchRules
from ...github.pulls import Pull
from ...github.reviews import Reviews
from ...history.reverts import is_undone
from ...history.span import Span
from ...project import Branch
from .. import freshness, local, slots, targets, trailers
from ..freshness import RemoteChange
from ..local import Entry
from ..memory import recall
from ..options import StackSettings
from ..remote import StackRemote
from ..slots import Slot

_ANEW = "Run `stack unlink` on its commit, and submit."


@dataclass(frozen=True)
class Candidate:
    """One commit of the stack as the named pull request has it. Its own pull request may have moved on."""

    entry: Entry
    landed: Commit | None = None
    """The commit that already holds this version on the branch."""
    reverted: bool = False
    merged: Merged | None = None
    """Its change, applied to the branch and those below it. None above a conflict."""
    shows_all: bool = True
    """Whether `head` has merged `base`. If not, GitHub shows the change against something older."""
    reviews: Reviews = field(default_factory=Reviews)
    remote_change: RemoteChange | None = None
    amended_here: bool = False


@dataclass(frozen=True)
class Facts:
    pull: Pull
    target: Branch | None
    """None if the pull request has landed, and has left nothing to do."""
    candidates: tuple[Candidate, ...] = ()
    leftovers: tuple[Slot, ...] = ()
    """Slots whose `orig` is itself on the branch, as after a land that was cut short."""
    tree: str = ""
    """The branch's."""
    approvals: int = 0
    """As the settings ask for."""
    through_pull: bool = False
    rules: BranchRules = field(default_factory=BranchRules)
    override: str | None = None
    """The user's reason to land without the approvals that the rules ask for."""
    force: str | None = None
    """The user's reason to land whatever CI says."""


def read(remote: StackRemote, number: int, base: str | None, override: str | None = None) -> Facts:
    remote.github.require_token()
    remote.read_pulls([number])
    pull = remote.pulls[number]
    slots.require_stacked(pull)
    if (slot := remote.slot_of(pull)) is None:
        if pull.state == "closed" and targets.has_landed(remote, pull):
            return Facts(pull, None)
        if pull.merged:
            raise Refusal(f"#{number} was merged only into {pull.base.ref}, as GitHub's button does. {_ANEW}")
        state = "is closed" if pull.state == "closed" else "has no orig branch of its own"
        raise Refusal(f"#{number} {state}, so there is nothing to land. {_ANEW}")
    origin = targets.origin_of(remote, slot)
    fork, target = origin.fork, targets.destination(remote, origin, number, remote.named_base(base))
    since = Span(remote.repo, objects.log(remote.repo, target.tip, exclude=[fork]) if target.tip != fork else [])
    entries = local.entries_of(remote, objects.log(remote.repo, slot.orig.sha, exclude=[target.tip]), target)
    on_branch = (each for each in remote.slots.values() if each.orig.sha in since)
    leftovers = [each for each in on_branch if each.head.tree in trailers.source_ids(each.orig)]
    tree = objects.read_commits(remote.repo, [target.tip])[0].tree
    candidates = _candidates(remote, entries, since, target, tree)
    rules = protection.rules_of(remote.github, target.name) if candidates else BranchRules()
    # GitHub signs what it squashes.
    through_pull = rules.requires_pull or (rules.requires_signatures and not remote.repo.signs_commits)
    approvals = _approvals(remote, target)
    return Facts(pull, target, candidates, tuple(leftovers), tree, approvals, through_pull, rules, override)


def landed_as(remote: StackRemote, since: Span, number: int, tree: str) -> Commit | None:
    """The commit that landed the version of a pull request that had this tree."""
    found = (commit for commit in reversed(since.commits) if tree in trailers.source_ids(commit))
    return next((commit for commit in found if number in trailers.numbers(commit, remote.forge)), None)


def _candidates(
    remote: StackRemote, entries: Sequence[Entry], since: Span, target: Branch, tree: str
) -> tuple[Candidate, ...]:
    numbers = [entry.pull.number for entry in entries if entry.pull and entry.pull.state == "open"]
    standing = dict(
        zip(
            numbers,
            remote.github.concurrently(lambda n: reviews.standing(remote.github, remote.pulls[n]), numbers),
            strict=True,
        )
    )
    heads = [entry.slot.head.sha for entry in entries if entry.slot]
    history = {commit.sha: commit for commit in objects.log(remote.repo, *heads, exclude=[target.tip])} if heads else {}
    head, here = _checked_out(remote, target)
    memory = recall(remote.repo)
    found, onto = [], Merged(tree, True, ())
    for entry in entries:
        pull, slot = entry.pull, entry.slot
        if pull and (landed := landed_as(remote, since, pull.number, entry.commit.tree)):
            found.append(Candidate(entry, landed, is_undone(landed, since.reverts)))
        elif pull and slot and pull.number in standing:
            merged = merge_trees(remote.repo, entry.parent.tree, onto.tree, entry.commit.tree) if onto.clean else None
            onto, mine = merged or onto, here.get(pull.number)
            candidate = Candidate(
                entry,
                merged=merged,
                shows_all=slot.base.sha in slots.ancestry(history, slot.head.sha),
                reviews=standing[pull.number],
                remote_change=freshness.remote_change(remote, head, memory, mine, slot) if head and mine else None,
                amended_here=mine is not None and mine.tree != slot.head.tree,
            )
            found.append(candidate)
        else:
            found.append(Candidate(entry))
    return tuple(found)


def _checked_out(remote: StackRemote, target: Branch) -> tuple[Head | None, Mapping[int | None, Commit]]:
    """HEAD's own commits by pull request. Whoever has one checked out expects that version to land."""
    if remote.repo.find("HEAD") is None:
        return None, {}
    head = Head.read(remote.repo)
    commits = objects.log(remote.repo, head.sha, exclude=[target.tip, remote.trunk.tip])
    return head, {trailers.number(commit, remote.forge): commit for commit in commits}


def _approvals(remote: StackRemote, target: Branch) -> int:
    """The branch's own settings count too, or a stack could lower the bar for itself."""
    theirs = settings.load_from(lambda name: objects.read_file(remote.repo, target.tip, name))
    return max(each.table("stack", StackSettings).approvals for each in (remote.project.settings, theirs))
