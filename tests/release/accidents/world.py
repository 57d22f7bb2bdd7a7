"""A project with a remote, a colleague and an open pull request, which is made once and copied for each sequence."""

import shutil
from copy import deepcopy

from tests.support.repos import Repository

FIXES = {
    1: {"a.txt": "fixed\n", "z1.bin": "fixed\n"},
    2: {"docs/new.txt": "new\n", "old.txt": None, "z2.bin": "new\n"},
    3: {".gitignore": "", "local.cfg": "default\n", "z3.bin": "new\n"},
}
"""By pull request. git writes each `.bin` file last, through a filter. The release branch ignores `local.cfg`."""
SERIES = """branch = "{series}.x"
[version]
sites = [{ path = "version.txt", pattern = "{version}" }]
locks = []
[ship]
next-version = "{major}.{minor}.{patch+1}.dev0"
"""


class World:
    """`me` has the release branch checked out, and `work` is a worktree of it with a stack."""

    def __init__(self, folder, github, *, series):
        """Without `series` there are no settings, and so the branch is for the one release 1.0.1."""
        self.series = series
        self.branch = "1.0.x" if series else "release/1.0.1"
        self.trap = folder / "trap"
        """While this file exists, the filter of `.bin` files fails."""
        self.me = me = Repository.create(folder / "me", "--template=")
        start = {"version.txt": "1.0.0\n", "rlrelease.toml": SERIES if series else "", ".gitignore": "local.cfg\n"}
        start |= dict.fromkeys(("a.txt", "old.txt", "other.txt", "z1.bin"), "start\n")
        me.commit("Start", {**start, ".gitattributes": "*.bin filter=download\n"})
        me.git("tag", "v1.0.0")
        me.git("branch", self.branch)
        for number, files in FIXES.items():
            me.commit(f"[BugFix] Fix (#{number})", files)
        self.github, self.hosted = github, github.host(me, by_path=True)
        self.hosted.first_number = 11
        self.remote = Repository(self.hosted.bare.path)
        me.git("switch", "-q", self.branch)
        me.git("config", "filter.download.clean", "cat")
        me.git("config", "filter.download.smudge", f"rm '{self.trap}' 2>/dev/null && exit 1; cat")
        me.git("config", "filter.download.required", "true")

        me.git("worktree", "add", "-q", "-b", "work", folder / "work", "main")
        self.work = Repository(folder / "work")
        self.work.commit("Add first", {"first": "first\n"})
        self.work.release("stack", "submit")
        self.work.commit("Add second", {"second": "second\n"})
        self.colleague = self.remote.clone(folder / "colleague", "--bare", "--template=")

        self._places = [me.path, self.work.path, self.remote.path, self.colleague.path]
        self._pulls, self._templates = deepcopy(self.hosted.pulls), folder / "templates"
        for repository in (me, self.remote):
            repository.git("repack", "-adq")  # Fewer files to copy.
        for place in self._places:
            shutil.copytree(place, self._templates / place.name)

    def reset(self):
        for place in self._places:
            shutil.rmtree(place)
            shutil.copytree(self._templates / place.name, place)
        self.trap.unlink(missing_ok=True)
        self.hosted.restore(deepcopy(self._pulls))
        self.hosted.records.clear()
        self.github.calls.clear()

    def colleague_pushes(self, branch, name):
        """A commit that adds the file `name`, unless the branch is gone."""
        if not self.remote.git("for-each-ref", f"refs/heads/{branch}"):
            return False
        self.colleague.git("fetch", "-q", "origin", f"+refs/heads/{branch}:refs/theirs")
        commit = f"commit refs/mine\ncommitter Colleague <c@example.invalid> now\ndata {len(name)}\n{name}\n"
        change = f"from refs/theirs^0\nM 100644 inline {name}\ndata {len(name)}\n{name}\n"
        self.colleague.git("fast-import", "--quiet", "--force", "--date-format=now", input=(commit + change).encode())
        self.colleague.git("push", "-q", "origin", f"refs/mine:refs/heads/{branch}")
        return True
