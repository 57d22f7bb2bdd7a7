"""`revert` and `rebase`."""

import pytest

from tests.support.github.fake import TOKEN
from tests.support.github.routes import merging

from .test_merge import refusal

pytestmark = pytest.mark.slow

REVERT = "revert -m 'It broke the GPU tests' -c nosignal"


def test_a_revert_is_pushed_with_its_reason_and_labelled(team):
    team.landed("a"), team.landed("b")
    landed = team.hosted.pulls[1].merge_commit
    assert "Reverted #1 on `main`" in team.say(1, f"@rlbot {REVERT}").reply
    message = team.hosted.bare.git("log", "-1", "--format=%B", "main")
    assert message.startswith(f'Revert "Add a (#1)"\n\nThis reverts commit {landed}.')
    assert "It broke the GPU tests\n\nRevert-Class: nosignal" in message
    assert (team.files(), team.hosted.pulls[1].labels) == (["b"], ["reverted"])
    assert "already been reverted" in refusal(team, 1, REVERT)


def test_all_the_commits_of_a_rebase_merge_go_and_none_that_only_claims_its_number(start):
    team = start("[merge]\nmethod = 'rebase'\n")
    team.open("a")
    team.push("a", {"a2": "a\n"}, "More")
    team.approve(1)
    team.say(1, "@rlbot merge")
    team.push("main", {"other": "other\n"}, "Something else (#1)")
    team.say(1, f"@rlbot {REVERT}")
    assert team.files() == ["other"]


def test_those_above_it_in_its_stack_go_too(team):
    team.stack("a", "b", "c")
    team.say(3, "@rlbot merge")
    team.say(team.stack("d")[0], "@rlbot merge")
    team.hosted.pulls[2].body = team.hosted.pulls[2].body.replace("* #3", "* #4\n* #3")
    assert "Reverted #3, #2" in team.say(2, f"@rlbot {REVERT}").reply
    assert team.files() == ["a", "d"]
    assert [pull.labels for pull in team.hosted.pulls.values()] == [[], ["reverted"], ["reverted"], []]


def test_a_later_commit_that_copies_a_stacks_trailers_is_not_taken_for_it(team):
    team.say(team.stack("a")[0], "@rlbot merge")
    trailers = team.hosted.bare.git("log", "-1", "--format=%b", "main")
    team.push("main", {"other": "other\n"}, f"Follow up\n\n{trailers}")
    team.say(1, f"@rlbot {REVERT}")
    assert team.files() == ["other"]


def test_a_stack_is_reverted_where_it_landed_and_not_where_it_was_picked_to(team):
    team.push("release/0.6", {"old": "old\n"}, start="main")
    team.clone.commit("Add a", {"a": "a\n"})
    team.clone.release("stack", "submit", "--base", "release/0.6")
    team.approve(1)
    team.say(1, "@rlbot merge")
    team.say(1, "@rlbot cherry-pick --onto main -c docs")
    team.approve(2)
    team.say(2, "@rlbot merge")
    team.say(1, f"@rlbot {REVERT}")
    assert (team.files(), team.files("release/0.6")) == (["a"], ["old"])


def test_one_that_another_tool_landed_and_closed_is_reopened(team):
    pull = team.hosted.pulls[team.open("a")]
    team.push("main", {"a": "a\n"}, "Add a (#1)")
    pull.state = "closed"
    team.say(1, f"@rlbot {REVERT}")
    assert (team.files(), pull.state) == ([], "open")


def test_what_cannot_be_reverted(team):
    assert "has not landed" in refusal(team, team.open("a"), REVERT)
    team.landed("b")
    team.push("main", {"b": "built on\n"})
    assert "conflicts with later changes in b" in refusal(team, 2, REVERT)


def test_a_protected_trunk_gets_a_pull_request(team):
    team.landed("a")
    merging.protect(team.hosted, "main", visible=False)
    assert "Opened #2 to revert #1" in team.say(1, f"@rlbot {REVERT}").reply
    assert (team.files(), team.files(team.hosted.pulls[2].head)) == (["a"], [])


def test_a_rebase_keeps_commits_and_authors_and_drops_merges(team):
    team.open("a")
    team.push("main", {"b": "b\n"})
    team.clone.git("checkout", "-q", "origin/a")
    team.clone.git("merge", "-q", "origin/main")
    team.clone.commit("More", {"a": "more\n"})
    team.clone.git("push", "-q", "origin", "HEAD:a")
    team.push("main", {"c": "c\n"})
    team.say(1, "@rlbot rebase")
    log = team.hosted.bare.git("log", "--reverse", "--format=%an: %s", "main..a").splitlines()
    assert (log, team.files("a")) == (["author: Add a", "Maintainer: More"], ["a", "b", "c"])


def test_the_default_is_the_viable_branch_and_another_must_follow_the_base(team):
    team.open("a"), team.open("unreviewed")
    viable = team.push("main", {"b": "b\n"})
    team.clone.git("push", "-q", "origin", "HEAD:refs/heads/viable/strict")
    tip = team.push("main", {"c": "c\n"})
    team.say(1, "@rlbot rebase")
    assert team.hosted.bare.sha("a^") == viable
    assert "lacks commits of unreviewed" in refusal(team, 1, "rebase -b unreviewed")
    assert "no branch nowhere" in refusal(team, 1, "rebase -b nowhere")
    team.say(1, "@rlbot rebase -b main")
    assert team.hosted.bare.sha("a^") == tip


def test_a_rebase_that_would_conflict_lose_work_or_rewrite_a_release_is_refused(team):
    team.open("a", {"README": "mine\n"}), team.open("release/0.6", {"old": "old\n"}), team.open("b")
    team.push("main", {"README": "theirs\n"})
    team.clone.git("checkout", "-q", "origin/b")
    team.clone.git("merge", "-q", "--no-commit", "origin/main")
    team.clone.commit("Merge", {"slipped in": "text\n"})
    team.clone.git("push", "-q", "origin", "HEAD:b")
    team.push("main", {"c": "c\n"})
    assert "conflicts with main in README" in refusal(team, 1, "rebase")
    assert "others rely on" in refusal(team, 2, "rebase")
    assert "would lose" in refusal(team, 3, "rebase")


def test_a_stack_is_rebased_up_to_the_pull_request_and_keeps_its_approvals(team):
    team.stack("a", "b")
    tip = team.push("main", {"c": "c\n"})
    assert "Rebased #1, #2" in team.say(2, "@rlbot rebase").reply
    assert team.hosted.bare.sha("gh/maintainer/2/orig~2") == tip
    team.say(2, "@rlbot merge")
    assert team.files() == ["a", "b", "c"]


def test_a_fork_is_rebased_where_github_allows(team, github):
    old = team.hosted.pulls[team.open("a")].head_sha
    fork = github.create("eve/widgets")
    team.clone.git("push", "-q", fork.bare.path, f"{old}:refs/heads/a")
    team.hosted.records["forks"][1] = fork.slug
    tip = team.push("main", {"b": "b\n"})
    assert "does not allow edits" in refusal(team, 1, "rebase")
    team.hosted.records["editable forks"][1] = True
    assert "cannot push to a fork" in refusal(team, 1, "rebase")
    team.token = TOKEN
    team.say(1, "@rlbot rebase")
    assert (fork.bare.sha("a^"), team.hosted.branches()["a"]) == (tip, old)
