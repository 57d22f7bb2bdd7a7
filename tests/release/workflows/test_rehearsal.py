import json
import os
import zipfile

import pytest

from tests.support.repos import ROOT, Repository

from .stories import FILES, FIRST, SHIP, names, set_gate, statuses

pytestmark = pytest.mark.slow


def test_a_rehearsal_releases_a_copy_and_reaches_nothing_real(demo, index, github, monkeypatch):
    hosted = github.host(demo, by_path=True)
    real_index = os.environ["TWINE_REPOSITORY_URL"]
    smoke_test = json.dumps("python -c 'import demo; print(demo.__version__, demo.ANSWER)'")
    settings = f'rehearsal = "true"\n[ship]\nsmoke-test = {smoke_test}\n[publish]\nrepository-url = "{real_index}"\n'
    set_gate(demo, "false", settings)
    demo.git("config", "--global", "remote.origin.pushurl", hosted.bare.path)
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", f"'remote.origin.pushurl={hosted.bare.path}'")
    before = demo.state(), hosted.bare.git("for-each-ref"), dict(os.environ)

    report = demo.release(*SHIP, "--rehearse", "--json", "--repository-url", real_index).json

    assert [name for name, status in statuses(report).items() if status != "done"] == ["github"]
    assert report["steps"][-1]["detail"].endswith("0.6.1 42")
    out = demo.path / "build/rehearsal"
    assert json.loads((out / "report.json").read_text()) == report
    assert names(out / "dist") == FILES
    assert f"First fix ([#11]({hosted.url}/pull/11))" in (out / "notes.md").read_text()
    assert (demo.state(), hosted.bare.git("for-each-ref"), dict(os.environ)) == before
    assert (names(index), github.calls) == ([], [])
    assert not (demo.path / ".git/rlrelease").exists()


def test_a_failed_rehearsal_leaves_its_report_and_nothing_of_the_one_before(plain):
    out = plain.path / "build/rehearsal"
    set_gate(plain, "false", "rehearsal = false")
    plain.release(*SHIP, "--rehearse")
    assert "First fix" in (out / "notes.md").read_text()

    set_gate(plain, 'test -z "$RLRELEASE_REHEARSAL"')
    plain.release(*SHIP, "--rehearse", code=1)

    report = json.loads((out / "report.json").read_text())
    assert (report["shipped"], statuses(report)["gates"], statuses(report)["tag"]) == (False, "failed", "planned")
    assert names(out) == ["logs", "report.json"]


def test_a_rehearsal_needs_no_git_identity_and_sees_what_a_clone_has_only_fetched(plain, tmp_path):
    plain.git("branch", "-m", "trunk")
    clone = plain.clone(tmp_path / "clone")
    clone.git("switch", "-q", "--detach", "v0.6.0")
    clone.git("branch", "-D", "trunk")
    clone.git("config", "--global", "--remove-section", "user")

    assert FIRST in clone.release(*SHIP, "--rehearse").err


def test_out_is_never_a_folder_with_other_things_in_it(plain):
    plain.write({"mine/dist/keep.whl": ""})

    assert "something other than a rehearsal" in plain.release(*SHIP, "--rehearse", "--out", "mine", code=2).err
    assert names(plain.path / "mine/dist") == ["keep.whl"]
    for _ in range(2):
        plain.release(*SHIP, "--rehearse", "--out", "new")
    assert names(plain.path / "new") == ["notes.md", "report.json"]


def test_the_tools_own_wheel_holds_every_module_and_no_top_level_tools(tmp_path, wheelhouse):
    sources = [*(ROOT / "tools").rglob("*.py"), *(ROOT / name for name in ("pyproject.toml", "README.md", "LICENSE"))]
    copy = Repository.create(tmp_path / "copy")
    copy.commit("Copy", {path.relative_to(ROOT): path.read_bytes() for path in sources})
    copy.release("build")

    with zipfile.ZipFile(next((copy.path / "dist").glob("*.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    package = copy.path / "tools/release"
    assert held == {f"rlrelease/{path.relative_to(package).as_posix()}" for path in package.rglob("*.py")}


def test_a_rehearsal_picks_a_pull_request_that_only_github_can_name(repo, github):
    repo.commit("Start", {"version.txt": "0.6.0\n"})
    repo.git("tag", "v0.6.0")
    repo.git("switch", "-qc", "fix")
    repo.commit("Fix one half", {"a": "1"})
    repo.commit("Fix the other", {"b": "1"})
    repo.git("switch", "-q", "main")
    repo.commit("A feature", {"c": "1"})
    pull = github.host(repo, by_path=True).open_pull("fix")
    repo.git("cherry-pick", "main..fix")
    repo.git("push", "-q", "origin", "main")
    pull.state, pull.merge_commit = "closed", repo.sha("main")

    report = repo.release("ship", "0.6.1", "--pick=1", "--rehearse", "--json").json

    assert [pick["source"] for pick in report["picks"]] == [repo.sha("main~"), repo.sha("main")]
    assert github.writes == []
