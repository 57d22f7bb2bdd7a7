"""`land` under branch protection, rulesets and the filters of workflows."""

import pytest

from tests.support.github import faults
from tests.support.github.routes import comments, merging, reviews
from tests.support.github.routes.actions import CI

from .stories import files, states

WORKFLOW = ".github/workflows/test.yml"


@pytest.fixture
def one(me, hosted):
    """Pull request 1, which adds the file a."""
    me.grow("a")
    me.stack("submit")


def methods_tried(github):
    return [call.json["merge_method"] for call in github.calls if call.method == "PUT"]


def pull_rule(hosted, approvals=0, **more):
    merging.add_rule(hosted, "main", "pull_request", required_approving_review_count=approvals, **more)


@pytest.mark.parametrize(
    ("allowed", "other_rule", "method"),
    [
        ([["squash"]], None, "squash"),
        ([["rebase", "merge"], ["merge", "squash"]], None, "merge"),
        ([["merge", "squash"]], "required_linear_history", "squash"),
        ([], "required_signatures", "squash"),
    ],
)
def test_the_merge_method_is_one_that_every_rule_allows(me, hosted, github, one, allowed, other_rule, method):
    for methods in allowed:
        pull_rule(hosted, allowed_merge_methods=methods)
    if other_rule:
        merging.add_rule(hosted, "main", other_rule)
    me.stack("land", 1)
    assert (methods_tried(github), files(hosted)) == ([method], ["README", "a"])


def test_a_rule_that_the_token_cannot_read_is_learned_from_the_refusals(me, hosted, github, one):
    merging.protect(hosted, "main", visible=False, switches=["required_signatures"])
    me.stack("land", 1)
    assert methods_tried(github) == ["rebase", "merge", "squash"]


@pytest.mark.parametrize(
    ("rule", "said"), [("required_signatures", "No merge method meets"), ("merge_queue", "Add it to the merge queue")]
)
def test_where_no_merge_can_work_it_says_what_would(me, hosted, github, one, rule, said):
    pull_rule(hosted, allowed_merge_methods=["rebase"])
    merging.add_rule(hosted, "main", rule)
    assert said in me.stack("land", 1, code=1).out
    assert methods_tried(github) == []


def test_an_admin_needs_the_branchs_approvals(me, hosted, one):
    merging.protect(hosted, "main", approvals=2, enforce_admins=False)
    reviews.add(hosted, 1, "ana", "APPROVED")
    assert "#1 has 1 approval, and the rules of main require 2" in me.stack("land", 1, code=1).out
    reviews.add(hosted, 1, "bo", "APPROVED")
    assert me.stack("land", 1, "--json").json["landing_pr"] is None


@pytest.mark.parametrize("approved", [1, 2])
def test_a_bypass_does_not_merge_a_landing_pull_request_unapproved(me, hosted, one, approved):
    pull_rule(hosted, 1, bypassed=True)
    assert "#2 has 0 approvals, and the rules of main require 1" in me.stack("land", 1, code=1).out
    reviews.add(hosted, approved, "ana", "APPROVED")
    me.stack("land", 1)
    assert states(hosted) == ["merged"] * 2


def test_an_override_takes_a_reason_and_posts_it(me, hosted, github, one):
    merging.protect(hosted, "main", approvals=1, enforce_admins=False)
    writes = github.writes
    assert "needs a reason" in me.stack("land", 1, "--override", " ", code=2).err
    assert "overridden: #1 has 0 approvals" in me.stack("land", 1, "--override", "Why", "--dry-run").out
    assert github.writes == writes

    me.stack("land", 1, "--override", "main is broken for @everyone")
    [comment] = comments.on(hosted, 1)
    assert "main is broken for @&#8203;everyone" in comment["body"]
    assert files(hosted) == ["README", "a"]


