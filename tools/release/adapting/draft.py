"""A file as it is being put together, with what was done to each place in it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from .edits import diff, patch, split_lines
from .regions import Region
from .report import Adaptation


@dataclass
class Draft:
    text: str = ""
    adaptations: list[Adaptation] = field(default_factory=list)
    left: list[int] = field(default_factory=list)
    """The lines at which a region that no rule settles stands between conflict markers."""

    @classmethod
    def of(cls, lines: Sequence[str]) -> "Draft":
        return cls("".join(lines))

    @classmethod
    def by_rule(cls, region: Region, rule: str, lines: Sequence[str]) -> "Draft":
        original, adapted = patch(region.base, region.fix), patch(region.branch, lines)
        return cls("".join(lines), [Adaptation(region.sides.file.path, 1, rule, original, adapted)])

    @classmethod
    def unsettled(cls, region: Region) -> "Draft":
        lines = ["<<<<<<< branch\n", *region.branch, "||||||| before the fix\n", *region.base]
        return cls("".join([*lines, "=======\n", *region.fix, ">>>>>>> fix\n"]), [], [1])

    def append(self, other: "Draft") -> None:
        self.take_notes(other, len(self.text))
        self.text += other.text

    def take_notes(self, part: "Draft", offset: int) -> None:
        """`part` is in the text, this many characters from its start."""
        if part.adaptations or part.left:
            shift = self.text.count("\n", 0, offset)
            self.adaptations += [replace(each, line=each.line + shift) for each in part.adaptations]
            self.left += [line + shift for line in part.left]

    def rewritten(self, text: str) -> "Draft":
        """With another text, and each note still at its line."""
        edits = diff(split_lines(self.text), split_lines(text))

        def moved(line: int) -> int:
            return line + sum(len(edit.new) - len(edit.old) for edit in edits if edit.old.stop < line)

        adaptations = [replace(each, line=moved(each.line)) for each in self.adaptations]
        return Draft(text, adaptations, [moved(line) for line in self.left])
