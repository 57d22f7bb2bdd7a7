"""Learning the development version that follows a release, and the message of the commit that starts it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from ... import templates
from ...errors import ReleaseError
from ...git import first_parent, objects
from ...git.objects import Commit
from ...history import branch_names
from ...history.past_releases import Learned, PastRelease, listed
from ...history.release_branches import kind_of
from ...history.releases import parse_version, releases, series_of
from ...project import Project
from ...templates import Values
from ...versioning import bump
from .origins import Origin
from .wording import learn_text, title_of

_PATCH_STEP = "{major}.{minor}.{patch+1}"
_STEPS = (
    "{version}",
    _PATCH_STEP,
    "{major}.{minor+1}.0",
    "{major}.{minor+1}",
    "{major+1}.0.0",
    "{major+1}.0",
)
_MAX_COMMITS_READ = 12
_RELEASES_READ = 4


@dataclass(frozen=True)
class _Start:
    """The commit that started development again after a release."""

    release: PastRelease
    commit: Commit
    version: str
    template: str


def learn_next_versions(
    project: Project, origins: Sequence[Origin], values: Mapping[PastRelease, Values], source: str
) -> Iterator[Learned]:
    """`project` has its branches' settings already. `source` is the file that states the version."""
    finals = [origin for origin in origins if not origin.release.version.is_prerelease]
    from_trunk = project.settings.general.from_trunk
    on_trunk = [
        (o.release, project.trunk.tip) for o in finals if o.from_trunk and kind_of(o.release.version) in from_trunk
    ]
    on_branch = [(origin.release, tip) for origin in finals if (tip := _series_tip(project, origin))]
    if branch_names.is_per_version(project.branch_template):
        on_branch = []
    # A trunk that releases no patches only passes through the start of one where a branch was fast-forwarded into it.
    trunk_steps = _STEPS if "patch" in from_trunk else tuple(step for step in _STEPS if step != _PATCH_STEP)

    starts: list[_Start] = []
    for key, followed, steps in (("next-version", on_branch, _STEPS), ("next-trunk-version", on_trunk, trunk_steps)):
        if habit := _habit(project, followed[:_RELEASES_READ], source, steps):
            starts += habit
            evidence = f"The version after {listed([start.release for start in habit])}, as in {habit[0].version}."
            yield Learned(("ship", key), habit[0].template, evidence)
    after = {s.release: replace(values[s.release], version=s.version, previous=str(s.release.version)) for s in starts}
    titles = {start.release: title_of(project.repo, start.commit, after[start.release]) for start in starts}
    yield from learn_text(("ship", "next-message"), titles, after, "The commit after the release")


def _series_tip(project: Project, origin: Origin) -> str | None:
    """How far the branch that the release came from went on."""
    if origin.from_trunk:
        return None
    version = origin.release.version
    for later in releases(project):
        if later.version > version and series_of(later.version) == series_of(version):
            return later.commit
    tips = (project.release_tip(branch.name) for branch in origin.branches)
    return next(filter(None, tips), None)


def _habit(
    project: Project, followed: Sequence[tuple[PastRelease, str]], source: str, steps: Sequence[str]
) -> list[_Start]:
    """The starts that share the usual template, if at least half of these releases were followed by a start."""
    starts: list[_Start] = []
    for release, tip in followed:
        found = (
            start for start in _starts_after(project, release, tip, source) if start.template.startswith(tuple(steps))
        )
        starts += islice(found, 1)
    if not starts or len(starts) * 2 < len(followed):
        return []
    usual = Counter(start.template for start in starts).most_common(1)[0][0]
    return [start for start in starts if start.template == usual]


def _starts_after(project: Project, release: PastRelease, tip: str, source: str) -> Iterator[_Start]:
    """The changes of version between a release and the next series' first, oldest first."""
    repo, tagged = project.repo, release.tagged.sha
    tags_at = {str(known.version): known.commit for known in releases(project)}
    seen = {str(release.version)}
    for commit in objects.read_commits(repo, first_parent.changing(repo, tagged, tip, source)[:_MAX_COMMITS_READ]):
        version = _version_at(project, commit.sha)
        if version is None or version in seen:
            continue
        seen.add(version)
        is_prompt = tagged in commit.parents and tags_at.get(version) != commit.sha
        if template := _template(release, version, is_prompt=is_prompt):
            yield _Start(release, commit, version, template)
        elif version in tags_at and series_of(parse_version(version)) != series_of(release.version):
            return


def _template(release: PastRelease, version: str, *, is_prompt: bool) -> str | None:
    """A plain next version, or a pre-release, is only a start if it came straight after the release."""
    for step in _STEPS:
        numbers = templates.fill(step, Values(str(release.version)))
        suffix = version.removeprefix(numbers)
        if version.startswith(numbers) and not suffix.lstrip(".")[:1].isdigit():
            is_development = "dev" in suffix or "+" in suffix or suffix.endswith(("a0", "b0"))
            return step + suffix if is_development or is_prompt else None
    return None


def _version_at(project: Project, commit: str) -> str | None:
    with suppress(ReleaseError):
        return bump.version_at(project, commit)
    return None
