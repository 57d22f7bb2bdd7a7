"""A pull request that reverts the commit which a bisection found. Running it again finds its own earlier work."""

from dataclasses import dataclass, replace
from typing import Literal

from ...errors import Refusal, ReleaseError
from ...git import merge, objects, remotes
from ...git.objects import Commit
from ...git.refs import RefUpdate
from ...github import pulls
from ...github.markdown import code, code_block
from ...project import Project
from ..pulls import github_of
from .plan import Bisection
from .probing import Prober
from .search import Try

_LONGEST_TITLE = 256
_TRIES = 5


@dataclass(frozen=True)
class Revert:
    action: Literal["open", "exists", "refused"]
    reason: str
    branch: str
    base: str
    commit: str | None = None
    pushed: bool = False
    title: str = ""
    body: str = ""
    pr: int | None = None
    url: str | None = None


def require_github(project: Project) -> str:
    """Fail before the tests are run, and return the remote to push to."""
    github_of(project, to="open the revert on")
    if project.remote is None:
        raise ReleaseError("This clone has no remote to push the revert to. Add one, or leave out --revert.")
    return project.remote


def plan(project: Project, bisection: Bisection, prober: Prober | None) -> Revert:
    """The revert is made on the remote's trunk. With `prober`, the test must pass with it."""
    assert bisection.culprit
    repo, remote, trunk = project.repo, require_github(project), project.trunk.name
    culprit = objects.read_commit(repo, bisection.culprit)
    branch = f"revert-{culprit.sha:.12}"
    if earlier := pulls.find(github_of(project), branch, "all"):
        state = "merged" if earlier.merged else earlier.state
        found = Revert("exists", f"Its pull request is {state}.", branch, trunk, earlier.head.sha, True, earlier.title)
        return replace(found, pr=earlier.number, url=earlier.html_url)

    remotes.fetch(repo, remote, f"+refs/heads/{trunk}:refs/remotes/{remote}/{trunk}")
    try:
        commit = _reverting(project, culprit, objects.read_commit(repo, f"refs/remotes/{remote}/{trunk}"))
        if prober and not any(prober.attempt(commit.sha) in (Try.PASSED, Try.ABSENT) for _ in range(_TRIES)):
            raise Refusal("The test still does not pass with the revert, so a later commit is involved too.")
        pushed = _earlier_push(project, remote, branch, culprit)
    except Refusal as refusal:
        return Revert("refused", str(refusal), branch, trunk)
    reason = "The test passes with it." if prober else "The test was not run with it."
    title, body = commit.subject[:_LONGEST_TITLE], _description(bisection, reason)
    return Revert("open", reason, branch, trunk, pushed or commit.sha, pushed is not None, title, body)


def apply(project: Project, revert: Revert) -> Revert:
    if revert.action != "open":
        return revert
    if not revert.pushed:
        remotes.push(
            project.repo, require_github(project), [RefUpdate(f"refs/heads/{revert.branch}", None, revert.commit)]
        )
    pull = pulls.create(github_of(project), head=revert.branch, base=revert.base, title=revert.title, body=revert.body)
    return replace(revert, pushed=True, pr=pull.number, url=pull.html_url)


def _reverting(project: Project, culprit: Commit, tip: Commit) -> Commit:
    repo = project.repo
    if not repo.is_ancestor(culprit.sha, tip.sha):
        raise Refusal(f"{culprit.sha:.9} is not on the remote's {project.trunk.name}.")
    parent = objects.read_commit(repo, culprit.parents[0])
    merged = merge.merge_trees(repo, culprit.tree, tip.tree, parent.tree)
    if not merged.clean:
        flag = " -m 1" if len(culprit.parents) > 1 else ""
        raise Refusal(
            f"It conflicts in {', '.join(merged.conflicts)}. Run `git revert{flag} {culprit.sha:.12}` by hand."
        )
    if merged.tree == tip.tree:
        raise Refusal(f"{project.trunk.name} has already undone it.")
    message = f'Revert "{culprit.subject}"\n\nThis reverts commit {culprit.sha}.\n'
    return objects.write_commit(repo, merged.tree, [tip.sha], message.encode())


def _earlier_push(project: Project, remote: str, branch: str, culprit: Commit) -> str | None:
    """The branch's tip, if an interrupted run pushed it."""
    name = f"refs/heads/{branch}"
    if (tip := remotes.listing(project.repo, remote, name).get(name)) is None:
        return None
    remotes.fetch(project.repo, remote, name)
    if f"This reverts commit {culprit.sha}" not in objects.read_commit(project.repo, tip).message:
        raise Refusal(f"The branch {branch} exists, and holds something else. Delete it, and run the command again.")
    return tip


def _description(bisection: Bisection, checked: str) -> str:
    source = "in CI" if bisection.basis == "history" else "when it is run again"
    return (
        f"This reverts commit {bisection.culprit}, which broke {code(bisection.test[:1000])}:\n\n"
        f"{code_block(bisection.message)}\n\n"
        f"The test fails at that commit {source}, and did not at {bisection.good}. {checked}\n"
    )
