"""Taking a landed pull request back, with those that landed above it in its stack."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import Refusal
from ..git import objects, remotes
from ..git.merge import merge_trees
from ..git.objects import Commit
from ..git.refs import RefUpdate
from ..git.remote_files import is_lost_race
from ..github import markdown, protection, pulls
from ..github.errors import GitHubError
from ..github.pulls import Pull
from ..history import reverts, stacks
from ..history.span import Span
from ..project import Branch
from ..shared_records import until_uncontended
from ..stacks import trailers
from . import landed
from .hub import Hub

LABEL = "reverted"
_MOST_PATHS = 5


@dataclass(frozen=True)
class Ask:
    id: int
    user: str
    message: str
    classification: str


@dataclass(frozen=True)
class Reverted:
    branch: str
    prs: tuple[int, ...]
    """Top first."""
    commit: str | None = None
    """The last revert on the branch."""
    through: int | None = None
    """The pull request in which the reverts wait, where the branch takes no direct push."""


@dataclass(frozen=True)
class _Change:
    pr: int
    commit: Commit


def revert(hub: Hub, pull: Pull, ask: Ask) -> Reverted:
    """Each revert names the comment that asked for it, so asking again finds the work done."""
    result = until_uncontended(lambda: _revert(hub, pull, ask))
    for number in result.prs if result.commit else ():
        pulls.add_labels(hub.github, number, [LABEL])
        _reopen(hub, pulls.get(hub.github, number))
    return result


def _revert(hub: Hub, pull: Pull, ask: Ask) -> Reverted:
    # An earlier attempt may have reopened it.
    if (found := landed.find(hub, pull, even_if_open=True)) is None:
        raise Refusal(f"#{pull.number} has not landed, so there is nothing to revert.")
    branch, first = found.branch, found.commits[0]
    since = Span(hub.repo, objects.log(hub.repo, branch.tip, exclude=first.parents[:1]))
    changes = [*_above(hub, pull, since), *(_Change(pull.number, each) for each in reversed(found.commits))]
    source = f"Requested-In: {hub.forge.pull_url(pull.number)}#issuecomment-{ask.id}\n"
    if done := [commit for commit in since.commits if commit.message.endswith(source)]:
        ours = [change.pr for change in changes if since.reverts.get(change.commit.sha) in done]
        return Reverted(branch.name, tuple(dict.fromkeys([*ours, pull.number])), done[-1].sha)
    if pull.state == "open":
        raise Refusal(f"#{pull.number} is open, so there is nothing to revert.")
    changes = [change for change in changes if not reverts.is_undone(change.commit, since.reverts)]
    numbers = tuple(dict.fromkeys(change.pr for change in changes))
    if pull.number not in numbers:
        raise Refusal(f"#{pull.number} has already been reverted, by {since.reverts[first.sha].sha:.9}.")
    tip = _commits(hub, branch, changes, ask, source)
    if not protection.rules_of(hub.github, branch.name).requires_pull:
        try:
            remotes.push(hub.repo, hub.remote, [RefUpdate(f"refs/heads/{branch.name}", branch.tip, tip.sha)])
            return Reverted(branch.name, numbers, tip.sha)
        except remotes.PushRejected as error:
            if is_lost_race(error):
                raise
            if not protection.declined(str(error)):
                raise Refusal(str(error)) from error
    return Reverted(branch.name, numbers, through=_open_pull(hub, pull, branch, tip, numbers, ask))


def _above(hub: Hub, pull: Pull, since: Span) -> list[_Change]:
    """Newest first. An author can edit a description, so each of the two must list the other."""
    listed = stacks.listed_above(pull.body or "", pull.number) if hub.is_stacked(pull) else []
    found = []
    for commit in reversed(since.commits[1:]):
        number = trailers.number(commit, hub.forge)
        if number is None or number not in listed:
            continue
        if pull.number in (stacks.listed_below(pulls.get(hub.github, number).body or "", number) or ()):
            found.append(_Change(number, commit))
    return found


def _commits(hub: Hub, branch: Branch, changes: Sequence[_Change], ask: Ask, source: str) -> Commit:
    tip = objects.read_commit(hub.repo, branch.tip)
    for change in changes:
        commit = change.commit
        before = objects.read_commit(hub.repo, commit.parents[0]).tree if commit.parents else hub.repo.empty_tree
        merged = merge_trees(hub.repo, commit.tree, tip.tree, before)
        if not merged.clean:
            flag = " -m 1" if len(commit.parents) > 1 else ""
            raise Refusal(
                f"Reverting #{change.pr} conflicts with later changes in {', '.join(merged.conflicts[:_MOST_PATHS])}. "
                f"Revert those first, or run `git revert{flag} {commit.sha:.12}` by hand."
            )
        if merged.tree == tip.tree:
            continue
        message = (
            f'Revert "{commit.subject}"\n\nThis reverts commit {commit.sha}.\n\n'
            f"Reverted for {ask.user}, who said: {' '.join(ask.message.split())}\n\n"
            f"Revert-Class: {ask.classification}\n{source}"
        )
        tip = objects.write_commit(hub.repo, merged.tree, [tip.sha], message.encode(errors="replace"))
    if tip.sha == branch.tip:
        raise Refusal(f"{branch.name} no longer has the changes of #{changes[-1].pr}, so there is nothing to revert.")
    return tip


def _open_pull(hub: Hub, pull: Pull, branch: Branch, tip: Commit, numbers: Sequence[int], ask: Ask) -> int:
    name = f"revert-{pull.number}-{ask.id}"
    if hub.find_branch(name) is None:
        remotes.push(hub.repo, hub.remote, [RefUpdate(f"refs/heads/{name}", None, tip.sha)])
    listed = "".join(f"Reverts {hub.forge.slug}#{number}\n" for number in numbers)
    body = f"{listed}\n{markdown.escape(ask.user)} said: {markdown.escape(ask.message)} ({ask.classification})\n"
    return pulls.create(hub.github, head=name, base=branch.name, title=tip.subject[:256], body=body).number


def _reopen(hub: Hub, pull: Pull) -> None:
    """GitHub reopens no pull request that it shows as merged, or whose branch is gone."""
    if pull.state == "open" or pull.merged:
        return
    try:
        pulls.edit(hub.github, pull.number, state="open")
    except GitHubError as error:
        if error.status != 422:
            raise
