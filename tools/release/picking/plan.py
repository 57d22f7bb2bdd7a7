"""Deciding what a pick does. New commits go to the object store, and one ref update makes them count."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..adapting.report import rules_by_file, summary
from ..git import objects
from ..git.objects import Commit
from ..history import messages
from .adapt import adapt, adaptations
from .naming import Names
from .outcomes import Pick, PickPlan, Related, StackReport, describe, prerequisite, relate
from .prerequisites import Search
from .relatives import Stack, find_stacks, follow_ups
from .target import Target

_CLEAN = "applies cleanly"


@dataclass(frozen=True)
class PickOptions:
    keep_order: bool = False
    allow_reverted: bool = False
    with_deps: bool = False
    stack: bool = False
    adapt: bool = False


def plan_onto(target: Target, names: Sequence[str], options: PickOptions) -> PickPlan:
    """Plan to pick what `names` name."""
    sources, stacks = choose(target, names, options)
    return with_relatives(target, plan_sources(target, sources, options), stacks)


def choose(target: Target, names: Sequence[str], options: PickOptions) -> tuple[list[Commit], dict[Commit, Stack]]:
    """The commits to pick, in order, and the stacks of those that were named."""
    naming = Names(target)
    sources = naming.commits(names)
    stacks = find_stacks(target, naming, sources)
    if options.stack:
        below = {source: stack.below for source, stack in stacks.items()}
        sources = list(dict.fromkeys(commit for source in sources for commit in (*below.get(source, ()), source)))
    return (sources if options.keep_order else sorted(sources, key=target.rank)), stacks


def plan_sources(target: Target, sources: Sequence[Commit], options: PickOptions) -> PickPlan:
    """Replay `sources` in order. After a conflict the rest are still tried, so that one run shows every obstacle."""
    outcomes = settled(target, sources, options)
    sequence: list[Commit] = []
    search = Search(target, thorough=options.with_deps)
    for source in sources:
        if source in outcomes or source in sequence:
            continue
        tree = target.tree_after(sequence)
        merged = target.replay(source, tree)
        declined = adapt(target, source, tree).declined if options.adapt and not merged.clean else ()
        if target.replay(source, tree).clean:
            sequence.append(source)
            outcomes[source] = _applied(target, source, tree, _CLEAN)
            continue
        adaptable = not options.adapt and any(adaptations(target, source, tree))
        offer = "--adapt can settle that. " if adaptable else ""
        target.tell(f"{source.sha:.9} conflicts on {target.branch}. {offer}Looking for earlier commits that it needs")
        completed = search.complete([*sequence, source])
        found = conflict(target, source, merged.conflicts, sequence, completed)
        outcomes[source] = replace(found, declined=declined, adaptable=adaptable, search_stopped=search.was_stopped)
        sequence = completed or sequence

    obstacles = [pick for pick in outcomes.values() if pick.status in ("conflict", "reverted")]
    if not all(_is_overcome(pick, options) for pick in obstacles):
        return blocked(target, [outcomes.get(source) or describe(source, "picked", _CLEAN) for source in sources])

    reasons = {need.source: _needed_by(pick, need) for pick in obstacles for need in pick.prerequisites}
    reasons |= dict.fromkeys(target.resolved, "resolved by hand")
    tip = target.tip
    for source in sequence:
        tip, outcomes[source] = _copy(target, source, tip, reasons.get(source.sha, _CLEAN))
    # Skipped picks keep their places, and the applied ones fill the rest in the order they were applied.
    applied = iter(sequence)
    listed = [next(applied) if source in sequence else source for source in sources] + list(applied)
    picks = tuple(outcomes[source] for source in listed)
    return PickPlan(
        target.branch, target.local_tip, target.tip.sha, tip.sha, tip.tree, False, picks, remote_tip=target.remote_tip
    )


def blocked(target: Target, picks: Sequence[Pick]) -> PickPlan:
    tip = target.tip
    return PickPlan(target.branch, target.local_tip, tip.sha, tip.sha, tip.tree, True, tuple(picks))


def settled(target: Target, sources: Sequence[Commit], options: PickOptions) -> dict[Commit, Pick]:
    """The picks that need no replay: those that the branch has, and those that the trunk took back."""
    target.copies.prepare(sources)
    copies = {source: copy for source in sources if (copy := target.find(source))}
    asked_for = {copy.commit for copy in copies.values()}
    # A change and its revert, picked together once, are both there: picking them again must change nothing.
    present = {source: copy for source, copy in copies.items() if not copy.undone_by or copy.undone_by in asked_for}
    outcomes = {}
    for index, source in enumerate(sources):
        following = next((present[later].commit for later in sources[index + 1 :] if later in present), None)
        if copy := present.get(source):
            outcomes[source] = describe(source, "present", copy.evidence, copy.commit.sha)
        elif not options.allow_reverted and (evidence := _taken_back(target, source, sources)):
            outcomes[source] = describe(source, "reverted", evidence)
        elif following and _was_empty_before(target, source, following):
            outcomes[source] = describe(source, "empty", f"the branch had this change before {following.sha[:9]}")
    return outcomes


def conflict(
    target: Target, source: Commit, paths: tuple[str, ...], before: Sequence[Commit], plan: Sequence[Commit] | None
) -> Pick:
    """`source` conflicts when picked after `before`. `plan` is all of those with what they need, if one was found."""
    evidence = f"conflicts in {', '.join(paths) or 'a folder that moved'}"
    pick = replace(describe(source, "conflict", evidence), conflicts=paths)
    if plan is None:
        return pick
    needs = [commit for commit in plan if commit != source and commit not in before]
    described = tuple(prerequisite(target.repo, need, _taken_back(target, need, plan) is not None) for need in needs)
    return replace(pick, needs=tuple(need.sha for need in needs), prerequisites=described)


def with_relatives(target: Target, plan: PickPlan, stacks: Mapping[Commit, Stack]) -> PickPlan:
    """`plan` with what each pick leaves behind: the lower part of its stack, and later fixes to it."""
    covered = {sha for pick in plan.picks for sha in (pick.source, *(pick.needs or ()))} | set(plan.queued)

    def missing(commits: Sequence[Commit]) -> tuple[Related, ...]:
        return tuple(relate(commit) for commit in commits if commit.sha not in covered and not target.has(commit))

    def completed(pick: Pick) -> Pick:
        source = target.commit(pick.source)
        stack = StackReport(stacks[source].known_from, missing(stacks[source].below)) if source in stacks else None
        return replace(pick, stack=stack, follow_ups=missing(follow_ups(target, source)))

    return replace(plan, picks=tuple(map(completed, plan.picks)))


def _copy(target: Target, source: Commit, parent: Commit, evidence: str) -> tuple[Commit, Pick]:
    """The copy of `source` on top of `parent`, or `parent` itself if it would change nothing."""
    tree = target.replay(source, parent.tree).tree
    if tree == parent.tree:
        return parent, describe(source, "empty", "changes nothing on this branch")
    pick = _applied(target, source, parent.tree, evidence)
    message = messages.picked_message(source) + _adapted_trailers(pick)
    copy = objects.write_commit(
        target.repo, tree, [parent.sha], message, author=source.author, encoding=source.encoding
    )
    return copy, replace(pick, commit=copy.sha)


def _applied(target: Target, source: Commit, tree: str, evidence: str) -> Pick:
    """`source`, which replays on `tree`."""
    if (adapted := target.adapted.get((source.sha, tree))) is None:
        return describe(source, "picked", evidence)
    return replace(describe(source, "adapted", summary(adapted.adaptations)), adaptations=adapted.adaptations)


def _adapted_trailers(pick: Pick) -> bytes:
    """In ASCII, since the message may have any encoding, and a path may hold a newline."""
    rows = (f"Adapted: {path} ({', '.join(rules)})" for path, rules in rules_by_file(pick.adaptations).items())
    return b"".join(row.encode("unicode_escape") + b"\n" for row in rows)


def _taken_back(target: Target, source: Commit, picked_too: Sequence[Commit]) -> str | None:
    """How the trunk reverted `source`, unless that revert is picked too."""
    found = target.revert_of(source)
    return found[1] if found and found[0] not in picked_too else None


def _was_empty_before(target: Target, source: Commit, copy: Commit) -> bool:
    """Whether an earlier run skipped `source` as empty. That leaves no trace, and `copy` may have changed it since."""
    if copy.sha not in target.own or not copy.parents:
        return False
    tree = target.commit(copy.parents[0]).tree
    merged = target.replay(source, tree)
    return merged.clean and merged.tree == tree


def _is_overcome(obstacle: Pick, options: PickOptions) -> bool:
    brings_reverted = any("reverted" in need.marks for need in obstacle.prerequisites)
    return options.with_deps and obstacle.needs is not None and (options.allow_reverted or not brings_reverted)


def _needed_by(pick: Pick, need: Related) -> str:
    return ", ".join([f"needed by {f'#{pick.pr}' if pick.pr else pick.source[:9]}", *need.marks])
