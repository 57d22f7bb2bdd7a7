"""Pipes, locks, hooks and clones that are not as a tidy test leaves them."""

import pytest

from tools.release.git import state
from tools.release.git.repo import Repo

from .stories import BRANCH, edit, pick, picked


@pytest.fixture
def repo(repo):
    edit(repo, "One (#1)", 1, "one")
    edit(repo, "Two (#2)", 1, "two", "b.txt")
    return repo


@pytest.mark.parametrize(
    ("arguments", "piped"),
    [
        (["-"], "1\r\n2\r\n".encode("utf-16")),
        (["-"], "1\n2".encode("utf-8-sig")),
        (["-"], b"#1, #2"),
        (["1", "-"], b"2"),
        (["1,2"], b""),
    ],
)
def test_a_list_of_names_however_it_comes(repo, arguments, piped):
    repo.release("pick", *arguments, "--onto", BRANCH, input=piped)
    assert picked(repo) == ["One (#1)", "Two (#2)"]


@pytest.mark.parametrize(("piped", "message"), [(b"\n", "names nothing"), (b"1\0", "not a commit")])
def test_a_pipe_that_names_nothing_is_an_error(repo, piped, message):
    assert message in repo.release("pick", "-", "--onto", BRANCH, input=piped, code=2).err


def test_two_picks_at_once_take_turns(repo):
    repo.git("switch", "-q", BRANCH)
    with state.repo_lock(Repo.open(repo.path), pytest.fail):
        both = [repo.spawn("pick", number, "--onto", BRANCH) for number in "12"]
        assert all(b"Waiting" in process.stderr.readline() for process in both)
    for process in both:
        process.communicate()
    assert sorted(picked(repo)) == ["One (#1)", "Two (#2)"]
    assert repo.git("status", "--porcelain") == ""


def test_a_stale_lock_of_gits_is_named_and_loses_nothing(repo):
    repo.git("switch", "-q", BRANCH)
    before = repo.state()
    for lock in (".git/index.lock", f".git/refs/heads/{BRANCH}.lock"):
        repo.write({lock: ""})
        message = repo.release("pick", "1", "--onto", BRANCH, code=2).err
        assert lock in message
        assert "stash" not in message
        repo.write({lock: None})
        assert repo.state() == before


def test_a_pre_push_hook_sees_its_files_and_is_heard(repo, tmp_path):
    clone = repo.clone(tmp_path / "clone")
    clone.write({".git/hooks/pre-push": "#!/bin/sh\n! git ls-files 'a.*' | grep .\n"})
    (clone.path / ".git/hooks/pre-push").chmod(0o755)
    assert "a.txt" in clone.release("pick", "1", "--onto", BRANCH, "--push", code=2).err
    assert picked(repo) == []


def test_a_single_branch_clone_remembers_what_it_pushed(repo, tmp_path):
    repo.git("branch", "-qD", BRANCH)
    clone = repo.clone(tmp_path / "clone", "--single-branch")
    clone.release("cut", "0.6.1")
    pick(clone, "1", "--push")
    pick(clone, "2", "--push")
    assert picked(repo) == ["One (#1)", "Two (#2)"]
    assert "it was pushed" in clone.release("undo", code=1).err
