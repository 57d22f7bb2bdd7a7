"""Moving a branch together with the worktree that has it checked out: wholly, or not at all.

git writes a checkout one file at a time, so a signal or a failed write leaves it half done. The files that will change
are therefore copied aside first, with a record of the move. Putting them back needs no filter, download or disk space.
A failure is undone on the spot, and a kill by the next command that writes.
"""

import filecmp
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Literal

from ..errors import ReleaseError
from . import diffs, index, keeping, notices, objects, operations, refs, state
from .index import Staged
from .objects import TreeEntry
from .refs import RefUpdate
from .repo import GitError, Repo, call

_SUBMODULE = "160000"
_LOCKING_SECONDS = 10
"""How soon after the record is written git takes the index's lock, at the most."""


class _Switch(state.Record, frozen=True):
    folder: str
    old: str
    new: str
    staged: dict[str, Staged]
    """What the index held of the paths that change."""
    copied: tuple[str, ...]
    """Those of them that had a file."""


def move_branch(repo: Repo, change: RefUpdate, reason: str) -> None:
    """Move a branch. A worktree that has it checked out follows as in a fast-forward, and keeps its local edits."""
    move_branches(repo, [change], reason)


def move_branches(repo: Repo, changes: Sequence[RefUpdate], reason: str) -> None:
    """All or none, in one transaction. If several are checked out, those move in turn, and back after a failure."""
    recover(repo)
    _move_with_followers(repo, changes, reason)
    _warn_of_lost_worktrees(repo, changes)


def _move_with_followers(repo: Repo, changes: Sequence[RefUpdate], reason: str) -> None:
    followed = [(change, checkout) for change in changes if (checkout := _follower(repo, change))]
    if not followed:
        refs.update(repo, changes, reason)
        return
    first, checkout = followed[0]
    assert first.old
    assert first.new
    if len(followed) == 1:
        switch(checkout, first.old, first.new, lambda: refs.update(repo, changes, reason))
        return
    for change, _ in followed:
        require_movable(repo, change)
    move_branch(repo, first, reason)
    try:
        _move_with_followers(repo, [change for change in changes if change != first], reason)
    except BaseException:
        move_branch(repo, RefUpdate(first.name, first.new, first.old), reason)
        raise


def require_movable(repo: Repo, change: RefUpdate) -> None:
    """Refuse now what `move_branch` would refuse, before something is done that cannot be taken back."""
    if checkout := _follower(repo, change):
        assert change.old
        assert change.new
        _require_nothing_in_the_way(
            checkout, change.old, change.new, diffs.changed_entries(repo, change.old, change.new)
        )


def switch(checkout: Repo, old: str, new: str, move_head: Callable[[], None]) -> None:
    """Take the files and the index from the commit `old` to `new`, and then call `move_head`."""
    changes = diffs.changed_entries(checkout, old, new)
    if not changes:
        move_head()
        return
    _require_nothing_in_the_way(checkout, old, new, changes)
    present = tuple(path for path in changes if _has_file(checkout.root, path))
    record = _Switch(str(checkout.root), old, new, index.entries(checkout, changes), present)
    try:
        _copy_aside(checkout, present)
        state.save(_record_file(checkout), record)
        try:
            call(checkout.root, "read-tree", "-m", "-u", old, new, supervised=True)
        except GitError as error:
            raise _cannot_follow(checkout, _cause(error), "Correct that") from error
        move_head()
    except BaseException as error:
        if _record_file(checkout).exists() and checkout.find("HEAD") != new:
            # Where git itself failed, the disk may be full, and what was cut short is its own write.
            _roll_back(checkout, record, keep_partial=not isinstance(error, ReleaseError))
        _forget(checkout)
        raise
    _forget(checkout)


