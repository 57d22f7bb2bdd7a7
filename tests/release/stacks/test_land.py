import pytest

from tests.support.github.routes import merging, reviews
from tests.support.github.routes.actions import CI
from tools.release.stacks.landing import apply

from .stories import files, slots, states

LANDED = ["Start", "Add a (#1)", "Add b (#2)", "Add c (#3)"]


@pytest.fixture
def refusal(hosted, me, submitted):
    """Land the stack, check that nothing moved, and return why."""

    def land(clone=me):
        before = hosted.branches(), states(hosted)
        result = clone.stack("land", 3, "--json", code=1).json
        assert (hosted.branches(), states(hosted)) == before
        return result.get("error") or "\n".join(blocker["reason"] for blocker in result["blockers"])

    return land


@pytest.fixture
def release(me, hosted):
    me.git("switch", "-qc", "release/0.6.1")
    me.git("push", "-q", "origin", "HEAD")
    return "release/0.6.1"


def test_a_stack_lands_in_two_pushes_with_no_api_write(me, hosted, github, submitted):
    before = hosted.branches(), hosted.push_count, github.writes
    assert "Would land 3 pull requests on main" in me.stack("land", 3, "--dry-run").out
    assert hosted.branches() == before[0]

    result = me.stack("land", f"{hosted.url}/pull/3", "--json").json

    assert (hosted.bare.subjects("main"), states(hosted)) == (LANDED, ["merged"] * 3)
    assert hosted.bare.sha("main^{tree}") == me.sha("HEAD^{tree}")
    assert hosted.branches() == {"main": result["tip"]}
    assert (hosted.push_count, github.writes) == (before[1] + 2, before[2])
    assert result["notes"] == ["No checks ran on #1, #2, #3, and none is required."]


def test_it_lands_in_parts_on_a_trunk_that_moves(me, hosted, submitted, colleague):
    colleague.push_to("main", "Move on", {"z": "z"})
    me.stack("land", 1)
    assert (files(hosted), states(hosted)) == (["README", "a", "z"], ["merged", "open", "open"])
    assert hosted.branches().keys() == {"main", *slots(2, 3)}

    colleague.push_to("main", "Mend a", {"a": "mended\n"})
    me.amend(0, {"c": "never submitted"})
    assert "never submitted" in me.stack("land", 3).out
    assert [hosted.bare.git("show", f"main:{name}") for name in "abc"] == ["mended", "b", "c"]


def test_a_conflict_with_the_trunk_or_an_empty_result_is_refused(refusal, colleague):
    colleague.push_to("main", "Add them first", {"a": "a\n", "b": "other\n"})
    said = refusal()
    assert "#1 would change nothing on main" in said
    assert "#2 conflicts with main in b" in said


def test_a_reverted_pull_request_does_not_count_as_landed(me, refusal, colleague):
    me.stack("land", 1)
    colleague.push_to("main", 'Revert "Add a (#1)"', {"a": None})
    assert "was reverted" in refusal()


def test_closed_drafts_and_reviews_block(me, hosted, refusal):
    hosted.pulls[2].state = "closed"
    assert refusal().startswith("#2 is closed")
    hosted.pulls[2].state, hosted.pulls[2].draft = "open", True
    reviews.add(hosted, 1, "ana", "CHANGES_REQUESTED")
    reviews.add(hosted, 1, "ana", "COMMENTED")
    assert refusal() == "#1 has changes requested by ana.\n#2 is a draft. Run `stack ready 2`."

    hosted.pulls[2].draft = False
    me.write({"rlrelease.toml": "[stack]\napprovals = 1\n"})
    for number, login in ((1, "ana"), (2, reviews.STRANGER), (3, "bo")):
        reviews.add(hosted, number, login, "APPROVED")
    assert refusal() == "#2 has 0 approvals, and needs 1."
    reviews.add(hosted, 2, "bo", "APPROVED")
    me.stack("land", 3)


def test_a_checkout_cannot_lower_the_branchs_approvals(me, refusal, colleague):
    colleague.push_to("main", "Ask for reviews", {"rlrelease.toml": "[stack]\napprovals = 2\n"})
    me.write({"rlrelease.toml": "[stack]\napprovals = 0\n"})
    assert "#3 has 0 approvals, and needs 2." in refusal()


