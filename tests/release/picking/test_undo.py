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


@pytest.mark.parametrize("picks", [[], ["1"]])
def test_undo_refuses_while_the_branch_has_another_name(repo, picks):
    repo.release("cut", "0.6.1")
    for number in picks:
        pick(repo, number)
    repo.git("branch", "-m", BRANCH, "renamed")

    assert "is now renamed" in repo.release("undo", code=1).err

    repo.git("branch", "-m", "renamed", BRANCH)
    assert "Undid" in repo.release("undo").out


def test_a_deleted_branch_counts_as_undone_only_if_nothing_holds_its_commits(repo):
    repo.release("cut", "0.6.1")
    pick(repo, "1")
    repo.git("branch", "copy", BRANCH)
    repo.git("branch", "-D", BRANCH)
    assert "copy is built on it" in repo.release("undo", code=1).err

    repo.git("branch", "-D", "copy")
    assert "is gone" in repo.release("undo").out


def test_undo_does_not_reach_past_a_backport_pull_request(repo, github):
    repo.git("branch", BRANCH, "v0.6.0")
    hosted = github.host(repo)
    repo.release("bump", "0.7.0", "--commit")
    for _ in range(2):
        pick(repo, "1", "--pr")
    before = repo.state()

    assert "pushed to origin/backport/0.6.1/1" in repo.release("undo", code=1).err
    assert repo.state() == before

    hosted.bare.git("branch", "-D", "backport/0.6.1/1")
    repo.git("fetch", "-q", "--prune")
    assert "is gone" in repo.release("undo").out
    assert "Undid `bump 0.7.0`" in repo.release("undo").out
