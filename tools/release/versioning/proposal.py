"""The `[version]` settings that a repository's files and releases call for, each with its evidence."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from msgspec import UNSET

from ..project import Project
from . import drift, grouping, layout, learning, lines, numbers, precedents
from .discovery import Suggestion, Survey, discover_in, find_locks, places
from .documents import Document
from .learning import Finding, Learner, Lessons
from .placeholders import WHOLE
from .precedents import Archive, Precedent
from .records import Records
from .sites import Group, Mention, Site, VersionSettings
from .trees import Checkout

_WEIGHED = 4


@dataclass(frozen=True)
class ProposedGroup:
    sites: dict[Site, str]
    packages: tuple[str, ...]
    evidence: str
    tag: str | None = None
    tag_evidence: str = ""

    @property
    def settings(self) -> Group:
        return Group(tuple(self.sites), self.tag, self.packages)


@dataclass(frozen=True)
class Proposal:
    """Each mapping leads from a setting to its evidence."""

    sites: dict[Site, str]
    from_tags: bool
    groups: dict[str, ProposedGroup]
    locks: dict[str, str]
    suggestions: tuple[Suggestion, ...]


def propose(project: Project, checkout: Checkout, given: VersionSettings, folders: Collection[str]) -> Proposal:
    """`given` is what the settings say already, and `folders` are those of the repository's packages."""
    survey, archive = Survey.of(checkout), Archive(project.repo)
    found = discover_in(project, survey, VersionSettings(locks=(), groups=given.groups))
    reading = drift.read_sites(project, checkout, VersionSettings(found.settings.sites, found.settings.from_tags))
    discovered = _one_version_each(reading)
    source = None if found.settings.from_tags else next(iter(reading.listed), None)
    history = precedents.of_project(project, archive, source)
    in_groups = places([site for group in given.groups.values() for site in group.sites], checkout)

    lessons, history, from_tags = _learn_main(survey, archive, history, reading, discovered, in_groups)
    sites = learning.describe(lessons.findings)
    left_alone = list(lessons.left_alone)
    taken = places([*sites, *(given.sites or ())], checkout)
    groups = {}
    for name, members in grouping.find(survey, folders, taken, archive, history).items():
        own = precedents.of_group(history, archive, members[0].source)
        mentions = [mention for mention in grouping.mentions(members, survey) if mention.place not in taken]
        learned = Learner(survey, Records(archive, own), members[0].version).learn(mentions, taken)
        groups[name] = _group(project, members, _with_source(learned.findings, mentions[0]), own, history)
        left_alone += learned.left_alone
        taken |= places(tuple(groups[name].sites), checkout)

    settings = VersionSettings(
        tuple(sites), from_tags, tuple(find_locks(checkout)), {name: group.settings for name, group in groups.items()}
    )
    lock_files, stale_locks = _choose_locks(drift.read_sites(project, checkout, settings), archive, history)
    return Proposal(sites, from_tags, groups, lock_files, (*stale_locks, *left_alone, *found.suggestions))


def _one_version_each(reading: drift.Reading) -> list[Mention]:
    """The mentions, each once. A pattern may span two copies of the version, and each has its own history."""
    found: dict[tuple[str, int], Mention] = {}
    for mention in (mention for listed in reading.sites.values() for mention in listed):
        starts = [n for n, field in enumerate(mention.fields) if not n or field.kind in (*WHOLE, "series", "major")]
        for start, end in zip(starts, [*starts[1:], None], strict=True):
            single = replace(mention, fields=mention.fields[start:end])
            found.setdefault(single.place, single)
    return list(found.values())


def _learn_main(
    survey: Survey,
    archive: Archive,
    history: list[Precedent],
    reading: drift.Reading,
    discovered: Sequence[Mention],
    taken: set[tuple[str, int]],
) -> tuple[Lessons, list[Precedent], bool]:
    """The main version's lines, the releases that they were learned from, and whether tags state the version."""
    has_source = bool(discovered) and not reading.settings.from_tags
    stated = [(one.stated, one.version) for one in history if one.stated][:2]
    follows_tags = not stated or any(numbers.numbers(held) == numbers.numbers(tagged) for held, tagged in stated)
    if has_source and follows_tags:
        lessons = Learner(survey, Records(archive, history), reading.version).learn(discovered, taken)
        return replace(lessons, findings=_with_source(lessons.findings, discovered[0])), history, False

    history = [replace(one, stated=None, unreleased=None) for one in history]
    version = None if has_source else reading.version
    lessons = Learner(survey, Records(archive, history), version).learn(discovered, taken)
    sources = [finding for finding in lessons.findings if _could_state_version(finding)]
    if sources and not survey.uses_tags:
        return replace(lessons, findings=_with_source(lessons.findings, sources[0].mention)), history, False
    if has_source:
        # The tags number something else, so there is nothing to learn from them.
        return Learner(survey, Records(archive, []), reading.version).learn(discovered, taken), [], False
    return lessons, history, reading.settings.from_tags


