"""The sdists and wheels in a folder, and which of them belong to the release at hand.

`build` leaves a record of what it wrote, so that the files of earlier versions can stay where they are.
"""

import hashlib
import shutil
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import msgspec
from packaging.tags import Tag
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from ..errors import Refusal, ReleaseError
from ..text import decode
from . import signatures

RECORD_NAME = ".rlrelease.json"
_FORMAT = 1


@dataclass(frozen=True)
class Distribution:
    path: Path
    name: str
    version: str
    sha256: str

    @classmethod
    def at(cls, path: Path) -> Self:
        name, version = _parse_name(path)
        return cls(path, name, str(version), digest(path))

    @property
    def is_wheel(self) -> bool:
        return self.path.suffix == ".whl"

    @property
    def public_version(self) -> Version:
        """The version without a local part, so that `1.0+cpu` counts as 1.0."""
        return Version(Version(self.version).public)

    @property
    def tags(self) -> frozenset[Tag]:
        """The Pythons and platforms that a wheel is for. An sdist has none."""
        return parse_wheel_filename(self.path.name)[3] if self.is_wheel else frozenset()


@dataclass(frozen=True)
class Selection:
    files: tuple[Distribution, ...]
    left_out: tuple[str, ...]
    """The names of the files of other versions."""
    commit: str | None
    """What they were built from, if that is known."""
    nightly: bool = False


class _Stored(msgspec.Struct):
    format: int


class Record(_Stored, omit_defaults=True):
    commit: str
    files: dict[str, str]
    """The SHA-256 of each file, by name."""
    nightly: bool = False
    """Their version is a date, which the commit does not state."""


def digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def select(folder: Path, version: Version | None = None) -> Selection:
    """The files of `version`, else of the last build, else all if they share a version. `1.0+cpu` counts as 1.0."""
    if not folder.is_dir():
        raise ReleaseError(f"{folder} is not a folder. Name the one that `build` wrote to.")
    paths = _archives(folder)
    versions = {path: found for path in paths if (found := _public_version(path))}
    record = read_record(folder)
    last_build = _last_build(folder, record, versions) if record else {}
    present = set(versions.values())
    if version is not None:
        wanted = {Version(version.public)}
    elif last_build and not _has_later_version(folder, versions, set(last_build.values())):
        wanted = set(last_build.values())
    elif len(present) > 1:
        listed = ", ".join(map(str, sorted(present)))
        raise Refusal(f"{folder} holds files of several versions ({listed}). Choose one with --version.")
    else:
        wanted = present

    def is_chosen(path: Path) -> bool:
        if path not in versions:
            # A misnamed wheel is a fault to report. Any other archive is the user's own.
            return path.suffix == ".whl"
        # Of a build with several versions, one package's may be an earlier one of another package.
        its_own = last_build.get(_parse_name(path)[0])
        return versions[path] == its_own if its_own in wanted else versions[path] in wanted

    chosen = [path for path in paths if is_chosen(path)]
    if not chosen and present:
        raise Refusal(f"{folder} holds no file of {version}, only of {', '.join(map(str, sorted(present)))}.")
    if not chosen:
        raise ReleaseError(f"{folder} holds no wheel or sdist. Run `build` first.")
    files = tuple(map(Distribution.at, chosen))
    left_out = tuple(path.name for path in paths if path not in chosen)
    if record and wanted.intersection(last_build.values()):
        return Selection(files, left_out, record.commit, record.nightly)
    return Selection(files, left_out, None)


def in_folder(folder: Path) -> list[Distribution]:
    """Every wheel and sdist in a folder, which need not exist. `Refusal` if a wheel is misnamed."""
    return [Distribution.at(path) for path in _archives(folder) if path.suffix == ".whl" or _public_version(path)]


def recorded(folder: Path) -> list[Distribution]:
    """The files of the folder's last build, or none unless all of them are there unchanged."""
    record = read_record(folder)
    if record is None or not all(is_unchanged(folder / name, sha256) for name, sha256 in record.files.items()):
        return []
    return [Distribution.at(folder / name) for name in record.files]


def copy(file: Distribution, folder: Path) -> Distribution:
    """Put a file in `folder`, whole or not at all, along with its signatures."""
    target = folder / file.path.name
    for signature in signatures.beside(file.path):
        _copy_whole(signature, folder)
    if not is_unchanged(target, file.sha256):
        _copy_whole(file.path, folder)
    return replace(file, path=target)


def is_unchanged(path: Path, sha256: str) -> bool:
    return path.is_file() and digest(path) == sha256


def read_record(folder: Path) -> Record | None:
    """None if there is none or it is damaged. That is safe: without it, a folder of several versions is refused."""
    try:
        text = decode((folder / RECORD_NAME).read_bytes())
        if msgspec.json.decode(text, type=_Stored).format > _FORMAT:
            raise ReleaseError(f"{folder / RECORD_NAME} was written by a newer version. Upgrade rlrelease.")
        record = msgspec.json.decode(text, type=Record)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
    return record if record.files and all(Path(name).name == name for name in record.files) else None


def write_record(folder: Path, commit: str, files: Sequence[Distribution], *, nightly: bool = False) -> None:
    record = Record(_FORMAT, commit, {file.path.name: file.sha256 for file in files}, nightly)
    with _whole(folder / RECORD_NAME) as partial:
        partial.write_bytes(msgspec.json.format(msgspec.json.encode(record)) + b"\n")


def _copy_whole(path: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with _whole(folder / path.name) as partial:
        shutil.copyfile(path, partial)


@contextmanager
def _whole(target: Path) -> Iterator[Path]:
    """A file to write, which then replaces `target`. Two builds into one folder each get their own."""
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _archives(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.name.endswith((".whl", ".tar.gz")) and path.is_file())


def _last_build(folder: Path, record: Record, versions: Mapping[Path, Version]) -> dict[str, Version]:
    """The version of each package in the record, or nothing if the folder has moved on since.

    Repairing a wheel replaces a recorded file. The record still holds then, if the folder has no other version.
    """
    built = {}
    for name in record.files:
        if version := _public_version(folder / name):
            built[_parse_name(folder / name)[0]] = version
    intact = all(is_unchanged(folder / name, sha256) for name, sha256 in record.files.items())
    return built if intact or set(built.values()) == set(versions.values()) else {}


def _has_later_version(folder: Path, versions: Mapping[Path, Version], built: Collection[Version]) -> bool:
    """Whether a file of another version came after the build, and so may be the one that is meant."""
    built_at = (folder / RECORD_NAME).stat().st_mtime
    return any(path.stat().st_mtime > built_at for path, version in versions.items() if version not in built)


def _parse_name(path: Path) -> tuple[str, Version]:
    try:
        return parse_wheel_filename(path.name)[:2] if path.suffix == ".whl" else parse_sdist_filename(path.name)
    except ValueError as error:
        raise Refusal(f"{path.name} is misnamed ({error}). Build it again, or move it away.") from error


def _public_version(path: Path) -> Version | None:
    try:
        return Version(_parse_name(path)[1].public)
    except Refusal:
        return None
