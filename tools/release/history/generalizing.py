"""From what earlier releases were called to the template that gives it: from `Release 1.2` to `Release {version}`."""

import datetime
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from .. import templates
from ..templates import Values

_DAY_FIRST = ("%-d %B %Y", "%-d %b %Y", "%-d %B, %Y", "%-d%o %B, %Y", "%-d%o %B %Y", "%-d-%b-%Y", "%-d.%-m.%Y")
_MONTH_FIRST = ("%B %-d, %Y", "%b %-d, %Y", "%B %-d %Y", "%b %-d %Y", "%B %-d%o, %Y", "%b %-d%o, %Y", "%B %-d%o %Y")
_SLASHED = ("%-m/%-d/%Y", "%-d/%-m/%Y", "%Y/%-m/%-d", "%Y-%-m-%-d", "%Y-%b-%-d")
_UNPADDED = (*_MONTH_FIRST, *_DAY_FIRST, *_SLASHED)
DATE_FORMS = (
    templates.ISO_DATE,
    *_UNPADDED,
    *(form.replace("%-", "%") for form in _UNPADDED),
    "%Y.%m.%d",
    "%d-%m-%Y",
    "%-d %b, %Y",
    "%d %b, %Y",
    "%B %Y",
)
_BASE_VERSION = "{major}.{minor}.{patch}"
_DAYS_APART = 45
"""How far a written date may be from its commit's. People prepare a release, and make it later."""


@dataclass(frozen=True)
class Sample:
    text: str
    values: Values


@dataclass(frozen=True)
class Generalized:
    template: str
    samples: tuple[Sample, ...]
    """Those that it gives."""


def generalize(samples: Sequence[Sample]) -> Generalized | None:
    """The template that gives the most of `samples`, which come newest first. Between equals, the newest decides."""
    best = None
    for template in dict.fromkeys(template for sample in samples for template in candidates(sample)):
        given = tuple(sample for sample in samples if gives(template, sample))
        if given and (best is None or len(given) > len(best.samples)):
            best = Generalized(template, given)
    return best


def gives(template: str, sample: Sample) -> bool:
    """Whether the template gives the sample's text, on some day."""
    return templates.pattern(template, replace(sample.values, date=None)).fullmatch(sample.text) is not None


def candidates(sample: Sample) -> list[str]:
    """The templates that could have given the text, the likeliest first. `May 11` may or may not be padded."""
    if len(sample.text) > templates.MAX_LENGTH // 2:
        return []
    spellings = dict(_version_spellings(sample.values))
    dated = [{**spellings, **date} for date in _date_spellings(sample)]
    return list(dict.fromkeys(_with_placeholders(sample.text, known) for known in dated or [spellings]))


def holds_version(text: str, version: str) -> bool:
    """Whether `text` has this very version, and not one such as `1.2.1` or `1.2.dev0` that starts with it."""
    return re.search(_whole(re.escape(version)), text) is not None


def _version_spellings(values: Values) -> Iterator[tuple[str, str]]:
    """Each text that a placeholder gives, with that placeholder. A later one takes an earlier one's place."""
    if values.version and re.match(r"\d+\.\d+\.\d+[^\d]", values.version):
        yield templates.fill(_BASE_VERSION, values), _BASE_VERSION
    names = ["series", "previous", *(f"{group}.version" for group in values.groups), "version"]
    for name in names:
        for template in (f"{{{name}:_}}", f"{{{name}:-}}", f"{{{name}}}"):
            is_known = values.previous if name == "previous" else values.version
            if is_known:
                yield templates.fill(template, values), template


def _date_spellings(sample: Sample) -> Iterator[dict[str, str]]:
    if sample.values.date is None or not re.search(r"\d{4}", sample.text):
        return
    offsets = sorted(range(-_DAYS_APART, _DAYS_APART + 1), key=abs)
    for form in DATE_FORMS:
        written = set(re.findall(rf"(?<!\w){templates.date_pattern(form)}(?!\d)", sample.text))
        for offset in offsets if written else ():
            text = templates.write_date(sample.values.date + datetime.timedelta(offset), form)
            if text in written:
                yield {text: "{date}" if form == templates.ISO_DATE else f"{{date:{form}}}"}
                break


def _with_placeholders(text: str, spellings: dict[str, str]) -> str:
    escaped = templates.escape(text)
    if not spellings:
        return escaped
    longest_first = sorted(spellings, key=len, reverse=True)
    return re.sub(_whole("|".join(map(re.escape, longest_first))), lambda match: spellings[match[0]], escaped)


def _whole(expression: str) -> str:
    """Not a part of a longer version. `1.2.0-0.3b0` is two versions, since what follows the hyphen has dots."""
    before = r"(?<!\d)(?<!\d[._])(?:(?<!\d-)|(?=\d+\.\d))"
    after = r"(?![^\W_]|[._]\d|-\d+(?!\.?\d)|[-_.+](?i:dev|post|rc|alpha|beta))"
    return f"{before}(?:{expression}){after}"
