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
        release = known.get(Version(section.spelling or ""), Values())
        samples.append(heading_sample(document, found, section, release))
    return samples


def heading_sample(document: Document, found: Sequence[Section], section: Section, release: Values) -> Sample:
    text = "\n".join(markup.shorten_rules(section.heading(document)))
    return Sample(text, as_written(document, found, section, release))


def link_samples(document: Document, found: Sequence[Section]) -> list[Sample]:
    """The link definitions of the newest releases, such as `[1.1]: https://example.org/compare/v1.0...v1.1`."""
    definitions = {version: index for index, version in version_links(document.lines).items()}
    samples = []
    for section in _finished(found):
        if section.version in definitions:
            line = document.lines[definitions[section.version]]
            samples.append(Sample(line.rstrip(), as_written(document, found, section, Values())))
    return samples


def as_written(document: Document, found: Sequence[Section], section: Section, release: Values) -> Values:
    """A release's values as its section has them: that spelling, that date, and the release listed below."""
    spelling = section.spelling or ""
    date = wording.date_in("\n".join(section.heading(document)).replace(spelling, "", 1))
    previous = sections.previous(found, section, spelling)
    return Values(spelling, release.groups, previous or release.previous, date or release.date)


def usual(samples: Sequence[Sample]) -> Generalized | None:
    """The template of the two newest samples if they agree, since a wording can change, and else of the most."""
    overall = generalizing.generalize(samples)
    newest = generalizing.generalize(samples[:2])
    if overall is None or newest is None or len(newest.samples) < 2 or overall.samples[:2] == newest.samples:
        return overall
    return newest


def heading(samples: Sequence[Sample]) -> str | None:
    """The template for a finished heading. What only one release has, such as its nickname, is left out."""
    samples = [sample for sample in samples if any(map(is_general, generalizing.candidates(sample)))]
    best = usual(samples)
    for simplify in (_without_remark, _without_label):
        if best is not None and len(best.samples) == 1:
            samples = [replace(sample, text=simplify(sample)) for sample in samples]
            best = usual(samples)
    if best is None or not is_general(best.template) or is_stale(best):
        return None
    return best.template


def is_stale(found: Generalized) -> bool:
    """Whether the template has kept a version from the one release that it gives."""
    return len(found.samples) == 1 and has_fixed_version(found.template)


def has_fixed_version(template: str) -> bool:
    return wording.VERSION.search(_literal(template)) is not None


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


def is_general(template: str) -> bool:
    """Whether it names the version, and has kept no date or version of the release that it came from."""
    names = {placeholder.name for placeholder in templates.placeholders(template)}
    literal = _literal(template)
    return "version" in names and not wording.version_in(literal) and not wording.has_year(literal)


def _literal(template: str) -> str:
    return re.sub(r"\{[^{}]*\}", "_", template)


def _without_label(sample: Sample) -> str:
    """A label such as `.. _whatsnew_110:` has no template. The open section's own label stays in its place."""
    first, _, rest = sample.text.partition("\n")
    is_general_label = any(
        templates.placeholders(each) for each in generalizing.candidates(Sample(first, sample.values))
    )
    return rest.lstrip("\n") if markup.LABEL.fullmatch(first) and not is_general_label else sample.text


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
