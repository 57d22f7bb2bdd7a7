"""Taking every open request as far as it can go, and then ending. The next event goes on from there.

Any number of jobs may do this at once. Each stores a step only if the state is still what it read, and otherwise reads
again. What a step does on GitHub before it is stored, such as a merge, is found by whoever reads next.
"""

import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from ...errors import ReleaseError
from ...merging.queue import Batch
from ...merging.state import STUCK, Request, State
from ...shared_records import is_contention, until_uncontended
from ..hub import Hub
from . import batches
from .queueing import QueueTurn
from .steps import Steps

_FEW = 10
"""While no more requests than this wait, each event looks at all of them."""
_MOST_TURNS = 300


@dataclass(frozen=True)
class Focus:
    """What an event is about. GitHub allows too few calls to look at a hundred requests after each."""

    prs: Collection[int] = ()
    commit: str | None = None
    everything: bool = False

    def covers(self, request: Request) -> bool:
        return request.pr in self.prs or any(
            each.pr in self.prs or each.head == self.commit for each in request.versions
        )


def advance(hub: Hub, focus: Focus) -> list[ReleaseError]:
    """Returns what went wrong. Trouble with one request does not hold up the others."""
    advancer = _Advancer(hub)
    state = hub.merges.read()
    waiting = [request for request in state.requests if request.stage in ("rebasing", "waiting")]
    looks_at_all = focus.everything or len(waiting) <= _FEW
    for request in state.requests:
        is_due = request in waiting and (looks_at_all or advancer.steps.is_overdue(request.since))
        if request.is_open and (is_due or focus.covers(request)):
            advancer.attempt(partial(advancer.step, request.id))
    state = hub.merges.read()
    for branch in {*state.queues, *(request.branch for request in state.requests if request.stage == "queued")}:
        advancer.attempt(partial(advancer.run_queue, branch))
    return advancer.errors


class _Advancer:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._record = hub.merges
        self.steps = Steps(hub, int(time.time()))
        self.errors: list[ReleaseError] = []

    def attempt(self, work: Callable[[], None]) -> None:
        def once() -> None:
            try:
                work()
            except ReleaseError:
                self._hub.forget()
                raise

        try:
            until_uncontended(once)
        except ReleaseError as error:
            self.errors.append(error)

    def step(self, key: int) -> None:
        request = self._record.read().find(key)
        if request is None or not request.is_open:
            return
        try:
            outcome = self.steps.advance(request)
        except ReleaseError as error:
            if not is_contention(error):
                self._store(request, request.at(request.stage, f"{STUCK} {error}", now=self.steps.now))
            raise
        self._store(request, outcome)

    def _store(self, request: Request, outcome: Request) -> None:
        """Unless another job has moved the request on."""
        if outcome.is_open:
            outcome = self.steps.expired(outcome) or outcome

        def with_outcome(state: State) -> State:
            if (stored := state.find(request.id)) is None:
                return state
            # A merge that has happened outranks a cancellation that came too late.
            is_news = outcome.stage == "merged" and stored.stage != "merged"
            if not is_news and replace(stored, told=request.told) != request:
                return state
            return state.having(replace(outcome, told=stored.told)).pruned(self.steps.now)

        if outcome != request:
            self._record.update(with_outcome, f"#{request.pr}: {outcome.stage}")

    def run_queue(self, branch: str) -> None:
        state = self._record.read()
        for _ in range(_MOST_TURNS):
            turn = QueueTurn(self.steps, state, branch).take()
            if turn.state == state:
                return
            state = turn.state
            self._record.write(state, f"Advance the queue of {branch}", turn.refs)
            if turn.start:
                self._start(branch, turn.start)
                return

    def _start(self, branch: str, batch: Batch) -> None:
        def as_not_started(state: State) -> State:
            queue = state.queues.get(branch)
            if queue is None or queue.batch != batch:
                return state
            return state.with_queue(branch, replace(queue, batch=replace(batch, dispatched_at=0)))

        try:
            batches.start(self._hub, branch, batch)
        except ReleaseError:
            with suppress(ReleaseError):
                self._record.update(as_not_started, f"Note that the batch for {branch} has not started")
            raise
