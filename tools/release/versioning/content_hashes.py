"""The hash of a project's requirements that poetry.lock and pdm.lock keep, and that a changed pin would outdate."""

import hashlib
import json
import re
import tomllib
from collections.abc import Callable, Iterator
from typing import Any

from .documents import Document
from .lines import canonical

_HASH = re.compile(r'^content[-_]hash = "(?:sha256:)?([0-9a-f]{64})"', re.MULTILINE)
Keys = dict[str, Any]


def renewed(lock: Document, old: Document, new: Document) -> Document | None:
    """The lock with the hash of the `new` manifest. None if it did not have the hash of the `old` one."""
    match = _HASH.search(lock.text)
    if match is None:
        return lock
    try:
        before, after = list(_hashes(lock, old)), list(_hashes(lock, new))
    except (tomllib.TOMLDecodeError, TypeError, AttributeError):
        return None
    if before == after:
        return lock
    if match[1] not in before:
        return None
    return lock.replaced({match.span(1): after[before.index(match[1])]})


def _hashes(lock: Document, manifest: Document) -> Iterator[str]:
    """The hash by each way in which releases of the lock's tool have computed it."""
    contents: Callable[[Keys], Iterator[Keys]] = _poetry if lock.name == "poetry.lock" else _pdm
    for content in contents(tomllib.loads(manifest.text)):
        yield hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _poetry(keys: Keys) -> Iterator[Keys]:
    poetry = keys.get("tool", {}).get("poetry", {})
    always = ("dependencies", "source", "extras", "dev-dependencies")
    own = _only(poetry, *always, "group")
    project = _only(keys.get("project", {}), "requires-python", "dependencies", "optional-dependencies")
    yield dict.fromkeys(always) | own
    yield {"project": project, "tool": {"poetry": own}}
    standard = {"project": project, "dependency-groups": keys.get("dependency-groups")}
    yield {name: value for name, value in standard.items() if value} | {"tool": {"poetry": own}}


def _pdm(keys: Keys) -> Iterator[Keys]:
    project, pdm = keys.get("project", {}), keys.get("tool", {}).get("pdm", {})
    groups: dict[str, list[Any]] = {}
    for table in (keys.get("dependency-groups", {}), pdm.get("dev-dependencies", {})):
        for name, requirements in table.items():
            groups.setdefault(canonical(name), []).extend(requirements)
    content = {
        "sources": pdm.get("source", []),
        "dependencies": project.get("dependencies", []),
        "dev-dependencies": groups,
        "optional-dependencies": project.get("optional-dependencies", {}),
        "requires-python": project.get("requires-python", ""),
    }
    yield content | {"resolution": pdm.get("resolution", {})}
    yield content | {"overrides": pdm.get("resolution", {}).get("overrides", {})}


def _only(table: Keys, *names: str) -> Keys:
    return {name: table[name] for name in names if name in table}
