"""Starting a release branch: X.Y.0 from the trunk, X.Y.Z from the last release of its series."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.version import Version

from ..errors import ReleaseError
from ..git import journal, refs
from ..git.refs import RefUpdate
from ..history import branch_names
from ..history.release_branches import existing_branch, kind_of, last_of_series, own_branch
from ..history.releases import Release
from ..project import Project


@dataclass(frozen=True)
class Cut:
    branch: str
    tip: str
    start: str
    """What the branch starts from, by name."""
    exists: bool
    """The branch is there already, so nothing is left to do."""


def plan_cut(project: Project, version: Version, start: str | None = None, groups: Mapping[str, str] = {}) -> Cut:
    """Where the branch for `version` starts. An existing branch is kept, unless it lacks the `start` asked for."""
    project.repo.require_full_history()
    branch = own_branch(project, version, groups)
    if start is None and (moved := moved_to_series(project, branch, version)):
        return moved
    return plan_cut_of(project, branch, version, start)


def plan_cut_of(project: Project, branch: str, version: Version, start: str | None) -> Cut:
    repo = project.repo
    asked = None if start is None else repo.resolve(start)
    local, remote = project.tips(branch)
    if tip := local or remote:
        if asked and not repo.is_ancestor(asked, tip):
            raise ReleaseError(f"{branch} exists already, and does not hold {start}. Delete it, or leave out --from.")
        return Cut(branch, tip, branch if local else f"{project.remote}/{branch}", exists=local is not None)
    if start and asked:
        return Cut(branch, asked, start, exists=False)
    name, tip = _default_start(project, version)
    return Cut(branch, tip, name, exists=False)


def from_latest_trunk(project: Project, cut: Cut, tell: Callable[[str], None]) -> Cut:
    """A new series starts from the trunk as it is on the remote, which this clone may not have fetched for days."""
    if cut.exists or cut.start != trunk_name(project):
        return cut
    return replace(cut, tip=project.with_latest_trunk(tell).trunk.tip)


def trunk_name(project: Project) -> str | None:
    """None in a clone that has only a release branch, which is enough to ship from."""
    with suppress(ReleaseError):
        return project.trunk.name
    return None


def moved_to_series(project: Project, branch: str, version: Version) -> Cut | None:
    """A branch such as `stable` is fast-forwarded to each new series, once the trunk has released that."""
    if branch_names.is_per_version(project.branch_template):
        return None
    tip, last = project.release_tip(branch), last_of_series(project, version)
    if tip is None or last is None or last.version >= version or last.commit == tip:
        return None
    if not project.repo.is_ancestor(tip, last.commit):
        return None
    return Cut(branch, last.commit, last.tag, exists=False)


def apply_cut(project: Project, cut: Cut) -> None:
    if cut.exists:
        return
    name = f"refs/heads/{cut.branch}"
    old = refs.listing(project.repo, name).get(name)
    if old and not project.repo.is_ancestor(old, cut.tip):
        raise ReleaseError(f"{cut.branch} has moved since the cut was planned. Run the command again.")
    journal.move(project.repo, RefUpdate(name, old, cut.tip), f"cut {cut.branch}", cut.tip)


def series_tip(project: Project, version: Version) -> str:
    """The newest commit that is known to lead to `version`, for questions that come before its branch has a name."""
    branch = existing_branch(project, version)
    tip = project.release_tip(branch) if branch else None
    last = last_of_series(project, version)
    if tip and (last is None or project.repo.is_ancestor(last.commit, tip)):
        return tip
    return last.commit if last else project.trunk.tip


def _default_start(project: Project, version: Version) -> tuple[str, str]:
    last = last_of_series(project, version)
    if last and last.version >= version:
        raise ReleaseError(f"{last.tag} is released already. Choose a higher version, or name a start with --from.")
    opens_series = kind_of(version) != "patch"
    if last and (not opens_series or _froze_the_series(project, last)):
        return last.tag, last.commit
    if opens_series:
        return project.trunk.name, project.trunk.tip
    raise ReleaseError(
        f"{version} starts from the last {version.major}.{version.minor} release, and no tag names one. "
        "Fetch the tags (`git fetch --tags`), or name the start with --from REV."
    )


def _froze_the_series(project: Project, release: Release) -> bool:
    """A release candidate with a branch of its own did. An alpha, a beta or a mere tag on the trunk did not."""
    if release.version.pre is None or release.version.pre[0] != "rc":
        return False
    has_branch = existing_branch(project, release.version) is not None
    return has_branch or not project.repo.is_ancestor(release.commit, project.trunk.tip)
