"""`quarantine.toml`: reading it, with the line of any mistake, and editing it without losing its comments."""

import re
import tomllib
from collections.abc import Collection, Mapping
from datetime import date
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from ...errors import ReleaseError
from ...settings import Table
from ...text import decode

NAME = "quarantine.toml"
FORMAT = 1
_LARGEST = 10 << 20
_HEADER = re.compile(r"""\s*\[\[\s*["']?tests["']?\s*\]\]""")
_PLACE = re.compile(r" - at `\$\.tests\[(\d+)\](?:\.([\w-]+))?.*`$")
_UNKNOWN = re.compile(r"Object contains unknown field `(.*?)`")
_EXPECTED = {
    "format": "a number",
    "tests": "a list of [[tests]] tables",
    "issue": "a number or a URL",
    "expires": "a date such as 2030-01-31",
    "fails-with": "a list of one or more messages",
    "fails-at": "a list of statements",
    "jobs": "a list of names",
}

_Text = Annotated[str, Meta(pattern=r"\S")]


class Entry(Table, frozen=True, omit_defaults=True):
    test: _Text
    owner: _Text
    reason: _Text
    issue: Annotated[int, Meta(ge=1)] | Annotated[str, Meta(pattern=r"\Ahttps?://\S+\Z")]
    expires: date
    """The last day on which it excuses anything."""
    fails_with: Annotated[tuple[_Text, ...], Meta(min_length=1)]
    """The messages of its known failures, in which `{any}` is any text."""
    fails_at: tuple[_Text, ...] = ()
    """The statements at which it is known to fail. With none, any will do."""
    jobs: tuple[_Text, ...] = ()

    def __post_init__(self) -> None:
        if not all(re.search(r"\w", message.replace("{any}", "")) for message in self.fails_with):
            raise ValueError("`fails-with` has a message with no words in it, which would excuse any failure")

    @property
    def issue_number(self) -> int | None:
        found = re.search(r"(?:^|/issues/)(\d{1,9})\b", str(self.issue))
        return int(found[1]) if found else None

    @property
    def reference(self) -> str:
        return f"#{self.issue}" if isinstance(self.issue, int) else self.issue


class _File(Table, frozen=True):
    format: int = FORMAT
    tests: tuple[Entry, ...] = ()


def parse(data: bytes | None, name: str = NAME) -> tuple[Entry, ...]:
    """The entries in the file's contents, or none if there is no file."""
    if data is None:
        return ()
    if len(data) > _LARGEST:
        raise ReleaseError(f"{name} is larger than the limit of {_LARGEST >> 20} MB. Release some tests.")
    text = _text(data)
    lines = text.removesuffix("\n").split("\n")
    try:
        keys = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        problem = str(error).partition(" (at ")[0]
        raise _mistake(name, int(place[1]) if place else len(lines), f"it is not valid TOML ({problem})") from error
    if isinstance(found := keys.get("format"), int) and found != FORMAT:
        raise ReleaseError(
            f"{name}, line {_line_of(lines, None, 'format')}: it has format {found}, and this version reads format "
            f"{FORMAT}. Upgrade rlrelease."
        )
    try:
        entries = msgspec.convert(keys, _File).tests
    except msgspec.ValidationError as error:
        raise _invalid(name, lines, str(error)) from error
    seen = set()
    for index, entry in enumerate(entries):
        if (entry.test, entry.jobs) in seen:
            raise _mistake(name, _line_of(lines, index, "test"), f"{entry.test} is listed twice for the same jobs")
        seen.add((entry.test, entry.jobs))
    return entries


def edited(data: bytes | None, *, add: Collection[Entry] = (), remove: Collection[Entry] = ()) -> bytes:
    """The contents without some entries, and with others at the end."""
    import tomlkit

    document: Any = tomlkit.parse(f"format = {FORMAT}\n" if data is None else _text(data))
    for index, entry in reversed(list(enumerate(parse(data)))):
        if entry in remove:
            del document["tests"][index]
    for added in add:
        keys = msgspec.to_builtins(added, builtin_types=(date,))
        if not document.get("tests"):
            document.pop("tests", None)
            document["tests"] = tomlkit.aot()
        table = tomlkit.table()
        table.update({key: _value(value) for key, value in keys.items()})
        before = tomlkit.dumps(document)
        table.trivia.indent = "\n" * max(0, 2 - (len(before) - len(before.rstrip("\n"))))
        document["tests"].append(table)
    text = tomlkit.dumps(document).rstrip("\n") + "\n"
    if data is not None and b"\r\n" in data:
        text = text.replace("\n", "\r\n")
    parse(written := text.encode(errors="backslashreplace"))
    return written


def entry(keys: Mapping[str, object]) -> Entry:
    try:
        return msgspec.convert(keys, Entry)
    except msgspec.ValidationError as error:
        key = re.search(r"`\$\.([\w-]+)", str(error))
        problem = f"--{key[1]} must be {_EXPECTED.get(key[1], 'some text')}" if key else str(error)
        raise ReleaseError(f"Cannot quarantine the test: {problem}.") from error


def _value(value: object) -> object:
    """A list of several items has one to a line, so that a review can follow it."""
    import tomlkit

    if not isinstance(value, tuple | list):
        return value
    array = tomlkit.array()
    array.extend(value)
    return array.multiline(len(value) > 1)


def _text(data: bytes) -> str:
    return decode(data).replace("\r\n", "\n")


def _invalid(name: str, lines: list[str], message: str) -> ReleaseError:
    place = _PLACE.search(message)
    index, key = (int(place[1]), place[2]) if place else (None, None)
    problem = message.partition(" - at `")[0].replace("Object missing required field", "the test has no")
    if unknown := _UNKNOWN.match(message):
        known = ", ".join((Entry if place else _File).__struct_encode_fields__)
        key, problem = unknown[1], f"the key `{unknown[1]}` is not one of {known}"
    elif key := key or (None if place else next(iter(re.findall(r"`\$\.(\w+)", message)), None)):
        problem = f"`{key}` must be {_EXPECTED.get(key, 'some text')}"
    return _mistake(name, _line_of(lines, index, key), problem)


def _line_of(lines: list[str], index: int | None, key: str | None) -> int:
    """Where a key of an entry is, or one outside the entries. Failing that, where the entry starts."""
    headers = [at for at, line in enumerate(lines) if _HEADER.match(line)]
    start, end = 0, len(lines)
    if index is not None and index < len(headers):
        start, end = headers[index], [*headers, end][index + 1]
    elif index is not None:
        key = "tests"  # The entries are inline tables.
    pattern = re.compile(rf"""[\s\["']*{re.escape(key or "")}["'\s]*[=.\]]""")
    return 1 + next((at for at in range(start, end) if key and pattern.match(lines[at])), start)


def _mistake(name: str, line: int, problem: str) -> ReleaseError:
    return ReleaseError(f"{name}, line {line}: {problem}. Correct it and run the command again.")
