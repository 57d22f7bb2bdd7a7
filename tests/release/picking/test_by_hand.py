"""`pick --resolve`, and everything that can happen while its conflict waits."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.repos import Repository
from tools.release.git import runner
from tools.release.picking import resolutions

from .stories import BRANCH, edit, numbered, on, pick, picked, revert, statuses

BOTH = numbered().replace("line 1\n", "ours and theirs\n")


@pytest.fixture
def repo(repo):
    """#1 conflicts with the branch's own change, and #2 is clean."""
    with on(repo, BRANCH):
        edit(repo, "Own", 1, "ours")
    edit(repo, "Conflicts (#1)", 1, "theirs")
    edit(repo, "Clean (#2)", 1, "clean", "b.txt")
    return repo


def stop(repo, *refs):
    return Repository(Path(pick(repo, *(refs or ("1", "2")), "--resolve", code=1)["worktree"]))


def settle(worktree, text=BOTH, path="a.txt"):
    worktree.write({path: text})
    worktree.git("add", path)


def go(repo, flag="--continue", code=0):
    return repo.release("pick", flag, "--json", code=code).json


def assert_finished(repo):
    assert picked(repo) == ["Own", "Conflicts (#1)", "Clean (#2)"]
    assert repo.git("show", f"{BRANCH}:a.txt") == BOTH.strip()
    assert repo.git("worktree", "list").count("\n") == 0
    assert repo.git("for-each-ref", "refs/rlrelease") == ""


def test_resolving_a_conflict(repo):
    before = repo.state()
    answer = pick(repo, "1", "2", "--resolve", code=1)
    assert (statuses(answer), answer["queued"]) == (["conflict"], [repo.sha("main")])
    assert repo.state() == before
    worktree = Repository(Path(answer["worktree"]))
    assert "<<<<<<<" in (worktree.path / "a.txt").read_text()
    settle(worktree)
    assert [entry["evidence"] for entry in go(repo)["picks"]] == ["resolved by hand", "applies cleanly"]
    assert_finished(repo)
    described = repo.git("log", "-1", "--format=%an %ad %B", f"{BRANCH}^")
    assert described == repo.git("log", "-1", "--format=%an %ad %B%n(cherry picked from commit %H)", "main^")


def test_continuing_from_inside_the_worktree_after_committing_there(repo):
    worktree = stop(repo)
    settle(worktree)
    worktree.git("commit", "-qm", "Whatever")
    go(worktree)
    assert_finished(repo)


def test_one_conflict_after_another(repo):
    edit(repo, "Conflicts too (#3)", 1, "theirs again")
    worktree = stop(repo, "1", "2", "3")
    settle(worktree)
    assert statuses(go(repo, code=1)) == ["picked", "picked", "conflict"]
    assert picked(repo) == ["Own"]
    assert statuses(go(repo, "--skip")) == ["picked", "picked"]
    assert_finished(repo)


def test_an_unfinished_resolution_is_not_taken(repo):
    worktree = stop(repo)
    assert "a.txt is still in conflict" in go(repo, code=1)["error"]
    worktree.git("add", "a.txt")
    assert "conflict markers" in go(repo, code=1)["error"]
    settle(worktree)
    worktree.write({"forgotten.txt": "part of the fix"})
    assert "forgotten.txt is changed but not added" in go(repo, code=1)["error"]


def test_abort_leaves_no_trace(repo):
    before = repo.state()
    worktree = stop(repo)
    go(repo, "--abort")
    assert (repo.state(), worktree.path.exists()) == (before, False)
    assert "No pick is waiting" in go(repo, code=2)["error"]


def test_work_in_progress_survives_the_same_command_and_stops_another(repo):
    worktree = stop(repo)
    settle(worktree)
    stop(repo)
    assert "--abort" in pick(repo, "2", "--resolve", code=2)["error"]
    go(repo)
    assert_finished(repo)


