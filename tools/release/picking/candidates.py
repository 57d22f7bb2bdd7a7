"""What the trunk has that a release branch might want, and what picking each would take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..adapting.report import Adaptation, summary
from ..errors import ReleaseError
from ..git import objects
from ..git.objects import Commit
from ..github import pulls
from ..history import messages
from ..history.kinds import classify, normal_tag
from ..history.reverts import find_reverts, is_revert, is_undone
from ..project import Project
from ..text import comma_separated
from .adapt import adaptations
from .prerequisites import Search
from .target import Target, side_by_side

Standing = Literal["present", "empty", "clean", "adapted", "conflict", "reverted"]
FEW_CONFLICTS = 25
"""Up to this many conflicts get a plan unasked. Each takes about a second."""


@dataclass(frozen=True)
class Candidate:
    source: str
    pr: int | None
    subject: str
    status: Standing
    evidence: str
    needs: tuple[str, ...] | None = None
    adaptations: tuple[Adaptation, ...] = ()


@dataclass(frozen=True)
class MissingRevert:
    """The branch has a change that the trunk has since taken back."""

    source: str
    pr: int | None
    subject: str
    reverts: str
    evidence: str


@dataclass(frozen=True)
class Candidates:
    branch: str
    candidates: tuple[Candidate, ...]
    planned: bool
    """Whether conflicts were searched for plans. If so, `needs: null` means that there is none."""
    missing_reverts: tuple[MissingRevert, ...]


def list_candidates(
    project: Project,
    onto: str,
    *,
    tags: Sequence[str] = (),
    labels: Sequence[str] = (),
    plans: bool | None = None,
    adapt: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Candidates:
    """Each commit judged alone against the branch. Several tags or labels mean any of them."""
    target = Target(project, onto)
    commits = _filtered(project, target.trunk.changes(), tags, labels)
    target.copies.prepare(commits)
    found = {commit: known for commit in commits if (known := _known(target, commit))}
    rest = [commit for commit in commits if commit not in found]
    found |= zip(rest, side_by_side(lambda commit: _tried(target, commit), rest), strict=True)
    conflicting = [commit for commit in rest if found[commit].status == "conflict"]
    for done, commit in enumerate(conflicting if adapt else (), 1):
        if best := next(adaptations(target, commit, target.tip.tree), None):
            adapted = _candidate(commit, "adapted", summary(best.adaptations))
            found[commit] = replace(adapted, adaptations=best.adaptations)
        progress(done, len(conflicting))
    conflicting = [commit for commit in conflicting if found[commit].status == "conflict"]
    planned = len(conflicting) <= FEW_CONFLICTS if plans is None else plans
    for done, commit in enumerate(conflicting if planned else (), 1):
        if plan := Search(target, thorough=plans is True).complete([commit]):
            found[commit] = _candidate(commit, "conflict", found[commit].evidence, tuple(c.sha for c in plan[:-1]))
        progress(done, len(conflicting))
    return Candidates(target.branch, tuple(found[commit] for commit in commits), planned, _missing_reverts(target))


def _filtered(project: Project, commits: list[Commit], tags: Sequence[str], labels: Sequence[str]) -> list[Commit]:
    if tags:
        wanted = {normal_tag(tag) for tag in comma_separated(tags)}
        commits = [commit for commit in commits if classify(commit).tags & wanted]
    if labels:
        if project.github is None:
            raise ReleaseError("--label needs GitHub, and this clone has no GitHub remote. Filter by --tag instead.")
        numbers = {number for label in comma_separated(labels) for number in pulls.labelled(project.github, label)}
        commits = [commit for commit in commits if messages.pull_request(commit) in numbers]
    return commits


def _known(target: Target, commit: Commit) -> Candidate | None:
    if (copy := target.find(commit)) and not copy.undone_by:
        return _candidate(commit, "present", copy.evidence)
    if reverted := target.revert_of(commit):
        return _candidate(commit, "reverted", reverted[1])
    return None


def _tried(target: Target, commit: Commit) -> Candidate:
    merged = target.replay(commit, target.tip.tree)
    if not merged.clean:
        return _candidate(commit, "conflict", f"conflicts in {', '.join(merged.conflicts)}")
    if merged.tree == target.tip.tree:
        return _candidate(commit, "empty", "changes nothing on this branch")
    return _candidate(commit, "clean", "applies cleanly")


def _candidate(
    commit: Commit,
    status: Standing,
    evidence: str,
    needs: tuple[str, ...] | None = None,
) -> Candidate:
    return Candidate(commit.sha, messages.pull_request(commit), messages.headline(commit), status, evidence, needs)


def _missing_reverts(target: Target) -> tuple[MissingRevert, ...]:
    commits, reverts = list(target.trunk.commits), target.trunk.reverts
    if any(is_revert(commit) and commit not in reverts.values() for commit in commits):
        # It may undo something from before the branch point.
        older = [c for c in objects.log(target.repo, target.project.trunk.tip) if c.sha not in target.trunk]
        reverts = find_reverts(target.repo, [*older, *commits], start=len(older))
    missing: dict[Commit, MissingRevert] = {}
    for sha, revert in reverts.items():
        if revert in missing or is_undone(revert, reverts) or target.has(revert):
            continue
        if target.has(original := target.commit(sha)):
            told = target.revert_of(original)
            evidence = f"the branch has {messages.label(original)}, {told[1] if told else 'since reverted'}"
            number = messages.pull_request(revert)
            missing[revert] = MissingRevert(revert.sha, number, messages.headline(revert), sha, evidence)
    return tuple(missing.values())
