"""Telling from the stack on whose behalf a file is read or a program is started."""

import os
import sys
from collections.abc import Sequence
from types import FrameType

from .imports import within

_HOUSEKEEPERS = ("importlib", "_frozen_importlib", "_frozen_importlib_external", "zipimport", "linecache", "_pytest")


def own_file(given: object, places: Sequence[str], reader: FrameType | None) -> str | None:
    """The path, if it is in `places`, and is not read merely for an import, a traceback or pytest."""
    if not isinstance(given, (str, bytes, os.PathLike)):
        return None
    path = os.path.abspath(os.fsdecode(given))  # noqa: PTH100
    return path if within(path, places) and not _is_housekeeping(reader) else None


def loading_library(frame: FrameType | None, places: Sequence[str]) -> str | None:
    """The outermost module that is being imported, of those nearer on the stack than any code in `places`."""
    found = None
    while frame and not within(frame.f_code.co_filename, places):
        if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__":
            found = frame.f_globals.get("__name__")
        frame = frame.f_back
    return found


def _is_housekeeping(frame: FrameType | None) -> bool:
    while frame:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package in _HOUSEKEEPERS:
            return True
        if package not in sys.stdlib_module_names:
            return False
        frame = frame.f_back
    return False
