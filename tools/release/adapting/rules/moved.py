"""A function that the fix changes is in another file on the branch, or the branch never had it."""

from ..definitions import Homeless
from ..edits import cut, split_lines
from ..pairing import ALIKE
from ..python import outline, own_name
from ..versions import MOST_FILES, File, Unsure, is_python
from ..words import bag, likeness


def find_home(file: File, function: Homeless) -> tuple[str, str] | None:
    """The branch's file that has the function, and its qualified name there. None if the branch never had it."""
    name = own_name(function.name)
    owner = function.name.rpartition(".")[0].rpartition(".")[2]
    paths = file.surroundings.files_with([f"class {owner}" if name.startswith("__") and owner else f"def {name}("])
    homes = [
        (path, found)
        for path in [path for path in paths if is_python(path) and path != file.path][:MOST_FILES]
        for found in _left_behind(file, path, function)
    ]
    if len(homes) == 1:
        return homes[0]
    if homes or (file.is_program and _has_trace(file, function)):
        raise Unsure(f"the branch seems to have {function.name} in another form")
    return None


def _left_behind(file: File, path: str, function: Homeless) -> list[str]:
    """The functions like it, of the same name, that the branch has in `path` and the trunk no longer does."""
    text, later = file.surroundings.on_branch(path) or "", file.surroundings.on_trunk(path) or ""
    name = own_name(function.name)
    if text.count(f"def {name}(") <= later.count(f"def {name}(") or (here := outline(text)) is None:
        return []
    there = outline(later)
    lines = split_lines(text)
    return [
        found
        for found, place in here.functions.items()
        if own_name(found) == name
        and (there is None or found not in there.functions)
        and (
            found == function.name or likeness(bag(function.base, True), bag("".join(cut(lines, place)), True)) >= ALIKE
        )
    ]


def _has_namesake(file: File, function: Homeless) -> bool:
    """Whether the trunk has only made the function private, or public, however much it has changed it."""
    here = outline(file.surroundings.on_branch(file.path) or "")
    there = outline(file.surroundings.on_trunk(file.path) or "")
    gone = here.functions.keys() - there.functions.keys() if here and there else ()
    return any(own_name(name).strip("_") == own_name(function.name).strip("_") for name in gone)


def _has_trace(file: File, function: Homeless) -> bool:
    """Whether the trunk may have made the function out of code that the branch still has."""
    body = split_lines(function.base)[1:]
    changed = [line for line in body if line not in split_lines(function.fix)]
    return _has_namesake(file, function) or file.has_elsewhere(body) or file.has_elsewhere(changed)
