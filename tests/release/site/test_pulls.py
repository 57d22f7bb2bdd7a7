"""A pull request's page, from the history alone and from GitHub."""

import pytest

from tests.formats.catalogue import SAMPLES
from tests.release.triage.stories import junit, log
from tests.support.github import faults
from tests.support.github.routes.actions import CI
from tools.release.merging import state as merges
from tools.release.merging.queue import Batch, Queue
from tools.release.project import Project

from .reading import build, ingest, trunk
from .test_benchmarks import record

KEY = "KeyError: 'done'"
RESULT = (SAMPLES / "bench_result/1/result.json").read_text()


def test_the_history_gives_the_verdicts_with_their_evidence(repo):
    _, bad = trunk(repo, None, KEY)
    repo.git("switch", "-qc", "topic")
    ingest(repo, repo.commit("An earlier try"), junit(test_a=None), "--pr", 9)
    head = repo.commit("Add a sampler")
    ingest(repo, head, junit(test_a=KEY, test_sound="ValueError: 2"), "--pr", 9)
    ingest(repo, "f" * 40, junit(test_a=None), "--pr", 2)  # It has landed.
    record(repo, bad, 0.010)
    record(repo, head, 0.012)

    listing = build(repo).open("pulls.html")
    page = listing.click("article a")

    assert listing.texts("article") == ["#9 Add a sampler ❌ 1 New Failure, 1 Unrelated Failure"]
    new, broken = page.texts("article")
    assert f"Passed at the base {bad[:9]}" in new
    assert f"First bad commit: {bad[:9]} Change 1" in broken
    assert page.texts("tbody tr") == ["test_parse none +20.0% 10 ms 12 ms"]


def test_a_head_that_the_clone_lacks_has_no_excuse(repo):
    trunk(repo, KEY)
    ingest(repo, "f" * 40, junit(test_a=KEY), "--pr", 9)
    assert "1 New Failure" in build(repo).open("pulls/9.html").text


@pytest.fixture
def stack(repo, github):
    """Three stacked pull requests. The second and the third wait in the queue."""
    repo.commit("Start")
    hosted = github.host(repo, by_path=True)
    repo.git("switch", "-qc", "work")
    for name in ("First", "Second", "Third"):
        repo.commit(name, {name: ""})
    repo.release("stack", "submit")
    requests = [merges.Request(n, n, "maintainer", "main", (merges.Version(n, "0"),), 0, "queued") for n in (3, 2)]
    state = merges.State(requests=tuple(requests), queues={"main": Queue(Batch("0", (3,), (), 0, 0))})
    merges.record(Project.open(repo.path)).write(state, "Queue")
    return hosted


def test_github_gives_the_verdicts_the_benchmarks_the_stack_and_the_queue(repo, github, stack):
    pull = stack.pulls[2]
    run = CI(github, stack).run(pull.head_sha, event="pull_request", branch=pull.head)
    run.job("tests", "failure", log(test_a=KEY)).job("bench", artifacts={"benchmarks-1": {"result.json": RESULT}})
    writes = len(github.writes)

    first = build(repo, "--fetch")
    page = first.open("pulls/2.html")

    assert page.texts("h2")[0] == "❌ 1 New Failure"
    assert "The gate did not pass." in page.text
    assert page.texts("tbody tr") == ["benchmarks/test_lib.py::test_work slower +19001.8% 4.63 µs 884 µs"]
    assert page.texts("ol li") == ["#3 Third", "#2 Second (this one)", "#1 First"]
    assert "It is number 2 of 2 in the queue for main." in page.text
    assert "number 1 of 2 in the queue for main, and its batch is being tested" in first.open("pulls/3.html").text
    assert "No Checks Found" in first.open("pulls/1.html").text
    assert len(github.writes) == writes


def test_the_stack_and_the_queue_are_still_known_offline(repo, github, stack):
    build(repo, "--fetch")
    repo.git("fetch", "-q", "origin")
    github.calls.clear()
    page = build(repo).open("pulls/2.html")
    assert page.texts("ol li") == ["#3 Third", "#2 Second (this one)", "#1 First"]
    assert "number 2 of 2" in page.text
    assert github.calls == []


@pytest.mark.parametrize("files", [{"result.json": "[1]"}, {"a.json": RESULT, "b.json": RESULT}, b"not a zip"])
def test_a_bad_result_is_reported_on_its_own_page(repo, github, stack, files):
    pull = stack.pulls[1]
    CI(github, stack).run(pull.head_sha, event="pull_request", branch=pull.head).job(
        "b", artifacts={"benchmarks": files}
    )
    page = build(repo, "--fetch").open("pulls/1.html")
    assert "Its benchmarks could not be read." in page.text
    assert "You can merge" in page.text


def test_runs_that_cannot_be_read_are_no_yes(repo, github, stack):
    github.fail(faults.status(500), on="GET .*/actions/runs", times=1000)
    assert build(repo, "--fetch").open("pulls.html").text.count("Not judged") == 3


def test_stored_runs_alone_never_say_that_you_can_merge(repo):
    trunk(repo, None)
    ingest(repo, "f" * 40, junit(test_a=None), "--pr", 9)
    assert build(repo).open("pulls.html").texts("article") == ["#9 The stored runs show nothing that blocks"]
