"""Carrying out a land.

1. One push moves the branch, moves each `base` to its `head` so that GitHub sees a merge, and points each `orig` at
   what landed. If any of those refs has moved since the checks, none does.
2. One push deletes the slots.

Where the branch takes no direct push, `via_pull_request` moves it first, and the two pushes do the rest.
"""

from collections.abc import Mapping
from dataclasses import replace

from ...errors import Refusal
from ...git import objects
from ...git.batches import Batch
from ...git.objects import Commit
from ...git.refs import RefUpdate
from ...git.remotes import PushRejected
from ...github import comments, markdown, protection
from ...history.span import Span
from .. import slots, trailers
from ..remote import RemoteMoved, StackRemote
from . import via_pull_request
from .plan import Landing, is_spent
from .reading import Facts, landed_as


def apply(remote: StackRemote, facts: Facts, landing: Landing) -> Landing:
    """Returns the plan with what became of it. It has blockers if it waits for a landing pull request."""
    if (target := facts.target) is None:
        return landing
    made = _commits(remote, facts, target.tip)
    tip = list(made.values())[-1].sha if made else target.tip
    _record_override(remote, facts, landing)
    if not (made and landing.through_pull):
        try:
            remote.push(
                [*([RefUpdate(f"refs/heads/{target.name}", target.tip, tip)] if made else []), *_marks(facts, made)]
            )
            if made and facts.rules.partly_hidden:
                note = (
                    f"This token cannot read the protection of {target.name}, so any approvals in it were not checked."
                )
                landing = replace(landing, notes=(*landing.notes, note))
            return _clean_up(remote, facts, landing, made, tip)
        except PushRejected as error:
            if not protection.declined(str(error)):
                raise Refusal(f"{error}\nThe pull requests are as they were.") from error
    landing = via_pull_request.merge(remote, facts, landing, list(made.values()))
    if landing.blockers:
        return landing
    remote.fetch(again=True)
    tip = remote.branch(target.name).tip
    made = _as_merged(remote, made, Span(remote.repo, objects.log(remote.repo, tip, exclude=[target.tip])))
    remote.push(_marks(facts, made))
    return _clean_up(remote, facts, landing, made, tip)


def _record_override(remote: StackRemote, facts: Facts, landing: Landing) -> None:
    """Tell each pull request's readers what is being set aside, and why, before it is."""
    for number in dict.fromkeys(each.pr for each in landing.overridden if each.pr):
        listed = "".join(f"\n- {markdown.escape(each.reason)}" for each in landing.overridden if each.pr == number)
        reasons = " ".join(markdown.escape(reason) for reason in (facts.override, facts.force) if reason)
        text = f"`stack land` was told to override this:\n{listed}\n\nThe reason: {reasons}"
        comments.apply(remote.github, comments.plan(remote.github, number, "override", text))


def _commits(remote: StackRemote, facts: Facts, parent: str) -> dict[int, Commit]:
    """The commits to land, by pull request. Each has the message and author that its own `orig` has now."""
    batch, made = Batch(remote.repo), {}
    for candidate in facts.candidates:
        pull, slot = candidate.entry.pull, candidate.entry.slot
        if pull and slot and candidate.merged:
            message = trailers.with_suffix(
                trailers.stamped(slot.orig, remote.forge, pull.number, slot.head.tree), pull.number
            )
            made[pull.number] = batch.commit(candidate.merged.tree, [parent], message, like=slot.orig)
            parent = made[pull.number].sha
    batch.store()
    return made


def _as_merged(remote: StackRemote, made: Mapping[int, Commit], since: Span) -> dict[int, Commit]:
    """GitHub may have given the commits new hashes."""
    found = {}
    for number, commit in made.items():
        if (landed := landed_as(remote, since, number, trailers.source_ids(commit)[-1])) is None:
            raise Refusal(f"GitHub reports a merge, but the branch lacks #{number} so far. Run the command again.")
        found[number] = landed
    return found


def _marks(facts: Facts, made: Mapping[int, Commit]) -> list[RefUpdate]:
    landed = {slot: slot.orig for slot in facts.leftovers}
    for candidate in filter(is_spent, facts.candidates):
        if (pull := candidate.entry.pull) and (slot := candidate.entry.slot):
            landed[slot] = candidate.landed or made[pull.number]
    return [mark for slot, commit in landed.items() for mark in slot.moves(slot.head.sha, slot.head.sha, commit.sha)]


def _clean_up(remote: StackRemote, facts: Facts, landing: Landing, made: Mapping[int, Commit], tip: str) -> Landing:
    tips = {mark.name: mark.new for mark in _marks(facts, made)}
    numbers = {step.pr for step in landing.pulls}
    numbers |= {number for slot in facts.leftovers for number in trailers.numbers(slot.orig, remote.forge)}
    detours = {f"{slots.LANDING_PREFIX}{number}" for number in numbers} & remote.branches.keys()
    tips |= {f"refs/heads/{name}": remote.branches[name] for name in detours}
    steps = [
        replace(step, status="landed", commit=made[step.pr].sha) if step.pr in made else step for step in landing.pulls
    ]
    landing = replace(landing, tip=tip, pulls=tuple(steps))
    try:
        remote.push([RefUpdate(name, old, None) for name, old in tips.items()])
    except (PushRejected, RemoteMoved) as error:
        return replace(landing, notes=(*landing.notes, f"The branches were not deleted. {error}"))
    return landing
