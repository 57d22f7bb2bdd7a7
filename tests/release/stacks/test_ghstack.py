"""One stack, worked on by this tool and by the real ghstack in turn."""

from pathlib import Path

import pytest

from .stories import files, ghstackrc, listed, shown, states

pytestmark = pytest.mark.slow

LANDED = ["Start", "Add a (#1)", "Add b (#2)", "Add c (#3)"]


@pytest.fixture
def github(https_github, monkeypatch):
    """Both tools find the fake through .ghstackrc alone."""
    (Path.home() / ".ghstackrc").write_text(ghstackrc(https_github))
    for name in ("GITHUB_API_URL", "GITHUB_REPOSITORY", "GH_TOKEN"):
        monkeypatch.delenv(name)
    return https_github


def test_ghstack_submits_and_we_update_and_land(me, hosted, github, colleague):
    me.grow("abc")
    me.ghstack("submit")
    before = me.sha("HEAD"), hosted.push_count, github.writes
    me.stack("submit")
    assert (me.sha("HEAD"), hosted.push_count, github.writes) == before

    colleague.stack("checkout", 3)
    colleague.amend(2, {"a": "ours\n"})
    colleague.stack("submit")
    me.stack("pull")
    me.amend(1, subject="Add the b")
    me.ghstack("submit")
    me.amend(1, subject="Add b")
    me.stack("submit")
    me.stack("land", 3)

    assert (hosted.bare.subjects("main"), hosted.bare.git("show", "main:a")) == (LANDED, "ours")
    assert (states(hosted), hosted.branches().keys()) == (["merged"] * 3, {"main"})


def test_we_submit_and_ghstack_updates_and_lands(me, hosted, colleague):
    me.grow("ab")
    me.stack("submit")
    colleague.ghstack("checkout", f"{hosted.url}/pull/2")
    colleague.amend(1, {"a": "theirs\n"})
    colleague.grow("c")
    colleague.ghstack("submit")
    assert [shown(hosted, number) for number in hosted.pulls] == [["a"], ["b"], ["c"]]
    assert listed(hosted, 1) == ["#3", "#2", "__->__ #1"]
    assert "stack pull" in me.stack("submit", code=1).err

    colleague.ghstack("land", f"{hosted.url}/pull/3")

    assert (hosted.bare.subjects("main"), hosted.bare.git("show", "main:a")) == (LANDED, "theirs")
    assert (states(hosted), hosted.branches().keys()) == (["merged"] * 3, {"main"})


@pytest.mark.parametrize("branch", ["release/0.6.1", "feature"])
def test_ghstacks_stack_for_another_branch_lands_there(me, hosted, colleague, branch):
    me.commit("Bump", {"version": "0.6.1"})
    me.git("push", "-q", "origin", f"HEAD:refs/heads/{branch}")
    me.grow("a")
    me.ghstack("submit", "--base", branch)
    colleague.stack("land", 1)
    assert (files(hosted, branch), files(hosted)) == (["README", "a", "version"], ["README"])


def test_where_ghstack_may_have_meant_either_branch_land_asks(me, hosted, colleague, monkeypatch):
    release = "release/0.6.1"
    me.git("push", "-q", "origin", f"HEAD:refs/heads/{release}")
    me.grow("a")
    me.ghstack("submit", "--base", release)
    assert f"main or {release}" in me.stack("land", 1, code=1).err
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2099-01-01T00:00:00Z")
    colleague.push_to(release, "Bump", {"version": "0.6.1"})
    assert f"main or {release}" in me.stack("land", 1, code=1).err

    me.stack("land", 1, "--base", release)
    assert (files(hosted, release), files(hosted)) == (["README", "a", "version"], ["README"])


@pytest.mark.parametrize(("template", "release"), [("{series}.x", "0.6.x"), ("stable", "stable")])
def test_a_series_branch_is_a_release_branch_too(me, hosted, template, release):
    me.write({"rlrelease.toml": f'branch = "{template}"\n', ".git/info/exclude": "rlrelease.toml\n"})
    me.git("push", "-q", "origin", f"HEAD:refs/heads/{release}")
    me.grow("a")
    me.ghstack("submit", "--base", release)
    assert f"main or {release}" in me.stack("land", 1, code=1).err


