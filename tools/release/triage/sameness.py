"""Whether a test's failure is one that was seen before. Every excuse by comparison goes through `same_failure`.

It takes positive evidence: each thing that went wrong in the test went wrong before too, in the same phase, at the same
statements and with the same message. A value in the message may differ only as far as it is known to vary.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from .evidence import Result
from .reading import Frame, Kind, Symptom, signature
from .reading.signatures import headline, is_vague
from .reading.tracebacks import places_in
from .variation import Lines, fits, is_to_scale, skeleton

REWRITTEN = "<rewritten>"
"""Goes before a statement that the change edits. Its two versions match only if the message is particular."""

_FULL_DIFF = "Full diff:"
_ADVICE = re.compile(r"Use -v+ to |\.\.\.Full output truncated|\? [ ^+-]*$")
_COMPARISON = re.compile(r"(?:AssertionError: )?assert |AssertionError: .* != ")
_ABBREVIATED = re.compile(r"\.\.\.|…|\[\d+ chars\]")
_LAYOUT = re.compile(r"\s+#[^'\"]*$|\s+|,$")


def same_failure(result: Result, known: Sequence[Result], nearby: Sequence[Result] = ()) -> bool:
    """Whether `known`, the failures of the same test on other code, account for all of this one.

    Values that differ among `known` are taken to be random. `nearby` holds a failure from each of the commits around
    that code, in order. They excuse nothing by themselves, but can show that a value changes on every run.
    """
    if result.kind is Kind.GENERIC:
        return False
    if result.test is None:
        return any(_is_same_error(result, seen) for seen in known)
    own = symptoms_of(result)
    before = [symptoms_of(seen) for seen in known]
    around = [symptoms_of(seen) for seen in nearby]
    matches = any(
        all(_is_repeated(symptom, own, theirs) or _is_in_range(symptom, own, theirs, before, around) for symptom in own)
        for theirs in before
    )
    seen = [symptom for symptoms in (*before, *around) for symptom in symptoms]
    return matches and all(
        is_to_scale(symptom.message, (each.message for each in seen if _same_place(symptom, each))) for symptom in own
    )


@lru_cache(maxsize=4096)
def alike(result: Result, other: Result) -> bool:
    """Whether two failures differ in their values at most."""
    if result.test is None:
        return result.signature == other.signature
    return same_failure(result, [other]) or all(_counterparts(each, symptoms_of(other)) for each in symptoms_of(result))


def difference(result: Result, other: Result) -> str:
    """How a failure differs from another that does not account for it, as words that can follow "Fails"."""
    own, theirs = symptoms_of(result), symptoms_of(other)
    if len(own) > len(theirs):
        return f"in {len(own)} places, against {len(theirs)}"
    if result.test is not None and alike(result, other):
        return "with other values than"
    if result.signature != other.signature:
        return "differently"
    if all(symptom.frames for symptom in (*own, *theirs)):
        return "at another statement than"
    return "in a way that says too little to be matched with the failure"


def contrast(result: Result, other: Result) -> str:
    """What `other` said. If both start alike, it is the first line that differs, beside this failure's own."""
    ours, theirs = _said(result), _said(other)
    if result.signature == other.signature:
        for own, line in zip(ours, theirs, strict=False):
            if signature(own, within=result.message) != signature(line, within=other.message):
                return f"{line:.200}, against {own:.200} here"
    return f"{other.message:.200}"


def _said(result: Result) -> list[str]:
    return [" ".join(line.split()) for symptom in symptoms_of(result) for line in symptom.message.splitlines()]


def symptoms_of(result: Result) -> Sequence[Symptom]:
    """A summary line, or a record in the history's first format, gives only the start of one message."""
    return result.symptoms or (Symptom(result.message, places_in(result.message), partial=True),)


def _is_same_error(result: Result, seen: Result) -> bool:
    """An error outside tests is not the same if it is in more places than before, or at another statement."""
    if seen.signature != result.signature or seen.failures < result.failures:
        return False
    if not result.symptoms or not seen.symptoms:
        return not is_vague(result.message)
    return all(any(_same_place(ours, theirs) for theirs in seen.symptoms) for ours in result.symptoms)


