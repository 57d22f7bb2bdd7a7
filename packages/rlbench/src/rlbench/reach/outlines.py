"""A Python file as its functions and its other statements, with the names that each defines and mentions.

Comments, docstrings and layout are left out, so changing them changes nothing here.
"""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, NamedTuple

_Definition = ast.FunctionDef | ast.AsyncFunctionDef
# These only wrap or describe what they decorate. Any other decorator may register it somewhere.
_PLAIN_DECORATOR = re.compile(
    r"(\w+\.)*(property|setter|deleter|staticmethod|classmethod|abstractmethod|overload|override|final|dataclass|wraps"
    r"|cache|lru_cache|"
    r"cached_property|contextmanager|total_ordering|singledispatch|no_grad|fixture)|pytest\.mark\.\w+"
)
_NEVER_TRUE = re.compile(r"(\w+\.)?TYPE_CHECKING|__name__ == '__main__'")
_COMPILER = re.compile(r"jit|vectorize|compile|script")


class Mention(NamedTuple):
    scope: str
    """A file for a plain name in it, a module's last name for an import from it, or `.` for any object's attribute."""
    name: str


@dataclass(frozen=True)
class Statement:
    """Something that runs when the file is imported."""

    code: str
    defines: frozenset[str] = frozenset()
    mentions: frozenset[Mention] = field(default=frozenset(), compare=False)
    kind: str = "value"
    """`import`, `def`, `value`, or `effect` for one that may change anything."""
    callees: frozenset[str] = field(default=frozenset(), compare=False)
    unused: bool = field(default=False, compare=False)
    """It is an import whose name the file never uses, so it may be there for what importing does."""


@dataclass
class Function:
    """All the definitions of one qualified name, with whatever is nested in them."""

    code: str = ""
    mentions: set[Mention] = field(default_factory=set)
    decorated: bool = False


@dataclass
class Outline:
    path: str
    functions: dict[str, Function] = field(default_factory=dict)
    statements: list[Statement] = field(default_factory=list)
    star_imports: set[str] = field(default_factory=set)
    passed: set[str] = field(default_factory=set)
    """The names that it gives to a call as arguments."""
    compiled: set[str] = field(default_factory=set)
    """Those of them that go to something that sounds like a compiler."""


def module_name(path: str) -> str:
    file = PurePosixPath(path)
    return file.parent.name if file.stem == "__init__" else file.stem


