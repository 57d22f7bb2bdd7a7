"""One id for a test, whether a log or a JUnit report names it.

JUnit flattens pytest's `tests/test_a.py::TestB::test_c` to `tests.test_a.TestB` and `test_c`. Both spellings are
rebuilt from that flat one, so they always agree, and are the node id unless a folder's name has a dot in it.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

_PYTHON_MODULE = re.compile(r"(?:^|\.)(?:test_\w*|[a-z0-9_]+_test|tests)(?:\.[A-Z]\w*)*$")
_DOCUMENTS = ("txt", "rst", "md")
_XDIST_GROUP = re.compile(r"@[^\]]*$")


def from_node(node: str) -> str:
    address, bracket, parameters = without_group(node).partition("[")
    holder, separator, name = address.rpartition("::")
    return f"{_holder(holder)}::{name}{bracket}{parameters}" if separator else _holder(node)


def from_junit(classname: str, name: str, *, pytest: bool) -> str:
    if pytest or (name.startswith("test") and _PYTHON_MODULE.search(classname)):
        return from_python(classname, without_group(name))
    return name if classname in ("", name) else f"{classname}::{name}"


def from_python(dotted: str, name: str) -> str:
    return f"{_unflattened(dotted)}::{name}" if dotted else _unflattened(name)


def split(test: str) -> tuple[tuple[str, ...], str, str]:
    """The folders, module and classes of an id, then the test's own name, and its parameters."""
    address, bracket, parameters = test.partition("[")
    path, *names = address.split("::")
    if not names and not path.endswith(".py"):
        return (), address, bracket + parameters
    holder = re.split(r"[/\\.]", path.removesuffix(".py"))
    return (*holder, *names[:-1]), "".join(names[-1:]), bracket + parameters


def flat(test: str) -> tuple[str, ...]:
    """What JUnit keeps of an id."""
    holder, name, parameters = split(test)
    return (*holder, name + parameters) if name else holder


def module_parts(path: str) -> list[str]:
    """A file's path as JUnit would flatten it."""
    return re.split(r"[/\\.]", re.sub(r"\.\w+$", "", path))


def one_ends_the_other(one: Sequence[str], other: Sequence[str]) -> bool:
    """Whether two paths may be one, given from different folders."""
    return all(ours == theirs for ours, theirs in zip(reversed(one), reversed(other), strict=False))


def without_group(node: str) -> str:
    """xdist adds `@group` to the id of a test that it keeps with others."""
    if "@" not in node:
        return node
    holder, separator, name = node.partition("::")
    if separator and "[" not in holder:
        return f"{holder}::{_XDIST_GROUP.sub('', name)}"
    return node if node.endswith(".py") else _XDIST_GROUP.sub("", node)


@lru_cache(maxsize=1024)
def _holder(holder: str) -> str:
    path, *classes = holder.split("::")
    return _unflattened(".".join([re.sub(r"[/\\]", ".", path.removesuffix(".py")), *classes]))


@lru_cache(maxsize=1024)
def _unflattened(dotted: str) -> str:
    parts = dotted.split(".")
    classes: list[str] = []
    while len(parts) > 1 and parts[-1].lstrip("_")[:1].isupper():
        classes.insert(0, parts.pop())
    suffix = parts.pop() if len(parts) > 1 and parts[-1] in _DOCUMENTS else "py"
    return "::".join(["/".join(part or "." for part in parts) + f".{suffix}", *classes])