def recover(repo: Repo) -> Path | None:
    """Undo a switch that was killed, and return its worktree. A file that was edited since is left as it is."""
    if (record := state.load(_record_file(repo), _Switch)) is None:
        return None
    folder, restored = Path(record.folder), None
    if (folder / ".git").exists():
        checkout = Repo.open(folder)
        # Wherever else HEAD is, the switch was finished, or the user has gone on from it.
        if checkout.common_dir == repo.common_dir and checkout.find("HEAD") in (record.old, None):
            _roll_back(checkout, record, keep_partial=True)
            restored = folder
    _forget(repo)
    return restored


def _follower(repo: Repo, change: RefUpdate) -> Repo | None:
    """The worktree whose files have to move with the branch."""
    operations.require_not_rebasing(repo, change.name)
    folder = refs.checkouts(repo).get(change.name)
    if folder is None or change.old is None or change.new is None:
        return None
    if folder == repo.root:
        return repo
    checkout = Repo.open(folder)
    if checkout.common_dir != repo.common_dir or refs.current_branch(checkout) != change.name:
        raise ReleaseError(
            f"git has {change.name.removeprefix('refs/heads/')} checked out in {folder}, which now holds something "
            "else. If you moved that worktree, run `git worktree repair` in it. If it is not this clone's, "
            f"delete its record in {repo.common_dir / 'worktrees'}."
        )
    return checkout


def _warn_of_lost_worktrees(repo: Repo, changes: Sequence[RefUpdate]) -> None:
    """From outside, a worktree that was moved with `mv` looks the same as one that was deleted."""
    recorded = refs.recorded_checkouts(repo)
    for change in changes:
        folder = recorded.get(change.name)
        if change.old and change.new and folder and not folder.is_dir() and change.name not in refs.checkouts(repo):
            notices.warn(
                f"{change.name.removeprefix('refs/heads/')} was checked out in {folder}, which is gone. "
                "If you moved that worktree, its files have not followed. Before you commit there, run "
                f"`git worktree repair && git status && git read-tree -m -u {change.old:.9} {change.new:.9}` in it."
            )


def _require_nothing_in_the_way(checkout: Repo, old: str, new: str, changes: Mapping[str, TreeEntry | None]) -> None:
    try:
        checkout.run("update-index", "-q", "--refresh", ok=(0, 1, 128))
        checkout.run("read-tree", "--dry-run", "-m", "-u", old, new)
    except GitError as error:
        cause = _cause(error)
        remedy = "If no git is running, delete the lock" if "index.lock" in cause else "Commit or stash your work there"
        raise _cannot_follow(checkout, cause, remedy) from error
    # git has looked for untracked files, but takes an ignored one to be of no value.
    there = {found for path, entry in changes.items() if entry for found in _occupants(checkout.root, path, entry)}
    for path in sorted(there - index.entries(checkout, there).keys()):
        if not any(_is_respelling(checkout.root, path, other) for other in changes if changes[other] is None):
            raise _cannot_follow(checkout, f"the ignored file {path} would be overwritten", "Move that file away")


def _is_respelling(root: Path, path: str, other: str) -> bool:
    """Whether two paths are one file, on a file system that ignores case."""
    return path.lower() == other.lower() and (root / other).exists() and (root / path).samefile(root / other)


def _occupants(root: Path, path: str, entry: TreeEntry) -> Iterator[str]:
    """The files that have to go for `entry` to be written at `path`."""
    if parent := _file_above(root, path):
        yield parent
    elif _is_file(root / path):
        yield path
    elif entry.mode != _SUBMODULE:
        yield from (file.relative_to(root).as_posix() for file in (root / path).rglob("*") if _is_file(file))


def _copy_aside(checkout: Repo, paths: Iterable[str]) -> None:
    shutil.rmtree(_copies(checkout), ignore_errors=True)
    for path in paths:
        copy = _copies(checkout) / path
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(checkout.root / path, copy, follow_symlinks=False)


