"""Backports by command and by label, and the release tracker."""

import pytest

from tests.support.github.routes import issues, labels

from .test_merge import refusal

PICK = "cherry-pick --onto release/0.6 -c regression"
OLD = "def rate(x):\n    total = x.sum()\n    return total / len(x)\n"


@pytest.fixture
def team(start):
    team = start(files={"rates.py": OLD})
    team.push("release/0.6", {"old": "old\n"}, start="main")
    return team


def backports(team):
    return [pull for pull in team.hosted.pulls.values() if pull.head.startswith("backport/")]


def tracked(team):
    [issue] = team.hosted.records["issues"].values()
    return [entry.rpartition("State: ")[2] for entry in team.said_by_bot(issue["number"])]


def test_a_backport_is_opened_tracked_and_merged(team):
    landed = team.hosted.pulls[team.landed("a")].merge_commit
    reply = team.say(1, f"@rlbot {PICK}").reply
    [pull] = backports(team)
    assert (pull.base, pull.draft, team.files(pull.head)) == ("release/0.6", False, ["a", "old", "rates.py"])
    assert ("Opened #2" in reply, "--fixes" in reply, tracked(team)) == (True, True, ["open in #2"])

    team.approve(2)
    team.say(2, "@rlbot merge")
    assert f"cherry picked from commit {landed}" in team.hosted.bare.git("log", "-1", "release/0.6")
    assert tracked(team) == ["merged in #2"]
    assert "already has this change" in team.say(1, f"@rlbot {PICK}").reply


def test_the_projects_own_tracker_is_used(team):
    team.landed("a")
    for title, login in (("[v0.6.1] Mine", "stranger"), ("[v0.60] Tracker", "lead"), ("[v.0.6.1] Tracker", "lead")):
        issues.add(team.hosted, title, labels=["release tracker"], login=login)
    team.say(1, f"@rlbot {PICK} --fixes 2")
    assert [len(team.said_by_bot(number)) for number in (2, 3, 4)] == [0, 0, 1]
    assert "Asked for by maintainer, as `regression`, for #2" in team.said_by_bot(4)[0]


@pytest.mark.parametrize("label", ["backport release/0.6", "needs backport to 0.6", "backport-0.6"])
def test_a_label_after_the_merge(team, label):
    team.label(team.landed("a"), label)
    team.tell(1, "labeled", label={"name": label})
    team.tell(1, "closed")
    assert ([pull.base for pull in backports(team)], tracked(team)) == (["release/0.6"], ["open in #2"])


def test_a_label_before_the_merge_of_a_stack(team):
    team.stack("a", "b")
    team.label(1, "backport release/0.6")
    assert (backports(team), tracked(team)) == ([], ["waits for the merge"])
    team.say(2, "@rlbot merge")
    assert [team.files(pull.head) for pull in backports(team)] == [["a", "old", "rates.py"]]


def test_a_label_that_the_bot_puts_on(team):
    labels.create(team.hosted, "backport release/0.6")
    team.say(team.landed("a"), "@rlbot label 'backport release/0.6'")
    assert len(backports(team)) == 1


def test_a_label_that_is_taken_off_or_whose_pull_request_is_closed(team):
    for name in "ab":
        team.open(name)
    team.label(1, "backport 0.6"), team.label(2, "backport 0.6")
    labels.take_off(team.hosted, 1, "backport 0.6", "maintainer")
    team.tell(1, "unlabeled", label={"name": "backport 0.6"})
    team.hosted.pulls[2].state = "closed"
    team.tell(2, "closed")
    assert (backports(team), [state[:9] for state in tracked(team)]) == ([], ["withdrawn"] * 2)


def test_a_label_needs_write_access_and_a_branch(team):
    team.label(team.ready("a"), "backport release/0.6", by="stranger", code=1)
    team.say(1, "@rlbot merge")
    team.label(1, "backport 0.9", code=1)
    team.label(1, "backport done")
    assert backports(team) == []
    assert ["write access" in text for text in team.said_by_bot(1)] == [True, False, False]
    assert "no branch 0.9" in team.said_by_bot(1)[-1]


def test_a_conflict_is_adapted(team):
    team.push("main", {"rates.py": OLD.replace("x.sum()", "x.sum(0)")})
    team.landed("fix", {"rates.py": OLD.replace("x.sum()", "x.sum(0)").replace("len(x)", "max(len(x), 1)")})
    team.say(1, f"@rlbot {PICK}")
    [pull] = backports(team)
    assert team.hosted.bare.git("show", f"{pull.head}:rates.py") == OLD.replace("len(x)", "max(len(x), 1)").strip()
    assert (pull.draft, "was adapted" in pull.body) == (False, True)


def test_what_cannot_be_adapted_opens_a_draft_that_says_how_to_finish(team):
    team.push("release/0.6", {"rates.py": OLD.replace("total / len(x)", "statistics.mean(x)")})
    team.landed("fix", {"rates.py": OLD.replace("len(x)", "max(len(x), 1)"), "test": "new\n"})
    assert "The draft #2" in team.say(1, f"@rlbot {PICK}", code=1).reply
    [pull] = backports(team)
    assert "<<<<<<<" in team.hosted.bare.git("show", f"{pull.head}:rates.py")
    assert (pull.draft, "test" in team.files(pull.head)) == (True, True)
    assert ("`rates.py`" in pull.body, f"git switch {pull.head}" in pull.body) == (True, True)
    assert tracked(team) == ["conflicts, which wait in the draft #2"]

    pull.draft = False
    team.approve(2)
    team.tell(2, "ready_for_review")
    assert tracked(team) == ["open in #2"]
    assert "conflict markers" in refusal(team, 2)


def test_what_is_not_backported(team):
    assert "has not landed" in refusal(team, team.open("a"), PICK)
    team.landed("b")
    assert "no branch release/9" in refusal(team, 2, "cherry-pick --onto release/9 -c docs")
    team.push("backport/0.6/2", {"theirs": "work\n"}, start="release/0.6")
    assert "with other changes" in refusal(team, 2, PICK)
    team.say(2, "@rlbot revert -m 'It broke' -c weird")
    assert "was reverted" in refusal(team, 2, PICK)
