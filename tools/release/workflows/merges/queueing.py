"""One turn of a branch's merge queue: read its batch's result, land a batch that has passed, or make the next."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from ...git import remotes
from ...git.refs import RefUpdate
from ...merging import queue as queues
from ...merging.queue import Batch, Queue
from ...merging.state import Request, State
from ...project import Branch
from ...text import plural
from ..hub import NoSuchBranch
from . import batches, proposals
from .proposals import Proposal
from .steps import Settled, Steps
from .verdicts import listed

_DISPATCH_AGAIN_AFTER = 60
"""Seconds. A run takes a moment to be listed."""


@dataclass(frozen=True)
class Turn:
    state: State
    refs: tuple[RefUpdate, ...] = ()
    """To be moved together with the state."""
    start: Batch | None = None
    """To be started by the job that stores the state."""


class QueueTurn:
    def __init__(self, steps: Steps, state: State, branch: str) -> None:
        self._steps, self._hub, self._now = steps, steps.hub, steps.now
        self._state, self._name = state, branch
        self._queue = state.queues.get(branch, Queue())
        self._forget_those_who_left()

    def take(self) -> Turn:
        """Once the queue is empty, its branch goes."""
        turn = self._work() if self._state.queued(self._name) else Turn(self._state)
        if turn.state.queued(self._name):
            return turn
        flaky = turn.state.queues.get(self._name, Queue()).flaky
        state = turn.state.with_queue(self._name, Queue(flaky=flaky))
        return Turn(state, self._move(None) if state != self._state else ())

    def _work(self) -> Turn:
        batch = self._queue.batch
        try:
            branch = self._hub.recent(self._name)
        except NoSuchBranch:
            return self._refusing(self._state.queued(self._name), f"The branch {self._name} is gone.")
        if batch is None:
            return self._next_batch(branch)
        if batch.passed:
            return self._land(batch)
        if proposals.tree_of(self._hub, branch.tip) != batch.trees[0]:
            return self._turn(replace(self._queue, batch=None))
        return self._judge(branch, batch)

    def _forget_those_who_left(self) -> None:
        present = [request.id for request in self._state.queued(self._name)]
        landed = [request.id for request in self._state.requests if request.stage == "merged"]
        self._queue = queues.among(self._queue, present, landed)
        if batch := self._queue.batch:
            staying = (*present, *landed) if batch.passed else present
            if not set(batch.members) <= set(staying):
                self._queue = replace(self._queue, batch=None)

    def _turn(self, queue: Queue, *changed: Request) -> Turn:
        return Turn(self._state.having(*changed).with_queue(self._name, queue))

    def _refusing(self, requests: Sequence[Request], reason: str) -> Turn:
        refused = [request.at("refused", reason, now=self._now) for request in requests]
        return self._turn(replace(self._queue, batch=None), *refused)

    def _members(self, ids: Sequence[int]) -> list[Request]:
        by_id = {request.id: request for request in self._state.requests}
        return [by_id[key] for key in ids]

    def _move(self, tip: str | None) -> tuple[RefUpdate, ...]:
        ref = f"refs/heads/{batches.PREFIX}{self._name}"
        old = remotes.listing(self._hub.repo, self._hub.remote, ref).get(ref)
        return (RefUpdate(ref, old, tip),) if old != tip else ()

    def _next_batch(self, branch: Branch) -> Turn:
        waiting = self._state.queued(self._name)
        if stuck := batches.unstartable(self._hub, self._name):
            return self._refusing(waiting, f"The queue cannot start {listed(stuck)}. Run `rlrelease doctor`.")
        tree = proposals.tree_of(self._hub, branch.tip)
        size = self._steps.settings.batch_size
        if (chosen := queues.choose(self._queue, [each.id for each in waiting], size, tree, self._now)) is None:
            return self._turn(self._queue)
        members: list[Request] = []
        trees = [tree]
        for request in self._members(chosen):
            # What one request may ignore, those beside it may not.
            if members and (request.ignored or members[0].ignored):
                break
            try:
                proposal = self._steps.current(request)
            except Settled as settled:
                return self._turn(self._queue, settled.request)
            if proposal.obstacles:
                return self._turn(self._queue, request.at("refused", *proposal.obstacles, now=self._now))
            included = {version.pr for member in members for version in member.versions}
            merged = proposals.applied(self._hub, proposal, trees[-1], included)
            if merged is None and not members:
                return self._refusing([request], f"#{request.pr} conflicts with {self._name}. Rebase it.")
            if merged is None or request.pr in included:
                break
            members.append(request)
            trees.append(merged)
        commit = batches.commit(self._hub, branch, trees[-1], members, secrets.token_hex(8))
        batch = Batch(commit, tuple(member.id for member in members), tuple(trees), self._now, self._now)
        return Turn(self._turn(replace(self._queue, batch=batch)).state, self._move(commit), batch)

    def _judge(self, branch: Branch, batch: Batch) -> Turn:
        members, waiting = self._members(batch.members), self._state.queued(self._name)
        result = batches.Result(awaited=("its workflows to start",))
        if not batches.not_started(self._hub, self._name, batch):
            if self._hub.repo.find(batch.commit) is None:
                self._hub.find_branch(batches.PREFIX + self._name)
            result = batches.result(self._hub, branch, batch, members, (members or waiting)[-1].pr)
        elif self._now - batch.dispatched_at > _DISPATCH_AGAIN_AFTER and not self._steps.is_overdue(batch.started_at):
            again = replace(batch, dispatched_at=self._now)
            return Turn(self._turn(replace(self._queue, batch=again)).state, start=again)
        if result.awaited and self._steps.is_overdue(batch.started_at):
            waited = plural(self._steps.settings.timeout, "minute")
            reason = f"Its batch waited {waited} for {listed(result.awaited)}. Run `rlrelease doctor`, and ask again."
            return self._refusing(members or waiting, reason)
        if result.awaited:
            return self._turn(self._queue)
        queue, rejected = queues.after(self._queue, result.failures, result.excused, self._now)
        changed = []
        for request in waiting:
            if failures := rejected.get(request.id):
                reason = f"On top of {self._name} it fails every time, and without it these pass: {listed(failures)}."
                changed.append(request.at("refused", reason, now=self._now))
            elif queue.breakage and request.id in queue.held:
                reason = f"It waits for {self._name} to be mended, which fails {listed(queue.breakage.failures)}."
                changed.append(request.at("queued", reason, now=self._now))
            else:
                changed.append(request.at("queued", now=self._now))
        return self._turn(queue, *changed)

    def _land(self, batch: Batch) -> Turn:
        """Only the whole batch was tested. So all of it must still be allowed before any of it lands."""
        members = [request for request in self._members(batch.members) if request.is_open]
        if incident := self._steps.incident():
            return self._turn(self._queue, *(request.at("queued", incident, now=self._now) for request in members))
        try:
            allowed = [(request, self._steps.approved(request)[0]) for request in members]
        except Settled as settled:
            return self._turn(self._queue, settled.request)
        self._hub.branch(self._name)
        landed = []
        for request, proposal in allowed:
            outcome = self._land_member(batch, request, proposal)
            if outcome is None:
                break
            landed.append(outcome)
            if outcome.is_open:
                return self._waiting_to_land(batch, landed)
            if outcome.stage != "merged":
                break
        return self._turn(replace(self._queue, batch=None), *landed)

    def _land_member(self, batch: Batch, request: Request, proposal: Proposal) -> Request | None:
        """None if the branch has moved, so that the result would not be what was tested."""
        try:
            if proposal.stack:  # Its commits are made on the tip that its plan saw.
                proposal = self._steps.current(request)
        except Settled as settled:
            return settled.request
        assert proposal.branch
        if proposal.stack and proposal.obstacles:
            return request.at("refused", *proposal.obstacles, now=self._now)
        tip = proposal.branch.tip if proposal.stack else self._hub.recent(self._name).tip
        if proposals.tree_of(self._hub, tip) != batch.trees[batch.members.index(request.id)]:
            return None
        return self._steps.land(request, proposal, (f"It passed on top of {self._name}, in the merge queue.",))

    def _waiting_to_land(self, batch: Batch, landed: list[Request]) -> Turn:
        if not self._steps.is_overdue(batch.started_at):
            return self._turn(self._queue, *landed)
        stuck = landed.pop()
        refused = stuck.at("refused", "It could not land in time.", *stuck.notes, now=self._now)
        return self._turn(replace(self._queue, batch=None), *landed, refused)
