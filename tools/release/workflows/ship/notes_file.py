"""`notes.md`, which ship writes and the user may edit. A copy of what ship wrote is kept, to tell the two apart."""

from pathlib import Path

from ...git.atomic_write import replace_file
from ...git.merge import merge_lines
from ...git.repo import Repo
from ...publishing.options import Progress
from ...text import decode


def write(repo: Repo, file: Path, markdown: str, progress: Progress) -> None:
    """Bring `file` up to date. The user's edits are merged with what is new, and stand where the two conflict."""
    file.parent.mkdir(parents=True, exist_ok=True)
    _update(repo, file, markdown.encode(errors="replace"))
    if not is_edited(file):
        return
    progress(f"Keeping your edits to {file}")
    for newer in sorted(file.parent.glob(f"{file.stem}.new*.md")):
        progress(f"warning: {file} lacks what is new in {newer}. Merge that by hand, and delete it.")


def _update(repo: Repo, file: Path, fresh: bytes) -> None:
    """After a conflict, `fresh` goes into a file beside this one, where the user's edits are kept in the same way."""
    unedited = _unedited(file)
    if not is_edited(file):
        # In this order, a kill between the two cannot make the file look edited.
        file.unlink(missing_ok=True)
        replace_file(unedited, fresh)
        replace_file(file, fresh)
        return
    base = unedited.read_bytes() if unedited.exists() else b""
    if base == fresh:
        return
    if (merged := _merged(repo, base, file.read_bytes(), fresh)) is None:
        _update(repo, file.with_suffix(".new.md"), fresh)
    else:
        replace_file(file, merged)
    replace_file(unedited, fresh)


def _merged(repo: Repo, base: bytes, edited: bytes, fresh: bytes) -> bytes | None:
    """None if the edits conflict with what is new."""
    parts = merge_lines(repo, base=base, ours=decode(edited).replace("\r\n", "\n").encode(), theirs=fresh)
    if parts is None or not isinstance(parts[0], bytes) or len(parts) > 1:
        return None
    return parts[0]


def is_edited(file: Path) -> bool:
    if not file.exists():
        return False
    return not _unedited(file).exists() or file.read_bytes() != _unedited(file).read_bytes()


def _unedited(file: Path) -> Path:
    return file.with_name(f".{file.name}.unedited")
