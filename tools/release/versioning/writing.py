"""Changing the checkout: every file, the index and the branch, or none of them.

No file system replaces several files at once, so a journal records each file's old and new contents first. A failure
is undone on the spot, and a kill by the next command that writes.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from ..errors import ReleaseError
from ..git import files, refs
from ..git.atomic_write import replace_file, temporary_path, write_temporary
from ..git.journal import Entry, recording
from ..git.objects import TreeEntry
from ..git.repo import Repo
from .bump import Bump, CheckoutPlan, Edit, write_commit

_JOURNAL = "rlrelease-bump"
_FORMAT = 1


@dataclass(frozen=True)
class _Journal:
    format: int
    edits: tuple[Edit, ...] = ()
    old_index: dict[str, TreeEntry] = field(default_factory=dict)
    new_index: dict[str, TreeEntry] = field(default_factory=dict)
    move: refs.RefUpdate | None = None


def apply(repo: Repo, plan: CheckoutPlan) -> Bump:
    journal = _Journal(_FORMAT, plan.edits)
    if plan.commit is not None:
        old = files.staged(repo, (edit.path for edit in plan.staged))
        new = {edit.path: replace(old[edit.path], sha=files.store_blob(repo, edit.new)) for edit in plan.staged}
        move = refs.RefUpdate(plan.ref, plan.commit.parent, write_commit(repo, plan.commit))
        journal = _Journal(_FORMAT, plan.edits, old, new, move)
    try:
        replace_file(files.private_path(repo, _JOURNAL), msgspec.msgpack.encode(journal))
        _write(repo, plan.edits)
        files.stage(repo, journal.new_index)
        if journal.move is not None:
            _commit(repo, journal.move, f"bump {plan.bump.version}")
    except (OSError, ReleaseError) as error:
        recover(repo)
        cause = f"Cannot write {_named(error)}: {error.strerror}" if isinstance(error, OSError) else str(error)
        raise ReleaseError(f"{cause.rstrip('.')}. No file was changed; correct that and bump again.") from error
    except BaseException:
        recover(repo)
        raise
    files.private_path(repo, _JOURNAL).unlink()
    return replace(plan.bump, commit=journal.move.new if journal.move else None)


def _commit(repo: Repo, move: refs.RefUpdate, action: str) -> None:
    # With a detached HEAD there is no branch for `undo` to move back.
    undoable = move.name != "HEAD"
    with recording(repo, Entry(action, move, move.old or "")) if undoable else contextlib.nullcontext():
        refs.update(repo, [move], action)


def was_interrupted(repo: Repo) -> bool:
    return files.private_path(repo, _JOURNAL).exists()


def recover(repo: Repo) -> bool:
    """Undo a bump that did not finish, and say whether there was one. A file edited since is left as it is."""
    file = files.private_path(repo, _JOURNAL)
    if not file.exists():
        return False
    journal = _load(file)
    move = journal.move
    finished = move is not None and repo.is_ancestor(move.new or "", repo.find(move.name) or move.old or "")
    if not finished:
        for edit in journal.edits:
            target = repo.root / edit.path
            if target.is_file() and target.read_bytes() == edit.new:
                replace_file(target, edit.old)
            with contextlib.suppress(OSError):
                temporary_path(target).unlink()
        now = files.staged(repo, journal.new_index)
        files.stage(
            repo, {path: old for path, old in journal.old_index.items() if now.get(path) == journal.new_index[path]}
        )
    file.unlink()
    return not finished


def _write(repo: Repo, edits: Sequence[Edit]) -> None:
    """Draft every file before replacing any, so that a full disk or a locked folder is met first."""
    for edit in edits:
        if (repo.root / edit.path).read_bytes() != edit.old:
            raise ReleaseError(f"{edit.path} changed while the bump was being planned")
        write_temporary(repo.root / edit.path, edit.new)
    for edit in edits:
        temporary_path(repo.root / edit.path).replace(repo.root / edit.path)


def _named(error: OSError) -> object:
    return error.filename2 or error.filename


def _load(file: Path) -> _Journal:
    try:
        journal = msgspec.msgpack.decode(file.read_bytes(), type=_Journal)
    except msgspec.DecodeError:
        journal = None
    if journal is None or journal.format != _FORMAT:
        raise ReleaseError(
            f"{file} records an unfinished bump in a format that this version cannot read. "
            "Upgrade rlrelease, or check `git diff` and delete the file."
        )
    return journal