@pytest.mark.parametrize(
    ("kind", "said"), [("head", "#2 shows other code"), ("orig", "#2 shows other code"), ("base", "another base")]
)
def test_a_branch_that_was_pushed_to_by_hand_blocks(hosted, refusal, colleague, fresh, kind, said):
    message = hosted.bare.git("log", "-1", "--format=%B", f"gh/maintainer/2/{kind}")
    colleague.push_to(f"gh/maintainer/2/{kind}", message, {"smuggled": "x"})
    assert said in refusal(fresh())


def test_a_lower_pull_request_that_was_updated_alone_blocks(refusal, colleague, fresh):
    colleague.stack("checkout", 1)
    colleague.amend(0, {"a": "newer\n"})
    colleague.stack("submit")
    assert "#1 has changed since those above it" in refusal(fresh())


@pytest.mark.parametrize("branch", ["main", "gh/maintainer/2/head", "gh/maintainer/2/base", "gh/maintainer/2/orig"])
def test_a_push_between_the_checks_and_the_land_stops_it(me, hosted, submitted, colleague, monkeypatch, branch):
    def after_their_push(*args, landing=apply.apply):
        colleague.push_to(branch, "Late", {"late": "x"})
        return landing(*args)

    monkeypatch.setattr(apply, "apply", after_their_push)
    assert "Someone pushed in the meantime" in me.stack("land", 3, code=1).err
    assert ("a" in files(hosted), states(hosted)) == (False, ["open"] * 3)
    assert "late" in files(hosted, branch)


def test_if_the_trunk_rejects_the_push_the_pull_requests_stay_open(hosted, refusal):
    hosted.bare.write({"hooks/update": '#!/bin/sh\n[ "$1" != refs/heads/main ] || { echo Frozen; exit 1; }\n'})
    (hosted.bare.path / "hooks/update").chmod(0o755)
    assert "Frozen" in refusal()


def test_a_stack_lands_on_the_branch_it_was_submitted_against(me, hosted, release, fresh):
    me.grow("a")
    me.stack("submit", "--base", release)
    me.amend(0, {"a": "better\n"})
    assert me.stack("submit", "--json").json["base"] == release
    assert "not submitted against main" in me.stack("land", 1, "--base", "main", code=1).err

    fresh().stack("land", 1)
    assert (files(hosted, release), files(hosted)) == (["README", "a"], ["README"])


def test_a_stack_can_move_to_another_branch_with_the_same_files(me, hosted, release):
    me.grow("a")
    me.stack("submit", "--base", f"origin/{release}")
    assert f"from {release} to main" in me.stack("submit", "--base", "main").err
    me.stack("land", 1)
    assert (files(hosted, release), files(hosted)) == (["README"], ["README", "a"])


def test_a_stack_whose_branch_is_gone_lands_nowhere_until_it_is_moved(me, hosted):
    me.git("push", "-q", "origin", "HEAD:refs/heads/feature")
    me.grow("a")
    me.stack("submit", "--base", "feature")
    me.git("push", "-q", "origin", ":feature")
    assert all("is gone" in me.stack(*command, code=1).err for command in (["land", 1], ["submit"]))
    me.stack("submit", "--base", "main")
    me.stack("land", 1)
    assert files(hosted) == ["README", "a"]


def test_another_branchs_commits_never_become_pull_requests(me, hosted, release, colleague):
    me.push_to(release, "Bump", {"version": "0.6.1"})
    me.grow("a")
    assert f"Pass `--base {release}`" in me.stack("submit", code=2).err
    colleague.push_to("main", "Move on", {"z": "z"})
    colleague.grow("b")
    assert "built on main" in colleague.stack("submit", "--base", release, code=2).err
    assert hosted.pulls == {}


def test_a_landed_stack_can_be_picked_onto_a_release(me, hosted, release):
    me.git("switch", "-q", "work")
    me.grow("abc")
    me.stack("submit")
    me.stack("land", 3)
    picks = me.release("pick", 2, "--stack", "--onto", release, "--json").json["picks"]
    assert [(pick["pr"], pick["status"]) for pick in picks] == [(1, "picked"), (2, "picked")]
    assert me.subjects(release) == LANDED[:3]


@pytest.mark.parametrize("method", ["rebase", "merge", "squash"])
def test_a_protected_branch_is_reached_through_one_pull_request(me, hosted, submitted, method):
    merging.protect(hosted, "main", visible=method != "merge")
    hosted.records["settings"]["merge methods"] = [method]
    pushes = hosted.push_count

    assert me.stack("land", 3, "--json").json["landing_pr"] == 4

    assert (states(hosted), hosted.branches().keys(), hosted.push_count) == (["merged"] * 4, {"main"}, pushes + 3)
    assert hosted.bare.sha("main^{tree}") == me.sha("HEAD^{tree}")
    assert method != "rebase" or hosted.bare.subjects("main") == LANDED


