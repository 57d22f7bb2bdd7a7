"""Two people on one stack."""

from pathlib import Path

from tools.release.stacks.submitting import apply

from .stories import files, shown


def update(colleague, depth, files=None, subject=None):
    colleague.stack("checkout", 3)
    colleague.amend(depth, files, subject)
    colleague.stack("submit")


def test_a_suggestion_stops_submit_and_land_until_it_is_pulled(me, hosted, submitted, colleague):
    colleague.suggest(1, {"a": "suggested\n"})
    me.amend(1, {"b": "mine\n"})
    assert "#1 has new code from elsewhere" in me.stack("submit", code=1).err
    assert "stack pull" in me.stack("land", 3, code=1).out
    assert [row["needs"] for row in me.stack("log", "--json").json["commits"]] == ["pull", "submit", "submit"]

    me.write({"README": "uncommitted\n"})
    assert [step["action"] for step in me.stack("pull", "--json").json["commits"]] == ["merge", "rebase", "rebase"]
    assert "nothing to pull" in me.stack("pull").out
    me.stack("submit")
    me.stack("land", 3)

    assert [hosted.bare.git("show", f"main:{name}") for name in "ab"] == ["suggested", "mine"]
    assert (me.path / "README").read_text() == "uncommitted\n"


def test_a_reword_stops_submit_and_land_until_it_is_pulled(me, hosted, submitted, colleague):
    update(colleague, 1, subject="Add the file b")
    me.stack("checkout", 3)
    me.git("switch", "-q", "work")
    assert "#2 has a new message" in me.stack("submit", code=1).err
    assert "#2 has a new message" in me.stack("land", 3, code=1).out

    me.stack("pull")
    assert me.sha("HEAD") == colleague.sha("HEAD")
    me.stack("land", 3)
    assert hosted.bare.subjects("main")[2] == "Add the file b (#2)"


def test_where_both_reword_the_local_message_stays(me, submitted, colleague):
    update(colleague, 0, subject="Theirs")
    me.amend(0, subject="Mine")
    assert "reworded on both sides" in me.stack("pull").out
    assert me.stack("submit", "--json").json["commits"][2]["title"] == "Mine"


def test_pull_merges_their_rebase_edit_and_insertion_with_local_edits(me, hosted, submitted, colleague):
    colleague.push_to("main", "Move on", {"z": "z"})
    colleague.stack("checkout", 3)
    top = colleague.sha("HEAD")
    colleague.git("checkout", "-q", "HEAD~")
    colleague.grow("x")
    colleague.git("cherry-pick", top)
    colleague.git("rebase", "-q", "origin/main")
    colleague.amend(3, {"README": "ONE\ntwo\nthree\nfour\nfive\n"})
    colleague.stack("submit")
    me.amend(2, {"README": "one\ntwo\nthree\nfour\nFIVE\n"})
    me.grow("d")

    me.stack("pull")
    me.stack("submit")

    assert me.subjects("main..") == ["Move on", "Add a", "Add b", "Add x", "Add c", "Add d"]
    assert (me.path / "README").read_text() == "ONE\ntwo\nthree\nfour\nFIVE\n"
    assert [shown(hosted, number) for number in hosted.pulls] == [["README", "a"], ["b"], ["c"], ["x"], ["d"]]


def test_pull_follows_their_reorder(me, submitted, colleague):
    colleague.stack("checkout", 3)
    a, b, c = colleague.git("rev-list", "--reverse", "main..").split()
    colleague.git("checkout", "-q", "main")
    colleague.git("switch", "-qc", "theirs")
    colleague.git("cherry-pick", c, b, a)
    colleague.stack("submit")
    me.stack("pull")
    assert me.sha("HEAD") == colleague.sha("HEAD")