def _could_state_version(finding: Finding) -> bool:
    path = finding.mention.document.path
    is_whole = bool(finding.mention.kinds.intersection((*WHOLE, "patch")))
    is_copy = layout.is_prose(path) or layout.is_aside(path) or layout.is_script(path) or path.endswith(".cff")
    return finding.is_proven and finding.when is UNSET and is_whole and not is_copy


def _with_source(findings: Sequence[Finding], source: Mention) -> list[Finding]:
    """The findings, led by the one that states the version. That one holds every version, and all of it."""
    found = next((one for one in findings if one.mention.place == source.place), Finding(source, "States the version"))
    mention = found.mention if found.mention.kinds >= source.kinds else source
    others = [one for one in findings if one is not found]
    return [replace(found, mention=mention, when=UNSET), *others]


def _group(
    project: Project,
    members: Sequence[grouping.Member],
    findings: Sequence[Finding],
    own: Sequence[Precedent],
    history: Sequence[Precedent],
) -> ProposedGroup:
    version = members[0].version
    evidence = f"{members[0].name} has a version of its own, now {version}"
    if len(members) > 1:
        evidence = f"These {len(members)} packages share a version of their own, now {version}"
    group = ProposedGroup(learning.describe(findings), tuple(member.folder for member in members), evidence)
    if tagged := grouping.tag(project, {version, *(one.version for one in own)}, {one.version for one in history}):
        return replace(group, tag=tagged[0], tag_evidence=f"As in the tag {tagged[1]}")
    return group


def _choose_locks(
    reading: drift.Reading, archive: Archive, history: Sequence[Precedent]
) -> tuple[dict[str, str], list[Suggestion]]:
    """The lock files to bump, with their evidence, and those that releases leave behind."""
    chosen, stale = {}, []
    for lock in reading.locks:
        owned = [(one, site) for one in (reading, *reading.groups.values()) for site in one.sites]
        entries = [(one, site) for one, site in owned if not isinstance(site, Site) and site.path == lock.path]
        if not entries:
            if _hashes_our_pins(lock, [mention for one, site in owned for mention in one.sites[site]]):
                chosen[lock.path] = f"{lock.path} keeps a hash of pins that a bump changes"
            continue
        owner, entry = entries[0]
        releases = history if owner is reading else precedents.of_group(history, archive, owner.listed[0])
        in_step = {}
        for precedent in releases:
            document = archive.document(precedent.tagged, lock.path)
            if found := (entry.find(document) if document else []):
                in_step[precedent] = found[0].agrees_with(precedent.stated or precedent.version)
        last = list(in_step)[:_WEIGHED]
        kept, behind = [one for one in last if in_step[one]], [one for one in last if not in_step[one]]
        if behind and behind[0] == last[0] and len(behind) >= len(kept):
            mention = owner.sites[entry][0]
            reason = f"a lock file that {precedents.named(behind)} left stale; to bump it, list it in `locks`"
            stale.append(Suggestion(lock.path, mention.line, lock.stripped_lines[mention.line - 1], reason, None))
        elif kept:
            chosen[lock.path] = f"{lock.path} was in step at the tags of {precedents.named(kept)}"
        elif not layout.is_aside(lock.path):
            chosen[lock.path] = f"{lock.path} records the version of {entry.package}"
    return chosen, stale


def _hashes_our_pins(lock: Document, mentions: Sequence[Mention]) -> bool:
    manifest = lock.path.removesuffix(lock.name) + "pyproject.toml"
    pins = [mention for mention in mentions if mention.document.path == manifest and lines.pin(mention)]
    return lock.name in ("poetry.lock", "pdm.lock") and bool(pins)
