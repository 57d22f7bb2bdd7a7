"""The branch moves that `undo` can take back, oldest first."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from . import state
from .checkouts import move_branches
from .refs import RefUpdate
from .repo import Repo

_KEPT = 100


@dataclass(frozen=True)
class Entry:
    action: str
    move: RefUpdate
    base: str
    """The commits after this one, up to the move's end, were made by the action."""
    worktree: str | None = None
    """For a move of a detached HEAD, the worktree whose HEAD it was."""
    others: tuple["Entry", ...] = ()
    """The other branches that moved in the same step."""


class _Journal(state.Record, frozen=True):
    entries: tuple[Entry, ...] = ()


def entries(repo: Repo) -> Sequence[Entry]:
    return (state.load(_file(repo), _Journal) or _Journal()).entries


def drop_last(repo: Repo, count: int = 1) -> None:
    state.save(_file(repo), _Journal(tuple(entries(repo)[:-count])))


def note_push(repo: Repo, entry: Entry) -> None:
    """Record a step that moved only a remote's branch, so that `undo` does not take the one before for the last."""
    if entry.move.name not in (earlier.move.name for earlier in entries(repo)[-1:]):
        _append(repo, entry)


@contextmanager
def recording(repo: Repo, entry: Entry) -> Iterator[None]:
    """Record the move that the block makes. It is written first, so that a kill cannot leave a move unrecorded."""
    _append(repo, entry)
    try:
        yield
    except BaseException:
        if repo.find(entry.move.name) != entry.move.new:
            drop_last(repo)
        raise


def move(repo: Repo, change: RefUpdate, action: str, base: str) -> None:
    """Move a branch, as `checkouts.move_branch` does, so that it can be undone."""
    move_together(repo, [Entry(action, change, base)])


def move_together(repo: Repo, moves: Sequence[Entry]) -> None:
    """Move several branches as one step."""
    first, *others = moves
    with recording(repo, replace(first, others=tuple(others))):
        move_branches(repo, [entry.move for entry in moves], first.action)


def _append(repo: Repo, entry: Entry) -> None:
    state.save(_file(repo), _Journal((*entries(repo), entry)[-_KEPT:]))


def _file(repo: Repo) -> Path:
    return repo.state_dir / "journal.json"
