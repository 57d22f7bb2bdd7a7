"""Which branch a release comes from: one of its own, its series', or the trunk. Every command asks here."""

from collections.abc import Mapping

from packaging.version import Version

from .. import templates
from ..errors import ReleaseError
from ..git import refs
from ..project import Project
from ..settings import ReleaseKind
from ..templates import Values
from . import branch_names
from .releases import Release, releases, series_of


def kind_of(version: Version) -> ReleaseKind:
    """A preview of a patch is a patch, since it comes from where that patch will."""
    if any(version.release[2:]) or version.is_postrelease:
        return "patch"
    if not version.is_prerelease:
        return "minor"
    phases: dict[str, ReleaseKind] = {"rc": "rc", "b": "beta"}
    return phases.get(version.pre[0] if version.pre else "", "alpha")


def release_branch(project: Project, version: Version, groups: Mapping[str, str] = {}) -> str:
    """The branch that `version` comes from, which need not exist yet."""
    return trunk_if_it_releases(project, version) or own_branch(project, version, groups)


def trunk_if_it_releases(project: Project, version: Version) -> str | None:
    """The trunk's name, if this kind of release comes from there for as long as its series has no branch."""
    if kind_of(version) not in project.settings.general.from_trunk:
        return None
    if _has_branch(project, version) or later_series_on(project, project.trunk.tip, version):
        return None
    return project.trunk.name


def own_branch(project: Project, version: Version, groups: Mapping[str, str] = {}) -> str:
    """The name that the `branch` setting gives."""
    template, source = project.branch_template, project.settings.source
    name = existing_branch(project, version, groups)
    if name is None:
        missing = [p.group for p in templates.placeholders(template) if p.group and p.group not in groups]
        if missing:
            raise ReleaseError(
                f"The branch for {version} is named {template}, which needs the version of {missing[0]}. "
                f"Give it with --also {missing[0]}=VERSION."
            )
        name = templates.fill(template, Values(str(version), groups))
    if not refs.is_valid_name(project.repo, f"refs/heads/{name}"):
        key = "branch" if project.settings.general.branch else "branch-prefix"
        raise ReleaseError(f"{name!r} cannot name a branch. Check {key} in {source}.")
    return name


def existing_branch(project: Project, version: Version, groups: Mapping[str, str] = {}) -> str | None:
    """The branch that the `branch` setting gives, if there is one. A group's version need not be known to find it."""
    pattern = templates.pattern(project.branch_template, Values(str(version), groups))
    found = [name for name in project.branch_names() if pattern.fullmatch(name)]
    if len(found) > 1:
        raise ReleaseError(f"{version} could come from {' or '.join(found)}. Choose one with --onto or --also.")
    return next(iter(found), None)


def is_named_for(project: Project, branch: str, version: Version) -> bool:
    """Whether the `branch` setting gives this name."""
    return templates.pattern(project.branch_template, Values(str(version))).fullmatch(branch) is not None


def last_of_series(project: Project, version: Version) -> Release | None:
    """The highest release of the same series, of which `version` may be one."""
    same = [release for release in releases(project) if series_of(release.version) == series_of(version)]
    return next((release for release in reversed(same) if not release.version.is_devrelease), None)


def later_series_on(project: Project, tip: str, version: Version) -> Release | None:
    """A release of a later series that `tip` holds. If there is one, `tip` has code that `version` must not have."""
    later = [release for release in releases(project) if series_of(release.version) > series_of(version)]
    later = [release for release in later if not release.version.is_devrelease]
    return next((release for release in later if project.repo.is_ancestor(release.commit, tip)), None)


def _has_branch(project: Project, version: Version) -> bool:
    """Whether the series has a branch that is in use. `stable` is a series' once it holds one of its releases."""
    name = existing_branch(project, version)
    tip = project.release_tip(name) if name else None
    if tip is None:
        return False
    if branch_names.is_per_version(project.branch_template):
        return True
    last = last_of_series(project, version)
    if last is None:
        return branch_names.names_series(project.branch_template)
    return project.repo.is_ancestor(last.commit, tip)
