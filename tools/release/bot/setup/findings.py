"""What `doctor` reports."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    topic: Literal["tokens", "permissions", "workflows", "branch filters", "rules"]
    status: Literal["ok", "note", "unknown", "missing"]
    """What is `unknown` could not be read, and what is `missing` keeps a part of the bot from working."""
    message: str


@dataclass(frozen=True)
class Diagnosis:
    healthy: bool
    findings: tuple[Finding, ...]