@pytest.mark.parametrize(
    "clean_up",
    [
        lambda repo, worktree: shutil.rmtree(worktree.path),
        lambda repo, worktree: repo.git("worktree", "remove", "--force", worktree.path),
        lambda repo, worktree: worktree.git("reset", "--hard"),
        lambda repo, worktree: (worktree.path / ".git").unlink(),
    ],
)
def test_after_a_clean_up_with_raw_git_the_command_recovers(repo, clean_up):
    clean_up(repo, stop(repo))
    go(repo, code=1)
    assert picked(repo) == ["Own"]
    worktree = stop(repo)
    assert "<<<<<<<" in (worktree.path / "a.txt").read_text()
    settle(worktree)
    go(repo)
    assert_finished(repo)


def test_the_branch_may_move_while_the_conflict_waits(repo):
    settle(stop(repo))
    pick(repo, repo.commit("Urgent", {"c.txt": "urgent"}))
    go(repo)
    assert picked(repo) == ["Own", "Urgent", "Conflicts (#1)", "Clean (#2)"]
    assert repo.git("show", f"{BRANCH}:c.txt") == "urgent"


def test_prerequisites_come_first_and_only_the_rest_is_left_to_hand(repo):
    edit(repo, "Rests on #2 (#3)", 1, "cleaner", "b.txt")
    settle(stop(repo, "1", "3", "--with-deps"))
    go(repo)
    assert picked(repo) == ["Own", "Conflicts (#1)", "Clean (#2)", "Rests on #2 (#3)"]


def test_a_reverted_commit_is_refused_before_any_work_starts(repo):
    revert(repo, "main", 'Revert "Clean (#2)"')
    assert pick(repo, "1", "2", "--resolve", code=1)["worktree"] is None


@pytest.mark.slow
def test_the_queue_survives_a_kill_after_any_git_command_that_writes(repo, tmp_path, monkeypatch):
    class Killed(BaseException):
        pass

    real, left = runner.run, None

    def run(command, *rest):
        nonlocal left
        done = real(command, *rest)
        if left is not None and {"update-ref", "checkout", "clean", "cherry-pick", "worktree"} & {*command}:
            left -= 1
            if left < 0:
                left = None
                raise Killed
        return done

    monkeypatch.setattr(runner, "run", run)
    edit(repo, "Conflicts too (#3)", 1, "theirs again")
    final = BOTH.replace("ours and theirs", "all three")
    start = repo.sha(BRANCH)
    for allowed in range(99):
        repo.git("branch", "-f", BRANCH, start)
        left = allowed
        while True:
            try:
                answer = repo.release("pick", "1", "2", "3", "--onto", BRANCH, "--resolve", "--json", code=None).json
                while answer["worktree"]:
                    settle(Repository(Path(answer["worktree"])), BOTH if answer["picks"][-1]["pr"] == 1 else final)
                    answer = go(repo, code=None)
                break
            except Killed:
                continue
        assert picked(repo) == ["Own", "Conflicts (#1)", "Clean (#2)", "Conflicts too (#3)"]
        assert repo.git("show", f"{BRANCH}^:a.txt", f"{BRANCH}:a.txt") == (BOTH + final).strip()
        assert repo.git("for-each-ref", "refs/rlrelease") == ""
        if left is not None:
            break
    assert allowed > 8


def test_a_worktree_that_a_kill_left_locked_is_laid_again(repo):
    worktree = stop(repo)
    worktree.git("read-tree", "--empty")
    queue = repo.path / ".git/rlrelease/pick.json"
    queue.write_text(json.dumps(json.loads(queue.read_text()) | {"waiting": None}))
    repo.write({".git/worktrees/resolve/index.lock": ""})
    settle(stop(repo))
    go(repo)
    assert_finished(repo)


def test_a_stale_lock_is_named_and_the_resolution_kept(repo):
    settle(stop(repo))
    repo.write({".git/worktrees/resolve/index.lock": ""})
    assert "index.lock" in go(repo, code=2)["error"]
    repo.write({".git/worktrees/resolve/index.lock": None})
    go(repo)
    assert_finished(repo)


