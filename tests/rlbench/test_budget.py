"""How a short budget is spent. Workers and the clock are stand-ins here, so that time passes exactly."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from rlbench.measuring import pairs
from rlbench.measuring.trials import Trial
from rlbench.measuring.turns import Benchmark, Run


def settled(monkeypatch, names, head_seconds, budget, start_seconds=0):
    """Each benchmark's trial, where a call on the base takes one second, and so does a measurement unless "dear"."""
    trials = [Trial(Benchmark(name), threshold=3) for name in names]
    worker = SimpleNamespace(benchmarks=set(names), death=None, used_own_code=True)
    measured, spent = [], []

    def measure(workers, benchmark, *_):
        measured.append(benchmark.id)
        spent.append(20 if benchmark.id == "dear" else 1)
        head = head_seconds(benchmark.id, measured.count(benchmark.id))
        return [Run(worker, turns=[seconds], calls=[1]) for seconds in (1, head)]

    def fresh(_):
        spent.append(start_seconds)
        return nullcontext((worker, worker))

    monkeypatch.setattr(pairs, "measure", measure)
    monkeypatch.setattr(pairs, "time", SimpleNamespace(monotonic=lambda: sum(spent)))
    monkeypatch.setattr(pairs.Pairs, "fresh", fresh)
    side = SimpleNamespace(python="python")
    pairs.Pairs(SimpleNamespace(settings=None), side, side, budget, lambda *_: None, None).settle(trials, len(names))
    return trials


def test_a_regression_is_proved_before_noisy_benchmarks_use_up_the_budget(monkeypatch):
    names = ["slower", *(f"noisy{n}" for n in range(19))]

    trials = settled(monkeypatch, names, lambda name, pair: 2 if name == "slower" or pair % 2 else 0.5, budget=80)

    assert [trial.decision for trial in trials] == ["slower", *[None] * 19]
    assert sum(len(trial.samples) for trial in trials) == 80


@pytest.mark.parametrize(("budget", "expected"), [(120, [3, 20]), (260, [8, 30])])
def test_a_dear_benchmark_is_screened_and_then_waits_for_the_cheap_ones(monkeypatch, budget, expected):
    trials = settled(monkeypatch, ["dear", "cheap"], lambda _, pair: 1.5 ** (-1) ** pair, budget, start_seconds=2)

    assert [len(trial.samples) for trial in trials] == expected


def test_a_dear_benchmark_that_looks_slower_does_not_wait(monkeypatch):
    def head_seconds(name, pair):
        return 1.5 if name == "dear" else 1.5 ** (-1) ** pair

    dear, _ = settled(monkeypatch, ["dear", "cheap"], head_seconds, budget=220, start_seconds=2)

    assert dear.decision == "slower"


@pytest.mark.parametrize(("size", "change", "most_pairs"), [(40, 1, 15), (20, 1, 30), (40, 1.1, 60)])
def test_only_a_large_suites_straggler_is_left_early_and_only_if_it_looks_unchanged(
    monkeypatch, size, change, most_pairs
):
    def head_seconds(name, pair):
        return change * (1.5 if pair % 2 else 1 / 1.5) if name == "0" else 1

    noisy, *steady = settled(monkeypatch, list(map(str, range(size))), head_seconds, budget=1000)

    assert (noisy.decision, len(noisy.samples)) == ("inconclusive", most_pairs)
    assert {trial.decision for trial in steady} == {"same"}
