"""`pytest tests/formats/add_samples.py` stores a sample of each format whose present version has none.

Each function here is named after a format, and makes today's code write it.
"""

import shutil

import pytest
import torch
from tensordict import TensorDict

from rlcore.data import LazyTensorStorage, TensorDictPrioritizedReplayBuffer, TensorDictRoundRobinWriter
from tests.release.triage.stories import flake, junit, log
from tests.rlbench import samples as benchmarks
from tests.support.community import CI_FILE, Community, failing
from tests.support.projects import wheel
from tools.release.git import checkouts, state
from tools.release.git.journal import Entry, move_together
from tools.release.git.refs import RefUpdate
from tools.release.git.repo import Repo
from tools.release.hygiene.agreement import SENTENCE
from tools.release.picking.resolutions import remember
from tools.release.publishing import distributions
from tools.release.stacks import editing, memory, resolving
from tools.release.versioning import writing
from tools.release.workflows.ship import artifacts

from .catalogue import FORMATS, GATE, SAMPLES


@pytest.mark.parametrize("name", FORMATS)
def test_add_a_sample(name, repo, request):
    if (folder := SAMPLES / name / str(FORMATS[name].version)).exists():
        pytest.skip("there is one already")
    globals()[name](repo, request.getfixturevalue)
    [file] = repo.path.glob(FORMATS[name].place)
    assert bytes(repo.path.parent) not in file.read_bytes()
    folder.mkdir(parents=True)
    shutil.copy(file, folder)


def release_settings(repo, fixture):
    repo.release("init")
    with (repo.path / "rlrelease.toml").open("a") as file:
        file.write(f"\n{GATE}viable-branch = 'green'\n")


def release_habits(repo, fixture):
    """The keys for branches, groups, changelogs and what follows a release. People write these too."""
    settings = f"""\
format = {FORMATS["release_habits"].version}
branch = "{{series}}.x"
from-trunk = ["rc", "minor"]
tag = "v{{version}}"
commit-message = "Release {{version}} with {{core.version}}"
tag-message = "After {{previous}}"

[version]
sites = [{{ path = "version.txt" }}, {{ path = "README", pattern = "{{version}} of {{date:%Y}}", when = "release" }}]
locks = []
groups.core = {{ sites = [{{ path = "core.txt" }}], tag = "core-{{version:_}}" }}

[[changelog.files]]
path = "NEWS.md"
released = "## {{version}}"
reopen = "## Unreleased\\n\\n"

[ship]
prepare = ["touch prepared"]
next-version = "{{major}}.{{minor}}.{{patch+1}}.dev0"
next-trunk-version = "{{major}}.{{minor+1}}.0.dev0"
next-message = "Start {{version}}"
forward-merge = "push"
"""
    repo.write({"rlrelease.toml": settings})


def journal(repo, fixture):
    repo.release("cut", "0.6.1")


def journal_of_several_branches(repo, fixture):
    """Both branches move to the trunk's first change, which every copy of this history has."""
    start, end = repo.sha("v0.6.0"), repo.sha("HEAD^")
    moves = []
    for branch in ("0.6.x", "0.5.x"):
        repo.git("branch", branch, start)
        moves.append(Entry("pick", RefUpdate(f"refs/heads/{branch}", start, end), end))
    move_together(Repo.open(repo.path), moves)


def unfinished_checkout(repo, fixture):
    """The worktree's folder is made relative, since a sample holds no path of this machine."""
    fixture("monkeypatch").setattr(checkouts, "_forget", lambda repo: None)
    checkouts.switch(Repo.open(repo.path), repo.sha("HEAD"), repo.sha("HEAD^"), lambda: None)
    file = repo.path / FORMATS["unfinished_checkout"].place
    file.write_bytes(file.read_bytes().replace(bytes(repo.path), b"."))


def pick_queue(repo, fixture):
    repo.release("cut", "0.6.1")
    repo.release("pick", "12", "--onto", "release/0.6.1", "--resolve", code=1)


def adapting_pick_queue(repo, fixture):
    repo.release("cut", "0.6.1")
    repo.release("pick", "12", "--onto", "release/0.6.1", "--resolve", "--adapt", code=1)


def resolutions(repo, fixture):
    """The resolution is the trunk's first change, which every copy of this history has."""
    remember(Repo.open(repo.path), {repo.sha("HEAD"): repo.sha("HEAD^")})


def stack_memory(repo, fixture):
    with memory.revising(Repo.open(repo.path)) as known:
        known.wordings[11] = "0123456789abcdef0123"
        known.in_flight["gh/maintainer/2"] = [repo.sha("HEAD")]
        known.unlinked.add(7)


def stack_pull(repo, fixture):
    base, ours, theirs = (repo.sha(f"HEAD~{steps_back}^{{tree}}") for steps_back in (2, 1, 0))
    resolutions = resolving.Resolutions(Repo.open(repo.path))
    resolutions.lay(resolving.Conflict(11, "Rework", ("a.txt",), base, ours, theirs))
    repo.git("-C", resolutions.worktree.folder, "checkout", "v0.6.0", "--", "a.txt")
    resumed = resolving.Resolutions(Repo.open(repo.path))
    resumed.accept()
    resumed.lay(resolving.Conflict(12, "Fix", ("a.txt",), ours, base, theirs))


def stack_memory_with_dropped(repo, fixture):
    with memory.revising(Repo.open(repo.path)) as known:
        known.dropped[12] = [11, 13]


def stack_edit(repo, fixture):
    opened = Repo.open(repo.path)
    editing.start(opened, editing.Edit(repo.sha("HEAD"), repo.sha("HEAD^")), resolving.Resolutions(opened, "edit"))


