"""The wording of a changelog's earlier releases, as templates."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from packaging.version import Version

from .. import templates
from ..history import generalizing
from ..history.generalizing import Generalized, Sample
from ..templates import Values
from . import markup, sections, wording
from .documents import Document
from .sections import Section

RECENT = 6


def heading_samples(document: Document, found: Sequence[Section], known: Mapping[Version, Values]) -> list[Sample]:
    """The newest finished headings. `known` has the groups' versions, which a heading does not tell apart."""
    samples = []
    for section in _finished(found):
        text = "\n".join(markup.shorten_rules(section.heading(document)))
        values = _values(found, section, known)
        samples.append(Sample(text, replace(values, date=wording.date_in(text.replace(values.version or "", "", 1)))))
    return samples


def link_samples(document: Document, found: Sequence[Section], known: Mapping[Version, Values]) -> list[Sample]:
    """The link definitions of the newest releases, such as `[1.1]: https://example.org/compare/v1.0...v1.1`."""
    definitions = {version: index for index, version in version_links(document.lines).items()}
    samples = []
    for section in _finished(found):
        if section.version in definitions:
            samples.append(
                Sample(document.lines[definitions[section.version]].rstrip(), _values(found, section, known))
            )
    return samples


def usual(samples: Sequence[Sample]) -> Generalized | None:
    """The template of the two newest samples if they agree, since a wording can change, and else of the most."""
    overall = generalizing.generalize(samples)
    newest = generalizing.generalize(samples[:2])
    if overall is None or newest is None or len(newest.samples) < 2 or overall.samples[:2] == newest.samples:
        return overall
    return newest


def heading(samples: Sequence[Sample]) -> str | None:
    """The template for a finished heading. A remark that only one release has, such as its nickname, is left out."""
    best = usual(samples)
    if best is not None and len(best.samples) == 1 and len(samples) > 1:
        plain = usual([replace(sample, text=_without_remark(sample)) for sample in samples])
        if plain is not None and len(plain.samples) > 1:
            best = plain
    if best is None or not templates.placeholders(best.template):
        return None
    return best.template


def version_links(lines: Sequence[str]) -> dict[int, Version]:
    """By line, the versions that link definitions are named after."""
    found = {}
    for index, line in enumerate(lines):
        version = wording.parse(_link_name(line))
        if version is not None and "." in _link_name(line):
            found[index] = version
    return found


def unreleased_link(lines: Sequence[str]) -> int | None:
    return next((index for index, line in enumerate(lines) if _link_name(line).lower() == "unreleased"), None)


def _link_name(line: str) -> str:
    match = markup.LINK_DEFINITION.match(line)
    return (match["markdown"] or match["rst"]) if match else ""


def _finished(found: Sequence[Section]) -> list[Section]:
    return [section for section in found if not section.is_open and section.spelling][:RECENT]


def _values(found: Sequence[Section], section: Section, known: Mapping[Version, Values]) -> Values:
    spelling = section.spelling or ""
    groups = known.get(Version(spelling), Values()).groups
    return Values(spelling, groups, sections.previous(found, section, spelling))


def _without_remark(sample: Sample) -> str:
    """`1.2 "Otter" (2025-01-31)` and `1.2 (2025-01-31): Otter` both become `1.2 (2025-01-31)`."""
    lines = []
    for line in sample.text.split("\n"):
        if wording.version_in(line) and not markup.LABEL.fullmatch(line):
            line = re.sub(r' ["“][^"”]*["”]', "", line)
            parts = re.split(r"((?: [-–—]|:) )", line)  # noqa: RUF001
            while len(parts) > 1 and not wording.has_date(parts[-1]) and not wording.version_in(parts[-1]):
                del parts[-2:]
            line = "".join(parts)
        lines.append(line)
    return "\n".join(lines)
