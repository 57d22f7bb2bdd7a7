"""Whether a stack may land. What lands is each pull request's change as it is shown, and nothing else."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ...github.pulls import Pull
from ...text import plural
from .. import descriptions, freshness, slots
from ..slots import Slot
from . import approvals
from .reading import Candidate, Facts

_MOST_PATHS = 5


@dataclass(frozen=True)
class LandStep:
    pr: int
    title: str
    status: Literal["land", "landed", "present"]
    """To land; landed by this run; or on the branch before it."""
    head: str
    """The commit that the pull request shows, and that CI has tested."""
    commit: str | None = None
    """On the branch."""


@dataclass(frozen=True)
class Blocker:
    pr: int | None
    reason: str
    pending: bool = False
    """Whether it may pass by itself, as a running job does."""


@dataclass(frozen=True)
class Landing:
    pr: int
    branch: str | None
    tip: str | None
    pulls: tuple[LandStep, ...]
    """Bottom first."""
    blockers: tuple[Blocker, ...] = ()
    notes: tuple[str, ...] = ()
    through_pull: bool = False
    landing_pr: int | None = None
    overridden: tuple[Blocker, ...] = ()
    """What would have blocked it, but for `--override` or `--force`."""

    @property
    def to_land(self) -> list[LandStep]:
        return [step for step in self.pulls if step.status == "land"]

    @property
    def is_pending(self) -> bool:
        """Whether it is blocked, and only by what may pass by itself."""
        return bool(self.blockers) and all(blocker.pending for blocker in self.blockers)


def plan(facts: Facts) -> Landing:
    named, target = facts.pull, facts.target
    if target is None or not facts.candidates:
        step = LandStep(named.number, named.title, "present", named.head.sha)
        branch, tip = (target.name, target.tip) if target else (None, None)
        return Landing(named.number, branch, tip, (step,))
    steps, blockers, notes = [], [], list[str]()
    tree = facts.tree
    for candidate in facts.candidates:
        commit, pull, landed = candidate.entry.commit, candidate.entry.pull, candidate.landed
        if pull:
            steps.append(
                LandStep(
                    pull.number,
                    _title(candidate, pull),
                    "present" if landed else "land",
                    pull.head.sha,
                    landed.sha if landed else None,
                )
            )
            blockers += [Blocker(pull.number, reason) for reason in _objections(facts, candidate, pull, tree)]
            notes += _notes(candidate, pull)
        elif candidate.entry.is_empty:
            notes.append(f"{commit.sha:.9} is empty and has no pull request, so it is left out.")
        else:
            blockers.append(
                Blocker(None, f"{commit.sha:.9} is in the stack, but in no pull request. Submit the stack.")
            )
        tree = candidate.merged.tree if candidate.merged else tree
    if facts.rules.requires_code_owners:
        notes.append(f"{target.name} requires a code owner's approval. That was not checked, and an admin can skip it.")
    landing = Landing(
        named.number, target.name, target.tip, tuple(steps), tuple(blockers), tuple(notes), facts.through_pull
    )
    if facts.through_pull and facts.override is None:
        # The landing pull request can have the approvals instead.
        return landing
    return unless_overridden(landing, facts, unapproved(facts))


def unless_overridden(landing: Landing, facts: Facts, obstacles: Sequence[Blocker]) -> Landing:
    """The plan with these obstacles, which block it unless the user has given a reason to go ahead."""
    if facts.override is not None:
        return replace(landing, overridden=(*landing.overridden, *obstacles))
    advised = [replace(each, reason=f"{each.reason} To land anyway, pass --override REASON.") for each in obstacles]
    return replace(landing, blockers=(*landing.blockers, *advised))


def unapproved(facts: Facts) -> list[Blocker]:
    """The pull requests to land that lack the approvals of the branch's rules."""
    assert facts.target
    found = []
    for candidate in facts.candidates:
        pull = candidate.entry.pull
        if pull is None or pull.state == "closed" or candidate.landed:
            continue
        if shortfall := approvals.shortfall(facts.rules, candidate.reviews, pull.number, facts.target.name):
            found.append(Blocker(pull.number, shortfall))
    return found


