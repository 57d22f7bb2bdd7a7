"""Which files a checkout or a commit has, and which commits changed one."""

import os
from collections.abc import Iterable

from . import attributes
from .repo import Repo

_MAX_PATHSPEC_BYTES = 24_000


def in_checkout(repo: Repo) -> list[str]:
    """The paths that are tracked, or could be: those that git does not ignore."""
    return sorted(set(_records(repo.run("ls-files", "-z", "--cached", "--others", "--exclude-standard"))))


def blob_sizes(repo: Repo, commit: str) -> dict[str, int]:
    rows = (row.partition("\t") for row in _records(repo.run("ls-tree", "-r", "-l", "-z", "--full-tree", commit)))
    return {path: int(size) for details, _, path in rows if (size := details.split()[3]).isdigit()}


def commits_changing(repo: Repo, tip: str, path: str, limit: int) -> list[str]:
    """The newest commits behind `tip` that changed `path`, newest first."""
    return repo.text("rev-list", f"--max-count={limit}", tip, "--", path).split()


def edited_between(repo: Repo, old: str, new: str) -> set[str]:
    """The paths that both commits have, with different contents."""
    return set(_records(repo.run("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=M", old, new)))


def edited_in_checkout(repo: Repo, commit: str) -> set[str]:
    """The tracked paths that may differ between `commit` and the checkout."""
    return set(_records(repo.run("diff-index", "-z", "--name-only", "--no-renames", commit, "--")))


def containing(repo: Repo, commit: str, needles: Iterable[str], paths: Iterable[str]) -> set[str]:
    """Those of `paths` that hold any of `needles` in `commit`."""
    wanted = set(paths)
    if not wanted:
        return set()
    pathspecs = sorted(wanted) if sum(map(len, wanted)) < _MAX_PATHSPEC_BYTES else []
    searches = [f"-e{needle}" for needle in needles]
    rows = repo.run("grep", "--no-color", "-l", "-z", "-F", *searches, commit, "--", *pathspecs, ok=(0, 1))
    return wanted & {row.partition(":")[2] for row in _records(rows)}


def search(repo: Repo, tree: str, needles: Iterable[str]) -> list[str]:
    """The text files of `tree` that hold any of `needles`, each of which is part of one line."""
    patterns = "".join(f"{needle}\n" for needle in needles).encode(errors="surrogateescape")
    if not patterns:
        return []
    # The checkout's attributes could call any file binary.
    flags = ("--no-color", "-l", "-z", "-I", "-F", "-f", "-")
    rows = attributes.call_apart(repo, "grep", *flags, tree, "--", stdin=patterns, ok=(0, 1)).stdout
    return [row.partition(":")[2] for row in _records(rows)]


def tags_behind(repo: Repo, commit: str) -> set[str]:
    return set(repo.text("for-each-ref", f"--merged={commit}", "--format=%(refname:strip=2)", "refs/tags").split())


def is_bare(repo: Repo) -> bool:
    return repo.text("rev-parse", "--is-inside-work-tree") != "true"


def store_blob(repo: Repo, content: bytes) -> str:
    return repo.text("hash-object", "-w", "--stdin", stdin=content)


def _records(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]
