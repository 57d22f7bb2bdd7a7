"""`triage bisect`: its search, and the whole command on real repositories."""

import random
import sys

import pytest

from tools.release.triage.bisecting.search import Boundary, Search, Try

from .stories import junit

TEST, BOOM = "tests/test_x.py::test_a", "ValueError: boom"
LETTERS = {".": Try.PASSED, "F": Try.FAILED, "o": Try.FAILED_OTHERWISE, "-": Try.ABSENT, "?": Try.NOT_RUN}


def search(count, attempt, hints=()):
    searching = Search(count, attempt, hints)
    return searching.run([attempt(count - 1)]), sum(seen.total() for seen in searching.tries.values())


@pytest.mark.parametrize(
    ("line", "boundary"),
    [
        (".....FFF", Boundary("found", 4, 5)),
        (".F", Boundary("found", 0, 1)),
        ("..?..F?F", Boundary("found", 4, 5)),
        ("---FFF", Boundary("found", 2, 3)),
        ("..??FFF", Boundary("range", 1, 4)),
        ("..ooFFF", Boundary("range", 1, 4)),
        ("FFFF", Boundary("older", None, 0)),
        ("FFF.", Boundary("passes")),
        ("..?", Boundary("not-run")),
    ],
)
def test_the_boundary(line, boundary):
    assert search(len(line), lambda at: LETTERS[line[at]])[0] == boundary


def test_right_hints_save_tries_and_wrong_ones_do_no_harm():
    def attempt(at):
        return Try.FAILED if at >= 70 else Try.PASSED

    found = {hints: search(300, attempt, hints) for hints in ((), (70, 69), (20, 19), (200, 199))}

    assert {boundary for boundary, _ in found.values()} == {Boundary("found", 69, 70)}
    assert found[70, 69][1] == 15 < found[()][1]


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.5])
def test_a_flake_with_the_same_message_does_not_move_the_blame(rate):
    chance, blamed = random.Random(0), []
    for culprit in list(range(1, 100)) * 3:

        def attempt(at, culprit=culprit):
            return Try.FAILED if at >= culprit or chance.random() < rate else Try.PASSED

        boundary, _ = search(100, attempt)
        blamed += [boundary.bad == culprit] if boundary.status == "found" else []

    assert blamed.count(True) >= 290
    assert False not in blamed


@pytest.mark.parametrize("rate", [0.3, 0.6, 0.9])
def test_a_test_that_is_only_flaky_seldom_blames_anyone(rate):
    chance = random.Random(0)

    found = [search(100, lambda at: Try.FAILED if chance.random() < rate else Try.PASSED)[0] for _ in range(300)]

    assert sum(each.status == "found" for each in found) <= 3


UNIMPORTABLE = (
    '<testsuites name="pytest tests"><testsuite name="pytest"><testcase classname="" name="tests.test_x">'
    '<error message="collection failure">E   ImportError: no gym</error></testcase></testsuite></testsuites>'
)


def history(repo, line):
    """`f` fails then passes, `2` fails twice, `i` cannot be imported, `-` lacks the test, and a space has no run."""
    commits = []
    for number, letter in enumerate(line):
        commits.append(repo.commit(f"Change {number}", {f"{number}.txt": "text"}))
        good, bad, other = junit(test_a=None), junit(test_a=BOOM), junit(test_b=None)
        tries = {".": [good], "F": [bad], "f": [bad, good], "2": [bad, bad], "i": [UNIMPORTABLE], "-": [other], " ": []}
        for attempt, text in enumerate(tries[letter], 1):
            (report := repo.path.parent / "junit.xml").write_text(text)
            repo.release("triage", "ingest", report, "--commit", "HEAD", "--job", "test", "--attempt", attempt)
    return commits


@pytest.mark.parametrize(
    ("line", "status", "suspects"),
    [
        ("..FF", "found", [2]),
        (".2", "found", [1]),
        ("..F", "unconfirmed", [2]),
        (". FF", "range", [1, 2]),
        ("f...FFF", "range", [4, 5]),
        ("f...2FF", "found", [4]),
        (".Ff", "flaky", []),
        ("FF", "older", []),
        (".ii", "found", [1]),
    ],
)
def test_from_the_history_alone(repo, line, status, suspects):
    commits = history(repo, line)

    found = repo.release("triage", "bisect", TEST, "--no-run", "--json", code=int(status != "found")).json

    assert (found["status"], found["suspects"]) == (status, [commits[at] for at in suspects])


