"""The dates that a release sets, such as `date-released` in CITATION.cff."""

import re
from collections import defaultdict
from collections.abc import Iterator

from .. import templates
from ..history import generalizing
from ..templates import Values
from .documents import Document
from .precedents import Precedent
from .records import Records
from .sites import Field, Mention, Site

_MAX_CHANGED_LINES = 60
_MAX_LINE = 300
_WEIGHED = 4


def set_by_releases(document: Document, records: Records) -> Iterator[tuple[Mention, list[Precedent]]]:
    """The dates in a file that release commits keep changing to their own, each with those releases."""
    archive = records.archive
    votes: defaultdict[str, list[Precedent]] = defaultdict(list)
    for precedent in records.precedents:
        lost, gained = archive.lost_and_gained(precedent, document.path)
        for line in gained if len(gained) <= _MAX_CHANGED_LINES else ():
            for template in _templates(line, precedent):
                if any(templates.pattern(template).fullmatch(old) for old in lost):
                    votes[template].append(precedent)
    taken = set()
    for template, setting in sorted(votes.items(), key=lambda vote: -len(vote[1])):
        mention = _only_date(document, template)
        if mention and mention.line not in taken and _is_habit(document.path, template, setting, records):
            taken.add(mention.line)
            yield mention, setting


def of_citation(document: Document, records: Records) -> list[Mention]:
    """CITATION.cff's date, which its format defines as that of the version beside it, unless releases leave it."""
    if document.name != "CITATION.cff":
        return []
    edits = [records.archive.lost_and_gained(precedent, document.path) for precedent in records.precedents]
    dated = [any("date-released" in line for line in gained) for lost, gained in edits if lost]
    if dated and not dated[0]:
        return []
    quoted, bare = (Site(document.path, f"^date-released: {value}") for value in ('"{date}"', "{date}"))
    return [mention for mention in (*quoted.find(document), *bare.find(document)) if mention.before.startswith("date")]


def _templates(line: str, precedent: Precedent) -> list[str]:
    if len(line) > _MAX_LINE:
        return []
    sample = generalizing.Sample(line, Values(precedent.version, date=precedent.date))
    return [template for template in generalizing.candidates(sample) if template.count("{date") == 1]


def _only_date(document: Document, template: str) -> Mention | None:
    """The date in the one line that fits. Where several lines do, they are a list of releases."""
    expression = templates.pattern(template)
    fitting = [number for number, line in enumerate(document.stripped_lines, 1) if expression.fullmatch(line)]
    if len(fitting) != 1:
        return None
    form = next(found.format for found in templates.placeholders(template) if found.name == "date")
    any_date = re.compile(rf"(?<!\w){templates.date_pattern(form or templates.ISO_DATE)}(?!\d)")
    start = document.offset_of_line(fitting[0])
    match = any_date.search(document.text, start, document.line_end(start))
    return Mention(document, (Field("date", *match.span(), match[0], form),)) if match else None


def _is_habit(path: str, template: str, setting: list[Precedent], records: Records) -> bool:
    """Whether most of the last releases set the date, of those that found an earlier one there."""
    was_set = []
    for precedent in records.precedents:
        document = records.archive.document(precedent.before, path)
        mention = _only_date(document, template) if document else None
        if mention is None or (precedent.is_preview and precedent not in setting):
            continue
        date = mention.fields[0]
        if precedent in setting or date.found != templates.write_date(precedent.date, date.form or templates.ISO_DATE):
            was_set.append(precedent in setting)
    return sum(was_set[:_WEIGHED]) > len(was_set[:_WEIGHED]) / 2
