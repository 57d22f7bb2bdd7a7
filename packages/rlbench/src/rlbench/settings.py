"""`[tool.rlbench]` in pyproject.toml. Every command works with none."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import msgspec

from .errors import BenchError
from .text import decode

FORMAT = 1
TURN_TIME = 0.0002
MAX_UNDECIDED = 25.0
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e6)]


class Settings(msgspec.Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    format: int = FORMAT
    suite: str | None = None
    source: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    pytest_args: tuple[str, ...] = ()
    min_change: Positive = 3.0
    thresholds: dict[str, Positive] = {}
    accept: dict[str, Positive] = {}
    budget: Positive = 900.0
    timeout: Positive = 120.0
    min_calls: Annotated[int, msgspec.Meta(ge=1, le=1_000_000)] = 40
    max_time: Positive = 1.0
    turn_time: Positive = TURN_TIME
    max_undecided: Annotated[float, msgspec.Meta(ge=0, le=100)] = MAX_UNDECIDED
    min_memory_change: Positive | None = None
    instructions: bool = False
    fork: bool = True
    history: str = ".benchmarks/history.jsonl"

    def threshold(self, test_id: str) -> float:
        """The smallest change that matters to this benchmark, in percent."""
        return lookup(self.thresholds, test_id) or self.min_change

    def accepts(self, test_id: str, change_pct: float) -> bool:
        allowed = lookup(self.accept, test_id)
        return allowed is not None and change_pct <= allowed


def load(folder: Path) -> Settings | None:
    """The settings in this folder's pyproject.toml, if it has any."""
    file = folder / "pyproject.toml"
    if not file.is_file() or "rlbench" not in (text := decode(file.read_bytes())):
        return None
    try:
        tools = tomllib.loads(text).get("tool")
    except tomllib.TOMLDecodeError as error:
        raise BenchError(f"{file} is not valid TOML: {error}. Correct it and run the command again.") from error
    if not isinstance(tools, dict) or (keys := tools.get("rlbench")) is None:
        return None
    if isinstance(keys, dict) and (found := keys.get("format", FORMAT)) != FORMAT:
        raise BenchError(f"[tool.rlbench] has format {found!r}, and this version reads {FORMAT}. Upgrade rlbench.")
    try:
        return msgspec.convert(keys, Settings)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$.", "`").replace("Object contains unknown field", "unknown key")
        known = ", ".join(Settings.__struct_encode_fields__)
        raise BenchError(f"Bad setting in [tool.rlbench] of {file}: {problem}. The keys are {known}.") from error


def lookup(table: Mapping[str, float], test_id: str) -> float | None:
    """The value of the longest pattern that matches."""
    found = [pattern for pattern in table if matches(pattern, test_id)]
    return table[max(found, key=len)] if found else None


def matches(pattern: str, test_id: str) -> bool:
    """Whether `pattern` names this test, with or without its file, class and parameters. Only `*` is special."""
    body = ".*".join(map(re.escape, pattern.split("*")))
    return re.fullmatch(rf"(.*(::|/))?{body}(\[.*\]|::.*)?", test_id, re.DOTALL) is not None
