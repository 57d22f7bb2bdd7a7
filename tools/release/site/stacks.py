"""Which pull requests are stacked on which, from the ghstack branches that the clone has."""

from dataclasses import dataclass

from ..git import objects, refs
from ..git.objects import Commit
from ..history import messages
from ..project import Project


@dataclass(frozen=True)
class Stacked:
    number: int
    title: str


def read(project: Project) -> dict[int, list[Stacked]]:
    """For each stacked pull request, the tallest stack that holds it, top first."""
    branches = refs.listing(project.repo, "refs/heads/gh", f"refs/remotes/{project.remote}/gh")
    tips = [sha for name, sha in branches.items() if name.endswith("/orig")]
    if not tips:
        return {}
    commits = {commit.sha: commit for commit in objects.log(project.repo, *tips, exclude=[project.trunk.tip])}
    stacks = sorted((_down_from(tip, commits) for tip in tips), key=len)
    return {member.number: stack for stack in stacks for member in stack}


def _down_from(tip: str, commits: dict[str, Commit]) -> list[Stacked]:
    stack = []
    commit = commits.get(tip)
    while commit and messages.is_from_ghstack(commit) and (number := messages.pull_request(commit)):
        stack.append(Stacked(number, messages.title(commit)))
        commit = commits.get(commit.parents[0]) if commit.parents else None
    return stack