@pytest.mark.parametrize("rule", ["dismiss_stale_reviews", "require_last_push_approval"])
def test_an_approval_goes_stale_where_the_rules_say_so(me, hosted, one, rule):
    merging.protect(hosted, "main", approvals=1, enforce_admins=False, reviews={rule: True})
    reviews.add(hosted, 1, "ana", "APPROVED")
    me.amend(0, {"a": "newer\n"})
    me.stack("submit")
    assert "of its latest version" in me.stack("land", 1, code=1).out
    reviews.add(hosted, 1, "ana", "APPROVED")
    me.stack("land", 1)


def test_protection_that_could_not_be_read_is_named(me, hosted, one):
    merging.protect(hosted, "main", approvals=1, visible=False, enforce_admins=False)
    assert "cannot read the protection of main" in me.stack("land", 1).out


def test_an_approval_counts_by_permission_and_not_by_label(me, hosted, github, one):
    me.write({"rlrelease.toml": "[stack]\napprovals = 1\n"})
    hosted.records["permissions"]["reader"] = "read"
    reviews.add(hosted, 1, "reader", "APPROVED", association="MEMBER")
    assert "0 approvals" in me.stack("land", 1, code=1).out

    github.fail(faults.status(403), on="/permission")
    me.stack("land", 1, "--dry-run")

    reviews.add(hosted, 1, "private-member", "APPROVED", association="CONTRIBUTOR")
    me.stack("land", 1)


@pytest.mark.parametrize("failed", [False, True])
def test_only_required_jobs_are_waited_for(me, hosted, github, one, failed):
    ci, head = CI(github, hosted), hosted.pulls[1].head_sha
    run = ci.run(head, "CI / Linux", "pull_request").job("test").job("slow", "in_progress").job("extra", "cancelled")
    if failed:
        run.job("flaky", "failure").job("flaky", attempt=2)
    ci.status(head, "hold-gpu", "pending")
    assert "2 running jobs" in me.stack("land", 1, code=1).out
    for required in ("hold-gpu", "slow", "extra", "absent"):
        ci.protect("main", "test", required)
        me.stack("land", 1, code=1)

    ci.protect("main", "test")
    assert "3 unfinished jobs" in me.stack("land", 1).out


@pytest.mark.parametrize("workflow", ["CI", "CI / Linux"])
def test_a_pattern_waits_for_the_jobs_that_a_run_may_yet_add(me, hosted, github, one, workflow):
    me.write({"rlrelease.toml": '[triage]\nrequired = ["test*"]\n'})
    run = CI(github, hosted).run(hosted.pulls[1].head_sha, workflow, "pull_request")
    run.job("test-docs").job("matrix", "in_progress")
    me.stack("land", 1, code=1)
    run.jobs[1].update(status="completed", conclusion="success")
    me.stack("land", 1)


@pytest.mark.parametrize("required", [[], ["test"]])
def test_ci_that_skips_stacks_is_named_with_its_cure(me, hosted, github, required):
    CI(github, hosted).protect("main", *required)
    me.commit("Add CI", {WORKFLOW: "on:\n  pull_request:\n    branches: [main]\n"})
    advice = f'`on.pull_request.branches` in {WORKFLOW} leaves out gh/maintainer/1/base. Add "gh/*/*/base"'
    assert advice in me.stack("submit").err
    assert advice in me.stack("land", 1, code=1).out
    me.stack("land", 1, "--override", "Tested by hand", "--dry-run", code=len(required))

    me.amend(0, {WORKFLOW: "on:\n  pull_request:\n    branches: [main, gh/*/*/base]\n"})
    assert "warning" not in me.stack("submit").err
    CI(github, hosted).run(hosted.pulls[1].head_sha, event="pull_request").job("test")
    assert me.stack("land", 1, "--json").json["notes"] == []


def test_a_required_job_that_never_starts_gets_a_hint(me, hosted, github, one):
    CI(github, hosted).protect("main", "test")
    assert "gh/*/*/base" in me.stack("land", 1, code=1).out
    assert "gh/*/*/base" in me.release("triage", "pr", 1, code=1).out
