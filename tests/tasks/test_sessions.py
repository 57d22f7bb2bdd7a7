import http.server
import os
import socket
import subprocess
import sys
import threading

import pytest

from tests.support.repos import ROOT, Repository
from tools.tasks import rehearsal, torches


def nox(tmp_path, *args, venv=False):
    """Run nox where no nvidia-smi or conda can be found, and where nothing can be installed."""
    options = [] if venv else ["--no-venv"]
    command = [sys.executable, "-m", "nox", *options, f"--envdir={tmp_path}", *args]
    env = {**os.environ, "PATH": str(tmp_path), "PIP_NO_INDEX": "1"}
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)


def test_without_a_gpu_every_cell_is_skipped_with_the_reason(tmp_path):
    done = nox(tmp_path, "-s", "tests-gpu")
    assert done.returncode == 0
    assert "skipped: no GPU: nvidia-smi is not on PATH" in done.stderr
    assert "success" not in done.stderr
    assert "pip" not in done.stderr


@pytest.mark.parametrize("more", [(), ("--device", "cpu")])
def test_require_gpu_fails_without_one(tmp_path, more):
    done = nox(tmp_path, "-s", "tests-gpu", "--", "--require-gpu", *more)
    assert done.returncode == 1
    assert "skipped" not in done.stderr


def test_without_a_compiler_the_stand_in_is_skipped_with_the_reason(tmp_path, monkeypatch):
    monkeypatch.delenv("CXX", raising=False)
    done = nox(tmp_path, "-s", "tests-stand-in")
    assert done.returncode == 0
    assert "skipped: no C++ compiler: c++ is not on PATH" in done.stderr
    assert "pip" not in done.stderr


def test_device_tests_are_those_that_use_the_fixture(tmp_path):
    (tmp_path / "test_sample.py").write_text(
        "import pytest\n"
        "@pytest.fixture\ndef device(): pass\n"
        "@pytest.fixture\ndef env(device): pass\n"
        "def test_direct(device): pass\n"
        "def test_indirect(env): pass\n"
        "def test_plain(): assert False\n"
    )
    command = [sys.executable, "-m", "pytest", "-p", "tools.tasks.device_tests", tmp_path]
    assert "2 passed, 1 deselected" in subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout


def test_a_mirror_answers_only_for_the_builds_that_it_has(tmp_path, monkeypatch):
    (tmp_path / "cpu" / "torch").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("TORCH_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        found = [torches.answers(torches.Torch("2.13.0", build).index) for build in ("cpu", "cu130")]
        server.shutdown()
    assert found == [True, False]


def test_a_silent_index_is_given_up_on():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert not torches.answers(f"http://127.0.0.1:{silent.getsockname()[1]}", seconds=0.1)


@pytest.mark.parametrize("flags", [(), ("--depth=1",)])
@pytest.mark.parametrize(("current", "following"), [("0.6.0", "0.6.1"), ("1.9.9.dev1", "1.9.10")])
def test_the_rehearsal_starts_from_head_whatever_is_tagged(tmp_path, monkeypatch, flags, current, following):
    for name, value in rehearsal._PLAIN_GIT.items():
        monkeypatch.setenv(name, value)
    origin = Repository.create(tmp_path / "origin")
    origin.commit("Start", {"version.txt": f"{current}\n"})
    origin.git("tag", f"v{current}")
    origin.git("tag", f"v{following}")
    origin.commit("Work", {"work.txt": "new"})
    source = origin.clone(tmp_path / "source", *flags)
    before = source.state()

    assert rehearsal.stage(source.path, tmp_path / "clone") == following

    clone = Repository(tmp_path / "clone")
    assert clone.git("tag") == (tag := f"v{current.removesuffix('.dev1')}")
    assert clone.sha(f"{tag}^{{tree}}") == source.sha("HEAD^{tree}")
    assert clone.subjects(f"{tag}..main")[-1] == "[BugFix] Rehearsal sample"
    assert clone.git("rev-parse", "--is-shallow-repository") == "false"
    assert source.state() == before
