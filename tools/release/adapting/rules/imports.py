"""Imports are sets of names. Their order and layout are the branch's own business."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath

from ..edits import Lines, cut, diff, indentation, split_lines
from ..python import NAME, Imported, ImportStatement, Outline, outline
from ..regions import Region
from ..versions import File, Unsure
from ..words import lex

_WIDTH = 88
Scoped = tuple[tuple[str, ...], Imported]


def is_import(line: str) -> bool:
    return line.lstrip().startswith(("import ", "from ")) and ";" not in line


def only_imports(region: Region) -> Lines | None:
    """The branch's lines stand for now. `carry_imports` makes the change once the rest of the file is known."""
    if not region.sides.code:
        return None
    edits = diff(region.base, region.fix)
    changed = [line for edit in edits for line in (*cut(region.base, edit.old), *cut(region.fix, edit.new))]
    changed = [line for line in changed if line.strip()]
    return region.branch if changed and all(is_import(line) and not indentation(line) for line in changed) else None


def carry_imports(text: str, base: str, branch: str, fix: str) -> str:
    """`text` with the names that the fix imports, if it uses them, and without those that the fix stops using."""
    before, after = _imports(base), _imports(fix)
    text = _respelled(text, base, fix)
    for scope, name in [each for each in before if each not in after and each in _imports(text)]:
        is_imported_anew = any(other.binds == name.binds for each, other in after if (each, other) not in before)
        if not scope and (is_imported_anew or not _uses(text, name.binds)):
            text = _without(text, name)
    for scope, name in after:
        is_wanted = _uses(text, name.binds) or not _uses(fix, name.binds)
        if not scope and (scope, name) not in before and is_wanted and not _has(text, name):
            text = _with(text, name, fix)
    return text


def add_missing(text: str, names: Collection[str], sources: Sequence[str]) -> str:
    """`text` with an import for each of the undefined `names` that one of `sources` imports."""
    for source in sources:
        for scope, name in _imports(source):
            if name.binds in names and not scope and not _has(text, name):
                text = _with(text, name, source)
    return text


def without_unused(text: str, branch: str, fix: str) -> str:
    """`text` without the imports that have lost their last use, on the branch or on the way from the trunk."""
    kept = set(split_lines(text))
    on_branch = top_level_names(branch)
    suspects = set(NAME.findall("".join(line for line in split_lines(branch + fix) if line not in kept)))
    for name in top_level_names(text):
        is_suspect = name.binds in suspects and name.module != "__future__"
        if is_suspect and not _uses(text, name.binds) and _uses(branch if name in on_branch else fix, name.binds):
            text = _without(text, name)
    return text


def top_level_names(text: str) -> list[Imported]:
    return [name for scope, name in _imports(text) if not scope]


def can_import(file: File, name: Imported) -> bool:
    """False if the name comes from one of the project's modules, and the branch's version of that lacks it."""
    module = name.module or name.name
    dots = len(module) - len(module.lstrip("."))
    folders = [*PurePosixPath(file.path).parents][dots - 1 : dots] if dots else [PurePosixPath(), PurePosixPath("src")]
    for stem in (folder / module[dots:].replace(".", "/") for folder in folders):
        for path in (f"{stem}.py", f"{stem}/__init__.py"):
            if (on_trunk := file.surroundings.on_trunk(path)) is None:
                continue
            text = file.surroundings.after_merge(path)
            if text is None or name.module is None:
                return text is not None
            return name.name in NAME.findall(text) or name.name not in NAME.findall(on_trunk) or "import *" in text
    return True


def _respelled(text: str, base: str, fix: str) -> str:
    """The fix may change `x` to `x as x`, or back."""
    before, after = ({_plain(name): name for each in _top_level(side) for name in each.names} for side in (base, fix))
    changed = {before[name]: after[name] for name in before.keys() & after.keys() if before[name] != after[name]}
    for statement in reversed(_top_level(text)):
        if changed.keys() & statement.names:
            text = _rewritten(text, statement, [changed.get(name, name) for name in statement.names])
    return text


def _outline(text: str) -> Outline:
    if (found := outline(text)) is None:
        raise Unsure("the result would not parse")
    return found


def _imports(text: str) -> list[Scoped]:
    return [(each.scope, _plain(name)) for each in _outline(text).imports for name in each.names]


