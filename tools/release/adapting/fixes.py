"""Adapting a whole fix: each file that conflicts, and whatever that asks of other files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from .data_checks import check_names, check_requirements
from .definitions import Homeless, merge_function, merge_module
from .draft import Draft
from .edits import cut, patch, split_lines
from .files import adapt_file, finish
from .history import move_back
from .python import outline, parse
from .report import Adaptation, Declined
from .rules.moved import find_home
from .versions import File, Surroundings, Unsure, Versions, is_python

LARGEST_FILE = 1_000_000


@dataclass(frozen=True)
class Outcome:
    texts: Mapping[str, str | None]
    """The files that differ from the plain merge. None deletes one."""
    adaptations: tuple[Adaptation, ...]
    declined: tuple[Declined, ...]


def adapt(conflicted: Sequence[Versions], cleanly: Sequence[str], surroundings: Surroundings) -> Iterator[Outcome]:
    """Each way to settle the `conflicted` files, best first. `cleanly` names the other files that the fix changes."""
    best = _Fix(surroundings).adapt(conflicted, cleanly)
    yield best
    if not best.declined and any(each.rule == "both-add" for each in best.adaptations):
        other = _Fix(surroundings, fix_first=True).adapt(conflicted, cleanly)
        if not other.declined and other.texts != best.texts:
            yield other


@dataclass
class _Fix:
    surroundings: Surroundings
    fix_first: bool = False
    drafts: dict[str, Draft] = field(default_factory=dict)
    deleted: set[str] = field(default_factory=set)
    origins: dict[str, str] = field(default_factory=dict)
    declined: list[Declined] = field(default_factory=list)

    def adapt(self, conflicted: Sequence[Versions], cleanly: Sequence[str]) -> Outcome:
        homeless: list[tuple[File, Homeless]] = []
        for versions in conflicted:
            file = File(versions.path, self.surroundings, self.fix_first)
            try:
                homeless += [(file, function) for function in self._settle(file, versions)]
            except Unsure as unsure:
                self._decline(file.path, unsure)
        for file, function in homeless:
            try:
                self._rehome(file, function, {versions.path for versions in conflicted})
            except Unsure as unsure:
                self._decline(file.path, unsure)
        known = {versions.path: versions for versions in conflicted}
        for path in dict.fromkeys([*self.drafts, *(filter(is_python, cleanly) if not self.declined else ())]):
            try:
                self._finish(path, known.get(path))
            except Unsure as unsure:
                self._decline(path, unsure)
        texts = {path: None if path in self.deleted else draft.text for path, draft in self.drafts.items()}
        adaptations = [
            each for draft in self.drafts.values() for each in sorted(draft.adaptations, key=lambda a: a.line)
        ]
        return Outcome(texts, tuple(adaptations), tuple(self.declined))

    def _decline(self, path: str, unsure: Unsure) -> None:
        self.drafts.pop(path, None)
        self.declined.append(Declined(path, str(unsure)))

    def _settle(self, file: File, versions: Versions) -> list[Homeless]:
        base, branch, fix = versions.base, versions.branch, versions.fix
        for text in filter(None, (base, branch, fix)):
            if "\0" in text:
                raise Unsure("it is binary")
            if len(text) > LARGEST_FILE:
                raise Unsure(f"it has more than {LARGEST_FILE:,} characters")
        if base is None or (branch is None and fix is None):
            raise Unsure("the branch has its own file of that name, or has moved it or its folder")
        if fix is None:
            if branch != self.surroundings.at_branch_point(file.path) and file.is_shipped_code:
                raise Unsure("the fix deletes it, and the branch has changed it")
            self.deleted.add(file.path)
            self.drafts[file.path] = Draft(
                "", [Adaptation(file.path, 1, "replaced", patch([base], []), patch([branch or ""], []))]
            )
            return []
        if branch is None:
            return self._without_file(file, base, fix)
        draft, homeless = adapt_file(file, base, branch, fix)
        if draft.left and (stepped := move_back(file, base, branch, fix)):
            draft, homeless = stepped, []
        self.drafts[file.path] = draft
        self.declined += [Declined(file.path, f"no rule settles line {line}") for line in draft.left]
        return homeless

    def _without_file(self, file: File, base: str, fix: str) -> list[Homeless]:
        homeless: list[Homeless] = []
        if file.is_other_code:
            raise Unsure("the branch lacks it, and may have its code in another file")
        if is_python(file.path):
            homeless = merge_module(file, base, "", fix)[1]
            for function in homeless:
                fix = fix.replace(function.fix, function.base, 1)
            if file.is_program and file.has_elsewhere(line for line in split_lines(base) if line not in fix):
                raise Unsure("the branch seems to have its code in another file")
        self.deleted.add(file.path)
        self.drafts[file.path] = Draft(
            "", [Adaptation(file.path, 1, "dropped", patch([base], [fix]), ())] * (base != fix)
        )
        return homeless

    def _rehome(self, file: File, function: Homeless, conflicted: set[str]) -> None:
        if file.path not in self.drafts:
            return
        original = patch([function.base], [function.fix])
        if (home := find_home(file, function)) is None:
            self.drafts[file.path].adaptations.append(Adaptation(file.path, 1, "dropped", original, ()))
            return
        path, name = home
        draft = self.drafts.get(path) or Draft(self.surroundings.after_merge(path) or "")
        found = outline(draft.text)
        if found is None or name not in found.functions:
            raise Unsure(f"the branch has {function.name} in {path}, which conflicts")
        lines, place = split_lines(draft.text), found.functions[name]
        old = "".join(cut(lines, place))
        merged = merge_function(File(path, self.surroundings), function.base, old, function.fix)
        if merged.left:
            raise Unsure(f"the branch has {function.name} in {path}, where no rule settles it")
        draft = draft.rewritten("".join([*lines[: place.start], merged.text, *lines[place.stop :]]))
        draft.adaptations.append(Adaptation(path, place.start + 1, "moved", original, patch([old], [merged.text])))
        self.drafts[path] = draft
        self.origins[path] = file.path

    def _finish(self, path: str, versions: Versions | None) -> None:
        draft = self.drafts.get(path) or Draft(self.surroundings.after_merge(path) or "")
        if draft.left or path in self.deleted:
            return
        branch = versions.branch if versions else self.surroundings.on_branch(path)
        fix = versions.fix if versions else self.surroundings.on_trunk(self.origins.get(path, path))
        if path not in self.drafts and (draft.text == fix or len(draft.text) > LARGEST_FILE):
            return
        if path not in self.drafts and parse(draft.text) is None and parse(fix or "") is None:
            return
        file = File(path, self.surroundings, self.fix_first)
        if versions:
            check_requirements(draft.text, versions.base or "", branch or "")
        if versions and file.is_other_code:
            check_names(draft.text, versions.base or "", branch or "")
        try:
            finished = finish(file, draft, branch or "", fix or "")
        except Unsure:
            if not (versions and (stepped := move_back(file, versions.base or "", branch or "", fix or ""))):
                raise
            finished = finish(file, stepped, branch or "", fix or "")
        if finished.adaptations:
            self.drafts[path] = finished
