from pathlib import Path

import pytest

from tools.release.stacks import remote_restacking

from .stories import Clone, files, shown, states


def actions(result):
    return [step["action"] for step in result.json["commits"]]


def resolve(result, contents):
    worktree = Clone(Path(result.json["worktree"]))
    worktree.write(contents)
    worktree.git("add", *contents)


def test_it_follows_a_trunk_that_moved_and_keeps_uncommitted_work(me, hosted, submitted, colleague):
    assert me.stack("log", "--json").json["restack"] is None
    assert me.stack("restack").out == "There is nothing to restack.\n"
    colleague.push_to("main", "Move on", {"z": "z"})
    me.write({"a": "uncommitted\n"})
    before, message = me.sha("HEAD"), me.message("HEAD")
    assert me.stack("log").out.endswith("main has 1 newer commit. Run `stack restack`.\n")
    assert actions(me.stack("restack", "--dry-run", "--json")) == ["rebase"] * 3
    assert me.sha("HEAD") == before

    result = me.stack("restack", "--json").json

    assert (result["previous"], result["tip"], result["onto"]) == (before, me.sha("work"), me.sha("work~3"))
    assert (me.message("HEAD"), me.git("status", "--porcelain")) == (message, "M a")
    me.stack("submit")
    assert [shown(hosted, number) for number in hosted.pulls] == [["a"], ["b"], ["c"]]


def test_what_has_landed_goes_even_if_the_trunk_has_changed_it_since(me, hosted, submitted, colleague):
    colleague.stack("land", 1)
    colleague.push_to("main", "Mend a, and add b too", {"a": "mended\n", "b": "b\n"})
    me.commit("Nothing")
    assert "stack restack" in me.stack("submit", code=1).err
    assert "still holds #1" in me.stack("pull").out
    assert me.stack("log", "--json").json["restack"] == "landed"

    assert actions(me.stack("restack", "--json")) == ["landed", "drop", "rebase", "rebase"]

    assert (me.path / "a").read_text() == "mended\n"
    assert [each["pr"] for each in me.stack("submit", "--json").json["dropped"]] == [2]


def test_a_stack_that_has_landed_whole_leaves_the_branch_at_the_trunk(me, hosted, submitted):
    a, b, c = me.commits()
    me.rearrange(f"pick {c}", f"pick {b}", f"pick {a}")
    me.stack("land", 3)
    assert actions(me.stack("restack", "--json")) == ["landed"] * 3
    assert me.sha("work") == hosted.branches()["main"]


@pytest.mark.parametrize("amendment", [{"a": "better\n"}, {"a": None, "x": "x\n"}])
def test_an_amendment_that_missed_the_land_stays(me, hosted, submitted, amendment):
    me.amend(2, amendment)
    tree = me.sha("HEAD^{tree}")
    me.stack("land", 2)

    assert actions(me.stack("restack", "--json")) == ["unlink", "landed", "rebase"]

    assert me.sha("HEAD^{tree}") == tree
    assert [step["pr"] for step in me.stack("submit", "--json").json["commits"]] == [4, 3]


def test_a_commit_that_landed_and_was_reverted_stays(me, hosted, submitted, colleague):
    me.stack("land", 1)
    colleague.push_to("main", 'Revert "Add a (#1)"', {"a": None})
    assert actions(me.stack("restack", "--json")) == ["unlink", "rebase", "rebase"]
    me.stack("submit")
    assert shown(hosted, 4) == ["a"]


def test_conflicts_wait_apart_and_their_resolutions_outlast_a_moving_trunk(me, hosted, submitted, colleague):
    colleague.push_to("main", "Add them first", {"a": "theirs\n", "c": "theirs\n"})
    before = me.sha("HEAD")
    assert me.stack("log", "--json").json["restack"] == "conflict"
    assert me.stack("restack", "--dry-run", "--json", code=1).json["worktree"] is None
    first = me.stack("restack", "--json", code=1)
    assert first.json["conflict"]["paths"] == ["a"]
    assert "A conflict waits" in me.stack("restack", code=1).err
    assert "stack restack --continue" in me.stack("pull", "--abort", code=1).err
    assert "not added yet" in me.stack("restack", "--continue", code=1).err
    resolve(first, {"a": "both\n"})
    colleague.push_to("main", "Move on", {"z": "z"})
    me.git("switch", "-q", "main")
    assert "began on work" in me.stack("restack", "--continue", code=1).err
    me.git("switch", "-q", "work")
    resolve(me.stack("restack", "--continue", "--json", code=1), {"c": "both\n"})
    assert me.sha("HEAD") == before

    me.stack("restack", "--continue")

    assert [(me.path / name).read_text() for name in "ac"] == ["both\n"] * 2
    assert me.stack("log", "--json").json["behind"] == 1
    assert not Path(first.json["worktree"]).exists()


