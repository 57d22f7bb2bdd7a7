"""Nothing that a command starts is left running, however the command ends."""

import os
import pty
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support.repos import ROOT
from tests.support.waiting import eventually
from tools.release import processes
from tools.release.git import hooks
from tools.release.git.repo import Repo

SCRIPTS = {
    "plain": "echo $$ > {pid}; exec sleep 100",
    "deaf": "trap '' TERM HUP INT; echo $$ > {pid}; exec sleep 100",
    "daemon": "(setsid sh -c 'echo $$ > {pid}; exec sleep 100' &); sleep 100",
}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt orphans")


def is_running(pid_file):
    try:
        return psutil.Process(int(pid_file.read_text())).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_stops_with(tool, pid_file):
    eventually(lambda: pid_file.exists() and pid_file.read_text())
    tool.kill()
    tool.communicate()
    eventually(lambda: not is_running(pid_file), seconds=20)


def test_a_program_gets_its_folder_and_exactly_its_variables(tmp_path):
    done = processes.run('pwd; echo "$NAME$LC_CTYPE$HOME" >&2; cat; exit 3', cwd=tmp_path, env={"NAME": "caf\udce9"})

    assert (done.returncode, done.stdout, done.stderr) == (3, bytes(tmp_path) + b"\n", b"caf\xe9\n")


def test_a_signal_that_ends_the_program_is_its_status():
    assert processes.run(["sh", "-c", "kill -KILL $$"]).returncode == -signal.SIGKILL


def test_a_program_that_cannot_start_raises():
    with pytest.raises(FileNotFoundError):
        processes.run(["no-such-program"])


def test_a_program_stays_in_our_process_group_and_so_keeps_the_terminal():
    done = processes.run([sys.executable, "-S", "-c", "import os; print(os.getpgrp())"])

    assert int(done.stdout) == os.getpgrp()


def test_a_timeout_stops_the_program_and_keeps_its_output(tmp_path):
    with pytest.raises(subprocess.TimeoutExpired) as raised:
        processes.run("echo started; sleep 100 & echo $! > pid; wait", cwd=tmp_path, timeout=1.5)

    assert raised.value.output == b"started\n"
    assert not is_running(tmp_path / "pid")


@on_linux
def test_what_a_program_leaves_in_the_background_is_stopped(tmp_path):
    assert processes.run("sleep 100 & echo $! > pid", cwd=tmp_path).returncode == 0
    assert not is_running(tmp_path / "pid")


def test_a_daemon_can_be_spared(tmp_path):
    processes.run("sleep 100 >/dev/null 2>&1 & echo $! > pid", cwd=tmp_path, spare_daemons=True)

    assert is_running(tmp_path / "pid")
    os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)


def test_a_hook_does_not_outlive_a_push(repo, tmp_path):
    pid = tmp_path / "pid"
    repo.commit("Start")
    repo.git("branch", "stable")
    repo.git("remote", "add", "origin", repo.clone(tmp_path / "remote.git", "--bare").path)
    repo.git("fetch", "-q")
    repo.commit("Fix (#1)", {"a": "a", ".git/hooks/pre-push": f"#!/bin/sh\n{SCRIPTS['plain'].format(pid=pid)}\n"})
    (repo.path / ".git/hooks/pre-push").chmod(0o755)

    assert_stops_with(repo.spawn("pick", "1", "--onto", "stable", "--push"), pid)


def reach_remote_through(repo, tmp_path, program, script):
    """Give the repository a fix to push, and a remote whose `program` first runs this script."""
    repo.commit("Start")
    repo.git("branch", "stable")
    repo.git("remote", "add", "origin", repo.clone(tmp_path / "remote.git", "--bare").path)
    repo.git("fetch", "-q")
    repo.commit("Fix (#1)", {"a": "a"})
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(f'#!/bin/sh\n{script}\nexec git {program} "$@"\n')
    wrapper.chmod(0o755)
    repo.git("config", f"remote.origin.{program.replace('-', '')}", wrapper)


@pytest.mark.parametrize(
    ("program", "command"), [("receive-pack", "pick 1 --onto stable --push"), ("upload-pack", "cut 1.0.0")]
)
def test_a_call_to_a_remote_does_not_outlive_the_command(repo, tmp_path, program, command):
    pid = tmp_path / "pid"
    reach_remote_through(repo, tmp_path, program, SCRIPTS["plain"].format(pid=pid))

    assert_stops_with(repo.spawn(*command.split()), pid)


