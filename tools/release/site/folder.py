"""Writing the dashboard into a folder that may hold an earlier one, and other people's files."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..errors import ReleaseError
from ..git.atomic_write import temporary_path

_MARK = b"Written by rlrelease site"
"""It is in the first line of every file. One without it is never replaced or removed."""
_FIXED = ("index.html", "tests.html", "pulls.html", "benchmarks.html", "releases.html", "site.css", "site.js")
_NUMBERED = ("trunk-*.html", "commits/*.html", "pulls/*.html")


@dataclass(frozen=True)
class Written:
    out: Path
    files: int
    bytes: int


def require_usable(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise ReleaseError(f"{out} is a file. Name a folder with --out.")
    for name in _FIXED:
        _require_replaceable(out / name)


def write(out: Path, pages: Iterable[tuple[str, str]], *, dry_run: bool = False) -> Written:
    """Each page is replaced whole, so the folder can be served meanwhile. Pages that are gone are removed."""
    sizes = {}
    for name, text in pages:
        _require_replaceable(file := out / name)
        sizes[file] = len(data := text.encode())
        if not dry_run:
            file.parent.mkdir(parents=True, exist_ok=True)
            temporary_path(file).write_bytes(data)
            temporary_path(file).replace(file)
    for file in (file for pattern in _NUMBERED for file in out.glob(pattern)):
        if file not in sizes and not dry_run and _is_ours(file):
            file.unlink()
    return Written(out, len(sizes), sum(sizes.values()))


def _require_replaceable(file: Path) -> None:
    if file.exists() and not _is_ours(file):
        raise ReleaseError(f"{file} is not part of a dashboard, and would be lost. Name another folder with --out.")


def _is_ours(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return _MARK in stream.readline(200)
