"""Refs move all together, only from where the plan saw them, and never at the cost of somebody's work."""

import os
import shutil

import pytest

from tests.support.repos import Repository
from tools.release.errors import ReleaseError
from tools.release.git import checkouts, refs
from tools.release.git.refs import RefUpdate
from tools.release.git.repo import Repo

MAIN, TOPIC, TAG = "refs/heads/main", "refs/heads/topic", "refs/tags/v1"


@pytest.fixture
def commits(repo):
    """Two versions of a.txt. `main` is checked out at the first, and `topic` is at the second."""
    old = repo.commit("Old", {"a.txt": "old", "b.txt": "old"})
    new = repo.commit("New", {"a.txt": "new"})
    repo.git("branch", "topic")
    repo.git("reset", "-q", "--hard", old)
    return old, new


@pytest.fixture
def git(repo):
    return Repo.open(repo.path)


@pytest.mark.parametrize("algorithm", ["sha1", "sha256"])
def test_one_transaction_creates_moves_and_deletes_refs(tmp_path, algorithm):
    repo = Repository.create(tmp_path, f"--object-format={algorithm}")
    old, new = repo.commit("Old"), repo.commit("New")
    repo.git("branch", "topic")
    git = Repo.open(tmp_path)

    refs.update(git, [RefUpdate(TAG, None, old), RefUpdate(MAIN, new, old), RefUpdate(TOPIC, new, None)], "undo")

    assert refs.listing(git) == {MAIN: old, TAG: old}
    assert repo.git("reflog", "-1", "--format=%gs", "main") == "rlrelease: undo"


@pytest.mark.parametrize("case", ["move", "keep", "delete", "create", "keep absent", "revive"])
def test_if_one_ref_has_changed_since_the_plan_then_none_is_updated(repo, git, commits, case):
    old, new = commits
    stale = {
        "move": RefUpdate(TOPIC, old, repo.commit("Newer")),
        "keep": RefUpdate(TOPIC, old, old),
        "delete": RefUpdate(TOPIC, old, None),
        "create": RefUpdate(TOPIC, None, old),
        "keep absent": RefUpdate(TOPIC, None, None),
        "revive": RefUpdate("refs/heads/deleted", old, new),
    }
    before = refs.listing(git)

    with pytest.raises(ReleaseError, match="No ref was moved"):
        refs.update(git, [RefUpdate(TAG, None, new), stale[case]], "test")

    assert refs.listing(git) == before


def test_a_ref_can_be_held_where_it_is_or_held_absent(git, commits):
    old, new = commits

    refs.update(git, [RefUpdate(MAIN, old, old), RefUpdate(TAG, None, None)], "test")

    assert refs.listing(git) == {MAIN: old, TOPIC: new}


def test_a_checkout_follows_its_branch_and_keeps_its_other_edits(repo, git, commits):
    old, new = commits
    repo.write({"b.txt": "mine"})

    checkouts.move_branch(git, RefUpdate(MAIN, old, new), "test")

    assert repo.sha("main") == new
    assert repo.git("status", "--porcelain") == "M b.txt"


def test_a_file_that_was_only_touched_does_not_hold_a_branch_back(repo, git, commits):
    old, new = commits
    os.utime(repo.path / "a.txt", (1, 1))

    checkouts.move_branch(git, RefUpdate(MAIN, old, new), "test")

    assert (repo.path / "a.txt").read_text() == "new"


def test_only_the_worktree_that_has_the_branch_follows_it(repo, git, commits, tmp_path):
    old, new = commits
    repo.git("worktree", "add", "-q", tmp_path / "other tree", "topic")
    repo.write({"a.txt": "mine"})

    checkouts.move_branch(git, RefUpdate(TOPIC, new, old), "test")

    assert (tmp_path / "other tree/a.txt").read_text() == "old"
    assert (repo.path / "a.txt").read_text() == "mine"


def test_a_worktree_that_is_detached_or_deleted_holds_no_branch(repo, git, commits, tmp_path):
    old, new = commits
    repo.git("worktree", "add", "-q", "--detach", tmp_path / "detached")
    repo.git("worktree", "add", "-q", tmp_path / "deleted", "topic")
    shutil.rmtree(tmp_path / "deleted")

    checkouts.move_branch(git, RefUpdate(TOPIC, new, old), "test")

    assert refs.checkouts(git) == {MAIN: repo.path}
    assert repo.sha("topic") == old


