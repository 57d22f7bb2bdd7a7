import pytest

from .stories import BRANCH, edit, on, pick, picked


@pytest.fixture
def repo(repo):
    repo.git("branch", "-D", BRANCH)
    edit(repo, "Fix it (#1)", 1, "one")
    edit(repo, "Fix more (#2)", 20, "two")
    return repo


def test_undo_takes_back_each_step_in_turn(repo):
    before = repo.state()
    repo.release("cut", "0.6.1")
    pick(repo, "1")
    pick(repo, "2")
    pick(repo, "2")
    with on(repo, BRANCH):
        repo.release("bump", "0.6.1", "--commit")
        repo.write({"b.txt": "unsaved work"})
        assert "Would undo `bump 0.6.1`" in repo.release("undo", "--dry-run").out
        repo.release("undo")
        assert (repo.path / "version.txt").read_text() == "0.6.0\n"
        assert repo.git("status", "--porcelain") == "M b.txt"
        repo.git("restore", "b.txt")
    repo.release("undo")
    assert picked(repo) == ["Fix it (#1)"]
    repo.release("undo")
    undone = repo.release("undo", "--json").json
    assert (undone["previous"], undone["tip"]) == (repo.sha("v0.6.0^{commit}"), None)
    assert repo.state() == before
    assert "nothing to undo" in repo.release("undo", code=1).err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["tag", "v0.6.1", BRANCH], "v0.6.1 is built on it"),
        (["branch", "other", f"{BRANCH}^"], "other is built on it"),
        (["update-ref", "refs/remotes/origin/x", f"{BRANCH}^"], "pushed to origin/x"),
        (["branch", "-f", BRANCH, "main"], "has moved since"),
    ],
)
def test_undo_refuses_what_was_pushed_or_built_on(repo, command, message):
    repo.release("cut", "0.6.1")
    pick(repo, "1", "2")
    repo.git(*command)
    before = repo.state()
    assert message in repo.release("undo", code=1).err
    assert repo.state() == before


def test_a_cut_stays_while_it_is_checked_out_or_pushed(repo, tmp_path):
    clone = repo.clone(tmp_path / "clone")
    clone.release("cut", "0.6.1")
    with on(clone, BRANCH):
        assert "is checked out" in clone.release("undo", code=1).err
    clone.git("push", "-q", "origin", BRANCH)
    assert "it was pushed" in clone.release("undo", code=1).err


def test_what_was_taken_back_by_hand_is_not_undone_twice(repo):
    repo.release("cut", "0.6.1")
    pick(repo, "1")
    repo.git("branch", "-f", BRANCH, "v0.6.0")
    assert "taken back already" in repo.release("undo").out
    assert picked(repo) == []


@pytest.mark.parametrize(("journal", "message"), [("{", "is damaged"), ('{"format": 2}', "Upgrade rlrelease")])
def test_an_unreadable_journal_is_named(repo, journal, message):
    repo.write({".git/rlrelease/journal.json": journal})
    assert message in repo.release("undo", code=2).err
