"""Replacing a file whole or not at all: its new contents are written beside it, and renamed over it."""

import contextlib
import os
import shutil
from pathlib import Path


def replace_file(target: Path, content: bytes) -> None:
    """Give a file new contents in one step, and keep its mode."""
    write_temporary(target, content)
    temporary_path(target).replace(target)


def write_temporary(target: Path, content: bytes) -> None:
    temporary = temporary_path(target)
    temporary.unlink(missing_ok=True)
    try:
        with temporary.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            if hasattr(os, "chown"):
                with contextlib.suppress(PermissionError):
                    os.chown(temporary, target.stat().st_uid, target.stat().st_gid)
            shutil.copymode(target, temporary)
    except OSError as error:
        temporary.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(target)) from error


def temporary_path(target: Path) -> Path:
    return target.with_name(f".{target.name}.rlrelease")
