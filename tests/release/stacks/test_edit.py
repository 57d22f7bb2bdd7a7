from pathlib import Path

import pytest

from tools.release.git import checkouts, head

from .stories import Clone, shown


@pytest.fixture
def stack(me, hosted):
    me.grow("abc")


def amend(clone, files):
    clone.write(files)
    clone.git("add", *files)
    clone.git("commit", "-q", "--amend", "--no-edit")


def place(clone):
    return clone.git("branch", "--show-current"), clone.subjects("main..")


def test_those_above_follow_an_amended_and_an_inserted_commit(me, hosted, github, submitted):
    me.write({"README": "uncommitted\n"})
    before, calls = me.sha("work"), len(github.calls)
    me.stack("edit", 2, "--dry-run")
    assert me.sha("HEAD") == before
    me.stack("edit", 2)
    assert place(me) == ("", ["Add a", "Add b"])
    amend(me, {"b": "better\n"})
    me.grow("x")
    me.stack("edit", "--continue", "--dry-run")
    assert me.sha("work") == before

    result = me.stack("edit", "--continue", "--json").json

    assert [(step["pr"], step["action"]) for step in result["commits"]] == [(2, "edit"), (None, "edit"), (3, "rebase")]
    assert place(me) == ("work", ["Add a", "Add b", "Add x", "Add c"])
    assert (me.git("status", "--porcelain"), len(github.calls)) == ("M README", calls)
    me.stack("submit")
    assert [shown(hosted, number) for number in (1, 2, 3, 4)] == [["a"], ["b"], ["c"], ["x"]]
    assert hosted.bare.git("show", "gh/maintainer/3/head:b") == "better"


def test_a_detached_stack_can_be_edited_and_submitted_meanwhile(me, hosted, stack):
    me.git("checkout", "-q", "--detach")
    me.stack("edit", "HEAD~1")
    amend(me, {"b": "better\n"})
    me.stack("submit")

    me.stack("edit", "--continue")

    assert place(me) == ("", ["Add a", "Add b", "Add c"])
    assert [step["action"] for step in me.stack("submit", "--json").json["commits"]] == ["keep", "keep", "create"]


def test_an_edit_goes_on_after_an_absorb_into_a_commit_below(me, stack):
    me.stack("edit", "HEAD~1")
    me.write({"a": "better a\n", "b": "better b\n"})
    me.git("add", "a", "b")
    me.stack("absorb")

    me.stack("edit", "--continue")

    assert place(me) == ("work", ["Add a", "Add b", "Add c"])
    assert [me.git("show", name) for name in ("work~2:a", "work:a", "work:b")] == ["better a", "better a", "better b"]


def test_a_conflict_waits_apart(me, stack):
    before = me.commit("Change a", {"a": "changed\n"})
    me.stack("edit", "HEAD~3")
    amend(me, {"a": "better\n"})
    worktree = Clone(Path(me.stack("edit", "--continue", "--json", code=1).json["worktree"]))
    assert me.sha("work") == before
    assert "not added yet" in me.stack("edit", "--continue", code=1).err
    worktree.write({"a": "both\n"})
    worktree.git("add", "a")

    me.stack("edit", "--continue")

    assert (me.git("show", "work~3:a"), (me.path / "a").read_text()) == ("better", "both\n")
    assert not worktree.path.exists()


def test_abort_says_where_the_edit_is(me, stack):
    before = me.sha("work")
    me.stack("edit", "HEAD~1")
    amend(me, {"b": "better\n"})
    edit = me.sha("HEAD")
    assert "unfinished" in me.stack("edit", "HEAD~1", code=1).err
    assert "stack edit --continue" in me.stack("restack", code=1).err

    assert f"git switch -c NAME {edit:.9}" in me.stack("edit", "--abort").err

    assert (me.git("branch", "--show-current"), me.sha("HEAD")) == ("work", before)
    assert "No edit is under way" in me.stack("edit", "--continue", code=2).err


def test_a_commit_that_is_dropped_is_named(me, stack):
    me.stack("edit", "HEAD~1")
    me.git("reset", "-q", "--hard", "HEAD~")
    assert "(Add b) has left the stack" in me.stack("edit", "--continue").out
    assert place(me) == ("work", ["Add a", "Add c"])


def test_bad_input_starts_nothing(me, stack):
    assert "Give one of" in me.stack("edit", code=2).err
    for name in ("main", "7", "nothing"):
        assert "not in the stack" in me.stack("edit", name, code=2).err
    me.write({"c": "uncommitted\n"})
    assert "cannot follow" in me.stack("edit", "HEAD~1", code=2).err
    assert (place(me)[0], (me.path / "c").read_text()) == ("work", "uncommitted\n")
    me.stack("restack")


def test_nothing_is_lost_to_what_happens_during_an_edit(me, stack, tmp_path):
    me.stack("edit", "HEAD~1")
    me.write({"b": "better\n"})
    me.git("add", "b")
    assert "staged, but not committed" in me.stack("edit", "--continue", code=1).err
    amend(me, {"b": "better\n"})
    edit = me.sha("HEAD")
    me.git("checkout", "-q", "--detach", "main")
    assert "no longer built on" in me.stack("edit", "--continue", code=1).err
    me.git("switch", "-q", "work")
    assert "HEAD is on work" in me.stack("edit", "--continue", code=1).err
    me.git("checkout", "-q", edit)
    me.git("worktree", "add", "-q", tmp_path / "other", "work")
    other = Clone(tmp_path / "other")
    other.grow("d")
    assert "another worktree" in other.stack("edit", "--continue", code=1).err
    assert "now checked out in" in me.stack("edit", "--continue", code=2).err
    other.git("checkout", "-q", "--detach")
    me.write({"c": "untracked\n"})
    assert "cannot follow" in me.stack("edit", "--continue", code=2).err
    me.write({"c": None})

    me.stack("edit", "--continue")

    assert (place(me), (me.path / "b").read_text()) == (("work", [f"Add {name}" for name in "abcd"]), "better\n")


def test_a_branch_that_was_rewritten_meanwhile_is_not_overwritten(me, stack):
    me.stack("edit", "HEAD~1")
    me.git("branch", "-f", "work", "main")
    assert "work was rewritten" in me.stack("edit", "--continue", code=1).err


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize(("module", "step"), [(head, "detach"), (checkouts, "move_branch"), (head, "attach")])
def test_an_interrupted_finish_is_finished_by_the_next(me, stack, monkeypatch, module, step, after):
    real = getattr(module, step)

    def interrupted(*args):
        if after:
            real(*args)
        raise KeyboardInterrupt

    me.stack("edit", "HEAD~2")
    amend(me, {"a": "better\n"})
    with monkeypatch.context() as patch:
        patch.setattr(module, step, interrupted)
        assert "Interrupted" in me.stack("edit", "--continue", code=2).err

    me.stack("edit", "--continue")

    assert place(me) == ("work", ["Add a", "Add b", "Add c"])
    assert (me.git("show", "work~2:a"), me.git("status", "--porcelain")) == ("better", "")
