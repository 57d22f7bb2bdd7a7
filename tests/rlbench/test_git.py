"""rlbench's use of git, in unusual repositories and wherever it was started."""

import os
import subprocess
import sys

import pytest

from rlbench import git
from tests.support.repos import Repository


def compare_with_nothing(folder, **variables):
    """`python -m`, from the user's own folder. It stops as soon as it has asked git for the revision."""
    command = [sys.executable, "-m", "rlbench", "compare", "no-such-revision", "HEAD"]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)


@pytest.mark.parametrize("algorithm", ["sha1", "sha256"])
def test_a_commit_is_exported_with_either_hash_and_index_version_4(tmp_path, algorithm):
    repo = Repository.create(tmp_path / "$HOME", f"--object-format={algorithm}")
    repo.git("config", "index.version", "4")
    commit = repo.commit("Start", {"a.py": "a\n\n"})
    found = git.Repository.around(repo.path)
    assert found.paths("--cached") == ["a.py"]
    assert found.run("show", "HEAD:a.py") == "a\n"
    found.export(commit, tmp_path / "copy")
    assert (tmp_path / "copy/a.py").read_text() == "a\n\n"


def test_the_variables_of_a_hook_do_not_send_an_export_to_the_users_index(repo, tmp_path, monkeypatch):
    old = repo.commit("Old", {"old.py": ""})
    repo.commit("New", {"new.py": ""})
    index = repo.path / ".git/index"
    before = index.read_bytes()
    monkeypatch.setenv("GIT_DIR", str(index.parent))
    monkeypatch.setenv("GIT_INDEX_FILE", str(index))
    git.Repository(repo.path).export(old, tmp_path / "copy")
    assert [file.name for file in (tmp_path / "copy").glob("*.py")] == ["old.py"]
    assert index.read_bytes() == before


def test_a_project_may_have_a_module_named_git(repo):
    repo.commit("Start", {"git.py": "raise SystemExit('the wrong git')"})
    done = compare_with_nothing(repo.path)
    assert done.returncode == 2
    assert "no-such-revision is neither a revision nor a folder. Check the spelling" in done.stderr


def test_without_git_a_revision_is_refused_with_the_reason(repo, tmp_path):
    done = compare_with_nothing(repo.path, PATH=str(tmp_path))
    assert done.returncode == 2
    assert "git is not installed" in done.stderr


def test_a_broken_gitpython_is_not_taken_for_a_folder_outside_git(repo):
    done = compare_with_nothing(repo.path, GIT_PYTHON_GIT_EXECUTABLE="no-such-program")
    assert done.returncode == 2
    assert "GitPython, which runs git, could not be imported" in done.stderr


def test_a_filter_that_only_this_clone_has_is_applied_on_export(tmp_path):
    repo = Repository.create(tmp_path / "repo")
    for way in ("clean", "smudge"):
        repo.git("config", f"filter.lfs.{way}", "tr a-z n-za-m")
    commit = repo.commit("Start", {".gitattributes": "*.bin filter=lfs\n", "weights.bin": "real"})
    assert repo.git("show", "HEAD:weights.bin") == "erny"

    git.Repository.around(repo.path).export(commit, tmp_path / "copy")

    assert (tmp_path / "copy/weights.bin").read_text() == "real"
