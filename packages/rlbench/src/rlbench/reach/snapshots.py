"""A side's files at one moment, and what kind of file each is."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

import msgspec

from ..sides.copying import files_under

_PROSE_FOLDERS = {"docs", "doc", ".github"}
_PROSE_NAME = re.compile(
    r".*\.(md|rst|adoc)|(README|LICEN[CS]E|COPYING|CHANGE(S|LOG)|NEWS|AUTHORS)(\.txt)?|CITATION\.cff"
    r"|\.gitignore|\.editorconfig|(mkdocs|\.readthedocs|\.pre-commit-config)\.ya?ml",
    re.I,
)


class Snapshot(msgspec.Struct, frozen=True):
    """Paths start at the side's folder, so that both sides have the same ones. Those outside it are absolute."""

    digests: dict[str, str] = {}
    sources: dict[str, bytes] = {}
    """The content of the Python files."""

    def __or__(self, other: "Snapshot") -> "Snapshot":
        return Snapshot(self.digests | other.digests, self.sources | other.sources)

    def only(self, paths: Iterable[str]) -> "Snapshot":
        kept = self.digests.keys() & paths
        sources = {path: self.sources[path] for path in kept & self.sources.keys()}
        return Snapshot({path: self.digests[path] for path in kept}, sources)

    def differences(self, other: "Snapshot") -> list[str]:
        return sorted({path for path, _ in self.digests.items() ^ other.digests.items()})

    def is_prose(self, path: str) -> bool:
        """Whether it is documentation. Inside a Python package, any file may be data."""
        place = PurePosixPath(path)
        if any(f"{folder}/__init__.py" in self.digests for folder in place.parents[:-2]):
            return False
        return bool(_PROSE_NAME.fullmatch(place.name)) or not _PROSE_FOLDERS.isdisjoint(place.parts[1:-1])


def snapshot(folder: Path, places: Iterable[Path], pattern: str = "*") -> Snapshot:
    """The files at or under `places`, on the side that is in `folder`."""
    found = Snapshot({}, {})
    for place in places:
        for file in (place, *(place / name for name in files_under(place))):
            if file.match(pattern) and (file.is_file() or file.is_symlink()):
                _add(found, path_from(folder, file), file)
    return found


def path_from(folder: Path, file: Path) -> str:
    return str(file.relative_to(folder) if file.is_relative_to(folder) else file)


def _add(found: Snapshot, path: str, file: Path) -> None:
    if not file.is_file():
        found.digests[path] = hashlib.sha256(os.fsencode(file.readlink())).hexdigest()
        return
    with file.open("rb") as content:
        found.digests[path] = hashlib.file_digest(content, "sha256").hexdigest()
    if file.suffix == ".py":
        found.sources[path] = file.read_bytes()
