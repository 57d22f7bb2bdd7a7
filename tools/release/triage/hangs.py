"""Where a test hangs, from one sample of its stack."""

import ast
import warnings
from collections.abc import Sequence

from .reading import Frame
from .sources import Sources


def place_of_hang(stack: Sequence[Frame], sources: Sources) -> tuple[Frame, ...]:
    """The project's own frames, down to the first `while` loop. Where a loop or a library stands is chance."""
    kept: list[Frame] = []
    for frame in stack:
        if not (path := sources.file_at(frame.path)):
            continue
        if loop := _loop_around(frame.line, sources.text(path)):
            return (*kept, frame._replace(line=loop))
        kept.append(frame)
    return tuple(kept or stack[:1])


def _loop_around(line: int, text: str) -> int | None:
    """The first line of the outermost `while` loop that holds this line."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return None
    loops = (node for node in ast.walk(tree) if isinstance(node, ast.While))
    return next((loop.lineno for loop in loops if loop.lineno <= line <= (loop.end_lineno or 0)), None)