def _roll_back(checkout: Repo, record: _Switch, *, keep_partial: bool) -> None:
    """Each step can be repeated, so this may itself be interrupted.

    A write that was cut short looks the same as an edit that removed the end of a file, hence `keep_partial`.
    """
    root, copies = checkout.root, _copies(checkout)
    changes = diffs.changed_entries(checkout, record.old, record.new)
    _remove_stale_lock(checkout)
    restored = {path for path in record.copied if not _is_file(copies / path)}
    written = {
        path: _how_much_is_written(checkout, record.new, path, entry)
        for path, entry in changes.items()
        if entry and path not in restored
    }
    if keep_partial:
        keeping.set_aside(checkout, root, [path for path in written if written[path] == "start"])
    for path in written:
        if written[path]:
            (root / path).unlink(missing_ok=True)
    for path in changes.keys() - record.copied:
        if not _file_above(root, path):
            _remove_empty_folders(root, PurePosixPath(path).parent)
    for path in set(record.copied) - restored:
        _put_back(root, path, copies / path)
    now = index.entries(checkout, changes)
    switched = [path for path, entry in changes.items() if (now[path].entry if path in now else None) == entry]
    index.stage(checkout, {path: record.staged.get(path) for path in switched})


def _how_much_is_written(checkout: Repo, commit: str, path: str, entry: TreeEntry) -> Literal["all", "start"] | None:
    """How much of `entry` the file holds. None if it holds anything else."""
    file, copy = checkout.root / path, _copies(checkout) / path
    if entry.mode == _SUBMODULE or not _has_file(checkout.root, path):
        return None
    stored = objects.read_objects(checkout, [entry.sha])[0] or b""
    if file.is_symlink():
        return "all" if bytes(file.readlink()) == stored else None
    if _is_untouched(file, copy):
        return None
    content = file.read_bytes()
    if content == stored:
        return "all"
    if stored.startswith(content):
        return "start"
    filtered = checkout.run("cat-file", "--filters", f"{commit}:{path}", ok=(0, 128))
    if content == filtered:
        return "all"
    return "start" if filtered.startswith(content) else None


def _is_untouched(file: Path, copy: Path) -> bool:
    if copy.is_symlink() or not copy.is_file():
        return False
    return file.stat().st_mode == copy.stat().st_mode and filecmp.cmp(file, copy, shallow=False)


def _put_back(root: Path, path: str, copy: Path) -> None:
    """Unless something is there, which is either the file itself or the user's."""
    if not _file_above(root, path) and not os.path.lexists(root / path):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(copy, root / path)


def _remove_empty_folders(root: Path, folder: PurePosixPath) -> None:
    with suppress(OSError):
        for each in [folder, *folder.parents][:-1]:
            (root / each).rmdir()


def _remove_stale_lock(checkout: Repo) -> None:
    """git locks the index as it starts, and fills the lock as it ends. If it is killed, that stays, empty."""
    lock = checkout.git_dir / "index.lock"
    with suppress(FileNotFoundError):
        age = lock.stat().st_mtime - _record_file(checkout).stat().st_mtime
        if lock.stat().st_size == 0 and 0 <= age < _LOCKING_SECONDS:
            lock.unlink()


def _forget(repo: Repo) -> None:
    _record_file(repo).unlink(missing_ok=True)
    shutil.rmtree(_copies(repo), ignore_errors=True)


def _is_file(path: Path) -> bool:
    """To git, a link is a file, even if it leads to a folder."""
    return path.is_symlink() or path.is_file()


def _file_above(root: Path, path: str) -> str | None:
    """The file that stands where `path` needs a folder."""
    parents = reversed(PurePosixPath(path).parents[:-1])
    return next((str(parent) for parent in parents if _is_file(root / parent)), None)


def _has_file(root: Path, path: str) -> bool:
    return _is_file(root / path) and not _file_above(root, path)


def _cause(error: GitError) -> str:
    return error.detail.partition("\n\n")[0] or "git was stopped"


def _cannot_follow(checkout: Repo, cause: str, remedy: str) -> ReleaseError:
    return ReleaseError(
        f"The checkout in {checkout.root} cannot follow ({cause}). "
        f"It is as it was. {remedy}, and run the command again."
    )


def _record_file(repo: Repo) -> Path:
    return repo.state_dir / "checkout.json"


def _copies(repo: Repo) -> Path:
    return repo.state_dir / "checkout"
