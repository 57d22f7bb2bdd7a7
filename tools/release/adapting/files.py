"""Adapting one file."""

from dataclasses import replace

from . import checks
from .data_checks import check_data
from .definitions import Homeless, merge_module
from .draft import Draft
from .edits import diff, patch, split_lines
from .merging import merge
from .python import NAME
from .regions import Sides
from .report import Adaptation
from .rules.annotations import is_typed, only_in_signatures, without_annotations
from .rules.imports import add_missing, can_import, carry_imports, top_level_names, without_unused
from .rules.new_section import new_section
from .rules.renamed import renames, respelled
from .versions import File, is_python


def adapt_file(file: File, base: str, branch: str, fix: str) -> tuple[Draft, list[Homeless]]:
    """Line endings are set aside while the rules work, and are then the branch's unless the fix changed them."""
    styles = [_style(text) for text in (base, branch, fix)]
    newline, closed = (ours if theirs == old else theirs for old, ours, theirs in zip(*styles, strict=True))
    base, branch, fix = map(_plain, (base, branch, fix))
    homeless: list[Homeless] = []
    if is_python(file.path):
        draft, homeless = _python(file, base, branch, fix)
    else:
        draft = _text(Sides(file, split_lines(base), split_lines(branch), split_lines(fix)))
    if not draft.adaptations and not draft.left and not homeless:
        rule = "definition" if is_python(file.path) else "nearby"
        draft.adaptations.append(change(file.path, rule, patch([base], [fix]), branch, draft.text))
    text = draft.text if closed or draft.left else draft.text.removesuffix("\n")
    return replace(draft, text=text.replace("\n", str(newline))), homeless


def finish(file: File, draft: Draft, branch: str, fix: str) -> Draft:
    """Add the imports that are missing, and raise `Unsure` if the file is not sound."""
    if not is_python(file.path):
        check_data(file.path, draft.text, branch)
        return draft
    newline = str(_style(draft.text)[0])
    if missing := checks.undefined_names(draft.text, branch, fix):
        sources = [_plain(branch), _plain(fix)]
        offered = {name.binds for source in sources for name in top_level_names(source) if can_import(file, name)}
        unwanted = only_in_signatures(draft.text, missing)
        if unwanted & offered and (file.is_program or is_typed(branch)):
            unwanted -= offered
        draft = _amended(file, draft, "annotations", without_annotations(draft.text, unwanted))
        text = add_missing(_plain(draft.text), missing & offered - unwanted, sources).replace("\n", newline)
        draft = _amended(file, draft, "missing-import", text)
    if draft.adaptations and not file.path.endswith("__init__.py"):
        text = without_unused(*map(_plain, (draft.text, branch, fix)))
        if text != _plain(draft.text):
            draft = _amended(file, draft, "imports", text.replace("\n", newline))
    checks.check_python(draft.text, branch, fix)
    return draft


def _amended(file: File, draft: Draft, rule: str, text: str) -> Draft:
    if text == draft.text:
        return draft
    amended = draft.rewritten(text)
    amended.adaptations.append(change(file.path, rule, (), draft.text, text))
    return amended


def change(path: str, rule: str, original: tuple[str, ...], before: str, after: str) -> Adaptation:
    line = next((edit.new.start + 1 for edit in diff(split_lines(before), split_lines(after))), 1)
    return Adaptation(path, line, rule, original, patch([before], [after]))


def _text(sides: Sides) -> Draft:
    if (lines := new_section(sides.file.path, sides.base, sides.branch, sides.fix)) is None:
        return merge(sides)
    text = "".join(lines)
    return Draft(
        text, [change(sides.file.path, "new-section", patch(sides.base, sides.fix), "".join(sides.branch), text)]
    )


def _python(file: File, base: str, branch: str, fix: str) -> tuple[Draft, list[Homeless]]:
    names = renames(file, base, branch, fix)
    original = tuple(row for row in patch([base], [fix]) if names.keys() & NAME.findall(row)) if names else ()
    base, fix = respelled(base, names), respelled(fix, names)
    draft, homeless = merge_module(file, base, branch, fix)
    if draft.left:
        return draft, homeless
    put_off = [each for each in draft.adaptations if each.rule == "imports"]
    text = carry_imports(draft.text, base, branch, fix)
    if put_off or text != draft.text:
        imports = change(file.path, "imports", sum((each.original for each in put_off), ()), draft.text, text)
        draft.adaptations = [each for each in draft.adaptations if each.rule != "imports"]
        draft = draft.rewritten(text)
        draft.adaptations.append(imports)
    if names:
        draft.adaptations.append(_renaming(file, draft.text, original, names))
    return draft, homeless


def _renaming(file: File, text: str, original: tuple[str, ...], names: dict[str, str]) -> Adaptation:
    """`original` holds the fix's changed lines that have any of these names."""
    rows = tuple(respelled(row, names) for row in original)
    added = {row[1:] for row in rows if row.startswith("+")}
    line = next((number for number, each in enumerate(text.split("\n"), 1) if each in added), 1)
    return Adaptation(file.path, line, "renamed", original, rows)


def _style(text: str) -> tuple[str | bool, str | bool]:
    """How its lines end, and whether the last one does."""
    is_dos = 0 < text.count("\r\n") == text.count("\n")
    return "\r\n" if is_dos else "\n", not text or text.endswith("\n")


def _plain(text: str) -> str:
    newline, closed = _style(text)
    return text.replace(str(newline), "\n") + ("" if closed else "\n")
