"""Picks whose conflicts a person settles, one at a time, in a worktree of their own.

The queue holds only what was asked for and what was decided. Each step plans afresh from the branch as it is now,
with the decided commits standing in for their sources, and the branch moves once, at the end. So a kill, a deleted
worktree or a branch that moved meanwhile costs at most the conflict that was open.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import field, structs

from ..errors import Refusal, ReleaseError
from ..git import diffs, objects, refs, state
from ..git.conflicts import ConflictTree, count_markers
from ..git.merge import Merged
from ..git.refs import RefUpdate
from ..project import Project
from . import resolutions
from .adapt import adapt
from .delivery import Delivery, deliver, starting_point
from .outcomes import Attempt, Pick, PickPlan
from .plan import PickOptions, blocked, choose, conflict, plan_sources, settled, with_relatives
from .prerequisites import Search
from .target import Target

_KEPT = "refs/rlrelease/resolved/"
"""Refs that keep `git gc` from the resolutions."""
_AS_QUEUED = PickOptions(keep_order=True, allow_reverted=True)


@dataclass(frozen=True)
class _Waiting:
    source: str
    onto: str
    conflicts: tuple[str, ...]


class _Queue(state.Record, frozen=True):
    branch: str
    trunk: str
    delivery: Delivery
    asked: tuple[str, ...]
    sources: tuple[str, ...]
    """What was asked for, with any prerequisites and without what was skipped."""
    resolved: dict[str, str] = field(default_factory=dict)
    """For each source that was settled by hand, a commit with the result."""
    waiting: _Waiting | None = None
    """The conflict in the worktree. None while the worktree is being laid, when it is not to be believed."""
    adapt: bool = False


def outside_worktree(project: Project) -> Project:
    """The project itself, for a command that was run in the worktree, which is about to change or go."""
    repo = project.repo
    if repo.root != _worktree(project).folder.resolve():
        return project
    return Project.open(repo.common_dir.parent if repo.common_dir.name == ".git" else repo.common_dir)


def start(project: Project, names: Sequence[str], onto: str, options: PickOptions, delivery: Delivery) -> PickPlan:
    """Pick up to the first conflict. Asked for the same again, it carries on where that stopped."""
    target = Target(project, onto, starting_point(project, onto, delivery))
    sources, stacks = choose(target, names, options)
    asked = tuple(source.sha for source in sources)
    if (queue := _load(project)) and (queue.branch, queue.asked) == (target.branch, asked):
        queue = structs.replace(queue, delivery=delivery, adapt=options.adapt)
        state.save(_file(project), queue)
        if queue.waiting and _is_at_work(project, queue):
            return _stopped(target, queue, queue.waiting, [])
        return with_relatives(target, _advance(project, queue), stacks)
    if queue and (queue.resolved or _is_at_work(project, queue)):
        raise ReleaseError(
            f"A pick onto {queue.branch} is waiting in {_worktree(project).folder}. "
            "Finish it with `pick --continue`, or drop it with `pick --abort`."
        )
    if options.with_deps or any(pick.status == "reverted" for pick in settled(target, sources, options).values()):
        plan = plan_sources(target, sources, options)
        needs = [need for pick in plan.picks for need in pick.prerequisites]
        refused = any(pick.status == "reverted" for pick in plan.picks) or any("reverted" in n.marks for n in needs)
        if refused and not options.allow_reverted:
            return with_relatives(target, plan, stacks)
        shas = dict.fromkeys(sha for pick in plan.picks for sha in (*(pick.needs or ()), pick.source))
        sources = [target.commit(sha) for sha in shas]
        sources = sources if options.keep_order else sorted(sources, key=target.rank)
    _discard(project)
    chosen = tuple(source.sha for source in sources)
    queue = _Queue(target.branch, project.trunk.name, delivery, asked, chosen, adapt=options.adapt)
    state.save(_file(project), queue)
    return with_relatives(target, _advance(project, queue), stacks)


def resume(project: Project) -> PickPlan:
    """Take what is staged in the worktree as the resolution, and go on."""
    queue, worktree = _required(project), _worktree(project)
    if queue.waiting and worktree.reopen():
        tree = _resolution(project, worktree, queue.waiting)
        _require_correctable(project, queue, queue.waiting.source, tree)
        commit = objects.write_commit(project.repo, tree, [queue.waiting.onto], b"Resolved by hand\n")
        kept = _KEPT + commit.sha
        refs.update(project.repo, [RefUpdate(kept, project.repo.find(kept), commit.sha)], "resolve")
        queue = structs.replace(queue, resolved=queue.resolved | {queue.waiting.source: commit.sha})
        state.save(_file(project), queue)
    return _advance(project, queue)


def skip(project: Project) -> PickPlan:
    queue = _required(project)
    sources = tuple(sha for sha in queue.sources if not queue.waiting or sha != queue.waiting.source)
    return _advance(project, structs.replace(queue, sources=sources))


def abort(project: Project) -> PickPlan:
    queue = _required(project)
    _discard(project)
    # The branch may have been deleted meanwhile.
    tip = project.release_tip(queue.branch) or replace(project, trunk_option=queue.trunk).trunk.tip
    return replace(blocked(Target(project, queue.branch, tip), []), blocked=False)


def _advance(project: Project, queue: _Queue) -> PickPlan:
    """Go on to the next conflict, or to the end. If that fails, the conflict in the worktree is still waiting."""
    target = _target(project, queue)
    project = target.project
    target.resolved = {source: target.commit(sha) for source, sha in queue.resolved.items()}
    sources = [target.commit(sha) for sha in queue.sources]
    skipped = settled(target, sources, _AS_QUEUED)
    tree = target.tip.tree
    for index, source in enumerate(sources):
        if source in skipped:
            continue
        attempt = None
        if queue.adapt and source.sha not in target.resolved and not target.replay(source, tree).clean:
            attempt = adapt(target, source, tree)
        merged = target.replay(source, tree)
        if not merged.clean:
            so_far = plan_sources(target, sources[:index], _AS_QUEUED)
            waiting = _Waiting(source.sha, so_far.tip, merged.conflicts)
            state.save(_file(project), structs.replace(queue, waiting=None))
            _worktree(project).lay(target.resolved.get(source.sha, source), so_far.tip)
            if attempt:
                _lay_settled(project, merged, attempt)
            state.save(_file(project), structs.replace(queue, waiting=waiting))
            return _stopped(target, queue, waiting, so_far.picks, attempt)
        tree = merged.tree
    [done] = deliver(project, [plan_sources(target, sources, _AS_QUEUED)], queue.delivery)
    by_hand = [pick for pick in done.picks if pick.source in queue.resolved and pick.is_new]
    resolutions.remember(project.repo, {pick.source: pick.commit for pick in by_hand if pick.commit})
    _discard(project)
    return done


def _target(project: Project, queue: _Queue) -> Target:
    project = replace(project, trunk_option=queue.trunk)
    return Target(project, queue.branch, starting_point(project, queue.branch, queue.delivery))


def _require_correctable(project: Project, queue: _Queue, source: str, tree: str) -> None:
    """A command that was stopped may have delivered an earlier resolution, and then this one would be left out."""
    earlier = queue.resolved.get(source)
    if earlier is None or objects.read_commit(project.repo, earlier).tree == tree:
        return
    target = _target(project, queue)
    if settled(target, [target.commit(source)], _AS_QUEUED):
        raise Refusal(
            f"{queue.branch} has {source[:9]} already, without your latest changes in {_worktree(project).folder}. "
            "Commit those to the branch yourself, and then run `pick --skip`."
        )


def _lay_settled(project: Project, merged: Merged, attempt: Attempt) -> None:
    """Leave only the conflicts that adapting could not settle."""
    changes = diffs.changes_between(project.repo, merged.tree, attempt.tree)
    changed = {path for change in changes for path in (change.old, change.new) if path}
    left = {declined.path for declined in attempt.declined}
    _worktree(project).settle(attempt.tree, sorted({*changed, *merged.conflicts} - left), add=True)
    _worktree(project).settle(attempt.tree, sorted(changed & left), add=False)


def _stopped(
    target: Target, queue: _Queue, waiting: _Waiting, earlier: Sequence[Pick], attempt: Attempt | None = None
) -> PickPlan:
    source, there = target.commit(waiting.source), Target(target.project, queue.branch, waiting.onto)
    search = Search(there)
    stopped = conflict(there, source, waiting.conflicts, [], search.complete([source]))
    stopped = replace(stopped, search_stopped=search.was_stopped)
    if attempt:
        stopped = replace(stopped, adaptations=attempt.adaptations, declined=attempt.declined)
    queued = queue.sources[queue.sources.index(source.sha) + 1 :]
    return replace(blocked(target, [*earlier, stopped]), queued=queued, worktree=str(_worktree(target.project).folder))


def _resolution(project: Project, worktree: ConflictTree, waiting: _Waiting) -> str:
    repo, where = project.repo, f"in {worktree.folder}"
    if paths := worktree.unmerged():
        raise Refusal(f"{_some(paths)} still in conflict {where}. Edit and `git add`, then continue.")
    if paths := worktree.unstaged():
        raise Refusal(f"{_some(paths)} changed but not added {where}. `git add` or discard that, then continue.")
    tree = worktree.staged_tree()
    if tree == objects.read_commit(repo, waiting.onto).tree:
        raise Refusal(
            f"Nothing of {waiting.source[:9]} is left {where}. Leave it out with `pick --skip`, "
            "or run the `pick --resolve` command again to get the conflict back."
        )

    def markers(revision: str, path: str) -> int:
        return count_markers(objects.read_file(repo, revision, path))

    if paths := [
        p for p in waiting.conflicts if markers(tree, p) > markers(waiting.onto, p) + markers(waiting.source, p)
    ]:
        raise Refusal(f"{_some(paths)} added with conflict markers {where}. Edit and `git add`, then continue.")
    return tree


def _some(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - 5} more" if len(paths) > 5 else ""
    return f"{', '.join(paths[:5])}{more} {'is' if len(paths) == 1 else 'are'}"


def _is_at_work(project: Project, queue: _Queue) -> bool:
    worktree = _worktree(project)
    return queue.waiting is not None and worktree.reopen() and worktree.differs_from(queue.waiting.onto)


def _discard(project: Project) -> None:
    """The queue goes last, so that a kill leaves it to be finished or dropped again."""
    if queue := _load(project):
        state.save(_file(project), structs.replace(queue, waiting=None))
    _worktree(project).remove()
    kept = refs.listing(project.repo, _KEPT)
    refs.update(project.repo, [RefUpdate(name, sha, None) for name, sha in kept.items()], "resolve")
    _file(project).unlink(missing_ok=True)


def _required(project: Project) -> _Queue:
    if (queue := _load(project)) is None:
        raise ReleaseError("No pick is waiting. Start one with `pick REF --onto BRANCH --resolve`.")
    return queue


def _load(project: Project) -> _Queue | None:
    return state.load(_file(project), _Queue)


def _file(project: Project) -> Path:
    return project.repo.state_dir / "pick.json"


def _worktree(project: Project) -> ConflictTree:
    return ConflictTree(project.repo, project.repo.state_dir / "resolve")
