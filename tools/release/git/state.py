"""The small records that the tool keeps under `.git`: versioned JSON, replaced whole or not at all."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from ..errors import ReleaseError
from .atomic_write import replace_file
from .repo import Repo

FORMAT = 1


class Record(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT


R = TypeVar("R", bound=Record)


def load(file: Path, kind: type[R]) -> R | None:
    try:
        data = json.loads(file.read_bytes())
        if (found := msgspec.convert(data, Record).format) != FORMAT:
            raise ReleaseError(f"{file} has format {found}, and this version reads format {FORMAT}. Upgrade rlrelease.")
        return msgspec.convert(data, kind, str_keys=True)
    except FileNotFoundError:
        return None
    except (msgspec.DecodeError, ValueError) as error:
        raise ReleaseError(f"{file} is damaged ({error}). Delete it, and run the command again.") from error


def save(file: Path, record: Record) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    # Unlike msgspec's own JSON, the standard library's can hold a file name that is not UTF-8.
    replace_file(file, json.dumps(msgspec.to_builtins(record), separators=(",", ":")).encode())


def repo_lock(repo: Repo, tell: Callable[[str], None]) -> AbstractContextManager[None]:
    """Commands that write take turns in a clone."""
    repo.state_dir.mkdir(exist_ok=True)
    return lock(repo.state_dir / "turn.lock", lambda: tell("Waiting for another rlrelease command in this clone."))


@contextmanager
def lock(file: Path, on_wait: Callable[[], None]) -> Iterator[None]:
    """The system frees it when a process dies, so it is never stale."""
    import filelock

    wanted = filelock.FileLock(file)
    try:
        held = wanted.acquire(blocking=False)
    except filelock.Timeout:
        on_wait()
        held = wanted.acquire()
    with held:
        yield
