"""The three branches of one pull request, `gh/USER/N/{base,head,orig}`, here called its slot.

The pull request shows `head` against `base`. Those two only ever gain commits, so reviews keep their place. `orig`
is the author's own commit, on those below it.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ..errors import ReleaseError
from ..git import objects
from ..git.objects import Commit
from ..git.refs import RefUpdate
from ..git.repo import Repo
from ..github.pulls import Pull
from . import trailers

KINDS = ("base", "head", "orig")
BRANCH = re.compile(r"(?P<slot>gh/(?P<user>[^/]+)/(?P<number>\d{1,9}))/(?P<kind>base|head|orig|next)")
LANDING_PREFIX = "stack-land/"
"""With a pull request's number, the branch through which it lands where direct pushes are forbidden."""
TARGET_NOTE = "Stack-Base: "
_SOURCE_NOTE = "Stack-Source: "
_LOGIN = re.compile(r"\w[\w-]*", re.ASCII)


@dataclass(frozen=True)
class Slot:
    name: str
    """`gh/USER/N`."""
    base: Commit
    head: Commit
    orig: Commit

    def moves(self, base: str | None, head: str | None, orig: str | None) -> list[RefUpdate]:
        """All three branches, so that even one that stays is held to where it was read."""
        old_tips = (self.base.sha, self.head.sha, self.orig.sha)
        return updates(self.name, old_tips, (base, head, orig))


def updates(name: str, old_tips: tuple[str | None, ...], new_tips: tuple[str | None, ...]) -> list[RefUpdate]:
    return [
        RefUpdate(f"refs/heads/{name}/{kind}", *ends) for kind, *ends in zip(KINDS, old_tips, new_tips, strict=True)
    ]


def read(repo: Repo, branches: Mapping[str, str]) -> dict[str, Slot]:
    """The slots that have all three branches, by name."""
    names = {found["slot"] for branch in branches if (found := BRANCH.fullmatch(branch))}
    whole = sorted((name for name in names if all(f"{name}/{kind}" in branches for kind in KINDS)), key=_in_order)
    tips = iter(objects.read_commits(repo, [branches[f"{name}/{kind}"] for name in whole for kind in KINDS]))
    return {name: Slot(name, next(tips), next(tips), next(tips)) for name in whole}


def name_of(pull: Pull) -> str | None:
    """None for an ordinary pull request."""
    found = BRANCH.fullmatch(pull.head.ref)
    return found["slot"] if found and found["kind"] == "head" else None


def require_stacked(pull: Pull) -> str:
    """The name of the pull request's slot."""
    if (name := name_of(pull)) is None:
        raise ReleaseError(
            f"#{pull.number} is an ordinary pull request, from {pull.head.ref}, not part of a stack. "
            "Handle it on GitHub, or take its trailer off your commit with `stack unlink`."
        )
    if pull.base.ref != f"{name}/base":
        raise direct_mode(f"#{pull.number} merges into {pull.base.ref}, as in ghstack's direct mode")
    return name


def direct_mode(evidence: str) -> ReleaseError:
    return ReleaseError(f"{evidence}, which is not supported. Use ghstack itself for this stack.")


def require_login(login: str, advice: str) -> str:
    if not _LOGIN.fullmatch(login):
        raise ReleaseError(f"{login!r} cannot be part of a branch's name. {advice}")
    return login


def user_of(name: str) -> str:
    return name.split("/")[1]


def base_message(note: str) -> bytes:
    return _poisoned(f"{note} (base update)")


def head_message(note: str, *, initial: bool, target: str, source: str) -> bytes:
    """ghstack never reads this, so it can hold what its protocol has no place for."""
    return _poisoned(f"[{'INITIAL' if initial else 'UPDATE'}] {note}\n\n{TARGET_NOTE}{target}\n{_SOURCE_NOTE}{source}")


def noted_target(head: Commit) -> str | None:
    """The branch that this version of the pull request was submitted against."""
    return _noted(head, TARGET_NOTE)


def noted_source(head: Commit) -> str | None:
    """The local commit that this version of the pull request was made from."""
    return _noted(head, _SOURCE_NOTE)


def ancestry(history: Mapping[str, Commit], tip: str) -> Iterator[str]:
    """`tip` and its ancestors, as far as `history` goes and one step beyond. The nearest come first."""
    queue, seen = [tip], {tip}
    for sha in queue:
        yield sha
        fresh = [parent for parent in history[sha].parents if parent not in seen] if sha in history else []
        seen.update(fresh)
        queue += fresh


def _noted(head: Commit, key: str) -> str | None:
    found = re.findall(rf"^{key}(\S+)$", head.message, re.MULTILINE) if trailers.POISON in head.raw_message else []
    return found[-1] if found else None


def _poisoned(text: str) -> bytes:
    return text.encode(errors="replace") + b"\n\n" + trailers.POISON + b"\n"


def _in_order(name: str) -> tuple[str, int]:
    return user_of(name), int(name.rpartition("/")[2])
