"""Editing a function's source so that it does the same work, but more slowly."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# `__import__` keeps the edit inside the function, as most edits are.
_CLOCK = '__import__("time").perf_counter_ns'
_WAIT = f"_until = {_CLOCK}() + {{nanoseconds}}\nwhile {_CLOCK}() < _until:\n    pass"
# The wait starts after its own arithmetic, which would otherwise use up half of it in a call of 20 µs.
_STRETCH = """
_start = _now()
try:
    pass
finally:
    _extra = int((_now() - _start) * {share})
    _until = _now() + _extra
    while _now() < _until:
        pass
"""


@dataclass(frozen=True)
class Place:
    file: Path
    name: str
    """Qualified by its class, if it has one."""

    def wait(self, seconds: float) -> None:
        """Each call first spins for so long."""
        tree = ast.parse(self.file.read_text())
        function = dict(_functions(tree))[self.name]
        function.body[:0] = ast.parse(_WAIT.format(nanoseconds=round(1e9 * seconds))).body
        self.file.write_text(ast.unparse(tree))

    def stretch(self, share: float) -> None:
        """Each call then spins for that share of the time it took. Compare it with a share of 0."""
        tree = ast.parse(self.file.read_text())
        function = dict(_functions(tree))[self.name]
        start, attempt = ast.parse(_STRETCH.format(share=share)).body
        assert isinstance(attempt, ast.Try)
        attempt.body = function.body
        function.body = [start, attempt]
        self.file.write_text(f"{ast.unparse(tree)}\nfrom time import perf_counter_ns as _now\n")


def places(folder: Path) -> list[Place]:
    """Every function and method under it, apart from those that are decorated as compiled."""
    found = []
    for file in sorted(folder.rglob("*.py")):
        for name, function in _functions(ast.parse(file.read_text())):
            decorators = " ".join(map(ast.unparse, function.decorator_list))
            if not any(word in decorators for word in ("compiled", "intrinsic", "overload")):
                found.append(Place(file, name))
    return found


def _functions(scope: ast.Module | ast.ClassDef, prefix: str = "") -> Iterator[tuple[str, ast.FunctionDef]]:
    for node in scope.body:
        if isinstance(node, ast.FunctionDef):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from _functions(node, f"{prefix}{node.name}.")
