"""What commits changed, each against its first parent."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..text import decode
from .attributes import call_apart
from .objects import Commit, TreeEntry, read_commits
from .repo import Repo

_PLAIN = ("-r", "--root", "--no-ext-diff", "--no-textconv")
_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_ENOUGH_FILES = 4

Line = tuple[bytes, bytes]
"""A file, as a patch's header names it, and the text of one line in it."""


@dataclass(frozen=True)
class FileChange:
    """A path is None on the side where the file does not exist."""

    old: str | None
    new: str | None


@dataclass(frozen=True)
class Hunk:
    """Lines `old` became lines `new`. Lines count from 0, and an empty range is a place between two lines."""

    old: range
    new: range


@dataclass(frozen=True)
class FileEdit:
    """One commit's change to one file. With no hunks it is a change of the whole file: binary, mode or name."""

    sha: str
    hunks: tuple[Hunk, ...]


def patch_ids(repo: Repo, commits: Sequence[Commit]) -> dict[str, str]:
    """For each commit that changes something, a hash of its patch that ignores line numbers."""
    return _patch_ids(repo, [(commit.sha, *commit.parents[:1]) for commit in commits])


def undoing_patch_id(repo: Repo, commit: Commit) -> str | None:
    """The patch id that an exact revert of `commit` would have."""
    return _patch_ids(repo, [(commit.parents[0], commit.sha)]).get(commit.parents[0]) if commit.parents else None


def _patch_ids(repo: Repo, pairs: Sequence[tuple[str, ...]]) -> dict[str, str]:
    if not pairs:
        return {}
    request = "".join(" ".join(pair) + "\n" for pair in pairs).encode()
    patches = _diff(repo, "diff-tree", "--stdin", "-p", "--full-index", *_PLAIN, stdin=request)
    # --verbatim, because in Python and YAML a change of indentation is a change.
    rows = repo.text("patch-id", "--verbatim", stdin=patches).split()
    return dict(zip(rows[1::2], rows[::2], strict=True))


def with_same_files(repo: Repo, commit: Commit, others: Sequence[Commit]) -> list[Commit]:
    """Those of `others` that could have the patch of `commit`, or its opposite, going by the files that they change."""
    names = repo.run("diff-tree", "--no-commit-id", "--name-only", "-z", *_PLAIN, *commit.parents[:1], commit.sha)
    paths = os.fsdecode(names).split("\0")[:-1][:_ENOUGH_FILES]
    if not paths:
        return []
    request = "".join(" ".join((other.sha, *other.parents[:1])) + "\n" for other in others).encode()
    output = repo.run("diff-tree", "--stdin", "--name-only", "-z", *_PLAIN, "--", *paths, stdin=request)
    changed: Counter[str] = Counter()
    sha = ""
    for field in os.fsdecode(output).split("\0"):
        if field in paths:
            changed[sha] += 1
        else:
            sha = field
    return [other for other in others if changed[other.sha] == len(paths)]


def changed_lines(repo: Repo, commit: Commit) -> tuple[Counter[Line], Counter[Line]]:
    """The lines that `commit` adds and those that it removes, without blank ones. A binary file is one line."""
    patch = _diff(repo, "diff-tree", "-p", "-U0", "--full-index", *_PLAIN, *commit.parents[:1], commit.sha)
    added: Counter[Line] = Counter()
    removed: Counter[Line] = Counter()
    for section in (b"\n" + patch).split(b"\ndiff --git ")[1:]:
        header, _, hunks = section.partition(b"\n@@")
        file = header.partition(b"\n")[0]
        if not hunks:
            added[file, header] += 1
        for line in hunks.split(b"\n"):
            if line.startswith((b"+", b"-")) and line[1:].strip():
                side = added if line.startswith(b"+") else removed
                side[file, line[1:]] += 1
    return added, removed


def empty_commits(repo: Repo, commits: Sequence[Commit]) -> set[Commit]:
    """Those that have their first parent's tree."""
    children = [commit for commit in commits if commit.parents]
    parents = read_commits(repo, [commit.parents[0] for commit in children])
    return {commit for commit, parent in zip(children, parents, strict=True) if commit.tree == parent.tree}


def changed_files(repo: Repo, commit: Commit) -> list[FileChange]:
    return changes_between(repo, *commit.parents[:1], commit.sha)


