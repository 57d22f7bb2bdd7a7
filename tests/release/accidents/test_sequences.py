"""Commands in any order, among a colleague's pushes, an editor's fetches, local edits, signals and failed writes.

No commit and no local edit is ever lost. A command that an accident stopped finishes when it is run again, or gives a
reason that is true. For a longer run, set `SEQUENCES` (for each of the two projects) and `SEED`, and pass `-s` to see
what was tried.
"""

import os
import random
import re
import signal
from collections import Counter
from functools import partial
from itertools import count

import hypothesis
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.repos import Outcome

from . import accidents
from .world import FIXES, World

STEPS = 3
PULL_HEAD = "gh/maintainer/1/head"
SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGKILL")
ACCIDENTS = (*SIGNALS, "push and fetch", "push and fetch", "push", "edit", "disk full")
WRITE_FILES = ("pick", "undo", "ship")
"""These run git's filters, which can fail too."""
MOMENTS = {"pick": 20, "bump": 16, "undo": 12, "ship": 46, "submit": 12, "land": 8}
"""Roughly how many each command has."""

edits = st.sampled_from(["other.txt", "local.cfg", "a.txt", "docs/new.txt", "old.txt"])
fixes = st.sampled_from(sorted(FIXES))


class Maintainer(RuleBasedStateMachine):
    def __init__(self, world, tally):
        super().__init__()
        world.reset()
        self.world, self.me, self.tally = world, world.me, tally
        self.branch = world.branch
        self.names = (f"change-{number}" for number in count())
        self.releases = ["1.0.10", "1.0.20", "1.0.30"] if world.series else ["1.0.1"]
        self.theirs, self.mine, self.edits = {}, [], {}
        self.steps = 0

    def teardown(self):
        self.tally[f"sequences of {self.steps} steps"] += 1

    @initialize(path=st.none() | edits, picked=st.booleans(), luck=st.integers(0, 2**32))
    def start(self, path, picked, luck):
        self.luck = luck
        if picked:
            self.me.release("pick", "2", "--onto", self.branch)
        if path:
            self._edit(path)

    @rule(branch=st.sampled_from([None, "main", PULL_HEAD]), fetch=st.booleans())
    def colleague_pushes(self, branch, fetch):
        self.steps += 1
        self._push(branch or self.branch, fetch=fetch)

    @rule(path=edits, commit=st.booleans())
    def work_by_hand(self, path, commit):
        self.steps += 1
        self._edit(path)
        if commit:
            self.me.write({(name := next(self.names)): name})
            self.me.git("add", name)
            self.me.git("commit", "-qm", name, "--", name)
            self.mine.append(name)

    @rule()  # Hypothesis favours the first rule that takes nothing, and a pick can go wrong in the most ways.
    def backport(self):
        dice = self._dice("backport")
        number, push = dice.choice(sorted(FIXES)), dice.choice([False, True])
        if self._finish("pick", self.me, ["pick", number, "--onto", self.branch, *["--push"] * push], self.branch):
            holder = self.world.remote if push else self.me
            assert holder.subjects(self.branch).count(f"[BugFix] Fix (#{number})") == 1

    @rule()
    def set_version(self):
        before = self.me.sha(self.branch)
        if self._finish("bump", self.me, ["bump", "patch", "--commit"], self.branch):
            assert len(self.me.subjects(f"{before}..{self.branch}")) == 1
        if not self.world.series and self.me.git("show", "HEAD:version.txt") > "1.0.1":
            self.releases.clear()

    @rule()
    def undo(self):
        self._finish("undo", self.me, ["undo"], self.branch)

    @precondition(lambda self: self.releases)
    @rule(number=fixes)
    def ship(self, number):
        version = self.releases.pop(0)
        if self._finish("ship", self.me, ["ship", version, "--pick", number, "--yes"], self.branch):
            assert self.world.remote.git("show", f"v{version}:version.txt") == version
            assert self.world.remote.subjects(self.branch).count(f"[Versioning] v{version}") == 1

    @rule()
    def submit(self):
        if self._finish("submit", self.world.work, ["stack", "submit"], PULL_HEAD):
            assert [pull.title for pull in self.world.hosted.pulls.values()] == ["Add first", "Add second"]

    @rule(branch=st.sampled_from(["main", PULL_HEAD]))
    def land(self, branch):
        if self._finish("land", self.world.work, ["stack", "land", "11"], branch):
            assert self.world.remote.subjects("main").count("Add first (#11)") == 1

    @invariant()
    def no_commit_is_lost(self):
        if self.theirs:
            pushed = self.world.remote.git("log", "--format=%s", "--branches").splitlines()
            assert set(self.theirs) <= set(pushed)
        if self.mine:
            assert set(self.mine) <= set(self.me.subjects(self.branch))

    @invariant()
    def no_edit_is_lost(self):
        assert {path: (self.me.path / path).read_text() for path in self.edits} == self.edits

    def _finish(self, kind, repo, words, branch):
        """Run a command through an accident, and then as its messages advise. Returns whether it is done."""
        self.steps += 1
        run = partial(repo.release, *words, code=None)
        dice = self._dice(words)
        accident = dice.choice([*ACCIDENTS, *["failed filter"] * 2 * (kind in WRITE_FILES)])
        moment = dice.randrange(MOMENTS[kind])
        hypothesis.note(f"# {words}: {accident} at moment {moment}")
        done = self._through(run, accident, moment, branch)
        self.no_edit_is_lost()
        if done.code:
            done = run()
        if done.code and "fetch and run the command again" in done.err:
            self.me.git("fetch", "-q")
            done = run()
        assert done.code == 0 or self._is_true(kind, done.out + done.err), f"{words}: {done.out}{done.err}"
        changed = self.me.git("status", "--porcelain=v2", "--untracked-files=all").splitlines()
        assert {line.split()[-1] for line in changed} <= self.edits.keys(), "The checkout is half written."
        if repo is self.world.work:
            assert repo.subjects("HEAD~2..") == ["Add first", "Add second"]
        self.tally[f"{kind}: {'refused' if done.code else 'done'}"] += 1
        return done.code == 0

    def _dice(self, purpose):
        """Hypothesis itself would favour the first accident and the first moment, where little can go wrong."""
        return random.Random(f"{self.luck} {self.steps} {purpose}")

    def _through(self, run, accident, moment, branch):
        if accident in SIGNALS:
            happened, status = accidents.signalled(run, getattr(signal, accident), moment)
            done = Outcome(status, "", "")
        elif accident == "failed filter":
            self.world.trap.touch()
            done = run()
            happened = not self.world.trap.exists()
            self.world.trap.unlink(missing_ok=True)
        else:
            happen = {
                "push and fetch": partial(self._push, branch, fetch=True),
                "push": partial(self._push, branch, fetch=False),
                "edit": partial(self._edit, "a.txt"),
                "disk full": accidents.disk_full,
            }
            moments = accidents.Moments(moment, happen[accident], only_before=accident == "disk full")
            with moments.watching():
                done = run()
            happened = moments.reached
        self.tally[f"accident: {accident if happened else 'none'}"] += 1
        return done

    def _is_true(self, kind, refusal):
        """Whether this sequence has given the command a reason to refuse as it did."""
        pushed_to = set(self.theirs.values())
        if "cannot follow" in refusal:
            return any(path in refusal for path in self.edits)
        if kind == "undo":
            return re.search("nothing to undo|has moved since|was pushed|is built on it", refusal)
        if kind in ("pick", "ship"):
            return self.branch in pushed_to and re.search("diverged|the other way round|has moved", refusal)
        if "has landed" in refusal:
            return "Add first (#11)" in self.world.remote.subjects("main")
        return PULL_HEAD in pushed_to and re.search("stack pull|lacks this version", refusal)

    def _push(self, branch, *, fetch):
        if self.world.colleague_pushes(branch, name := next(self.names)):
            self.theirs[name] = branch
        if fetch:
            self.me.git("fetch", "-q")

    def _edit(self, path):
        self.edits[path] = f"{next(self.names)}\n"
        self.me.write({path: self.edits[path]})


@pytest.mark.slow
@pytest.mark.parametrize("series", [False, True], ids=["no-settings", "series"])
def test_nothing_is_lost_and_every_command_can_be_finished(tmp_path, github, series):
    world, tally = World(tmp_path, github, series=series), Counter()
    machine = hypothesis.seed(int(os.environ.get("SEED", "1")))(lambda: Maintainer(world, tally))
    settings = hypothesis.settings(
        max_examples=int(os.environ.get("SEQUENCES", "12")),
        stateful_step_count=STEPS + 1,
        phases=[hypothesis.Phase.generate],
    )
    try:
        run_state_machine_as_test(machine, settings=settings)
    finally:
        print(*(f"{number:6} {what}" for what, number in sorted(tally.items())), sep="\n")
