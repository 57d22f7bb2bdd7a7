"""The grid's verdicts, and the way from a red cell to its cause."""

import pytest

from tests.release.triage.stories import EXIT_CODE, junit, log
from tests.support.github.routes.actions import CI
from tools.release.site import trunk as grid
from tools.release.triage import hindsight

from .reading import build, ingest, trunk

KEY, VALUE, BUSY = "KeyError: 'done'", "ValueError: no such env", "OSError: the port is busy"


@pytest.mark.parametrize(
    ("outcomes", "marks"),
    [
        ([None, KEY, KEY, KEY, None], "✓XBB✓"),
        ([None, KEY, KEY, VALUE, VALUE], "✓XBXB"),
        ([None, (), KEY, (), KEY], "✓-X-B"),
        ([KEY, KEY], "XB"),
        ([None, (BUSY, None), None], "✓F✓"),
        ([None, BUSY, None], "✓X✓"),
        ([None, BUSY, None, BUSY, None], "✓F✓F✓"),
        ([None, (BUSY, None), BUSY], "✓FF"),
        # A flaky test can be broken too: in another way, or for too long.
        ([None, (BUSY, None), KEY], "✓FX"),
        ([None, (BUSY, None), KEY, None], "✓FX✓"),
        ([None, (BUSY, None), BUSY, BUSY], "✓FXB"),
        ([None, (BUSY, None), BUSY, BUSY, BUSY, None], "✓FXBB✓"),
    ],
)
def test_each_cell_has_its_verdict(repo, outcomes, marks):
    trunk(repo, *outcomes)
    assert build(repo).marks() == marks


def test_a_failure_that_a_revert_ended_is_no_flake(repo):
    for outcome in (None, BUSY, "revert", BUSY, "revert"):
        subject = 'Revert "A change"' if outcome == "revert" else "A change"
        ingest(repo, repo.commit(subject), junit(test_a=outcome if outcome == BUSY else None))
    assert build(repo).marks() == "✓X✓X✓"


def test_a_red_cell_leads_to_its_test_its_log_and_the_first_bad_commit(repo):
    good, bad, *_ = trunk(repo, None, (), (), None)
    for commit in (bad, "HEAD~"):
        ingest(repo, commit, "Setting up\n" * 99 + log(test_a=KEY))

    cell = build(repo).click("td.broken-trunk a")

    assert "tests/test_x.py::test_a" in cell.text
    assert cell.texts("mark") == [f"101 > FAILED tests/test_x.py::test_a - {KEY}"]
    assert cell.texts("pre.log")[0].startswith("76 Setting up")
    assert cell.facts() == {
        "First bad commit": f"{bad[:9]} Change 1",
        "Last pass": f"{good[:9]} Change 0",
        "Passes again at": f"{repo.sha('HEAD')[:9]} Change 3",
    }
    assert "It passed at the commit before." in cell.click("dd a").text


def test_untested_commits_may_be_to_blame(repo):
    trunk(repo, None, (), (), KEY)
    page = build(repo)
    assert "It was not run at the 2 commits before this one." in page.click("td.new a").text
    assert "or one of the commits before it" in page.texts("#failing-now")[0]


def test_the_first_page_lists_only_what_still_fails(repo):
    _, bad, _ = trunk(repo, None, KEY, KEY)
    assert f"First bad commit: {bad[:9]} Change 1" in build(repo).texts("#failing-now")[0]
    trunk(repo, None)
    assert build(repo).texts("#failing-now") == []


def test_shards_share_a_column_and_a_test_may_move_between_them(repo):
    for failing in (1, 2):
        commit = repo.commit("A change")
        for shard in (1, 2):
            report = junit(test_a=KEY) if shard == failing else junit(test_b=None)
            ingest(repo, commit, report, job=f"tests (shard {shard}/2)")
    page = build(repo)
    assert (page.texts("thead th")[1:], page.marks()) == (["tests (*)"], "XB")


@pytest.mark.parametrize(("word", "mark"), [("cancelled", "C"), ("pending", "…"), ("skipped", "S"), ("failure", "X")])
def test_a_job_that_did_not_pass_is_never_shown_as_passed(repo, word, mark):
    for _ in range(2):
        repo.release("triage", "ingest", "--commit", repo.commit("A change"), "--job", "tests", "--conclusion", word)
    assert build(repo).marks() == mark * 2


def test_a_failure_with_no_cause_is_flaky_only_if_a_retry_passed(repo):
    for words in (["success"], ["failure"], ["success"], ["failure", "success"], ["failure"]):
        commit = repo.commit("A change")
        for attempt, word in enumerate(words, 1):
            ingest(repo, commit, EXIT_CODE if word == "failure" else "ok\n", "--attempt", attempt, "--conclusion", word)
    assert build(repo).marks() == "✓X✓FX"


def test_failures_past_the_limit_are_counted_and_not_excused(repo, monkeypatch):
    monkeypatch.setattr(hindsight, "MOST_FAILURES", 1)
    trunk(repo, None, (BUSY, None))
    ingest(repo, repo.commit("A change"), junit(test_a=BUSY, test_sound=KEY))
    page = build(repo)
    assert page.marks() == "✓FX"
    assert "1 more failure not shown or judged" in page.click("td.new a").text