def passed_gate(repo, fixture):
    repo.write({"rlrelease.toml": GATE})
    repo.release("ship", "0.6.1", "--yes")


def shipment(repo, fixture):
    state.save(repo.path / FORMATS["shipment"].place, artifacts.Built(f'["{repo.sha("HEAD")}", null]', verified=True))


def shipment_with_wheels(repo, fixture):
    head = repo.sha("HEAD")
    seen = {"a" * 64: artifacts.Arrival(head, 1)}
    built = artifacts.Built("[]", True, {"x.whl": "a" * 64}, ("x.whl",), head, ("wheels",), frozenset(["b" * 64]), seen)
    state.save(repo.path / FORMATS["shipment"].place, built)


def unfinished_bump(repo, fixture):
    def stop(*arguments):
        raise KeyboardInterrupt

    fixture("monkeypatch").setattr(writing, "_commit", stop)
    fixture("monkeypatch").setattr(writing, "recover", lambda repo: False)
    repo.release("bump", "0.6.1", "--commit", code=2)


def build_record(repo, fixture):
    file = distributions.Distribution.at(wheel(repo.path / "dist"))
    distributions.write_record(repo.path / "dist", repo.sha("HEAD"), [file])


def triage_history(repo, fixture):
    for commit, new in (("HEAD^", None), ("HEAD", "ValueError: 2")):
        report = junit(test_old="KeyError: 1", test_new=new, test_sound=None)
        repo.write({"junit.xml": report.replace('sound"', 'sound" time="2.5"'), "job.log": log(test_old="KeyError: 1")})
        repo.release("triage", "ingest", "junit.xml", "job.log", "--commit", commit, "--job", "tests")


def quarantine(repo, fixture):
    about = ("--owner", "@team", "--reason", "A race", "--issue", "7", "--expires", "2999-01-01", "--job", "tests")
    repo.release(
        "triage", "quarantine", "add", "tests/test_x.py::test_a", *about, "--fails-with", "OSError: {any} busy"
    )


def flaky_issue(repo, fixture):
    hosted = fixture("github").host(repo, by_path=True)
    flake(repo)
    repo.release("triage", "quarantine", "issues")
    repo.write({"issue.txt": hosted.records["issues"][1]["body"]})


def comment(repo, fixture):
    repo.git("branch", "old", "v0.6.0")
    hosted = fixture("github").host(repo, by_path=True)
    hosted.open_pull("main", "old")
    posted = repo.release("comment", "1", "-", "--key", "bench marks", "--json", input="Faster").json
    repo.write({"comment.txt": posted["body"]})


def merges(repo, fixture):
    """The first request is a suspect, and the second is being tested."""
    settings = {"rlrelease.toml": "[merge]\nqueue = true\n"}
    team = Community(fixture("github"), fixture("tmp_path") / "team", {**settings, **CI_FILE})
    for name in "ab":
        team.say(team.ready(name), "@rlbot merge")
    for _ in range(3):
        team.finish(team.batch(), tests=failing(test_a="KeyError: 1"))
    repo.write({"merges.json": team.hosted.bare.git("show", "refs/rlbot/merges:merges.json")})


def signatures(repo, fixture):
    settings = {"rlrelease.toml": "[pulls]\nagreement = 'https://example.invalid/cla'\n"}
    team = Community(fixture("github"), fixture("tmp_path") / "team", settings)
    team.say(team.open("a"), SENTENCE, by="author")
    repo.write({"signatures.json": team.hosted.bare.git("show", "rlbot/signatures:signatures.json")})


def bench_settings(repo, fixture):
    """People write this one."""
    keys = f"format = {FORMATS['bench_settings'].version}\nsuite = 'bench'\npytest-args = ['-x']\nbudget = 60\n"
    repo.write({"pyproject.toml": f"{benchmarks.SETTINGS}{keys}thresholds.test_a = 15\naccept.test_b = 40\n"})


def bench_result(repo, fixture):
    repo.commit("Quick", benchmarks.project())
    repo.commit("Slow", benchmarks.project(benchmarks.SLOW))
    repo.write({"result.json": benchmarks.rlbench(repo.path, "compare", "HEAD~", "HEAD", "--json", code=1).out})


def bench_result_with_causes(repo, fixture):
    repo.commit("Quick", benchmarks.project(suite=benchmarks.ONE_BENCHMARK + "def test_int(benchmark): benchmark(int)"))
    repo.commit("Slow", {"src/lib.py": benchmarks.SLOW})
    command = "compare", "HEAD~", "HEAD", "--affected", "--min-memory-change=10", "--json"
    repo.write({"result.json": benchmarks.rlbench(repo.path, *command, code=1).out})


def bench_history(repo, fixture):
    repo.commit("Quick", benchmarks.project())
    benchmarks.rlbench(repo.path, "run", "HEAD")


def filled_buffer():
    writer = TensorDictRoundRobinWriter(track_generations=True)
    saved = TensorDictPrioritizedReplayBuffer(
        alpha=1, beta=1, storage=LazyTensorStorage(4), writer=writer, batch_size=2
    )
    for start in (0, 3):
        step = torch.arange(start, start + 3)
        saved.extend(TensorDict({"step": step, ("next", "reward"): step[:, None] / 2}, [3]))
    saved.update_priority(torch.arange(4), torch.tensor([0.0, 0.0, 0.0, 1e6]))
    return saved


def buffer(repo, fixture):
    filled_buffer().dumps(repo.path)


def buffer_state(repo, fixture):
    torch.save(filled_buffer().state_dict(), repo.path / "state.pt")
