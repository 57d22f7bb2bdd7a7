"""The trunk has renamed something since the branch left it, so the fix is respelled with the branch's name."""

import builtins
import keyword
import re
from collections.abc import Iterator

from ..edits import Lines, diff, split_lines
from ..python import NAME
from ..versions import MOST_FILES, File
from ..words import keys, lex


def renames(file: File, base: str, branch: str, fix: str) -> dict[str, str]:
    """The branch's name for each of the trunk's that the fix's own lines use.

    It must stand in that name's place in lines that are otherwise the same, and neither side may have the other's.
    """
    before, after = split_lines(base), split_lines(fix)
    used = {name for edit in diff(before, after) for j in edit.new for name in NAME.findall(after[j])}
    on_trunk, on_branch = set(NAME.findall(base + fix)), set(NAME.findall(branch))
    wanted = {name for name in used - on_branch if not keyword.iskeyword(name) and not hasattr(builtins, name)}
    found: dict[str, set[str]] = {}
    foreign = set()
    for new, old, is_foreign in _substitutions(base, branch, wanted):
        found.setdefault(new, set()).add(old)
        foreign |= {new} if is_foreign else set()
    single = {new: old for new, (old, *others) in found.items() if not others and NAME.fullmatch(old)}
    return {
        new: old
        for new, old in single.items()
        if old not in on_trunk and not keyword.iskeyword(old) and (new not in foreign or _was_renamed(file, old, new))
    }


def _was_renamed(file: File, old: str, new: str) -> bool:
    """Whether the project's own definition has changed its name. `md5` and `sha256` are simply two things."""
    surroundings = file.surroundings
    if surroundings.files_with([new]):
        return False
    for path in surroundings.files_with([old])[:MOST_FILES]:
        here, there = surroundings.on_branch(path) or "", surroundings.on_trunk(path) or ""
        if _defines(here, old) and _defines(there, new) and not _defines(there, old):
            return True
    return False


def _defines(text: str, name: str) -> bool:
    """As a function, a class, a variable, an attribute or a parameter."""
    pattern = rf"\b(?:def|class) {name}\b|^\s*(?:self\.)?{name}(?: = |: )|\bdef [^\n]*[(,] ?{name}\b"
    return re.search(pattern, text, re.MULTILINE) is not None


def respelled(text: str, names: dict[str, str]) -> str:
    """Strings and comments are left alone."""
    if not names:
        return text
    return "".join(word.gap + names.get(word.text, word.text) for word in lex(text, code=True))


def _substitutions(base: str, branch: str, wanted: set[str]) -> Iterator[tuple[str, str, bool]]:
    """The trunk's name, the branch's word in its place, and whether another file may define it."""
    before, ours = split_lines(base), split_lines(branch)
    for edit in diff(before, ours) if wanted else ():
        for line in (keys(before[i], True) for i in edit.old if wanted & set(NAME.findall(before[i]))):
            for other in (keys(ours[j], True) for j in edit.new[:50]):
                differing = [i for i, (a, b) in enumerate(zip(line, other, strict=False)) if a != b]
                if len(line) == len(other) and len({line[i] for i in differing}) <= len(line) / 3:
                    for i in differing:
                        if line[i] in wanted:
                            yield line[i], other[i], _is_defined_elsewhere(line, i)


def _is_defined_elsewhere(line: Lines, index: int) -> bool:
    """An attribute, an imported name, or the keyword of an argument."""
    is_keyword = index > 0 and line[index - 1] in "(," and line[index + 1 : index + 2] == ("=",) and "def" not in line
    return line[index - 1] == "." or "import" in line or is_keyword
