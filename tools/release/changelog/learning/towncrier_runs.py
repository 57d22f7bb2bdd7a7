"""Learning `[[changelog.towncrier]]`: the towncrier settings whose fragments past releases used up."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from msgspec.structs import replace

from ... import templates
from ...errors import ReleaseError
from ...git import files, objects, paths
from ...history.generalizing import Sample
from ...history.past_releases import PastRelease, listed
from ...templates import Values
from ...text import decode
from .. import earlier, fragments, wording
from ..fragments import Setup
from ..options import Towncrier
from .evidence import Evidence

_DECIDING = 3
_MAX_COMMITS_BEFORE_TAG = 30
_MAX_COMMITS_OF_RELEASE = 3
_DEFAULT_TITLE = "{name} {version} ({project_date})"


@dataclass(frozen=True)
class Use:
    """A release whose section towncrier wrote."""

    release: PastRelease
    values: Values
    heading: str


def learn(evidence: Evidence) -> Iterator[tuple[Setup, str]]:
    """Each run as it would be today, with a sentence of evidence."""
    named = [path for path in evidence.paths if re.fullmatch(r"pyproject\.toml|.*towncrier.*\.toml", _name(path))]
    configs = sorted(files.containing(evidence.repo, evidence.head, ["tool.towncrier"], named), key=_precedence)
    deleted = {release.tag: _deleted(evidence, release) for release in evidence.past if configs}
    taken = set()
    for config in configs:
        for folder in _bases(evidence, config, set().union(*deleted.values())):
            try:
                learned = _learn(evidence, Towncrier(config, folder), deleted)
            except ReleaseError:
                # Settings that towncrier could not use either, such as those of a project template.
                continue
            if learned is not None and tuple(learned[0].folders()) not in taken:
                taken.add(tuple(learned[0].folders()))
                yield learned


def _name(path: str) -> str:
    return posixpath.basename(path)


def _precedence(path: str) -> tuple[int, bool, str]:
    """The top comes first, and towncrier.toml before pyproject.toml, as for towncrier."""
    return path.count("/"), _name(path) == "pyproject.toml", path


def _deleted(evidence: Evidence, release: PastRelease) -> set[str]:
    exclude = [release.previous.commit] if release.previous else []
    return paths.deleted_before(evidence.repo, release.tagged.sha, exclude, _MAX_COMMITS_BEFORE_TAG)


def _bases(evidence: Evidence, config: str, deleted: set[str]) -> list[str | None]:
    """Where these settings may be applied: in their own folder, and with `--dir` in others that have no settings."""
    folders = {str(parent) for path in deleted for parent in PurePosixPath(path).parents}
    folders.discard(posixpath.dirname(config) or ".")
    try:
        setup = fragments.read(evidence.repo, evidence.head, Towncrier(config))
        if setup is None:
            return []
        found: list[str | None] = [None]
        # Older towncriers did not look for fragments under the project's name. With `--config` it still does not.
        unaided = Setup(Towncrier(config, posixpath.dirname(config) or "."), setup.config, "")
        if unaided.fragments(deleted) and not setup.fragments(deleted):
            found.append(unaided.run.dir)
        for folder in sorted(folders):
            moved = Setup(Towncrier(config, folder), setup.config, "")
            if moved.fragments(deleted) and not _has_own_settings(evidence, folder):
                found.append(folder)
    except ReleaseError:
        return [None]
    return found


def _has_own_settings(evidence: Evidence, folder: str) -> bool:
    names = (posixpath.normpath(f"{folder}/{name}") for name in ("towncrier.toml", "pyproject.toml"))
    return any(fragments.read(evidence.repo, evidence.head, Towncrier(name)) for name in names)


def _learn(evidence: Evidence, run: Towncrier, deleted: dict[str, set[str]]) -> tuple[Setup, str] | None:
    setup = fragments.read(evidence.repo, evidence.head, run)
    if setup is None:
        return None
    finals = [release for release in evidence.past if not release.version.is_prerelease] or list(evidence.past)
    for version in ("{version}", *(f"{{{group}.version}}" for group in evidence.groups)):
        named = replace(run, version=version)
        uses = [
            use for release in evidence.past if (use := _use(evidence, setup, named, release, deleted[release.tag]))
        ]
        used = [use.release for use in uses]
        if not any(release in used for release in finals[:_DECIDING]):
            continue
        if finals[0] not in used and _was_passed_over(evidence, setup, finals[0]):
            return None
        named = replace(_with_title(evidence, setup, named, uses), pre_releases=_builds_pre_releases(evidence, named))
        sentence = f"{listed(used)} turned the fragments in {setup.folders()[0]} into a section of the changelog."
        if named.pre_releases is not True:
            sentence += " The last pre-release kept them."
        return Setup(named, setup.config, setup.project_name), sentence

    is_new = not any(_held(evidence, setup, release) for release in finals)
    if is_new and setup.fragments(evidence.paths) and (run.dir is None and _may_be_ours(evidence, setup)):
        return _newly_adopted(
            evidence, setup
        ), f"{setup.folders()[0]} holds fragments, all newer than the last release."
    return None


def _use(evidence: Evidence, today: Setup, run: Towncrier, release: PastRelease, deleted: set[str]) -> Use | None:
    """The settings may have moved to another file since, so today's stand in for those that are not there."""
    values = evidence.values_of(release)
    setup = fragments.read(evidence.repo, release.tagged.sha, run) or Setup(run, today.config, today.project_name)
    written = setup.section(evidence.repo, release.tagged.sha, values)
    if written is None:
        return None
    document, section = written
    had_nothing = any("No significant changes" in line for line in section.entries(document))
    kept_them = release.version.is_prerelease and _held(evidence, setup, release)
    if not setup.fragments(deleted) and not had_nothing and not kept_them:
        return None
    return Use(release, values, "\n".join(section.heading(document)))


