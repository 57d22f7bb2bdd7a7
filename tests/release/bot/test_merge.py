"""`merge`, with no queue."""

import itertools
import time

import pytest

from tests.support.community import CI_FILE, failing
from tests.support.github import events
from tests.support.github.routes import issues, merging, reviews
from tools.release.stacks import targets

BREAK = failing(test_a="KeyError: 'lr'")


def refusal(team, number, words="merge"):
    before = team.hosted.branches()
    reply = team.say(number, f"@rlbot {words}", code=1).reply
    assert team.hosted.branches() == before
    return reply


def waiting(team, name="a"):
    """A merge that waits for a run."""
    number = team.open(name)
    team.approve(number)
    run = team.test(number, tests="in_progress")
    command = team.say(number, "@rlbot merge")
    assert "waits for CI / tests" in command.reply
    return command, run


def test_an_approved_pull_request_that_has_passed_is_squashed(team):
    command = team.say(team.ready("a"), "@rlbot merge")
    assert (command.reactions, command.reply) == (["+1"], "✅ Merged #1 into `main`.")
    assert team.hosted.bare.subjects("main") == ["Start", "Add a (#1)"]
    assert "already been merged" in team.say(1, "@rlbot merge").reply


def test_it_lands_on_its_own_base_by_a_method_that_is_allowed(team):
    team.push("release/0.6", {"old": "old\n"}, start="main")
    team.hosted.records["settings"]["merge methods"] = ("merge",)
    team.say(team.ready("a", base="release/0.6"), "@rlbot merge")
    assert (team.files(), team.files("release/0.6")) == ([], ["a", "old"])
    assert team.hosted.bare.subjects("release/0.6")[-1].startswith("Merge pull request #1")


def test_it_waits_with_no_job_running_and_edits_its_one_comment(team):
    command, run = waiting(team)
    team.finish(run)
    assert (team.files(), team.said_by_bot(1)) == (["a"], [command.reply])
    assert command.reply.startswith("✅ Merged")


def test_another_systems_status_is_waited_for(team):
    head = team.hosted.pulls[team.ready("a")].head_sha
    team.ci.protect("main", "circle")
    assert "required jobs to start: circle" in team.say(1, "@rlbot merge").reply
    team.ci.status(head, "circle", "success")
    team.deliver(events.status(team.hosted, head, "circle", "success"))
    assert team.files() == ["a"]


def test_no_checks_pass_only_where_no_workflow_tests_pull_requests(team):
    for name in "ab":
        team.approve(team.open(name))
    assert "No checks ran" in team.say(1, "@rlbot merge").reply
    team.push("main", CI_FILE)
    team.ci.status(team.hosted.pulls[2].head_sha, "rlbot / agreement", "success")
    assert "has no checks yet" in team.say(2, "@rlbot merge").reply
    assert team.files() == ["a"]


def test_another_check_does_not_stand_in_for_a_workflow_that_never_ran(start):
    team = start(files=CI_FILE)
    team.approve(team.open("a", title="Add a [skip ci]"))
    team.ci.status(team.hosted.pulls[1].head_sha, "docs preview", "success")
    command = team.say(1, "@rlbot merge")
    assert (team.files(), "no run of .github/workflows/ci.yml" in command.reply) == ([], True)
    team.finish(team.test(1))
    assert team.files() == ["a"]


@pytest.mark.parametrize(
    ("settings", "trigger"),
    [
        ("[triage]\nrequired = ['lint']\n", "pull_request"),
        ("[triage]\nignored = ['CI / *']\n", "pull_request"),
        (None, "{pull_request: {paths: [src/**]}}"),
        (None, "{pull_request: {types: [synchronize]}}"),
    ],
)
def test_a_workflow_that_need_not_run_is_not_waited_for(start, settings, trigger):
    team = start(settings, dict.fromkeys(CI_FILE, f"name: CI\non: {trigger}\n"))
    team.approve(team.open("a"))
    team.ci.status(team.hosted.pulls[1].head_sha, "lint", "success")
    team.say(1, "@rlbot merge")
    assert team.files() == ["a"]


def test_the_bot_does_not_wait_for_its_own_job(team):
    head = team.hosted.pulls[team.ready("a")].head_sha
    team.ci.run(head, "rlbot", "pull_request_target").job("handle the event", "in_progress")
    team.say(1, "@rlbot merge")
    assert team.files() == ["a"]


