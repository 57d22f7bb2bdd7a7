"""Mutations that may break code, and edits that cannot."""

import ast
import copy
import random
from collections.abc import Iterator
from dataclasses import dataclass

Function = ast.FunctionDef | ast.AsyncFunctionDef
Files = dict[str, str | None]
"""New contents by path. None deletes the file."""

_OPERATORS: dict[type[ast.AST], list[type[ast.operator]]] = {
    ast.Add: [ast.Sub, ast.Mult],
    ast.Sub: [ast.Add, ast.Mult],
    ast.Mult: [ast.Add, ast.Div],
    ast.Div: [ast.Mult],
    ast.BitOr: [ast.BitAnd],
}
_COMPARISONS: dict[type[ast.AST], type[ast.cmpop]] = {
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Lt: ast.GtE,
    ast.Gt: ast.LtE,
    ast.LtE: ast.Gt,
    ast.GtE: ast.Lt,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
}


@dataclass(frozen=True)
class Mutation:
    """One expression replaced within its line, so that no other line moves."""

    line: int
    start: int
    end: int
    code: str

    def apply(self, source: str) -> str:
        lines = source.encode().split(b"\n")
        old = lines[self.line - 1]
        lines[self.line - 1] = old[: self.start] + self.code.encode() + old[self.end :]
        return b"\n".join(lines).decode()


def mutations(source: str) -> list[Mutation]:
    found = []
    for function in _functions(source):
        for node in (node for statement in function.body for node in _outside_strings(statement)):
            for old, code in _replacements(node):
                if old.lineno == old.end_lineno and old.end_col_offset:
                    found.append(Mutation(old.lineno, old.col_offset, old.end_col_offset, f"({code})"))
    return list(dict.fromkeys(found))


def _outside_strings(node: ast.AST) -> Iterator[ast.AST]:
    if not isinstance(node, ast.JoinedStr):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _outside_strings(child)


def _replacements(node: ast.AST) -> Iterator[tuple[ast.expr, str]]:
    match node:
        case ast.BinOp():
            for operator in _OPERATORS.get(type(node.op), ()):
                yield node, ast.unparse(ast.BinOp(node.left, operator(), node.right))
            if type(node.op) in (ast.Add, ast.Sub, ast.Mult):
                yield from ((node, f"({ast.unparse(node)}) * {factor}") for factor in (1.001, 2))
        case ast.Compare(ops=[comparison]):
            yield node, ast.unparse(ast.Compare(node.left, [_COMPARISONS[type(comparison)]()], node.comparators))
        case ast.BoolOp():
            yield node, ast.unparse(ast.BoolOp(ast.Or() if isinstance(node.op, ast.And) else ast.And(), node.values))
        case ast.Constant(value=bool(value)):
            yield node, str(not value)
        case ast.Constant(value=int(value) | float(value)):
            yield from ((node, str(value + step)) for step in (1, -1))
        case ast.Constant(value=str(text)) if len(text) < 30:
            yield node, repr(f"{text}x")
        case ast.If() | ast.IfExp():
            yield node.test, f"not ({ast.unparse(node.test)})"
        case ast.Return(value=ast.expr() as returned) | ast.Assign(value=returned):
            yield returned, "None"
        case ast.Call(args=[first, second, *_]) if not any(isinstance(each, ast.Starred) for each in (first, second)):
            swapped = copy.copy(node)
            swapped.args = [second, first, *node.args[2:]]
            yield node, ast.unparse(swapped)


def _functions(source: str) -> list[Function]:
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, Function)]


def function_at(source: str, line: int) -> Function:
    """The outermost one."""
    return next(each for each in _functions(source) if each.lineno <= line <= (each.end_lineno or 0))


def with_comments(source: str, chance: random.Random) -> str:
    """Every line moves down."""
    return "# A remark.\n" * chance.randint(1, 9) + source


def reformatted(source: str, line: int) -> str:
    """The function at that line, without its comments and with each statement on one line."""
    function, lines = function_at(source, line), source.split("\n")
    start = min(node.lineno for node in (function, *function.decorator_list))
    margin = " " * function.col_offset
    lines[start - 1 : function.end_lineno] = [margin + each for each in ast.unparse(function).split("\n")]
    return "\n".join(lines)


def with_a_local_renamed(source: str, line: int, chance: random.Random) -> str:
    """In the function at that line. One that has no plain local variable is left as it is."""
    nodes = list(ast.walk(function_at(source, line)))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bound_otherwise = {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound_otherwise |= {name for node in nodes if isinstance(node, ast.Nonlocal | ast.Global) for name in node.names}
    in_strings = (inner for node in nodes if isinstance(node, ast.JoinedStr) for inner in ast.walk(node))
    bound_otherwise |= {node.id for node in in_strings if isinstance(node, ast.Name)}
    if not (assigned := sorted({node.id for node in names if isinstance(node.ctx, ast.Store)} - bound_otherwise)):
        return source
    chosen = chance.choice(assigned)
    for name in sorted((name for name in names if name.id == chosen), key=lambda name: -name.col_offset):
        source = Mutation(name.lineno, name.col_offset, name.col_offset, "the_").apply(source)
    return source