def test_a_number_that_ghstack_reuses_is_not_the_old_pull_request(me, hosted):
    me.grow("a")
    me.stack("submit")
    me.stack("land", 1)
    me.git("pull", "-q", "--rebase", "origin", "main")
    me.grow("b")
    me.ghstack("submit")
    before = hosted.branches()
    assert hosted.pulls[2].head == hosted.pulls[1].head

    me.stack("land", 1)
    me.stack("checkout", 1, code=1)
    me.stack("prune")
    assert hosted.branches() == before


def test_a_direct_mode_stack_is_refused(me, hosted):
    me.grow("a")
    me.ghstack("submit", "--direct")
    assert "direct mode" in me.stack("submit", code=2).err
    assert "direct mode" in me.stack("land", 1, code=2).err


@pytest.mark.parametrize(("first", "then"), [("stack", "ghstack"), ("ghstack", "stack")])
def test_both_tools_give_a_squash_to_the_lower_pull_request(me, hosted, first, then):
    me.grow("ab")
    me.stack("submit")
    a, b = me.commits()
    me.rearrange(f"pick {a}", f"squash {b}")
    getattr(me, first)("submit")
    assert (shown(hosted, 1), shown(hosted, 2)) == (["a", "b"], ["b"])

    getattr(me, then)("land", f"{hosted.url}/pull/1")
    assert (hosted.bare.subjects("main"), files(hosted)) == (LANDED[:2], ["README", "a", "b"])
    assert states(hosted) == ["merged", "open"]
    assert "/pull/2" not in hosted.bare.git("log", "main")


def test_each_tool_goes_on_after_the_other_has_landed_a_part_and_we_have_restacked(me, hosted, colleague):
    me.grow("abcd")
    me.ghstack("submit")
    colleague.push_to("main", "Move on", {"z": "z"})
    colleague.ghstack("land", f"{hosted.url}/pull/1")
    assert me.stack("restack", "--json").json["commits"][0]["action"] == "landed"
    me.ghstack("submit")
    me.stack("land", 2, "--force", "There is no CI")

    me.stack("restack", 4)
    colleague.git("fetch", "-q")
    colleague.ghstack("checkout", f"{hosted.url}/pull/4")
    colleague.amend(1, {"c": "theirs\n"})
    colleague.ghstack("submit")
    assert [shown(hosted, number) for number in (3, 4)] == [["c"], ["d"]]
    colleague.ghstack("land", f"{hosted.url}/pull/4")

    assert (files(hosted), states(hosted)) == (["README", *"abcdz"], ["merged"] * 4)
    me.stack("restack")
    assert me.sha("HEAD") == hosted.branches()["main"]


def test_ghstack_takes_over_after_an_edit_an_absorb_a_link_and_a_drop(me, hosted, colleague):
    me.grow("abcd")
    me.ghstack("submit", "--draft")
    assert [each["pr"] for each in me.stack("list", "--json").json["stacks"]] == [4]
    me.stack("ready")
    me.stack("edit", 2)
    me.git("reset", "-q", "--hard", "HEAD~")
    me.stack("edit", "--continue")
    me.commit("Add the file d", {}, "--amend")
    assert "looks like the commit of #4" in me.stack("submit", code=1).err
    me.stack("link", 4)
    me.stack("submit")
    me.write({"a": "better\n"})
    me.git("add", "a")
    me.stack("absorb")

    me.ghstack("submit")

    assert listed(hosted, 1) == ["#4", "#3", "__->__ #1"]
    colleague.ghstack("land", f"{hosted.url}/pull/4")
    assert (files(hosted), states(hosted)) == (["README", *"acd"], ["merged", "open", "merged", "merged"])
    assert hosted.bare.git("show", "main:a") == "better"
