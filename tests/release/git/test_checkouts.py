"""A checkout follows its branch wholly or not at all, and never at the cost of a file that the user put there."""

import os
import re
import resource
import shutil
import signal
import subprocess

import pytest

from tests.support.repos import Repository

PICK = ("pick", "1", "--onto", "stable")


@pytest.fixture
def project(repo):
    """`stable` is checked out. The fix changes a file in every way, and git writes `z.bin` last, through a filter."""
    start = {"a.txt": "a\n", "gone.txt": "gone\n", "was-file": "1\n", "was-folder/inner": "2\n", "z.bin": "z\n"}
    repo.commit("Start", {**start, "run.sh": "true\n", "mine.txt": "3\n", ".gitattributes": "z.bin filter=slow\n"})
    repo.git("branch", "stable")
    repo.git("rm", "-qr", "gone.txt", "was-file", "was-folder")
    (repo.path / "link").symlink_to("a.txt")
    (repo.path / "run.sh").chmod(0o755)
    added = {"was-file/inner": "4\n", "was-folder": "5\n", os.fsdecode(b"new/caf\xe9 \n.txt"): "6\n"}
    repo.commit("Fix (#1)", {**added, "a.txt": "a\nmore\n", "large": "x\n" * 50_000, "z.bin": "fixed\n"})
    repo.git("switch", "-q", "stable")
    repo.write({"mine.txt": "edited\n"})
    return repo


def files(repo):
    found = (path for path in repo.path.rglob("*") if ".git" not in path.parts)
    return {path: (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in found}


def stopped(repo, smudge, *words, **options):
    """Run the tool in a process group of its own, while the filter does this."""
    repo.git("config", "filter.slow.smudge", smudge)
    options.setdefault("preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    tool = repo.spawn(*words, start_new_session=True, **options)
    tool.communicate()
    repo.git("config", "--remove-section", "filter.slow")
    return tool.returncode


def assert_finishes(repo):
    repo.release(*PICK)
    assert repo.sha("stable^{tree}") == repo.sha("main^{tree}")
    assert repo.git("status", "--porcelain") == "M mine.txt"


@pytest.mark.parametrize("smudge", ["kill -INT 0; sleep 9", "kill -TERM 0; sleep 9", "kill -KILL $PPID"])
def test_a_signal_leaves_the_checkout_as_it_was(project, smudge):
    before = files(project), project.state()

    assert stopped(project, smudge, *PICK) == 2

    assert (files(project), project.state()) == before
    assert_finishes(project)


def test_a_write_that_is_cut_short_leaves_the_checkout_as_it_was(project):
    before = files(project), project.state()

    assert (
        stopped(project, "cat", *PICK, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))) == 2
    )

    assert (files(project), project.state()) == before
    assert_finishes(project)


def test_the_next_command_repairs_what_a_kill_left(project):
    assert stopped(project, "kill -KILL 0", *PICK) == -signal.SIGKILL
    assert (project.path / ".git/index.lock").exists()

    assert_finishes(project)


def test_a_file_that_was_edited_after_a_kill_is_kept(project):
    stopped(project, "kill -KILL 0", *PICK)
    project.write({"a.txt": "a\nmore\nand mine\n"})

    assert "a.txt" in project.release(*PICK, code=2).err

    assert (project.path / "a.txt").read_text() == "a\nmore\nand mine\n"
    assert project.git("status", "--porcelain") == "M a.txt\n M mine.txt"


def test_an_undo_that_is_interrupted_can_be_finished(project):
    before = files(project)
    project.release(*PICK)

    assert stopped(project, "kill -INT 0; sleep 9", "undo") == 2
    project.release("undo")

    assert files(project) == before


