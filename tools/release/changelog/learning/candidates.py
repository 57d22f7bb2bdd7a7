"""The files that may be changelogs: those named like one, and the pages that release commits changed."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from ... import templates
from ...git import diffs, files
from ...history import generalizing
from ...history.generalizing import Sample
from ...templates import Values
from .evidence import Evidence

MAX_CANDIDATES = 60
_PAGE = re.compile(r"(?i)[^.]+|.*\.(?:md|mdx|markdown|rst|rest|txt)")
_CHANGELOG = re.compile(r"(?i)change[-_]?log|changes|history|(?<![a-z])news|what-?_?s[-_]?new|release|relnotes")
_NOT_OURS = re.compile(r"(?i)(?:^|/)(?:_?vendor(?:ed)?|third[-_]?party|node_modules|tests?|fixtures)/")


def paths(evidence: Evidence) -> list[str]:
    """Their paths as templates, the likeliest first."""
    changed: list[str] = []
    for release in evidence.past:
        values = evidence.values_of(release)
        for change in diffs.changed_files(evidence.repo, release.commit) if release.commit else ():
            if change.new is not None and _is_page(change.new):
                changed.append(_template(change.new, values))
    found = dict.fromkeys([*changed, *_named(evidence)])
    ranked = sorted(found, key=lambda path: (not is_named_as_changelog(path), path not in changed, path.count("/")))
    return ranked[:MAX_CANDIDATES]


def is_named_as_changelog(path: str) -> bool:
    return _CHANGELOG.search(path) is not None


def _named(evidence: Evidence) -> Iterator[str]:
    """Those that mention a past release. With no release yet, those at the top."""
    named = [path for path in evidence.paths if _is_page(path) and is_named_as_changelog(path)]
    named = [path for path in named if not _NOT_OURS.search(path)]
    if not evidence.past:
        yield from (templates.escape(path) for path in named if posixpath.dirname(path) in ("", "doc", "docs"))
    for release in evidence.past[:2]:
        values = evidence.values_of(release)
        versions = [str(release.version).removesuffix(".0"), *values.groups.values()]
        for path in sorted(files.containing(evidence.repo, evidence.head, versions, named)):
            template = _template(path, values)
            if templates.placeholders(template) or not re.search(r"\d\.\d", path):
                yield template
    yield from (templates.escape(path) for path in named if "/" not in path)


def _is_page(path: str) -> bool:
    return _PAGE.fullmatch(posixpath.basename(path)) is not None


def _template(path: str, values: Values) -> str:
    """`whatsnew/4/4.0.rst` gives `whatsnew/{major}/{series}.rst`, and `log_40.rst` gives `log_{major}{minor}.rst`."""
    own = replace(values, groups={}, previous=None, date=None)
    template = next(iter(generalizing.candidates(Sample(path, own))), templates.escape(path))
    for placeholders in ("{major}{minor}", "{major}"):
        number = templates.fill(placeholders, own)
        template = re.sub(rf"(?<![\dA-Za-uw-z])(?<!\d[._-]){number}(?![^\W_]|[._-]\d)", placeholders, template)
    return template