def is_spent(candidate: Candidate) -> bool:
    """Whether its slot holds nothing but the version that lands, and so can go."""
    slot = candidate.entry.slot
    return slot is not None and slot.head.tree == slot.orig.tree == candidate.entry.commit.tree


def _title(candidate: Candidate, pull: Pull) -> str:
    """A commit lands under its own subject, whatever its pull request is called."""
    return descriptions.title(candidate.entry.slot.orig) if candidate.entry.slot else pull.title


def _objections(facts: Facts, candidate: Candidate, pull: Pull, onto: str) -> Iterator[str]:
    assert facts.target
    name, branch, slot = f"#{pull.number}", facts.target.name, candidate.entry.slot
    rebase = "Run `stack restack`, and submit."
    if candidate.landed:
        if candidate.reverted:
            yield f"{name} landed as {candidate.landed.sha:.9}, and was reverted. {rebase}"
    elif pull.merged:
        yield f"{name} is marked as merged, but {branch} lacks this version of it. {rebase}"
    elif pull.state == "closed":
        yield f"{name} is closed. Reopen it, or drop its commit and submit."
    elif slot is None:
        yield f"{name} has no orig branch of its own. Run `stack unlink` on its commit, and submit."
    else:
        if mismatch := _mismatch(candidate, pull, slot, branch):
            yield mismatch
        elif candidate.merged and not candidate.merged.clean:
            paths = candidate.merged.conflicts
            more = f" and {len(paths) - _MOST_PATHS} more" if len(paths) > _MOST_PATHS else ""
            yield f"{name} conflicts with {branch} in {', '.join(paths[:_MOST_PATHS])}{more}. {rebase}"
        elif candidate.merged and candidate.merged.tree == onto:
            yield f"{name} would change nothing on {branch}. Drop its commit, and submit."
        if pull.draft:
            yield f"{name} is a draft. Run `stack ready {pull.number}`."
        if opposed := candidate.reviews.changes_requested:
            yield f"{name} has changes requested by {', '.join(opposed)}."
        if (count := len(candidate.reviews.approved)) < facts.approvals:
            yield f"{name} has {plural(count, 'approval')}, and needs {facts.approvals}."


def _mismatch(candidate: Candidate, pull: Pull, slot: Slot, branch: str) -> str | None:
    """How what the pull request shows differs from what would land."""
    name, entry = f"#{pull.number}", candidate.entry
    if slot.head.tree != slot.orig.tree:
        return f"{name} shows other code than its commit holds. Run `stack pull`, then `stack submit`."
    if slot.head.tree != entry.commit.tree:
        return f"{name} has changed since those above it were submitted. Run `stack pull`, then `stack submit`."
    if slot.base.tree != entry.parent.tree or not candidate.shows_all:
        return f"{name} shows its change against another base than its commit's parent. Run `stack submit`."
    if pull.head.sha != slot.head.sha:
        return f"{name} was pushed to a moment ago. Run the command again."
    if candidate.remote_change:
        return freshness.explain(candidate.remote_change, pull.number)
    if (noted := slots.noted_target(slot.head)) not in (None, branch):
        return f"{name} was submitted against {noted}, not {branch}. Submit the whole stack against one branch."
    return None


def _notes(candidate: Candidate, pull: Pull) -> Iterator[str]:
    if candidate.landed and candidate.entry.slot and not is_spent(candidate):
        yield f"#{pull.number} has changed since it landed, so it is left as it is."
    if not candidate.landed and _title(candidate, pull) != pull.title:
        yield f"#{pull.number} has another title on GitHub, and its commit's subject is the one that lands."
    if outdated := candidate.reviews.outdated:
        yield f"#{pull.number} was updated after {', '.join(outdated)} approved it."
    if candidate.amended_here and not candidate.remote_change:
        yield f"Your commit for #{pull.number} has changes that were never submitted. They are not part of this."
