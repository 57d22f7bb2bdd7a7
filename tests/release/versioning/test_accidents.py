"""`bump` in a sparse checkout, after an interruption, and with `undo` on a detached HEAD."""

import os

import pytest

from tools.release.git import refs
from tools.release.versioning import writing

FILES = {
    "version.txt": "1.0.0\n",
    "pyproject.toml": '[project]\nname = "demo"\nversion = "1.0.0"\n',
    "demo/__init__.py": '__version__ = "1.0.0"\n',
    "docs/index.md": "Hello\n",
}


@pytest.mark.parametrize("cone", ["docs", "--sparse-index docs", "--no-cone /docs"])
@pytest.mark.parametrize("commit", [True, False])
def test_a_sparse_checkout_gets_the_bump_of_a_whole_one(repo, tmp_path, cone, commit):
    repo.commit("Start", FILES)
    whole = repo.clone(tmp_path / "whole")
    repo.git("sparse-checkout", "set", *cone.split())

    for each in (whole, repo):
        each.release("bump", "patch", *["--commit"] * commit)
        each.release("bump", "--check")
        if not commit:
            each.git("commit", "-qam", "Bump")

    assert repo.sha("HEAD^{tree}") == whole.sha("HEAD^{tree}")
    assert "1.0.1" in repo.git("show", "HEAD:demo/__init__.py")
    assert (repo.git("status", "--porcelain"), (repo.path / "demo").exists()) == ("", False)


def test_check_finds_a_stale_site_that_only_settings_outside_the_cone_name(repo):
    sites = '[{ path = "version.txt", pattern = "{version}" }, { path = "ci/job", pattern = "V={version}" }]'
    repo.commit("Start", {**FILES, "ci/job": "V=0.9.0\n", "rlrelease.toml": f"[version]\nsites = {sites}\n"})
    repo.git("sparse-checkout", "set", "--no-cone", "/docs")

    assert [site["path"] for site in repo.release("bump", "--check", "--json", code=1).json["stale"]] == ["ci/job"]


@pytest.mark.parametrize(("again", "versions"), [("patch", ["1.0.1"]), ("minor", ["1.0.1", "1.1.0"])])
def test_a_bump_that_was_interrupted_after_its_commit_is_not_made_twice(repo, monkeypatch, again, versions):
    repo.commit("Start", FILES)
    update = refs.update

    def update_and_stop(*arguments):
        update(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(refs, "update", update_and_stop)
        repo.release("bump", "patch", "--commit", code=2)

    assert repo.release("bump", again, "--commit", "--json").json["commit"] == repo.sha("HEAD")
    assert repo.subjects("HEAD")[1:] == [f"[Versioning] v{version}" for version in versions]
    repo.release("bump", again, "--commit")
    assert len(repo.subjects("HEAD")) == len(versions) + 2


def test_a_bump_that_was_killed_and_then_committed_by_hand_stands(repo, monkeypatch):
    repo.commit("Start", FILES)
    with monkeypatch.context() as patched:
        patched.setattr(writing, "conclude", lambda repo: None)
        repo.release("bump", "patch")
    repo.commit("Bump")

    assert repo.release("bump", "patch", "--json").json["version"] == "1.0.2"


def test_a_bump_on_a_branch_whose_name_is_not_utf8_is_recorded_and_undone(repo, monkeypatch):
    start = repo.commit("Start", {**FILES, "NOTICE": b"Caf\xe9 1.0.0\n"})
    repo.git("switch", "-qc", os.fsdecode(b"caf\xe9"))
    with monkeypatch.context() as patched:
        patched.setattr(writing, "conclude", lambda repo: None)
        first = repo.release("bump", "patch", "--commit", "--json").json

    assert repo.release("bump", "patch", "--commit", "--json").json == first
    repo.release("undo")
    assert repo.sha("HEAD") == start


def test_undo_takes_back_a_bump_on_a_detached_head_or_refuses(repo):
    start = repo.commit("Start", FILES)
    repo.release("cut", "1.1.0")
    repo.git("switch", "-q", "--detach")
    bumped = repo.release("bump", "minor", "--commit", "--json").json["commit"]
    repo.git("switch", "-q", "main")

    assert f"git switch --detach {bumped:.9}" in repo.release("undo", code=1).err
    repo.git("switch", "-q", "--detach", bumped)
    repo.release("undo")

    assert (repo.sha("HEAD"), repo.sha("release/1.1.0"), repo.git("status", "--porcelain")) == (start, start, "")
