"""Remembering how a person resolved a conflict, and doing the same where it comes up again, as git rerere does."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..adapting.report import Adaptation
from ..git import diffs, objects, state
from ..git.merge import merge_lines
from ..git.objects import Commit
from ..git.repo import Repo
from .target import Target

MOST_REMEMBERED = 1000
_LABEL = re.compile(rb"^(<{7}|\|{7}|>{7}) [^\r\n]*", re.MULTILINE)


class _Resolutions(state.Record, frozen=True):
    copies: tuple[tuple[str, str], ...] = ()
    """Each commit that was resolved by hand, and its copy on a branch. The newest come last."""


@dataclass(frozen=True)
class Reused:
    contents: Mapping[str, bytes | None]
    adaptations: tuple[Adaptation, ...]


def remember(repo: Repo, copies: Mapping[str, str]) -> None:
    if copies:
        known = (*_load(repo), *copies.items())
        state.save(_file(repo), _Resolutions(known[-MOST_REMEMBERED:]))


def lend(repo: Repo, borrower: Repo) -> None:
    """Let a throwaway copy of the clone resolve what the clone itself would."""
    if known := _load(repo):
        state.save(_file(borrower), _Resolutions(known))


def reuse(target: Target, source: Commit, tree: str) -> Reused:
    """The files of `source` on `tree` that conflict as they did once before, resolved as they were then."""
    for resolved, copy in reversed(_load(target.repo)):
        # A copy that was undone is lost in time to `git gc`.
        if resolved != source.sha or not target.repo.find(copy):
            continue
        if contents := _repeated(target, source, tree, target.commit(copy)):
            return Reused(
                contents, tuple(described(target, source, tree, *file, "remembered") for file in contents.items())
            )
    return Reused({}, ())


def _repeated(target: Target, source: Commit, tree: str, copy: Commit) -> dict[str, bytes | None]:
    """What the person did to git's merge then, done to git's merge now. That includes edits outside the conflicts."""
    then = target.merge(source, target.commit(copy.parents[0]).tree)
    now = target.merge(source, tree)
    edited = {
        path for change in diffs.changes_between(target.repo, then.tree, copy.tree) for path in (change.old, change.new)
    }
    contents: dict[str, bytes | None] = {}
    for path in sorted(filter(None, edited | set(then.conflicts))):
        if path in then.conflicts and path not in now.conflicts:
            continue
        base, ours, theirs = objects.read_objects(
            target.repo, [f"{t}:{path}" for t in (then.tree, now.tree, copy.tree)]
        )
        sides = [[entry is None for entry in merged.stages.get(path, ())] for merged in (then, now)]
        if sides[0] == sides[1] and (found := _merged(target.repo, base, ours, theirs)):
            # A conflict without markers, as in a binary file, is the same only between the same contents.
            if _LABEL.search(base or b"") or then.stages.get(path) == now.stages.get(path):
                contents[path] = found[0]
        elif path not in then.conflicts:
            return {}
    return contents if contents.keys() & set(now.conflicts) else {}


def _merged(repo: Repo, base: bytes | None, ours: bytes | None, theirs: bytes | None) -> tuple[bytes | None] | None:
    base, ours = (content and _LABEL.sub(rb"\1 side", content) for content in (base, ours))
    if base == ours:
        return (theirs,)
    if base is None or ours is None or theirs is None:
        return None
    match merge_lines(repo, base=base, ours=ours, theirs=theirs):
        case [bytes(content)] if len(_LABEL.findall(content)) == len(_LABEL.findall(theirs)):
            return (content,)
    return None


def described(target: Target, source: Commit, tree: str, path: str, content: bytes | None, rule: str) -> Adaptation:
    """How a whole file, which becomes `content`, is changed here and on the trunk."""
    from ..adapting.edits import diff, patch, split_lines

    versions = objects.read_objects(target.repo, [f"{each}:{path}" for each in (source.parents[0], source.sha, tree)])
    base, fix, branch, result = (split_lines((each or b"").decode(errors="replace")) for each in (*versions, content))
    line = next((edit.new.start + 1 for edit in diff(branch, result)), 1)
    return Adaptation(path, line, rule, patch(base, fix), patch(branch, result))


def _load(repo: Repo) -> tuple[tuple[str, str], ...]:
    return (state.load(_file(repo), _Resolutions) or _Resolutions()).copies


def _file(repo: Repo) -> Path:
    return repo.state_dir / "resolutions.json"
