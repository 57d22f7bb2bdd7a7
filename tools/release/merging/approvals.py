"""An approval holds for the content that was approved: it outlives a rebase, and nothing else."""

from contextlib import suppress

from ..git import objects, remotes
from ..git.merge import merge_trees
from ..git.repo import GitError
from ..github import pull_details
from ..github.client import GitHub
from ..github.pulls import Pull
from ..github.reviews import Review, Reviews
from ..project import Project


def holding(project: Project, github: GitHub, pull: Pull, base: str, reviews: Reviews) -> list[str]:
    """Those who approved this very change, which goes from the commit `base` to the pull request's head."""
    if not reviews.approved:
        return []
    # Against another base, the same head shows other changes.
    retargeted = pull_details.last_retargeting(github, pull.number)

    def holds(review: Review) -> bool:
        if retargeted and review.submitted_at and review.submitted_at <= retargeted:
            return False
        if review.commit_id is None:
            return False
        return review.commit_id == pull.head.sha or is_rebased(project, review.commit_id, base, pull.head.sha)

    return [login for login in reviews.approved if holds(reviews.latest[login])]


def is_rebased(project: Project, approved: str, base: str, head: str) -> bool:
    """Whether the approved change, moved to the present base, gives the present head."""
    repo = project.repo
    if repo.find(approved) is None and project.remote:
        with suppress(GitError):  # After a force push, it may be gone for good.
            remotes.fetch(repo, project.remote, approved)
    if repo.find(approved) is None or (old_base := repo.merge_base(approved, base)) is None:
        return False
    before, after, new_base, new_head = objects.read_commits(repo, [old_base, approved, base, head])
    moved = merge_trees(repo, before.tree, new_base.tree, after.tree)
    return moved.clean and moved.tree == new_head.tree
