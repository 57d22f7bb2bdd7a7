"""Whether a message is within the variation that other runs of the same failure show.

A line is a skeleton of punctuation, with a slot for each number or word. A slot must hold what it held before, unless
it has been seen to vary from run to run. Then a number must be near the others, and a time may be any time.
"""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from .reading.signatures import TIME

Lines = tuple[str, ...]

_NUMBER = r"[-+]?\d+\.?\d*(?:[eE][-+]?\d+)?"
_SLOT = re.compile(rf"{TIME.pattern}|{_NUMBER}(?!\w)|\w+")
_LEAST_MARGIN = 0.5
_MARGIN_OF_ONE = 6
"""A range of n values is widened on each side by this many times its width, over n: few values understate it."""
_WIDER_MARGIN_OF_ONE, _SLIGHT = 20, 0.1
"""A few values can be close together by chance, so a wider margin holds up to this share of their size."""
_OUTLIER = 30
"""A value this many median deviations from the median came from some other fault, and does not widen the range."""
_MANY_ELEMENTS = 5
_SHORTEST_RANDOM_WORD = 6
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "millisecond": 1e-3, "s": 1, "sec": 1, "min": 60}
_BYTES = {"K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_QUANTITY = re.compile(rf"\b(\d+(?:\.\d+)?) ?(?:({'|'.join(_SECONDS)})(?:ond|ute)?s?|([KMGT])i?B)\b")
_OUT_OF_MEMORY = re.compile(r"(?i)out of memory|MemoryError|allocate")
_MOST_TIMES = 10


def skeleton(line: str) -> str:
    return "".join(_SLOT.sub("#", line).split())


def fits(message: Lines, known: Sequence[Lines], nearby: Sequence[Lines] = ()) -> bool:
    """`known` come from runs of the same code, and `nearby` from one run each of consecutive commits."""
    own = _slots(message)
    before, around = [_slots(each) for each in known], [_slots(each) for each in nearby]
    for form in set(own).union(*before):
        counts = [str(len(each[form])) for each in before]
        counts_around = [str(len(each[form])) for each in around]
        if _varies(counts, counts_around):
            # A list of mismatches is longer on one run than on another, so any line of it stands for any other.
            rows = [row for each in (*before, *around) for row in each[form]]
            if not all(_row_fits(row, rows, []) for row in own[form]):
                return False
        elif str(len(own[form])) not in counts:
            return False
        else:
            elements = _random_elements(form, [each[form] for each in before])
            pooled = [row for rows in elements.values() for row in rows]
            for position, row in enumerate(own[form]):
                rows_around = [each[form][position] for each in around if len(each[form]) == len(own[form])]
                if _row_fits(row, [each[form][position] for each in before], rows_around):
                    continue
                if position not in elements or not _row_fits(row, pooled, []):
                    return False
    return bool(before)


def is_to_scale(message: str, known: Iterable[str]) -> bool:
    """A signature leaves out durations and sizes, which always vary. They do not vary by many times, though.

    What is left of the memory when it runs out is chance.
    """
    own = _quantities(message)
    if not own or _OUT_OF_MEMORY.search(message):
        return True
    seen = [each for each in map(_quantities, known) if len(each) == len(own)]
    for value, others in zip(own, zip(*seen, strict=True), strict=False):
        is_rounded_away = not (value and max(others))
        if not is_rounded_away and not min(others) / _MOST_TIMES <= value <= max(others) * _MOST_TIMES:
            return False
    return True


def _quantities(message: str) -> list[float]:
    found = _QUANTITY.findall(message)
    return [float(number) * (_SECONDS[time] if time else _BYTES[size]) for number, time, size in found]


def _slots(message: Lines) -> dict[str, list[list[str]]]:
    """What the lines hold, by their skeletons."""
    rows = defaultdict(list)
    for line in message:
        rows[skeleton(line)].append(_SLOT.findall(line))
    return rows


def _random_elements(form: str, runs: Sequence[list[list[str]]]) -> dict[int, Sequence[list[str]]]:
    """The lines of a diff that vary, by position, if they are many. Some then leave their own range by chance."""
    if not form.startswith(("+", "-")):
        return {}
    columns = enumerate(zip(*runs, strict=True))
    varying = {position: rows for position, rows in columns if any(row != rows[0] for row in rows)}
    return dict(varying) if len(varying) >= _MANY_ELEMENTS else {}


def _row_fits(row: Sequence[str], known: Sequence[Sequence[str]], nearby: Sequence[Sequence[str]]) -> bool:
    """A `#` of the line's own looks like a slot in its skeleton, so rows of one form can differ in length."""
    known = [each for each in known if len(each) == len(row)]
    nearby = [each for each in nearby if len(each) == len(row)]
    return all(
        _value_fits(value, [each[slot] for each in known], [each[slot] for each in nearby])
        for slot, value in enumerate(row)
    )


def _value_fits(value: str, known: Sequence[str], nearby: Sequence[str]) -> bool:
    if value in known:
        return True
    if not known or not _varies(known, nearby):
        return False
    seen = [*known, *(each for each in nearby if each not in known)]
    if value in seen or all(map(TIME.fullmatch, (value, *seen))):
        return True
    if all(map(_is_number, (value, *seen))):
        return _is_near(float(value), [float(each) for each in seen])
    is_random = len(set(seen)) == len(seen) > 2
    return is_random and len(value) >= _SHORTEST_RANDOM_WORD and all(len(each) == len(value) for each in seen)


def _varies(known: Sequence[str], nearby: Sequence[str]) -> bool:
    """Commits change values too. Between commits, only a value that seldom stays the same is random."""
    if len(set(known)) > 1:
        return True
    if len(known) > 1 and "." in known[0]:
        return False
    changes = sum(one != other for one, other in pairwise(nearby))
    if len(nearby) == 2:
        return bool(changes) and _are_close_measurements(*nearby)
    return changes >= max(2, (len(nearby) - 1) / 2)


def _are_close_measurements(one: str, other: str) -> bool:
    if not all(_is_number(each) and "." in each for each in (one, other)):
        return False
    return math.isclose(float(one), float(other), rel_tol=0.25)


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(_NUMBER, text)) and math.isfinite(float(text))


def _is_near(value: float, seen: Sequence[float]) -> bool:
    middle = statistics.median(seen)
    deviation = statistics.median(abs(each - middle) for each in seen)
    if deviation and len(seen) > 3:
        seen = [each for each in seen if abs(each - middle) <= _OUTLIER * deviation]
    width = max(seen) - min(seen)
    wider = min(width * _WIDER_MARGIN_OF_ONE / len(seen), abs(middle) * _SLIGHT)
    margin = max(width * _LEAST_MARGIN, width * _MARGIN_OF_ONE / len(seen), wider)
    return min(seen) - margin <= value <= max(seen) + margin
