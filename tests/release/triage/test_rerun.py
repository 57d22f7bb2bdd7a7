"""`triage rerun` against the fake GitHub."""

import pytest

from tests.support.github import faults
from tests.support.github.routes.actions import CI
from tests.support.github.routes.reruns import finish, queued

from .stories import EXIT_CODE, log

NETWORK = f"curl: (6) Could not resolve host: cache\n{EXIT_CODE}"
FLAKE, BREAK, OLD = log(test_f="OSError: busy"), log(test_a="KeyError: 'lr'"), log(test_z="ValueError: old")


@pytest.fixture
def run(repo, github):
    """A pull request's workflow run. On the trunk, `unit` has flaked and `docs` is broken."""
    first, base = repo.commit("First"), repo.commit("Second")
    repo.git("switch", "-qc", "topic")
    head = repo.commit("A change")
    hosted = github.host(repo, by_path=True)
    hosted.open_pull("topic")
    ci = CI(github, hosted)
    ci.run(first).job("unit", "failure", FLAKE).job("unit", attempt=2)
    ci.run(base).job("unit").job("docs", "failure", OLD)
    return ci.run(head, event="pull_request", branch="topic")


def rerun(repo, *flags, code):
    jobs = repo.release("triage", "rerun", "1", "--json", *flags, code=code).json["jobs"]
    return {each["job"].removeprefix("CI / "): each["action"] for each in jobs}


def test_flakes_and_faults_are_rerun_in_one_request(repo, run, github):
    run.job("unit", "failure", FLAKE).job("build", "failure", NETWORK).job("gpu", "cancelled").job("lint")
    expected = dict.fromkeys(("unit", "build", "gpu"), "rerun")

    assert (rerun(repo, "--dry-run", code=0), github.writes) == (expected, [])
    assert (rerun(repo, code=0), queued(run), len(github.writes)) == (expected, ["unit", "build", "gpu"], 1)
    assert (rerun(repo, code=0), len(github.writes)) == ({}, 1)


def test_beside_a_real_failure_they_are_rerun_one_at_a_time(repo, run):
    run.job("unit", "failure", FLAKE).job("build", "failure", NETWORK)
    run.job("gpu", "failure", BREAK).job("docs", "failure", OLD)
    left = {"gpu": "leave", "docs": "leave"}

    assert (rerun(repo, code=1), queued(run)) == ({"unit": "rerun", "build": "wait", **left}, ["unit"])
    assert (rerun(repo, code=1), queued(run)) == ({"build": "wait", **left}, ["unit"])
    finish(run)
    assert (rerun(repo, code=1), queued(run)) == ({"build": "rerun", **left}, ["build"])


@pytest.mark.parametrize("output", [log(test_f="OSError: busy", test_a="KeyError: 'lr'"), EXIT_CODE, None])
def test_a_job_with_any_other_failure_is_left(repo, run, github, output):
    run.job("unit", "failure", output)

    assert (rerun(repo, code=1), github.writes) == ({"unit": "leave"}, [])


def test_shards_are_decided_one_by_one(repo, run):
    run.job("e2e (shard 1/3)", "failure", NETWORK).job("e2e (shard 2/3)", "failure", NETWORK)
    run.job("e2e (shard 3/3)", "failure", f"KeyError: 'lr'\n{EXIT_CODE}")

    assert rerun(repo, code=1) == {"e2e (shard 1/3)": "rerun", "e2e (shard 2/3)": "wait", "e2e (shard 3/3)": "leave"}


def test_reruns_are_bounded(repo, run, github):
    run.job("build", "failure", NETWORK)
    assert rerun(repo, "--max", "0", code=1) == {"build": "leave"}
    for host in ("mirror", "proxy"):
        rerun(repo, code=0)
        finish(run, build=NETWORK.replace("cache", host))

    assert "the limit is 2" in repo.release("triage", "rerun", "1", code=1).out
    assert len(github.writes) == 2


def test_a_lost_answer_starts_no_second_attempt(repo, run, github, clock):
    run.job("build", "failure", NETWORK)
    github.fail(faults.drop(), on="POST", after=True)

    assert (rerun(repo, code=0), len(github.writes)) == ({"build": "rerun"}, 1)
