"""Learning `[[changelog.files]]`: the changelogs whose open section past releases finished, and how they did."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace
from packaging.version import Version

from ... import templates
from ...history import generalizing
from ...history.past_releases import PastRelease, listed
from ...templates import Values
from .. import documents, earlier, markup, sections, tidying
from ..documents import Document
from ..options import File
from . import openings, past_edits, unusual
from .evidence import Evidence
from .past_edits import Outcome, PastEdit

_DECIDING = 3
"""A habit that none of so many releases followed has been given up."""


@dataclass(frozen=True)
class History:
    """One changelog through the past releases, newest first. Its `file` says only where it is."""

    file: File
    current: Document | None
    """The file today, unless each release has its own."""
    records: tuple[tuple[PastRelease, PastEdit | Outcome], ...]

    @property
    def edits(self) -> list[PastEdit]:
        return [record for _, record in self.records if isinstance(record, PastEdit)]

    def outcomes(self, unreleased: str | None) -> list[Outcome]:
        """Those of the final releases, if there were any."""
        finals = [record for release, record in self.records if not release.version.is_prerelease]
        records = finals or [record for _, record in self.records]
        return [record.outcome(unreleased) if isinstance(record, PastEdit) else record for record in records]


def history(evidence: Evidence, file: File) -> History:
    records = []
    for release in evidence.past:
        record = past_edits.read(evidence.repo, file.path, release, file.own(evidence.values_of(release)))
        if record is not None:
            records.append((release, record))
    is_one_file = not templates.placeholders(file.path)
    current = documents.read(evidence.repo, evidence.head, templates.fill(file.path, Values())) if is_one_file else None
    return History(file, current, tuple(records))


def learn(evidence: Evidence, history: History) -> tuple[File, str] | None:
    """The changelog's settings with a sentence of evidence, or None if releases do not finish an open section."""
    file = replace(history.file, released=_released(history))
    file = replace(file, unreleased=_unreleased(history, file))
    outcomes = history.outcomes(file.unreleased)
    if not _is_habit(history, outcomes, file.unreleased):
        return None

    closed = [edit for edit in history.edits if edit.outcome(file.unreleased) is Outcome.CLOSED]
    file = _with_openings(evidence, file, closed)
    file = replace(
        file,
        links=_links(closed),
        drop_comments=_drops(closed, file, markup.comment_lines),
        drop_empty_sections=_drops(closed, file, tidying.empty_sections),
        pre_releases=_finishes_pre_releases(evidence, file, closed),
        required=all(outcome is Outcome.CLOSED for outcome in outcomes),
    )
    return file, " ".join(_sentences(file, closed))


def _is_habit(history: History, outcomes: Sequence[Outcome], unreleased: str | None) -> bool:
    if history.current is None and not templates.placeholders(history.file.path):
        return False
    if Outcome.CLOSED in outcomes[:_DECIDING]:
        return True
    found = sections.read(history.current, unreleased) if history.current else ()
    if history.current is None or not found or not found[0].is_open:
        return False
    if Outcome.CLOSED in outcomes:
        return True
    if Outcome.LEFT_OPEN in outcomes or (outcomes and not history.edits):
        return False
    # The heading is new, or has always been there above sections that are written by hand. New entries tell.
    waiting = set(past_edits.entry_lines(found[0].entries(history.current), history.current.is_markdown))
    for edit in history.edits[:1]:
        for section in edit.above(unreleased):
            return bool(waiting - {line.rstrip() for line in section.entries(edit.after)})
    return True


def _released(history: History) -> str | None:
    """The wording that the last releases gave their headings, unless all the headings have been reworded since."""
    edits = history.edits
    samples = [
        earlier.heading_sample(edit.after, sections.read(edit.after), edit.section, edit.values) for edit in edits
    ]
    current = history.current
    if current is None:
        return earlier.heading(samples)
    known = {Version(edit.version): edit.values for edit in edits}
    present = earlier.heading_samples(current, sections.read(current), known)
    today = earlier.heading(present)
    if not edits:
        return today
    then = earlier.heading_samples(edits[0].after, sections.read(edits[0].after), known)
    older = [sample for sample in present if Version(sample.values.version or "") not in known]
    usual = earlier.heading([*samples, *older])
    if today is None or usual is None:
        return usual or today
    is_new_wording = not any(generalizing.gives(today, sample) for sample in then)
    is_old_wording_gone = not any(generalizing.gives(usual, sample) for sample in present[:2])
    return today if is_new_wording and is_old_wording_gone else usual


def _unreleased(history: History, file: File) -> str | None:
    """A template for the open heading, if the newest releases come out right only with one."""
    edits = history.edits[:_DECIDING]
    wrong = [edit for edit in edits if not _is_closed_as(edit, file)]
    template = unusual.open_heading(wrong)
    if template is None:
        return None
    declared = replace(file, unreleased=template)
    right = [edit for edit in edits if _is_closed_as(edit, declared)]
    return template if len(right) > len(edits) - len(wrong) else None