def _plain(name: Imported) -> Imported:
    """`x as x` only marks `x` as public."""
    return Imported(name.module, name.name, None) if name.alias == name.name else name


def _has(text: str, name: Imported) -> bool:
    """Whether the module binds the name already, even if it takes it from another place."""
    for scope, other in _imports(text):
        is_global = not any(block.startswith(("def ", "if TYPE_CHECKING")) for block in scope)
        if is_global and (other == name or (other.binds == name.binds != "*" and "." not in name.name + other.name)):
            return True
    return False


def _uses(text: str, name: str) -> bool:
    lines = list(split_lines(text))
    for statement in reversed(_outline(text).imports):
        del lines[statement.lines.start : statement.lines.stop]
    return (
        re.search(rf"^[^#\n]*?(?<![\w.]){re.escape(name)}\b", "".join(x for x in lines if name in x), re.M) is not None
    )


def _top_level(text: str) -> list[ImportStatement]:
    return [statement for statement in _outline(text).imports if not statement.scope]


def _without(text: str, name: Imported) -> str:
    statement = next(each for each in _top_level(text) if name in map(_plain, each.names))
    return _rewritten(text, statement, [each for each in statement.names if _plain(each) != name])


def _with(text: str, name: Imported, source: str) -> str:
    statements = _top_level(text)
    for statement in statements:
        if name.module and statement.names[0].module == name.module and "*" not in (name.name, statement.names[0].name):
            names = list(statement.names)
            if not name.alias and all(each.alias == each.name for each in names):
                name = Imported(name.module, name.name, name.name)
            names.insert(next((i for i, each in enumerate(names) if _rank(each) > _rank(name)), len(names)), name)
            return _rewritten(text, statement, names)
    lines = list(split_lines(text))
    spelled = next(each for statement in _top_level(source) for each in statement.names if _plain(each) == name)
    lines.insert(next(_places(text, name, source)), _rendered([spelled], vertical=False))
    return "".join(lines)


def _places(text: str, name: Imported, source: str) -> Iterator[int]:
    """Where a new statement could go, best first: beside the one that is its neighbour in `source`."""
    here = {_module(each.names[0]): each.lines for each in _top_level(text)}
    if name.module != "__future__":
        there = _top_level(source)
        own = next(each for each in there if name in map(_plain, each.names))
        for other in sorted(there, key=lambda each: _distance(source, each.lines, own.lines)):
            if place := here.get(_module(other.names[0])):
                is_above = other.lines.start < own.lines.start or other.names[0].module == "__future__"
                yield place.stop if is_above else place.start
        yield from (place.stop for place in here.values())
    yield _outline(text).preamble


def _distance(source: str, one: range, other: range) -> tuple[int, int]:
    """A blank line starts another group of imports."""
    between = split_lines(source)[min(one.stop, other.stop) : max(one.start, other.start)]
    return between.count("\n"), len(between)


def _module(name: Imported) -> tuple[bool, str]:
    return name.module is None, name.module or name.name


def _rank(name: Imported) -> tuple[bool, bool, str]:
    """isort's order: constants, then classes, then the rest."""
    return not (name.name.isupper() and len(name.name) > 1), not name.name[0].isupper(), name.name.lower()


def _rewritten(text: str, statement: ImportStatement, names: Sequence[Imported]) -> str:
    lines = split_lines(text)
    old = cut(lines, statement.lines)
    if any(word.text == ";" for word in lex("".join(old), code=True)):
        raise Unsure(f"line {statement.lines.start + 1} holds an import and another statement")
    new = list(split_lines(_rendered(names, vertical=len(old) > 1))) if names else []
    for line in old if new else ():
        code, mark, comment = line.rstrip().partition("#")
        if mark and not code.strip():
            new.insert(1, line)
        elif mark:
            place = next((i for i, each in enumerate(new) if each.strip() == code.strip()), 0)
            new[place] = f"{new[place].rstrip()}  #{comment}\n"
    return "".join([*lines[: statement.lines.start], *new, *lines[statement.lines.stop :]])


def _rendered(names: Sequence[Imported], *, vertical: bool) -> str:
    module = names[0].module
    start = f"from {module} import " if module else "import "
    line = start + ", ".join(map(str, names))
    if module and (vertical or len(line) > _WIDTH):
        return "".join([f"{start}(\n", *(f"    {name},\n" for name in names), ")\n"])
    return line + "\n"
