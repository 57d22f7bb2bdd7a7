"""What the rules need to know of a Python file. Syntax trees are large, so only these facts are kept."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from .edits import indentation

NAME = re.compile(r"[^\W\d]\w*")
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


@dataclass(frozen=True)
class Imported:
    """`from module import name as alias`. `module` has its leading dots, and is None for a plain `import name`."""

    module: str | None
    name: str
    alias: str | None

    @property
    def binds(self) -> str:
        return self.alias or self.name.partition(".")[0]

    def __str__(self) -> str:
        return f"{self.name} as {self.alias}" if self.alias else self.name


@dataclass(frozen=True)
class ImportStatement:
    lines: range
    scope: tuple[str, ...]
    """The blocks that it is in, outermost first."""
    names: tuple[Imported, ...]


@dataclass(frozen=True)
class Outline:
    """A qualified name that is defined again, as by a property's setter, has `#2` after it the second time."""

    functions: Mapping[str, range]
    """The lines of each function and method, with its decorators. One inside a function is part of that."""
    classes: Mapping[str, range]
    imports: tuple[ImportStatement, ...]
    preamble: int
    """How many lines come before the first statement that is not the docstring."""


@lru_cache(maxsize=1)
def parse(text: str) -> ast.Module | None:
    """The lines of a method or a block parse too, as the body of an `if`. Do not edit the tree: it is shared."""
    source = text.removeprefix("\ufeff").encode(errors="replace").decode()
    if "\r" in source.replace("\r\n", "\n"):
        return None  # Python would end a line there, and git would not.
    first = next((line for line in source.split("\n") if line.strip() and not line.lstrip().startswith("#")), "")
    try:
        with warnings.catch_warnings(action="ignore"):
            if indentation(first):
                return ast.increment_lineno(ast.parse(f"if 1:\n{source}"), -1)
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@lru_cache(maxsize=64)
def outline(text: str) -> Outline | None:
    """None if `text` does not parse."""
    if (module := parse(text)) is None:
        return None
    functions: dict[str, range] = {}
    classes: dict[str, range] = {}
    imports = []
    seen: Counter[str] = Counter()
    for node, parents in statements(module):
        if isinstance(node, ast.Import | ast.ImportFrom):
            imports.append(ImportStatement(span(node), tuple(map(_label, parents)), _imported(node)))
        elif isinstance(node, _Definition):
            owners = [parent for parent in parents if isinstance(parent, _Definition)]
            if all(isinstance(owner, ast.ClassDef) for owner in owners):
                name = ".".join(each.name for each in (*owners, node))
                seen[name] += 1
                found = classes if isinstance(node, ast.ClassDef) else functions
                found[name if seen[name] == 1 else f"{name}#{seen[name]}"] = span(node)
    body = module.body[1:] if ast.get_docstring(module, clean=False) is not None else module.body
    preamble = span(body[0]).start if body else text.count("\n")
    return Outline(functions, classes, tuple(imports), preamble)


def outline_of(lines: Sequence[str]) -> Outline | None:
    return outline("".join(lines))


def statements(node: ast.AST, parents: tuple[ast.AST, ...] = ()) -> Iterator[tuple[ast.AST, tuple[ast.AST, ...]]]:
    """Every statement at any depth, and the blocks that it is in."""
    for field in ("body", "handlers", "cases", "orelse", "finalbody"):
        for child in getattr(node, field, ()):
            yield child, parents
            yield from statements(child, (*parents, child))


def span(node: ast.stmt) -> range:
    first = min([node, *getattr(node, "decorator_list", ())], key=lambda each: each.lineno)
    return range(first.lineno - 1, node.end_lineno or node.lineno)


def own_name(qualified: str) -> str:
    return qualified.partition("#")[0].rpartition(".")[2]


def _label(block: ast.AST) -> str:
    if isinstance(block, _Definition):
        return f"def {block.name}"
    if isinstance(block, ast.If):
        return f"if {ast.unparse(block.test)}"
    return type(block).__name__


def _imported(node: ast.Import | ast.ImportFrom) -> tuple[Imported, ...]:
    module = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else None
    return tuple(Imported(module, alias.name, alias.asname) for alias in node.names)
