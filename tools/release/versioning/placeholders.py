"""The placeholders of a site's pattern: what each matches, and what it holds for a given version."""

import datetime
import re
from dataclasses import dataclass

from .. import templates
from . import numbers

WHOLE = ("version", "semver", "normalized")
"""The kinds that hold all of a version. `normalized` is how lock files write it, and has no placeholder."""
STAGE = ("suffix", "phase", "serial", "released")
"""The kinds that say, beside the numbers, how far a version has come."""
PHASES = "dev|alpha|beta|rc|final"
_KINDS = ("version", "semver", "series", *numbers.PARTS, "next-minor", "next-major", *STAGE, "date")
PLACEHOLDER = re.compile(r"\{(" + "|".join(_KINDS) + r")(?::([^{}]*))?\}")
_PRE_RELEASES = ("a", "b", "rc")


@dataclass(frozen=True)
class Target:
    """What a bump writes."""

    version: str
    development: bool
    date: datetime.date | None = None
    """None leaves dates as they are."""

    @classmethod
    def of(cls, version: str) -> "Target":
        return cls(version, numbers.is_development(version))


def problem(kind: str, form: str) -> str | None:
    """What is wrong with the text after a placeholder's colon."""
    words = form.split("|")
    if kind == "released":
        is_pair = len(words) == len(set(words)) == 2
        return None if is_pair else "give the text for a release and for development: {released:True|False}"
    if kind == "phase":
        return None if not form or len(words) == 5 else f"give five words: {{phase:{PHASES}}}"
    if kind == "date":
        return templates.date_problem(form)
    return f"write plain {{{kind}}}" if form else None


def expression(kind: str, form: str, before: str) -> str:
    """A regular expression with one group, for a placeholder that comes after the literal text `before`."""
    match kind:
        case "released" | "phase":
            words = sorted((form or PHASES).split("|"), key=len, reverse=True)
            return f"({'|'.join(map(re.escape, words))})"
        case "suffix":
            return r"((?:[-_.+]?[A-Za-z](?:[\w.+-]{0,40}\w)?)?)"
        case "date":
            value = templates.date_pattern(form or templates.ISO_DATE)
        case "series":
            value = r"\d+\.\d+"
        case "next-minor" | "next-major":
            value = r"\d+(?:\.\d+)*"
        case "version" | "semver":
            # After `=` or a quote the whole word is the version. In `image:1.0-slim`, only its start is.
            is_word = before.removesuffix("v")[-1:] in "=\"' "
            value = (numbers.WORD if is_word else numbers.PEP440) + r"(?!\.\d)"
        case _:
            value = r"\d+"
    return rf"(?<!\d)({value})(?!\d)"


def spell(kind: str, form: str, target: Target, found: str) -> str:
    """What belongs in a placeholder that now holds `found`."""
    pre = numbers.order(target.version).pre
    match kind:
        case "date":
            return templates.write_date(target.date, form or templates.ISO_DATE) if target.date else found
        case "released":
            return form.split("|")[target.development]
        case "suffix":
            return _suffix(target, found)
        case "phase":
            development, *previews, final = (form or PHASES).split("|")
            if target.development:
                return development
            return previews[_PRE_RELEASES.index(pre[0])] if pre else final
        case "serial":
            if target.development:
                return str(numbers.order(target.version).dev or 0)
            return str(pre[1] if pre else 0)
        case _:
            return numbers.spell(kind, target.version, found)


def suffix_of_phase(word: str, form: str, serial: str) -> str:
    """The end of the version that a tuple such as `(1, 2, 0, "beta", 1)` stands for."""
    development, *previews, final = (form or PHASES).split("|")
    if word == final:
        return ""
    if word == development and (word not in previews or not int(serial)):
        return f".dev{serial}"
    return f"{_PRE_RELEASES[previews.index(word)]}{serial}"


def _suffix(target: Target, found: str) -> str:
    suffix = numbers.suffix(target.version)
    if numbers.same(f"0{found}", f"0{suffix}"):
        return found
    return suffix
