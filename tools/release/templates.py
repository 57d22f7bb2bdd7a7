"""Templates for what a release is called: its branch, its tag, its messages and its changelog heading.

`v{version}` is filled in to name a new release, and turned into a regular expression to recognise an old one.
"""

import calendar
import datetime
import re
import string
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from .errors import ReleaseError

VERSION_PARTS = ("version", "series", "major", "minor", "patch")
EVERYTHING = (*VERSION_PARTS, "previous", "date")
MAX_LENGTH = 4000

_FIELD = re.compile(r"(?:(?P<group>[A-Za-z][\w-]*)\.)?(?P<name>[a-z]+)(?:\+(?P<step>\d{1,3}))?")
_NUMBERS = re.compile(r"(?:\d+!)?(\d+)(?:\.(\d+))?(?:\.(\d+))?")
_SEPARATORS = ("", "_", "-")
_DIRECTIVE = re.compile(r"(%-?.?)")
_DATE_PATTERNS = {
    "%Y": r"\d{4}",
    "%y": r"\d\d",
    "%m": r"\d\d",
    "%-m": r"[1-9]\d?",
    "%d": r"\d\d",
    "%-d": r"[1-9]\d?",
    "%o": r"(?:st|nd|rd|th)",
    "%B": f"(?:{'|'.join(calendar.month_name[1:])})",
    "%b": f"(?:{'|'.join(calendar.month_abbr[1:])})",
    "%A": f"(?:{'|'.join(calendar.day_name)})",
    "%a": f"(?:{'|'.join(calendar.day_abbr)})",
}
ISO_DATE = "%Y-%m-%d"


@dataclass(frozen=True)
class Values:
    """What is known of a release. A placeholder for anything else cannot be filled in, and matches any value."""

    version: str | None = None
    groups: Mapping[str, str] = field(default_factory=dict)
    """The versions of the other groups of packages, by name."""
    previous: str | None = None
    date: datetime.date | None = None


@dataclass(frozen=True)
class Placeholder:
    """`{core.minor+1}` has the group `core`, the name `minor` and the step 1. `{date:%Y}` has the format `%Y`."""

    text: str
    group: str | None
    name: str
    step: int
    format: str


def check(template: str, setting: str, *, allowed: Collection[str] = EVERYTHING, groups: Collection[str] = ()) -> None:
    """Raise an error that names `setting` unless every placeholder of `template` has a meaning there."""
    try:
        found = placeholders(template)
    except ReleaseError as error:
        raise ReleaseError(f"Bad setting `{setting}`. {error}") from error
    for placeholder in found:
        if placeholder.name not in allowed:
            choices = ", ".join(f"{{{name}}}" for name in allowed)
            raise ReleaseError(f"Bad setting `{setting}`: {template!r} cannot use {placeholder.text}. Use {choices}.")
        if placeholder.group is not None and placeholder.group not in groups:
            raise ReleaseError(
                f"Bad setting `{setting}`: {template!r} names the group {placeholder.group}, "
                "and there is none of that name under [version.groups]."
            )


def placeholders(template: str) -> list[Placeholder]:
    return [piece for piece in _pieces(template) if isinstance(piece, Placeholder)]


def escape(text: str) -> str:
    """A template that stands for exactly `text`."""
    return text.replace("{", "{{").replace("}", "}}")


def fill(template: str, values: Values) -> str:
    filled = ""
    for piece in _pieces(template):
        text = piece if isinstance(piece, str) else _value(piece, values)
        if text is None:
            assert isinstance(piece, Placeholder)
            raise ReleaseError(f"{template!r} cannot be filled in, because nothing is known for {piece.text}.")
        filled += text
    return filled


def pattern(template: str, values: Values | None = None) -> re.Pattern[str]:
    """An expression for the texts that `template` can give, with whatever `values` knows filled in."""
    expression = ""
    for index, piece in enumerate(_pieces(template)):
        if isinstance(piece, str):
            expression += re.escape(piece)
        elif (known := _value(piece, values or Values())) is not None:
            expression += f"(?P<p{index}>{re.escape(known)})"
        else:
            expression += f"(?P<p{index}>{_any_value(piece)})"
    return re.compile(expression)


def read_version(template: str, text: str) -> str | None:
    """The main version, or as much of it as `template` shows, that was filled in to give `text`."""
    match = pattern(template).fullmatch(text)
    if match is None:
        return None
    parts = {}
    for index, piece in enumerate(_pieces(template)):
        if isinstance(piece, Placeholder) and piece.group is None and not piece.step:
            found = match[f"p{index}"]
            parts[piece.name] = found.replace(piece.format, ".") if piece.format else found
    if "version" in parts:
        return parts["version"]
    names = ("series", "patch") if "series" in parts else ("major", "minor", "patch")
    return ".".join(parts[name] for name in names if name in parts) or None


