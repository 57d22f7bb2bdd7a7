"""Adding learned settings to a settings file, each below a comment with its evidence."""

import re
import textwrap
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import tomlkit
from tomlkit.items import InlineTable, Table

from ... import settings
from ...history.past_releases import Learned
from ...project import Project
from ...text import decode, printable
from ...versioning import initial

_WIDTH = 110


class SettingsFile:
    """rlrelease.toml or pyproject.toml, in memory. What it says already always stands."""

    def __init__(self, name: str, content: bytes) -> None:
        self._name = name
        self._before = content
        self._text = decode(content).replace("\r\n", "\n")
        self.added: list[Learned] = []

    @property
    def content(self) -> bytes:
        return initial.encoded_like(self._before, self._text)

    def applied_to(self, project: Project) -> Project:
        files = {self._name: self._text.encode()}
        return replace(project, settings=settings.load_from(files.get))

    def add(self, learned: Iterable[Learned]) -> None:
        for setting in learned:
            if not self._is_commented_out(setting):
                self._add(setting)

    def _add(self, setting: Learned) -> None:
        document: Any = tomlkit.parse(self._text)
        table = document if self._name == settings.FILE_NAME else document["tool"]["rlrelease"]
        *parents, key = setting.key
        for name in parents:
            if name not in table:
                table[name] = tomlkit.inline_table() if isinstance(table, InlineTable) else tomlkit.table()
            table = table[name]
        if key in table or f"{key}-prefix" in table:
            return
        table[key] = _item(setting, inline=isinstance(table, InlineTable))
        self._text = tomlkit.dumps(document)
        self.added.append(setting)

    def _is_commented_out(self, setting: Learned) -> bool:
        """That is how a user gets rid of a setting for good."""
        key, header = re.escape(setting.key[-1]), re.escape(".".join(setting.key))
        return re.search(rf"^[ \t]*#[ \t]*({key}[ \t]*=|\[\[.*{header}\]\])", self._text, re.MULTILINE) is not None


def _item(setting: Learned, *, inline: bool) -> Any:
    value = setting.value
    if inline:
        return tomlkit.item(value, _parent=tomlkit.inline_table())
    if isinstance(value, list) and value and all(isinstance(entry, dict) for entry in value):
        tables = tomlkit.aot()
        for position, entry in enumerate(value):
            tables.append(_table(entry, setting.evidence if position == 0 else ""))
        return tables
    item = tomlkit.item(value)
    # tomlkit puts a key where it belongs, above the tables, but a comment at the very end. So the key carries it.
    item.trivia.indent = "".join(f"# {line}\n" for line in _wrapped(setting.evidence))
    return item


def _table(keys: dict[str, object], evidence: str) -> Table:
    table = tomlkit.table()
    for line in _wrapped(evidence):
        table.add(tomlkit.comment(line))
    table.update(keys)
    return table


def _wrapped(evidence: str) -> list[str]:
    return textwrap.wrap(printable(evidence), _WIDTH, break_on_hyphens=False, break_long_words=False)
