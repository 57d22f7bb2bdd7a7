"""Three-way merges in the object store: what `git cherry-pick` would make of a commit, with no checkout."""

import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .objects import Commit, serialize, store_commit
from .repo import GitError, Repo, call

# git looks for a merge base newest commit first, so an old date would have it walk the whole history.
_NOBODY = b"rlrelease <rlrelease@example.invalid> 4102444800 +0000"
_MARKER_SIZE = 257  # Longer than any heading's underline.
_BOTH_ADDED = re.compile(
    rb"^<{257} ours\r?\n((?:(?!\|{257}).*\n)*)\|{257} base\r?\n={257}\r?\n((?:.*\n)*?)>{257} theirs\r?\n", re.MULTILINE
)


@dataclass(frozen=True)
class Merged:
    """Unless it is `clean`, `tree` holds conflict markers, and `conflicts` names their files."""

    tree: str
    clean: bool
    conflicts: tuple[str, ...]


def replay(repo: Repo, commit: Commit, tree: str) -> Merged:
    """Apply to `tree` what `commit` changed in its first parent."""
    return merge(repo, base=commit.parents[0] if commit.parents else None, ours=tree, theirs=commit.sha)


def merge_trees(repo: Repo, *, base: str, ours: str, theirs: str) -> Merged:
    """Apply to the tree `ours` what changed from the tree `base` to the tree `theirs`."""
    root = store_commit(repo, serialize(base, [], _NOBODY, _NOBODY, b"stand-in\n"))
    change = store_commit(repo, serialize(theirs, [root], _NOBODY, _NOBODY, b"stand-in\n"))
    return merge(repo, base=root, ours=ours, theirs=change)


def merge_additions(repo: Repo, *, base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Merge a file's contents. Where both sides only add lines, ours come first. None after any other conflict."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for path, content in zip(paths, (ours, base, theirs), strict=True):
            path.write_bytes(content)
        flags = ("--stdout", "--diff3", f"--marker-size={_MARKER_SIZE}", "-Lours", "-Lbase", "-Ltheirs")
        # The exit status is the number of conflicts, or 255 for a binary file.
        done = call(repo.root, "merge-file", *flags, *map(str, paths), ok=tuple(range(256)))
    merged = _BOTH_ADDED.sub(rb"\1\2", done.stdout)
    if done.returncode > 127 or b"<" * _MARKER_SIZE + b" ours" in merged:
        return None
    return merged


def merge(repo: Repo, *, base: str | None, ours: str, theirs: str) -> Merged:
    """Merge the tree `ours` with the commit `theirs`, taking its ancestor `base` as their common one."""
    # git 2.39's merge-tree cannot be told the base, so it is shown a commit whose only parent is that base.
    stand_in = store_commit(repo, serialize(ours, [base] if base else [], _NOBODY, _NOBODY, b"stand-in\n"))
    flags = ("--write-tree", "--name-only", "--no-messages", "--allow-unrelated-histories", "-z")
    done = call(repo.root, "merge-tree", *flags, stand_in, theirs, ok=(0, 1))
    if not done.stdout:
        repo.require_recent_git()
        raise GitError("merge-tree", done.stderr)
    tree, *paths = os.fsdecode(done.stdout).rstrip("\0").split("\0")
    return Merged(tree, done.returncode == 0, tuple(paths))
