"""The merges that have been asked for. They are kept on the remote, so that no job has to wait for them."""

import hashlib
from typing import Literal, Self

import msgspec
from msgspec.structs import replace

from ..project import Project
from ..shared_records import FORMAT, SharedRecord
from .queue import Queue

Stage = Literal["rebasing", "waiting", "queued", "merged", "handed over", "refused", "cancelled"]
"""A request is `handed over` to GitHub's own queue."""

REF = "refs/rlbot/merges"
FILE = "merges.json"
STUCK = "It is stuck, and the next event will try again:"
_OPEN_STAGES = ("rebasing", "waiting", "queued")
_KEPT_SECONDS = 86_400
_MOST_KEPT = 500


class Version(msgspec.Struct, frozen=True, omit_defaults=True):
    """A pull request as it was when its merge was asked for."""

    pr: int
    head: str
    ignored: tuple[str, ...] = ()
    """The jobs that had failed on it, for `merge -i`."""
    replaced: str | None = None
    """The head before `merge -r`, which GitHub may go on showing for a moment."""
    had_checks: bool = False
    """Whether that head had any."""


class Request(msgspec.Struct, frozen=True, omit_defaults=True):
    id: int
    """Of the comment that asked."""
    pr: int
    user: str
    branch: str
    versions: tuple[Version, ...]
    """Of this pull request and those below it in its stack, bottom first."""
    since: int
    """When it reached its stage."""
    stage: Stage = "waiting"
    notes: tuple[str, ...] = ()
    """Why it is at that stage, in plain text."""
    told: str = ""
    """The `digest` that its comment shows."""
    force: str | None = None
    rebase_onto: str | None = None
    by_author: bool = False
    """Whether the author's word is enough, without write access."""
    enqueued: bool = False
    """Whether the pull request through which its stack lands has been given to GitHub's queue."""

    @property
    def is_open(self) -> bool:
        return self.stage in _OPEN_STAGES

    @property
    def is_cancellation(self) -> bool:
        """Whether its comment is a `cancel`, which is kept for any earlier `merge` whose job starts late."""
        return self.stage == "cancelled" and not self.branch

    @property
    def is_stuck(self) -> bool:
        return any(note.startswith(STUCK) for note in self.notes)

    @property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode([self.stage, self.notes])).hexdigest()[:12]

    @property
    def ignored(self) -> set[str]:
        return {job for version in self.versions for job in version.ignored}

    def lands(self, pr: int) -> bool:
        return any(version.pr == pr for version in self.versions)

    def at(self, stage: Stage, *notes: str, now: int) -> Self:
        return replace(self, stage=stage, notes=notes, since=self.since if stage == self.stage else now)


class State(msgspec.Struct, frozen=True):
    format: int = FORMAT
    requests: tuple[Request, ...] = ()
    """In the order in which they reached their stages. Those that are over stay for a day."""
    queues: dict[str, Queue] = {}
    """By branch."""

    def find(self, key: int) -> Request | None:
        return next((request for request in self.requests if request.id == key), None)

    def queued(self, branch: str) -> list[Request]:
        return [request for request in self.requests if (request.stage, request.branch) == ("queued", branch)]

    def having(self, *changed: Request) -> Self:
        requests = {request.id: request for request in self.requests}
        for request in changed:
            if request.id in requests and requests[request.id].stage != request.stage:
                del requests[request.id]
            requests[request.id] = request
        return replace(self, requests=tuple(requests.values()))

    def with_queue(self, branch: str, queue: Queue) -> Self:
        queues = self.queues | {branch: queue}
        return replace(self, queues={name: each for name, each in queues.items() if each != Queue()})

    def pruned(self, now: int) -> Self:
        recent = [each.id for each in self.requests if not each.is_open and now - each.since < _KEPT_SECONDS]
        kept = set(recent[-_MOST_KEPT:])
        return replace(self, requests=tuple(each for each in self.requests if each.is_open or each.id in kept))


def record(project: Project) -> SharedRecord[State]:
    return SharedRecord(project, REF, FILE, State)