def test_a_pick_can_be_dropped_after_its_branch_was_deleted(repo):
    stop(repo)
    repo.git("branch", "-qD", BRANCH)
    assert "Dropped" in repo.release("pick", "--abort").out


def test_submodules_and_the_setting_to_recurse_do_no_harm(repo, tmp_path):
    inner = Repository.create(tmp_path / "inner")
    inner.commit("Inner")
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", inner.path, "inner")
    repo.commit("Add a submodule (#3)")
    pick(repo, "3")
    with on(repo, BRANCH):
        edit(repo, "Own again", 1, "ours", "b.txt")
    repo.git("config", "submodule.recurse", "true")
    worktree = stop(repo)
    settle(worktree)
    folder = worktree.path.stat()
    assert statuses(go(repo, code=1)) == ["picked", "conflict"]
    assert worktree.path.stat().st_ino == folder.st_ino
    settle(worktree, path="b.txt")
    go(repo)
    assert picked(repo)[-2:] == ["Conflicts (#1)", "Clean (#2)"]


@pytest.mark.parametrize("flag", ["--continue", "--skip"])
def test_a_resolution_can_be_corrected_after_its_delivery_failed(repo, flag):
    repo.git("switch", "-q", BRANCH)
    worktree = stop(repo)
    settle(worktree, "first try\n")
    repo.write({"b.txt": "in the way\n"})
    go(repo, flag, code=2)
    repo.git("restore", "b.txt")

    settle(worktree)
    go(repo)

    assert_finished(repo)


def test_a_correction_is_refused_once_the_first_resolution_is_on_the_branch(repo, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    worktree = stop(repo)
    settle(worktree)
    with monkeypatch.context() as patch:
        patch.setattr(resolutions, "remember", interrupt)
        go(repo, code=2)
    settle(worktree, "corrected\n")

    assert "without your latest changes" in go(repo, code=1)["error"]

    assert (worktree.path / "a.txt").read_text() == "corrected\n"
    go(repo, "--skip")
    assert_finished(repo)


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_a_resolution_follows_a_clone_that_is_moved_or_copied(repo, tmp_path, relocate):
    settle(stop(repo))
    relocate(repo.path, tmp_path / "elsewhere")
    moved = Repository(tmp_path / "elsewhere")

    go(moved)

    assert_finished(moved)
    if repo.path.exists():
        go(repo)
        assert_finished(repo)


def test_a_worktree_that_git_has_forgotten_keeps_its_files(repo, tmp_path):
    settle(stop(repo))
    moved = Repository(repo.path.rename(tmp_path / "elsewhere"))
    moved.git("worktree", "prune")

    assert "no longer knows" in go(moved, code=1)["error"]
    assert "no longer knows" in pick(moved, "1", "2", "--resolve", code=1)["error"]

    (moved.path / ".git/rlrelease/resolve").rename(tmp_path / "saved")
    worktree = Repository(Path(go(moved, code=1)["worktree"]))
    settle(worktree, (tmp_path / "saved/a.txt").read_text())
    go(moved)
    assert_finished(moved)


@pytest.mark.parametrize(("flag", "code"), [("--continue", 1), ("--continue", 0), ("--skip", 0), ("--abort", 0)])
def test_ignored_files_in_the_worktree_are_kept_and_caches_are_not(repo, flag, code):
    edit(repo, "Conflicts too (#3)", 1, "theirs again")
    repo.write({".git/info/exclude": "*.local\n"})
    worktree = stop(repo, "1", "3" if code else "2")
    settle(worktree)
    worktree.write({"my/notes.local": "mine\n", "__pycache__/a.cpython-311.pyc": "", ".pytest_cache/v/x": ""})

    said = repo.release("pick", flag, code=code).err

    [folder] = (repo.path / ".git/rlrelease/kept").iterdir()
    assert str(folder) in said
    assert [path.name for path in folder.iterdir()] == ["my"]
    assert (folder / "my/notes.local").read_text() == "mine\n"
