"""Merging Python function by function, so that it does not matter where each side has put one.

Each function is merged alone. Then all three versions are given the result, and the rest of the file is merged with
each function as one line.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from .draft import Draft
from .edits import Lines, cut, depth, patch, split_lines
from .merging import merge, merge_cleanly
from .python import NAME, outline, own_name
from .regions import Sides
from .report import Adaptation
from .rules.indented import shifted
from .rules.renamed import renames, respelled
from .versions import File, Unsure
from .words import bag, keys, likeness, statements, words_of

_ASSIGNED = re.compile(r"^[ \t]*(\w+) = ", re.MULTILINE)
_GLOBAL = re.compile(r"^(\w+) = ", re.MULTILINE)
_RENAMED = 0.75
"""How alike two functions of different names must be to count as one."""


@dataclass(frozen=True)
class Homeless:
    """A function that the fix changes, and that the branch's file lacks."""

    name: str
    base: str
    fix: str


@dataclass
class _Module:
    lines: Lines
    places: Mapping[str, range]
    functions: dict[str, str]

    @classmethod
    def of(cls, text: str) -> "_Module":
        if (found := outline(text)) is None:
            raise Unsure("it does not parse")
        lines = split_lines(text)
        return cls(lines, found.functions, {name: "".join(cut(lines, at)) for name, at in found.functions.items()})

    def skeleton(self) -> Lines:
        """Its statements, with each function as one. A function that was given no text is left out."""
        found: list[str] = []
        done = 0
        for name, place in sorted(self.places.items(), key=lambda item: item[1].start):
            above = "".join(self.lines[done : place.start])
            if self.functions[name]:
                found += [*statements(above), self.functions[name]]
            elif above.strip():
                found += statements(above.rstrip() + "\n")
            done = place.stop
        return (*found, *statements("".join(self.lines[done:])))


@dataclass
class _Merge:
    file: File
    base: _Module
    branch: _Module
    fix: _Module
    drafts: list[Draft] = field(default_factory=list)
    homeless: list[Homeless] = field(default_factory=list)

    def run(self) -> Draft:
        for name, text in list(self.base.functions.items()):
            if self.fix.functions.get(name) != text:
                self._changed(name)
            elif name in self.branch.functions:
                self.base.functions[name] = self.fix.functions[name] = self.branch.functions[name]
        for name in self.fix.functions.keys() & self.branch.functions.keys() - self.base.functions.keys():
            self._added_by_both(name)
        draft = merge(Sides(self.file, self.base.skeleton(), self.branch.skeleton(), self.fix.skeleton(), code=True))
        for part in self.drafts:
            draft.take_notes(part, max(draft.text.find(part.text), 0))
        return draft

    def _changed(self, name: str) -> None:
        in_branch, in_fix = _partner(name, self.base, self.branch), _partner(name, self.base, self.fix)
        base = self.base.functions[name]
        if in_branch is None:
            if name in self.fix.functions:
                self.homeless.append(Homeless(name, base, self.fix.functions[name]))
                self.fix.functions[name] = base
            return
        branch = self.branch.functions[in_branch]
        if self.file.is_program and in_branch != name and _returns(base) and _returns(branch) - _returns(base):
            raise Unsure(f"the branch seems to have {name} in another form")
        draft = merge_function(self.file, base, branch, self.fix.functions[in_fix]) if in_fix else None
        if in_fix and draft and (in_fix == name or not draft.left):
            self.base.functions[name] = self.branch.functions[in_branch] = self.fix.functions[in_fix] = draft.text
            self.drafts.append(draft)
        elif in_branch == name and branch != base and self._may_remove(base, branch):
            self.base.functions[name] = branch
            note = Adaptation(
                self.file.path, self.branch.places[name].start + 1, "replaced", patch([base], []), patch([branch], [])
            )
            self.drafts.append(Draft("", [note]))

    def _may_remove(self, base: str, branch: str) -> bool:
        """Unless the branch has work of its own in it."""
        differing = [line for line in statements(branch) if keys(line, True) not in _meanings(base)]
        return all(self.file.inherited(differing)) or not self.file.is_program

    def _added_by_both(self, name: str) -> None:
        fix, branch = self.fix.functions[name], self.branch.functions[name]
        if keys(fix, True) == keys(branch, True):
            self.fix.functions[name] = ""
            self.drafts.append(Draft(branch, [Adaptation(self.file.path, 1, "already", patch([], [fix]), ())]))


def merge_module(file: File, base: str, branch: str, fix: str) -> tuple[Draft, list[Homeless]]:
    """The file without the fix's changes to functions that it lacks, and those changes."""
    merging = _Merge(file, _Module.of(base), _Module.of(branch), _Module.of(fix))
    draft = merging.run()
    orphans = _orphans(base, fix, draft.text) & set(_GLOBAL.findall(base)) if file.is_program else set()
    if orphans and not draft.left:
        raise Unsure(f"the fix does away with {min(orphans)}, which the branch sets in another place")
    return draft, merging.homeless


def merge_function(file: File, base: str, branch: str, fix: str) -> Draft:
    if base == branch:
        return Draft(fix)
    original = patch([base], [fix])
    shift = (depth([branch]) or 0) - (depth([base]) or 0)
    names = renames(file, base, branch, fix)
    base, fix = (
        respelled("".join(shifted(each, shift, True) for each in statements(text)), names) for text in (base, fix)
    )
    draft = merge_cleanly(Sides(file, split_lines(base), split_lines(branch), split_lines(fix)))
    if draft is None or outline(draft.text) is None:
        draft = merge(Sides(file, statements(base), statements(branch), statements(fix), code=True))
    if file.is_program and not draft.left and _orphans(base, fix, draft.text):
        return Draft.unsettled(Sides(file, split_lines(base), split_lines(branch), split_lines(fix)).whole())
    if names and not draft.left:
        draft.adaptations.insert(0, Adaptation(file.path, 1, "renamed", original, patch([branch], [draft.text])))
    return draft


def _partner(name: str, module: _Module, other: _Module) -> str | None:
    """What `other` calls the function: the same, or a name that `module` lacks, of a function much like it."""
    if name in other.functions:
        return name
    words = bag(module.functions[name], True)
    scores = {
        each: likeness(words, bag(text, True))
        + (_stem(each) == _stem(name) and not own_name(name).startswith("__")) / 5
        for each, text in other.functions.items()
        if each not in module.functions
    }
    best, *rest = sorted(scores, key=scores.__getitem__, reverse=True) or [""]
    if scores.get(best, 0) < _RENAMED or (rest and scores[best] - scores[rest[0]] < 0.05):
        return None
    rivals = (text for each, text in module.functions.items() if each not in other.functions and each != name)
    found = bag(other.functions[best], True)
    return None if any(likeness(bag(text, True), found) >= scores[best] for text in rivals) else best


def _stem(name: str) -> str:
    return own_name(name).lstrip("_")


def _returns(function: str) -> set[str]:
    """The names in its return annotation."""
    signature = next(line for line in statements(function) if "def" in keys(line, True)[:2])
    return set(NAME.findall(words_of(signature, True)[-3].annotation.lower()))


def _orphans(base: str, fix: str, merged: str) -> set[str]:
    """The variables that the fix does away with, and that lines which only the branch has still set."""
    unset = set(_ASSIGNED.findall(base)) & set(_ASSIGNED.findall(merged)) - set(_ASSIGNED.findall(fix))
    return unset and unset - set(keys(fix, True))


def _meanings(text: str) -> set[Lines]:
    return {(), *(keys(line, True) for line in statements(text))}
