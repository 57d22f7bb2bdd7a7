"""However a command fails to run, it exits 2, and `--json` prints the cause. Printing never makes it fail."""

import json
import re
import subprocess
import sys

import pytest

from tests.support.repos import ROOT


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("cut --json", "Missing argument 'VERSION'"),
        ("cut 0.6.1 --json --nope", "--nope"),
        ("nope --json", "No such command 'nope'"),
        ("--json cut 0.6.1", "--json"),
        ("triage flaky --limit many --json", "'many' is not a valid"),
        ("stack pull --continue --abort --json", "not both"),
        ("cut many --json", "'many' is not a version"),
    ],
)
def test_a_wrong_command_line(repo, line, cause):
    outcome = repo.release(*line.split(), code=2)
    assert list(outcome.json) == ["error"]
    assert cause in outcome.json["error"]
    assert outcome.json["error"] in outcome.err


@pytest.mark.parametrize("line", ["cut", "cut 0.6.1 -- --json"])
def test_without_the_flag_an_error_prints_nothing_on_stdout(repo, line):
    assert repo.release(*line.split(), code=2).out == ""


def test_a_crash_is_not_taken_for_the_answer_no(repo):
    script = "from tools.release.cli import common, main; common.Project = None; main.main()"
    command = [sys.executable, "-c", script, "-C", repo.path, "cut", "0.7.0", "--json"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 2
    assert "AttributeError" in json.loads(done.stdout)["error"]
    assert "Traceback" in done.stderr


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1", "ascii"])
def test_a_character_that_the_output_lacks_stops_nothing(repo, monkeypatch, encoding):
    repo.commit("Start", {"a": "a"})
    repo.git("branch", "release/0.6.1")
    fix = repo.commit("Fix 🐛 in a → b", {"a": "b"})
    monkeypatch.setenv("PYTHONIOENCODING", encoding)

    picking = repo.spawn("pick", fix, "--onto", "release/0.6.1")
    out, err = picking.communicate()
    assert picking.returncode == 0, err
    assert re.search(rb"Fix \S+ in a \S+ b", out)
    assert repo.subjects("release/0.6.1") == ["Start", "Fix 🐛 in a → b"]

    failing = repo.spawn("cut", "🐛")
    _, err = failing.communicate()
    assert failing.returncode == 2
    assert re.match(rb"error: '\S+' is not a version", err)
