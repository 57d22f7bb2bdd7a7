"""What release commits switch beside the numbers, to say that a version is released: `ISRELEASED = True`."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from . import lines, numbers, parts
from .documents import Document
from .precedents import Precedent
from .records import Records
from .sites import Field, Mention

_MAX_CHANGED_LINES = 20
_MAX_FLAG = 20
_WORDS = re.compile(r"[\w.-]+|.")
_SPEAKS_OF_RELEASE = re.compile(r"(?i)dev|release|suffix|extra|final|snapshot")


def with_learned_stage(mention: Mention, records: Records) -> Mention:
    """A version in parts, with the way in which it has said "in development" before."""
    if "patch" not in mention.kinds or "suffix" in mention.kinds:
        return mention
    for precedent in records.precedents:
        before, after = records.alike(mention, precedent.before), records.alike(mention, precedent.tagged)
        if len(before) != 1 or len(after) != 1:
            continue
        if "suffix" in before[0].kinds and before[0].fields[-1].start == before[0].fields[-2].end:
            end = mention.fields[-1].end
            return replace(mention, fields=(*mention.fields, Field("suffix", end, end, "")))
        if "phase" in mention.kinds:
            if "phase" in before[0].kinds and numbers.is_development(before[0].version):
                return _with_phase_words(mention, before[0])
        elif precedent.unreleased and not precedent.is_preview and _tail(before[0]) != _tail(after[0]):
            flag = _flag(mention, _tail(after[0]), _tail(before[0]))
            if flag is not None:
                return replace(mention, fields=(*mention.fields, flag))
    return mention


def switched_lines(document: Document, records: Records) -> Iterator[tuple[Mention, list[Precedent]]]:
    """The flags on lines of their own, each with the releases that switched it."""
    switched: defaultdict[str, dict[Precedent, str]] = defaultdict(dict)
    for precedent in (precedent for precedent in records.precedents if not precedent.is_preview):
        lost, gained = records.archive.lost_and_gained(precedent, document.path)
        for line in gained if len(lost) + len(gained) <= _MAX_CHANGED_LINES else ():
            was = difflib.get_close_matches(line, lost, n=1)
            if was and not _has_version(line) and not _has_version(was[0]):
                switched[line][precedent] = was[0]
    for released, by_release in switched.items():
        is_habit = len(by_release) > 1 or _SPEAKS_OF_RELEASE.search(released)
        if is_habit and _is_so_at_every_tag(released, document.path, records, list(by_release.values())):
            for unreleased in by_release.values():
                if mention := _flag_in(document, released, unreleased):
                    yield mention, list(by_release)
                    break


def _has_version(line: str) -> bool:
    document = Document("", line.encode(errors="replace"))
    is_number = re.search(r"(?i)major|minor|patch|micro|\d{4}", line)
    return bool(is_number or parts.mentions(document) or next(lines.tokens(document, ()), None))


def _is_so_at_every_tag(released: str, path: str, records: Records, unreleased: Sequence[str]) -> bool:
    """A counter also changes in each release. A flag always comes back to the same text."""
    finals = [precedent for precedent in records.precedents if not precedent.is_preview]
    at_tags = [records.archive.document(precedent.tagged, path) for precedent in finals]
    present = [set(document.stripped_lines) for document in at_tags if document]
    return bool(present) and released in present[0] and not any(text.intersection(unreleased) for text in present)


def _flag_in(document: Document, released: str, unreleased: str) -> Mention | None:
    matching = [n for n, line in enumerate(document.stripped_lines) if line in (released, unreleased)]
    if len(matching) != 1:
        return None
    line = document.stripped_lines[matching[0]]
    start = document.text.index(line, document.offset_of_line(matching[0] + 1))
    field = _difference(start, line, released, unreleased)
    return Mention(document, (field,)) if field else None


def _flag(mention: Mention, released: str, unreleased: str) -> Field | None:
    tail = _tail(mention)
    return _difference(mention.fields[-1].end, tail, released, unreleased) if tail in (released, unreleased) else None


def _difference(start: int, text: str, released: str, unreleased: str) -> Field | None:
    """The field for where two texts differ, in `text`, which is one of them and begins at `start`."""
    one, other = _WORDS.findall(released), _WORDS.findall(unreleased)
    same_start = _common_length(one, other)
    same_end = _common_length(one[same_start:][::-1], other[same_start:][::-1])
    on, off = ("".join(words[same_start : len(words) - same_end]) for words in (one, other))
    if max(len(on), len(off)) > _MAX_FLAG or re.search(r"[{}|]", on + off):
        return None
    start += len("".join(one[:same_start]))
    found = on if text == released else off
    if not on and re.fullmatch(parts.SUFFIX, off):
        return Field("suffix", start, start + len(found), found)
    return Field("released", start, start + len(found), found, f"{on}|{off}")


def _common_length(one: Sequence[str], other: Sequence[str]) -> int:
    differing = (index for index, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(one), len(other)))


def _tail(mention: Mention) -> str:
    """What follows the numbers on their line, up to any comment."""
    end = next(field.end for field in mention.fields if field.kind == "patch")
    return mention.document.text[end : mention.document.line_end(end)].partition("#")[0].rstrip()


def _with_phase_words(mention: Mention, in_development: Mention) -> Mention:
    form = next(field.form for field in in_development.fields if field.kind == "phase")
    fields = [replace(field, form=form) if field.kind == "phase" else field for field in mention.fields]
    return replace(mention, fields=tuple(fields))
