"""What the words of a changelog's heading say: a version, a date, or that there has been no release yet."""

import datetime
import re

from packaging.version import InvalidVersion, Version

from .. import templates
from ..history.generalizing import DATE_FORMS

_PHASE = r"[-_.]?(?i:alpha|beta|preview|pre|post|dev|rc|a|b|c)(?![a-z])(?:[-_.]?\d+)?"
VERSION = re.compile(rf"(?<![\d.])(?:\d+!)?\d+(?:\.\d+)+(?:{_PHASE})*(?!\.?\d|\.[xX*]\b)")
_URL = re.compile(r"<?https?://[^\s)>]*>?")
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"\b(?:\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d{{4}}-{_MONTH}-\d\d?"
    rf"|(?:{_DAY}[- ])?{_MONTH},?[- ](?:{_DAY},? )?\d{{4}})\b"
)
_BLANK = r"(?:[xX?_]{1,2}|MM|DD|mm|dd|NN)"
_BLANK_YEAR = r"(?:\d{0,3}[xX?]{1,4}|YYYY|yyyy)"
_DATE_TO_FILL_IN = (
    rf"(?<![\w?])(?:(?:\d{{4}}|{_BLANK_YEAR})[-/](?:\d\d?|{_BLANK})[-/]{_BLANK}"
    rf"|(?:{_MONTH}|Month|[X?]{{2,}}) {_BLANK},? (?:\d{{4}}|{_BLANK_YEAR})|{_BLANK} {_MONTH},? \d{{4}})(?![\w?])"
)
_NOT_YET = re.compile(
    r"(?i:(?<![a-z])(?:un-?released|not (?:yet )?released(?: yet)?"
    r"|(?:yet )?to be (?:released|determined|decided|announced)"
    r"|(?:in|under)[- ](?:active )?(?:development|progress)|tb[adc]|upcoming|forthcoming)(?![a-z]))"
    rf"|{_DATE_TO_FILL_IN}"
)
_FUTURE = re.compile(r"(?i)\b(?:expected|planned|scheduled|pending|draft|wip|dev|development|next|main|master)\b")
_FILLER = re.compile(
    r"(?i)v|versions?|released?|changes|date|on|for|this|is|and|has|been|currently|note|notes|include|from|status"
)
_MAX_OTHER_WORDS = 3


def version_in(text: str) -> str | None:
    """The first version in a heading, as it is spelled there. One in a link's address does not count."""
    match = VERSION.search(_URL.sub("", text))
    return match[0] if match and parse(match[0]) else None


def parse(version: str) -> Version | None:
    try:
        return Version(version)
    except InvalidVersion:
        return None


def numbers(spelling: str) -> str:
    """`1.02` of `1.02.dev0`."""
    return re.split(r"[-_.]?[A-Za-z]", spelling)[0]


def has_year(text: str) -> bool:
    """For dates in a form or a language that is not known here."""
    return re.search(r"\b(?:19|20)\d\d\b", VERSION.sub("", _URL.sub("", text), count=1)) is not None


def has_date(text: str) -> bool:
    rest = VERSION.sub("", text, count=1)
    return bool(_DATE.search(text) or re.search(r"\b\d{4}\.\d\d\.\d\d\b", rest))


def written_date(text: str) -> str | None:
    match = _DATE.search(_URL.sub("", text))
    return match[0] if match else None


def date_in(text: str) -> datetime.date | None:
    for form in DATE_FORMS:
        for written in re.findall(rf"(?<![\w.]){templates.date_pattern(form)}(?!\d)", text)[::-1]:
            plain = re.sub(r"(?<=\d)(st|nd|rd|th)", "", written)
            try:
                return datetime.datetime.strptime(plain, form.replace("%-", "%").replace("%o", "")).date()
            except ValueError:
                continue
    return None


def without_dates(template: str) -> str:
    """An open heading's template, fit for later use: `2025-MM-DD` follows the year, and a day aimed at is dropped."""
    lines = []
    for line in template.split("\n"):
        line = re.sub(_DATE_TO_FILL_IN, lambda date: re.sub(r"\d{4}", "{date:%Y}", date[0]), line)
        lines.append(_DATE.sub("TBD", line))
    return "\n".join(lines)


def says_unreleased(text: str) -> bool:
    """Whether a title or a status line says outright that the release is still to come."""
    return _NOT_YET.search(_URL.sub("", text)) is not None


def looks_ahead(text: str) -> bool:
    """Whether it says no more than `Next release`, `1.2 (dev)` or `Expected May 7, 2025`."""
    rest = VERSION.sub("", _URL.sub("", text))
    return _FUTURE.search(rest) is not None and not other_words(_FUTURE.sub("", rest))


def is_status(line: str) -> bool:
    """Whether a line below a title gives the release's date or state, and is not a sentence about something else."""
    if looks_ahead(line) and not VERSION.search(line):
        return True
    if not has_date(line) and not says_unreleased(line):
        return False
    if not line.rstrip().endswith("."):
        return len(other_words(line)) <= _MAX_OTHER_WORDS
    is_about_release = re.search(r"(?i)\breleased?\b", line) is not None
    return len(other_words(line)) <= (1 if is_about_release else 0)


def other_words(text: str) -> list[str]:
    """The words that any release's heading could do without."""
    for known in (_URL, _NOT_YET, _DATE, VERSION):
        text = known.sub(" ", text)
    return [word for word in re.findall(r"[^\W\d_]+", text) if not _FILLER.fullmatch(word)]