def test_viable_strict_is_marked_and_ignored_jobs_are_left_out(repo):
    good, _ = trunk(repo, None, KEY)
    ingest(repo, good, junit(test_z=KEY), job="nightly")
    repo.write({"rlrelease.toml": "[triage]\nignored = ['nightly']\n"})
    repo.release("triage", "viable")
    page = build(repo)
    assert page.texts("tr.viable th") == [f"{good[:9]} viable/strict #1 Change 0"]
    assert page.texts("thead th")[1:] == ["tests"]


def test_older_commits_are_on_later_pages(repo, monkeypatch):
    monkeypatch.setattr(grid, "_MOST_ROWS", 5)
    trunk(repo, None, *[KEY] * 6)
    page = build(repo)
    assert (page.click("a[data-filtered]").marks(), page.marks()) == ("✓X", "BBBBB")


def failing_now(repo):
    return build(repo).texts("#failing-now .card")


@pytest.mark.parametrize("report", [junit, log])
def test_a_mended_or_deleted_test_is_not_listed_while_its_job_stays_red(repo, report):
    trunk(repo, None)
    for failures in ({"test_a": KEY}, {"test_b": VALUE}):
        ingest(repo, repo.commit("A change"), report(**failures))
    assert [card.split()[0] for card in failing_now(repo)] == ["tests/test_x.py::test_b"]

    ingest(repo, back := repo.commit("Break it again"), report(test_a=KEY))
    [card] = failing_now(repo)
    assert f"First bad commit: {back[:9]}" in card


def test_a_job_that_died_early_does_not_end_a_breakage(repo):
    trunk(repo, None, KEY)
    ingest(repo, repo.commit("A change"), EXIT_CODE)
    trunk(repo, KEY)
    assert build(repo).marks() == "✓XXB"


def test_an_outage_does_not_hide_a_breakage(repo):
    _, bad = trunk(repo, None, KEY)
    ingest(repo, repo.commit("A change"), f"curl: (6) Could not resolve host: example.invalid\n{EXIT_CODE}")
    assert build(repo).marks() == "✓XF"
    assert f"First bad commit: {bad[:9]}" in failing_now(repo)[0]


@pytest.mark.parametrize("message", [KEY, VALUE])
def test_more_broken_tests_are_new_even_past_the_limit(repo, message):
    for broken in (0, 25, 25, 40):
        tests = {f"test_{n}": None if n >= broken else KEY if n < 25 else message for n in range(40)}
        ingest(repo, repo.commit("A change"), junit(**tests))
    page = build(repo)
    assert page.marks() == "✓XBX"
    assert message in page.click("td.new a").text


@pytest.mark.parametrize("is_skipped", [True, False])
def test_a_red_shard_that_did_not_run_again_is_no_pass(repo, is_skipped):
    for message in (None, KEY, "absent"):
        ingest(repo, commit := repo.commit("A change"), junit(test_b=None), job="tests 1/2")
        if message != "absent":
            ingest(repo, commit, junit(test_a=message), job="tests 2/2")
    if is_skipped:
        repo.release("triage", "ingest", "--commit", commit, "--job", "tests 2/2", "--conclusion", "skipped")
    assert build(repo).marks() == "✓X?"
    assert failing_now(repo)[0].endswith("The job last finished 1 commit ago.")

    commit = repo.commit("Use three shards")
    for shard in (1, 2, 3):
        ingest(repo, commit, log(), "--conclusion", "success", job=f"tests {shard}/3")
    assert (build(repo).marks(), failing_now(repo)) == ("✓X?✓", [])


def test_one_breakage_is_one_entry_however_many_jobs_it_fails(repo):
    for first, second in ((None, None), (KEY, None), (KEY, VALUE)):
        ingest(repo, commit := repo.commit("A change"), junit(test_a=first), job="cuda")
        for job in "abcdef":
            ingest(repo, commit, junit(test_b=second, test_c=second), job=job)
    newer, older = failing_now(repo)
    assert "and 11 more failures in 6 jobs" in newer
    assert older.startswith("tests/test_x.py::test_a in cuda First bad commit")


def test_a_workflow_that_cannot_start_is_red_until_it_does_and_a_running_one_is_shown(repo, github):
    broken, mended = repo.commit("Break the workflow"), repo.commit("Mend it")
    ci = CI(github, github.host(repo, by_path=True))
    ci.run(broken, state="startup_failure")
    repo.release("triage", "fetch")
    assert "The workflow failed outside any job. in CI No cause is known." in failing_now(repo)[0]

    run = ci.run(mended).job("lint", "failure", log(test_a=KEY)).job("tests", "in_progress")
    repo.release("triage", "fetch")
    assert [build(repo).marks(column) for column in range(3)] == ["X-", "-X", "-…"]
    assert [card.split()[0] for card in failing_now(repo)] == ["tests/test_x.py::test_a"]

    run.jobs[-1] |= {"status": "completed", "conclusion": "success"}
    repo.release("triage", "fetch")
    assert build(repo).marks(2) == "-✓"
