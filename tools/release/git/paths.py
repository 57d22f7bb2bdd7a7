"""What happened to a path shortly before a commit, and after it."""

import os
from collections.abc import Iterable

from .repo import Repo


def changed_before(repo: Repo, tip: str, exclude: Iterable[str], path: str, limit: int) -> list[str]:
    """The last commits of `tip`'s own line that changed `path`, newest first, leaving out those of `exclude`."""
    revisions = (tip, *(f"^{sha}" for sha in exclude))
    return repo.text("rev-list", "--first-parent", f"--max-count={limit}", *revisions, "--", path).split()


def changed_after(repo: Repo, start: str, tips: Iterable[str], path: str) -> list[str]:
    """The commits between `start` and any of `tips` that changed `path`, oldest first. Merges are left out."""
    order = ("--ancestry-path", "--full-history", "--no-merges", "--date-order", "--reverse")
    return repo.text("rev-list", *order, *tips, f"^{start}", "--", path).split()


def deleted_before(repo: Repo, tip: str, exclude: Iterable[str], limit: int) -> set[str]:
    """The paths that the last `limit` commits of `tip`'s own line deleted, leaving out the commits of `exclude`."""
    commits = repo.run("rev-list", "--first-parent", f"--max-count={limit}", tip, *(f"^{sha}" for sha in exclude), "--")
    deletions = ("-r", "--diff-merges=first-parent", "--no-renames", "--diff-filter=D", "--name-only")
    output = repo.run("diff-tree", "--stdin", "--no-commit-id", "-z", *deletions, stdin=commits)
    return set(os.fsdecode(output).split("\0")[:-1])
