"""What a submit will do to each commit's pull request."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ...errors import Refusal
from .. import descriptions, freshness, slots, trailers
from ..local import Entry
from .reading import Facts, Request

Action = Literal["create", "update", "reword", "keep", "skip"]


@dataclass(frozen=True)
class SubmitStep:
    commit: str
    title: str
    action: Action
    """An empty commit is skipped. `keep` may still follow a commit below it that got a new hash."""
    pr: int | None = None
    url: str | None = None
    slot: str | None = None
    new_base: bool = False
    new_head: bool = False


@dataclass(frozen=True)
class Dropped:
    pr: int
    title: str
    close: bool


@dataclass(frozen=True)
class Submission:
    base: str
    tip: str
    commits: tuple[SubmitStep, ...]
    """Bottom first."""
    dropped: tuple[Dropped, ...]


def plan(facts: Facts, request: Request) -> Submission:
    stack = facts.stack
    for entry in stack.entries:
        if entry.pull and entry.slot and (what := facts.remote_changes.get(entry.slot.name)) and not request.force:
            raise Refusal(f"{freshness.explain(what, entry.pull.number)} --force overwrites that work.")
    if stack.origin and request.base is None:
        stack.origin.only(next(entry.pull.number for entry in reversed(stack.entries) if entry.pull))
    free = iter(facts.free_slots)
    steps = tuple(_step(facts, entry, free) for entry in stack.entries)
    dropped = tuple(Dropped(each.pr, each.title, request.close_dropped) for each in facts.neighbours if each.dropped)
    return Submission(stack.target.name, stack.head.sha, steps, dropped)


def _step(facts: Facts, entry: Entry, free: Iterator[str]) -> SubmitStep:
    commit, pull, slot = entry.commit, entry.pull, entry.slot
    title = descriptions.title(commit)
    if slot is None:
        if entry.is_empty:
            return SubmitStep(commit.sha, title, "skip")
        return SubmitStep(commit.sha, title, "create", slot=next(free), new_base=True, new_head=True)
    new_base = slot.base.tree != entry.parent.tree
    shows_all = slot.base.sha in slots.ancestry(facts.history, slot.head.sha)
    new_head = new_base or not shows_all or slot.head.tree != commit.tree or _is_retargeted(facts, slot)
    if pull is None:
        return SubmitStep(commit.sha, title, "create", slot=slot.name, new_base=new_base, new_head=new_head)
    action: Action = "keep"
    if new_head or slot.orig.tree != commit.tree:
        action = "update"
    elif trailers.wording(slot.orig, facts.forge) != trailers.wording(commit, facts.forge):
        action = "reword"
    return SubmitStep(
        commit.sha, title, action, pull.number, facts.forge.pull_url(pull.number), slot.name, new_base, new_head
    )


def _is_retargeted(facts: Facts, slot: slots.Slot) -> bool:
    """Whether land would take the pull request to another branch, or not know which, without a new note."""
    if noted := slots.noted_target(slot.head):
        return noted != facts.stack.target.name
    return facts.stack.origin is not None and facts.stack.origin.candidates != (facts.stack.target,)
