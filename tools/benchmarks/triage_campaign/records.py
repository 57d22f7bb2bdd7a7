"""What a campaign keeps of one suite, so that any version of triage can be scored on the same runs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Job:
    commit: str
    attempt: int
    files: list[str]


@dataclass(frozen=True)
class Change:
    kind: str
    about: str
    job: Job
    breaks: bool
    hidden: bool
    """Whether it breaks only tests that already fail on the trunk."""


@dataclass(frozen=True)
class Trunk:
    branch: str
    about: str
    jobs: list[Job]
    changes: list[Change]


@dataclass(frozen=True)
class Recording:
    earlier: list[Job]
    trunks: list[Trunk]
