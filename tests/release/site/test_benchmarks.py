"""The plots of rlbench's history, and the steps in them."""

import random
from datetime import UTC, datetime

import pytest

from rlbench.history import Record, Timing, append
from tools.release.site import steps

from .reading import build

HISTORY = ".benchmarks/history.jsonl"


def record(repo, commit, seconds, machine="Laptop", file=HISTORY, **fields):
    timings = {"test_parse": Timing(seconds, seconds, seconds)}
    entry = Record(commit=commit, measured=datetime.now(UTC), machine=machine, benchmarks=timings, **fields)
    append(repo.path / file, entry)


def test_a_step_is_marked_and_linked_to_its_commit(repo):
    commits = [repo.commit(f"Change {number}") for number in range(10)]
    for number, commit in reversed(list(enumerate(commits))):
        record(repo, commit, 0.002 if number < 6 else 0.003)
        record(repo, commit, 9, uncommitted=True)
        record(repo, commit, 0.5, machine="Server")

    page = build(repo).open("benchmarks.html")

    assert page.texts("h2") == ["Server", "Laptop"]
    assert page.texts("figcaption") == ["test_parse 500 ms", "test_parse 3 ms"]
    assert f"Slower, +50% at {commits[6][:9]} Change 6. The run before was of {commits[5][:9]}" in page.text
    assert page.click("svg a.slower").texts("h1") == ["Change 6"]


def test_the_history_is_found_through_rlbenchs_settings(repo):
    record(
        repo,
        repo.commit("Start", {"pyproject.toml": "[tool.rlbench]\nhistory = 'times.jsonl'\n"}),
        1,
        file="times.jsonl",
    )
    assert build(repo).open("benchmarks.html").texts("figcaption") == ["test_parse 1 s"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_damaged_line_is_left_out_however_the_file_was_saved(repo, encoding):
    record(repo, repo.commit("Start"), 1)
    text = (repo.path / HISTORY).read_text() + "<<<<<<< ours\n"
    repo.write({HISTORY: text.replace("\n", "\r\n").encode(encoding)})
    assert "Line 2 of" in repo.release("site").err
    assert build(repo).open("benchmarks.html").texts("figcaption") == ["test_parse 1 s"]


@pytest.mark.parametrize(
    ("text", "advice"), [('{"format": 2}', "Upgrade"), ("a,b\n1,2", "--benchmarks"), (None, "No such")]
)
def test_another_file_is_refused(repo, text, advice):
    repo.commit("Start", {"given": text} if text else {})
    assert advice in repo.release("site", "--benchmarks", "given", code=2).err


def noisy(seed, levels, noise):
    chance = random.Random(seed)
    return [level * chance.gauss(1, noise) for level in levels]


@pytest.mark.parametrize("noise", [0.01, 0.05, 0.15])
def test_noise_and_lone_outliers_are_seldom_steps(noise):
    levels = [3 if index % 17 == 9 else 1 for index in range(100)]
    assert sum(bool(steps.find(noisy(seed, levels, noise))) for seed in range(100)) <= 2


def test_a_slowdown_and_its_revert_are_found_at_their_own_runs():
    levels = [1] * 30 + [1.15] * 12 + [1] * 30
    for seed in range(50):
        found = steps.find(noisy(seed, levels, 0.01))
        assert [(step.at, step.percent > 0) for step in found] == [(30, True), (42, False)]


@pytest.mark.parametrize(("since", "found"), [(1, []), (2, []), (3, [20]), (4, [20])])
def test_a_step_at_the_end_waits_for_three_runs_and_blames_no_earlier_one(since, found):
    assert [step.at for step in steps.find(noisy(0, [1] * 20 + [2] * since, 0.01))] == found


def test_a_benchmark_that_has_only_ever_failed_is_listed(repo):
    record(repo, repo.commit("Start"), 1, failed={"test_broken": "KeyError: 1"})
    listed = build(repo).open("benchmarks.html").texts("figure")
    assert listed[0] == "test_broken not in the newest run It failed in the newest run: KeyError: 1"
