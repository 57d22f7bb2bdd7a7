"""Reading refs, and moving them all or not at all."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import ReleaseError
from .repo import GitError, Repo, call


@dataclass(frozen=True)
class RefUpdate:
    """Move the full ref `name` from `old` to `new`. None is "does not exist"."""

    name: str
    old: str | None
    new: str | None


def listing(repo: Repo, *prefixes: str, peel: bool = False) -> dict[str, str]:
    """The refs at or below `prefixes`, by full name. With `peel`, each gives its commit, or is left out."""
    rows = repo.text("for-each-ref", "--format=%(objectname) %(refname)", "--", *prefixes)
    if peel:
        # A tag can point at another tag, or at no commit at all.
        request = "".join(row.replace(" ", "^{commit} ", 1) + "\n" for row in rows.split("\n") if row)
        rows = repo.text("cat-file", "--batch-check=%(objectname) %(rest)", stdin=os.fsencode(request))
    pairs = (row.partition(" ")[::2] for row in rows.split("\n"))
    return {name: sha for sha, name in pairs if name.startswith("refs/")}


def containing(repo: Repo, commit: str) -> list[str]:
    """The full names of the branches, tags and remote branches that hold `commit`."""
    kinds = ("refs/heads", "refs/tags", "refs/remotes")
    return repo.text("for-each-ref", "--format=%(refname)", f"--contains={commit}", *kinds).split()


def renamed_from(repo: Repo, name: str) -> list[str]:
    """The full names of the branches that, by their reflogs, once had the full name `name`."""
    search = ("--fixed-strings", f"--grep-reflog=Branch: renamed {name} to ")
    found = repo.text("log", "--walk-reflogs", "--no-show-signature", "--format=%gD", *search, "--branches", "--")
    return ["refs/heads/" + row.rpartition("@{")[0].removeprefix("refs/heads/") for row in found.split()]


def logged_values(repo: Repo, name: str) -> list[str]:
    """The commits that the ref has pointed at, as far as its reflog remembers."""
    return repo.text("rev-list", "--walk-reflogs", name, "--", ok=(0, 128)).split()


def current_branch(repo: Repo) -> str | None:
    """The full name of the branch that is checked out here; None if HEAD is detached."""
    return repo.text("symbolic-ref", "--quiet", "HEAD", ok=(0, 1)) or None


def is_valid_name(repo: Repo, name: str) -> bool:
    return call(repo.root, "check-ref-format", name, ok=(0, 1)).returncode == 0


def checkouts(repo: Repo) -> dict[str, Path]:
    """For each branch that a worktree has checked out, by full name, that worktree."""
    found = {name: folder for name, folder in recorded_checkouts(repo).items() if folder.is_dir()}
    # git's record of this worktree is out of date if it was moved with `mv`.
    if (here := current_branch(repo)) and (repo.root / ".git").exists():
        found[here] = repo.root
    return found


def recorded_checkouts(repo: Repo) -> dict[str, Path]:
    """As `checkouts`, but where git last saw each worktree. It may have been moved or deleted since."""
    found = {}
    for record in repo.run("worktree", "list", "--porcelain", "-z").split(b"\0\0"):
        fields = dict(os.fsdecode(field).partition(" ")[::2] for field in record.split(b"\0"))
        if "branch" in fields:
            found[fields["branch"]] = Path(fields["worktree"])
    return found


def update(repo: Repo, updates: Sequence[RefUpdate], reason: str) -> None:
    """Move refs in one transaction, which fails if any is not where it is expected. Checkouts do not follow."""
    commands = "".join(map(_command, updates))
    try:
        repo.run("update-ref", "-m", f"rlrelease: {reason}", "-z", "--stdin", stdin=os.fsencode(commands))
    except GitError as error:
        raise ReleaseError(f"No ref was moved, because git refused: {error.detail}") from error


def _command(change: RefUpdate) -> str:
    """For `update-ref -z --stdin`. Its `update` checks nothing without an old value, so each case has its own verb."""
    if change.old and change.new:
        return f"update {change.name}\0{change.new}\0{change.old}\0"
    if change.new:
        return f"create {change.name}\0{change.new}\0"
    if change.old:
        return f"delete {change.name}\0{change.old}\0"
    return f"verify {change.name}\0\0"
