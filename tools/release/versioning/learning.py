"""Choosing one version's sites by what earlier releases did.

Discovery goes by what a line looks like. Here history has the last word: a line that releases keep changing to their
version is a site, in whatever file, and one that they keep leaving alone is not.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec
from msgspec import UNSET

from ..git import files
from . import dates, flags, layout, lines, numbers, past, patterns, precedents
from .discovery import Suggestion, Survey, suggestion
from .documents import Document
from .judging import is_locked
from .records import Form, Outcome, Record, Records
from .sites import Field, Mention, Site, When

_GENERATED = re.compile(r"(?i)auto-?generated|automatically generated|generated (by|from|with)|do not (edit|modify)")
_HEADER = 500
_MAX_NUMBERS = 20_000
_SEARCHED_RELEASES = 3
_PROOFS_IN_DOUBT = 3


@dataclass(frozen=True)
class Finding:
    mention: Mention
    evidence: str
    when: When = UNSET
    is_proven: bool = False
    """Whether earlier releases changed it."""


@dataclass(frozen=True)
class Lessons:
    findings: list[Finding]
    left_alone: list[Suggestion]


@dataclass(frozen=True)
class Learner:
    survey: Survey
    records: Records
    version: str | None
    """What the version is today."""

    def learn(self, discovered: Sequence[Mention], taken: set[tuple[str, int]]) -> Lessons:
        """Judge the `discovered` mentions and find more, outside the places that are `taken` by another version."""
        documents = self._documents()
        self.records.archive.load(self.records.precedents, {*documents, *(one.document.path for one in discovered)})
        findings, left_alone = [], []
        taken = set(taken)
        for mention in discovered:
            record = self._record(mention)
            if record.is_list:
                continue
            taken |= {(mention.document.path, field.start) for field in mention.fields}
            if record.is_left_alone:
                releases = precedents.named(record.having(Outcome.LEFT))
                left_alone.append(suggestion(mention, f"the releases {releases} left it alone"))
            elif self._is_regenerated(mention.document, record):
                left_alone.append(suggestion(mention, "generated: run its tool after the bump"))
            elif self._only_keeps_pace(mention, record):
                left_alone.append(suggestion(mention, "another project's version: no release commit changed it"))
            else:
                findings.append(self._finding(mention, record, is_new=False))
        for document in documents.values():
            findings += self._followed_in(document, findings, taken)
        findings = [replace(one, mention=flags.with_learned_stage(one.mention, self.records)) for one in findings]
        # A release commit sets every version at once, so another one may have claimed its dates and flags already.
        beside = [*self._flags(findings), *self._dates(documents, findings)]
        findings += [finding for finding in beside if finding.mention.place not in taken]
        return Lessons(findings, left_alone)

    def _documents(self) -> dict[str, Document]:
        """Today's files that release commits changed, or that were edited for a recent release and name it."""
        archive = self.records.archive
        usable = {found.path: found for found in self.survey.documents if _may_have_sites(found)}
        paths = {path for precedent in self.records.precedents for path in archive.changed(precedent)}
        for precedent in self.records.precedents[:_SEARCHED_RELEASES]:
            edited = archive.edited(precedent.earlier, precedent.tagged).intersection(usable)
            paths |= files.containing(archive.repo, precedent.tagged, [past.stem(precedent.version)], edited)
        return {path: document for path, document in usable.items() if path in paths and not _is_data(document)}

    def _followed_in(self, document: Document, known: Sequence[Finding], taken: set[tuple[str, int]]) -> list[Finding]:
        findings, listed = [], []
        for mention in self.records.candidates(document):
            if mention.place in taken or not self._may_be_ours(mention) or not self._is_newest_of_its_kind(mention):
                continue
            record = self._record(mention)
            if record.is_followed and self._is_convincing(mention, record):
                findings.append(self._finding(lines.with_upper_bound(mention), record, is_new=True))
            elif record.having(Outcome.ADDED):
                listed.append(mention)
        if document.name.endswith((".json", ".yml", ".yaml", ".toml")):
            findings += _same_entry(listed, [*findings, *(one for one in known if one.mention.document == document)])
        return findings

    def _known(self) -> list[str]:
        return [*([self.version] if self.version else []), *(one.version for one in self.records.precedents)]

    def _may_be_ours(self, mention: Mention) -> bool:
        """Whether it holds a recent version, or one that could be the next."""
        if any(form.fits(mention.version, known) for form in _forms(mention) for known in self._known()):
            return True
        newest = max(self._known(), key=numbers.order)
        major, minor, _ = numbers.numbers(newest)
        return (major, minor) <= numbers.numbers(mention.version)[:2] <= (major + 1, 0)

    def _is_newest_of_its_kind(self, mention: Mention) -> bool:
        """Lines that look alike share a record. Only those with the newest of our versions can have earned it."""
        alike = self.records.alike_in(mention, mention.document)
        if len(alike) == 1:
            return True
        ours = [one.version for one in alike if any(past.is_version(one.version, known) for known in self._known())]
        ours = ours or [one.version for one in alike if self._may_be_ours(one)]
        if mention.version != max(ours, key=numbers.order):
            return False
        by_neighbour = self.records.of(mention, _forms(mention)[0], by_line_above=True)
        return not by_neighbour.outcomes or bool(by_neighbour.having(*set(Outcome) - {Outcome.LEFT}))

    def _record(self, mention: Mention) -> Record:
        """The record for the form that the line has. `3.6` is a series if it stayed so for 3.6.1."""
        first, *others = (self.records.of(mention, form) for form in _forms(mention))
        for other in () if first.is_list else others:
            patches = [one for one in other.outcomes if numbers.numbers(one.version)[2]]
            outlives_patches = patches and all(other.outcomes[one] is not Outcome.LEFT for one in patches[:2])
            if outlives_patches and (other.is_followed or (other.form is Form.SERIES and first.is_followed)):
                return other
            if other.form is Form.SERIES and not first.having(*set(Outcome) - {Outcome.LEFT}):
                return other
        return first

    def _is_convincing(self, mention: Mention, record: Record) -> bool:
        if self._is_regenerated(mention.document, record) or self._only_keeps_pace(mention, record):
            return False
        pin = lines.pin(mention)
        names = self.survey.names
        if pin is not None and "version" not in pin.package and layout.is_manifest(mention.document.path):
            is_anothers = not names.is_ours(pin.package) and pin.package not in self.survey.package_names
        else:
            is_anothers = names.points_at_dependency(re.findall(r"[\w-]+", mention.before))
        # Another project's version may move in step with ours for a while, and a search and replace catches comments.
        if is_anothers or (lines.is_in_comment(mention) and not layout.is_prose(mention.document.path)):
            return len(record.telling) >= _PROOFS_IN_DOUBT and set(record.telling) == {Outcome.SET}
        return True

    def _only_keeps_pace(self, mention: Mention, record: Record) -> bool:
        """Whether a constant such as `SPEC_VERSION` reached our versions with no help from a release or a bump."""
        name = lines.variable(mention) or ""
        names = self.survey.names
        if "version" not in lines.words(name) or not names.owner(name) or names.owns(name):
            return False
        return not record.having(Outcome.SET) and self.records.lags(mention, record.form) is True

    def _is_regenerated(self, document: Document, record: Record) -> bool:
        """Whether a tool writes the file, and changes more than the version and the date when it does."""
        if not _GENERATED.search(document.text[:_HEADER]):
            return False
        releases = record.having(Outcome.SET)
        with_more = 0
        for precedent in releases:
            _, gained = self.records.archive.lost_and_gained(precedent, document.path)
            with_more += any(
                past.stem(precedent.version) not in line and not re.search(r"\d{4}", line) for line in gained
            )
        return with_more >= len(releases) / 2 > 0

    def _finding(self, mention: Mention, record: Record, *, is_new: bool) -> Finding:
        changed = record.having(Outcome.SET)
        in_step = record.having(Outcome.SET_EARLIER, Outcome.KEPT)
        if changed:
            evidence = precedents.changed_by(changed)
        elif in_step:
            evidence = f"Held the version at the tags of {precedents.named(in_step)}"
        else:
            evidence = "Found by what the line says, with no release to confirm it"
        is_proven = bool(record.having(Outcome.SET, Outcome.SET_EARLIER))
        return Finding(_in_form(mention, record.form), evidence, self._when(mention, record, is_new), is_proven)

    def _when(self, mention: Mention, record: Record, is_new: bool) -> When:
        if not record.is_followed:
            return UNSET
        in_development = self.version is not None and numbers.is_development(self.version)
        if in_development and record.form is Form.WHOLE and record.form.fits(mention.version, self.version):
            return UNSET
        lags = self.records.lags(mention, record.form)
        if lags is None and in_development:
            lags = not record.form.fits(mention.version, self.version)
        if lags is False and record.form is Form.WHOLE:
            return UNSET
        if record.skips_previews:
            return "final"
        is_for_readers = is_new and (layout.is_prose(mention.document.path) or lines.is_commentary(mention))
        return "release" if lags or (is_for_readers and (lags is None or record.form is not Form.NUMBERS)) else UNSET

    def _flags(self, findings: Sequence[Finding]) -> Iterator[Finding]:
        for document in dict.fromkeys(finding.mention.document for finding in findings if finding.when is UNSET):
            for mention, releases in flags.switched_lines(document, self.records):
                yield Finding(mention, precedents.changed_by(releases))

    def _dates(self, documents: dict[str, Document], findings: Sequence[Finding]) -> Iterator[Finding]:
        with_sites = {finding.mention.document.path: finding.mention.document for finding in findings}
        for document in (documents | with_sites).values():
            beside = [finding for finding in findings if finding.mention.document.path == document.path]
            is_generated = _GENERATED.search(document.text[:_HEADER])
            found = []
            for mention, releases in dates.set_by_releases(document, self.records):
                if beside or (len(releases) > 1 and not is_generated):
                    found.append(Finding(mention, precedents.changed_by(releases)))
            if beside and not found:
                found = [
                    Finding(one, "The date of the version beside it")
                    for one in dates.of_citation(document, self.records)
                ]
            for date in found:
                yield replace(date, when=_nearest(beside, date).when) if beside else date