def test_a_conflict_waits_apart_from_the_checkout(me, hosted, submitted, colleague):
    update(colleague, 2, {"a": "theirs\n"})
    me.amend(2, {"a": "mine\n"})
    before = me.sha("HEAD")
    me.stack("pull", code=1)
    me.stack("pull", "--abort")
    assert "No conflict is waiting" in me.stack("pull", "--continue", code=2).err

    result = me.stack("pull", "--json", code=1).json
    folder = Path(result["worktree"])
    assert (result["conflict"]["paths"], me.sha("HEAD")) == (["a"], before)
    assert "A conflict waits" in me.stack("pull", code=1).err
    assert "not added" in me.stack("pull", "--continue", code=1).err
    me.git("-C", folder, "add", "a")
    assert "conflict markers" in me.stack("pull", "--continue", code=1).err
    (folder / "a").write_text("both\n")
    me.git("-C", folder, "add", "a")
    me.stack("pull", "--continue")

    me.stack("submit")
    assert (hosted.bare.git("show", "gh/maintainer/3/head:a"), shown(hosted, 3), folder.exists()) == (
        "both",
        ["c"],
        False,
    )


def test_pull_and_checkout_never_overwrite_uncommitted_work(me, submitted, colleague):
    update(colleague, 0, {"c": "theirs\n"})
    me.write({"c": "uncommitted\n"})
    before = me.sha("HEAD")
    me.stack("pull", code=2)
    me.stack("checkout", 3, code=2)
    assert (me.sha("HEAD"), (me.path / "c").read_text()) == (before, "uncommitted\n")


def test_when_two_update_at_once_the_later_moves_no_ref(me, hosted, submitted, colleague, monkeypatch):
    theirs = {}

    def after_their_push(*args, submitting=apply.apply):
        colleague.suggest(3, {"c": "theirs\n"})
        theirs.update(hosted.branches())
        return submitting(*args)

    me.amend(2, {"a": "mine\n"})
    before = me.sha("HEAD")
    monkeypatch.setattr(apply, "apply", after_their_push)
    assert "Someone pushed in the meantime" in me.stack("submit", code=1).err
    assert (hosted.branches(), me.sha("HEAD")) == (theirs, before)


def test_when_the_server_rejects_one_ref_none_moves(me, hosted, submitted):
    hosted.bare.write({"hooks/update": '#!/bin/sh\n[ "$1" != refs/heads/gh/maintainer/2/head ]\n'})
    (hosted.bare.path / "hooks/update").chmod(0o755)
    before = hosted.branches()
    me.amend(2, {"a": "mine\n"})
    assert "no ref moved" in me.stack("submit", code=2).err
    assert hosted.branches() == before


def test_force_overwrites_their_work(me, hosted, submitted, colleague):
    colleague.push_to("gh/maintainer/3/orig", me.message("HEAD"), {"x": "x"})
    assert "never showed" in me.stack("submit", code=1).err
    colleague.suggest(2, {"y": "y"})
    me.stack("submit", "--force")
    me.stack("land", 3)
    assert files(hosted) == ["README", "a", "b", "c"]


def test_lines_that_they_moved_up_the_stack_are_not_lost(me, hosted, colleague):
    me.commit("Add a", {"a": "a\n", "moved": "x"})
    me.grow("b")
    me.stack("submit")
    colleague.stack("checkout", 2)
    colleague.amend(1, {"moved": None})
    colleague.amend(0, {"moved": "x"})
    colleague.stack("submit")
    me.stack("pull")
    assert me.sha("HEAD") == colleague.sha("HEAD")


def test_a_conflict_loses_nothing_when_the_clone_is_renamed(me, submitted, colleague, tmp_path):
    update(colleague, 2, {"a": "theirs\n"})
    me.amend(2, {"a": "mine\n"})
    me.stack("pull", code=1)
    folder = ".git/rlrelease/stack-pull"
    me.write({".git/info/exclude": "*.local\n", f"{folder}/a": "both\n", f"{folder}/notes.local": "mine\n"})
    me.git("-C", folder, "add", "a")
    me.path = me.path.rename(tmp_path / "renamed")

    assert "notes.local" in me.stack("pull", "--continue").err

    assert me.git("show", "HEAD:a") == "both"
    assert [file.read_text() for file in me.path.glob(".git/rlrelease/kept/*/*")] == ["mine\n"]


def test_checkout_names_the_commits_that_it_leaves_on_no_branch(submitted, colleague):
    colleague.stack("checkout", 3)
    assert "leaves behind" not in colleague.stack("checkout", 2).err
    colleague.grow("xy")
    mine = colleague.git("rev-list", "-2", "HEAD").split()

    assert colleague.stack("checkout", 1, "--dry-run", "--json").json["left_behind"] == mine
    assert f"git switch -c NAME {mine[0]:.9}" in colleague.stack("checkout", 1).err