def _is_repeated(symptom: Symptom, own: Sequence[Symptom], theirs: Sequence[Symptom]) -> bool:
    """Each of several subtests that fail alike needs one of its own."""

    def count(among: Sequence[Symptom]) -> int:
        return sum(_same_message(symptom, other) and _same_place(symptom, other) for other in among)

    return count(theirs) >= max(1, count(own))


def _is_in_range(
    symptom: Symptom,
    own: Sequence[Symptom],
    theirs: Sequence[Symptom],
    before: Sequence[Sequence[Symptom]],
    around: Sequence[Sequence[Symptom]],
) -> bool:
    siblings = _counterparts(symptom, own)
    if not siblings or len(_counterparts(symptom, theirs)) != len(siblings):
        return False
    position = siblings.index(symptom)

    def samples(failures: Sequence[Sequence[Symptom]]) -> list[Lines]:
        matched = (_counterparts(symptom, symptoms) for symptoms in failures)
        return [_lines(each[position].message) for each in matched if len(each) == len(siblings)]

    return fits(_lines(symptom.message), samples(before), samples(around))


def _counterparts(symptom: Symptom, among: Sequence[Symptom]) -> list[Symptom]:
    """Those at the same place whose message starts in the same way, values aside."""
    return [other for other in among if _opening(other) == _opening(symptom) and _same_place(symptom, other)]


def _opening(symptom: Symptom) -> str:
    """The exception's name, and the form of its first line."""
    first = "".join(_lines(symptom.message)[:1])
    return re.split(r"[\W\d]", first)[0] + skeleton(first)


@lru_cache(maxsize=4096)
def _same_place(one: Symptom, other: Symptom) -> bool:
    """Where a report does not show the statement, only a message that is particular to the failure can stand for it."""
    if one.subtest and other.subtest and signature(one.subtest) != signature(other.subtest):
        return False
    if one.phase != other.phase and not (one.partial or other.partial):
        return False
    telling = not is_vague(one.message) and not is_vague(other.message)
    if not one.frames or not other.frames:
        return telling
    if len(one.frames) != len(other.frames) or not (one.message and other.message):
        return False
    return all(_same_frame(*pair, telling=telling) for pair in zip(one.frames, other.frames, strict=True))


def _same_frame(one: Frame, other: Frame, *, telling: bool) -> bool:
    """Files and functions get renamed and lines move, so it is the statement's text that counts."""
    rewritten = [frame.statement.startswith(REWRITTEN) for frame in (one, other)]
    if any(rewritten):
        return telling and (all(rewritten) or _is_rewrapped(one.statement, other.statement))
    if one.statement and other.statement:
        if one.statement != other.statement and _code(one.statement) != _code(other.statement):
            return False
        if one.repeat is not None and other.repeat is not None:
            return one.repeat == other.repeat
    return telling or one.line == other.line


def _is_rewrapped(one: str, other: str) -> bool:
    """A frame has only a statement's first line, which is a bracket's opening once a formatter has broken it up."""
    shorter, longer = sorted((_code(one), _code(other)), key=len)
    return shorter.endswith(("(", "[", "{")) and longer.startswith(shorter)


def _code(statement: str) -> str:
    return _LAYOUT.sub("", statement.removeprefix(REWRITTEN)).replace("'", '"')


def _same_message(one: Symptom, other: Symptom) -> bool:
    if one.message == other.message:
        return True
    ours, theirs = _lines(one.message), _lines(other.message)
    if one.partial != other.partial:
        start, whole = (ours, theirs) if one.partial else (theirs, ours)
        return _is_summed_up(whole, " ".join(start))
    if (_FULL_DIFF in ours) != (_FULL_DIFF in theirs):
        return _before_the_diff(ours) == _before_the_diff(theirs)
    return ours == theirs


def _is_summed_up(whole: Lines, start: str) -> bool:
    """What follows a comparison only explains it. After any other first line, the rest may hold the values."""
    if " ".join(whole) == start:
        return True
    return headline(whole) == start and bool(_COMPARISON.match(start)) and not _ABBREVIATED.search(start)


def _before_the_diff(lines: Lines) -> Lines:
    """pytest adds a diff when it is verbose."""
    return lines[: lines.index(_FULL_DIFF)] if _FULL_DIFF in lines else lines


@lru_cache(maxsize=4096)
def _lines(message: str) -> Lines:
    return tuple(signature(line, within=message) for line in message.splitlines() if not _ADVICE.match(line))