def _nearest(findings: Sequence[Finding], to: Finding) -> Finding:
    return min(findings, key=lambda finding: abs(finding.mention.start - to.mention.start))


def describe(findings: Sequence[Finding]) -> dict[Site, str]:
    """The sites that cover the findings, in their order, each with its evidence."""
    by_path: defaultdict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        by_path[finding.mention.document.path].append(finding)
    sites: dict[Site, str] = {}
    covered: set[tuple[str, int]] = set()
    for finding in findings:
        mention, path = finding.mention, finding.mention.document.path
        if mention.place in covered:
            continue
        together = {field for other in by_path[path] if other.when == finding.when for field in other.mention.fields}
        changing = {field for other in by_path[path] for field in other.mention.fields}
        site = patterns.describe(mention, together, avoid=changing - together)
        if site is not None:
            sites[msgspec.structs.replace(site, when=finding.when)] = finding.evidence
            covered |= {(path, field.start) for found in site.find(mention.document) for field in found.fields}
    return sites


def _is_data(document: Document) -> bool:
    return len(re.findall(r"\d\.\d", document.text)) > _MAX_NUMBERS


def _may_have_sites(document: Document) -> bool:
    is_npm_lock = document.name in ("package-lock.json", "npm-shrinkwrap.json")
    return not layout.is_changelog(document.path) and (is_npm_lock or not is_locked(document))


