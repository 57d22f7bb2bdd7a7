"""A page of every setting, with the type and the default that its reader has."""

import json
import re
from collections.abc import Iterator
from functools import cache
from inspect import getfile
from pathlib import Path
from typing import Any

import griffe
import msgspec
from msgspec import inspect

from rlbench.settings import Settings as BenchSettings

from ..release.bot.options import BotSettings
from ..release.changelog.options import ChangelogSettings
from ..release.hygiene.options import PullSettings
from ..release.merging.options import MergeSettings
from ..release.publishing.options import BuildSettings, PublishSettings
from ..release.settings import General
from ..release.site.options import SiteSettings
from ..release.stacks.options import StackSettings
from ..release.triage.options import TriageSettings
from ..release.versioning.sites import VersionSettings
from ..release.workflows.ship.options import ShipSettings

TABLES: dict[str, tuple[type[msgspec.Struct], str]] = {
    "": (General, "settings.md"),
    "version": (VersionSettings, "versions.md"),
    "changelog": (ChangelogSettings, "changelogs.md"),
    "build": (BuildSettings, "publishing.md"),
    "publish": (PublishSettings, "publishing.md"),
    "ship": (ShipSettings, "ship.md"),
    "triage": (TriageSettings, "triage.md"),
    "stack": (StackSettings, "stacks.md"),
    "bot": (BotSettings, "bot.md"),
    "merge": (MergeSettings, "merging.md"),
    "pulls": (PullSettings, "bot.md"),
    "site": (SiteSettings, "dashboard.md"),
    "tool.rlbench": (BenchSettings, "rlbench.md"),
}
"""Each with its reader, and the reference page that explains it."""
_SCALARS = {
    inspect.StrType: "text",
    inspect.IntType: "integer",
    inspect.FloatType: "number",
    inspect.BoolType: "boolean",
}
_OPENING = """\
# Every setting

This page is generated from the code. `[tool.rlbench]` goes in `pyproject.toml`, and the rest in `rlrelease.toml`.
"""


def page() -> str:
    parts = [_OPENING]
    for name, (table, explained) in TABLES.items():
        described = inspect.type_info(table)
        assert isinstance(described, inspect.StructType)
        heading, *rest = _sections(name, described, "##")
        parts += [heading, f"[The reference](../reference/{explained}) explains these.\n", *rest]
    return "\n".join(parts)


def _sections(name: str, table: inspect.StructType, level: str) -> Iterator[str]:
    yield f"{level} `[{name}]`\n" if name else f"{level} Outside any table\n"
    yield "| Key | Type | Default | Note |\n|---|---|---|---|"
    for field in table.fields:
        yield f"| `{field.encode_name}` | {_kind(field.type)} | {_default(field)} | {_note(table.cls, field.name)} |"
    yield ""
    for field in table.fields:
        for suffix, inner in _tables_in(field.type):
            yield from _sections(f"{name}.{field.encode_name}{suffix}", inner, "###")


def _tables_in(kind: inspect.Type) -> Iterator[tuple[str, inspect.StructType]]:
    match kind:
        case inspect.StructType():
            yield "", kind
        case inspect.CollectionType():
            yield from _tables_in(kind.item_type)
        case inspect.DictType():
            yield from ((".NAME", inner) for _, inner in _tables_in(kind.value_type))
        case inspect.UnionType():
            yield from (found for each in kind.types for found in _tables_in(each))


def _kind(kind: inspect.Type) -> str:
    match kind:
        case inspect.Metadata():
            return _kind(kind.type)
        case inspect.UnionType():
            return " or ".join(_kind(each) for each in kind.types if not isinstance(each, inspect.NoneType))
        case inspect.LiteralType():
            return " or ".join(f"`{json.dumps(value)}`" for value in kind.values)
        case inspect.EnumType():
            return " or ".join(f"`{json.dumps(member.value)}`" for member in kind.cls)
        case inspect.CollectionType():
            return f"list of {_kind(kind.item_type)}"
        case inspect.DictType():
            return f"table of {_kind(kind.value_type)}"
        case inspect.StructType():
            return "table"
    return _SCALARS[type(kind)]


def _default(field: inspect.Field) -> str:
    if field.required:
        return "Required"
    value: Any = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
    if value in (None, (), [], {}, msgspec.NODEFAULT):
        return "None"
    return f"`{json.dumps(msgspec.to_builtins(value))}`"


def _note(table: type, field: str) -> str:
    """The docstring under the field, which only the source has."""
    docstring = _source_of(table)[table.__name__][field].docstring
    note = " ".join(docstring.value.split()) if docstring else ""
    return re.sub(r"`[a-z]+(_[a-z]+)+`", lambda key: key[0].replace("_", "-"), note)


@cache
def _source_of(table: type) -> griffe.Module:
    file = Path(getfile(table))
    return griffe.visit(table.__module__, file, file.read_text(encoding="utf-8"))
