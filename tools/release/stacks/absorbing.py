"""`stack absorb`: amending each staged change into the commit that wrote the lines which it changes.

Only HEAD moves. The index and the files are never written, so whatever is not absorbed is still staged afterwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from ..errors import Refusal
from ..git import diffs, index, objects, operations
from ..git.batches import Batch
from ..git.head import Head
from ..git.merge import merge_trees
from ..git.objects import Commit
from ..git.repo import Repo
from . import line_history, offline, trailers
from .line_history import LineHistory
from .local import Entry
from .remote import StackRemote

_ORDINARY_MODES = ("100644", "100755")


@dataclass(frozen=True)
class Amended:
    pr: int | None
    title: str
    commit: str
    paths: tuple[str, ...]


@dataclass(frozen=True)
class Left:
    path: str
    line: int | None
    """In the staged file, from 1. None for a change of the whole file."""
    reason: str


@dataclass(frozen=True)
class Absorbed:
    previous: str
    tip: str
    changed: tuple[Amended, ...]
    """Bottom first."""
    left: tuple[Left, ...]
    """What stays staged."""
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Outcome:
    trees: Sequence[str]
    """The new tree of each commit."""
    paths: Sequence[Sequence[str]]
    """The files that were amended in each."""
    left: Sequence[Left] = ()


def plan(remote: StackRemote, head: Head, into: str | None, base: str | None) -> Absorbed:
    """The new commits are stored, but nothing points at them yet."""
    repo = remote.repo
    operations.require_none(repo)
    entries = offline.entries(remote, offline.own_commits(remote, head.sha, base))
    if not entries:
        raise Refusal("The stack has no commits to absorb into. Commit first.")
    commits, staged = [entry.commit for entry in entries], index.tree(repo)
    if staged == commits[-1].tree:
        raise Refusal("Nothing is staged. Run `git add` on the changes to absorb.")
    if into is None:
        outcome = _Sorter(repo, entries, staged).run()
    else:
        outcome = _all_into(repo, commits, offline.choose(remote, commits, into), staged)

    batch, parent = Batch(repo, commits), entries[0].parent
    changed, notes = [], []
    for entry, tree, paths in zip(entries, outcome.trees, outcome.paths, strict=True):
        if tree == parent.tree and not entry.is_empty:
            notes.append(f"{entry.commit.subject!r} no longer changes anything.")
        parent = batch.commit(tree, [parent.sha], entry.commit.raw_message, like=entry.commit)
        if paths:
            changed.append(Amended(trailers.number(parent, remote.forge), parent.subject, parent.sha, tuple(paths)))
    batch.store()
    return Absorbed(head.sha, parent.sha, tuple(changed), tuple(outcome.left), tuple(notes))


def _all_into(repo: Repo, commits: Sequence[Commit], chosen: Commit, staged: str) -> _Outcome:
    place, top = commits.index(chosen), commits[-1].tree
    merges = [merge_trees(repo, top, commit.tree, staged) for commit in commits[place:]]
    # Removing what a later commit added merges cleanly too, but would amend that commit and not the chosen one.
    carried_up = merge_trees(repo, chosen.tree, top, merges[0].tree)
    if not all(each.clean for each in (*merges, carried_up)) or carried_up.tree != staged:
        raise Refusal(
            f"The staged changes depend on commits above {chosen.sha:.9} ({chosen.subject}), so nothing was changed. "
            f"Make them there with `stack edit {chosen.sha:.9}`."
        )
    trees = [*(commit.tree for commit in commits[:place]), *(each.tree for each in merges)]
    paths = list(diffs.changed_entries(repo, chosen.tree, merges[0].tree))
    return _Outcome(trees, [paths if commit == chosen else [] for commit in commits])


class _Sorter:
    """Finds the commit for each staged hunk. Version 0 of a file is the root's, and version N the Nth commit's."""

    def __init__(self, repo: Repo, entries: Sequence[Entry], staged: str) -> None:
        self._repo, self._staged = repo, staged
        self._trees = [entries[0].parent.tree, *(entry.commit.tree for entry in entries)]
        self._old_names = [
            {change.new: change.old for change in diffs.changed_files(repo, entry.commit)} for entry in entries
        ]
        self._files: list[dict[str, bytes]] = [{} for _ in entries]
        self._paths: list[list[str]] = [[] for _ in entries]
        self._left: list[Left] = []

    def run(self) -> _Outcome:
        repo, top = self._repo, self._trees[-1]
        before = diffs.changed_entries(repo, self._staged, top)
        for path, entry in diffs.changed_entries(repo, top, self._staged).items():
            if (old := before[path]) is None or entry is None:
                self._left.append(Left(path, None, "the file is added, deleted or renamed"))
            elif old.mode not in _ORDINARY_MODES or entry.mode not in _ORDINARY_MODES:
                self._left.append(Left(path, None, "it is a link or a submodule"))
            else:
                if old.mode != entry.mode:
                    self._left.append(Left(path, None, "its mode has changed"))
                self._sort_hunks(path)
        trees = [
            objects.edit_tree(repo, tree, files) if files else tree
            for tree, files in zip(self._trees[1:], self._files, strict=True)
        ]
        return _Outcome(trees, self._paths, self._left)

    def _sort_hunks(self, path: str) -> None:
        names = self._names(path)
        specs = [
            name and f"{tree}:{name}" for tree, name in zip([*self._trees, self._staged], [*names, path], strict=True)
        ]
        found = iter(objects.read_objects(self._repo, [spec for spec in specs if spec]))
        *contents, staged = [(next(found) or b"") if spec else b"" for spec in specs]
        if staged != contents[-1] and any(b"\0" in content for content in (*contents, staged)):
            self._left.append(Left(path, None, "the file is binary"))
            return
        history = LineHistory(contents[0])
        for older, newer in pairwise(contents):
            history.add_version(newer, diffs.hunks_between(self._repo, older, newer))
        lines, amended = line_history.split(staged), set[int]()
        for hunk in line_history.smallest(diffs.hunks_between(self._repo, contents[-1], staged)):
            origins = history.origins(hunk.old)
            if len(origins) == 1:
                history.correct(hunk.old, lines[hunk.new.start : hunk.new.stop], *origins)
                amended |= origins
            else:
                reason = "several commits wrote the lines there" if origins else "no commit wrote the lines there"
                self._left.append(Left(path, hunk.new.start + 1, reason))
        for version, name in enumerate(names):
            if name and version in amended:
                self._paths[version - 1].append(name)
            if name and (content := history.content(version)) != contents[version]:
                self._files[version - 1][name] = content

    def _names(self, path: str) -> list[str | None]:
        """The file's name in each version, through renames. None before it was made."""
        names: list[str | None] = [path]
        for old_names in reversed(self._old_names):
            name = names[-1]
            names.append(name and old_names.get(name, name))
        return names[::-1]