@pytest.mark.parametrize(("line", "test", "culprit"), [(".ii", "tests/test_x.py", 1), ("i.FF", TEST, 2)])
def test_the_test_that_is_failing_now_is_chosen(repo, line, test, culprit):
    commits = history(repo, line)

    found = repo.release("triage", "bisect", "--no-run", "--json").json

    assert (found["test"], found["culprit"]) == (test, commits[culprit])


def test_a_test_that_is_gone_is_not_chosen(repo):
    history(repo, ".FF-")

    assert "no test that is failing" in repo.release("triage", "bisect", "--no-run", code=2).err


def test_the_revert_is_opened_once(repo, github):
    commits = history(repo, ".FF")
    hosted = github.host(repo, by_path=True)
    command = ("triage", "bisect", "--no-run", "--revert", "--json")

    assert repo.release(*command, "--dry-run").json["revert"]["action"] == "open"
    assert (github.writes, list(hosted.branches())) == ([], ["main"])
    assert [repo.release(*command).json["revert"]["action"] for _ in range(2)] == ["open", "exists"]

    [pull] = hosted.pulls.values()
    assert (pull.title, pull.base) == ('Revert "Change 1"', "main")
    assert f"This reverts commit {commits[1]}." in hosted.bare.git("log", "-1", "--format=%B", pull.head)
    assert hosted.bare.git("ls-tree", "--name-only", pull.head).split() == ["0.txt", "2.txt"]


def test_a_revert_that_conflicts_is_not_opened(repo, github):
    history(repo, ".FF")
    repo.commit("Build on it", {"1.txt": "more"})
    hosted = github.host(repo, by_path=True)

    assert "conflicts in 1.txt" in repo.release("triage", "bisect", "--no-run", "--revert", code=1).out
    assert list(hosted.branches()) == ["main"]


# Its first try at the commit "Flake" fails just as the real break does.
SUITE = """
import os, pathlib, lib

def {name}():
    marker = pathlib.Path(os.environ["MARKER"])
    if lib.FLAKY and not marker.exists():
        marker.touch()
        lib.VALUE = 2
    assert lib.VALUE == 1
"""


@pytest.mark.slow
def test_running_finds_the_break_behind_a_flake_and_a_rename(repo, github, tmp_path, monkeypatch):
    monkeypatch.setenv("MARKER", str(tmp_path / "marker"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    settings = f"[triage]\ncommand = '{sys.executable} -m pytest --junitxml={{junit}} {{tests}}'\n"
    files = {"rlrelease.toml": settings, "tests/test_x.py": SUITE.format(name="test_old")}
    good = repo.commit("Start", {**files, "lib.py": "FLAKY = False\n\n\nVALUE = 1\n"})
    flake = repo.commit("Flake", {"lib.py": "FLAKY = True\n\n\nVALUE = 1\n"})
    culprit = repo.commit("Break", {"lib.py": "FLAKY = True\n\n\nVALUE = 2\n"})
    repo.commit("Rename", {"tests/test_x.py": SUITE.format(name="test_a")})
    repo.commit("Calm", {"lib.py": "FLAKY = False\n\n\nVALUE = 2\n"})
    (tmp_path / "junit.xml").write_text(junit(test_a=BOOM))
    repo.release("triage", "ingest", tmp_path / "junit.xml", "--commit", flake, "--job", "test")
    hosted = github.host(repo, by_path=True)

    found = repo.release("triage", "bisect", "--good", good, "--revert", "--json").json

    assert (found["culprit"], found["basis"], found["revert"]["reason"]) == (
        culprit,
        "runs",
        "The test passes with it.",
    )
    assert next(each["failed"] for each in found["tried"] if each["commit"] == flake) == 1
    assert hosted.pulls[1].title == 'Revert "Break"'
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.slow
@pytest.mark.parametrize("group", ["test_x.py", "test_x.py::test_a"])
def test_several_tests_are_not_taken_for_one_that_passes(repo, monkeypatch, group):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    settings = f"[triage]\ncommand = '{sys.executable} -m pytest --junitxml={{junit}} {{tests}}'\n"
    suite = "import pytest\n@pytest.mark.parametrize('n', [1, 2])\ndef test_a(n):\n    assert n == 1\n"
    repo.commit("Start", {"rlrelease.toml": settings, "test_x.py": suite})

    assert repo.release("triage", "bisect", group, code=2).err.endswith("that fail: test_x.py::test_a[2]\n")