def test_abort_and_a_file_in_the_way_leave_all_as_it_was(me, submitted, colleague):
    colleague.push_to("main", "Add it first", {"a": "theirs\n"})
    before = me.sha("HEAD")
    me.stack("restack", code=1)
    me.stack("restack", "--abort")
    assert "No conflict is waiting" in me.stack("restack", "--continue", code=2).err
    colleague.push_to("main", "Think again", {"a": None, "z": "theirs\n"})
    me.write({"z": "untracked\n"})
    me.stack("restack", code=2)
    assert (me.sha("HEAD"), (me.path / "z").read_text()) == (before, "untracked\n")


def test_onto_takes_the_stack_to_another_branch(me, hosted, submitted, colleague):
    colleague.git("push", "-q", "origin", "HEAD:refs/heads/release/0.6.1")
    colleague.push_to("release/0.6.1", "Bump", {"version": "0.6.1"})
    assert "lacks commits of release/0.6.1" in me.stack("restack", 3, "--onto", "release/0.6.1", code=1).err
    me.stack("restack", "--onto", "release/0.6.1")
    me.stack("submit", "--base", "release/0.6.1")
    me.stack("land", 1)
    assert files(hosted, "release/0.6.1") == ["README", "a", "version"]


def test_a_pull_request_is_restacked_on_github_in_one_push(me, hosted, github, submitted, colleague):
    me.stack("land", 1)
    colleague.push_to("main", "Move on", {"z": "z"})
    before = colleague.sha("HEAD"), hosted.push_count + 1, github.writes
    colleague.stack("restack", 3, "--dry-run")

    result = colleague.stack("restack", 3, "--json")

    assert actions(result) == ["landed", "rebase", "rebase"]
    assert (colleague.sha("HEAD"), hosted.push_count, github.writes) == before
    assert result.json["tip"] == hosted.branches()["gh/maintainer/3/orig"]
    assert (hosted.contains("gh/maintainer/3/head", "main"), shown(hosted, 2), shown(hosted, 3)) == (True, ["b"], ["c"])
    assert colleague.stack("restack", 3).out == "There is nothing to restack.\n"
    me.stack("pull")
    assert me.sha("HEAD^{tree}") == hosted.bare.sha("gh/maintainer/3/head^{tree}")
    colleague.stack("land", 3)
    assert states(hosted) == ["merged"] * 3


def test_restacking_on_github_overwrites_nobody(me, hosted, submitted, colleague, monkeypatch):
    def after_their_push(*args, apply=remote_restacking.apply):
        colleague.suggest(2, {"b": "suggested\n"})
        return apply(*args)

    colleague.push_to("main", "Move on", {"z": "z"})
    with monkeypatch.context() as patch:
        patch.setattr(remote_restacking, "apply", after_their_push)
        assert "Someone pushed in the meantime" in me.stack("restack", 3, code=1).err
    assert "#2 has an update" in me.stack("restack", 3, code=1).err
    colleague.push_to("main", "Add it first", {"a": "theirs\n"})
    assert "Nothing was pushed" in me.stack("restack", 1, code=1).out
    assert not hosted.contains("gh/maintainer/1/head", "main~")


def test_a_stack_is_restacked_on_github_after_its_bottom_alone_was(me, hosted, submitted, colleague):
    colleague.push_to("main", "Move on", {"z": "z"})
    colleague.stack("restack", 1)
    colleague.push_to("main", "Move on again", {"y": "y"})

    colleague.stack("restack", 3)

    colleague.stack("land", 3)
    assert files(hosted) == ["README", *"abcyz"]
