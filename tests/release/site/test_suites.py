"""The page of flaky, quarantined and slow tests, and of jobs' time to signal."""

import random

import pytest

from tests.release.triage.stories import junit
from tests.support.github.routes.actions import CI

from .reading import build, ingest, trunk

BUSY = "OSError: the port is busy"


def timed(**seconds):
    cases = "".join(f'<testcase classname="t" name="{name}" time="{took}"/>' for name, took in seconds.items())
    return f"<testsuite>{cases}</testsuite>"


@pytest.mark.parametrize("seed", range(3))
def test_flaky_tests_have_the_figures_of_triage_flaky(repo, seed):
    chance = random.Random(seed)
    trunk(repo, *chance.choices([None, BUSY, (BUSY, None), ()], weights=[5, 2, 1, 1], k=20))
    [ranked] = repo.release("triage", "flaky", "--json").json["tests"]

    [card] = build(repo).open("tests.html").texts("article")

    assert card.startswith("tests/test_x.py::test_a in tests")
    assert f" {ranked['failures']} of {ranked['tries']} tries" in card


def test_a_quarantined_test_shows_its_owner_and_its_history(repo):
    _, failed, _ = trunk(repo, None, BUSY, None)
    entry = "[[tests]]\ntest = 'tests/test_x.py::test_a'\nowner = '@team'\nreason = 'A race'\nissue = 7\n"
    repo.commit("Quarantine", {"quarantine.toml": f"{entry}expires = 2020-01-01\nfails-with = ['{BUSY}']\n"})
    first = build(repo)

    [card] = first.open("tests.html").texts("article")

    assert "expired A race (#7). Owned by @team" in card
    assert card.endswith(f"Failed at 1 of 3 commits At {failed[:9]} Change 1")
    assert first.click("td.new a").texts(".tag") == ["quarantined"]


def test_slow_tests_are_ranked_by_their_recent_median(repo):
    for spiking in (2, 90, 2):
        report = timed(spiking=spiking, steady=5.5, maven="1,200.5", quick=0.9, odd="NaN", blank="")
        ingest(repo, repo.commit("A change"), report)
    rows = build(repo).open("tests.html").texts("[aria-label='Slow tests'] tbody tr")
    assert [row.partition("::")[2] for row in rows] == [
        "maven 20.0 min tests",
        "steady 5.5 s tests",
        "spiking 2 s tests",
    ]


def test_time_to_signal_runs_from_the_push_to_the_last_shard_without_reruns(repo, github):
    commit = repo.commit("Start")
    run = CI(github, github.host(repo, by_path=True)).run(commit)
    run.job("tests (shard 1/2)", minute=2).job("tests (shard 2/2)", "failure", minute=5)
    run.job("tests (shard 2/2)", attempt=2)
    repo.release("triage", "fetch")
    rows = build(repo).open("tests.html").texts("[aria-label='Time to signal'] tbody tr")
    assert rows == ["CI / tests (*) 15.0 min 15.0 min 10.0 min"]


@pytest.mark.parametrize(("flags", "listed"), [([], []), (["--test-times"], ["newest"])])
def test_a_passing_jobs_report_is_read_only_when_asked_and_only_the_newest(repo, github, flags, listed):
    commits = {name: repo.commit(name) for name in ("older", "newest")}
    ci = CI(github, github.host(repo, by_path=True))
    for name, commit in commits.items():
        ci.run(commit).job("tests", artifacts={"junit": {"report.xml": timed(**{name: 3}), "b.xml": junit(b=None)}})
    repo.release("triage", "fetch", *flags)
    names = build(repo).open("tests.html").texts("[aria-label='Slow tests'] tbody th")
    assert [name.partition("::")[2] for name in names] == listed
