"""The branch that a release is made from, and whether releasing it would leave out or take back somebody's work."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from packaging.version import Version

from ...errors import Refusal, ReleaseError
from ...git import diffs, refs
from ...git.objects import Commit
from ...history import branch_names, messages, release_branches
from ...history.equivalence import BackportIndex
from ...history.housekeeping import is_housekeeping, project_names
from ...history.releases import previous_release, releases
from ...history.span import Span
from ...picking.cut import Cut, moved_to_series, plan_cut_of, trunk_name
from ...project import Project
from ...text import plural
from ...versioning import bump, layout, numbers
from .options import Request

_VERSION_OR_DATE = re.compile(r"\d+(\.|, ?|-)\d+|(?i:major|minor|micro|patch|released?)\w* *=")


def branches_asked_for(project: Project, request: Request) -> list[str]:
    """The branches that the release may come from, other than those named after its version."""
    names = [trunk_name(project)] if project.settings.general.from_trunk else []
    if request.onto is not None:
        names += [request.onto, request.onto.removeprefix("refs/heads/").removeprefix(f"{project.remote}/")]
    return [name for name in names if name]


def choose_branch(project: Project, request: Request, groups: Mapping[str, str]) -> str:
    if request.onto is not None:
        return _named_branch(project, request)
    trunk = release_branches.trunk_if_it_releases(project, request.version)
    if trunk and not _wants_a_branch(project, request):
        return trunk
    if _was_released_from_trunk(project, request.version):
        return project.trunk.name
    return release_branches.own_branch(project, request.version, groups)


def plan_start(project: Project, request: Request, branch: str, theirs: str | None) -> Cut:
    """The commit to go on from. What others have pushed to the branch, `theirs`, is taken in by a fast-forward."""
    repo, ours = project.repo, project.tips(branch)[0]
    if ours and theirs and repo.merge_base(ours, theirs) not in (ours, theirs):
        raise Refusal(
            f"{branch} has commits on {project.remote} that are not here, and the other way round. "
            f"Check it out and run `git pull --rebase {project.remote} {branch}`, then ship again."
        )
    if request.onto is None and request.start is None and (moved := moved_to_series(project, branch, request.version)):
        return moved
    if theirs and (ours is None or not repo.is_ancestor(theirs, ours)):
        return Cut(branch, theirs, f"{project.remote}/{branch}", exists=False)
    return plan_cut_of(project, branch, request.version, request.start)


def require_same_series(project: Project, request: Request, cut: Cut) -> list[str]:
    """A branch that outlives a release may be on another series, or may have missed a release of this one.

    That is refused. What the user has insisted on with --onto, or may well mean, is returned as warnings.
    """
    version, is_trunk = request.version, cut.branch == trunk_name(project)
    if request.onto is None and not is_trunk and _is_per_version(project):
        return []
    if later := release_branches.later_series_on(project, cut.tip, version):
        raise ReleaseError(
            f"{cut.branch} has gone on to {later.tag}, so it cannot release {version}. "
            f"Name a branch of the {version.major}.{version.minor} series with --onto."
        )
    warnings = []
    stated = bump.version_at(project, cut.tip)
    if stated and numbers.numbers(stated)[:2] > (version.major, version.minor):
        warnings.append(f"{cut.branch} is at {stated}, and all of its work for that goes into {version}.")
    if fault := _takes_back(project, version, cut) or _is_left_behind(project, version, cut):
        cause, remedy = fault
        if request.onto is None:
            raise Refusal(f"{cause} {remedy}, or insist with --onto {cut.branch}.")
        warnings.append(cause)
    return warnings


def require_nothing_left_out(project: Project, request: Request, branch: str, tip: str) -> list[str]:
    """Refuse if another branch has unreleased work of this series that a release of `tip` would lack.

    Where the user has said which branch is the one, the causes are returned as warnings instead.
    """
    version = request.version
    is_set_up = project.settings.general.branch is not None and any(project.tips(branch))
    is_named = request.onto is not None or request.start is not None
    is_meant = is_named or (is_set_up and branch != trunk_name(project))
    warnings = []
    for name, missing in _left_out_elsewhere(project, version, branch, tip):
        cause = f"{name} holds {_described(missing)} that {version} would leave out, since it comes from {branch}."
        if not is_meant:
            raise Refusal(
                f"{cause} Release {name} with --onto {name}, or run `init` to learn where releases come from. "
                f"To leave that work out, insist with --onto {branch}."
            )
        warnings.append(cause)
    return warnings


def _named_branch(project: Project, request: Request) -> str:
    assert request.onto is not None
    name = request.onto.removeprefix("refs/heads/")
    if name.startswith("-") or not refs.is_valid_name(project.repo, f"refs/heads/{name}"):
        raise ReleaseError(f"{request.onto!r} cannot name a branch. Check --onto.")
    for known in (name, name.removeprefix(f"{project.remote}/")):
        if any(project.tips(known)):
            return known
    with suppress(ReleaseError):
        if name == release_branches.own_branch(project, request.version):
            return name
    if request.start is None:
        raise ReleaseError(f"There is no branch {name}. Check the spelling, or add --from REV to create it.")
    return name


def _was_released_from_trunk(project: Project, version: Version) -> bool:
    """The series may get its branch before the run that tagged X.Y.0 on the trunk is resumed."""
    if release_branches.kind_of(version) not in project.settings.general.from_trunk:
        return False
    tagged = project.repo.find(f"refs/tags/{project.release_tag(version)}")
    return tagged is not None and _follows_trunk(project, tagged)


def _wants_a_branch(project: Project, request: Request) -> bool:
    """Whoever picks fixes for a patch does not want the rest of the trunk, unless the release has begun there."""
    if request.start is not None:
        return True
    if not request.picks or release_branches.kind_of(request.version) != "patch":
        return False
    return bump.version_at(project, project.trunk.tip) != str(request.version)


def _is_per_version(project: Project) -> bool:
    return branch_names.is_per_version(project.branch_template)


def _takes_back(project: Project, version: Version, cut: Cut) -> tuple[str, str] | None:
    """The cause and the remedy, if the branch lacks changes that the series' last release had."""
    last = release_branches.last_of_series(project, version)
    if last is None or last.version >= version or last.version.is_prerelease:
        return None
    missing = _work_left_out(project, last.commit, cut.tip)
    if not missing:
        return None
    cause = f"{cut.branch} lacks {_described(missing)} of {last.tag}, which {version} would take back."
    return cause, f"Merge {last.tag} into it"


