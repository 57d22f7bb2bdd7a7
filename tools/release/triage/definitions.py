"""What the source of a Python file says about its tests, without running it."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

_LEAST_LIKENESS = 0.6
_SKIP = re.compile(r"skip|xfail|expectedFailure")


class Parameter(NamedTuple):
    """One argument of a `parametrize` mark."""

    name: str
    values: tuple[str, ...] | None
    """Their source. None if they are computed."""


@dataclass(frozen=True)
class Definition:
    """A test function, without its name, comments and layout."""

    body: str
    decorators: str
    outer_marks: str = field(default="", compare=False)
    """Those of its classes and its module."""
    parameters: tuple[Parameter, ...] = field(default=(), compare=False)
    collected: bool = field(default=True, compare=False)
    """Whether pytest's default settings find it."""

    @property
    def skips(self) -> int:
        return len(_SKIP.findall(self.outer_marks + self.decorators + self.body))

    def resembles(self, other: "Definition") -> bool:
        return SequenceMatcher(None, self.body.split(), other.body.split()).ratio() >= _LEAST_LIKENESS

    def values_missing_from(self, other: "Definition") -> list[str]:
        if any(each.values is None for each in other.parameters):
            return []
        ours = Counter(value for each in self.parameters for value in each.values or ())
        theirs = Counter(value for each in other.parameters for value in each.values or ())
        return list(ours - theirs)

    def numbering_in(self, other: "Definition") -> dict[str, str]:
        """The other id of each value that has moved. pytest numbers a value that it cannot print, as in `config2`."""
        theirs = dict(other.parameters)
        found = {}
        for name, values in self.parameters:
            before = theirs.get(name) or ()
            for position, value in enumerate(values or ()):
                if before.count(value) == 1 and before.index(value) != position:
                    found[f"{name}{position}"] = f"{name}{before.index(value)}"
        return found


def definitions_in(module: ast.Module) -> dict[str, Definition]:
    """Each test function, by its name with its classes."""
    return dict(_Module(module).definitions(module, "", (), collected=True))


class _Module:
    def __init__(self, tree: ast.Module) -> None:
        self._tree = tree
        self._constants = _assignments(tree)

    def definitions(
        self, holder: ast.AST, prefix: str, marks: Sequence[ast.expr], *, collected: bool
    ) -> Iterator[tuple[str, Definition]]:
        assigned = _assignments(holder)
        if own := assigned.get("pytestmark"):
            marks = [*marks, *_elements(own)]
        if switch := assigned.get("__test__"):
            collected = ast.unparse(switch) != "False"
        for child in ast.iter_child_nodes(holder):
            if isinstance(child, ast.ClassDef):
                found = collected and self._is_collected(child)
                inner_marks = [*marks, *child.decorator_list]
                yield from self.definitions(child, f"{prefix}{child.name}::", inner_marks, collected=found)
            elif isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
                decorators = _source(child.decorator_list)
                if child.name.startswith("test") and "fixture" not in decorators:
                    body = _source(child.body[1:] if ast.get_docstring(child) else child.body)
                    parameters = tuple(self._parameters([*marks, *child.decorator_list]))
                    yield prefix + child.name, Definition(body, decorators, _source(marks), parameters, collected)
            elif isinstance(child, ast.If | ast.Try | ast.With):
                yield from self.definitions(child, prefix, marks, collected=collected)

    def _is_collected(self, holder: ast.ClassDef) -> bool:
        """A class with a base may be a `TestCase`, and the tests of a base run in its heirs."""
        if holder.bases or holder.name in self._bases:
            return True
        has_constructor = any(isinstance(each, ast.FunctionDef) and each.name == "__init__" for each in holder.body)
        return holder.name.startswith("Test") and not has_constructor

    @cached_property
    def _bases(self) -> set[str]:
        classes = (each for each in self._tree.body if isinstance(each, ast.ClassDef))
        return {ast.unparse(base) for each in classes for base in each.bases}

    def _parameters(self, marks: Sequence[ast.expr]) -> Iterator[Parameter]:
        for mark in map(self._resolved, marks):
            if not (isinstance(mark, ast.Call) and ast.unparse(mark.func).endswith("parametrize")):
                continue
            arguments = [self._resolved(each) for each in mark.args[:2]]
            if len(arguments) < 2 or not _is_written_out(arguments[1]):
                yield Parameter("", None)
                continue
            names = re.findall(r"\w+", ast.unparse(arguments[0]))
            rows = [_row(case, len(names)) for case in _elements(arguments[1])]
            if any(len(row) != len(names) for row in rows):
                yield Parameter("", None)
                continue
            for position, name in enumerate(names):
                yield Parameter(name, tuple(ast.unparse(row[position]) for row in rows))

    def _resolved(self, value: ast.expr) -> ast.expr:
        return self._constants.get(value.id, value) if isinstance(value, ast.Name) else value


def _row(case: ast.expr, width: int) -> list[ast.expr]:
    """The values that one case gives to that many arguments."""
    if isinstance(case, ast.Call) and ast.unparse(case.func) in ("param", "pytest.param"):
        return case.args
    return [case] if width == 1 else _elements(case)


def _is_written_out(values: ast.expr) -> bool:
    return isinstance(values, ast.List | ast.Tuple) and not any(isinstance(each, ast.Starred) for each in values.elts)


def _elements(value: ast.expr) -> list[ast.expr]:
    return value.elts if isinstance(value, ast.List | ast.Tuple) else [value]


def _assignments(holder: ast.AST) -> dict[str, ast.expr]:
    statements = (each for each in ast.iter_child_nodes(holder) if isinstance(each, ast.Assign))
    return {target.id: each.value for each in statements for target in each.targets if isinstance(target, ast.Name)}


def _source(nodes: Sequence[ast.AST]) -> str:
    return "\n".join(map(ast.unparse, nodes))
