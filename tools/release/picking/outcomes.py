"""What `pick` reports. Text and JSON both print these."""

from dataclasses import dataclass, replace
from typing import Literal

from ..adapting.report import Adaptation, Declined
from ..git.objects import Commit
from ..git.repo import Repo
from ..history import messages
from ..history.kinds import classify
from .risks import risks

Status = Literal["picked", "adapted", "present", "empty", "conflict", "reverted"]
Tested = Literal["proved", "passed", "failed", "none"]


@dataclass(frozen=True)
class Related:
    """A commit that was not asked for."""

    source: str
    pr: int | None
    subject: str
    marks: tuple[str, ...]
    """Why a patch release might not want it: `breaking`, `deprecation`, `feature`, `reverted`, or a risk."""


@dataclass(frozen=True)
class StackReport:
    known_from: Literal["forge", "history"]
    left_out: tuple[Related, ...]
    """What is below the pick in its stack, and neither on the branch nor picked with it."""


@dataclass(frozen=True)
class Pick:
    source: str
    pr: int | None
    subject: str
    status: Status
    evidence: str
    commit: str | None = None
    """The copy on the branch."""
    conflicts: tuple[str, ...] = ()
    needs: tuple[str, ...] | None = None
    prerequisites: tuple[Related, ...] = ()
    """`needs`, described."""
    stack: StackReport | None = None
    follow_ups: tuple[Related, ...] = ()
    adaptations: tuple[Adaptation, ...] = ()
    """Where it did not apply as it was. On a conflict that waits for a person, the regions that are settled."""
    declined: tuple[Declined, ...] = ()
    """Why `--adapt` left it a conflict."""
    adaptable: bool = False
    """On a conflict, whether `--adapt` would settle it."""
    search_stopped: bool = False
    """On a conflict with no `needs`, whether the search for them ran out of time."""
    tested: Tested | None = None
    test_evidence: str | None = None
    test_log: str | None = None

    @property
    def is_new(self) -> bool:
        """Whether it adds a commit to the branch."""
        return self.status in ("picked", "adapted")


@dataclass(frozen=True)
class Attempt:
    """A try at adapting a commit. With nothing `declined`, `tree` is the whole pick. Otherwise conflicts are left."""

    tree: str
    adaptations: tuple[Adaptation, ...]
    declined: tuple[Declined, ...]


@dataclass(frozen=True)
class PickPlan:
    """If it is `blocked`, the branch stays as it is, and `picked` means only that nothing is wrong with that pick."""

    branch: str
    previous: str | None
    """Where the local branch was."""
    base: str
    """What the picks go on top of."""
    tip: str
    tree: str
    blocked: bool
    picks: tuple[Pick, ...]
    queued: tuple[str, ...] = ()
    """With `--resolve`, the commits that wait behind the conflict."""
    worktree: str | None = None
    """With `--resolve`, the folder where the conflict waits."""
    pushed: str | None = None
    """The remote branch that received the picks."""
    pull_request: str | None = None
    remote_tip: str | None = None
    """Where the remote's branch was, as far as the plan knew. A push goes through only if it is still there."""


def describe(source: Commit, status: Status, evidence: str, commit: str | None = None) -> Pick:
    return Pick(source.sha, messages.pull_request(source), messages.headline(source), status, evidence, commit)


def relate(commit: Commit) -> Related:
    marks = sorted(classify(commit).tags & {"breaking", "deprecation", "feature"})
    return Related(commit.sha, messages.pull_request(commit), messages.headline(commit), tuple(marks))


def prerequisite(repo: Repo, commit: Commit, is_reverted: bool) -> Related:
    """It may be picked unasked, so its files are read too."""
    related = relate(commit)
    marks = [*related.marks, *risks(repo, commit)]
    if is_reverted:
        marks.append("reverted")
    return replace(related, marks=tuple(marks))
