"""The rebases, merges, cherry-picks and reverts that a user has started and not finished."""

import os

from ..errors import ReleaseError
from .repo import Repo

_MARKERS = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
}


def unfinished(repo: Repo) -> str | None:
    """The operation under way in this worktree. One that was started during a rebase is named before the rebase."""
    for marker, operation in _MARKERS.items():
        if (repo.git_dir / marker).exists():
            return operation
    return None


def awaiting_commit(repo: Repo) -> str | None:
    """The operation that the next commit would conclude. A rebase is not one: it lets the user add commits."""
    operation = unfinished(repo)
    return None if operation == "rebase" else operation


def require_none(repo: Repo) -> None:
    if unfinished(repo):
        raise ReleaseError("A rebase, merge, cherry-pick or revert is under way here. Finish or abort that first.")


def require_not_rebasing(repo: Repo, branch: str) -> None:
    """No worktree may be rebasing the full ref `branch`. A rebase detaches HEAD, and overwrites it at the end."""
    markers = (*repo.common_dir.glob("rebase-*/head-name"), *repo.common_dir.glob("worktrees/*/rebase-*/head-name"))
    if any(os.fsdecode(marker.read_bytes()).strip() == branch for marker in markers):
        raise ReleaseError(f"{branch.removeprefix('refs/heads/')} is being rebased. Finish or abort that first.")
