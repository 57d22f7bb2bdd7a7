"""Adapting a pick that conflicts: its files are read from git, handed to `adapting`, and stored as a tree."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from ..adapting.report import Adaptation, Declined
from ..git import diffs, files, objects
from ..git.objects import Commit, TreeEntry
from ..git.repo import Repo
from . import resolutions
from .outcomes import Attempt
from .target import Target
from .undefined import new_problems

_MOST_STEPS = 30
"""A fix is moved back across at most this many commits to a file."""
_REGULAR = ("100644", "100755")


def adaptations(target: Target, source: Commit, tree: str) -> Iterator[Attempt]:
    """Each way to adapt all of `source`, which conflicts on `tree`, best first. `Target.adapted` holds a choice."""
    return (attempt for attempt in attempts(target, source, tree) if not attempt.declined)


def attempts(target: Target, source: Commit, tree: str) -> Iterator[Attempt]:
    """The whole adaptations, best first. If there is none, then one attempt that says what it declined."""
    trees = set()
    for attempt in _from_newer_series(target, source, tree):
        trees.add(attempt.tree)
        yield attempt
    for attempt in _by_the_rules(target, source, tree):
        if attempt.tree not in trees and not (attempt.declined and trees):
            yield attempt


def _from_newer_series(target: Target, source: Commit, tree: str) -> Iterator[Attempt]:
    """The nearest newer branch is more like this one than the trunk is, and has done a part of the work."""
    newer = target.newer_copies.get(source.sha)
    if newer is None:
        return
    dropped = tuple(each for each in newer.adaptations if each.rule == "dropped")
    merged = target.merge(newer.commit, tree)
    found: Iterable[Attempt] = ()
    if not merged.clean:
        found = (attempt for attempt in _by_the_rules(target, newer.commit, tree) if not attempt.declined)
    elif merged.tree != tree and not any(new_problems(target.repo, tree, merged.tree)):
        found = [Attempt(merged.tree, (), ())]
    for attempt in found:
        # It is the original that a reviewer compares with.
        changes = diffs.changes_between(target.repo, target.merge(source, tree).tree, attempt.tree)
        paths = {change.new or change.old or "" for change in changes} | set(target.merge(source, tree).conflicts)
        carried = []
        for path in sorted(paths):
            content = objects.read_file(target.repo, attempt.tree, path)
            carried.append(resolutions.described(target, source, tree, path, content, "newer-series"))
        yield Attempt(attempt.tree, (*carried, *dropped, *attempt.adaptations), ())


def _by_the_rules(target: Target, source: Commit, tree: str) -> Iterator[Attempt]:
    from ..adapting import fixes
    from ..adapting.versions import Versions

    repo, merged = target.repo, target.merge(source, tree)
    if not merged.conflicts or not source.parents:
        yield Attempt(merged.tree, (), (Declined(".", "the conflict is not within a file"),))
        return
    remembered = resolutions.reuse(target, source, tree)
    start = _stored(repo, merged.tree, remembered.contents)
    surroundings = _Surroundings(target, source, tree, start)
    conflicted, unreadable = [], []
    for path in merged.conflicts:
        if path in remembered.contents:
            continue
        stages = merged.stages[path]
        if any(entry.mode not in _REGULAR for entry in stages if entry):
            unreadable.append(Declined(path, "it is a link or a submodule"))
        else:
            conflicted.append(Versions(path, *_texts(repo, stages)))
    cleanly = [path for path in surroundings.changed if path not in {*merged.conflicts, *remembered.contents}]
    for outcome in fixes.adapt(conflicted, cleanly, surroundings):
        adapted = _stored(repo, start, {path: _bytes(text) for path, text in outcome.texts.items()})
        declined = (*unreadable, *outcome.declined)
        declined = declined or _nothing_left(surroundings, adapted, outcome.adaptations)
        yield Attempt(adapted, (*remembered.adaptations, *outcome.adaptations), declined)
        if declined:
            return


def _nothing_left(fix: "_Surroundings", adapted: str, notes: Sequence[Adaptation]) -> tuple[Declined, ...]:
    """A commit with only the fix's tests and changelog entry would pass for the fix."""
    from ..adapting.versions import File

    changed = [change.new or change.old or "" for change in diffs.changes_between(fix.target.repo, fix.tree, adapted)]
    if not changed:
        lost = [each.path for each in notes if each.rule not in ("already", "imports")]
        return tuple(Declined(path, "nothing of the fix would be left") for path in lost[:1])
    if any(File(path, fix).is_shipped_code for path in changed):
        return ()
    lost = [each.path for each in notes if each.rule == "dropped" and File(each.path, fix).is_program]
    return tuple(Declined(path, "none of the fix's code would be left") for path in lost[:1])


def adapt(target: Target, source: Commit, tree: str) -> Attempt:
    """The best attempt. If it is whole, `target` replays `source` on `tree` that way from now on."""
    choice = target.adaptation_choices.get(source.sha, 0)
    *_, best = islice(attempts(target, source, tree), choice + 1)
    if not best.declined:
        target.adapted[source.sha, tree] = best
    return best


@dataclass(frozen=True)
class _Surroundings:
    """What `adapting` may ask about the rest of the repository."""

    target: Target
    source: Commit
    tree: str
    merged: str
    _files: dict[tuple[str, str], str | None] = field(default_factory=dict)

    @cached_property
    def changed(self) -> list[str]:
        return [change.new for change in diffs.changes_between(self.target.repo, self.tree, self.merged) if change.new]

    def on_branch(self, path: str) -> str | None:
        return self._read(self.tree, path)

    def after_merge(self, path: str) -> str | None:
        return self._read(self.merged, path)

    def on_trunk(self, path: str) -> str | None:
        return self._read(self.source.sha, path)

    def at_branch_point(self, path: str) -> str | None:
        return self._read(self._branch_point, path) if self._branch_point else None

    def in_between(self, path: str) -> list[str | None]:
        edits = diffs.file_history(self.target.repo, path, f"{self.source.sha}^", exclude=self.target.tip.sha)
        return [self._read(f"{edit.sha}^", path) for edit in edits] if len(edits) <= _MOST_STEPS else []

    def files_with(self, texts: Collection[str]) -> list[str]:
        return files.search(self.target.repo, self.tree, texts)

    @cached_property
    def _branch_point(self) -> str | None:
        return self.target.repo.merge_base(self.target.tip.sha, self.source.sha)

    def _read(self, revision: str, path: str) -> str | None:
        if (revision, path) not in self._files:
            self._files[revision, path] = _text(objects.read_file(self.target.repo, revision, path))
        return self._files[revision, path]


def _texts(repo: Repo, stages: tuple[TreeEntry | None, ...]) -> list[str | None]:
    contents = iter(objects.read_objects(repo, [entry.sha for entry in stages if entry]))
    return [_text(next(contents)) if entry else None for entry in stages]


def _stored(repo: Repo, tree: str, contents: Mapping[str, bytes | None]) -> str:
    return objects.edit_tree(repo, tree, contents) if contents else tree


def _text(content: bytes | None) -> str | None:
    """Whatever the file's encoding, `_bytes` gives back the same bytes."""
    return None if content is None else content.decode(errors="surrogateescape")


def _bytes(text: str | None) -> bytes | None:
    return None if text is None else text.encode(errors="surrogateescape")
