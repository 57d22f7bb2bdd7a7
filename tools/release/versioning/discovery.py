"""Finding the version sites of a repository that has no settings.

One declaration is taken as the source. Every other version in the tree is then judged by what it is (a declaration,
a pin, a variable), whose name is beside it, and whether it has changed along with the source before.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..project import Project
from . import layout, lines, locks, numbers, packages, past, patterns
from .declarations import Declaration, Role, declarations, may_declare, package_name
from .documents import Document
from .judging import SEPARATE, Judge, Verdict, is_locked
from .names import Names
from .sites import Field, Mention, Site, VersionSettings
from .trees import Tree

_TAG_PLUGINS = re.compile(
    r"setuptools[-_]scm|use_scm_version|hatch[-_]vcs|versioneer|versioningit|dynamic[-_]versioning|flit[-_]scm"
    r"""|setuptools[-_]git[-_]versioning|\bpbr\b|source\s*=\s*["'](scm|vcs)"""
)
_BUILD_OUTPUT = re.compile(r"(?:#.*\n){0,3}# don't change, don't track")
_MAX_SUGGESTIONS_PER_FILE = 20
_EXCERPT = 120


@dataclass(frozen=True)
class Suggestion:
    """A line that holds the version, and is left alone unless the settings list it."""

    path: str
    line: int
    text: str
    reason: str
    sites_entry: Site | None
    """What to add to `[version] sites` to have the line bumped."""


@dataclass(frozen=True)
class Discovery:
    settings: VersionSettings
    suggestions: tuple[Suggestion, ...] = ()


@dataclass(frozen=True)
class Survey:
    """The files of a tree that are searched, and what they declare."""

    tree: Tree
    documents: list[Document]
    declared: list[Declaration]
    names: Names

    @classmethod
    def of(cls, tree: Tree) -> "Survey":
        documents = _documents(tree)
        declared = [found for document in documents if may_declare(document.name) for found in declarations(document)]
        return cls(tree, documents, declared, Names.of(documents))

    @cached_property
    def package_names(self) -> set[str]:
        """Every package that a manifest here names, even among the tests."""
        return {lines.canonical(name) for document in self.documents if (name := package_name(document))}

    @property
    def uses_tags(self) -> bool:
        """Whether the build takes the version from tags."""
        at_top = [found for found in self.documents if "/" not in found.path and layout.is_manifest(found.path)]
        return any(_TAG_PLUGINS.search(manifest.text) for manifest in at_top)


def discover(project: Project, tree: Tree, given: VersionSettings) -> Discovery:
    """Find what `given` leaves open: the sites, and perhaps the lock files."""
    return discover_in(project, Survey.of(tree), given)


def discover_in(project: Project, survey: Survey, given: VersionSettings) -> Discovery:
    tree, documents, names, uses_tags = survey.tree, survey.documents, survey.names, survey.uses_tags
    in_groups = places([site for group in given.groups.values() for site in group.sites], tree)
    declared = [found for found in survey.declared if found.mention.place not in in_groups]
    tags = past.tagged(project, tree.head)
    source = _source(declared, names, uses_tags=uses_tags, has_tags=bool(tags))
    if source is not None:
        version = source.mention.version
        moments = past.around_bumps(project.repo, tree.head, source.mention.document.path) + tags
    elif tags:
        version, moments = tags[0].version, tags
    else:
        return Discovery(VersionSettings((), uses_tags, given.locks, given.groups))

    known = {version, *(moment.version for moment in moments)}
    others = [mention for mention in _candidates(documents, declared, known) if mention.place not in in_groups]
    paths = {mention.document.path for mention in (*others, *(found.mention for found in declared))}
    evidence = past.evidence(project.repo, moments, [path for path in paths if not layout.is_prose(path)], version)
    previous = next((moment.version for moment in moments if moment.version != version), None)
    judge = Judge(version, previous, known, names, evidence)

    verdicts = [] if source is None else [(source.mention, "")]
    verdicts += [judge.declaration(found) for found in declared if found is not source]
    separate = in_groups | {mention.place for mention, reason in verdicts if reason == SEPARATE}
    judge = replace(judge, names=names.without(_manifests_stated_at(separate, survey)))
    verdicts += [judge.other(mention) for mention in others]
    sites, unclear = describe_all([mention for mention, reason in verdicts if not reason])
    verdicts += [(mention, "cannot be told from the lines around it") for mention in unclear]
    suggestions = _suggestions(verdicts, version)
    lock_files = given.locks
    if lock_files is None:
        lock_files = tuple(path for path in find_locks(tree) if not layout.is_aside(path))
    return Discovery(VersionSettings(sites, source is None, lock_files, given.groups), tuple(suggestions))


def find_locks(tree: Tree) -> list[str]:
    """The lock files that can be bumped. One that is a link is passed over for its target."""
    documents = tree.read(path for path in tree.paths() if locks.is_supported(path) and layout.is_searched(path))
    return [path for path, document in documents.items() if document.path == path]


