"""A repository's settings: `rlrelease.toml`, else `[tool.rlrelease]` in `pyproject.toml`, else none.

The keys that every command needs are here. Each feature describes its own table as a `Table`, beside the code
that uses it, and reads it with `Settings.table`.
"""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from .errors import ReleaseError
from .text import decode

FILE_NAME = "rlrelease.toml"
FORMAT = 1
_TABLES = ("version", "changelog", "build", "publish", "ship", "triage", "stack", "bot", "merge", "pulls", "site")

ReleaseKind = Literal["alpha", "beta", "rc", "minor", "patch"]


class Table(msgspec.Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    """A table of settings. Keys are spelled with hyphens, and a misspelled one is an error."""


class General(Table, frozen=True):
    """The keys outside any table."""

    format: int = FORMAT
    trunk: str | None = None
    remote: str | None = None
    branch_prefix: str = "release/"
    tag_prefix: str | None = None
    branch: str | None = None
    """The template for a release's branch, in place of `branch_prefix`."""
    from_trunk: tuple[ReleaseKind, ...] = ()
    """The kinds of release that come straight from the trunk, for as long as their series has no branch."""
    tag: str | None = None
    """The template for its tag, in place of `tag_prefix`."""
    commit_message: str = "[Versioning] v{version}"
    tag_message: str = "Release {version}"


T = TypeVar("T", bound=Table)


@dataclass(frozen=True)
class Settings:
    source: str = FILE_NAME
    general: General = field(default_factory=General)
    tables: dict[str, Any] = field(default_factory=dict)

    def table(self, name: str, kind: type[T]) -> T:
        return _convert(self.tables.get(name, {}), kind, f"{self.source}, table [{name}]")


def load(root: Path, if_absent: Callable[[str], bytes | None] = lambda name: None) -> Settings:
    """The settings of the checkout at `root`. `if_absent` may have a file that is not there."""

    def read(name: str) -> bytes | None:
        try:
            return (root / name).read_bytes()
        except FileNotFoundError:
            return if_absent(name)
        except OSError as error:
            raise ReleaseError(f"Cannot read {root / name}: {error.strerror}.") from error

    return load_from(read)


def load_from(read: Callable[[str], bytes | None]) -> Settings:
    """The settings among the files that `read` gives by name, such as a commit's."""
    if (data := read(FILE_NAME)) is not None:
        return _settings(parse_toml(data, FILE_NAME), FILE_NAME)
    # A pyproject.toml that is not about us may be broken without stopping, say, a pick.
    if (data := read("pyproject.toml")) is not None and "rlrelease" in decode(data):
        tools = parse_toml(data, "pyproject.toml").get("tool")
        if isinstance(tools, dict) and "rlrelease" in tools:
            return _settings(tools["rlrelease"], "[tool.rlrelease] in pyproject.toml")
    return Settings()


def parse_toml(data: bytes, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(decode(data))
    except tomllib.TOMLDecodeError as error:
        raise ReleaseError(f"{name} is not valid TOML: {error}. Correct it and run the command again.") from error


def _settings(keys: object, source: str) -> Settings:
    if not isinstance(keys, dict):
        raise ReleaseError(f"{source} must be a table.")
    if isinstance(found := keys.get("format"), int) and found != FORMAT:
        raise ReleaseError(f"{source} has format {found!r}, and this version reads format {FORMAT}. Upgrade rlrelease.")
    general = _convert({key: value for key, value in keys.items() if key not in _TABLES}, General, source)
    return Settings(source, general, {name: keys[name] for name in _TABLES if name in keys})


def _convert(keys: object, kind: type[T], where: str) -> T:
    try:
        return msgspec.convert(keys, kind)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$.", "`").replace("Object contains unknown field", "unknown key")
        known = ", ".join((*kind.__struct_encode_fields__, *(_TABLES if kind is General else ())))
        raise ReleaseError(f"Bad setting in {where}: {problem}. The keys there are {known}.") from error
