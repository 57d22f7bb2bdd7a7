"""Whether a test failed in a way that was written down, and how to write one down."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..evidence import Result
from ..reading import Kind, Symptom
from ..reading.signatures import is_vague
from ..sameness import same_failure, symptoms_of

ANY_TEXT = "{any}"


def describe(failures: Iterable[Result]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The messages and the places of some failures. Those that could stand for any failure are left out."""
    symptoms = [each for result in failures if result.kind is not Kind.GENERIC for each in symptoms_of(result)]
    telling = [
        each for each in symptoms if re.search(r"\w", each.message) and (place(each) or not is_vague(each.message))
    ]
    messages = dict.fromkeys(symptom.message for symptom in telling)
    places = dict.fromkeys(filter(None, map(place, telling)))
    return tuple(messages), tuple(places)


def is_known(result: Result, messages: Sequence[str], places: Sequence[str] = ()) -> bool:
    """Each thing that went wrong needs one of the messages, and one of the places if there are any."""
    return all(
        _is_in_place(symptom, places) and _has_message(result, symptom, messages) for symptom in symptoms_of(result)
    )


def place(symptom: Symptom) -> str:
    """The statement at which the test failed, with what tells it from others like it. Empty if it is not known."""
    if not symptom.frames or not (frame := symptom.frames[0]).statement:
        return ""
    remarks = [symptom.phase, symptom.subtest]
    if frame.repeat:
        remarks.append(f"occurrence {frame.repeat + 1}")
    return "  # ".join(filter(None, [frame.statement, *remarks]))


def _is_in_place(symptom: Symptom, places: Sequence[str]) -> bool:
    if places and place(symptom):
        return any(_fits(place(symptom), each) for each in places)
    return not is_vague(symptom.message)


def _has_message(result: Result, symptom: Symptom, messages: Sequence[str]) -> bool:
    if any(_fits(symptom.message, each) for each in messages if ANY_TEXT in each):
        return True
    # The place has been checked, so each known failure is given this one's, and only the messages are compared.
    known = [symptom._replace(message=each.strip(), partial="\n" not in each.strip()) for each in messages]
    return same_failure(replace(result, symptoms=(symptom,)), [replace(result, symptoms=(each,)) for each in known])


def _fits(text: str, pattern: str) -> bool:
    """White space does not count."""
    text = "".join(text.split())
    first, *others = "".join(pattern.split()).split(ANY_TEXT)
    if not others:
        return text == first
    if not text.startswith(first):
        return False
    rest = text[len(first) :]
    for part in others[:-1]:
        if part not in rest:
            return False
        rest = rest[rest.index(part) + len(part) :]
    return rest.endswith(others[-1])
