"""log, sync, unlink and prune."""

from tests.support.github import faults
from tests.support.github.routes import reviews
from tests.support.github.routes.actions import CI

from .stories import slots, states


def test_log_shows_states_reviews_and_checks(me, hosted, github, submitted, colleague):
    reviews.add(hosted, 1, "ana", "APPROVED")
    reviews.add(hosted, 2, "bo", "CHANGES_REQUESTED")
    CI(github, hosted).run(hosted.pulls[1].head_sha).job("test")
    CI(github, hosted).status(hosted.pulls[1].head_sha, "docs", "failure")
    hosted.pulls[2].draft, hosted.pulls[3].state = True, "closed"
    me.grow("d")

    assert [" ".join(line.split()[1:]) for line in me.stack("log").out.splitlines()[1:]] == [
        "unsubmitted Add d",
        "#3 closed Add c",
        "#2 draft Add b changes requested by bo",
        "#1 open Add a approved by ana; checks: 1 failed, 1 passed",
    ]
    assert [row["pr"] for row in colleague.stack("log", 2, "--json").json["commits"]] == [1, 2]


def test_sync_takes_the_webs_text_and_keeps_the_trailers(me, hosted):
    me.grow("a")
    me.commit("Add b\n\nOld.\n\nSigned-off-by: M <m@example.invalid>", {"b": "b"})
    me.stack("submit")
    lower, trailers = me.sha("HEAD~"), me.message("HEAD").decode().partition("Old.\n\n")[2]
    pull = hosted.pulls[2]
    pull.title = "Add the file b"
    pull.body = pull.body.partition("Old.")[0] + f"Néw.\r\nPull-Request: {hosted.url}/pull/1\r\nText."

    assert "Would reword 1 commit" in me.stack("sync", "--dry-run").out
    me.stack("sync")

    assert (me.sha("HEAD~"), me.message("HEAD").decode()) == (lower, f"Add the file b\n\nNéw.\nText.\n\n{trailers}")
    assert me.stack("sync", "--json").json["changed"] == []
    assert me.stack("submit", "--json").json["commits"][1]["action"] == "reword"


def test_unlinked_commits_get_new_pull_requests(me, hosted, submitted):
    assert "not in the stack" in me.stack("unlink", "main", code=2).err
    before = me.sha("HEAD")
    unlinked = me.stack("unlink", "HEAD~", "--json").json
    assert (unlinked["previous"], unlinked["tip"]) == (before, me.sha("HEAD"))
    assert me.message("HEAD~") == b"Add b\n"
    assert [step["pr"] for step in me.stack("submit", "--json").json["commits"]] == [1, 4, 3]
    me.stack("unlink")
    assert [step["pr"] for step in me.stack("submit", "--json").json["commits"]] == [5, 6, 7]


def test_prune_deletes_only_what_no_open_pull_request_needs(me, hosted, github, submitted, colleague):
    hosted.pulls[2].state = "closed"
    me.git("switch", "-qc", "other", "main")
    me.grow("d")
    github.fail(faults.status(403), on="POST")
    me.stack("submit", code=2)

    assert [each["pr"] for each in colleague.stack("prune", "--dry-run", "--json").json["pruned"]] == [2]
    assert hosted.branches().keys() == {"main", *slots(1, 2, 3, 4)}
    me.stack("prune")
    assert (hosted.branches().keys(), states(hosted)) == ({"main", *slots(1, 3)}, ["open", "closed", "open"])
    assert "nothing to prune" in me.stack("prune").out
