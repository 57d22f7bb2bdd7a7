"""The track record of a line: what each earlier release did to the version in it."""

import calendar
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from . import lines, numbers, parts, past
from .documents import Document
from .precedents import Archive, Precedent
from .sites import Mention

_WEIGHED = 4
_MONTHS = "|".join((*calendar.month_name[1:], *calendar.month_abbr[1:]))
_DATE = re.compile(rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|(?:\d+\w* )?(?:{_MONTHS})\b,? (?:\d+\w*,? )?\d{{4}}")
_UNSTEADY = re.compile(r"""\d[\w.+]*|[\s"']""")
_PUNCTUATION = re.compile(r"[^\w\n]{0,4}")

Key = tuple[str | None, str, str]


class Form(Enum):
    """How much of the version a line holds."""

    WHOLE = auto()
    SERIES = auto()
    FIRST_OF_SERIES = auto()
    NUMBERS = auto()

    def fits(self, found: str, version: str | None) -> bool:
        if version is None:
            return False
        major, minor, _ = numbers.numbers(version)
        match self:
            case Form.WHOLE:
                return past.is_version(found, version)
            case Form.SERIES:
                return found.count(".") == 1 and numbers.same(found, f"{major}.{minor}")
            case Form.FIRST_OF_SERIES:
                return found.count(".") == 2 and numbers.same(found, f"{major}.{minor}")
            case Form.NUMBERS:
                length = min(found.count(".") + 1, 3)
                return numbers.numbers(found)[:length] == numbers.numbers(version)[:length]


class Outcome(Enum):
    SET = auto()
    """The release's own commits changed it to the version."""
    SET_EARLIER = auto()
    """Some other commit since the release before did."""
    KEPT = auto()
    """It was right already, as a series is for a patch."""
    LEFT = auto()
    """It held something else at the tag."""
    ADDED = auto()
    """The version got a line of its own beside the older one, as in a list."""
    REWRITTEN = auto()
    """It was changed to the version, and in other ways too."""


@dataclass(frozen=True)
class Record:
    form: Form
    outcomes: dict[Precedent, Outcome]
    """Newest first, for the releases that had the line."""

    def having(self, *outcomes: Outcome) -> list[Precedent]:
        return [precedent for precedent, outcome in self.outcomes.items() if outcome in outcomes]

    @property
    def telling(self) -> list[Outcome]:
        """The last outcomes that say whether it is a site. Many a site skips previews, so that says nothing."""
        neutral = [Outcome.KEPT]
        if self.form in (Form.SERIES, Form.FIRST_OF_SERIES):
            # Two numbers are too common to be taken for ours on weaker evidence: Python has a 3.12 as well.
            neutral.append(Outcome.SET_EARLIER)
        has_finals = not all(precedent.is_preview for precedent in self.outcomes)
        found = []
        for precedent, outcome in self.outcomes.items():
            skipped = has_finals and precedent.is_preview and outcome is Outcome.LEFT
            if outcome not in neutral and not skipped:
                found.append(outcome)
        return found[:_WEIGHED]

    @property
    def is_followed(self) -> bool:
        """Whether releases keep changing the line to their version."""
        telling = self.telling
        followed = [outcome in (Outcome.SET, Outcome.SET_EARLIER) for outcome in telling]
        if Outcome.ADDED in telling[:2] or not any(followed[:2]):
            return False
        return telling == [Outcome.SET] or followed[:2] == [True, True] or sum(followed) > len(followed) / 2 > 1

    @property
    def is_list(self) -> bool:
        return self.telling[:1] == [Outcome.ADDED]

    @property
    def is_left_alone(self) -> bool:
        """Whether releases keep passing it over. A line that only the last one missed is a stale site."""
        telling = self.telling
        newest = next(iter(self.outcomes.values()), None)
        if newest is Outcome.KEPT and self.form is not Form.WHOLE:
            return False
        left = telling.count(Outcome.LEFT)
        by_chance = Outcome.SET not in telling and left > len(telling) / 2 and left > 1
        return telling[:2] == [Outcome.LEFT] * 2 or by_chance

    @property
    def skips_previews(self) -> bool:
        previews = [outcome for precedent, outcome in self.outcomes.items() if precedent.is_preview]
        return previews[:1] == [Outcome.LEFT] and len(previews) < len(self.outcomes)


@dataclass(frozen=True)
class Records:
    """Looks up today's lines in the releases of one version."""

    archive: Archive
    precedents: Sequence[Precedent]
    _indexed: dict[Document, dict[Key, list[Mention]]] = field(default_factory=dict)

    def of(self, mention: Mention, form: Form, *, by_line_above: bool = False) -> Record:
        outcomes = {}
        for precedent in self.precedents:
            commits = (precedent.tagged, precedent.before, precedent.earlier)
            after, before, earlier = (self.alike(mention, commit) for commit in commits)
            if by_line_above:
                after, before, earlier = (_below_same_line(mention, found) for found in (after, before, earlier))
            if after and (outcome := _outcome(form, precedent, after, before, earlier)):
                outcomes[precedent] = outcome
        return Record(form, outcomes)

    def alike(self, mention: Mention, commit: str | None) -> list[Mention]:
        """The mentions in a commit that differ from this one only in their numbers."""
        document = self.archive.document(commit, mention.document.path)
        return self.alike_in(mention, document) if document else []

    def alike_in(self, mention: Mention, document: Document) -> list[Mention]:
        if document not in self._indexed:
            index = defaultdict(list)
            for found in self.candidates(document):
                index[_key(found)].append(found)
            self._indexed[document] = dict(index)
        return self._indexed[document].get(_key(mention), [])

    def candidates(self, document: Document) -> list[Mention]:
        known = {one.unreleased for one in self.precedents if one.unreleased}
        return [*lines.tokens(document, known), *parts.mentions(document)]

    def lags(self, mention: Mention, form: Form) -> bool | None:
        """Whether the line stayed behind when the version was last one that had not been released."""
        for precedent in self.precedents:
            found = self.alike(mention, precedent.before) if precedent.unreleased else []
            if found:
                return not any(form.fits(_value(one), precedent.unreleased) for one in found)
        return None


def _outcome(
    form: Form, precedent: Precedent, after: list[Mention], before: list[Mention], earlier: list[Mention]
) -> Outcome | None:
    def holding(found: list[Mention], *versions: str | None) -> list[Mention]:
        return [one for one in found if any(form.fits(_value(one), version) for version in versions)]

    ours = (precedent.version, precedent.stated)
    now = holding(after, *ours)
    if not now:
        return Outcome.LEFT
    outdated = [one for one in holding(after, precedent.earlier_version) if one not in now]
    if len(outdated) >= len(holding(earlier, precedent.earlier_version)) > 0:
        return Outcome.ADDED
    for old, outcome in ((before, Outcome.SET), (earlier, Outcome.SET_EARLIER)):
        if old and len(holding(old, *ours)) < len(now):
            lost = Counter(map(_value, old)) - Counter(map(_value, after))
            replaced = {_steady_part(one) for one in old if _value(one) in lost}
            if not replaced:
                return Outcome.ADDED
            is_same_line = form is Form.NUMBERS or any(_steady_part(one) in replaced for one in now)
            return outcome if is_same_line else Outcome.REWRITTEN
    return Outcome.KEPT if earlier else None


def _value(mention: Mention) -> str:
    """The version in it. Of one in parts, only the numbers."""
    found = mention.version
    return found.removesuffix(numbers.suffix(found)) if "major" in mention.kinds else found


def _key(mention: Mention) -> Key:
    """What identifies a line from one release to the next: the words before the version, else those after it."""
    document = mention.document
    before = _masked(mention.before)
    end = mention.fields[0].end
    rest = document.text[end : document.line_end(end)][:200]
    if "major" in mention.kinds:
        after = "in parts"
    elif re.search("[A-Za-z]{2}", before):
        punctuation = _PUNCTUATION.match(re.sub(r"^\+[\w.]+", "", rest))
        after = _masked(punctuation[0] if punctuation else "").rstrip("#")
    else:
        after = _masked(rest)
    return document.section(mention.start), before, after


def _masked(text: str) -> str:
    return _UNSTEADY.sub("", _DATE.sub("", text))


def _steady_part(mention: Mention) -> str:
    """Its line without the dates and the versions of its kind. Generated output changes here too."""
    bounded = lines.with_upper_bound(mention)
    text = mention.document.stripped_lines[mention.line - 1]
    major, minor, _ = numbers.numbers(mention.version)
    for ours in (*(part.found for part in bounded.fields), f"{major}.{minor}"):
        text = text.replace(ours, "")
    return re.sub(r"""[\s"']""", "", _DATE.sub("", text))


def _below_same_line(mention: Mention, found: list[Mention]) -> list[Mention]:
    def above(one: Mention) -> str:
        return _masked(one.document.stripped_lines[one.line - 2]) if one.line > 1 else ""

    return [one for one in found if above(one) == above(mention)]
