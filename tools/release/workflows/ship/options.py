"""What `ship` is asked to do: on the command line, and in the `[ship]` table of the settings."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from packaging.version import Version

from ...picking.plan import PickOptions
from ...settings import Table


@dataclass(frozen=True)
class Request:
    version: Version
    picks: tuple[str, ...] = ()
    start: str | None = None
    pick_options: PickOptions = field(default_factory=PickOptions)
    wheels: tuple[Path, ...] = ()
    """Folders of wheels that were built elsewhere."""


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

    def __post_init__(self) -> None:
        if len({gate.name for gate in self.gates}) < len(self.gates):
            raise ValueError("two gates have the same name")

    def rehearsed_gates(self) -> Iterator[Gate]:
        for gate in self.gates:
            if isinstance(gate.rehearsal, str):
                yield msgspec.structs.replace(gate, run=gate.rehearsal, rerun=None)
            elif gate.rehearsal:
                yield gate
