"""Deciding which commit is the release. Its commits go to the object store, and no ref moves."""

import datetime
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from ... import settings, templates
from ...errors import Refusal, ReleaseError
from ...git import objects, refs
from ...history.releases import Release, parse_version, previous_release, releases, tag_version
from ...picking.cut import Cut, from_latest_trunk, series_tip, trunk_name
from ...picking.outcomes import PickPlan
from ...picking.plan import plan_onto
from ...picking.target import Target
from ...project import Project
from ...publishing.options import BuildSettings, Progress
from ...publishing.packages import Package, packages_of
from ...templates import Values
from ...versioning import bump, groups
from ..tag_names import named_form
from . import source
from .group_releases import GroupRelease, plan_groups
from .options import Request
from .release_commit import Preparation, ReleaseCommit
from .remote import RemoteState

_NEXT = "Ship a higher version, or delete the tag if it was never released."


@dataclass(frozen=True)
class Plan:
    project: Project
    """With the list of packages that suits `commit`."""
    version: Version
    versions: tuple[Version, ...]
    """`version`, and those of the other groups of packages that the same commit releases."""
    values: Values
    tag: str
    tags: Mapping[str, str]
    """The message of each tag to make: the release's own, then its groups'."""
    previous_tag: str | None
    tagged: bool
    """An earlier run got as far as the tag, so the commit is final and the branch is left alone."""
    local_tip: str | None
    cut: Cut
    picks: PickPlan | None
    release_commit: ReleaseCommit | None
    """None if the picks are blocked."""
    commit: str
    packages: tuple[Package, ...]
    wheels: tuple[Path, ...]
    """Folders of wheels that were built elsewhere."""
    until: str | None


def plan_ship(project: Project, request: Request, remote: RemoteState, *, dry_run: bool, progress: Progress) -> Plan:
    trunk = trunk_name(project)
    if _misses_the_trunks_settings(project):
        progress(f"warning: {trunk} has settings, but ship reads them from this checkout, which has none.")
    project = replace(project, seen_on_remote={name: tip for name, tip in remote.branches.items() if name != trunk})
    repo, version = project.repo, request.version
    tag = _tag_name(project, version)
    also = _other_versions(project, request)
    branch = source.choose_branch(project, request, also)
    if branch in ("HEAD", tag) or branch.startswith("-"):
        raise ReleaseError(f"{branch!r} cannot name the release's branch. Check `branch` in {project.settings.source}.")
    local_tip = project.tips(branch)[0]

    tagged = _tagged_commit(project, version, branch, remote)
    warnings = []
    if tagged:
        cut = Cut(branch, tagged, tag, exists=True)
    else:
        cut = source.plan_start(project, request, branch, remote.branches.get(branch))
        if request.start is None and branch != trunk:
            cut = from_latest_trunk(project, cut, progress)
        warnings += source.require_same_series(project, request, cut)
    if request.start and not repo.is_ancestor(repo.resolve(request.start), cut.tip):
        raise ReleaseError(f"{cut.start} exists already, and does not hold {request.start}. Leave out --from.")

    picks = None
    if request.picks:
        picks = plan_onto(Target(project, branch, cut.tip, progress), request.picks, request.pick_options)
    picked = picks.tip if picks else cut.tip
    blocked = picks is not None and picks.blocked
    if tagged and (blocked or picked != tagged):
        raise Refusal(f"{tag} is tagged already, without some of these picks. Ship them in the next version.")
    if not tagged and not blocked:
        warnings += source.require_nothing_left_out(project, request, branch, picked)

    previous = previous_release(project, version)
    previous_tag = previous.tag if previous else None
    values = _values(project, version, picked, also)
    made = None
    if tagged:
        made = _tagged_release_commit(project, tag, tagged, version, also)
    elif not blocked:
        made = Preparation(project, values, also, previous_tag, dry_run, progress).commit_on(picked)
    commit = made.sha if made else picked
    for warning in (*warnings, *(made.warnings if made else ())):
        progress(f"warning: {warning}")

    others = plan_groups(project, commit, also, _last_release(project, version))
    project = with_packages_of(project, commit)
    not_released = {folder for group in others if not group.released for folder in group.folders}
    return Plan(
        project=project,
        version=version,
        versions=(version, *(parse_version(group.version) for group in others if group.released)),
        values=values,
        tag=tag,
        tags=_tags(project, tag, values, others),
        previous_tag=previous_tag,
        tagged=tagged is not None,
        local_tip=local_tip,
        cut=cut,
        picks=picks,
        release_commit=made,
        commit=commit,
        packages=tuple(package for package in packages_of(project, commit) if package.folder not in not_released),
        wheels=request.wheels,
        until=request.until,
    )


def _misses_the_trunks_settings(project: Project) -> bool:
    if project.settings != settings.Settings():
        return False
    with suppress(ReleaseError):
        return _settings_of(project, project.trunk.tip) != project.settings
    return False


