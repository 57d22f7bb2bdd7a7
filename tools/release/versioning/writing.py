"""Changing the checkout: every file, the index and the branch, or none of them.

No file system replaces several files at once, so a journal records each file's old and new contents first. A failure
is undone on the spot, and a kill by the next command that writes.
"""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from ..errors import ReleaseError
from ..git import diffs, files, index, refs
from ..git.atomic_write import replace_file, temporary_path, write_temporary
from ..git.index import Staged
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
    left_out: tuple[str, ...] = ()
    """The entries that a sparse checkout has no file for."""
    request: tuple[str, ...] = ()
    result: Bump | None = None
    """What the command was asked, and what it answers once the journal's work is done."""
    head: str | None = None


def apply(repo: Repo, plan: CheckoutPlan, request: Sequence[str]) -> Bump:
    """The journal stays until `conclude`, so that a command which is killed before its answer can be told from none."""
    journal = _journal_of(repo, plan, request)
    assert journal.result
    try:
        replace_file(
            _file(repo), msgspec.msgpack.encode(_packable(msgspec.to_builtins(journal, builtin_types=[bytes])))
        )
        _write(repo, journal.edits)
        _stage(repo, journal, journal.new_index)
        if journal.move is not None:
            _commit(repo, journal.move, f"bump {plan.bump.version}")
    except (OSError, ReleaseError) as error:
        if _is_committed(repo, journal):
            return journal.result
        recover(repo)
        cause = f"Cannot write {_named(error)}: {error.strerror}" if isinstance(error, OSError) else str(error)
        raise ReleaseError(f"{cause.rstrip('.')}. No file was changed; correct that and bump again.") from error
    except BaseException:
        if not _is_committed(repo, journal):
            recover(repo)
        raise
    return journal.result


def conclude(repo: Repo) -> None:
    _file(repo).unlink(missing_ok=True)


def was_interrupted(repo: Repo) -> bool:
    return _file(repo).exists()


def finished_earlier(repo: Repo, request: Sequence[str]) -> Bump | None:
    """The result of the same request, if that was stopped after its commit. `bump patch` again must not step twice."""
    if not was_interrupted(repo):
        return None
    journal = _load(_file(repo))
    return journal.result if journal.request == tuple(request) and _is_committed(repo, journal) else None


def recover(repo: Repo) -> bool:
    """Undo a bump that did not finish, and say whether there was one. A file edited since is left as it is."""
    if not was_interrupted(repo):
        return False
    journal = _load(_file(repo))
    finished = _is_committed(repo, journal)
    if not finished:
        accepted = _committed_by_hand(repo, journal)
        for edit in journal.edits:
            target = repo.root / edit.path
            if edit.path not in accepted and target.is_file() and target.read_bytes() == edit.new:
                replace_file(target, edit.old)
            with contextlib.suppress(OSError):
                temporary_path(target).unlink()
        now = index.entries(repo, journal.new_index)
        ours = [path for path, staged in now.items() if staged.entry == journal.new_index[path]]
        _stage(repo, journal, {path: journal.old_index[path] for path in ours if path not in accepted})
    conclude(repo)
    return not finished


def _journal_of(repo: Repo, plan: CheckoutPlan, request: Sequence[str]) -> _Journal:
    """A file that a sparse checkout leaves out is changed in the index alone."""
    left_out = index.left_out(repo)
    written = tuple(edit for edit in plan.edits if edit.path not in left_out)
    staged = {edit.path: edit for edit in plan.edits if edit.path in left_out}
    staged |= {edit.path: edit for edit in plan.staged}
    entries = index.entries(repo, staged)
    old = {path: each.entry for path, each in entries.items()}
    new = {path: replace(old[path], sha=files.store_blob(repo, edit.new)) for path, edit in staged.items()}
    move = None
    if plan.commit is not None:
        move = refs.RefUpdate(plan.ref, plan.commit.parent, write_commit(repo, plan.commit))
    skipped = tuple(path for path, each in entries.items() if each.skipped)
    result = replace(plan.bump, commit=move.new if move else None)
    return _Journal(_FORMAT, written, old, new, move, skipped, tuple(request), result, repo.find("HEAD"))


def _is_committed(repo: Repo, journal: _Journal) -> bool:
    move = journal.move
    if move is None or move.new is None or (tip := repo.find(move.name)) is None:
        return False
    return repo.find(move.new) is not None and repo.is_ancestor(move.new, tip)


def _committed_by_hand(repo: Repo, journal: _Journal) -> set[str]:
    """The paths that commits have changed since the bump. What they hold now is no longer the bump's doing."""
    head = repo.find("HEAD")
    if not (head and journal.head and repo.find(journal.head)):
        return set()
    return set(diffs.changed_entries(repo, journal.head, head))


def _stage(repo: Repo, journal: _Journal, entries: Mapping[str, TreeEntry]) -> None:
    index.stage(repo, {path: Staged(entry, path in journal.left_out) for path, entry in entries.items()})


def _commit(repo: Repo, move: refs.RefUpdate, action: str) -> None:
    worktree = str(repo.root) if move.name == "HEAD" else None
    with recording(repo, Entry(action, move, move.old or "", worktree)):
        refs.update(repo, [move], action)


def _file(repo: Repo) -> Path:
    return repo.git_dir / _JOURNAL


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


def _packable(value: object) -> object:
    """MessagePack's strings are UTF-8, which a branch's name or a file's line need not be."""
    match value:
        case dict():
            return {key: _packable(each) for key, each in value.items()}
        case list() | tuple():
            return [_packable(each) for each in value]
        case str() if re.search("[\ud800-\udfff]", value):
            return msgspec.msgpack.Ext(1, value.encode(errors="surrogatepass"))
    return value


def _load(file: Path) -> _Journal:
    try:
        data = msgspec.msgpack.decode(file.read_bytes(), ext_hook=lambda _, text: str(text, errors="surrogatepass"))
        journal = msgspec.convert(data, _Journal, builtin_types=[bytes])
    except msgspec.DecodeError:
        journal = None
    if journal is None or journal.format != _FORMAT:
        raise ReleaseError(
            f"{file} records an unfinished bump in a format that this version cannot read. "
            "Upgrade rlrelease, or check `git diff` and delete the file."
        )
    return journal