def _is_left_behind(project: Project, version: Version, cut: Cut) -> tuple[str, str] | None:
    """The same if a branch such as `stable` is to open a series, and has nothing but the series before."""
    trunk, previous = trunk_name(project), previous_release(project, version)
    if trunk in (None, cut.branch) or previous is None or not branch_names.is_long_lived(cut.branch):
        return None
    if release_branches.last_of_series(project, version) is not None:
        return None
    since = Span.between(project.repo, [previous.commit], project.trunk.tip).mainline
    if not since or project.repo.is_ancestor(since[0].sha, cut.tip):
        return None
    cause = f"{cut.branch} has none of {trunk}'s work since {previous.tag}, so {version} would have none either."
    return cause, f"Merge {trunk} into it, release from {trunk} with --onto {trunk}"


def _left_out_elsewhere(
    project: Project, version: Version, branch: str, tip: str
) -> Iterator[tuple[str, list[Commit]]]:
    for name in project.branch_names():
        if name in (branch, trunk_name(project)) or not branch_names.may_be_for(name, version):
            continue
        for other in dict.fromkeys(filter(None, project.tips(name))):
            if not _is_on_series(project, name, other, version):
                continue
            released = [release.commit for release in releases(project) if release.version < version]
            if missing := _work_left_out(project, other, tip, released):
                yield name, missing
                break


def _is_on_series(project: Project, name: str, tip: str, version: Version) -> bool:
    """Whether a branch goes on from the series' last release. One that only follows the trunk does not count."""
    repo = project.repo
    last = release_branches.last_of_series(project, version)
    has_series_in_name = re.search(r"\d[._-]\d", name) is not None
    if last is None:
        return has_series_in_name
    if not repo.is_ancestor(last.commit, tip):
        return False
    if has_series_in_name:
        return True
    return not _follows_trunk(project, tip) and not release_branches.later_series_on(project, tip, version)


def _follows_trunk(project: Project, tip: str) -> bool:
    """Whether `tip` is a commit of the trunk's own line. A branch that was merged into the trunk is beside it."""
    if trunk_name(project) is None or not project.repo.is_ancestor(tip, project.trunk.tip):
        return False
    since = Span.between(project.repo, [tip], project.trunk.tip).mainline
    return not since or since[0].parents[:1] == (tip,)


def _work_left_out(project: Project, other: str, tip: str, aside: Sequence[str] = ()) -> list[Commit]:
    """The changes of `other` that `tip` has neither themselves nor as copies, and that none of `aside` holds."""
    theirs = Span.between(project.repo, [tip, *aside], other)
    if not theirs.commits:
        return []
    names = project_names(project, tip)
    changes = [commit for commit in theirs.changes() if not _only_sets_versions(project, commit, names)]
    reverted = {*theirs.reverts, *(revert.sha for revert in theirs.reverts.values())}
    copies = BackportIndex(theirs.beside([tip], other), theirs)
    copies.prepare(changes)
    empty = diffs.empty_commits(project.repo, changes)
    return [
        commit for commit in changes if commit.sha not in reverted and commit not in empty and not copies.find(commit)
    ]


def _only_sets_versions(project: Project, commit: Commit, names: Sequence[str]) -> bool:
    """A title such as "Prepare release 1.2" is not enough, since a last fix often rides along."""
    if not commit.parents or not is_housekeeping(commit, names):
        return False
    added = diffs.added_lines(project.repo, commit.parents[0], commit.sha)
    code = [path for path in added if not _is_paperwork(path)]
    return all(_VERSION_OR_DATE.search(line) for path in code for line in added[path] if line.strip())


def _is_paperwork(path: str) -> bool:
    return path.endswith((".md", ".rst")) or layout.is_changelog(path) or layout.is_lock_file(path)


def _described(changes: list[Commit]) -> str:
    return f"{plural(len(changes), 'change')} ({'such as ' if changes[1:] else ''}{messages.headline(changes[-1]):.80})"
