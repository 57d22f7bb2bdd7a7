"""One real comparison, in which something different has happened to each benchmark.

The sample's functions say how long they take, and the workers' clock believes them, so every figure is exact.
test_clock.py has the real clock.
"""

import json

import pytest

from tests.support.repos import Repository

from .samples import project, rlbench

pytestmark = pytest.mark.slow

BASE = """
import itertools
calls, elapsed_ms = itertools.count(1), 0
def take(ms):
    global elapsed_ms
    elapsed_ms += ms
def steady(): take(1)
def more_work(): take(1)
def less_work(): take(10)
def over_its_allowance(): take(1)
def rarely_slow(): take(1)
def known(): take(1)
def raises(): take(1)
def answer(): take(1); return 42
"""
HEAD = """
def more_work(): take(10)
def less_work(): take(1)
def over_its_allowance(): take(3)
def rarely_slow(): take(101 if next(calls) % 20 == 0 else 1)
def known(): take(10)
def raises(): raise ValueError("no such <b>state</b>")
def answer(): take(1); return 41
def brand_new(): take(1)
"""
SUITE = """
import lib, pytest
from _rlbench_worker.clock import Clock

def declared_time(clock, stretch):
    start = lib.elapsed_ms
    stretch()
    return (lib.elapsed_ms - start) / 1000

Clock.time = declared_time

@pytest.mark.parametrize("name", ["steady", "more_work", "less_work", "over_its_allowance", "known", "raises"])
def test_call(benchmark, name):
    benchmark(getattr(lib, name))

def test_rarely_slow(benchmark):
    benchmark.pedantic(lib.rarely_slow, rounds=40)

def test_checked(benchmark):
    assert benchmark(lib.answer) == 42

def test_always_broken(benchmark):
    benchmark(lambda: 1 / 0)

@pytest.mark.skip
def test_skipped(benchmark): ...

def test_no_benchmark():
    assert False

def test_now_skipped(benchmark):
    if hasattr(lib, "brand_new"):
        pytest.skip("needs a GPU")
    benchmark(lib.steady)
"""
ONLY_BASE = """
def test_old(benchmark): benchmark(lib.steady)
def test_spoiled(benchmark): benchmark(lib.steady)
def test_ported(benchmark): benchmark(lib.steady)
"""
ONLY_HEAD = """
def test_new(benchmark): benchmark(lib.steady)
def test_new_and_broken(benchmark): benchmark(lib.misspelled)
def test_spoiled(benchmark): benchmark(lib.misspelled)
def test_ported(benchmark): benchmark(lib.brand_new)
"""


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    repo = Repository.create(tmp_path_factory.mktemp("repo"))
    repo.commit("Base", project(BASE, SUITE + ONLY_BASE))
    repo.commit(
        "Head", project(BASE + HEAD, SUITE + ONLY_HEAD, 'accept = { "*known*" = 1e6, "*allowance*" = 150, typo = 5 }')
    )
    before = repo.state()
    result = rlbench(repo.path, "compare", "HEAD~", "HEAD", "--json", "--markdown=out/comment.md", code=1).json
    comment = (repo.path / "out/comment.md").read_text()
    repo.write({"out/comment.md": None})
    assert (repo.state(), repo.git("status", "--porcelain", "--ignored")) == (before, "")
    return repo, result, {row["name"]: row for row in result["benchmarks"]}, comment


def test_each_benchmark_gets_its_verdict(story):
    _, result, rows, _ = story

    assert not result["passed"]
    assert {name: row["verdict"] for name, row in rows.items()} == {
        "test_call[steady]": "same",
        "test_call[more_work]": "slower",
        "test_call[over_its_allowance]": "slower",
        "test_call[known]": "slower",
        "test_rarely_slow": "slower",
        "test_call[less_work]": "faster",
        "test_call[raises]": "failed",
        "test_checked": "failed",
        "test_spoiled": "failed",
        "test_new_and_broken": "failed",
        "test_always_broken": "inconclusive",
        "test_new": "added",
        "test_ported": "added",
        "test_old": "removed",
        "test_now_skipped": "removed",
    }
    assert [name for name, row in rows.items() if row["accepted"]] == ["test_call[known]"]


@pytest.mark.parametrize(
    ("name", "change_pct"),
    [("test_call[steady]", 0), ("test_call[more_work]", 900), ("test_call[less_work]", -90), ("test_rarely_slow", 500)],
)
def test_each_change_is_measured_in_full(story, name, change_pct):
    _, _, rows, _ = story

    assert [rows[name][key] for key in ("low_pct", "change_pct", "high_pct")] == [change_pct] * 3


def test_notes_say_why(story):
    _, result, rows, _ = story

    assert rows["test_call[raises]"]["note"].startswith("ValueError: no such")
    assert rows["test_always_broken"]["note"] == "Fails on both sides: ZeroDivisionError: division by zero"
    assert "needs a GPU" in rows["test_now_skipped"]["note"]
    assert "brand_new" in rows["test_ported"]["note"]
    assert "head's copy ran on both" in result["notes"][0]
    assert "No benchmark matches 'typo'" in result["notes"][1]


def test_the_reports_put_what_blocks_first(story, tmp_path):
    repo, result, _, comment = story
    (tmp_path / "result.json").write_text(json.dumps(result))
    terminal = rlbench(tmp_path, "merge", "result.json", code=1).out

    assert result["head"] == {"name": "HEAD", "commit": repo.sha("HEAD")}
    for report in (comment, terminal):
        assert "Failed: 3 benchmarks got slower and 4 benchmarks failed" in report
        assert "Total Benchmarks: 15. Improved: 1. Worsened: 4." in report
        places = [report.index(name) for name in ("raises", "more_work", "known", "less_work", "steady")]
        assert places == sorted(places)
