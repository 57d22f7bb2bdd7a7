"""What every git command can rely on, whatever the repository and wherever the tool was started."""

import ast
import os
import select
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.repos import ROOT, Repository
from tools.release.git import files, index, objects, operations
from tools.release.git.batches import Batch
from tools.release.git.repo import GitError, Repo

PROJECT = {"pyproject.toml": '[project]\nname = "demo"\nversion = "1.0.0"\n'}


def start(folder, *args, **variables):
    """`python -m`, from the user's own folder."""
    env = {**os.environ, "PYTHONPATH": str(ROOT), **variables}
    command = [sys.executable, "-m", "tools.release", *args]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("content", [b"", b"\n", b"a\r\n\n", b"\xff\0\xe9", b"line\n" * 200_000], ids=len)
def test_bytes_go_in_and_come_out_unchanged(repo, content):
    opened = Repo.open(repo.path)
    assert opened.run("cat-file", "blob", files.store_blob(opened, content)) == content


def test_a_large_request_with_a_large_answer_does_not_block(repo):
    opened = Repo.open(repo.path)
    blob = files.store_blob(opened, b"x" * 100)
    assert objects.read_objects(opened, [blob] * 5000) == [b"x" * 100] * 5000


def test_threads_get_their_own_input_variables_and_output(repo):
    opened = Repo.open(repo.path)

    def echo(number):
        return opened.text(
            "-c", "alias.echo=!cat; echo $WORD", "echo", stdin=b"%d " % number, env={"WORD": f"{number}"}
        )

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(echo, range(24))) == [f"{number} {number}" for number in range(24)]


@pytest.mark.parametrize("algorithm", ["sha1", "sha256"])
def test_a_bump_is_committed_with_either_hash_and_index_version_4(tmp_path, algorithm):
    repo = Repository.create(tmp_path / "repo", f"--object-format={algorithm}")
    repo.commit("Start", PROJECT)
    repo.git("update-index", "--index-version=4")
    repo.release("bump", "1.0.1", "--commit")
    assert '"1.0.1"' in repo.git("show", "HEAD:pyproject.toml")
    assert repo.git("status", "--porcelain") == ""


def test_a_batch_copies_a_commit_that_is_not_utf_8_and_has_a_malformed_author(repo):
    repo.commit("Start")
    author, message = b"Ren\xe9<r@example.invalid> 01 +0000", b"Corrig\xe9\r\n\n"
    data = objects.serialize(repo.sha("HEAD^{tree}"), [], author, author, message)
    opened = Repo.open(repo.path)
    old = objects.read_commit(opened, repo.git("hash-object", "-wt", "commit", "--literally", "--stdin", input=data))
    batch = Batch(opened)
    copy = batch.commit(old.tree, [repo.sha("HEAD")], old.raw_message, like=old)
    batch.store()
    stored = objects.read_commit(opened, copy.sha)
    assert (stored.author, stored.raw_message) == (author, message)


@pytest.mark.parametrize("name", ["$HOME", "~", pytest.param(os.fsdecode(b"caf\xe9"), id="latin-1")])
def test_a_path_is_taken_as_it_is(tmp_path, name):
    try:
        (tmp_path / name).mkdir()
    except OSError:
        pytest.skip("this file system has only UTF-8 names")
    repo = Repository.create(tmp_path / name)
    repo.commit("Start", {name: "inside"})
    opened = Repo.open(repo.path)
    assert files.in_checkout(opened) == [name]
    assert objects.read_file(opened, "HEAD", name) == b"inside"


def test_the_variables_of_a_hook_in_another_repository_are_ignored(repo, tmp_path, monkeypatch):
    ours = repo.commit("Ours", {"ours": "1"})
    other = Repository.create(tmp_path / "other")
    other.commit("Theirs", {"theirs": "2"})
    their_index = other.path / ".git/index"
    before = their_index.read_bytes()
    inherited = {"GIT_DIR": ".git", "GIT_COMMON_DIR": ".git", "GIT_WORK_TREE": ".", "GIT_INDEX_FILE": ".git/index"}
    for name, path in inherited.items():
        monkeypatch.setenv(name, str(other.path / path))
    opened = Repo.open(repo.path)
    assert opened.resolve("HEAD") == ours
    assert files.in_checkout(opened) == ["ours"]
    # This names an index of its own, which must not be dropped along with the inherited one.
    assert list(objects.list_tree(opened, objects.edit_tree(opened, ours, {"new": b"3"}))) == ["new", "ours"]
    assert list(index.entries(opened, ["new", "ours"])) == ["ours"]
    assert their_index.read_bytes() == before
    assert os.environ["GIT_INDEX_FILE"] == str(their_index)


def test_an_error_quotes_git_without_a_password(repo):
    with pytest.raises(GitError, match=r"git say failed: no https://example\.invalid/x$"):
        Repo.open(repo.path).run("-c", "alias.say=!echo no https://me:secret@example.invalid/x >&2; false", "say")