def changes_between(repo: Repo, *revisions: str) -> list[FileChange]:
    """The files that differ between two commits or trees, or in one root commit. Renames are followed."""
    output = _diff(repo, "diff-tree", "--no-commit-id", "--name-status", "-M", "-z", *_PLAIN, *revisions)
    fields = iter(os.fsdecode(output).split("\0")[:-1])
    changes = []
    for status in fields:
        path = next(fields)
        new = next(fields) if status[0] == "R" else path
        changes.append(FileChange(None if status == "A" else path, None if status == "D" else new))
    return changes


def changed_entries(repo: Repo, old: str, new: str) -> dict[str, TreeEntry | None]:
    """For each path that differs between two commits or trees, what `new` has there."""
    output = repo.run("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new)
    fields = os.fsdecode(output).split("\0")[:-1]
    entries: dict[str, TreeEntry | None] = {}
    for details, path in zip(fields[::2], fields[1::2], strict=True):
        _, mode, _, sha, status = details.split()
        entries[path] = None if status == "D" else TreeEntry(mode, sha)
    return entries


def added_lines(repo: Repo, old: str, new: str, *, containing: str = "") -> dict[str, list[str]]:
    """By path, the lines that a text file gains between two commits or trees. `containing` leaves out other files."""
    search = [f"-G{re.sub(r'[^0-9A-Za-z]', '.', containing)}"] if containing else []
    flags = ("--no-renames", "--diff-filter=AM", *search, *_PLAIN)
    names, _, patches = _diff(repo, "diff-tree", "-z", "--raw", "-p", "-U0", *flags, old, new).partition(b"\0\0")
    paths = os.fsdecode(names).split("\0")[1::2]
    added = {}
    for path, patch in zip(paths, (b"\n" + patches).split(b"\ndiff --git ")[1:], strict=True):
        hunks = patch.partition(b"\n@@")[2]
        added[path] = [decode(line[1:]) for line in hunks.split(b"\n") if line.startswith(b"+")]
    return added


def file_history(repo: Repo, path: str, tip: str, *, exclude: str) -> list[FileEdit]:
    """The edits to `path` along `tip`'s first parents that `exclude` lacks, newest first, through renames."""
    walk = ("--first-parent", "--diff-merges=first-parent", "--follow", "--no-show-signature", "--format=%x00%H")
    diff = ("-p", "-U0", "--inter-hunk-context=0", "--no-color", *_PLAIN)
    output = b"\n" + _diff(repo, "log", *walk, *diff, tip, f"^{exclude}", "--", path)
    return [
        FileEdit(record.split(maxsplit=1)[0].decode(), tuple(_hunk(*numbers) for numbers in _HUNK.findall(record)))
        for record in output.split(b"\n\0")[1:]
    ]


def hunks_between(repo: Repo, old: bytes, new: bytes) -> list[Hunk]:
    """The changes between two contents, in order, with no context."""
    if old == new:
        return []
    blobs = [repo.text("hash-object", "-w", "--stdin", stdin=content) for content in (old, new)]
    flags = ("-U0", "--inter-hunk-context=0", "--histogram", "--text", "--no-color", "--no-ext-diff", "--no-textconv")
    return [_hunk(*numbers) for numbers in _HUNK.findall(_diff(repo, "diff", *flags, *blobs))]


def _diff(repo: Repo, *args: str, stdin: bytes = b"") -> bytes:
    """With no attributes, since a `-diff` in the checkout would hide a file's lines in every commit."""
    return call_apart(repo, *args, stdin=stdin).stdout


def touching(repo: Repo, paths: Sequence[str], tip: str, exclude: str) -> list[str]:
    """The commits along `tip`'s first parents that `exclude` lacks and that change any of `paths`, newest first."""
    request = os.fsencode("\n".join([tip, f"^{exclude}", "--", *(path for path in paths if "\n" not in path)]) + "\n")
    return repo.text("rev-list", "--first-parent", "--stdin", stdin=request).split() if paths else []


def mentioning(repo: Repo, text: str, tip: str, exclude: str) -> list[str]:
    """Of the same commits, those that change how often a file holds `text`, oldest first."""
    walk = ("--first-parent", "--diff-merges=first-parent", "--reverse", "--no-show-signature", "--format=%H")
    return repo.text("log", *walk, "--no-patch", "--no-textconv", f"-S{text}", tip, f"^{exclude}", "--").split()


def _hunk(old_start: bytes, old_count: bytes, new_start: bytes, new_count: bytes) -> Hunk:
    def lines(start: int, count: int) -> range:
        return range(start - 1, start - 1 + count) if count else range(start, start)

    return Hunk(lines(int(old_start), int(old_count or 1)), lines(int(new_start), int(new_count or 1)))