def test_deleting_and_creating_a_checked_out_branch_leave_its_files_alone(repo, git, commits):
    old, new = commits
    for change in (RefUpdate(MAIN, old, None), RefUpdate(MAIN, None, new)):
        checkouts.move_branch(git, change, "test")

        assert git.find("main") == change.new
        assert (repo.path / "a.txt").read_text() == "old"


@pytest.mark.parametrize(
    ("obstacle", "remedy"), [("a.txt", "Commit or stash your work"), (".git/index.lock", "delete the lock")]
)
def test_a_branch_stays_if_its_checkout_cannot_follow(repo, git, commits, obstacle, remedy):
    old, new = commits
    repo.write({obstacle: "mine"})

    with pytest.raises(ReleaseError, match=remedy):
        checkouts.move_branch(git, RefUpdate(MAIN, old, new), "test")

    assert repo.sha("main") == old
    assert (repo.path / obstacle).read_text() == "mine"


def test_the_files_are_put_back_if_the_branch_has_moved_since_the_plan(repo, git, commits):
    old, new = commits
    repo.commit("Meanwhile", {"b.txt": "newer"})
    before = repo.state()

    with pytest.raises(ReleaseError, match="No ref was moved"):
        checkouts.move_branch(git, RefUpdate(MAIN, old, new), "test")

    assert repo.state() == before


def test_a_move_that_was_killed_after_the_files_is_finished_by_the_same_call(repo, git, commits):
    old, new = commits
    repo.git("read-tree", "-m", "-u", old, new)

    checkouts.move_branch(git, RefUpdate(MAIN, old, new), "test")

    assert (repo.sha("main"), repo.git("status", "--porcelain")) == (new, "")


@pytest.mark.parametrize("linked", [False, True], ids=["in the main worktree", "in a linked worktree"])
def test_a_branch_that_is_being_rebased_stays_and_others_can_move(repo, git, commits, tmp_path, linked):
    old, new = commits
    rebasing = repo
    if linked:
        repo.git("worktree", "add", "-q", "--detach", tmp_path / "linked")
        rebasing = Repository(tmp_path / "linked")
    rebasing.git("rebase", "-i", "main", "topic", env={"GIT_SEQUENCE_EDITOR": "echo break >"})

    with pytest.raises(ReleaseError, match="topic is being rebased"):
        checkouts.move_branch(git, RefUpdate(TOPIC, new, old), "test")
    for other in ("refs/heads/top", "refs/heads/topic-2"):
        checkouts.move_branch(git, RefUpdate(other, None, old), "test")

    assert [repo.sha(name) for name in ("topic", "top", "topic-2")] == [new, old, old]


def test_peeling_gives_each_tags_commit_and_leaves_out_a_tag_of_none(repo, git, commits):
    old, _ = commits
    repo.git("tag", "-am", "A tag", "v1")
    repo.git("tag", "-am", "A tag of a tag", "v2", "v1")
    repo.git("tag", "file", "HEAD:a.txt")

    assert refs.listing(git, "refs/tags")[TAG] == repo.sha("v1") != old
    assert refs.listing(git, "refs/tags", peel=True) == {TAG: old, "refs/tags/v2": old}
    assert refs.listing(git, "refs/remotes", peel=True) == {}


def test_a_commit_is_held_by_branches_tags_and_remote_branches_only(repo, git, commits):
    _, new = commits
    for name in (TAG, "refs/remotes/origin/topic", "refs/backup/topic"):
        repo.git("update-ref", name, new)

    assert refs.containing(git, new) == [TOPIC, "refs/remotes/origin/topic", TAG]


def test_a_detached_head_is_on_no_branch(repo, git, commits):
    assert refs.current_branch(git) == MAIN
    repo.git("switch", "-q", "--detach")
    assert refs.current_branch(git) is None


def test_git_says_which_names_are_valid(git):
    assert refs.is_valid_name(git, "refs/heads/release/1.0")
    assert not refs.is_valid_name(git, "refs/heads/1..0")