def _is_closed_as(edit: PastEdit, file: File) -> bool:
    """Whether the open heading is recognised, with no part of it left among the entries."""
    opened = edit.open_section(file.unreleased)
    if opened is None:
        return False
    first = markup.trimmed(opened.entries(edit.before))[:1]
    return opened.is_open or not first or first[0] in edit.after.lines


def _with_openings(evidence: Evidence, file: File, closed: Sequence[PastEdit]) -> File:
    in_release = [openings.in_release(edit, file.unreleased) for edit in closed]
    minors = [opening for opening in in_release if Version(opening.edit.version).micro == 0]
    patches = [opening for opening in in_release if opening not in minors]
    after_patch = openings.usual_template(patches or minors)
    after_minor = openings.usual_template(minors or patches)
    if after_patch == after_minor or _is_change_of_habit(in_release):
        file = replace(file, next=openings.usual_template(in_release))
    else:
        file = replace(file, next=after_patch, next_after_minor=after_minor)

    tips = [evidence.head, *(release.tagged.sha for release in evidence.past)]
    later = []
    for opening in in_release:
        found = None if opening.opened else openings.after_release(evidence.repo, opening.edit, tips, file.unreleased)
        if found is not None:
            later.append(found)
    bare = [opening for opening in later if openings.is_bare(opening, later)]
    if not bare or len(bare) * 2 < len(later) or (file.next and file.next_after_minor != ""):
        return file
    links = earlier.usual([openings.links_sample(each.before, each.after, each.edit.values) for each in bare])
    if links is not None and not earlier.is_stale(links):
        file = replace(file, reopen_links=links.template)
    return replace(file, reopen=openings.usual_template(bare))


def _is_change_of_habit(in_release: Sequence[openings.Opening]) -> bool:
    """Whether the newest releases of both kinds agree, whatever the older ones did."""
    newest = in_release[:2]
    kinds = {Version(opening.edit.version).micro == 0 for opening in newest}
    return len(kinds) == 2 and len({openings.usual_template([opening]) for opening in newest}) == 1


def _links(closed: Sequence[PastEdit]) -> str | None:
    """None where there is nothing to go by. An empty template says that releases leave the definitions alone."""
    with_links = [edit for edit in closed if _has_links(edit.after)]
    usual = earlier.usual([openings.links_sample(edit.before, edit.after, edit.values) for edit in with_links])
    if usual is None or earlier.is_stale(usual):
        return None
    is_first_release = all(sample.values.previous is None for sample in usual.samples)
    return None if is_first_release else usual.template


def _has_links(document: Document) -> bool:
    return bool(earlier.version_links(document.lines)) or earlier.unreleased_link(document.lines) is not None


def _drops(closed: Sequence[PastEdit], file: File, find: Callable[[Sequence[str], bool], set[int]]) -> bool:
    """Whether most of the releases that had such lines in their section took them out."""
    votes = []
    for edit in closed:
        opened = edit.open_section(file.unreleased)
        had = find(opened.entries(edit.before), edit.before.is_markdown) if opened else set()
        if had:
            votes.append(len(find(edit.section.entries(edit.after), edit.after.is_markdown)) < len(had))
    return sum(votes) * 2 > len(votes)


def _finishes_pre_releases(evidence: Evidence, file: File, closed: Sequence[PastEdit]) -> bool:
    """As the last pre-release did, however long ago. With none, a section that names its version waits for that."""
    release = evidence.last_pre_release if file.group is None else None
    if release is not None:
        version = str(release.version)
        document = documents.read(evidence.repo, release.commit, templates.fill(file.path, Values(version)))
        if document is not None:
            section = sections.naming(sections.read(document), version)
            return section is not None and not section.is_open
    opened = closed[0].open_section(file.unreleased) if closed else None
    return file.group is not None or opened is None or opened.version is None


def _sentences(file: File, closed: Sequence[PastEdit]) -> Iterator[str]:
    yield _replay_sentence(file, closed)
    if file.next or file.next_after_minor:
        yield "The same commits opened the next section."
    if file.reopen:
        yield "A commit after the release opened the next section."
    if file.drop_comments or file.drop_empty_sections:
        yield "They took out what had been left blank."
    if not file.pre_releases:
        yield "No recent pre-release finished a section."
    if not file.required:
        yield "Some releases went ahead without finishing one."


def _replay_sentence(file: File, closed: Sequence[PastEdit]) -> str:
    if not closed:
        return f"{file.path} has an open section today, though no recent release finished one."
    sentence = f"{listed([edit.release for edit in closed])} finished the open section of {file.path}"
    reproduced = [edit.release for edit in closed if edit.is_reproduced(file)]
    if len(reproduced) == len(closed):
        return f"{sentence}, and these settings write the same headings."
    if reproduced:
        return f"{sentence}, and these settings write the same headings for {listed(reproduced)}."
    return f"{sentence}, but these settings would have written other headings, so check them."
