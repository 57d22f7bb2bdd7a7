"""Patterns for paths, as merge rules and labels use them."""

import re
from collections.abc import Iterable
from functools import cache

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def selects(patterns: Iterable[str], path: str) -> bool:
    """Whether a pattern matches the path or a folder above it, and none that starts with `!` or `-` does."""
    matching = [pattern for pattern in patterns if _compiled(pattern).fullmatch(path)]
    return bool(matching) and not any(pattern.startswith(("!", "-")) for pattern in matching)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    parts = re.findall(r"\*\*/|\*\*|.", re.sub(r"^[!-]", "", pattern).strip("/"), re.DOTALL)
    return re.compile("".join(_WILDCARDS.get(part) or re.escape(part) for part in parts) + "(?:/.*)?", re.DOTALL)