def write_date(date: datetime.date, form: str) -> str:
    """As `strftime`, on every system, with `%-d` and `%-m` for no leading zero and `%o` for the `th` of `4th`."""
    suffix = "th" if date.day in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(date.day % 10, "th")
    own = {"%-d": str(date.day), "%-m": str(date.month), "%o": suffix}
    return _DIRECTIVE.sub(lambda directive: own.get(directive[0]) or date.strftime(directive[0]), form)


def date_pattern(form: str) -> str:
    """An expression for any date written in this form."""
    return "".join(_DATE_PATTERNS.get(piece) or re.escape(piece) for piece in _DIRECTIVE.split(form))


def date_problem(form: str) -> str | None:
    if not set(_DIRECTIVE.findall(form)) <= _DATE_PATTERNS.keys():
        return f"a date is written with {', '.join(_DATE_PATTERNS)}"
    return None


@lru_cache(maxsize=256)
def _pieces(template: str) -> tuple[str | Placeholder, ...]:
    if len(template) > MAX_LENGTH:
        raise ReleaseError(f"The template {template[:40]!r}... is longer than {MAX_LENGTH} characters. Shorten it.")
    try:
        parsed = list(string.Formatter().parse(template))
    except ValueError as error:
        raise ReleaseError(f"{template!r} has an unmatched brace. Write {{{{ or }}}} for a brace itself.") from error
    pieces: list[str | Placeholder] = []
    for literal, name, form, conversion in parsed:
        pieces.append(literal)
        if name is not None:
            pieces.append(_placeholder(template, name + (f"!{conversion}" if conversion else ""), form or ""))
    return tuple(pieces)


def _placeholder(template: str, name: str, form: str) -> Placeholder:
    text = f"{{{name}:{form}}}" if form else f"{{{name}}}"
    match = _FIELD.fullmatch(name)
    if match is None or match["name"] not in EVERYTHING:
        choices = ", ".join(f"{{{known}}}" for known in EVERYTHING)
        raise ReleaseError(f"{template!r} has the unknown placeholder {text}. The placeholders are {choices}.")
    placeholder = Placeholder(text, match["group"], match["name"], int(match["step"] or 0), form)
    if problem := _problem(placeholder):
        raise ReleaseError(f"{template!r} cannot use {text}: {problem}.")
    return placeholder


def _problem(placeholder: Placeholder) -> str | None:
    if placeholder.step and placeholder.name not in ("major", "minor", "patch"):
        return "only {major}, {minor} and {patch} can be added to"
    if placeholder.group and placeholder.name not in VERSION_PARTS:
        return "a group has only a version"
    if placeholder.name != "date":
        return None if placeholder.format in _SEPARATORS else "only _ or - can stand in for a version's dots"
    return date_problem(placeholder.format)


def _value(placeholder: Placeholder, values: Values) -> str | None:
    if placeholder.name == "date":
        return write_date(values.date, placeholder.format or ISO_DATE) if values.date else None
    if placeholder.name == "previous":
        version = values.previous
    elif placeholder.group:
        version = values.groups.get(placeholder.group)
    else:
        version = values.version
    if version is None:
        return None
    return _part(version, placeholder).replace(".", placeholder.format or ".")


def _part(version: str, placeholder: Placeholder) -> str:
    """The numbers stay text, so that 2025.01.0 keeps its zero."""
    if placeholder.name in ("version", "previous"):
        return version
    match = _NUMBERS.match(version)
    major, minor, patch = match.groups("0") if match else ("0", "0", "0")
    if placeholder.name == "series":
        return f"{major}.{minor}"
    number = {"major": major, "minor": minor, "patch": patch}[placeholder.name]
    return f"{int(number) + placeholder.step:0{len(number)}}"


def _any_value(placeholder: Placeholder) -> str:
    dot = re.escape(placeholder.format or ".")
    match placeholder.name:
        case "date":
            return date_pattern(placeholder.format or ISO_DATE)
        case "series":
            return rf"\d+{dot}\d+"
        case "version" | "previous":
            phase = r"[-_.]?(?i:alpha|beta|preview|pre|post|dev|rc|a|b|c)(?![a-z])(?:[-_.]?\d+)?"
            return rf"(?:\d+!)?\d+(?:{dot}\d+)*(?:{phase})*(?:\+[\w.]+)?"
        case _:
            return r"\d+"
