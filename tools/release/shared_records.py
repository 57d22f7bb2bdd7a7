"""A JSON record that jobs share through the remote, with no service and no lock."""

import random
import time
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import msgspec

from .errors import ReleaseError
from .git.refs import RefUpdate
from .git.remote_files import Contended, RemoteFile, is_lost_race
from .project import Project

T = TypeVar("T")
FORMAT = 1
_TRIES = 20


class _Versioned(msgspec.Struct):
    format: int


class SharedRecord(Generic[T]):
    """It is fetched once, and again after a write has failed. A write from a value that is out of date always does."""

    def __init__(self, project: Project, ref: str, path: str, kind: type[T], *, keep_history: bool = False) -> None:
        assert project.remote
        self._file = RemoteFile(project.repo, project.remote, ref, path)
        self._kind, self._keep_history = kind, keep_history
        self._value: T | None = None

    def read(self) -> T:
        if self._value is None:
            data, where = self._file.read(), f"{self._file.path} in {self._file.ref}"
            self._value = self._kind() if data is None else parse(data, self._kind, where)
        return self._value

    def forget(self) -> None:
        self._value = None

    def write(self, value: T, message: str, also: Sequence[RefUpdate] = ()) -> None:
        """Raises `Contended` if the record has changed since it was read."""
        data = msgspec.json.format(msgspec.json.encode(value)) + b"\n"
        self.forget()
        self._file.write(data, message, keep_history=self._keep_history, also=also)
        self._value = value

    def update(self, change: Callable[[T], T], message: str) -> T:
        def attempt() -> T:
            old = self.read()
            if (new := change(old)) != old:
                self.write(new, message)
            return new

        return until_uncontended(attempt)


def parse(data: bytes, kind: type[T], where: str) -> T:
    try:
        if (found := msgspec.json.decode(data, type=_Versioned).format) != FORMAT:
            raise ReleaseError(
                f"{where} has format {found}, and this version reads format {FORMAT}. Upgrade rlrelease."
            )
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise ReleaseError(f"{where} is damaged ({error}). Correct it, or delete that ref to start afresh.") from error


def is_contention(error: BaseException) -> bool:
    return isinstance(error, Contended) or is_lost_race(error) or is_lost_race(error.__cause__)


def until_uncontended(attempt: Callable[[], T]) -> T:
    """`attempt` must read afresh, and find whatever the job that beat it has done."""
    for number in range(_TRIES):
        try:
            return attempt()
        except ReleaseError as error:
            if not is_contention(error):
                raise
            time.sleep(random.uniform(0, 0.2 * number))
    return attempt()