def _tag_name(project: Project, version: Version) -> str:
    general, tag = project.settings.general, project.release_tag(version)
    _require_tag_name(project, tag, "tag" if general.tag else "tag-prefix")
    if tag_version(project.tag_template, tag) != version:
        raise ReleaseError(
            f"The tag {tag} would not stand for {version}, since `tag` in {project.settings.source} leaves a part of "
            "the version out. Use {version} in it, or {version:_} for underscores."
        )
    if general.tag is None and general.tag_prefix is None and (form := named_form(project)) and form.confirmed:
        raise ReleaseError(
            f"The last release is tagged {form.releases[0].tag}, and with no settings this one would be {tag}. "
            f'Run `init`, or set tag = "{form.template}" in {project.settings.source}.'
        )
    return tag


def _require_tag_name(project: Project, tag: str, setting: str) -> None:
    if tag.startswith("-") or not refs.is_valid_name(project.repo, f"refs/tags/{tag}"):
        raise ReleaseError(f"{tag!r} cannot name a tag. Check {setting} in {project.settings.source}.")


def _other_versions(project: Project, request: Request) -> dict[str, str]:
    if not request.also:
        return {}
    named = project.release_tip(request.onto) if request.onto else None
    return groups.resolve(project, named or series_tip(project, request.version), request.also)


def _last_release(project: Project, version: Version) -> Release | None:
    """The highest release below `version`, even if that is a preview of it."""
    lower = [release for release in releases(project) if release.version < version]
    return next((release for release in reversed(lower) if not release.version.is_devrelease), None)


def _values(project: Project, version: Version, tip: str, also: Mapping[str, str]) -> Values:
    lower = [release for release in releases(project) if release.version < version]
    behind = (release for release in reversed(lower) if project.repo.is_ancestor(release.commit, tip))
    previous = next((release for release in behind if not release.version.is_devrelease), None)
    previous = previous or _last_release(project, version)
    return Values(
        version=str(version),
        groups={**groups.versions_at(project, tip), **also},
        previous=str(previous.version) if previous else None,
        date=datetime.date.today(),
    )


def _tags(project: Project, tag: str, values: Values, others: list[GroupRelease]) -> dict[str, str]:
    tags = {tag: templates.fill(project.settings.general.tag_message, values).strip() + "\n"}
    for group in others:
        if group.released and group.tag:
            _require_tag_name(project, group.tag, f"the tag of the group {group.name}")
            if group.tag in tags:
                raise ReleaseError(f"The group {group.name} would be tagged {group.tag} too. Give it a tag of its own.")
            tags[group.tag] = f"Release {group.name} {group.version}\n"
    return tags


def _tagged_commit(project: Project, version: Version, branch: str, remote: RemoteState) -> str | None:
    """The commit that an earlier run tagged. Any other tag of this version is in the way."""
    tag = project.release_tag(version)
    there = remote.tagged(tag)
    tips = [tip for tip in (project.tips(branch)[0], remote.branches.get(branch)) if tip]
    here = next((release for release in releases(project) if release.version == version), None)
    if here and here.tag != tag:
        raise ReleaseError(f"{version} is released already, as {here.tag}. {_NEXT}")
    if here and there and here.commit != there:
        raise ReleaseError(
            f"{tag} is {here.commit:.9} here and {there:.9} on {project.remote}. "
            f"Drop this clone's with `git tag --delete {tag}`, and ship again."
        )
    if (tagged := here.commit if here else there) is None:
        return None
    if not any(project.repo.is_ancestor(tagged, tip) for tip in tips):
        place = "here" if here else f"on {project.remote}"
        raise ReleaseError(f"{tag} exists already {place}, at {tagged:.9}, which is not on {branch}. {_NEXT}")
    behind = not all(project.repo.is_ancestor(tip, tagged) for tip in tips)
    if project.remote and not there and behind:
        raise Refusal(
            f"{branch} has moved since {tag} was made, and the tag was never pushed. "
            f"Run `git tag --delete {tag}`, and ship again."
        )
    return tagged


def _tagged_release_commit(
    project: Project, tag: str, tagged: str, version: Version, also: Mapping[str, str]
) -> ReleaseCommit:
    bumping = bump.plan_commit(project, tagged, version, also=also)
    if bumping.edits:
        raise ReleaseError(f"{tag} exists already, and its {bumping.edits[0].path} has another version. {_NEXT}")
    return ReleaseCommit(tagged, tagged, bumping.bump.previous)


def _settings_of(project: Project, commit: str) -> settings.Settings:
    return settings.load_from(lambda name: objects.read_file(project.repo, commit, name))


def with_packages_of(project: Project, commit: str) -> Project:
    """The trunk may list a package that is younger than this series, so the commit's own list comes first."""
    project.settings.table("build", BuildSettings)
    if (packages := _settings_of(project, commit).table("build", BuildSettings).packages) is None:
        return project
    return with_build_settings(project, packages=packages)


def with_build_settings(project: Project, **keys: object) -> Project:
    tables = project.settings.tables
    return replace(
        project, settings=replace(project.settings, tables={**tables, "build": {**tables.get("build", {}), **keys}})
    )
