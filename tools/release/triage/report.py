"""The answer to "can I merge?". The table, the JSON and the comment all show this one value."""

from dataclasses import dataclass
from typing import Literal

from ..text import plural

Verdict = Literal["new", "flaky", "broken-trunk"]


@dataclass(frozen=True)
class Citation:
    commit: str
    job: str
    attempt: int
    outcome: Literal["passed", "failed"]
    url: str


@dataclass(frozen=True)
class Judged:
    job: str
    test: str | None
    verdict: Verdict
    evidence: str
    message: str
    runs: tuple[Citation, ...]
    """The head's failed run comes first."""
    first_bad: str | None = None
    """For a broken trunk: the oldest commit known to fail in this way, since the last one that passed."""
    fixed_in: str | None = None
    """For a broken trunk: the commit from which it passes again. A rebase helps if there is one."""
    quarantined: bool = False
    """Whether it is only the quarantine that excuses it."""


@dataclass(frozen=True)
class Report:
    mergeable: bool
    head: str
    base: str | None
    pr: int | None
    jobs: int
    """How many jobs the head has, skipped ones aside. With none, nothing was checked."""
    failures: tuple[Judged, ...] = ()
    pending: tuple[str, ...] = ()
    cancelled: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    merge_base: str | None = None
    comment_url: str | None = None
    vanished: tuple[str, ...] = ()
    """The base's tests that the head deletes or skips."""
    format: int = 1

    def having(self, verdict: Verdict) -> list[Judged]:
        return [failure for failure in self.failures if failure.verdict == verdict]

    @property
    def excused(self) -> tuple[Judged, ...]:
        return tuple(failure for failure in self.failures if failure.verdict != "new")

    @property
    def unchecked(self) -> bool:
        """Whether the head has no checks at all, and none is required. It is not mergeable, but nothing failed."""
        return not self.jobs and not self.missing

    @property
    def headline(self) -> str:
        if self.unchecked:
            return "❔ No Checks Found"
        unrelated = [plural(len(self.excused), "Unrelated Failure")] if self.excused else []
        if self.mergeable:
            return " ".join(["✅ You can merge normally!", *(f"({text})" for text in unrelated)])
        counts = {
            "New Failure": len(self.having("new")),
            "Cancelled Job": len(self.cancelled),
            "Missing Job": len(self.missing),
            "Pending Job": len(self.pending),
        }
        icon = "❌" if self.having("new") or self.cancelled or not self.pending else "⏳"
        return f"{icon} {', '.join([*(plural(count, noun) for noun, count in counts.items() if count), *unrelated])}"
