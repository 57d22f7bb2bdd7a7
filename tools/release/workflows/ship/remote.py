"""What the remote holds of a release: its branches and its tags."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from packaging.version import Version

from ... import templates
from ...errors import ReleaseError
from ...git import remotes
from ...git.repo import GitError
from ...history import branch_names
from ...history.releases import releases, tag_version
from ...project import Project
from ...templates import Values

_HEADS, _TAGS = "refs/heads/", "refs/tags/"


class Unreachable(ReleaseError):
    """The remote could not be read."""


@dataclass(frozen=True)
class RemoteState:
    branches: Mapping[str, str] = field(default_factory=dict)
    """The tips of those that bear on the release, by name. Their commits are in this clone."""
    tags: Mapping[str, str] = field(default_factory=dict)
    """Each tag's own object, by name. An annotated tag's commit is under `NAME^{}`."""

    def tagged(self, tag: str) -> str | None:
        """The commit that the tag names."""
        return self.tags.get(f"{tag}^{{}}", self.tags.get(tag))


def look(project: Project, version: Version, branches: Collection[str] = (), tags: Collection[str] = ()) -> RemoteState:
    """Ask the remote, and fetch the objects of the version's branches and tag, and of those named. No ref moves."""
    repo, remote = project.repo, project.remote
    if remote is None:
        if names := remotes.names(repo):
            raise ReleaseError(
                f"This clone has several remotes ({', '.join(names)}), and none is origin. "
                f"Name the one to push to as `remote` in {project.settings.source}."
            )
        return RemoteState()
    try:
        found = remotes.listing(repo, remote, f"{_HEADS}*", f"{_TAGS}*")
        state = RemoteState(_bearing_on(project, version, _below(found, _HEADS), branches), _below(found, _TAGS))
        wanted = [*state.branches.values(), *(state.tags.get(tag) for tag in (project.release_tag(version), *tags))]
        if missing := [sha for sha in wanted if sha and not repo.find(sha)]:
            remotes.fetch(repo, remote, *missing)
    except GitError as error:
        cause = error.detail.partition("\n")[0].removeprefix("fatal: ").rstrip(".")
        raise Unreachable(f"Cannot read the remote {remote}: {cause}. Check its address and your access.") from error
    _require_recent_tags(project, version, state.tags)
    return state


def _below(listing: Mapping[str, str], prefix: str) -> dict[str, str]:
    return {name.removeprefix(prefix): sha for name, sha in listing.items() if name.startswith(prefix)}


def _bearing_on(project: Project, version: Version, heads: dict[str, str], named: Collection[str]) -> dict[str, str]:
    own = templates.pattern(project.branch_template, Values(str(version)))
    return {
        name: sha
        for name, sha in heads.items()
        if name in named or own.fullmatch(name) or branch_names.may_be_for(name, version)
    }


def _require_recent_tags(project: Project, version: Version, theirs: Collection[str]) -> None:
    """A clone that has not heard of 0.6.1 would cut 0.6.2 from 0.6.0, and take the fixes of 0.6.1 back."""
    known = [release.version for release in releases(project) if release.version < version]
    for tag in theirs:
        found = tag_version(project.tag_template, tag)
        if found and found < version and not found.is_devrelease and all(ours < found for ours in known):
            raise ReleaseError(
                f"{project.remote} has the release {tag}, which this clone lacks. "
                f"Run `git fetch --tags {project.remote}`, and ship again."
            )
