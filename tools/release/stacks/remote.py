"""Where stacks live: the repository on GitHub, its remote in this clone, and who is asking."""

import re
import string
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import msgspec

from .. import templates
from ..errors import Refusal, ReleaseError
from ..git import refs, remotes
from ..git.refs import RefUpdate
from ..git.remotes import PushRejected
from ..git.repo import GitError
from ..github import ghstackrc, pulls
from ..github.errors import GitHubError
from ..github.pulls import Pull
from ..project import Branch, Project
from . import slots, trailers
from .slots import Slot


class NoBranch(ReleaseError):
    """The remote lacks a branch that was asked for."""


class RemoteMoved(Refusal):
    """A branch moved on the remote between reading it and pushing to it."""


class StackRemote:
    """`branches`, `slots` and `pulls` hold what has been read so far."""

    def __init__(self, project: Project, tell: Callable[[str], None]) -> None:
        project.repo.require_full_history()
        rc = ghstackrc.load(project.repo.root)
        self.project = project = _with_remote(project, rc.values.get("remote_name") if rc else None)
        if project.remote is None or project.github is None:
            raise ReleaseError(
                "Stacks need a remote on GitHub, and this clone has none. "
                "Add one as `origin`, or name an Enterprise host in GH_HOST."
            )
        self.repo, self.name, self.github, self.tell = project.repo, project.remote, project.github, tell
        self.forge = self.github.forge
        self.rc = rc.values if rc and rc.host == self.forge.api_host else {}
        self.branches: dict[str, str] = {}
        self.slots: dict[str, Slot] = {}
        self.pulls: dict[int, Pull] = {}
        self._fetched: set[str] = set()

    @cached_property
    def user(self) -> str:
        """The USER in the branches of new pull requests."""
        advice = "Set `github_username` in .ghstackrc to a GitHub login."
        try:
            login = self.rc.get("github_username") or self.github.get("/user", pulls.User).login
        except GitHubError as error:
            if error.status != 403:
                raise
            raise ReleaseError(f"The token cannot ask whose it is, as an app's cannot. {advice}") from error
        return slots.require_login(login, advice)

    @property
    def trunk(self) -> Branch:
        return self.branch(self.project.trunk.name)

    @property
    def releases(self) -> list[Branch]:
        return [Branch(name, tip) for name, tip in self.branches.items() if self.is_release(name)]

    def is_release(self, branch: str) -> bool:
        general = self.project.settings.general
        if branch == self.project.trunk.name:
            return False
        if general.branch is not None and templates.pattern(general.branch).fullmatch(branch):
            return True
        return bool(general.branch_prefix) and branch.startswith(general.branch_prefix)

    @property
    def _release_prefixes(self) -> list[str]:
        """How the names of release branches start. One such as `8.4.x` starts with any digit."""
        general = self.project.settings.general
        prefixes = [general.branch_prefix] if general.branch_prefix else []
        if general.branch is not None:
            start = general.branch.partition("{")[0]
            prefixes += [start] if start else string.digits
        return prefixes

    def branch(self, name: str) -> Branch:
        """A branch as the remote has it now."""
        if name not in self._fetched:
            self.fetch(branches=[name])
        return Branch(name, self.branches[name])

    def named_base(self, given: str | None) -> str | None:
        """The branch that `--base` means."""
        name = given and given.removeprefix("refs/heads/").removeprefix(f"{self.name}/")
        if name is not None and (
            slots.BRANCH.fullmatch(name) or not refs.is_valid_name(self.repo, f"refs/heads/{name}")
        ):
            raise ReleaseError(f"{given!r} is not a branch that a stack can land on. Name one with --base.")
        return name

    def fetch(self, *, users: Iterable[str] = (), branches: Iterable[str] = (), again: bool = False) -> None:
        """Bring in these users' slots and these branches, with the trunk and the releases, unless they are in."""
        usual = [self.project.trunk.name, *(f"{prefix}*" for prefix in (slots.LANDING_PREFIX, *self._release_prefixes))]
        wanted = {*usual, *branches, *(f"gh/{user}/*" for user in users)}
        if not (patterns := wanted | self._fetched if again else wanted - self._fetched):
            return
        tracking = f"refs/remotes/{self.name}/"
        try:
            remotes.fetch(self.repo, self.name, *(f"+refs/heads/{p}:{tracking}{p}" for p in patterns), prune=True)
        except GitError as error:
            if missing := re.search(r"couldn't find remote ref refs/heads/(\S+)", error.detail):
                raise NoBranch(f"{self.name} has no branch {missing[1]}. Name another with --base.") from error
            raise
        self._fetched |= patterns
        prefixes = tuple(pattern[:-1] for pattern in self._fetched if pattern.endswith("*"))
        known = {name.removeprefix(tracking): sha for name, sha in refs.listing(self.repo, tracking).items()}
        found = {name: sha for name, sha in known.items() if name in self._fetched or name.startswith(prefixes)}
        # What was read earlier stays, whatever has been fetched since: decisions rest on it, and so must each push.
        self.branches = found if again else found | self.branches
        self.branches.pop("HEAD", None)
        self.slots = slots.read(self.repo, self.branches)

    def forget(self) -> None:
        """Let go of all that has been read, so that the next plan sees the remote as it is then."""
        self.branches, self.slots, self.pulls, self._fetched = {}, {}, {}, set()

    def read_pulls(self, numbers: Iterable[int]) -> None:
        """Read these pull requests, and fetch their slots."""
        unread = [number for number in dict.fromkeys(numbers) if number not in self.pulls]
        found = self.github.concurrently(lambda number: pulls.get(self.github, number), unread)
        self.pulls |= zip(unread, found, strict=True)
        self.fetch(users={slots.user_of(name) for pull in found if (name := slots.name_of(pull))})

    def slot_of(self, pull: Pull) -> Slot | None:
        """Its slot, unless that is gone or holds other work: ghstack gives a landed slot's number out again."""
        slot = self.slots.get(slots.name_of(pull) or "")
        return slot if slot and pull.number in trailers.numbers(slot.orig, self.forge) else None

    def push(self, updates: Sequence[RefUpdate]) -> None:
        """Move all of these refs or none. If none would move, nothing is sent."""
        if all(update.old == update.new for update in updates):
            return
        try:
            remotes.push(self.repo, self.name, updates)
        except PushRejected as error:
            if re.search("stale info|but expected|reference already exists", str(error)):
                raise RemoteMoved(f"{error}\nSomeone pushed in the meantime. Run the command again.") from error
            raise
        except GitError as error:
            raise ReleaseError(f"{error}\nRun the command again to finish.") from error


def _with_remote(project: Project, remote: str | None) -> Project:
    """ghstack's `remote_name` is usually meant for all clones, so it counts only in those that have that remote."""
    general = project.settings.general
    if general.remote or remote in (None, "origin") or remote not in remotes.names(project.repo):
        return project
    return replace(project, settings=replace(project.settings, general=msgspec.structs.replace(general, remote=remote)))