def test_a_new_failure_ends_it_and_the_trunks_own_does_not(team):
    command, run = waiting(team)
    team.finish(run, tests=BREAK)
    assert "new failures" in command.reply
    team.finish(run)
    assert team.files() == []

    team.ci.run(team.hosted.branches()["main"]).job("tests", "failure", BREAK)
    team.test(1, tests=BREAK)
    assert "did not cause" in team.say(1, "@rlbot merge").reply
    assert team.files() == ["a"]


def test_triage_excuses_only_so_many_jobs(start):
    team = start("[merge]\nmax-excused = 1\n")
    team.ci.run(team.hosted.branches()["main"]).job("one", "failure", BREAK).job("two", "failure", BREAK)
    team.approve(team.open("a"))
    team.test(1, one=BREAK, two=BREAK)
    assert "the limit is 1" in refusal(team, 1)


@pytest.mark.parametrize(("later", "files"), [("success", ["a"]), (BREAK, [])])
def test_i_ignores_what_has_failed_and_waits_for_the_rest(team, later, files):
    team.approve(team.open("a"))
    run = team.test(1, lint=BREAK, tests="in_progress")
    assert "waits for CI / tests" in team.say(1, "@rlbot merge -i").reply
    team.finish(run, lint=BREAK, tests=later)
    assert team.files() == files


def test_f_skips_the_checks_but_not_the_approval(team):
    team.test(team.open("a"), tests=BREAK, slow="in_progress")
    assert "0 approvals" in refusal(team, 1, "merge -f 'lint is down'")
    team.approve(1)
    assert "said: lint is down" in team.say(1, "@rlbot merge -f 'lint is down'").reply
    assert team.files() == ["a"]


def test_what_stands_in_the_way_is_named(team):
    team.ready("a", {"README": "mine\n"})
    team.push("main", {"README": "theirs\n"})
    assert "conflicts with main in README" in refusal(team, 1)
    assert "is a draft" in refusal(team, team.ready("b", draft=True))
    reviews.add(team.hosted, team.ready("c"), "critic", "CHANGES_REQUESTED")
    assert "changes requested by critic" in refusal(team, 3)
    team.approve(team.open("d"), by="stranger")
    assert "0 approvals" in refusal(team, 4)
    team.test(team.ready("e"), tests="cancelled")
    team.hosted.pulls[5].state = "closed"
    assert "is closed" in refusal(team, 5)
    merging.protect(team.hosted, "main", approvals=2, visible=False)
    assert "At least 2 approving" in refusal(team, team.ready("f"))


@pytest.mark.parametrize("told", [True, False])
def test_a_push_cancels_it_even_if_that_is_approved_and_passes(team, told):
    command, _ = waiting(team)
    before, after = team.hosted.pulls[1].head_sha, team.push("a", {"a": "other\n"})
    if told:
        team.tell(1, "synchronize", before=before, after=after)
    team.approve(1)
    team.finish(team.test(1))
    team.deliver(command.event)
    assert (team.files(), "was pushed to" in command.reply) == ([], True)


def test_so_does_a_push_that_is_taken_back(team):
    command, run = waiting(team)
    before, after = team.hosted.pulls[1].head_sha, team.push("a", {"a": "other\n"})
    team.clone.git("push", "-qf", "origin", f"{before}:a")
    team.tell(1, "synchronize", before=before, after=after)
    team.finish(run)
    assert (team.files(), "cancelled" in command.reply) == ([], True)


def test_so_does_a_push_before_the_comments_job_starts(start):
    team = start("[merge]\napprovals = 0\n")
    command = team.write(team.ready("a"), "@rlbot merge -f 'it is urgent'")
    team.push("a", {"a": "other\n"})
    team.deliver(command.event, code=1)
    assert (team.files(), "was pushed to" in command.reply) == ([], True)


def test_the_late_event_of_an_earlier_push_does_not(team):
    command, run = waiting(team)
    team.tell(1, "synchronize", before=team.hosted.branches()["main"], after=team.hosted.pulls[1].head_sha)
    team.finish(run)
    assert command.reply.startswith("✅")


