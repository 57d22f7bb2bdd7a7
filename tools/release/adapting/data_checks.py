"""What an adapted file that is not Python must pass, and what any file's requirements must."""

import json
import re
import tomllib
from collections.abc import Callable
from pathlib import PurePosixPath

import yaml
from packaging.version import InvalidVersion, Version

from .edits import split_lines
from .python import NAME
from .versions import Unsure

_RANGE = re.compile(r">=? ?(\d[\w.]*) ?, ?<=? ?(\d[\w.]*)")
_PYTHONS = re.compile(r"^\W*(?:requires-python|python_requires)\W+([^\n]*)", re.MULTILINE)
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|# [^\n]*|"(?:\\.|[^"\\\n])*"', re.DOTALL)


class _UniqueKeys(yaml.BaseLoader):
    """PyYAML would keep the last of two equal keys."""

    def compose_mapping_node(self, anchor: str | None) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        if len(set(keys)) < len(keys):
            raise yaml.YAMLError
        return node


def _parse_yaml(text: str) -> object:
    return list(yaml.compose_all(text, _UniqueKeys))


_PARSERS: dict[str, Callable[[str], object]] = {
    ".json": json.loads,
    ".toml": tomllib.loads,
    ".yaml": _parse_yaml,
    ".yml": _parse_yaml,
}


def check_data(path: str, text: str, branch: str) -> None:
    def parses(content: str) -> bool:
        try:
            _PARSERS.get(PurePosixPath(path).suffix, str)(content)
        except (ValueError, RecursionError, yaml.YAMLError):
            return False
        return True

    if not parses(text) and parses(branch):
        raise Unsure("the result would not parse, or would have a key twice")


def check_names(text: str, base: str, branch: str) -> None:
    """Without a parser for the language, a name that only the trunk's other changes brought counts as undefined."""
    used, on_trunk, on_branch = (set(NAME.findall(_COMMENT_OR_STRING.sub(" ", each))) for each in (text, base, branch))
    if unknown := used & on_trunk - on_branch:
        raise Unsure(f"the result would use {min(unknown)}, which the branch's file does not have")


def check_requirements(text: str, base: str, branch: str) -> None:
    before, ours, merged = (_PYTHONS.findall(each) for each in (base, branch, text))
    if before != ours != merged:
        raise Unsure("the branch supports other versions of Python than the trunk, and the fix would change them")
    for line in set(split_lines(text)) - set(split_lines(branch)):
        for found in _RANGE.finditer(line):
            if _is_empty(found[1], found[2], closed="<=" in found[0]):
                raise Unsure(f"the result would require {found[0]}, which no version meets")


def _is_empty(lowest: str, highest: str, *, closed: bool) -> bool:
    try:
        return Version(lowest) > Version(highest) if closed else Version(lowest) >= Version(highest)
    except InvalidVersion:
        return False