def _forms(mention: Mention) -> list[Form]:
    """The forms that a mention could have, the plainest first."""
    if "major" in mention.kinds:
        return [Form.NUMBERS]
    if "series" in mention.kinds:
        return [Form.SERIES]
    if re.fullmatch(r"\d+\.\d+", mention.version):
        return [Form.WHOLE, Form.SERIES]
    if re.fullmatch(r"\d+\.\d+\.0", mention.version):
        return [Form.WHOLE, Form.FIRST_OF_SERIES]
    return [Form.WHOLE]


def _in_form(mention: Mention, form: Form) -> Mention:
    field, *rest = mention.fields
    if form is Form.SERIES:
        field = replace(field, kind="series")
    elif form is Form.FIRST_OF_SERIES:
        field = Field("series", field.start, field.end - len(".0"), field.found.removesuffix(".0"))
    return replace(mention, fields=(field, *rest))


def _same_entry(listed: Sequence[Mention], findings: Sequence[Finding]) -> list[Finding]:
    """In a list of versions, the entry named "3.6 (stable)" has to change as a whole."""
    found = []
    for mention in listed:
        for finding in findings:
            if abs(finding.mention.line - mention.line) == 1 and finding.mention.version == mention.version:
                found.append(replace(finding, mention=mention))
                break
    return found
