"""A repository on the fake: real git data, and pull requests that follow its branches as GitHub's do."""

import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from ..repos import Repository
from .routing import invalid

_FORMAT = "--format=%(refname:lstrip=2) %(objectname)"
# A push by path never meets the server, so a hook records the branches after each one.
_HOOK = f"#!/bin/sh\n{{ git for-each-ref '{_FORMAT}' refs/heads; echo '~'; }} >> pushes.log\n"
_GUARD = """#!/bin/sh
while read old new ref; do
  if grep -qxF "$ref" protected; then
    echo "error: GH006: Protected branch update failed for $ref. Changes must be made through a pull request."
    exit 1
  fi
done
"""


@dataclass
class Pull:
    number: int
    author: str
    title: str
    body: str | None
    head: str
    base: str
    head_sha: str
    base_sha: str
    draft: bool = False
    state: str = "open"
    merge_commit: str | None = None
    labels: list = field(default_factory=list)
    reviewers: list = field(default_factory=list)
    teams: list = field(default_factory=list)

    @property
    def merged(self):
        return self.merge_commit is not None


@dataclass
class _Bare(Repository):
    """Counts its commands, any of which may have moved a branch without a push."""

    commands: int = 0

    def git(self, *args, **options):
        try:
            return super().git(*args, **options)
        finally:
            self.commands += 1


class Hosted:
    def __init__(self, github, slug):
        self.slug = slug
        self.url = f"{github.url}/{slug}"
        self.bare = _Bare.create(github.root / f"{slug}.git", "--bare", "--template=", "--initial-branch=main")
        self.records = defaultdict(dict)
        """Whatever a module of routes keeps, as `records["comments"][id]`."""
        self.first_number = 1
        """Of its pull requests."""
        self._lock = github.lock
        self._pulls = {}
        self._pushes_seen = 0
        self._followed = None
        self._minutes, self._push_times = 0, []
        self.bare.write({"hooks/post-receive": _HOOK, "pushes.log": ""})
        (self.bare.path / "hooks/post-receive").chmod(0o755)

    @property
    def pulls(self):
        """The pull requests by number, after every push so far."""
        with self._lock:
            logged = (self.bare.path / "pushes.log").stat().st_size
            if self._followed == (logged, self.bare.commands):
                return self._pulls
            pushes = self._pushes()
            if any(pull.state == "open" for pull in self._pulls.values()):
                for branches in [*pushes[self._pushes_seen :], self.branches()]:
                    self._follow(branches)
            self._pushes_seen, self._followed = len(pushes), (logged, self.bare.commands)
            return self._pulls

    @property
    def push_count(self):
        """How many pushes have moved a ref, by path or over HTTP."""
        return (self.bare.path / "pushes.log").read_text().count("~\n")

    def now(self):
        """The time of something that is happening: a minute after whatever happened last, a push included."""
        with self._lock:
            self._date_pushes()
            return self._tick()

    def pushed_at(self, branch):
        """When a push last moved the branch."""
        with self._lock:
            self._date_pushes()
            tips = [None, *(branches.get(branch) for branches in self._pushes())]
            moves = zip(self._push_times, tips, tips[1:], strict=False)
            return next((time for time, old, new in reversed(list(moves)) if old != new), None)

    def _date_pushes(self):
        self._push_times += [self._tick() for _ in range(len(self._push_times), self.push_count)]

    def _tick(self):
        self._minutes += 1
        return (datetime(2025, 1, 1, tzinfo=UTC) + timedelta(minutes=self._minutes)).strftime("%Y-%m-%dT%H:%M:%SZ")

    def branches(self):
        return _by_name(Repository(self.bare.path).git("for-each-ref", _FORMAT, "refs/heads"))

    def restore(self, pulls):
        """Go back to these pull requests, once the bare repository's files have been put back."""
        with self._lock:
            self._pulls, self._pushes_seen, self._followed = pulls, self.push_count, None

    def forbid_pushes(self, *branches):
        """From now, the server rejects any push to these branches as GitHub does, and to no others."""
        self.bare.write({"hooks/pre-receive": _GUARD, "protected": "".join(f"refs/heads/{b}\n" for b in branches)})
        (self.bare.path / "hooks/pre-receive").chmod(0o755)

    def contains(self, tip, commit):
        return subprocess.run(["git", "-C", self.bare.path, "merge-base", "--is-ancestor", commit, tip]).returncode == 0

    def open_pull(self, head, base="main", title="A change", body=None, author="maintainer", draft=False):
        with self._lock:
            pulls = self.pulls
            head_sha, base_sha = self.comparable(head, base)
            if any((pull.head, pull.base, pull.state) == (head, base, "open") for pull in pulls.values()):
                raise invalid(f"A pull request already exists for {self.slug.partition('/')[0]}:{head}.")
            number = max([*pulls, *self.records["issues"]], default=self.first_number - 1) + 1
            pulls[number] = Pull(number, author, title, body or None, head, base, head_sha, base_sha, draft)
            self._publish(pulls[number])
            return pulls[number]

    def comparable(self, head, base):
        """The tips of two branches, if an open pull request can join them."""
        branches = self.branches()
        for name in (head, base):
            if name not in branches:
                raise invalid(f"The branch {name} does not exist.")
        if self.contains(branches[base], branches[head]):
            raise invalid(f"No commits between {base} and {head}")
        return branches[head], branches[base]

    def _pushes(self):
        return [_by_name(text) for text in (self.bare.path / "pushes.log").read_text().split("~\n")[:-1]]

    def _publish(self, pull):
        self.bare.write({f"refs/pull/{pull.number}/head": f"{pull.head_sha}\n"})

    def _follow(self, branches):
        moved = []
        for pull in self._pulls.values():
            head, base = branches.get(pull.head), branches.get(pull.base)
            if pull.state != "open" or (head, base) == (pull.head_sha, pull.base_sha):
                continue
            if head is None or base is None:
                pull.state = "closed"
                continue
            pull.head_sha, pull.base_sha = head, base
            self._publish(pull)
            moved.append(pull)
        # One process rules out most of a stack: a head that no base holds is not merged.
        ends = "".join(f"{pull.head_sha}\n^{pull.base_sha}\n" for pull in moved)
        unmerged = self.bare.git("rev-list", "--stdin", input=ends.encode()).split() if moved else []
        for pull in moved:
            head, base = pull.head_sha, pull.base_sha
            if head == base or (head not in unmerged and self.contains(base, head)):
                pull.state, pull.merge_commit = "closed", base


def _by_name(rows):
    return dict(row.split(" ") for row in rows.splitlines())