def test_another_base_cancels_it_and_needs_another_approval(team):
    team.push("release/0.6", {"old": "old\n"}, start="main")
    command, run = waiting(team)
    team.hosted.pulls[1].base = "release/0.6"
    issues.add_event(team.hosted, 1, "base_ref_changed", "author")
    team.finish(run)
    assert "now goes into release/0.6" in command.reply
    assert "changed since reviewer approved" in refusal(team, 1)


def test_permission_and_approval_are_checked_again_at_the_end(team):
    (first, run), (second, other) = waiting(team, "a"), waiting(team, "b")
    reviews.add(team.hosted, 2, "reviewer", "DISMISSED")
    team.finish(other)
    team.hosted.records["permissions"]["maintainer"] = "read"
    team.finish(run)
    assert (team.files(), "not have write access" in first.reply, "0 approvals" in second.reply) == ([], True, True)


def test_cancel_a_later_merge_and_the_timeout_each_end_a_request(team, monkeypatch):
    first, run = waiting(team)
    second = team.say(1, "@rlbot merge")
    team.say(1, "@rlbot cancel")
    third = team.say(1, "@rlbot merge")
    later = time.time() + 401 * 60
    monkeypatch.setattr(time, "time", lambda: later)
    team.tick()
    team.finish(run)
    assert "taken its place" in first.reply
    assert "maintainer cancelled" in second.reply
    assert ("after 400 minutes" in third.reply, team.files()) == (True, [])


def test_cancel_holds_though_its_job_runs_before_that_of_the_merge(team):
    team.stack("a", "b")
    merge = team.write(2, "@rlbot merge")
    cancel = team.say(1, "@rlbot cancel")
    team.deliver(merge.event, code=1)
    assert (team.files(), "maintainer cancelled" in merge.reply, cancel.reply[0]) == ([], True, "✅")
    team.say(2, "@rlbot merge")
    assert team.files() == ["a", "b"]


def test_an_earlier_merge_whose_job_runs_late_does_not_replace_a_later_one(team):
    team.approve(team.open("a"))
    team.test(1, tests="in_progress")
    forced = team.write(1, "@rlbot merge -f 'in a hurry'")
    patient = team.say(1, "@rlbot merge")
    team.deliver(forced.event, code=1)
    assert (team.files(), "taken its place" in forced.reply, patient.reply[0]) == ([], True, "⏳")


def test_cancel_does_not_claim_to_stop_githubs_own_queue(team):
    merging.add_rule(team.hosted, "main", "merge_queue")
    for number in (team.ready("a"), *team.stack("b")):
        team.say(number, "@rlbot merge")
        assert "take it out" in refusal(team, number, "cancel")


def test_an_open_incident_holds_it_back_but_not_a_forced_one(team):
    team.ready("a"), team.ready("fix")
    issues.add(team.hosted, "MERGE BLOCKING, says anyone", labels=["ci: sev"], login="stranger")
    issues.add(team.hosted, "Slow runners", "<!-- Write MERGE BLOCKING to stop merges -->", ["ci: sev"])
    incident = issues.add(team.hosted, "Runners are down", "MERGE BLOCKING", ["ci: sev"])
    assert "Runners are down" in team.say(1, "@rlbot merge").reply
    team.say(2, "@rlbot merge -f 'mends the runners'")
    assert team.files() == ["fix"]
    incident["state"] = "closed"
    team.deliver(events.issue(team.hosted, incident["number"], "closed"))
    assert team.files() == ["a", "fix"]


def test_r_rebases_and_waits_for_the_new_heads_checks(team):
    team.ready("a")
    tip = team.push("main", {"b": "b\n"})
    before, command = team.hosted.pulls[1].head_sha, team.say(1, "@rlbot merge -r")
    assert (team.hosted.bare.sha("a^"), "no checks yet" in command.reply) == (tip, True)
    team.tell(1, "synchronize", before=before, after=team.hosted.pulls[1].head_sha)
    team.finish(team.test(1))
    assert team.files() == ["a", "b"]


def test_a_stack_lands_up_to_the_pull_request_and_each_needs_its_approval(team):
    team.stack("a", "b", "c")
    reviews.add(team.hosted, 1, "reviewer", "DISMISSED")
    assert "1 has 0 approvals" in refusal(team, 2)
    team.approve(1)
    assert team.say(2, "@rlbot merge").reply == "✅ Merged #1, #2 into `main`."
    assert team.hosted.bare.subjects("main") == ["Start", "Add a (#1)", "Add b (#2)"]
    assert [pull.merged for pull in team.hosted.pulls.values()] == [True, True, False]