def test_a_push_can_ask_for_a_password_on_the_terminal(repo, tmp_path):
    reach_remote_through(repo, tmp_path, "receive-pack", 'read word </dev/tty; [ "$word" = sesame ] || exit 1')
    keyboard, terminal = pty.openpty()
    command = [sys.executable, "-m", "tools.release", "-C", repo.path, "pick", "1", "--onto", "stable", "--push"]
    os.write(keyboard, b"sesame\n")

    done = subprocess.run(command, cwd=ROOT, preexec_fn=lambda: os.login_tty(terminal), timeout=60)

    os.close(keyboard)
    os.close(terminal)
    assert done.returncode == 0


def test_a_merge_driver_does_not_outlive_a_pick(repo, tmp_path):
    pid = tmp_path / "pid"
    repo.commit("Start", {"a": "0", ".gitattributes": "a merge=slow\n"})
    repo.git("branch", "stable")
    repo.commit("Feature (#1)", {"a": "1"})
    repo.commit("Fix (#2)", {"a": "2"})
    repo.git("config", "merge.slow.driver", SCRIPTS["plain"].format(pid=pid))

    assert_stops_with(repo.spawn("pick", "2", "--onto", "stable"), pid)


def test_a_hook_does_not_outlive_a_checkout(repo, github, tmp_path):
    pid, hook = tmp_path / "pid", repo.path / ".git/hooks/post-checkout"
    repo.commit("Start")
    github.host(repo, by_path=True)
    repo.commit("Add a", {"a": "a"})
    repo.release("stack", "submit")
    repo.git("reset", "-q", "--hard", "HEAD^")
    hook.write_text(f"#!/bin/sh\n{SCRIPTS['plain'].format(pid=pid)}\n")
    hook.chmod(0o755)

    assert_stops_with(repo.spawn("stack", "checkout", "1"), pid)


def test_a_hook_in_the_settings_counts_as_installed(repo):
    repo.git("config", "hook.lint.event", "pre-push")

    assert hooks.is_installed(Repo.open(repo.path), "pre-push")
    assert not hooks.is_installed(Repo.open(repo.path), "post-checkout")


@on_linux
@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "script", "number"),
    [
        ("triage run", "deaf", signal.SIGTERM),
        ("triage run", "daemon", signal.SIGKILL),
        ("triage run", "plain", signal.SIGINT),
        ("ship 1.0.1", "daemon", signal.SIGHUP),
        ("ship 1.0.1", "plain", signal.SIGKILL),
    ],
)
def test_a_signal_leaves_no_test_running(repo, tmp_path, command, script, number):
    pid, scratch = tmp_path / "pid", tmp_path / "scratch"
    scratch.mkdir()
    waiting = SCRIPTS[script].format(pid=pid)
    settings = f'[triage]\ncommand = "{waiting} # {{junit}}"\n[[ship.gates]]\nname = "slow"\nrun = "{waiting}"\n'
    repo.commit("Start", {"version.txt": "1.0.0\n", "rlrelease.toml": settings})
    repo.git("tag", "v1.0.0")
    tool = repo.spawn(
        *command.split(),
        env={**os.environ, "TMPDIR": str(scratch)},
        preexec_fn=lambda: [signal.signal(each, signal.SIG_DFL) for each in (signal.SIGINT, signal.SIGHUP)],
    )
    eventually(lambda: pid.exists() and pid.read_text())

    tool.send_signal(number)
    _, said = tool.communicate()

    if number == signal.SIGKILL:
        eventually(lambda: not is_running(pid), seconds=20)
    else:
        assert (tool.returncode, is_running(pid), os.listdir(scratch)) == (2, False, [])  # noqa: PTH208
        assert b"Interrupted" in said


def test_supervisors_that_were_started_ahead_are_used_and_none_is_left():
    def children():
        return {child.pid for child in psutil.Process().children()}

    before = children()
    with processes.expecting(2):
        ahead = children() - before
        parent = int(processes.run([sys.executable, "-c", "import os; print(os.getppid())"]).stdout)

    assert (len(ahead), parent in ahead, children()) == (2, True, before)
