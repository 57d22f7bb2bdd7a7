"""Files, folders and archives, told apart by content. Whatever cannot be read raises `ReleaseError`."""

import gzip
import io
import lzma
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import IO

from ...errors import ReleaseError
from . import junit
from .findings import Findings
from .logs import excerpt, read_log
from .merging import merge
from .rules import Rule, Rulebook
from .streams import HEAD, PIECE, pieces

MAX_BYTES = 1 << 30
MAX_MEMBERS = 50_000
MAX_NESTING = 4

_XML = re.compile(r"\s*<(?:\?xml|!DOCTYPE (?!html)|(?:\w+:)?test(?:suite|case)|!--.*?-->\s*<test)", re.DOTALL)
_LOG_SUFFIX = re.compile(r"|\.(?:log|txt|out|err|stdout|stderr|\d.*)", re.IGNORECASE)
_CONTROLS = re.compile(r"[\x01-\x06\x0e-\x1a\x1c-\x1f]")
_DAMAGED = (zipfile.BadZipFile, gzip.BadGzipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError)


def read_file(path: Path, rules: Sequence[Rule] = ()) -> Findings:
    """One log, JUnit report or archive."""
    return read_paths([path], rules)


def read_paths(paths: Iterable[Path], rules: Sequence[Rule] = ()) -> Findings:
    """Files, folders and archives, as one job's findings."""
    job = _Job(rules)
    for path in paths:
        if path.is_dir():
            for file in sorted(filter(Path.is_file, path.rglob("*"))):
                job.open(file, named=False)
        else:
            job.open(path, named=True)
    return merge(job.reports, job.logs)


def read_bytes(data: bytes, name: str, rules: Sequence[Rule] = ()) -> Findings:
    """As `read_file`, for a download. `name` is for error messages."""
    job = _Job(rules)
    job.read(io.BytesIO(data), name, named=True)
    return merge(job.reports, job.logs)


class _Job:
    """A file that the user named must be readable. In a folder or archive, files of other kinds are passed over."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.reports: list[Findings] = []
        self.logs: list[Findings] = []
        self._rulebook = Rulebook(rules)
        self._expanded = 0

    def open(self, path: Path, *, named: bool) -> None:
        try:
            with path.open("rb") as stream:
                if stream.seekable():
                    self.read(stream, str(path), named=named)
                else:
                    self._unpack(stream, str(path), named, 0)
        except OSError as error:
            raise ReleaseError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error

    def read(self, stream: IO[bytes], name: str, *, named: bool, depth: int = 0) -> None:
        if depth > MAX_NESTING:
            raise ReleaseError(f"{name} is inside more than {MAX_NESTING} archives. Unpack it first.")
        head = stream.read(HEAD)
        size = stream.seek(0, io.SEEK_END)
        stream.seek(0)
        try:
            if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                self._zip(stream, name, depth)
            elif head.startswith(b"\x1f\x8b"):
                with gzip.open(stream) as packed:
                    self._unpack(packed, name.removesuffix(".gz"), named, depth)
            elif head[257:262] == b"ustar":
                self._tar(stream, name, depth)
            else:
                self._text(stream, name, head, size, named)
        except _DAMAGED as error:
            raise ReleaseError(f"{name} is truncated or damaged ({error}). Download it again.") from error

    def _zip(self, stream: IO[bytes], name: str, depth: int) -> None:
        try:
            with zipfile.ZipFile(stream) as archive:
                members = sorted(archive.infolist(), key=lambda member: member.filename)
                self._check_room(name, sum(member.file_size for member in members), len(members))
                for member in members:
                    if not member.is_dir() and not member.filename.startswith("__MACOSX/"):
                        with archive.open(member) as packed:
                            self._unpack(packed, f"{name}/{member.filename}", False, depth)
        except (RuntimeError, ValueError, OSError) as error:
            raise ReleaseError(f"{name} cannot be unpacked ({error}). Unpack it first.") from error

    def _tar(self, stream: IO[bytes], name: str, depth: int) -> None:
        with tarfile.open(fileobj=stream, mode="r:") as archive:
            for count, member in enumerate(archive, 1):
                self._check_room(name, member.size, count)
                if member.isfile() and (packed := archive.extractfile(member)):
                    self._unpack(packed, f"{name}/{member.name}", False, depth)

    def _unpack(self, packed: IO[bytes] | gzip.GzipFile, name: str, named: bool, depth: int) -> None:
        """Unpack before reading, so that a bomb or a damaged end is refused before the slow part."""
        with tempfile.SpooledTemporaryFile(8 * PIECE) as copy:
            while data := packed.read(PIECE):
                self._check_room(name, len(data))
                self._expanded += copy.write(data)
            copy.seek(0)
            self.read(copy, name, named=named, depth=depth + 1)

    def _check_room(self, name: str, size: int, members: int = 1) -> None:
        if self._expanded + size > MAX_BYTES:
            raise ReleaseError(
                f"{name} expands past the limit of {MAX_BYTES >> 20} MB. Give only the logs and reports."
            )
        if members > MAX_MEMBERS:
            raise ReleaseError(f"{name} holds more than {MAX_MEMBERS:,} files. Give only the logs and reports.")

    def _text(self, stream: IO[bytes], name: str, head: bytes, size: int, named: bool) -> None:
        suffix = PurePath(name).suffix
        start = "".join(pieces(io.BytesIO(head), head))
        if _XML.match(start) or (suffix == ".xml" and start.strip()[:1] in ("", "<")):
            _check_size(name, size, junit.MAX_BYTES)
            try:
                self.reports.append(junit.read_junit(pieces(stream, head), name, self._rulebook))
            except junit.NotJUnit:
                if named:
                    raise
        elif len(_CONTROLS.findall(start)) > len(start) / 20:
            if named:
                raise ReleaseError(f"{name} is not text. Give a log, a JUnit report, or a zip, tar or gzip of them.")
        elif named or _LOG_SUFFIX.fullmatch(suffix):
            _check_size(name, size, MAX_BYTES)
            found = read_log(pieces(stream, head), self._rulebook)
            if found.cause:
                stream.seek(0)
                found = replace(found, excerpt=excerpt(pieces(stream, head), found.cause))
            self.logs.append(found)


def _check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise ReleaseError(f"{name} is larger than the limit of {limit >> 20} MB. Split it, or capture less output.")
