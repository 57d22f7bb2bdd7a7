"""Learning every setting in turn. Tags come first, since they say which commits were releases."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec

from ... import changelog
from ...errors import ReleaseError
from ...history.past_releases import RECENT, Learned, PastRelease, listed, past_releases
from ...project import Project
from ...templates import Values
from ...versioning import groups, initial
from ..tag_names import named_form
from . import branches
from .gaps import Gap, find_gaps
from .next_versions import learn_next_versions
from .origins import Origin, Origins
from .settings_file import SettingsFile
from .wording import learn_messages

_RELEASES_READ = 12
"""Enough to see an X.Y.0 among the patches. Wordings are learned from fewer, since those drift."""


@dataclass(frozen=True)
class Setting:
    key: str
    value: object
    evidence: str


@dataclass(frozen=True)
class Setup(initial.Setup):
    """What `init` does, as it is shown."""

    releases: tuple[str, ...] = ()
    """The tags that it learned from, newest first."""
    learned: tuple[Setting, ...] = ()
    unreproduced: tuple[Gap, ...] = ()


@dataclass(frozen=True)
class InitPlan:
    setup: Setup
    content: bytes


def plan(project: Project) -> InitPlan:
    project, tag = _with_learned_tag(project)
    versions = initial.plan(project)
    file = SettingsFile(versions.setup.file, versions.content)
    file.add(tag)

    # A shallow clone's first commit seems to add every file.
    past = [] if project.repo.shallow else past_releases(project, _RELEASES_READ)
    values = {release: _values(file.applied_to(project), release) for release in past}
    recent = dict(list(values.items())[:RECENT])
    origins = _origins(project, values)
    file.add(branches.learn_branch(project, origins))
    file.add(branches.learn_from_trunk(project, origins))
    file.add(learn_messages(project.repo, recent))

    project = file.applied_to(project)
    if past and (head := project.repo.find("HEAD")):
        file.add(changelog.learn(project, list(recent), head, values_of=values.__getitem__))
    if origins and versions.setup.sites and not versions.setup.from_tags:
        file.add(learn_next_versions(project, origins, values, versions.setup.sites[0].path))
    file.add(branches.learn_forward_merge(project, origins))

    setup = Setup(
        **{**vars(versions.setup), "changed": versions.setup.changed or bool(file.added)},
        releases=tuple(release.tag for release in past),
        learned=tuple(Setting(".".join(new.key), new.value, new.evidence) for new in file.added),
        unreproduced=find_gaps(file.applied_to(project), recent),
    )
    return InitPlan(setup, file.content)


def apply(project: Project, plan: InitPlan) -> None:
    initial.apply(project, initial.SetupPlan(plan.setup, plan.content))


def _with_learned_tag(project: Project) -> tuple[Project, list[Learned]]:
    general = project.settings.general
    if general.tag is not None or general.tag_prefix is not None:
        return project, []
    if form := named_form(project):
        general = msgspec.structs.replace(general, tag=form.template)
        project = replace(project, settings=replace(project.settings, general=general))
    past = past_releases(project, count=3)
    cited = [release for release in past if release.tag == project.release_tag(release.version)]
    if not cited:
        return project, []
    return project, [Learned(("tag",), project.tag_template, f"As in {cited[0].tag}, for {listed(cited)}.")]


def _origins(project: Project, values: Mapping[PastRelease, Values]) -> list[Origin]:
    """None in a clone that lacks the trunk, where nothing can be told about branches."""
    try:
        finder = Origins(project)
    except ReleaseError:
        return []
    return [finder.of(release, values[release]) for release in values]


def _values(project: Project, release: PastRelease) -> Values:
    with suppress(ReleaseError):
        return replace(release.values, groups=groups.versions_at(project, release.tagged.sha))
    return release.values