def test_without_git_a_command_says_so_and_help_still_works(repo, tmp_path):
    done = start(repo.path, "bump", "--check", PATH=str(tmp_path))
    assert (done.returncode, done.stderr) == (2, "error: git is not installed, or not on PATH.\n")
    assert start(repo.path, "bump", "--help", PATH=str(tmp_path)).returncode == 0


def test_git_can_go_missing_after_gitpython_is_imported(repo, tmp_path, monkeypatch):
    Repo.open(repo.path)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "git is not installed" in repo.release("bump", "--check", code=2).err


@pytest.mark.parametrize("module", ["git.py", "git/__init__.py"])
def test_a_project_may_have_a_module_named_git(repo, module):
    repo.commit("Start", PROJECT | {module: "raise SystemExit('the wrong git')"})
    done = start(repo.path, "bump", "--check", PYTHONPATH=os.pathsep.join([".", str(ROOT)]))
    assert done.returncode == 0, done.stderr


def test_the_current_folder_may_have_been_deleted(repo, tmp_path):
    repo.commit("Start", PROJECT)
    (tmp_path / "gone").mkdir()
    script = "import os; from tools.release.cli.main import main; os.rmdir(os.getcwd()); main()"
    command = [sys.executable, "-P", "-c", script, "-C", repo.path, "bump", "--check"]
    subprocess.run(command, cwd=tmp_path / "gone", env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True)


def test_git_can_ask_for_a_password_on_the_terminal(repo):
    """A signing program finds the terminal in the same way."""
    script = """
import os, sys, pathlib
from tools.release.git.repo import Repo
os.login_tty(os.open(sys.argv[2], os.O_RDWR))
request = b"protocol=https\\nhost=example.invalid\\nusername=me\\n"
answer = Repo.open(pathlib.Path(sys.argv[1])).run("credential", "fill", stdin=request)
sys.exit(b"password=typed" not in answer)
"""
    keyboard, terminal = os.openpty()
    env = {name: value for name, value in os.environ.items() if name not in ("GIT_TERMINAL_PROMPT", "SSH_ASKPASS")}
    with subprocess.Popen([sys.executable, "-c", script, repo.path, os.ttyname(terminal)], cwd=ROOT, env=env) as asker:
        try:
            assert select.select([keyboard], [], [], 60)[0]
            assert os.read(keyboard, 1000).startswith(b"Password for")
            os.write(keyboard, b"typed\n")
            assert asker.wait(60) == 0
        finally:
            os.close(keyboard)
            os.close(terminal)


def test_an_interruption_stops_git_and_leaves_no_lock(repo):
    repo.commit("Start")
    hook = repo.path / ".git/hooks/reference-transaction"
    # git holds the ref's lock while this runs. It interrupts us alone, and lasts as long as the lock does.
    hook.write_text(
        f'#!/bin/sh\n[ "$1" = prepared ] || exit 0\nkill -INT {os.getpid()}\n'
        "for _ in $(seq 600); do [ -e .git/refs/heads/new.lock ] && sleep 0.1 || exit 0; done\n"
    )
    hook.chmod(0o755)
    opened = Repo.open(repo.path)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        # The traceback is kept, so that it is not the garbage collector that stops git.
        with pytest.raises(KeyboardInterrupt) as _traceback:
            opened.run("update-ref", "refs/heads/new", "HEAD")
    finally:
        signal.signal(signal.SIGINT, previous)
    deadline = time.monotonic() + 20
    while (repo.path / ".git/refs/heads/new.lock").exists():
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert opened.find("new") is None


def test_a_rebase_awaits_no_commit_but_a_merge_started_during_it_does(repo):
    repo.commit("Start")
    repo.git("branch", "side", repo.commit("Side", {"side": "1"}))
    repo.git("reset", "--hard", "HEAD^")
    repo.commit("Main", {"main": "1"})
    opened = Repo.open(repo.path)
    assert (operations.unfinished(opened), operations.awaiting_commit(opened)) == (None, None)
    repo.git("rebase", "--interactive", "HEAD^", env={"GIT_SEQUENCE_EDITOR": "echo break >>"})
    assert (operations.unfinished(opened), operations.awaiting_commit(opened)) == ("rebase", None)
    repo.git("merge", "--no-commit", "side")
    assert (operations.unfinished(opened), operations.awaiting_commit(opened)) == ("merge", "merge")


def runs_git(node):
    match node:
        case ast.ImportFrom(module=str(module), names=names):
            imported = {f"{module}.{each.name}" for each in names}
            return any(name.endswith(("git.repo.call", "git.runner", "git.runner.run")) for name in imported)
        case ast.Attribute(value=ast.Name(id=owner) | ast.Attribute(attr=owner), attr="run" | "text"):
            return owner.endswith("repo")
        case ast.List(elts=[ast.Constant(value="git"), *_]):
            return True
    return False


def test_only_the_git_package_runs_git():
    source = ROOT / "tools/release"
    runners = [file for file in source.rglob("*.py") if any(map(runs_git, ast.walk(ast.parse(file.read_bytes()))))]
    assert {file.parent for file in runners} == {source / "git"}, runners
