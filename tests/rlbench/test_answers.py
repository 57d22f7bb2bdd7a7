"""The gate passes only with an answer."""

import json

import pytest

from .samples import ONE_BENCHMARK, QUICK, SLOW, compare, project, rlbench, verdicts


def merged(folder, *rows, code, **keys):
    rows = [{"name": f"t{n}", "id": f"t{n}", "verdict": "same", **row} for n, row in enumerate(rows)]
    result = {"passed": True, "base": {"name": "a"}, "head": {"name": "b"}, "benchmarks": rows, **keys}
    (folder / "result.json").write_text(json.dumps(result))
    return rlbench(folder, "merge", "result.json", "--markdown=comment.md", code=code)


NOISY = {"verdict": "inconclusive", "low_pct": -9, "high_pct": 9}
IN_DOUBT = NOISY | {"unanswered": True}


def test_a_few_noisy_benchmarks_pass_and_many_do_not(tmp_path):
    assert merged(tmp_path, NOISY, {}, {}, {}, code=0).out.endswith("Passed, with 1 benchmark undecided.\n")
    assert "undecided: 1 of 3" in merged(tmp_path, NOISY, {}, {}, code=2).err
    merged(tmp_path, NOISY, {}, {}, code=0, max_undecided_pct=50)


def test_benchmarks_that_were_not_measured_do_not_dilute_the_undecided_ones(tmp_path):
    merged(tmp_path, NOISY, *[{"verdict": "unreached"}, {"verdict": "added"}] * 10, code=2)


def test_one_benchmark_in_doubt_is_no_answer_however_large_the_suite(tmp_path):
    outcome = merged(tmp_path, IN_DOUBT, *[{}] * 100, code=2, error="As its shard said.")

    assert outcome.out.endswith("No answer.\n")
    assert "t0: inconclusive" in outcome.err
    assert (tmp_path / "comment.md").read_text().startswith("### ⚠️ No answer")


def test_a_slowdown_is_an_answer_whatever_else_is_in_doubt(tmp_path):
    assert not merged(tmp_path, IN_DOUBT, {"verdict": "slower"}, code=1, error="As its shard said.").err


@pytest.mark.parametrize("shard", [[], ["--shard=1/1"]])
def test_a_slowdown_that_the_budget_left_unproved_does_not_pass(repo, monkeypatch, shard):
    suite = ONE_BENCHMARK + "".join(f"def test_{name}(benchmark): benchmark(int)\n" for name in "abcd")
    repo.commit("Base", project(QUICK, suite))
    repo.commit("Head", {"src/lib.py": SLOW})
    monkeypatch.setattr("rlbench.rule.decide", lambda scores, *_: "same" if scores[0].typical < 200 else None)
    monkeypatch.setattr("rlbench.measuring.pairs.Pairs.settle", lambda *_: None)

    outcome = rlbench(repo.path, "compare", "HEAD~", "HEAD", *shard, code=2)

    assert "cannot be ruled out in 1 benchmark. Raise --budget" in outcome.err
    assert "The budget may well suffice. The first pair took" in outcome.err


def test_it_says_at_once_if_the_budget_cannot_suffice(repo):
    repo.commit("Only", project())

    assert "The budget cannot suffice" in rlbench(repo.path, "compare", "HEAD", "HEAD", "--budget=0.001", code=2).err


@pytest.mark.parametrize(
    ("file", "name", "note"),
    [
        ("import nowhere", "benchmarks/test_more.py", "No module named 'nowhere'"),
        ("def test_it(benchmark): benchmark(lambda: 1 / 0)", "test_it", "Fails on both sides"),
        ("def test_it(benchmark): benchmark(lambda: (n for n in [1]))", "test_it", "only creates a generator"),
        ("def test_it(benchmark): benchmark(map, str, [1])", "test_it", "only creates a generator"),
        ("async def f(): yield\ndef test_it(benchmark): benchmark.pedantic(f)", "test_it", "only creates a generator"),
        ("import lib\ndef test_it(benchmark): benchmark(lib.mended)", "test_it", "The base cannot run it"),
    ],
)
@pytest.mark.slow
def test_a_benchmark_that_cannot_be_compared_passes_only_if_it_is_accepted(repo, one_pair, file, name, note):
    repo.commit("Base", project() | {"benchmarks/test_more.py": file})
    repo.commit("Head", {"src/lib.py": QUICK + "mended = work\n"})

    rows = compare(repo, code=2)

    assert verdicts(rows) == {"test_work": "same", name: "inconclusive"}
    assert note in rows[name]["note"]
    assert compare(repo, "--accept", name)[name]["accepted"]


def test_a_base_with_no_suite_need_not_run_all_of_the_heads(repo, one_pair):
    repo.commit("Base", {"src/lib.py": QUICK})
    repo.commit("Head", project(QUICK + "new = work\n", ONE_BENCHMARK + "def test_new(benchmark): benchmark(lib.new)"))

    assert verdicts(compare(repo)) == {"test_work": "same", "test_new": "added"}