def parse(source: bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return None


def outline(path: str, source: bytes) -> Outline:
    found = Outline(path)
    if (tree := parse(source)) is None:
        found.statements.append(Statement(repr(source), kind="effect"))
        return found
    for node in ast.walk(tree):
        _drop_strings(node)
        _note_arguments(found, node)
    _Reader(found).read(tree.body, condition=[])
    return found


class _Reader:
    def __init__(self, found: Outline) -> None:
        self._found = found
        self._definitions: Counter[frozenset[str]] = Counter()
        self._used: set[Mention] = set()

    def read(self, body: list[ast.stmt], condition: list[ast.expr]) -> None:
        """`condition` holds the tests of the `if` statements around it."""
        self._used |= self._mentions(body)
        for node in body:
            match node:
                case ast.If() if _NEVER_TRUE.fullmatch(ast.unparse(node.test)):
                    self.read(node.orelse, condition)
                case ast.If():
                    self.read(node.body, [*condition, node.test])
                    self.read(node.orelse, [*condition, ast.UnaryOp(ast.Not(), node.test)])
                case ast.Import() | ast.ImportFrom():
                    self._import(node, condition)
                case ast.FunctionDef() | ast.AsyncFunctionDef():
                    self._function(node, "", decorated=False)
                    self._add(f"def {node.name}", {node.name}, [], "def", condition)
                case ast.ClassDef():
                    self._class(node, "", condition)
                case ast.Assign(targets=[ast.Name(id="__all__")], value=ast.List(names) | ast.Tuple(names)):
                    for name in names:
                        self._add(f"export {ast.dump(name)}", {ast.unparse(name).strip("'")}, [], "def", condition)
                case _:
                    self._other(node, condition)

    def _add(
        self, code: str, names: set[str], nodes: Iterable[ast.AST], kind: str, condition: list[ast.expr], **details: Any
    ) -> None:
        defines = frozenset(names)
        if defines:  # Of two definitions of a name, the later one wins.
            self._definitions[defines] += 1
        code = f"{self._definitions[defines]} {[*map(ast.dump, condition)]} {code}"
        mentions = frozenset(self._mentions([*nodes, *condition]))
        self._found.statements.append(Statement(code, defines, mentions, kind, **details))

    def _import(self, node: ast.Import | ast.ImportFrom, condition: list[ast.expr]) -> None:
        for alias in node.names:
            one: ast.stmt = ast.Import([alias])
            if isinstance(node, ast.ImportFrom):
                one = ast.ImportFrom(node.module, [alias], node.level)
                if alias.name == "*":
                    self._found.star_imports.add(self._source(node))
            name = alias.asname or alias.name.partition(".")[0]
            last = alias.asname or alias.name.rpartition(".")[2]
            unused = self._used.isdisjoint([Mention(self._found.path, last), Mention(".", last)])
            self._add(ast.dump(one), {name}, [one], "import", condition, unused=unused)

    def _function(self, node: _Definition, prefix: str, decorated: bool) -> None:
        function = self._found.functions.setdefault(prefix + node.name, Function())
        function.code += ast.dump(node)
        function.mentions |= self._mentions([node])
        function.decorated |= self._decorators(node, prefix) or decorated

    def _class(self, node: ast.ClassDef, prefix: str, condition: list[ast.expr]) -> None:
        """Its statement is all but the bodies of its methods. Adding one may override another."""
        decorated = self._decorators(node, prefix)
        prefix = f"{prefix}{node.name}."
        parts: list[ast.AST] = [*node.decorator_list, *node.bases, *node.keywords]
        methods = set()
        for member in node.body:
            if isinstance(member, _Definition):
                self._function(member, prefix, decorated)
                methods.add(member.name)
            elif isinstance(member, ast.ClassDef):
                self._class(member, prefix, condition)
            else:
                parts.append(member)
        code = f"class {prefix} {sorted(methods)} {[*map(ast.dump, parts)]}"
        self._add(code, set(prefix.split(".")[:-1]), parts, "value", condition)

    def _decorators(self, node: _Definition | ast.ClassDef, prefix: str) -> bool:
        """Returns whether it has one that is not known to be plain."""
        texts = [ast.unparse(decorator) for decorator in node.decorator_list]
        unknown = [text for text in texts if not _PLAIN_DECORATOR.fullmatch(text.partition("(")[0])]
        if unknown:
            self._add(f"{unknown} {prefix}{node.name}", set(), [], "effect", [])
        return bool(unknown)

    def _other(self, node: ast.stmt, condition: list[ast.expr]) -> None:
        names, callees, kind = set(), set(), "value"
        for part in ast.walk(node):
            match part:
                case ast.Name(id=name, ctx=ast.Store() | ast.Del()):
                    names.add(name)
                case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                    names.add(name)
                case ast.alias():
                    names.add(part.asname or part.name.partition(".")[0])
                case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
                    callees.add(name)
                case ast.Expr() | ast.Raise() | ast.Assert() | ast.With():
                    kind = "effect"
                case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                    kind = "effect"
        self._add(ast.dump(node), names, [node], kind, condition, callees=frozenset(callees))

    def _mentions(self, nodes: Iterable[ast.AST]) -> set[Mention]:
        found = set()
        for node in (part for whole in nodes for part in ast.walk(whole)):
            match node:
                case ast.Name(id=name):
                    found.add(Mention(self._found.path, name))
                case ast.Attribute(attr=name):
                    found.add(Mention(".", name))
                case ast.Constant(value=str(text)) if re.fullmatch(r"[\w.:]{1,200}", text):  # As for `getattr`.
                    found |= {Mention(".", name) for name in re.findall(r"\w+", text)}
                case ast.ImportFrom():
                    found |= {Mention(self._source(node), alias.name) for alias in node.names}
        return found

    def _source(self, node: ast.ImportFrom) -> str:
        if node.module:
            return node.module.rpartition(".")[2]
        package = PurePosixPath(self._found.path).parent
        for _ in range(node.level - 1):
            package = package.parent
        return package.name


def _drop_strings(node: ast.AST) -> None:
    """A string that stands alone is a docstring."""
    if isinstance(node, ast.Module | ast.ClassDef | _Definition):
        node.body = [line for line in node.body if not _is_docstring(line)]


def _is_docstring(line: ast.stmt) -> bool:
    return isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant)


def _note_arguments(found: Outline, node: ast.AST) -> None:
    if not isinstance(node, ast.Call):
        return
    for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
        if isinstance(argument, ast.Name | ast.Attribute):
            name = argument.id if isinstance(argument, ast.Name) else argument.attr
            found.passed.add(name)
            if _COMPILER.search(ast.unparse(node.func)):
                found.compiled.add(name)
