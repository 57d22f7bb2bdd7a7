"""What `ship` shows: first as its plan, then filled in as each step ends."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from ...picking.outcomes import Pick
from ...publishing.distributions import Distribution
from .gates import GateResult

Status = Literal["planned", "done", "present", "skipped", "failed"]
Outcome = tuple[Status, str]


@dataclass
class ShipStep:
    name: str
    status: Status
    """`present` is the work of an earlier run. `skipped` is a step that this project has no use for."""
    detail: str


@dataclass
class Report:
    version: str
    branch: str
    tag: str
    commit: str
    previous_tag: str | None
    rehearsal: bool
    steps: list[ShipStep]
    picks: tuple[Pick, ...]
    gates: list[GateResult]
    tags: tuple[str, ...] = ()
    """`tag`, and those of the other groups of packages."""
    until: str | None = None
    shipped: bool = False
    notes: Path | None = None
    files: tuple[Distribution, ...] = ()
    release_url: str | None = None
    format: int = field(default=1, init=False)

    @property
    def failure(self) -> ShipStep | None:
        return next((step for step in self.steps if step.status == "failed"), None)


class Console(Protocol):
    """Whoever is watching."""

    def plan(self, report: Report) -> None: ...

    def running(self, step: ShipStep) -> AbstractContextManager[object]: ...

    def step(self, step: ShipStep) -> None: ...

    def progress(self, message: str) -> None: ...

    def confirm(self, actions: Sequence[str]) -> bool:
        """Whether to do these things, which cannot be taken back."""
