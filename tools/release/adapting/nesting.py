"""What a line is nested in, for files that are not Python: its table, and the less indented lines above it."""

import re
from collections.abc import Sequence

from .edits import indentation
from .versions import File

_TABLE = re.compile(r"\[.+\]")
_WITH_TABLES = (".toml", ".ini", ".cfg")
_DATA = (*_WITH_TABLES, ".yml", ".yaml", ".json")


def table(file: File, lines: Sequence[str]) -> str:
    """The last heading of a TOML table or an INI section among these lines. Empty in other kinds of file."""
    if not file.path.endswith(_WITH_TABLES):
        return ""
    return next((found[0] for line in reversed(lines) if (found := _TABLE.match(line))), "")


def parents(file: File, above: Sequence[str], line: str) -> list[str]:
    """What `line` would be in, below these lines. In prose, indentation does not say."""
    if not (file.path.endswith(_DATA) or file.is_other_code):
        return []
    found = [] if table(file, [line]) else [table(file, above)]
    level = _level(line)
    for other in reversed(above):
        if other.strip() and not other.lstrip().startswith(("#", "//")) and _level(other) < level:
            found.append(other.strip() if file.is_other_code else _key(other))
            level = _level(other)
    return found


def _level(line: str) -> int:
    """YAML lets a list's items stand level with their key."""
    return 2 * len(indentation(line)) + line.lstrip().startswith("- ")


def _key(line: str) -> str:
    """An item of a list has no name, so it goes by its first line, whatever version that gives."""
    text = line.strip()
    return re.sub(r"@.*|[\d.]", "", text) if text.startswith("- ") else re.split(r"\s*[:=]", text)[0]