def _held(evidence: Evidence, setup: Setup, release: PastRelease) -> list[str]:
    return setup.fragments(objects.list_tree(evidence.repo, release.tagged.sha))


def _was_passed_over(evidence: Evidence, setup: Setup, release: PastRelease) -> bool:
    """Whether the project has stopped: this release was written by hand, and no fragment has come since."""
    is_written = setup.section(evidence.repo, release.tagged.sha, evidence.values_of(release)) is not None
    newer = set(setup.fragments(evidence.paths)) - set(_held(evidence, setup, release))
    return is_written and not newer


def _may_be_ours(evidence: Evidence, setup: Setup) -> bool:
    """Settings below the top may be those of an example, or of a package that is released on its own."""
    if not setup.base:
        return True
    return any(setup.section(evidence.repo, evidence.head, evidence.values_of(release)) for release in evidence.past)


def _newly_adopted(evidence: Evidence, setup: Setup) -> Setup:
    """The title is filled in like the headings that were written before towncrier."""
    uses = []
    for release in evidence.past:
        values = evidence.values_of(release)
        written = setup.section(evidence.repo, evidence.head, values)
        if written is not None:
            uses.append(Use(release, values, "\n".join(written[1].heading(written[0]))))
    return Setup(_with_title(evidence, setup, setup.run, uses), setup.config, setup.project_name)


def _with_title(evidence: Evidence, setup: Setup, run: Towncrier, uses: Sequence[Use]) -> Towncrier:
    """What maintainers passed as `--version`, `--date` and `--name`, going by the titles that came out."""
    title = _title_pattern(_title_format(evidence, setup))
    versions, dates = [], []
    for use in uses:
        match = title.search(use.heading) if title else None
        if match:
            versions.append(Sample(match["version"], Values(use.values.version, use.values.groups)))
        written = wording.written_date(use.heading)
        if written is not None:
            dates.append(Sample(written, Values(date=wording.date_in(written))))
    version = earlier.usual(versions)
    if version is not None and earlier.is_general(version.template):
        run = replace(run, version=version.template)
    date = earlier.usual(dates)
    if date is not None and templates.placeholders(date.template):
        run = replace(run, date=date.template)
    for use in uses[:1]:
        name = re.search(re.escape(setup.name), use.heading, re.IGNORECASE)
        if name and name[0] != setup.name and "{name}" in _title_format(evidence, setup):
            run = replace(run, name=name[0])
    return run


def _title_format(evidence: Evidence, setup: Setup) -> str:
    """How the title is made up. Where the project's template writes it, that is read as text, and never rendered."""
    if setup.config.title_format:
        return str(setup.config.title_format)
    template = objects.read_file(evidence.repo, evidence.head, setup.path(setup.config.template))
    if not setup.config.template or template is None:
        return _DEFAULT_TITLE
    text = re.sub(r"\{%.*?%\}", "", decode(template))
    for field, key in (("name", "name"), ("version", "version"), ("project_date", "date")):
        text = re.sub(rf"\{{\{{-?\s*versiondata\W+{key}\W*?\}}\}}", f"{{{field}}}", text)
    return text


def _title_pattern(title_format: str) -> re.Pattern[str] | None:
    lines = [line.strip() for line in title_format.split("\n") if "{version}" in line]
    if not lines:
        return None
    expression = re.escape(lines[-1]).replace(r"\{version\}", r"(?P<version>\S+?)", 1)
    expression = expression.replace(r"\{name\}\ ", r"(?:.* )?")
    expression = re.sub(r"\\\{(?:version|name|project_date)\\\}", ".*?", expression)
    return re.compile(rf"^\s*{expression}\s*$", re.MULTILINE)


def _builds_pre_releases(evidence: Evidence, run: Towncrier) -> bool | Literal["keep"]:
    """As the last pre-release did, however long ago."""
    release = evidence.last_pre_release
    setup = fragments.read(evidence.repo, release.commit, replace(run, version="{version}")) if release else None
    if release is None or setup is None:
        return True
    if not setup.fragments(objects.list_tree(evidence.repo, release.commit)):
        return True
    if setup.section(evidence.repo, release.commit, Values(str(release.version))) is None:
        return False
    deleted = paths.deleted_before(evidence.repo, release.commit, [], _MAX_COMMITS_OF_RELEASE)
    return True if setup.fragments(deleted) else "keep"
