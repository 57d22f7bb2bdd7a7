"""Finding the earlier commits that a conflicting pick rests on.

At the first conflict, the lines that the commit changes are traced back through the conflicted files to the
newest commit that the branch lacks and that wrote or touched them. That commit is added, and may conflict in its
turn. Once everything applies, each addition is tried without. Nothing is offered that was not replayed.
"""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

from ..git import diffs
from ..git.diffs import FileEdit, Hunk
from ..git.objects import Commit
from .target import Target, side_by_side

MOST_COMMITS = 40
"""The search gives up once it has added this many."""
MOST_SECONDS = 4.0
"""For all of one command's quick searches together."""
_USUAL_SECONDS = 0.7
_ALWAYS_TRIED, _ALWAYS_LOOKED_UP = 3, 8
"""Once a quick search has added this many commits, or looked up this many files and commits, it only goes on within
its usual time. Hardly any search that takes longer finds a plan."""
_PROGRESS_SECONDS = 2


@dataclass(frozen=True)
class _Conflict:
    commit: Commit
    tree: str
    """What it was applied to."""
    paths: tuple[str, ...]


class Search:
    """A quick search is for a person who waits, and has not asked for a plan. A thorough one reports its progress."""

    def __init__(self, target: Target, *, thorough: bool = False) -> None:
        self._target = target
        self._thorough = thorough
        self._histories: dict[tuple[str, str], Sequence[FileEdit]] = {}
        self._seconds_left = math.inf if thorough else MOST_SECONDS
        self._started = self._told = 0.0
        self._looked_up: set[str] = set()
        self.was_stopped = False
        """Whether the last search ran out of time before it found anything."""

    def complete(self, wanted: Sequence[Commit]) -> list[Commit] | None:
        """`wanted` with the commits that make it apply cleanly put in their places, or None if none were found."""
        self._started = self._told = time.monotonic()
        self._looked_up.clear()
        self.was_stopped = False
        sequence = self._grown(wanted)
        if sequence is not None:
            sequence = self._pruned(sequence, wanted)
        self._seconds_left -= self._elapsed
        return sequence

    def _grown(self, wanted: Sequence[Commit]) -> list[Commit] | None:
        sequence = list(wanted)
        tried = {commit.sha for commit in wanted}
        while conflict := self._first_conflict(sequence):
            added = len(tried) - len(wanted)
            if added >= MOST_COMMITS:
                return None
            if self._is_hopeless or (added >= _ALWAYS_TRIED and self._is_slow):
                self.was_stopped = True
                return None
            self._show(f"Tried {added} of at most {MOST_COMMITS} earlier commits")
            if need := self._newest_missing(conflict, tried):
                tried.add(need.sha)
                rank = self._target.rank
                later = next((i for i, commit in enumerate(sequence) if rank(commit) > rank(need)), len(sequence))
                sequence.insert(min(later, sequence.index(conflict.commit)), need)
            elif conflict.commit in wanted:
                self.was_stopped = self._is_hopeless
                return None
            else:
                sequence.remove(conflict.commit)  # It can never apply, and perhaps it was never needed.
        return sequence

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    @property
    def _is_late(self) -> bool:
        return self._elapsed > self._seconds_left

    @property
    def _is_slow(self) -> bool:
        return not self._thorough and self._elapsed > _USUAL_SECONDS

    @property
    def _is_hopeless(self) -> bool:
        return self._is_late or (len(self._looked_up) >= _ALWAYS_LOOKED_UP and self._is_slow)

    def _show(self, progress: str) -> None:
        if self._thorough and time.monotonic() - self._told > _PROGRESS_SECONDS:
            self._told = time.monotonic()
            self._target.tell(progress)

    def _first_conflict(self, sequence: Sequence[Commit]) -> _Conflict | None:
        tree = self._target.tip.tree
        for commit in sequence:
            merged = self._target.replay(commit, tree)
            if not merged.clean:
                return _Conflict(commit, tree, merged.conflicts)
            tree = merged.tree
        return None

    def _pruned(self, sequence: list[Commit], wanted: Sequence[Commit]) -> list[Commit]:
        """Drop additions until each that is left is needed, or time is up."""
        while True:
            self._show(f"Shortening a plan of {len(sequence) - len(wanted)} commits")
            spares = [commit for commit in reversed(sequence) if commit not in wanted]
            with closing(side_by_side(partial(self._without, sequence, wanted), spares)) as attempts:
                if (shorter := next(filter(None, attempts), None)) is None:
                    return sequence
            sequence = shorter

    def _without(self, sequence: Sequence[Commit], wanted: Sequence[Commit], spare: Commit) -> list[Commit] | None:
        """`sequence` without `spare` and the additions that rest on it, if what is wanted still applies."""
        shorter = [commit for commit in sequence if commit != spare]
        if self._is_late:
            return None
        while conflict := self._first_conflict(shorter):
            if conflict.commit in wanted or self._is_late:
                return None
            shorter.remove(conflict.commit)
        return shorter

    def _newest_missing(self, conflict: _Conflict, tried: set[str]) -> Commit | None:
        histories = [self._history(conflict.commit, path) for path in self._paths(conflict) if not self._is_hopeless]
        for earlier in (_touching_the_same_lines, _touching_the_file):
            firsts = [self._first_missing(earlier(history), tried) for history in histories]
            if found := [commit for commit in firsts if commit]:
                return max(found, key=self._target.rank)
        return None

    def _first_missing(self, edits: Iterator[FileEdit], tried: set[str]) -> Commit | None:
        in_time = takewhile(lambda _: not self._is_hopeless, edits)
        commits = (self._target.commit(edit.sha) for edit in in_time if edit.sha not in tried)
        with suppress(TimeoutError):
            for commit in commits:
                self._looked_up.add(commit.sha)
                if not self._target.has(commit, deadline=self._started + self._seconds_left):
                    return commit
        return None

    def _paths(self, conflict: _Conflict) -> set[str]:
        """The conflicted files as the commit names them, which after a rename is not as the branch does."""
        repo, commit = self._target.repo, conflict.commit
        changes = diffs.changed_files(repo, commit)
        names = {name: change.new or name for change in changes for name in (change.old, change.new) if name}
        paths = {names.get(path, path) for path in conflict.paths}
        if commit.parents and not names.keys() >= set(conflict.paths):
            moves = [c for c in diffs.changes_between(repo, commit.parents[0], conflict.tree) if c.old != c.new]
            folders = {path.rpartition("/")[0] for path in conflict.paths if path not in names}
            # A conflict over a new file in a folder that moved leads to the folder's other files.
            moved = [c for c in moves if c.new in conflict.paths] or [
                c for c in moves if c.new and c.new.rpartition("/")[0] in folders
            ]
            paths |= {change.old or change.new or "" for change in moved}
        return paths

    def _history(self, commit: Commit, path: str) -> Sequence[FileEdit]:
        """What `commit` did to `path`, then what each commit before it did, back to the branch point."""
        if (commit.sha, path) not in self._histories:
            self._looked_up.add(path)
            edits = diffs.file_history(self._target.repo, path, commit.sha, exclude=self._target.tip.sha)
            if not edits or edits[0].sha != commit.sha:
                edits.insert(0, FileEdit(commit.sha, ()))
            self._histories |= {(edit.sha, path): edits[index:] for index, edit in enumerate(edits)}
        return self._histories[commit.sha, path]


def _touching_the_file(history: Sequence[FileEdit]) -> Iterator[FileEdit]:
    return iter(history[1:])


def _touching_the_same_lines(history: Sequence[FileEdit]) -> Iterator[FileEdit]:
    """The earlier edits that wrote, or border on, the lines that the first edit replaces."""
    traced = [hunk.old for hunk in history[0].hunks]
    for edit in history[1:]:
        if any(_touch(hunk.new, lines) for hunk in edit.hunks for lines in traced):
            yield edit
        traced = [_before(edit.hunks, lines) for lines in traced]


def _touch(one: range, other: range) -> bool:
    return one.start <= other.stop and other.start <= one.stop


def _before(hunks: Sequence[Hunk], lines: range) -> range:
    """Where `lines` were before `hunks`, widened over any hunk that they touch."""
    start, stop = lines.start, lines.stop
    for hunk in hunks:
        if hunk.new.start > lines.stop:
            break
        shift = hunk.old.stop - hunk.new.stop
        stop = max(lines.stop + shift, hunk.old.stop)
        start = lines.start + shift if hunk.new.stop < lines.start else min(start, hunk.old.start)
    return range(start, stop)
