"""What `ship` is asked to do: on the command line, and in the `[ship]` table of the settings."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec
from packaging.version import Version

from ...picking.plan import PickOptions
from ...settings import Table

STEPS = (
    *("cut", "pick", "bump", "gates", "notes", "build", "verify"),
    *("confirm", "tag", "push", "publish", "github", "next", "merge"),
)


def reaches(until: str | None, step: str) -> bool:
    """Whether a run that stops after `until` gets to `step`."""
    return until is None or (step in STEPS and STEPS.index(step) <= STEPS.index(until))


@dataclass(frozen=True)
class Request:
    version: Version
    picks: tuple[str, ...] = ()
    start: str | None = None
    pick_options: PickOptions = field(default_factory=PickOptions)
    wheels: tuple[Path, ...] = ()
    """Folders of wheels that were built elsewhere."""
    onto: str | None = None
    also: tuple[str, ...] = ()
    """The versions of other groups of packages, as `VERSION` or `NAME=VERSION`."""
    until: str | None = None


class Gate(Table, frozen=True):
    name: str
    run: str
    rehearsal: str | bool = True
    """A quicker command for rehearsals, or false to leave the gate out of them."""
    rerun: str | None = None
    """For a gate that writes `{junit}`: the command for some `{tests}` only, where `run` cannot take them."""
    needs_previous: bool = False
    """It compares with the previous release, so a first release skips it."""

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise ValueError("a gate's name is empty")
        if not self.run.strip() or not str(self.rehearsal).strip():
            raise ValueError(f"the gate {self.name} has an empty command, which could never fail")
        if "\0" in f"{self.run}{self.rehearsal}{self.rerun}":
            raise ValueError(f"the gate {self.name} has a NUL character in its command")


class ShipSettings(Table, frozen=True):
    gates: tuple[Gate, ...] = ()
    smoke_test: str | None = None
    """What a rehearsal runs once it has installed the release from its index."""
    prepare: tuple[str, ...] = ()
    """Commands whose changes go into the release commit."""
    next_version: str | None = None
    """The template for the version that a series' branch goes on with after a release."""
    next_trunk_version: str | None = None
    next_message: str = "Start the next release"
    forward_merge: Literal["push", "pull-request"] | None = None

    def __post_init__(self) -> None:
        if any(not command.strip() or "\0" in command for command in self.prepare):
            raise ValueError("a command in `prepare` is empty, or has a NUL character")
        if not self.next_message.strip() or "\0" in self.next_message:
            raise ValueError("`next-message` is empty, or has a NUL character")
        if len({gate.name for gate in self.gates}) < len(self.gates):
            raise ValueError("two gates have the same name")

    def rehearsed_gates(self) -> Iterator[Gate]:
        for gate in self.gates:
            if isinstance(gate.rehearsal, str):
                yield msgspec.structs.replace(gate, run=gate.rehearsal, rerun=None)
            elif gate.rehearsal:
                yield gate
