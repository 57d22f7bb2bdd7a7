"""`pick --test`, with the real pytest."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

BRANCH = "release/1.0"
CODE, TESTS = "lib/demo/maths.py", "tests/test_maths.py"
BUGGY = "def double(x):\n    return x + 2\n"
FIXED = BUGGY.replace("+", "*")
OLD_TESTS = "from demo.maths import *\n\n\ndef test_two():\n    assert double(2) == 4\n"
NEW_TESTS = OLD_TESTS + "\n\ndef test_three():\n    assert double(3) == 6\n"


@pytest.fixture
def repo(repo, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    files = {CODE: BUGGY, TESTS: OLD_TESTS, "lib/demo/__init__.py": "", "lib/demo/constants.py": "TWO = 3\n"}
    repo.commit("Start", files)
    repo.git("branch", BRANCH)
    return repo


def pick(repo, *args, code=0):
    return repo.release("pick", "--onto", BRANCH, "--json", *args, code=code).json["picks"]


def results(picks):
    return [each["tested"] for each in picks]


def test_each_pick_is_proved_passed_or_has_no_tests(repo):
    repo.commit("Fix double", {CODE: FIXED, TESTS: NEW_TESTS})
    repo.commit("Tidy", {CODE: f"{FIXED}# Tidy.\n", "tests/test_more.py": OLD_TESTS})
    repo.commit("Document", {"README": "Doubles.\n"})
    repo.commit("Skip", {"tests/test_gpu.py": "import pytest\n@pytest.mark.skip\ndef test_gpu(): ...\n"})
    repo.write({CODE: "raise SystemExit('uncommitted')\n"})

    assert results(pick(repo, f"{BRANCH}..main", "--test")) == ["proved", "passed", "none", "none"]
    assert repo.git("show", f"{BRANCH}:README") == "Doubles."
    assert list(repo.path.glob(".git/rlrelease/pick-tests/*")) == []


def test_a_submodule_that_was_never_fetched_does_not_stop_the_tests(repo):
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    (repo.path / "vendor").mkdir()
    repo.commit("Add a submodule")
    repo.git("branch", "--force", BRANCH)

    assert results(pick(repo, repo.commit("Fix double", {CODE: FIXED, TESTS: NEW_TESTS}), "--test")) == ["proved"]


def test_a_pick_that_is_there_already_is_tested_too(repo):
    pick(repo, source := repo.commit("Fix double", {CODE: FIXED, TESTS: NEW_TESTS}))
    assert [(each["status"], each["tested"]) for each in pick(repo, source, "--test")] == [("present", "proved")]


def test_a_clean_pick_that_fails_moves_nothing_and_the_missing_commit_is_named(repo):
    repo.commit("Unrelated", {"one.txt": "1\n"})
    needed = repo.commit("Correct a constant", {"lib/demo/constants.py": "TWO = 2\n"})
    repo.commit("Also unrelated", {"two.txt": "2\n"})
    code = "from .constants import TWO\n\n\n" + BUGGY.replace("+ 2", "* TWO")
    source = repo.commit("Fix double", {CODE: code, TESTS: NEW_TESTS})
    before = repo.git("for-each-ref")

    (failed,) = pick(repo, source, "--test", code=1)

    assert (failed["tested"], failed["needs"]) == ("failed", [needed])
    assert "test_three" in failed["test_evidence"]
    assert "assert 9 == 6" in Path(failed["test_log"]).read_text()
    assert repo.git("for-each-ref") == before
    assert results(pick(repo, needed, source, "--test")) == ["none", "proved"]


def test_a_missing_name_leads_to_the_commit_that_added_it(repo, monkeypatch):
    monkeypatch.setattr("tools.release.workflows.tested_picks.missing_commits._MOST_SUSPECTS", 1)
    needed = repo.commit(
        "Add a fixture", {"tests/conftest.py": "import pytest\n@pytest.fixture\ndef three(): return 3\n"}
    )
    repo.commit("Unrelated", {"one.txt": "1\n"})
    source = repo.commit("Fix double", {CODE: FIXED, TESTS: NEW_TESTS.replace("test_three()", "test_three(three)")})

    assert f"also pick {needed[:9]}" in repo.release("pick", source, "--onto", BRANCH, "--test", code=1).out


def test_a_later_pick_that_breaks_an_earlier_ones_test_is_found(repo):
    repo.commit("Fix double", {CODE: FIXED, TESTS: NEW_TESTS})
    repo.commit("Break it", {CODE: FIXED.replace("* 2", "** 2")})

    picks = pick(repo, f"{BRANCH}..main", "--test", code=1)
    assert (results(picks), picks[0]["needs"]) == (["failed", "none"], None)


def test_a_plan_and_an_adaptation_are_tested(repo):
    repo.commit("Annotate", {CODE: BUGGY.replace("(x)", "(x: int)")})
    source = repo.commit("Fix double", {CODE: FIXED.replace("(x)", "(x: int)"), TESTS: NEW_TESTS})

    assert results(pick(repo, source, "--with-deps", "--test", "--dry-run")) == ["none", "proved"]
    assert [(each["status"], each["tested"]) for each in pick(repo, source, "--adapt", "--test")] == [
        ("adapted", "proved")
    ]


def test_the_tests_choose_among_adaptations(repo):
    repo.commit("Annotate", {CODE: BUGGY.replace("(x)", "(x: int)")})
    source = repo.commit("Fix double", {CODE: FIXED.replace("(x)", "(x: int)"), TESTS: NEW_TESTS})
    repo.git("switch", "-qc", "release/1.1", BRANCH)
    files = {CODE: BUGGY.replace("+ 2", "* TWO"), TESTS: NEW_TESTS}
    repo.commit("Define it", {"lib/demo/__init__.py": "", "lib/demo/constants.py": "TWO = 2\n"})
    files[CODE] = f"from .constants import TWO\n\n\n{files[CODE]}"
    repo.commit(f"Fix double\n\n(cherry picked from commit {source})", files)

    repo.release("pick", source, "--onto", BRANCH, "--onto", "release/1.1", "--adapt", "--test")
    assert repo.git("show", f"{BRANCH}:{CODE}") == FIXED.strip()


def test_an_old_failure_in_a_file_that_is_run_whole_is_not_the_fixs(repo):
    tests = (
        "from demo.maths import *\nN = 2\ndef test_n():\n    assert double(N) == 2 * N\ndef test_old():\n    1 / 0\n"
    )
    repo.commit("Add tests", {TESTS: tests})
    repo.git("branch", "-f", BRANCH)
    source = repo.commit("Fix double", {CODE: FIXED, TESTS: tests.replace("N = 2", "N = 3")})

    assert results(pick(repo, source, "--test")) == ["proved"]


def test_a_new_test_does_not_hide_a_new_case_of_an_old_one(repo):
    tests = (
        f"import pytest\nCASES = [0]\n{OLD_TESTS}@pytest.mark.parametrize('x', CASES)\ndef test_x(x): assert x < 1\n"
    )
    repo.commit("Add cases", {TESTS: tests})
    repo.git("branch", "-f", BRANCH)
    tests = tests.replace("[0]", "[0, 1]") + "def test_three(): assert double(3) == 6\n"

    (failed,) = pick(repo, repo.commit("Fix double", {CODE: FIXED, TESTS: tests}), "--test", code=1)
    assert "test_x[1]" in failed["test_evidence"]


def test_a_changed_test_is_not_excused_when_its_file_is_run_whole(repo):
    repo.commit("Add a test", {TESTS: f"{OLD_TESTS}def test_bug(): 1 / 0\n"})
    repo.git("branch", "-f", BRANCH)
    source = repo.commit("Fix double", {CODE: FIXED, TESTS: f"{NEW_TESTS}N = 2\ndef test_bug(): N / 0\n"})

    assert results(pick(repo, source, "--test", code=1)) == ["failed"]


@pytest.mark.parametrize(
    ("imported", "body", "result"),
    [
        ("double", "assert double(3) == 6; pytest.skip()", "passed"),
        ("double", "assert double(3) == 6; pytest.xfail()", "passed"),
        ("double, LIMIT", "pytest.skip()", "passed"),
        ("double, LIMIT", "assert double(3) == LIMIT", "proved"),
    ],
)
def test_only_a_test_that_passes_proves_a_fix(repo, imported, body, result):
    tests = f"import pytest\nfrom demo.maths import {imported}\ndef test_smoke(): ...\ndef test_bug(): {body}\n"
    source = repo.commit("Fix double", {CODE: f"{FIXED}LIMIT = 6\n", "tests/test_bug.py": tests})

    (picked,) = pick(repo, source, "--test")
    assert picked["tested"] == result
    assert ("skipped: tests/test_bug.py::test_bug" in picked["test_evidence"]) == (result == "passed")


def test_a_pick_is_not_proved_by_what_a_later_one_mends(repo):
    repo.commit("Claim to fix double", {CODE: f"# Doubles.\n{BUGGY}", TESTS: NEW_TESTS})
    repo.commit("Fix double", {CODE: f"# Doubles.\n{FIXED}"})

    picks = pick(repo, f"{BRANCH}..main", "--test")
    assert results(picks) == ["passed", "none"]
    assert "only with later commits" in picks[0]["test_evidence"]


@pytest.mark.parametrize(
    ("ending", "body", "result"),
    [
        ("| tail -3", "assert double(3) == 7", "failed"),
        ("--color=yes | tail -1", "assert double(3) == 7", "failed"),
        ("--junitxml={junit} >/dev/null || true", "assert double(3) == 7", "failed"),
        ("| tail -3", "assert double(3) == 6; pytest.skip()", "none"),
        ("| tail -3", "assert double(3) == 6", "proved"),
    ],
)
def test_a_hidden_exit_status_is_no_pass(repo, ending, body, result):
    source = repo.commit("Fix double", {CODE: FIXED, TESTS: f"import pytest\n{OLD_TESTS}def test_bug(): {body}\n"})

    command = f"python -m pytest -q {{tests}} {ending}"
    assert results(pick(repo, source, "--test", command, code=int(result == "failed"))) == [result]


@pytest.mark.parametrize(
    ("command", "result"),
    [
        ("python -m pytest -q", "proved"),
        ("python -c 'import demo.maths as m; assert m.double(3) == 6'", "proved"),
        ('test -z "$GH_TOKEN" && test {tests} = tests/test_maths.py::test_three', "passed"),
        ("exit 3", "failed"),
    ],
)
def test_a_command_of_ones_own(repo, monkeypatch, command, result):
    monkeypatch.setenv("GH_TOKEN", "secret")
    source = repo.commit("Fix double", {CODE: FIXED, TESTS: NEW_TESTS})
    assert results(pick(repo, source, "--test", command, code=int(result == "failed"))) == [result]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["main", "--test", "no-such-program"], "cannot start"),
        (["--test", "main"], "was taken for the command"),
        (["main", "--resolve", "--test"], "does not take --test"),
    ],
)
def test_what_cannot_run_says_why_and_moves_nothing(repo, arguments, message):
    repo.commit("Fix double", {CODE: FIXED, TESTS: NEW_TESTS})
    before = repo.git("for-each-ref")

    assert message in repo.release("pick", "--onto", BRANCH, *arguments, code=2).err
    assert repo.git("for-each-ref") == before
