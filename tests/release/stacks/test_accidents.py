"""A command that rewrites the stack is killed at each step that writes, and running it again finishes the job."""

import itertools
import shutil
import signal
from pathlib import Path

import pytest

from tests.release.accidents import accidents

from .stories import Clone

pytestmark = pytest.mark.slow


@pytest.fixture
def sweep(me, tmp_path):
    """Yields after each kill and second run, from the same start each time. An uncommitted edit must outlast them."""

    def run(*words):
        me.write({"README": "uncommitted\n"})
        shutil.copytree(me.path, tmp_path / "saved")
        for moment in itertools.count():
            killed, _ = accidents.signalled(lambda: me.stack(*words, code=None), signal.SIGKILL, moment)
            if not killed:
                assert moment
                return
            me.stack(*words, code=None)
            assert me.git("status", "--porcelain") == "M README", f"after a kill at moment {moment}"
            yield
            shutil.rmtree(me.path)
            shutil.copytree(tmp_path / "saved", me.path)

    return run


def assert_finished(clone, subjects, content):
    assert (clone.git("branch", "--show-current"), clone.subjects("origin/main..")) == ("work", subjects)
    assert clone.git("show", f"{clone.commits()[0]}:a") == content
    assert not (clone.path / ".git/rlrelease/stack-pull.json").exists()


def test_restack_with_a_resolved_conflict(me, hosted, colleague, sweep):
    me.grow("a")
    colleague.push_to("main", "Add it first", {"a": "theirs\n", "z": "z\n"})
    worktree = Clone(Path(me.stack("restack", "--json", code=1).json["worktree"]))
    worktree.write({"a": "both\n"})
    worktree.git("add", "a")
    for _ in sweep("restack", "--continue"):
        assert_finished(me, ["Add a"], "both")


def test_starting_an_edit(me, hosted, sweep):
    me.grow("ab")
    bottom = me.sha("HEAD~")
    for _ in sweep("edit", bottom):
        assert me.sha("HEAD") == bottom
        me.stack("edit", "--abort")
        assert_finished(me, ["Add a", "Add b"], "a")


def test_finishing_an_edit(me, hosted, sweep):
    me.grow("ab")
    me.stack("edit", "HEAD~")
    me.amend(0, {"a": "better\n"})
    for _ in sweep("edit", "--continue"):
        assert_finished(me, ["Add a", "Add b"], "better")


def test_absorb(me, hosted, sweep):
    me.grow("ab")
    me.write({"a": "better\n"})
    me.git("add", "a")
    for _ in sweep("absorb"):
        assert_finished(me, ["Add a", "Add b"], "better")
