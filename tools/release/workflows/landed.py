"""Finding the commits that landed a pull request."""

from dataclasses import dataclass
from functools import partial

from ..git import objects
from ..git.objects import Commit
from ..github import pulls
from ..github.pulls import Pull
from ..history.reverts import is_undone
from ..history.span import Span
from ..picking.naming import merged_commits
from ..project import Branch
from ..stacks import trailers
from .hub import Hub


@dataclass(frozen=True)
class Landed:
    branch: Branch
    commits: tuple[Commit, ...]
    """Oldest first."""


def find(hub: Hub, pull: Pull, *, even_if_open: bool = False) -> Landed | None:
    """GitHub's word comes first, since a commit's message can claim any number."""
    if pull.state == "open" and not even_if_open:
        return None
    if hub.is_stacked(pull):
        remote = hub.stacks()
        found = filter(None, (_in_stack(hub, pull.number, branch) for branch in (remote.trunk, *remote.releases)))
        return min(found, key=lambda each: _is_picked(each.commits[0]), default=None)
    if (branch := hub.find_branch(pull.base.ref)) is None:
        return None
    last = hub.repo.find(pull.merge_commit_sha) if pull.merged and pull.merge_commit_sha else None
    if last and hub.repo.is_ancestor(last, branch.tip):
        messages = pulls.commit_messages(hub.github, pull.number)
        return Landed(branch, tuple(merged_commits(last, messages, partial(objects.read_commit, hub.repo))))
    # Another tool may have pushed it, and closed the pull request.
    mentioning = objects.log(hub.repo, branch.tip, mentioning=[str(pull.number)])
    commits = Span(hub.repo, mentioning).landed(pull.number)
    return Landed(branch, tuple(commits)) if commits else None


def _in_stack(hub: Hub, number: int, branch: Branch) -> Landed | None:
    """The branch's first commit whose trailer names the pull request, unless it was reverted and has landed again.

    A later commit may only have copied the trailer.
    """
    mentioning = objects.log(hub.repo, branch.tip, mentioning=[f"/pull/{number}"])
    commits = [commit for commit in mentioning if number in trailers.numbers(commit, hub.forge)]
    if len(commits) > 1:
        since = Span(hub.repo, objects.log(hub.repo, branch.tip, exclude=commits[0].parents[:1]))
        commits = [commit for commit in commits if not is_undone(commit, since.reverts)] or commits[-1:]
    return Landed(branch, (commits[0],)) if commits else None


def _is_picked(commit: Commit) -> bool:
    """A pick keeps its source's trailers."""
    return "(cherry picked from commit " in commit.message