def places(sites: Sequence[Site], tree: Tree) -> set[tuple[str, int]]:
    documents = tree.read({site.path for site in sites})
    found = [mention for site in sites if site.path in documents for mention in site.find(documents[site.path])]
    return {(mention.document.path, field.start) for mention in found for field in mention.fields}


def _manifests_stated_at(separate: set[tuple[str, int]], survey: Survey) -> set[str]:
    """The manifests of the packages whose version is at one of these places."""
    by_folder = packages.declared_in(survey.names.packages, survey.declared)
    stating = {manifest: packages.stating(manifest, by_folder) for manifest in survey.names.packages}
    below_top = {path for path, found in stating.items() if found and found.mention.place in separate and "/" in path}
    return below_top | {path for path, _ in separate}


def _documents(tree: Tree) -> list[Document]:
    documents = tree.read(filter(layout.is_searched, tree.searchable()))
    # A link is passed over for its target, unless only the link's name says what the file is.
    for name, target in tree.read(("version.txt", "VERSION")).items():
        if not may_declare(target.name):
            documents[target.path] = Document(name, target.data)
    return [found for found in documents.values() if "\0" not in found.text and not _BUILD_OUTPUT.match(found.text)]


def _source(declared: list[Declaration], names: Names, *, uses_tags: bool, has_tags: bool) -> Declaration | None:
    """The declaration that states the project's version; None if only tags do."""
    usable = [
        found
        for found in declared
        if not layout.is_aside(found.mention.document.path)
        and not ((uses_tags or has_tags) and (found.role is Role.COPY or numbers.is_placeholder(found.mention.version)))
    ]
    if uses_tags:
        usable = [found for found in usable if found.role <= Role.MODULE and names.is_main(found.mention.document.path)]
    votes = Counter(found.mention.version for found in usable)

    def rank(found: Declaration) -> tuple[int, ...]:
        path, version = found.mention.document.path, found.mention.version
        main = names.is_main(path) and not re.search(r'"private":\s*true', found.mention.document.text)
        doubtful = numbers.is_placeholder(version) or found.role is Role.COPY
        nested = (0, 0) if main else (found.role is not Role.PYTHON_MANIFEST, -votes[version])
        return doubtful, not main, *nested, found.role, len(found.mention.fields), path.count("/")

    return min(usable, key=rank, default=None)


def _candidates(documents: list[Document], declared: list[Declaration], known: set[str]) -> Iterator[Mention]:
    """The undeclared versions worth judging: any in a manifest or a script, and elsewhere any that has been ours."""
    taken = {(found.mention.document.path, found.mention.start) for found in declared}
    stems = re.compile("|".join({re.escape(past.stem(version)) for version in known}))
    ours = defaultdict(list)
    for version in known:
        ours[numbers.order(version)].append(version)
    for document in documents:
        any_value = layout.is_manifest(document.path) or layout.is_script(document.path)
        # The lock files that can be bumped are large, and are read by their structure.
        if not locks.is_supported(document.path) and (any_value or stems.search(document.text)):
            for mention in lines.tokens(document, known):
                equal = ours.get(numbers.order(mention.version), [])
                was_ours = any(past.is_version(mention.version, version) for version in equal)
                if (any_value or was_ours) and (document.path, mention.start) not in taken:
                    yield mention


def describe_all(ours: list[Mention]) -> tuple[tuple[Site, ...], list[Mention]]:
    """The sites that cover these mentions, in their order, and the mentions that no pattern singles out."""
    fields: defaultdict[str, set[Field]] = defaultdict(set)
    for mention in ours:
        fields[mention.document.path].update(mention.fields)
    sites, unclear = [], []
    covered: set[tuple[str, int]] = set()
    for mention in ours:
        path = mention.document.path
        if (path, mention.start) in covered:
            continue
        if site := patterns.describe(mention, fields[path]):
            sites.append(site)
            covered |= {(path, field.start) for found in site.find(mention.document) for field in found.fields}
        else:
            unclear.append(mention)
    return tuple(sites), unclear


def _suggestions(verdicts: list[Verdict], version: str) -> Iterator[Suggestion]:
    per_file: Counter[str] = Counter()
    for mention, reason in sorted(verdicts, key=_interest):
        if reason == SEPARATE or (reason and past.is_version(mention.version, version)):
            per_file[mention.document.path] += 1
            if per_file[mention.document.path] <= _MAX_SUGGESTIONS_PER_FILE:
                yield suggestion(mention, reason)


def _interest(verdict: Verdict) -> tuple[bool, bool]:
    """Sorts the likeliest sites first, then documents, then tests."""
    path = verdict[0].document.path
    return layout.is_test(path), layout.is_prose(path)


def suggestion(mention: Mention, reason: str) -> Suggestion:
    document = mention.document
    start = max(document.line_start(mention.start), mention.start - _EXCERPT // 2)
    excerpt = document.text[start : document.line_end(start)][:_EXCERPT].strip()
    text = excerpt.encode(errors="replace").decode()
    site = None if is_locked(document) else patterns.describe(mention, mention.fields)
    return Suggestion(document.path, mention.line, text, reason, site)
