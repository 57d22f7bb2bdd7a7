"""Picking the same changes onto several release branches. Each older branch starts from the one before it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..git.objects import Commit
from ..history import backports
from ..history.releases import releases
from ..project import Project
from .delivery import Delivery, starting_point
from .outcomes import Pick, PickPlan
from .plan import PickOptions, plan_onto
from .target import NewerCopy, Target

Planner = Callable[[Target, Sequence[str], PickOptions], PickPlan]


@dataclass(frozen=True)
class SeriesPlan:
    blocked: bool
    branches: tuple[PickPlan, ...]
    """Newest first."""


def plan_series(
    project: Project,
    names: Sequence[str],
    branches: Sequence[str],
    options: PickOptions,
    delivery: Delivery,
    tell: Callable[[str], None],
    planner: Planner = plan_onto,
) -> SeriesPlan:
    """If any branch is blocked, all of them are."""
    distinct = dict.fromkeys(branch.removeprefix("refs/heads/") for branch in branches)
    targets = [Target(project, name, starting_point(project, name, delivery), tell) for name in distinct]
    plans = []
    copies: dict[str, NewerCopy] = {}
    for target in _newest_first(targets):
        target.newer_copies = dict(copies)
        plan = planner(target, names, options)
        for pick in plan.picks:
            if copy := _copy_of(target, pick):
                copies[pick.source] = NewerCopy(target.branch, copy, pick.adaptations)
        plans.append((target, plan))
    if any(plan.blocked for _, plan in plans):
        return SeriesPlan(True, tuple(_held_back(target, plan) for target, plan in plans))
    return SeriesPlan(False, tuple(plan for _, plan in plans))


def _newest_first(targets: list[Target]) -> list[Target]:
    """By the version in each branch's name. A branch such as `stable` goes by its last release."""
    if len(targets) == 1:
        return targets

    def version(target: Target) -> tuple[int, ...]:
        if written := re.search(r"\d+([._-]\d+)*", target.branch):
            return tuple(map(int, re.findall(r"\d+", written[0])))
        newest_first = reversed(releases(target.project))
        held = (release for release in newest_first if target.repo.is_ancestor(release.commit, target.tip.sha))
        return next((release.version.release for release in held), ())

    return sorted(targets, key=version, reverse=True)


def _copy_of(target: Target, pick: Pick) -> Commit | None:
    """The branch's commit for a pick, unless that holds other changes too."""
    if pick.commit is None or pick.commit == pick.source:
        return None
    copy = target.commit(pick.commit)
    if pick.is_new:
        return copy
    claims = backports.claims(copy)
    is_one_change = len(copy.parents) == 1 and len(claims.picks) <= 1 and len(claims.numbers(None)) <= 1
    is_squash = backports.is_batch(copy) or backports.holds_more_than_its_picks(copy)
    is_whole = len(target.commit(pick.source).parents) == 1
    return copy if is_one_change and is_whole and not is_squash else None


def _held_back(target: Target, plan: PickPlan) -> PickPlan:
    picks = tuple(replace(pick, commit=None) if pick.is_new else pick for pick in plan.picks)
    return replace(plan, blocked=True, tip=target.tip.sha, tree=target.tip.tree, picks=picks)
