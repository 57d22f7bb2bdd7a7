"""Landing through one ordinary pull request, for a branch that takes no direct push."""

from collections.abc import Sequence
from dataclasses import replace

from ...git import objects
from ...git.merge import merge_trees
from ...git.objects import Commit
from ...git.refs import RefUpdate
from ...github import protection, pulls, reviews
from ...github.errors import GitHubError
from ...github.pulls import Pull
from ...text import plural
from .. import descriptions, slots
from ..remote import StackRemote
from . import approvals
from .plan import Blocker, Landing, unapproved
from .reading import Facts


def merge(remote: StackRemote, facts: Facts, landing: Landing, commits: Sequence[Commit]) -> Landing:
    """Open the pull request, or find it open, and try to merge it. Until its own checks pass, that is a blocker."""
    assert facts.target
    name, target = f"{slots.LANDING_PREFIX}{landing.pr}", facts.target.name
    old = remote.branches.get(name)
    tip = old if old and _still_serves(remote, facts, old, commits) else commits[-1].sha
    held = [slot for candidate in facts.candidates if (slot := candidate.entry.slot)]
    leases = [lease for slot in held for lease in slot.moves(slot.base.sha, slot.head.sha, slot.orig.sha)]
    remote.push([RefUpdate(f"refs/heads/{name}", old, tip), *leases])
    listed = "".join(f"\n* #{step.pr}" for step in landing.to_land)
    body = (
        f"Lands {plural(len(commits), 'stacked pull request')}, oldest first:\n{listed}\n\n"
        f"Once this can be merged, run `rlrelease stack land {landing.pr}` again."
    )
    pull = pulls.create(remote.github, head=name, base=target, title=descriptions.title(commits[-1]), body=body)
    landing = replace(landing, through_pull=True, landing_pr=pull.number)
    if obstacle := _lacking_approvals(remote, facts, pull) or _try_to_merge(remote, facts, pull.number, tip, commits):
        place = f"{target} takes these commits only by a pull request, so the stack waits in "
        reason = f"{place}{remote.forge.pull_url(pull.number)}. {obstacle}"
        return replace(landing, blockers=(Blocker(pull.number, reason, pending=True),))
    return landing


def _lacking_approvals(remote: StackRemote, facts: Facts, pull: Pull) -> str | None:
    """GitHub would let an admin merge without any. Either the stack or the landing pull request must have them."""
    if facts.override is not None or not unapproved(facts):
        return None
    shortfall = approvals.shortfall(facts.rules, reviews.standing(remote.github, pull), pull.number, pull.base.ref)
    return shortfall and f"{shortfall} Run the command again once it is approved."


def _try_to_merge(remote: StackRemote, facts: Facts, number: int, tip: str, commits: Sequence[Commit]) -> str | None:
    """Returns what is in the way, with the next step, or None once it is merged."""
    if facts.rules.has_merge_queue:
        return "Add it to the merge queue, and run the command again once it is merged."
    # A squash must keep every trailer, since those say what has landed.
    messages = "\n".join(commit.message for commit in commits)
    refusals = []
    for method in protection.merge_methods(remote.github, facts.rules, signed=remote.repo.signs_commits):
        try:
            pulls.merge(remote.github, number, tip, method, messages)
            return None
        except GitHubError as error:
            if error.status not in (404, 405, 409):
                raise
            # A rule that the token cannot read shows only here.
            if not protection.blames_method(str(error)):
                return f"{error} Run the command again once that can be merged."
            refusals.append(str(error))
    advice = "No merge method meets both the repository's settings and the branch's rules. Have an admin allow one"
    if facts.rules.requires_signatures and not remote.repo.signs_commits:
        advice += ", or turn on commit.gpgSign and delete that pull request's branch"
    return " ".join([*refusals, f"{advice}."])


def _still_serves(remote: StackRemote, facts: Facts, tip: str, commits: Sequence[Commit]) -> bool:
    """Whether an earlier run's branch makes the same changes. A new push would restart its checks and reviews."""
    assert facts.target
    earlier = objects.log(remote.repo, tip, exclude=[facts.target.tip])
    if [(len(each.parents), each.raw_message) for each in earlier] != [(1, each.raw_message) for each in commits]:
        return False
    root = objects.read_commits(remote.repo, earlier[0].parents)[0]
    merges = (merge_trees(remote.repo, root.tree, facts.tree, each.tree) for each in earlier)
    return all(merged.clean and merged.tree == commit.tree for merged, commit in zip(merges, commits, strict=True))
