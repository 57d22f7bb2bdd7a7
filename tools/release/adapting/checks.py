"""What an adapted file must pass. A fault that the branch or the fix has already is not held against it."""

import json
import tomllib
import warnings
from collections import Counter
from functools import lru_cache
from pathlib import PurePosixPath

from .python import outline, parse
from .versions import Unsure

_PARSERS = {".json": json.loads, ".toml": tomllib.loads}
_UNDEFINED = ("UndefinedName", "UndefinedExport", "UndefinedLocal")
_FAULTS = {
    **dict.fromkeys(_UNDEFINED, "use {}, which the branch does not define"),
    "RedefinedWhileUnused": "define {} twice",
    "DuplicateArgument": "have two parameters called {}",
    "MultiValueRepeatedKeyLiteral": "give the key {} two values",
    "RepeatedKeyword": "pass {} twice",
    "YieldOutsideFunction": "not compile",
    "ReturnOutsideFunction": "not compile",
    "BreakOutsideLoop": "not compile",
    "ContinueOutsideLoop": "not compile",
    "DefaultExceptNotLast": "not compile",
    "LateFutureImport": "not compile",
}


def check_data(path: str, text: str, branch: str) -> None:
    def parses(content: str) -> bool:
        try:
            _PARSERS.get(PurePosixPath(path).suffix, str)(content)
        except (ValueError, RecursionError):
            return False
        return True

    if not parses(text) and parses(branch):
        raise Unsure("the result would not parse")


def undefined_names(text: str, branch: str, fix: str) -> set[str]:
    return {name for kind, name in _new_faults(text, branch, fix) if kind in _UNDEFINED}


def check_python(text: str, branch: str, fix: str) -> None:
    for kind, name in _new_faults(text, branch, fix):
        raise Unsure(f"the result would {_FAULTS[kind].format(name)}")
    for name, count in _definitions(text).items():
        if count > max(1, _definitions(branch)[name], _definitions(fix)[name]):
            raise Unsure(f"the result would define {name} twice")


def _new_faults(text: str, branch: str, fix: str) -> list[tuple[str, str]]:
    faults = _flakes(text)
    if faults is None:
        raise Unsure("the result would not parse")
    for other in (branch, fix):
        faults = faults and faults - (_flakes(other) or frozenset())
    return sorted(faults)


@lru_cache(maxsize=16)
def _flakes(text: str) -> frozenset[tuple[str, str]] | None:
    """Each fault's kind, and the name that it is about."""
    import ast

    from pyflakes.checker import Checker

    if (module := parse(text)) is None:
        return None
    found = set()
    for call in (node for node in ast.walk(module) if isinstance(node, ast.Call) and len(node.keywords) > 1):
        counts = Counter(keyword.arg for keyword in call.keywords if keyword.arg)
        found |= {("RepeatedKeyword", name) for name, count in counts.items() if count > 1}
    try:
        with warnings.catch_warnings(action="ignore"):
            reports = Checker(module).messages
    except RecursionError:
        return None
    found |= {(type(report).__name__, str(next(iter(report.message_args), ""))) for report in reports}
    return frozenset(fault for fault in found if fault[0] in _FAULTS)


def _definitions(text: str) -> Counter[str]:
    found = outline(text)
    return Counter(name.partition("#")[0] for name in (*found.functions, *found.classes)) if found else Counter()
