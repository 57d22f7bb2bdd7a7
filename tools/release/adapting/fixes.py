"""Adapting a whole fix."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .edits import split_lines
from .merging import merge
from .python import outline
from .regions import Sides
from .report import Adaptation, Declined
from .versions import Surroundings, Versions, is_python

LARGEST_FILE = 1_000_000


@dataclass(frozen=True)
class Outcome:
    texts: Mapping[str, str | None]
    """The files that differ from the plain merge. None deletes one."""
    adaptations: tuple[Adaptation, ...]
    declined: tuple[Declined, ...]


def adapt(conflicted: Sequence[Versions], cleanly: Sequence[str], surroundings: Surroundings) -> Iterator[Outcome]:
    """Each way to settle the `conflicted` files, best first. `cleanly` names the other files that the fix changes."""
    texts, adaptations, declined = {}, [], []
    for file in conflicted:
        if file.base is None or file.branch is None or file.fix is None:
            declined.append(Declined(file.path, "one side lacks it"))
        elif any("\0" in text or len(text) > LARGEST_FILE for text in (file.base, file.branch, file.fix)):
            declined.append(Declined(file.path, "it is binary, or too large"))
        else:
            base, branch, fix = map(split_lines, (file.base, file.branch, file.fix))
            draft = merge(Sides(file.path, base, branch, fix, surroundings))
            text = "".join(draft.lines)
            if not draft.left and is_python(file.path) and outline(text) is None:
                declined.append(Declined(file.path, "the result would not parse"))
                continue
            texts[file.path] = text
            adaptations += draft.adaptations
            declined += [Declined(file.path, f"no rule settles line {line}") for line in draft.left]
    yield Outcome(texts, tuple(adaptations), tuple(declined))
