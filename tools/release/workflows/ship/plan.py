"""Deciding which commit is the release. Its commits go to the object store, and no ref moves."""

from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from ... import settings
from ...errors import Refusal, ReleaseError
from ...git import objects, refs
from ...history.releases import previous_release, releases
from ...picking.cut import Cut, plan_cut
from ...picking.outcomes import PickPlan
from ...picking.plan import plan_picks
from ...project import Project
from ...publishing.options import BuildSettings
from ...publishing.packages import Package, packages_of
from ...versioning import bump
from .options import Request
from .remote import RemoteState

_NEXT = "Ship a higher version, or delete the tag if it was never released."


@dataclass(frozen=True)
class Plan:
    project: Project
    """With the list of packages that suits `commit`."""
    version: Version
    versions: tuple[Version, ...]
    """`version`, and those of the other groups of packages that the same commit releases."""
    tag: str
    previous_tag: str | None
    tagged: bool
    """An earlier run got as far as the tag, so the commit is final and the branch is left alone."""
    local_tip: str | None
    cut: Cut
    picks: PickPlan | None
    bump: bump.CommitPlan | None
    """None if the picks are blocked."""
    commit: str
    packages: tuple[Package, ...]
    wheels: tuple[Path, ...]
    """Folders of wheels that were built elsewhere."""


def plan_ship(project: Project, request: Request, remote: RemoteState) -> Plan:
    repo, version = project.repo, request.version
    branch, tag = project.release_branch(version), project.release_tag(version)
    if not refs.is_valid_name(repo, f"refs/tags/{tag}") or tag.startswith("-"):
        raise ReleaseError(f"{tag!r} cannot name a tag. Check tag-prefix in {project.settings.source}.")
    local_tip = project.tips(branch)[0]
    if tagged := _tagged_commit(project, version, local_tip, remote):
        cut = Cut(branch, tagged, tag, exists=True)
    else:
        cut = _cut(project, request, local_tip, remote.branch)
    if request.start and not repo.is_ancestor(repo.resolve(request.start), cut.tip):
        raise ReleaseError(f"{cut.start} exists already, and does not hold {request.start}. Leave out --from.")

    picks = plan_picks(project, request.picks, branch, request.pick_options, tip=cut.tip) if request.picks else None
    picked = picks.tip if picks else cut.tip
    blocked = picks is not None and picks.blocked
    bumping = None if blocked else bump.plan_commit(project, picked, version)
    if tagged and (blocked or picked != tagged):
        raise Refusal(f"{tag} is tagged already, without some of these picks. Ship them in the next version.")
    if tagged and bumping and bumping.edits:
        raise ReleaseError(f"{tag} exists already, and its {bumping.edits[0].path} has another version. {_NEXT}")
    commit = bump.write_commit(repo, bumping) if bumping else picked

    project = with_packages_of(project, commit)
    previous = previous_release(project, version)
    return Plan(
        project=project,
        version=version,
        versions=(version,),
        tag=tag,
        previous_tag=previous.tag if previous else None,
        tagged=tagged is not None,
        local_tip=local_tip,
        cut=cut,
        picks=picks,
        bump=bumping,
        commit=commit,
        packages=tuple(packages_of(project, commit)),
        wheels=request.wheels,
    )


def _tagged_commit(project: Project, version: Version, local_tip: str | None, remote: RemoteState) -> str | None:
    """The commit that an earlier run tagged. Any other tag of this version is in the way."""
    branch, tag = project.release_branch(version), project.release_tag(version)
    here = next((release for release in releases(project) if release.version == version), None)
    if here and here.tag != tag:
        raise ReleaseError(f"{version} is released already, as {here.tag}. {_NEXT}")
    if here and remote.tagged and here.commit != remote.tagged:
        raise ReleaseError(
            f"{tag} is {here.commit:.9} here and {remote.tagged:.9} on {project.remote}. "
            f"Drop this clone's with `git tag --delete {tag}`, and ship again."
        )
    if (tagged := here.commit if here else remote.tagged) is None:
        return None
    if not any(tip and project.repo.is_ancestor(tagged, tip) for tip in (local_tip, remote.branch)):
        place = "here" if here else f"on {project.remote}"
        raise ReleaseError(f"{tag} exists already {place}, at {tagged:.9}, which is not on {branch}. {_NEXT}")
    behind = not all(project.repo.is_ancestor(tip, tagged) for tip in (local_tip, remote.branch) if tip)
    if project.remote and not remote.tagged and behind:
        raise Refusal(
            f"{branch} has moved since {tag} was made, and the tag was never pushed. "
            f"Run `git tag --delete {tag}`, and ship again."
        )
    return tagged


def _cut(project: Project, request: Request, ours: str | None, theirs: str | None) -> Cut:
    """The branch to go on with. What others have pushed to it is taken in, if that is a fast-forward."""
    repo, branch = project.repo, project.release_branch(request.version)
    if theirs is None or (ours and repo.is_ancestor(theirs, ours)):
        return plan_cut(project, request.version, request.start)
    if ours and not repo.is_ancestor(ours, theirs):
        raise Refusal(
            f"{branch} has commits on {project.remote} that are not here, and the other way round. "
            f"Check it out and run `git pull --rebase {project.remote} {branch}`, then ship again."
        )
    return Cut(branch, theirs, f"{project.remote}/{branch}", exists=False)


def with_packages_of(project: Project, commit: str) -> Project:
    """The trunk may list a package that is younger than this series, so the commit's own list comes first."""
    project.settings.table("build", BuildSettings)
    own = settings.load_from(lambda name: objects.read_file(project.repo, commit, name))
    if (packages := own.table("build", BuildSettings).packages) is None:
        return project
    return with_build_settings(project, packages=packages)


def with_build_settings(project: Project, **keys: object) -> Project:
    tables = project.settings.tables
    return replace(
        project, settings=replace(project.settings, tables={**tables, "build": {**tables.get("build", {}), **keys}})
    )
