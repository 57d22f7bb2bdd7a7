"""rlcore's objects work together through named interfaces, and other libraries' internals stay in one package."""

import ast
from pathlib import Path

import rlcore

#: Lower this when a change removes some. To add one, give the two objects an interface instead.
MOST_PRIVATE_ACCESSES = 87
#: Public, in spite of the underscore.
STANDARD_LIBRARY = {"_exit", "_replace"}

ROOT = Path(rlcore.__file__).parent
NODES = [
    (path.relative_to(ROOT), node) for path in ROOT.rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))
]
OUTSIDE_PRIVATE_API = [(path, node) for path, node in NODES if path.parts[0] != "_private_api"]


def is_private_access(node):
    if not isinstance(node, ast.Attribute) or not node.attr.startswith("_") or node.attr.startswith("__"):
        return False
    return node.attr not in STANDARD_LIBRARY and ast.unparse(node.value) not in ("self", "cls", "super()")


def defined_name(node):
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return node.name
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return node.id
    if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and not is_private_access(node):
        return node.attr
    return None


def test_objects_rarely_reach_into_one_another():
    assert sum(is_private_access(node) for _, node in OUTSIDE_PRIVATE_API) <= MOST_PRIVATE_ACCESSES


def test_only_one_package_reaches_into_other_libraries():
    nodes = OUTSIDE_PRIVATE_API
    ours = {defined_name(node) for _, node in nodes}
    assert [f"{path}:{node.lineno}" for path, node in nodes if is_private_access(node) and node.attr not in ours] == []
