"""Reading and changing single entries of the index, those that a sparse checkout leaves out included."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from ..errors import ReleaseError
from .objects import TreeEntry, read_objects
from .repo import Repo


@dataclass(frozen=True)
class Staged:
    entry: TreeEntry
    skipped: bool = False
    """git's skip-worktree bit: the file is not expected in the checkout."""


def entries(repo: Repo, paths: Iterable[str]) -> dict[str, Staged]:
    """The entries for those of `paths` that the index has, conflicts aside."""
    wanted = set(paths)
    return {path: staged for path, staged in _listing(repo) if path in wanted} if wanted else {}


def tree(repo: Repo) -> str:
    """What a commit would hold now."""
    if repo.run("ls-files", "--unmerged"):
        raise ReleaseError("Some files have unresolved conflicts. Resolve them, and `git add` them.")
    return repo.text("write-tree")


def left_out(repo: Repo) -> dict[str, TreeEntry]:
    """The tracked files that a sparse checkout does not have."""
    if not repo.may_be_sparse:
        return {}
    skipped = {path: staged.entry for path, staged in _listing(repo) if staged.skipped}
    return {path: entry for path, entry in skipped.items() if not os.path.lexists(repo.root / path)}


def read_left_out(repo: Repo, path: str) -> bytes | None:
    entry = left_out(repo).get(path)
    return read_objects(repo, [entry.sha])[0] if entry else None


def stage(repo: Repo, changes: Mapping[str, Staged | None]) -> None:
    """Put these entries in the index, all or none. None removes one."""
    if not changes:
        return
    absent = TreeEntry("0", "0" * len(repo.empty_tree))
    # Removals come first, since a file may be giving way to a folder.
    rows = [(path, absent) for path, staged in changes.items() if staged is None]
    rows += [(path, staged.entry) for path, staged in changes.items() if staged]
    request = "".join(f"{entry.mode} {entry.sha}\t{path}\0" for path, entry in rows)
    repo.run("update-index", "-z", "--index-info", stdin=os.fsencode(request))
    if skipped := "".join(f"{path}\0" for path, staged in changes.items() if staged and staged.skipped):
        repo.run("update-index", "--skip-worktree", "-z", "--stdin", stdin=os.fsencode(skipped))
    repo.run("update-index", "-q", "--refresh", ok=(0, 1, 128))


def _listing(repo: Repo) -> Iterator[tuple[str, Staged]]:
    for row in os.fsdecode(repo.run("ls-files", "--stage", "-t", "-z")).split("\0")[:-1]:
        details, _, path = row.partition("\t")
        tag, mode, sha, stage = details.split()
        if stage == "0":
            yield path, Staged(TreeEntry(mode, sha), skipped=tag == "S")
