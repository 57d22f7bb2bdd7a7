"""What an adapted Python file must pass. A fault that the branch or the fix has already is not held against it."""

import ast
import warnings
from collections import Counter
from functools import lru_cache

from pyflakes.checker import Checker
from pyflakes.messages import Message

from .python import outline, parse
from .versions import Unsure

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


class RepeatedKeyword(Message):
    def __init__(self, filename: str, call: ast.Call, name: str) -> None:
        super().__init__(filename, call)
        self.message_args = (name,)


class _Checker(Checker):
    """pyflakes leaves a repeated keyword to the compiler."""

    def CALL(self, node: ast.Call) -> None:
        names = [keyword.arg for keyword in node.keywords if keyword.arg]
        for name in {name for name in names if names.count(name) > 1}:
            self.messages.append(RepeatedKeyword(self.filename, node, name))
        super().CALL(node)


def undefined_names(text: str, branch: str, fix: str) -> set[str]:
    return {name for kind, name in _new_faults(text, branch, fix) if kind in _UNDEFINED}


def check_python(text: str, branch: str, fix: str) -> None:
    for kind, name in _new_faults(text, branch, fix):
        raise Unsure(f"the result would {_FAULTS[kind].format(name)}")
    for name, count in _definitions(text).items():
        if count > 1 and count > _definitions(branch)[name] and count > _definitions(fix)[name]:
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
    if (module := parse(text)) is None:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            reports = _Checker(module).messages
    except RecursionError:
        return None
    found = {(type(report).__name__, str(next(iter(report.message_args), ""))) for report in reports}
    return frozenset(fault for fault in found if fault[0] in _FAULTS)


@lru_cache(maxsize=4)
def _definitions(text: str) -> Counter[str]:
    found = outline(text)
    return Counter(name.partition("#")[0] for name in (*found.functions, *found.classes)) if found else Counter()
