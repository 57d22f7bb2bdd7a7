"""Rebasing a pull request on GitHub, with no checkout: an ordinary one, one from a fork, or a stack up to it."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..errors import Refusal
from ..git import objects, remotes
from ..git.merge import merge, replay
from ..git.objects import Commit
from ..git.refs import RefUpdate
from ..git.remote_files import is_lost_race
from ..git.repo import GitError
from ..github import dispatches, pull_details
from ..github.pulls import Pull
from ..project import Branch
from ..stacks import remote_restacking, slots, targets, trailers
from ..triage.options import settings_of
from .hub import Hub

_MOST_COMMITS = 250
_MOST_PATHS = 5


@dataclass(frozen=True)
class Rebased:
    onto: Branch
    heads: Mapping[int, str]
    """Of each pull request that now holds `onto`."""


def destination(hub: Hub, target: Branch, named: str | None) -> Branch:
    """The named branch, which must follow the target. Otherwise the trunk's viable branch, or the target itself."""
    if named is not None:
        onto = hub.branch(named)
        if not hub.repo.is_ancestor(onto.tip, target.tip):
            raise Refusal(f"The pull request goes into {target.name}, which lacks commits of {named}. Name another.")
        return onto
    if target.name == hub.trunk_name:
        viable = hub.find_branch(settings_of(hub.project).viable_branch)
        if viable and hub.repo.is_ancestor(viable.tip, target.tip):
            return viable
    return target


def rebase(hub: Hub, pull: Pull, named: str | None, base: str | None = None) -> Rebased:
    """One push, from the heads that were read. With nothing to do, it gives the same answer and pushes nothing."""
    if pull.state != "open":
        raise Refusal(f"#{pull.number} is closed, so there is nothing to rebase.")
    if hub.is_stacked(pull):
        return _rebase_stack(hub, pull, named, base)
    target = hub.branch(pull.base.ref)
    onto = destination(hub, target, named)
    hub.fetch_head(pull)
    if hub.repo.is_ancestor(onto.tip, pull.head.sha):
        return Rebased(onto, {pull.number: pull.head.sha})
    remote = _remote_of(hub, pull)
    tip = _replayed(hub, pull, target, onto).sha
    try:
        remotes.push(hub.repo, remote, [RefUpdate(f"refs/heads/{pull.head.ref}", pull.head.sha, tip)])
    except (remotes.PushRejected, GitError) as error:
        if is_lost_race(error) or (isinstance(error, GitError) and not _is_denial(error)):
            raise
        raise Refusal(f"GitHub did not let the bot push to {pull.head.ref}. {error} Rebase it by hand.") from error
    return Rebased(onto, {pull.number: tip})


def _is_denial(error: GitError) -> bool:
    return any(words in error.detail.lower() for words in ("403", "denied", "not found"))


def _remote_of(hub: Hub, pull: Pull) -> str:
    """Where its branch is, if the bot may rewrite it."""
    if not pull.is_from_fork(hub.forge.slug):
        shared = (hub.default.name, hub.trunk_name, settings_of(hub.project).viable_branch)
        if pull.head.ref in shared or hub.stacks().is_release(pull.head.ref):
            raise Refusal(
                f"#{pull.number} comes from {pull.head.ref}, whose history others rely on. It is not rebased."
            )
        return hub.remote
    if pull.head.repo is None or not pull_details.maintainers_may_push(hub.github, pull.number):
        raise Refusal(
            f"#{pull.number} comes from a fork that does not allow edits by maintainers. Ask its author to rebase."
        )
    if not dispatches.pushes_start_workflows(hub.github):
        raise Refusal("A workflow's own token cannot push to a fork. Rebase by hand, or give the bot `RLBOT_TOKEN`.")
    return f"{hub.forge.server_url}/{pull.head.repo.full_name}.git"


def _replayed(hub: Hub, pull: Pull, target: Branch, onto: Branch) -> Commit:
    """As `git rebase`, which leaves out merges and the commits that have become empty."""
    commits = objects.log(hub.repo, pull.head.sha, exclude=[target.tip])
    if len(commits) > _MOST_COMMITS:
        raise Refusal(
            f"#{pull.number} has {len(commits):,} commits, and the limit is {_MOST_COMMITS}. Rebase it by hand."
        )
    by_hand = f"Run `git rebase {hub.remote}/{onto.name}` on its branch, and push."
    tip = objects.read_commit(hub.repo, onto.tip)
    for commit in commits:
        if len(commit.parents) > 1:
            continue
        merged = replay(hub.repo, commit, tip.tree)
        if not merged.clean:
            paths = ", ".join(merged.conflicts[:_MOST_PATHS])
            raise Refusal(f"#{pull.number} conflicts with {onto.name} in {paths}. {by_hand}")
        if merged.tree != tip.tree:
            tip = objects.write_commit(
                hub.repo, merged.tree, [tip.sha], commit.raw_message, author=commit.author, encoding=commit.encoding
            )
    if tip.sha == onto.tip:
        raise Refusal(f"Nothing would be left of #{pull.number}, since {onto.name} has its changes. Close it.")
    if any(len(commit.parents) > 1 for commit in commits):
        fork = hub.repo.merge_base(pull.head.sha, target.tip)
        whole = merge(hub.repo, base=fork, ours=objects.read_commit(hub.repo, onto.tip).tree, theirs=pull.head.sha)
        if not whole.clean or whole.tree != tip.tree:
            raise Refusal(f"#{pull.number} has a merge with changes of its own, which a rebase would lose. {by_hand}")
    return tip


def _rebase_stack(hub: Hub, pull: Pull, named: str | None, base: str | None) -> Rebased:
    remote = hub.stacks()
    remote.read_pulls([pull.number])
    name = slots.require_stacked(pull)
    if (slot := remote.slot_of(pull)) is None:
        raise Refusal(f"#{pull.number} has no orig branch of its own. Run `stack unlink` on its commit, and submit.")
    target = targets.destination(remote, targets.origin_of(remote, slot), pull.number, remote.named_base(base))
    onto = destination(hub, target, named)
    if not hub.repo.is_ancestor(onto.tip, slot.orig.sha):
        planned = remote_restacking.plan(remote, pull.number, target.name, onto.name)
        if conflict := planned.restacked.conflict:
            paths = ", ".join(conflict.paths[:_MOST_PATHS])
            raise Refusal(
                f"The stack conflicts with {onto.name} in {paths}. "
                f"Run `stack checkout {pull.number}`, `stack restack` and `stack submit`."
            )
        remote_restacking.apply(remote, planned)
        remote.fetch(again=True)
    commits = objects.log(hub.repo, remote.slots[name].orig.sha, exclude=[target.tip])
    heads = {
        trailers.number(each.orig, hub.forge): each.head.sha for each in remote.slots.values() if each.orig in commits
    }
    return Rebased(onto, {number: head for number, head in heads.items() if number})
