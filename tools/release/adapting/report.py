"""What adapting tells the person who reviews it."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..text import plural

RULES = {
    "nearby": "the fix's edits touch lines that differ here, and overlap none",
    "already": "the branch has this edit already",
    "white-space": "the lines differ only in white space",
    "both-add": "both sides add lines here, and all are kept",
    "new-lines": "the branch lacks the lines around the fix's new ones",
    "new-section": "the branch's changelog has no section for unreleased changes, so one is started",
    "dropped": "left out, because the branch never had what it changes",
    "words": "the fix and the branch change different words of these lines",
    "imports": "imports are merged as sets of names",
    "missing-import": "the fix uses a name that only the trunk imported",
    "annotations": "an annotation is left out, because it names a type that the branch's file lacks",
    "pin": "the fix raises a version that the branch pins at another, and the newer is taken",
    "renamed": "the branch has an older name for something",
    "indented": "one side changes the indentation of lines that the other edits",
    "same-code": "the branch's lines differ only in annotations, comments or formatting",
    "replaced": "the fix replaces lines that the branch has in an older wording",
    "definition": "the definition is matched by its name",
    "moved": "the definition is in another file on the branch",
    "history": "the fix is moved back across the trunk's commits, one at a time",
    "newer-series": "the fix is taken as the next newer branch has it",
    "remembered": "this conflict was resolved by hand before",
}


@dataclass(frozen=True)
class Adaptation:
    """One place where the fix did not apply as it was. Each line of a patch starts with `-` or `+`."""

    path: str
    line: int
    """In the adapted file, counting from 1."""
    rule: str
    original: tuple[str, ...]
    """What the fix did there on the trunk."""
    patch: tuple[str, ...]
    """What is done to the branch."""


@dataclass(frozen=True)
class Declined:
    path: str
    reason: str


def rules_by_file(adaptations: Sequence[Adaptation]) -> dict[str, list[str]]:
    rules: dict[str, dict[str, None]] = {}
    for each in adaptations:
        rules.setdefault(each.path, {})[each.rule] = None
    return {path: list(names) for path, names in rules.items()}


def summary(adaptations: Sequence[Adaptation]) -> str:
    dropped = sum(each.rule == "dropped" for each in adaptations)
    places = f"adapted in {plural(len(adaptations), 'place')}"
    return f"{places}, with {plural(dropped, 'part')} of the fix left out" if dropped else places