@pytest.mark.parametrize("path", ["large", "large/inside", "new", "was-folder/other"])
def test_an_ignored_file_in_the_way_stops_the_move_and_the_push(project, tmp_path, path):
    remote = project.clone(tmp_path / "remote.git", "--bare", "--branch=main")
    project.git("remote", "add", "origin", remote.path)
    project.git("fetch", "-q")
    project.write({".git/info/exclude": f"/{path}\n", path: "precious\n"})
    before = files(project), project.state(), remote.sha("stable")

    assert path.partition("/")[0] in project.release(*PICK, "--push", code=2).err

    assert (files(project), project.state(), remote.sha("stable")) == before


def test_an_ignored_file_beside_the_new_ones_is_no_obstacle(project):
    project.write({".git/info/exclude": "*.log\n", "new/run.log": "kept\n"})

    assert_finishes(project)

    assert (project.path / "new/run.log").read_text() == "kept\n"


def test_a_sparse_checkout_stays_sparse_when_it_is_put_back(project):
    project.git("sparse-checkout", "set", "--no-cone", "/*", "!/gone.txt", "!/new")
    project.write({".git/refs/heads/stable.lock": ""})
    before = files(project), project.git("ls-files", "-t", "--stage")

    assert "No ref was moved" in project.release(*PICK, code=2).err

    assert (files(project), project.git("ls-files", "-t", "--stage")) == before


@pytest.mark.parametrize("bit", ["--skip-worktree", "--assume-unchanged"])
def test_an_edit_that_git_was_told_to_overlook_stops_the_move(project, bit):
    project.git("update-index", bit, "a.txt")
    project.write({"a.txt": "mine\n"})
    before = files(project)

    assert "a.txt" in project.release(*PICK, code=2).err

    assert files(project) == before


@pytest.fixture
def linked(project, tmp_path):
    """`stable` is checked out in a worktree of its own."""
    project.git("switch", "-q", "main")
    project.git("worktree", "add", "-q", tmp_path / "linked", "stable")
    return Repository(tmp_path / "linked")


def test_a_moved_worktree_follows_a_command_that_runs_in_it(linked, tmp_path):
    moved = Repository(linked.path.rename(tmp_path / "moved"))

    for words in (PICK, ["undo"]):
        assert "warning" not in moved.release(*words).err
        assert moved.git("status", "--porcelain") == ""


def test_a_moved_worktree_that_cannot_be_found_is_named_with_a_remedy(project, linked, tmp_path):
    moved = Repository(linked.path.rename(tmp_path / "moved"))

    [remedy] = re.findall("`(git worktree repair.*)`", project.release(*PICK).err)

    subprocess.run(remedy, shell=True, cwd=moved.path, check=True, capture_output=True)
    assert moved.git("status", "--porcelain") == ""


def test_a_copy_of_a_clone_leaves_the_worktrees_of_the_original_alone(project, linked, tmp_path):
    copy = Repository(shutil.copytree(project.path, tmp_path / "copy", symlinks=True))
    before = files(linked)

    assert "holds something else" in copy.release(*PICK, code=2).err

    assert files(linked) == before


def test_an_edit_after_a_kill_that_only_removes_the_end_of_a_file_is_set_aside(project):
    stopped(project, "kill -KILL 0", *PICK)
    project.write({"large": "x\n"})

    said = project.release(*PICK).err

    [kept] = project.path.glob(".git/rlrelease/kept/*/*")
    assert (kept.name, kept.read_text()) == ("large", "x\n")
    assert str(kept.parent) in said
    assert_finishes(project)


@pytest.mark.parametrize("smudge", ["kill -INT 0; sleep 9", "kill -KILL 0"])
def test_undo_passes_over_a_pick_that_was_stopped(project, smudge):
    start = project.sha("stable")
    project.git("switch", "-qc", "topic")
    earlier = project.commit("Earlier")
    project.git("switch", "-q", "stable")
    project.release("pick", earlier, "--onto", "stable")
    stopped(project, smudge, *PICK)

    assert "Undid" in project.release("undo").out

    assert project.sha("stable") == start
    assert "nothing to undo" in project.release("undo", code=1).err