def test_the_landing_pull_request_waits_for_its_own_review(me, hosted, submitted, colleague):
    merging.protect(hosted, "main", approvals=1)
    assert "/pull/4" in me.stack("land", 3, code=1).out
    colleague.push_to("stack-land/3", "Smuggle", {"smuggled": "x"})
    me.stack("land", 3, code=1)
    waiting = hosted.branches()["stack-land/3"]
    assert (states(hosted), files(hosted, waiting)) == (["open"] * 4, ["README", "a", "b", "c"])

    hosted.forbid_pushes()
    colleague.push_to("main", "Move on", {"z": "z"})
    hosted.forbid_pushes("main")
    reviews.add(hosted, 4, "ana", "APPROVED")
    me.stack("land", 3)
    assert (hosted.pulls[4].head_sha, files(hosted)) == (waiting, ["README", "a", "b", "c", "z"])
    assert (states(hosted), hosted.branches().keys()) == (["merged"] * 4, {"main"})


def test_ci_is_judged_by_triage(me, hosted, github, refusal):
    def log(test):
        return f"=== short test summary info ===\nFAILED tests/t.py::{test} - ValueError: bad\n=== 1 failed in 1s ===\n"

    ci, heads = CI(github, hosted), [pull.head_sha for pull in hosted.pulls.values()]
    me.write({"rlrelease.toml": '[triage]\nrequired = ["test"]\n'})
    ci.run(me.sha("main")).job("test", "failure", log("test_old"))
    ci.run(heads[0]).job("test", "failure", log("test_new"))
    ci.run(heads[1]).job("test", "in_progress")
    assert [line.partition(". See")[0] for line in refusal().splitlines()] == [
        "#1 has 1 new failure (tests/t.py::test_new)",
        "#2 has 1 running job (CI / test)",
        "#3 has 1 missing required job (test)",
    ]

    ci.run(heads[0]).job("test", "failure", log("test_old"))
    ci.run(heads[1]).job("test")
    ci.run(heads[2]).job("test")
    ci.status(heads[2], "docs", "failure")
    assert refusal().startswith("#3 has 1 new failure (docs)")
    ci.status(heads[2], "docs", "success")
    assert me.stack("land", 3, "--json").json["notes"] == ["#1 has 1 failure that it did not cause."]


def test_landing_twice_changes_nothing_however_the_server_marks_it(me, hosted, submitted):
    me.stack("land", 3)
    hosted.pulls[2].merge_commit = None
    before = hosted.push_count
    assert [me.stack("land", number).out for number in (2, 3)] == [f"#{n} has already landed.\n" for n in (2, 3)]
    assert hosted.push_count == before


def test_githubs_merge_button_is_not_taken_for_a_land(me, hosted):
    me.grow("a")
    me.stack("submit")
    me.git("push", "-q", "origin", "origin/gh/maintainer/1/head:gh/maintainer/1/base")
    me.git("push", "-q", "origin", ":gh/maintainer/1/head")
    for command in (["land", 1], ["submit"]):
        assert "was merged only into gh/maintainer/1/base" in me.stack(*command, code=1).err

    me.stack("unlink")
    me.stack("submit")
    me.stack("land", 2)
    assert files(hosted) == ["README", "a"]


def test_it_tells_of_an_approval_of_an_earlier_version(me, hosted, submitted):
    for number in (2, 3):
        reviews.add(hosted, number, "ana", "APPROVED")
    me.amend(0, {"c": "newer\n"})
    me.stack("submit")
    assert me.stack("land", 3, "--json").json["notes"][:-1] == ["#3 was updated after ana approved it."]


def test_a_backport_does_not_take_over_the_pull_request_that_it_copies(me, hosted, submitted):
    me.git("push", "-q", "origin", "main:release/0.6.1")
    me.git("switch", "-qc", "backport", "main")
    me.git("cherry-pick", "work")
    assert "#3 is for main, and work still has" in me.stack("submit", "--base", "release/0.6.1", code=1).err

    me.stack("unlink")
    me.stack("submit", "--base", "release/0.6.1")
    for number in (4, 3):
        me.stack("land", number)
    assert (files(hosted, "release/0.6.1"), hosted.bare.subjects("main")) == (["README", "c"], LANDED)
