"""Three-way merges in the object store: what `git cherry-pick` would make of a commit, with no checkout."""

import os
import posixpath
import re
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice, takewhile
from pathlib import Path

from . import attributes
from .objects import Commit, TreeEntry, commit_hash, serialize, store_commit, store_commits
from .repo import GitError, Repo, call

MERGE_SETTINGS = (
    *("-c", "merge.directoryRenames=true", "-c", "merge.renames=true", "-c", "merge.renameLimit=7000"),
    *("-c", "merge.default=text", "-c", "merge.renormalize=false", "-c", "diff.algorithm=histogram"),
)
"""A new file follows its folder if that has moved. The rest are git's defaults, whatever the user has set."""
_MERGE_ATTRIBUTE = re.compile(rb"merge|binary|conflict-marker-size")
# git looks for a merge base newest commit first, so an old date would have it walk the whole history.
_NOBODY = b"rlrelease <rlrelease@example.invalid> 4102444800 +0000"
# Longer than any heading's underline.
_MARKERS = re.compile(rb"^(?:<{257} ours|\|{257} base|={257}|>{257} theirs)\r?\n", re.MULTILINE)


@dataclass(frozen=True)
class Conflict:
    ours: bytes
    base: bytes
    theirs: bytes


@dataclass(frozen=True)
class Merged:
    """Unless it is `clean`, `tree` holds conflict markers, and `conflicts` names their files."""

    tree: str
    clean: bool
    conflicts: tuple[str, ...]
    stages: Mapping[str, tuple[TreeEntry | None, ...]] = field(default_factory=dict, compare=False)
    """Each of those files in the base, in ours and in theirs, through any rename. None where a side lacks it."""


def replay(repo: Repo, commit: Commit, tree: str) -> Merged:
    """Apply to `tree` what `commit` changed in its first parent."""
    return merge(repo, base=commit.parents[0] if commit.parents else None, ours=tree, theirs=commit.sha)


def merge_trees(repo: Repo, base: str, ours: str, theirs: str) -> Merged:
    """Apply to the tree `ours` what changed from the tree `base` to the tree `theirs`."""
    if base == ours:
        return Merged(theirs, True, ())
    if theirs in (base, ours):
        return Merged(ours, True, ())
    older, newer = stand_ins(repo, base, theirs)
    return merge(repo, base=older, ours=ours, theirs=newer)


def stand_ins(repo: Repo, *trees: str) -> list[str]:
    """A line of throwaway commits with these trees, for the parts of git that take only commits."""
    hashes: list[str] = []
    contents = []
    for tree in trees:
        data = serialize(tree, hashes[-1:], _NOBODY, _NOBODY, b"their version\n")
        contents.append(data)
        hashes.append(commit_hash(data))
    store_commits(repo, contents)
    return hashes


def merge_lines(repo: Repo, *, base: bytes, ours: bytes, theirs: bytes) -> list[bytes | Conflict] | None:
    """Merge a file's contents, into the stretches that merged and the conflicts between them. None if it is binary."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for path, content in zip(paths, (ours, base, theirs), strict=True):
            path.write_bytes(content)
        flags = ("--stdout", "--diff3", "--marker-size=257", "-Lours", "-Lbase", "-Ltheirs")
        # The exit status is the number of conflicts, up to 127.
        done = call(repo.root, "merge-file", *flags, *map(str, paths), ok=tuple(range(256)))
    if done.returncode > 127:
        return None
    first, *rest = _MARKERS.split(done.stdout)
    merged: list[bytes | Conflict] = [first]
    for start in range(0, len(rest), 4):
        merged += [Conflict(*rest[start : start + 3]), rest[start + 3]]
    return merged


def merge(repo: Repo, *, base: str | None, ours: str, theirs: str) -> Merged:
    """Merge the tree `ours` with the commit `theirs`, taking its ancestor `base` as their common one.

    The attributes are those of `ours`, as for a `git cherry-pick` on that branch.
    """
    # git 2.39's merge-tree cannot be told the base, so it is shown a commit whose only parent is that base.
    stand_in = store_commit(repo, serialize(ours, [base] if base else [], _NOBODY, _NOBODY, b"stand-in\n"))
    merged, on_both_sides = _merge_tree(repo, stand_in, theirs, {})
    # Attributes bear only on a file that both sides have changed, and few are about merging.
    files = attributes.governing(repo, ours, on_both_sides)
    if any(map(_MERGE_ATTRIBUTE.search, files.values())):
        files |= attributes.files_in(repo, ours, _driver_scripts(repo))
        merged, _ = _merge_tree(repo, stand_in, theirs, files)
    return merged


def _merge_tree(repo: Repo, ours: str, theirs: str, files: Mapping[str, bytes]) -> tuple[Merged, list[str]]:
    """The merge of two commits with `files` checked out, and the paths whose contents had to be merged."""
    flags = ("--write-tree", "--messages", "--allow-unrelated-histories", "-z")
    done = attributes.call_apart(repo, *MERGE_SETTINGS, "merge-tree", *flags, ours, theirs, files=files, ok=(0, 1))
    if not done.stdout:
        repo.require_recent_git()
        raise GitError("merge-tree", done.stderr)
    fields = iter(os.fsdecode(done.stdout).split("\0"))
    tree, *rows = takewhile(bool, fields)
    stages = _stages(rows)
    return Merged(tree, done.returncode == 0, tuple(stages), stages), list(_mentioned_paths(fields))


def _stages(rows: list[str]) -> dict[str, tuple[TreeEntry | None, ...]]:
    found: dict[str, dict[str, TreeEntry]] = {}
    for row in rows:
        details, _, path = row.partition("\t")
        mode, sha, stage = details.split()
        found.setdefault(path, {})[stage] = TreeEntry(mode, sha)
    return {path: tuple(map(entries.get, "123")) for path, entries in found.items()}


def _mentioned_paths(fields: Iterator[str]) -> Iterator[str]:
    """Each of merge-tree's messages is a number, so many paths, its kind and its text."""
    while (count := next(fields, "")).isdigit():
        *paths, _kind, _text = islice(fields, int(count) + 2)
        yield from paths


def _driver_scripts(repo: Repo) -> list[str]:
    """What may be a file of the project's in the command of a merge driver that the user has set up."""
    commands = repo.text("config", "--get-regexp", r"^merge\..*\.driver$", ok=(0, 1))
    words = re.findall(r"[\w./-]+", commands)
    return [posixpath.normpath(word) for word in words if "/" in word or Path(word).suffix]