@pytest.mark.parametrize("reads_before", [0, 1])
def test_a_stack_that_someone_lands_while_it_is_being_read_is_not_refused(team, monkeypatch, reads_before):
    top = team.stack("a", "b")[-1]
    origin_of, reads = targets.origin_of, itertools.count()

    def land_meanwhile(*arguments):
        if next(reads) == reads_before:
            team.new_runner().release("stack", "land", top)
        return origin_of(*arguments)

    monkeypatch.setattr(targets, "origin_of", land_meanwhile)
    assert team.say(top, "@rlbot merge").reply.startswith("✅")


def test_a_push_lower_in_the_stack_cancels_it(team):
    team.stack("a", "b")
    run = team.test(2, tests="in_progress")
    command = team.say(2, "@rlbot merge")
    team.push("gh/maintainer/1/head", {"a": "other\n"})
    team.finish(run)
    assert (team.files(), "was pushed to" in command.reply) == ([], True)


def test_a_stack_is_rebased_and_merged(team):
    team.stack("a", "b")
    team.push("main", {"c": "c\n"})
    command = team.say(2, "@rlbot merge -r main")
    team.test(1)
    team.finish(team.test(2))
    assert (team.files(), command.reply) == (["a", "b", "c"], "✅ Merged #1, #2 into `main`.")


def test_a_stack_goes_through_a_pull_request_where_the_trunk_takes_no_push(team):
    team.stack("a", "b")
    merging.protect(team.hosted, "main", approvals=1)
    command = team.say(2, "@rlbot merge")
    assert "only by a pull request" in command.reply
    team.approve(3)
    team.tick()
    assert (team.files(), command.reply[0], list(team.hosted.branches())) == (["a", "b"], "✅", ["main"])


def test_a_fork_cannot_pass_for_a_stack(team):
    team.stack("a")
    team.hosted.records["forks"][1] = "eve/widgets"
    assert "belongs to a stack" in refusal(team, 1)


def test_a_pull_request_from_a_fork_is_merged_without_a_checkout(team):
    team.hosted.records["forks"][team.ready("a")] = "eve/widgets"
    before = team.runner.sha("HEAD")
    team.say(1, "@rlbot merge")
    assert (team.files(), team.runner.sha("HEAD"), (team.runner.path / "a").exists()) == (["a"], before, False)


def test_githubs_own_queue_is_used_where_there_is_one(queued):
    merging.add_rule(queued.hosted, "main", "merge_queue")
    head = queued.hosted.pulls[queued.ready("a")].head_sha
    assert "GitHub's merge queue" in queued.say(1, "@rlbot merge").reply
    assert (queued.hosted.records["merge queue"], queued.batch(), queued.files()) == ({1: head}, None, [])

    [number] = queued.stack("b")
    assert "lands through" in queued.say(number, "@rlbot merge").reply
    assert list(queued.hosted.records["merge queue"]) == [1, number + 1]


def test_the_trunks_workflows_are_started_after_a_merge_by_the_workflows_token(start):
    team = start(files=CI_FILE)
    team.landed("a")
    last = list(team.hosted.records["runs"].values())[-1].fields
    assert (last["event"], last["head_sha"]) == ("workflow_dispatch", team.hosted.branches()["main"])


def test_a_shallow_clone_with_no_identity_is_enough(team, tmp_path, monkeypatch):
    team.stack("a")
    team.push("main", {"b": "b\n"})
    team.runner = team.hosted.bare.clone(tmp_path / "shallow", "--depth=1")
    team.runner.git("config", "user.name", "")
    team.say(1, "@rlbot merge")
    assert team.hosted.bare.git("log", "-1", "--format=%s, by %cn", "main") == "Add a (#1), by github-actions[bot]"


@pytest.mark.slow
def test_two_pull_requests_of_one_stack_at_once_land_each_commit_once(team):
    team.stack("a", "b")
    commands = [team.write(number, "@rlbot merge") for number in (1, 2)]
    assert team.deliver_at_once(*(command.event for command in commands)) == [0, 0]
    assert team.hosted.bare.subjects("main") == ["Start", "Add a (#1)", "Add b (#2)"]
    assert [command.reply[0] for command in commands] == ["✅", "✅"]
