import pytest

from .stories import states


def numbers(result):
    return [step["pr"] for step in result.json["commits"]]


@pytest.mark.parametrize("files", [{}, {"c": "better\n"}])
def test_a_commit_that_lost_its_trailers_is_caught_and_linked_again(me, hosted, github, submitted, files):
    me.commit("Add the file c", files, "--amend")
    before = hosted.push_count, len(github.writes)

    assert "looks like the commit of #3" in me.stack("submit", "--dry-run", code=1).err
    assert f"stack link 3 {me.sha('HEAD'):.9}" in me.stack("submit", code=1).err
    assert (hosted.push_count, len(github.writes)) == before

    me.stack("link", 3)
    assert numbers(me.stack("submit", "--json")) == [1, 2, 3]
    assert hosted.bare.sha("gh/maintainer/3/head^{tree}") == me.sha("HEAD^{tree}")


def test_the_same_patch_is_caught_under_another_name_date_and_parent(me, hosted, submitted):
    me.git("switch", "-qc", "other", "main")
    me.commit("Something else", {"b": "b\n"}, "--date=2001-02-03T04:05:06Z")
    assert "looks like the commit of #2" in me.stack("submit", code=1).err

    assert numbers(me.stack("submit", "--allow-duplicates", "--json")) == [4]
    me.stack("submit")


def test_someone_elses_pull_request_is_caught_too(me, hosted, github, submitted, colleague):
    colleague.write({".ghstackrc": f"[ghstack]\ngithub_url = {github.address}\ngithub_username = other\n"})
    colleague.stack("checkout", 1)
    colleague.git("commit", "-q", "--amend", "-m", "Add the file a")
    assert "looks like the commit of #1" in colleague.stack("submit", code=1).err


def test_what_is_unlinked_closed_or_merely_alike_is_no_duplicate(me, hosted, monkeypatch):
    monkeypatch.setenv("GIT_AUTHOR_DATE", "2025-01-01T00:00:00Z")
    me.commit("Fix lint", {"a": "a\n"})
    me.stack("submit")
    me.stack("unlink")
    me.stack("submit")
    hosted.pulls[2].state = "closed"
    me.git("commit", "-q", "--amend", "-m", "Once more")
    me.stack("submit")
    me.git("switch", "-qc", "other", "main")
    me.commit("Fix lint", {"b": "b\n"})
    me.stack("submit")
    assert states(hosted) == ["open", "closed", "open", "open"]


def test_linking_takes_no_pull_request_from_another_commit_and_overwrites_nobody(me, hosted, submitted, colleague):
    assert "is the commit of #2" in me.stack("link", 2, code=1).err
    assert me.stack("link", 3, "--json").json["changed"] == []
    me.commit("Add the file c", {}, "--amend")
    assert "not in the stack" in me.stack("link", 3, "main", code=2).err
    colleague.suggest(3, {"c": "suggested\n"})

    me.stack("link", 3)

    assert "#3 has new code" in me.stack("submit", code=1).err
    me.stack("pull")
    assert (me.path / "c").read_text() == "suggested\n"
