"""Campaigns on a clone of this repository's last commit, with its own suite and settings."""

import random
import re
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

from git import Git

from rlbench.reach import maps

from .planting import Place, places
from .running import Campaign, Gate, Outcome, check_out, commit

_SOURCE = "packages/rlcore/src/rlcore"
_COMPARE = ("compare", "HEAD", ".")
_ABOUT_TWENTY = range(15, 27)
_WAIT_SECONDS = 0.001
# Each takes long enough for a clock to resolve 2% of it, which `step_mdp` does not.
_SMALL = [
    ("objectives/value/functional.py", "td1_return_estimate", "test_values[td1_return_estimate-False-False]"),
    ("objectives/_loss.py", "Loss.forward", "test_dqn_speed[False-None]"),
    ("data/replay_buffers/_variants.py", "TensorDictReplayBuffer.sample", "test_rb_sample_small_rows"),
    ("objectives/value/functional.py", "td0_return_estimate", "test_values[td0_return_estimate-False-False]"),
    ("objectives/_loss.py", "Loss.forward", "test_ddpg_speed[False-None]"),
]


def docs(campaign: Campaign) -> None:
    """A line added to the manual, with no map and then with one."""
    clone, gate = _mapped_clone(campaign), campaign.gates[0]
    with (clone / "docs/glossary.md").open("a") as page:
        page.write("\nOne more line.\n")
    for _ in range(campaign.runs):
        Gate("with no map", campaign.scratch / "empty").run(clone, *_COMPARE, "--affected")
        gate.run(clone, *_COMPARE, "--affected")


def typical(campaign: Campaign) -> None:
    """Harmless edits to the first functions, in a seeded order, that about twenty benchmarks run."""
    clone = _mapped_clone(campaign)
    ours, *earlier = campaign.gates
    newest = max(ours.cache.glob("rlbench/*.map"), key=lambda file: file.stat().st_mtime)
    found = maps.read(newest)
    assert found
    runners = Counter(function for reach in found.benchmarks.values() for function in reach.functions)
    chosen = [p for p in _shuffled(clone) if runners[f"tree/{p.file.relative_to(clone)}", p.name] in _ABOUT_TWENTY]
    for place in chosen[: campaign.runs]:
        print(f"An edit to {place.name}:")
        place.wait(0)
        _report_decided(ours.run(clone, *_COMPARE, "--affected"))
        # An rlbench without --affected does the same work whatever the edit.
        while earlier:
            _report_decided(earlier.pop().run(clone, *_COMPARE))
        Git(clone).reset("--hard")


def small(campaign: Campaign) -> None:
    """2% more time in the function that one of five small benchmarks calls. All five are measured."""
    keyword = " or ".join(benchmark for _, _, benchmark in _SMALL)
    caught: Counter[str] = Counter()
    seconds = defaultdict(list)
    for run in range(campaign.runs):
        clone = campaign.scratch / str(run)
        check_out("HEAD", clone)
        file, name, benchmark = _SMALL[run % len(_SMALL)]
        place = Place(clone / _SOURCE / file, name)
        source, settings = place.file.read_text(), clone / "pyproject.toml"
        settings.write_text(re.sub(r'(?m)^"test_rb_\*" = .*\n', "", settings.read_text()))  # It outranks --min-change.
        place.stretch(0.0)
        commit(clone, "Read the clock")
        place.file.write_text(source)
        place.stretch(0.02)
        for gate in campaign.gates:
            outcome = gate.run(clone, *_COMPARE, "--min-change=1.2", "-k", keyword)
            row = outcome.rows[benchmark]
            print(f"  {benchmark}: {row['verdict']}, {row['change_pct']:+}% in {row['pairs']} pairs")
            caught[gate.name] += row["verdict"] == "slower"
            seconds[gate.name].append(outcome.seconds)
    for name, times in seconds.items():
        print(f"{name}: caught {caught[name]} of {campaign.runs}, in a median of {median(times):.1f} s")


def selection(campaign: Campaign) -> None:
    """Whether `--affected` leaves out a benchmark that a slowdown makes slower.

    A run of the whole suite for each slowdown would take hours. So each benchmark is measured once, without
    `--affected`, with all the slowdowns that did not select it planted together.
    """
    clone, gate = _mapped_clone(campaign), campaign.gates[0]
    everything = _selected(gate, clone, "unreached")
    selected = {}
    for place in _shuffled(clone)[: campaign.runs]:
        print(f"{place.file.relative_to(clone)}: {place.name}")
        place.wait(_WAIT_SECONDS)
        selected[place] = _selected(gate, clone)
        Git(clone).reset("--hard")
    groups = defaultdict(list)
    for benchmark in sorted(everything):
        groups[tuple(place for place in selected if benchmark not in selected[place])].append(benchmark)
    verdicts: Counter[str] = Counter()
    for left_out, benchmarks in groups.items():
        for place in left_out:
            place.wait(_WAIT_SECONDS)
        rows = gate.run(clone, *_COMPARE, "--min-change=15", "-k", " or ".join(benchmarks)).rows
        verdicts.update(rows[benchmark]["verdict"] for benchmark in benchmarks)
        Git(clone).reset("--hard")
    print(f"The slowdowns selected {sorted(map(len, selected.values()))} of {len(everything)} benchmarks.")
    print(f"With all those planted that did not select it, each benchmark was: {dict(verdicts)}")


def _mapped_clone(campaign: Campaign) -> Path:
    clone = campaign.folder / "rlcore"
    if not clone.exists():
        check_out("HEAD", clone)
    Git(clone).reset("--hard")
    print("Making the map:")
    (clone / "unused.py").touch()
    campaign.gates[0].run(clone, *_COMPARE, "--affected", "--budget=0.001")
    (clone / "unused.py").unlink()
    return clone


def _shuffled(clone: Path) -> list[Place]:
    found = places(clone / _SOURCE)
    random.Random(0).shuffle(found)
    return found


def _selected(gate: Gate, clone: Path, *verdicts: str) -> set[str]:
    """With no time to measure in, each benchmark that is selected is inconclusive."""
    return gate.run(clone, *_COMPARE, "--affected", "--budget=0.001").named("inconclusive", *verdicts)


def _report_decided(outcome: Outcome) -> None:
    measured = outcome.rows.keys() - outcome.named("unreached")
    print(f"  {len(measured - outcome.named('inconclusive'))} of {len(measured)} were decided.")
    for name in sorted(measured):
        row = outcome.rows[name]
        print(f"    {name}: {row['verdict']}, {row['change_pct']}% in {row['pairs']} pairs")
