"""Files that earlier code wrote still open, and newer ones are refused. Each `read_` function checks one format."""

import pytest

from rlbench import history as bench_histories
from rlbench import settings as bench_settings
from tests.release.site.reading import build
from tests.release.triage.stories import flake, verdicts
from tests.rlbench.samples import rlbench
from tests.support.github.routes import issues
from tests.support.projects import wheel
from tools.release import shared_records
from tools.release.git import state
from tools.release.git.repo import Repo
from tools.release.hygiene.agreement import Signatures
from tools.release.merging.state import State
from tools.release.publishing import distributions
from tools.release.stacks import editing, memory, resolving
from tools.release.workflows.ship import artifacts

from .catalogue import FORMATS, GATE, SAMPLES

BRANCH = "release/0.6.1"


@pytest.fixture
def read(repo, request):
    return lambda name, file: globals()[f"read_{name}"](repo, file, request.getfixturevalue)


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*/*")), ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_sample_opens(sample, repo, read):
    read(sample.parent.name, FORMATS[sample.parent.name].put(sample, repo))


@pytest.mark.parametrize("name", FORMATS)
def test_a_newer_version_is_refused_and_left_alone(name, repo, read):
    sample = SAMPLES / name / str(FORMATS[name].version)
    assert sample.is_dir(), "Run `pytest tests/formats/add_samples.py`, and commit the sample."
    FORMATS[name].make_newer(file := FORMATS[name].put(sample, repo))
    before = file.read_bytes()
    with pytest.raises(Exception, match=r"Upgrade (rlrelease|rlbench|rlcore|it)"):
        read(name, file)
    assert file.read_bytes() == before


def read_release_settings(repo, file, fixture):
    assert [change["path"] for change in repo.release("bump", "patch", "--json").json["changes"]] == ["version.txt"]
    assert [gate["name"] for gate in repo.release("ship", "0.6.1", "--dry-run", "--json").json["gates"]] == ["tests"]
    assert repo.release("triage", "viable", "--json", code=1).json["branch"] == "green"


def read_release_habits(repo, file, fixture):
    news = "## Unreleased\n\n- A fix.\n\n## 0.6.0\n"
    repo.commit("Add the rest", {"README": "0.6.0 of 1999\n", "core.txt": "2.0\n", "NEWS.md": news})

    report = repo.release("ship", "0.7.0", "--also", "2.1", "--json").json

    assert (report["branch"], report["tags"]) == ("main", ["v0.7.0", "core-2_1"])
    assert repo.subjects("main~2..main") == ["Release 0.7.0 with 2.1", "Start 0.8.0.dev0"]
    assert (repo.path / "NEWS.md").read_text().startswith("## Unreleased\n\n## 0.7.0\n")
    assert (repo.path / "README").read_text().startswith("0.7.0 of 2")
    assert (repo.path / "prepared").exists()


def read_journal(repo, file, fixture):
    repo.git("branch", BRANCH, "v0.6.0")
    repo.release("undo")
    assert not repo.git("branch", "--list", BRANCH)


def read_journal_of_several_branches(repo, file, fixture):
    repo.git("branch", "0.6.x", "HEAD^")
    repo.git("branch", "0.5.x", "HEAD^")
    repo.release("undo")
    assert repo.sha("0.6.x") == repo.sha("0.5.x") == repo.sha("v0.6.0")


def read_unfinished_checkout(repo, file, fixture):
    """git had written the file and the index, but the branch had not moved."""
    fixture("monkeypatch").chdir(repo.path)
    repo.write({".git/rlrelease/checkout/a.txt": "fixed\n"})
    repo.git("checkout", "HEAD^", "--", "a.txt")
    assert "have been put back" in repo.release("cut", "0.6.1").err
    assert not repo.git("status", "--porcelain")


def read_pick_queue(repo, file, fixture):
    repo.git("branch", BRANCH, "v0.6.0")
    [pick] = repo.release("pick", "--continue", "--json", code=1).json["picks"]
    assert (pick["source"], pick["conflicts"]) == (repo.sha("HEAD"), ["a.txt"])


def read_adapting_pick_queue(repo, file, fixture):
    repo.git("branch", BRANCH, "v0.6.0")
    [pick] = repo.release("pick", "--continue", "--json", code=1).json["picks"]
    assert [declined["path"] for declined in pick["declined"]] == ["a.txt"]


def read_resolutions(repo, file, fixture):
    repo.git("branch", BRANCH, "v0.6.0")
    answer = repo.release("pick", "12", "--onto", BRANCH, "--adapt", "--json").json
    assert [each["rule"] for each in answer["picks"][0]["adaptations"]] == ["remembered"]
    assert answer["tree"] == repo.sha("HEAD^^{tree}")


def read_stack_memory(repo, file, fixture):
    known = memory.recall(Repo.open(repo.path))
    assert known.wordings == {11: "0123456789abcdef0123"}
    assert (known.in_flight, known.unlinked) == ({"gh/maintainer/2": [repo.sha("HEAD")]}, {7})


def read_stack_pull(repo, file, fixture):
    trees = [repo.sha(f"HEAD~{steps_back}^{{tree}}") for steps_back in (2, 1, 0)]
    assert resolving.Resolutions(Repo.open(repo.path)).find(*trees) == trees[0]


def read_stack_memory_with_dropped(repo, file, fixture):
    assert memory.recall(Repo.open(repo.path)).dropped == {12: [11, 13]}


def read_stack_edit(repo, file, fixture):
    repo.git("checkout", "-q", "HEAD^")
    opened = Repo.open(repo.path)
    resolutions = resolving.Resolutions(opened, "edit")
    editing.abort(opened, editing.plan_abort(opened, resolutions), resolutions)
    assert repo.git("branch", "--show-current") == "main"


def read_passed_gate(repo, file, fixture):
    repo.write({"rlrelease.toml": GATE})
    [gate] = repo.release("ship", "0.6.1", "--dry-run", "--json").json["gates"]
    assert gate["status"] == "remembered"
    assert [(each["message"], each["verdict"]) for each in gate["failures"]] == [("KeyError: 1", "broken-trunk")]


def read_shipment(repo, file, fixture):
    built = state.load(file, artifacts.Built)
    assert (built.recipe, built.verified) == (f'["{repo.sha("HEAD")}", null]', True)


def read_shipment_with_wheels(repo, file, fixture):
    built = state.load(file, artifacts.Built)
    assert (built.checked, built.not_imported, built.wheels) == ({"x.whl": "a" * 64}, ("x.whl",), ("wheels",))
    assert (built.removed, built.seen["a" * 64].commit) == ({"b" * 64}, repo.sha("HEAD"))


def read_unfinished_bump(repo, file, fixture):
    """The bump had changed the file and the index, and made its commit, but had not moved the branch."""
    repo.commit("[Versioning] v0.6.1", {"version.txt": "0.6.1\n"})
    repo.git("reset", "--soft", "HEAD^")
    assert repo.release("bump", "minor", "--json").json["previous"] == "0.6.0"
    assert repo.git("show", ":version.txt") == "0.6.0"


def read_build_record(repo, file, fixture):
    record = distributions.read_record(file.parent)
    assert record.commit == repo.sha("HEAD")
    assert record.files == {"demo-0.6.0-py3-none-any.whl": distributions.digest(wheel(file.parent))}


def read_triage_history(repo, file, fixture):
    stored, dashboard = file.read_bytes(), build(repo)
    assert (dashboard.marks(), file.read_bytes()) == ("XX", stored)
    report = repo.release("triage", "report", "--head", "HEAD", "--json", code=1)
    assert verdicts(report) == {"test_new": "new", "test_old": "broken-trunk"}
    if fixture("sample").name not in ("1", "2"):
        assert "test_sound 2.5 s" in dashboard.open("tests.html").text
        assert "FAILED tests/test_x.py::test_old" in dashboard.click("td.new a").texts("mark")[0]


def read_quarantine(repo, file, fixture):
    [entry] = repo.release("triage", "quarantine", "release", "tests/test_x.py::test_a", "--json").json["removed"]
    assert (entry["owner"], entry["issue"], entry["expires"]) == ("@team", 7, "2999-01-01")
    assert (entry["fails-with"], entry["jobs"]) == (["OSError: {any} busy"], ["tests"])


def read_flaky_issue(repo, file, fixture):
    issues.add(fixture("github").host(repo, by_path=True), "Retitled", file.read_text(), ["flaky-test"])
    flake(repo)
    assert repo.release("triage", "quarantine", "issues", "--json").json["changes"] == []


def read_comment(repo, file, fixture):
    repo.git("branch", "old", "v0.6.0")
    hosted = fixture("github").host(repo, by_path=True)
    hosted.open_pull("main", "old")
    command = ("comment", "1", "-", "--key", "bench marks", "--json")
    first = repo.release(*command, input="Earlier").json
    hosted.records["comments"][first["id"]]["body"] = file.read_text()
    assert repo.release(*command, input="Slower").json["id"] == first["id"]


def read_merges(repo, file, fixture):
    merges = shared_records.parse(file.read_bytes(), State, file.name)
    first, second = merges.queued("main")
    queue = merges.queues["main"]
    assert (first.pr, first.user, queue.batch.members) == (1, "maintainer", (second.id,))
    assert queue.suspects[first.id].failures == (("CI / tests", "tests/test_x.py::test_a"),)


def read_signatures(repo, file, fixture):
    [signature] = shared_records.parse(file.read_bytes(), Signatures, file.name).signatures
    assert (signature.login, signature.agreement) == ("author", "https://example.invalid/cla")


def read_bench_settings(repo, file, fixture):
    settings = bench_settings.load(repo.path)
    assert (settings.suite, settings.source, settings.pytest_args, settings.budget) == ("bench", ("src",), ("-x",), 60)
    assert (settings.threshold("test_a"), settings.threshold("test_b"), settings.accept) == (15, 100, {"test_b": 40})


def read_bench_result(repo, file, fixture):
    [row] = rlbench(repo.path, "merge", file, "--json", code=1).json["benchmarks"]
    assert (row["name"], row["verdict"]) == ("test_work", "slower")
    assert 1000 < row["low_pct"] <= row["change_pct"] <= row["high_pct"]


def read_bench_result_with_causes(repo, file, fixture):
    slower, unreached = rlbench(repo.path, "merge", file, "--json", code=1).json["benchmarks"]
    assert (slower["causes"][0]["function"], slower["memory"]["larger"]) == ("work", False)
    assert unreached["verdict"] == "unreached"


def read_bench_history(repo, file, fixture):
    [run], damaged = bench_histories.read(file)
    timing = run.benchmarks["benchmarks/test_lib.py::test_work"]
    assert (run.subject, run.committed.year, damaged) == ("Quick", 2025, [])
    assert 0 < timing.low <= timing.seconds <= timing.high < 1e-3


def read_buffer(repo, file, fixture):
    check_buffer(lambda buffer: buffer.loads(repo.path))


def read_buffer_state(repo, file, fixture):
    import torch

    check_buffer(lambda buffer: buffer.load_state_dict(torch.load(file)))


def check_buffer(load):
    from rlcore.data import LazyTensorStorage, TensorDictPrioritizedReplayBuffer

    buffer = TensorDictPrioritizedReplayBuffer(alpha=1, beta=1, storage=LazyTensorStorage(4))
    load(buffer)
    assert buffer[:]["step"].tolist() == [4, 5, 2, 3]
    assert buffer[:]["next", "reward"].tolist() == [[2], [2.5], [1], [1.5]]
    assert buffer.sample()["step"].tolist() == [3, 3]
    assert buffer.extend(buffer[:1]).tolist() == [2]
