"""From what the maintainer typed (pull request numbers and URLs, commits, ranges) to commits."""

import re
from collections.abc import Callable, Iterable

from ..errors import Refusal, ReleaseError
from ..git import objects, refs, remotes
from ..git.objects import Commit
from ..github import pulls
from ..github.pulls import Pull
from ..history import messages
from ..history.span import Span
from .forge import Forge
from .target import Target

_NUMBER = re.compile(r"#([0-9]{1,9})|([0-9]{1,6})")
_URL = re.compile(
    r"https?://[^/\s]+/[^/\s]+/(?P<repository>[^/\s]+)/"
    r"(?:pull/(?P<number>[0-9]{1,9})|commit/(?P<sha>[0-9a-f]{7,64}))(?:[/?#]\S*)?"
)
_GHSTACK_HEAD = re.compile(r"(gh/[^/]+/\d+)/head")


def merged_commits(last: str, own_messages: Iterable[str], read: Callable[[str], Commit]) -> list[Commit]:
    """What GitHub's merge of a pull request made, which ends at `last`: one commit, unless it rebased several."""
    found = [read(last)]
    written = [message.strip() for message in own_messages]
    if written and written.pop() == found[0].message.strip():
        while found[0].parents and (parent := read(found[0].parents[0])).message.strip() in written:
            written.remove(parent.message.strip())
            found.insert(0, parent)
    return found


class Names:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._project = target.project
        self.forge = Forge(target.project)

    def commits(self, names: Iterable[str]) -> list[Commit]:
        """The commits that `names` name, in the order given, each once."""
        single = (part for name in names for part in self._parts(name.strip().rstrip(",")))
        return list(dict.fromkeys(commit for name in single for commit in self._named(name)))

    def _parts(self, name: str) -> list[str]:
        """`1,2` is two names, though a branch may have a comma in its own."""
        return [name] if "," not in name or self._target.repo.find(name) else re.split(r", *", name)

    def _named(self, name: str) -> list[Commit]:
        if number := _NUMBER.fullmatch(name):
            return self._pull_request(int(number[1] or number[2]))
        if url := _URL.fullmatch(name):
            # Only the name is compared: a fork's owner differs, and its history is still ours.
            if (forge := self._project.forge) and url["repository"].lower() != forge.name.lower():
                raise ReleaseError(f"{name} is in another repository than {forge.slug}.")
            return self._pull_request(int(url["number"])) if url["number"] else self._named(url["sha"])
        if "://" in name:
            raise ReleaseError(f"{name} is not the URL of a pull request or a commit.")
        if ".." in name:
            return self._range(name)
        return [self._target.commit(self._target.repo.resolve(name))]

    def _range(self, name: str) -> list[Commit]:
        start, _, end = name.partition("..")
        if end.startswith("."):
            raise ReleaseError(f"{name} has three dots. Write A..B for the commits after A, up to B.")
        older, newer = (self._target.repo.resolve(side or "HEAD") for side in (start, end))
        if commits := Span.between(self._target.repo, [older], newer).changes():
            return commits
        raise ReleaseError(f"The range {name} is empty. Write the older commit first.")

    def _pull_request(self, number: int) -> list[Commit]:
        target, trunk = self._target, self._project.trunk
        if found := target.trunk.landed(number):
            return found
        older = objects.log(target.repo, trunk.tip, mentioning=[str(number)])
        if found := Span(target.repo, older).landed(number) or target.own.landed(number):
            return found
        if pull := self.forge.pulls([number]).get(number):
            return self._merged(pull) if pull.merged else [self._open(pull)]
        if fetched := self._fetched_orig(number):
            return [fetched]
        asked = f" GitHub could not be asked: {self.forge.failure}" if self.forge.failure else ""
        raise ReleaseError(
            f"No commit on {trunk.name} landed pull request #{number}. "
            f"Fetch if it landed lately, or name its commit.{asked}"
        )

    def _merged(self, pull: Pull) -> list[Commit]:
        """A pull request that left no number in the history, as GitHub's "Rebase and merge" does."""
        repo, github = self._target.repo, self._project.github
        last = repo.find(pull.merge_commit_sha) if pull.merge_commit_sha else None
        # GitHub sees a landed stack merged into its own scaffolding, which is no commit to pick.
        if last is None or github is None or _GHSTACK_HEAD.fullmatch(pull.head.ref):
            raise ReleaseError(f"#{pull.number} has landed, but this clone lacks its commit. Fetch, and try again.")
        return merged_commits(last, pulls.commit_messages(github, pull.number), self._target.commit)

    def _open(self, pull: Pull) -> Commit:
        """The commit behind an open ghstack pull request, from its `orig` branch."""
        repo, remote = self._target.repo, self._project.remote
        if pull.state == "closed":
            raise ReleaseError(
                f"#{pull.number} is closed, and no commit on {self._project.trunk.name} landed it. "
                "Fetch if it landed lately, or name its commit."
            )
        if not (stem := _GHSTACK_HEAD.fullmatch(pull.head.ref)) or remote is None:
            raise ReleaseError(f"#{pull.number} has not landed. Land it first, or name its commits.")
        tracking = {side: f"refs/remotes/{remote}/{stem[1]}/{side}" for side in ("orig", "head")}
        remotes.fetch(repo, remote, *(f"+refs/heads/{stem[1]}/{side}:{name}" for side, name in tracking.items()))
        orig, head = (objects.read_commit(repo, name) for name in tracking.values())
        if orig.tree != head.tree:
            raise Refusal(f"#{pull.number} shows other code than {stem[1]}/orig holds. Pull and resubmit its stack.")
        return orig

    def _fetched_orig(self, number: int) -> Commit | None:
        repo = self._target.repo
        branches = refs.listing(repo, f"refs/remotes/{self._project.remote}/gh")
        origs = objects.read_commits(repo, [sha for name, sha in branches.items() if name.endswith("/orig")])
        return next((commit for commit in origs if messages.pull_request(commit) == number), None)
