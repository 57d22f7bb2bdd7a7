"""A library's public names, read from its source without importing it."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import griffe

from .surface import Surface, function

_Member = griffe.Object | griffe.Alias


def describe(surface: Surface, package: str, folder: Path) -> None:
    top = griffe.load(
        package,
        search_paths=[folder],
        try_relative_path=False,
        allow_inspection=False,
        resolve_aliases=True,
        resolve_external=False,
    )
    assert isinstance(top, griffe.Module)
    modules = list(_public_modules(top))
    listed = {_origin(_target(member)) for module in modules if module.exports for member in _exported(module)}
    names = {
        f"{module.path}.{member.name}": _target(member)
        for module in modules
        for member in (_exported(module) if module.exports is not None else _implied(module, listed))
    }
    names_of = defaultdict(list)
    for name, target in names.items():
        names_of[_origin(target)].append(name)
    for module in modules:
        surface.add(griffe.Module(module.path))
    for name, target in names.items():
        _add(surface, name, target, names_of, ())


def _public_modules(module: griffe.Module) -> Iterator[griffe.Module]:
    yield module
    for member in module.members.values():
        if isinstance(member, griffe.Module) and not member.name.startswith("_"):
            yield from _public_modules(member)


def _exported(module: griffe.Module) -> list[_Member]:
    return [member for name, member in module.members.items() if name in (module.exports or ())]


def _implied(module: griffe.Module, listed: set[str]) -> Iterator[_Member]:
    """With no `__all__`: what it defines or star-imports of the things that other modules list, and `__version__`."""
    for name, member in module.members.items():
        is_own = not isinstance(member, griffe.Alias) or member.wildcard_imported
        if name == "__version__" or (is_own and not name.startswith("_") and _origin(_target(member)) in listed):
            yield member


def _target(member: _Member) -> _Member:
    """What a name leads to, through imports and through assignments such as `OldName = NewName`.

    Another package's object is not loaded, so it stays an alias.
    """
    seen = set()
    with suppress(griffe.AliasResolutionError, griffe.CyclicAliasError, KeyError):
        while member.path not in seen:
            seen.add(member.path)
            if isinstance(member, griffe.Alias):
                member = member.final_target
            elif isinstance(member, griffe.Attribute) and member.labels & {"module-attribute", "class-attribute"}:
                member = _named(member.value, member) or member
    return member


def _named(expression: str | griffe.Expr | None, user: griffe.Object) -> _Member | None:
    """The object of this package that an expression is a name for."""
    if isinstance(expression, griffe.ExprName | griffe.ExprAttribute):
        with suppress(KeyError, griffe.AliasResolutionError, griffe.CyclicAliasError):
            found: _Member = user.modules_collection[expression.canonical_path]
            return found
    return None


def _origin(target: _Member) -> str:
    return target.target_path if isinstance(target, griffe.Alias) else target.path


def _add(surface: Surface, name: str, target: _Member, names_of: dict[str, list[str]], outer: tuple[str, ...]) -> None:
    if isinstance(target, griffe.Function):
        surface.add(function(name, _signature(target)), target.path)
    elif isinstance(target, griffe.Class):
        surface.add(griffe.Class(name), target.path)
        for base in _ancestors(target, names_of):
            surface.add(griffe.Attribute(f"{name} as a subclass of {base}"), f"the bases of {target.path}")
        for key, member in target.all_members.items() if target.path not in outer else ():
            if not key.startswith("_") or (key.endswith("__") and key != "__slots__"):
                _add(surface, f"{name}.{key}", _target(member), names_of, (*outer, target.path))
        if "__init__" not in target.all_members and not _ancestors(target, {}):
            surface.add(function(f"{name}.__init__", ()), target.path)
    else:
        surface.add(griffe.Attribute(name), _origin(target))


def _ancestors(cls: griffe.Class, names_of: dict[str, list[str]]) -> set[str]:
    """What `isinstance` can ask about: our own classes by their public names, and those of other packages."""
    ours = cls.mro()
    found = {name for ancestor in ours for name in names_of.get(ancestor.path, ())}
    bases = {base if isinstance(base, str) else base.canonical_path for each in (cls, *ours) for base in each.bases}
    return found | {base for base in bases if not base.startswith(f"{cls.package.name}.")} - {
        "object",
        "typing.Generic",
    }


def _signature(target: griffe.Function) -> list[griffe.Parameter]:
    """Its parameters; and where it hands `**options` to a base class's method, the keywords that this one takes."""
    own = list(_parameters(target))
    if not isinstance(target.parent, griffe.Class) or not (call := _forwarding_call(target)):
        return own
    members = (base.members[target.name] for base in target.parent.mro() if target.name in base.members)
    if not isinstance(inherited := next(members, None), griffe.Function):
        return own
    taken = {parameter.name for parameter in own} | {keyword.arg for keyword in call.keywords}
    keywords = (griffe.ParameterKind.positional_or_keyword, griffe.ParameterKind.keyword_only)
    return own + [
        griffe.Parameter(parameter.name, kind=griffe.ParameterKind.keyword_only, default=parameter.default)
        for parameter in _signature(inherited)[len(call.args) :]
        if parameter.kind in keywords and parameter.name not in taken
    ]


def _forwarding_call(method: griffe.Function) -> ast.Call | None:
    """Its `super().method(..., **options)`."""
    rest = next((each.name for each in method.parameters if each.kind is griffe.ParameterKind.var_keyword), None)
    if rest is None:
        return None
    # Its lines are indented, so they parse only inside a block.
    calls = [node for node in ast.walk(ast.parse("\n".join(["if True:", *method.lines]))) if isinstance(node, ast.Call)]
    for call in calls:
        if ast.unparse(call.func) == f"super().{method.name}" and f"**{rest}" in map(ast.unparse, call.keywords):
            return call
    return None


def _parameters(target: griffe.Function) -> Iterator[griffe.Parameter]:
    """Without what callers cannot see: `self`, and the names of positional-only and variadic parameters."""
    is_bound = isinstance(target.parent, griffe.Class) and "staticmethod" not in target.labels
    for position, parameter in enumerate(target.parameters):
        kind, default = parameter.kind, parameter.default
        if is_bound and position == 0 and kind is not griffe.ParameterKind.var_positional:
            continue
        nameless = {
            griffe.ParameterKind.positional_only: f"argument {position + 1 - is_bound}",
            griffe.ParameterKind.var_positional: "*args",
            griffe.ParameterKind.var_keyword: "**kwargs",
        }
        # A constant's value is the default, whatever the constant is called.
        if isinstance(constant := _target(named) if (named := _named(default, target)) else None, griffe.Attribute):
            default = constant.value if isinstance(constant.parent, griffe.Module) else default
        name = nameless.get(kind, parameter.name) if kind else parameter.name
        yield griffe.Parameter(name, kind=kind, default=None if default is None else str(default))
