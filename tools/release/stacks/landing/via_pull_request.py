"""Landing through one ordinary pull request, for a branch that takes no direct push."""

from collections.abc import Sequence
from dataclasses import replace

from ...git import objects
from ...git.merge import merge_trees
from ...git.objects import Commit
from ...git.refs import RefUpdate
from ...github import protection, pulls
from ...github.errors import GitHubError
from ...text import plural
from .. import descriptions, slots
from ..remote import StackRemote
from .plan import Blocker, Landing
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
    # A squash must keep every trailer, since those say what has landed.
    messages = "\n".join(commit.message for commit in commits)
    try:
        pulls.merge(remote.github, pull.number, tip, protection.merge_method(remote.github), messages)
    except GitHubError as error:
        if error.status not in (404, 405, 409):
            raise
        reason = (
            f"{target} takes only pull requests, so the stack waits in {remote.forge.pull_url(pull.number)}. {error} "
            "Run the command again once that can be merged."
        )
        return replace(landing, blockers=(Blocker(pull.number, reason),))
    return landing


def _still_serves(remote: StackRemote, facts: Facts, tip: str, commits: Sequence[Commit]) -> bool:
    """Whether an earlier run's branch makes the same changes. A new push would restart its checks and reviews."""
    assert facts.target
    earlier = objects.log(remote.repo, tip, exclude=[facts.target.tip])
    if [(len(each.parents), each.raw_message) for each in earlier] != [(1, each.raw_message) for each in commits]:
        return False
    root = objects.read_commits(remote.repo, earlier[0].parents)[0]
    merges = (merge_trees(remote.repo, root.tree, facts.tree, each.tree) for each in earlier)
    return all(merged.clean and merged.tree == commit.tree for merged, commit in zip(merges, commits, strict=True))
