"""`triage viable`."""

import pytest

from tests.support.github.routes.actions import CI


def test_it_advances_to_the_newest_commit_whose_required_jobs_passed(repo, github):
    trunk = [repo.commit(f"Step {step}") for step in range(5)]
    hosted = github.host(repo, by_path=True)
    ci = CI(github, hosted)
    ci.protect("main", "test", "lint")
    assert "No commit has passed" in repo.release("triage", "viable", code=1).out

    ci.run(trunk[0]).job("test").job("lint")
    ci.run(trunk[1]).job("test", "failure").job("lint").job("optional", "failure").job("test", attempt=2)
    ci.run(trunk[2]).job("test", "failure").job("lint")
    ci.run(trunk[3]).job("test")
    last = ci.run(trunk[4]).job("test", "in_progress").job("lint")
    planned = repo.release("triage", "viable", "--dry-run", "--json").json
    reasons = [each["reason"] for each in planned["passed_over"]]
    assert reasons == ["CI / test: pending", "lint: missing", "CI / test: failure"]
    assert "viable/strict" not in hosted.branches()

    repo.release("triage", "viable")
    assert hosted.branches()["viable/strict"] == trunk[1]
    assert "stays at" in repo.release("triage", "viable").out
    last.jobs[0].update(status="completed", conclusion="success")
    moved = repo.release("triage", "viable", "--json").json
    assert (moved["previous"], moved["tip"]) == (trunk[1], trunk[4])
    assert hosted.branches()["viable/strict"] == trunk[4]


def test_without_github_it_goes_by_the_history_and_only_forward(repo):
    good, bad = repo.commit("Good"), repo.commit("Bad")
    for commit, job, word in ((good, "test", "success"), (bad, "test", "success"), (bad, "lint", "failure")):
        repo.release("triage", "ingest", "--commit", commit, "--job", job, "--conclusion", word)
    repo.release("triage", "viable")
    assert repo.sha("viable/strict") == good

    repo.git("switch", "-q", "viable/strict")
    stray = repo.commit("Stray")
    assert "not on main" in repo.release("triage", "viable", code=1).err
    assert repo.sha("viable/strict") == stray


@pytest.mark.parametrize("event", ["dynamic", "issues", "release", "deployment_status"])
def test_a_run_that_tests_nothing_neither_blocks_nor_passes_a_commit(repo, github, event):
    tested, untested = repo.commit("Tested"), repo.commit("Untested")
    ci = CI(github, github.host(repo, by_path=True))
    ci.run(tested).job("test")
    ci.run(tested, "Chores", event).job("chore", "failure")
    ci.run(untested, "Chores", event).job("chore")
    assert repo.release("triage", "viable", "--json").json["tip"] == tested


def test_a_required_job_counts_whatever_started_it_and_whatever_its_workflow_is_called(repo, github):
    good, bad = repo.commit("Good"), repo.commit("Bad")
    ci = CI(github, github.host(repo, by_path=True))
    ci.protect("main", "test", "Analyze")
    for commit, state in ((good, "success"), (bad, "failure")):
        ci.run(commit, "CI / Linux").job("test")
        ci.run(commit, "CodeQL", "dynamic").job("Analyze", state)
    assert repo.release("triage", "viable", "--json").json["tip"] == good
