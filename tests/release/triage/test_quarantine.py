"""The quarantine file, and what it excuses."""

import subprocess
import sys
import tomllib

import pytest

from tests.support.github import faults
from tests.support.github.routes import issues
from tests.support.github.routes.actions import CI
from tools.release.errors import ReleaseError
from tools.release.triage.quarantine import file

from .stories import junit, log

TEST, SLOW = "tests/test_x.py::test_a", "TimeoutError: the worker did not answer"
ADD = ("triage", "quarantine", "add", TEST, "--owner", "@rl-team", "--reason", "A race", "--issue", "#7")


def entry(message=SLOW, expires="2999-01-01", more=""):
    keys = f'owner = "@rl-team"\nreason = "A race"\nissue = 7\nexpires = {expires}\nfails-with = ["{message}"]\n'
    return f'[[tests]]\ntest = "{TEST}"\n{keys}{more}'


def ran(repo, message, commit="HEAD", job="test", attempt=1):
    (report := repo.path.parent / "junit.xml").write_text(junit(test_a=message))
    repo.release("triage", "ingest", report, "--commit", commit, "--job", job, "--attempt", attempt)


def judged(repo, message, *, on_trunk=None, in_change=None):
    """The report on a change that fails a test which passed at its base."""
    repo.commit("Start", {"quarantine.toml": on_trunk} if on_trunk else {})
    ran(repo, None)
    repo.git("switch", "-qc", "topic")
    repo.commit("A change", {} if in_change is None else {"quarantine.toml": in_change})
    ran(repo, message)
    outcome = repo.release("triage", "report", "--head", "HEAD", "--json", code=None)
    assert outcome.code == 2 or outcome.code == (not outcome.json["mergeable"])
    return outcome.json


def test_a_known_failure_does_not_block(repo):
    report = judged(repo, SLOW, on_trunk=entry())

    [failure] = report["failures"]
    assert (report["mergeable"], failure["verdict"], failure["quarantined"]) == (True, "flaky", True)
    assert failure["evidence"] == "Quarantined by @rl-team until 2999-01-01 (#7): A race"


@pytest.mark.parametrize(
    ("listed", "message", "mergeable"),
    [
        (entry(), "KeyError: 'done'", False),
        (entry(expires="2020-01-01"), SLOW, False),
        (entry(more='jobs = ["gpu*"]'), SLOW, False),
        (entry(more='jobs = ["te*"]'), SLOW, True),
        (entry("OSError: node {any} is down"), "OSError: node b7 is down", True),
        (entry("OSError: node {any} is down"), "OSError: node b7 is down for good", False),
        (entry('assert 0.93 > 0.95", "assert 0.91 > 0.95'), "assert 0.92 > 0.95", True),
        (entry('assert 0.93 > 0.95", "assert 0.91 > 0.95'), "assert 0.01 > 0.95", False),
        (entry("assert False"), "assert False", False),
    ],
)
def test_only_the_known_way_is_excused(repo, listed, message, mergeable):
    assert judged(repo, message, on_trunk=listed)["mergeable"] is mergeable


@pytest.mark.parametrize("on_trunk", [None, entry("KeyError: 1"), entry(expires="2020-01-01")])
def test_a_change_cannot_excuse_itself(repo, on_trunk):
    report = judged(repo, SLOW, on_trunk=on_trunk, in_change=entry())

    assert not report["mergeable"]
    assert f"edits quarantine.toml for {TEST}" in report["notes"][0]


def test_nor_can_it_once_it_is_on_the_trunk(repo):
    repo.commit("Start")
    ran(repo, None)
    repo.commit("Break it, and hide that", {"quarantine.toml": entry()})
    ran(repo, SLOW)

    repo.release("triage", "report", "--head", "HEAD", code=1)


def test_a_change_that_releases_a_test_must_pass_it(repo):
    report = judged(repo, SLOW, on_trunk=entry(), in_change="")

    assert (report["mergeable"], report["notes"]) == (False, [f"The change releases {TEST} from quarantine."])


def test_an_entry_helps_older_branches_without_a_rebase(repo):
    assert not judged(repo, SLOW)["mergeable"]
    repo.git("switch", "-q", "main")
    repo.commit("Quarantine it", {"quarantine.toml": entry()})

    assert repo.release("triage", "report", "--head", "topic", "--json").json["notes"] == []


def test_a_change_may_repair_the_file_and_may_not_damage_it(repo):
    assert judged(repo, None, on_trunk="[[tests]\n", in_change=entry())["mergeable"]
    repo.commit("Damage it", {"quarantine.toml": entry(expires="1")})

    assert "quarantine.toml, line 6" in repo.release("triage", "report", "--head", "HEAD", code=2).err
    assert "quarantine.toml, line 6" in repo.release("triage", "quarantine", code=2).err


OTHER = entry().replace("test_a", "test_b")


@pytest.mark.parametrize(
    ("text", "line", "problem"),
    [
        (OTHER + entry().replace("A race", 'A " race'), 11, "not valid TOML"),
        (OTHER + '[[tests]]\ntest = """a\n', 9, "not valid TOML"),
        (OTHER + entry().replace('owner = "@rl-team"\n', ""), 8, "has no `owner`"),
        (OTHER + entry().replace("owner", "onwer"), 10, "`onwer` is not one of"),
        (OTHER + entry().replace("A race", " "), 11, "`reason` must be some text"),
        (OTHER + entry(expires='"soon"'), 13, "a date"),
        (OTHER + entry("{any}"), 8, "would excuse any failure"),
        (OTHER + OTHER, 9, "listed twice"),
        ("# A comment\n" + entry().replace("[[tests]]", "[[test]]"), 2, "`test` is not one of"),
        ("# A comment\ntests = 3", 2, "must be a list"),
        ("\r\n" + entry().replace("7", "-1").replace("\n", "\r\n"), 6, "a number or a URL"),
    ],
)
def test_a_mistake_is_reported_with_its_line(text, line, problem):
    with pytest.raises(ReleaseError, match=f"quarantine.toml, line {line}: .*{problem}"):
        file.parse(text.encode())


SUITE = """
import os, unittest

class TestA(unittest.TestCase):
    def test_a(self):
        self.assertTrue(os.environ["FAIL"] != "first")
        self.assertTrue(os.environ["FAIL"] != "second")
"""


@pytest.mark.slow
def test_add_learns_the_statement_from_a_real_report(repo, tmp_path, monkeypatch):
    def run_pytest(failure):
        monkeypatch.setenv("FAIL", failure)
        subprocess.run([sys.executable, "-B", "-m", "pytest", f"--junitxml={tmp_path}/r.xml"], cwd=repo.path)
        repo.release("triage", "ingest", tmp_path / "r.xml", "--commit", "HEAD", "--job", "test")

    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    repo.commit("Start", {"test_x.py": SUITE, ".gitignore": ".pytest_cache"})
    run_pytest("second")
    repo.release(*ADD[:3], "test_x.py::TestA::test_a", *ADD[4:])
    repo.commit("Quarantine it")
    run_pytest("none")

    for failure, code in (("second", 0), ("first", 1)):
        repo.git("switch", "-qc", failure, "main")
        repo.commit(failure)
        run_pytest(failure)
        repo.release("triage", "report", "--head", "HEAD", code=code)


def test_add_keeps_comments_and_renews(repo):
    repo.commit("Start", {"quarantine.toml": f"# Ask first.\n{OTHER}"})
    assert "--fails-with" in repo.release(*ADD, code=2).err
    assert "would excuse nothing" in repo.release(*ADD, "--fails-with", "assert False", code=2).err
    ran(repo, 'ValueError: "odd" \\ text')
    before = repo.state()
    repo.release(*ADD, "--dry-run")
    assert repo.state() == before

    repo.release(*ADD)
    repo.release(*ADD, "--expires", "2998-01-01")

    text = (repo.path / "quarantine.toml").read_text()
    _, added = tomllib.loads(text)["tests"]
    assert text.startswith(f"# Ask first.\n{OTHER}")
    assert (added["fails-with"], added["issue"], added["expires"].year) == (['ValueError: "odd" \\ text'], 7, 2998)


def test_release_is_proposed_after_a_run_of_passes(repo):
    def states():
        return [
            (each["state"], each["passes"]) for each in repo.release("triage", "quarantine", "--json").json["tests"]
        ]

    repo.commit("Start", {"quarantine.toml": entry(), "rlrelease.toml": "[triage]\nrelease-after = 2\n"})
    for message in (None, SLOW, None):
        ran(repo, message, repo.commit("Work"))
    ran(repo, None, repo.commit("Work"), job="another job")
    assert states() == [("active", 1)]
    assert repo.release("triage", "quarantine", "release", "--json").json["removed"] == []

    ran(repo, None)
    assert states() == [("recovered", 2)]
    repo.release("triage", "quarantine", "release")
    assert states() == []


def test_an_expired_entry_is_an_answer_of_no(repo):
    repo.commit("Start", {"quarantine.toml": entry(expires="2020-01-01")})

    assert "expired" in repo.release("triage", "quarantine", code=1).out
    repo.release("triage", "quarantine", "release", "test_nope", code=2)
    repo.release("triage", "quarantine", "release", TEST)
    repo.release("triage", "quarantine")


@pytest.mark.parametrize(
    ("issue", "body", "code"),
    [
        ({}, None, 0),
        ({"title": "DISABLED test_add (__main__.TestOps)"}, None, 0),
        ({"title": "DISABLED test_ad (__main__.TestOps)"}, None, 1),
        ({"title": "DISABLED test_add (__main__.TestOther)"}, None, 1),
        ({"body": f"Platforms: mac, rocm\n{SLOW}"}, None, 1),
        ({"body": "Platforms: linux\nKeyError: 1"}, None, 1),
        ({"association": "NONE"}, None, 1),
        ({"labels": []}, None, 1),
        ({"login": "author"}, None, 1),
        ({}, "Fixes #1", 1),
    ],
)
def test_pytorch_s_disabled_issues(repo, github, issue, body, code):
    base = repo.commit("Start", {"rlrelease.toml": "[triage]\ndisabled-label = 'skipped'\n"})
    repo.git("switch", "-qc", "topic")
    head = repo.commit("A change")
    hosted = github.host(repo, by_path=True)
    usual = {
        "title": "DISABLED test_add_cuda_float32 (__main__.TestOpsCUDA)",
        "body": f"Platforms: asan, linux\n\n```\nTraceback (most recent call last):\n{SLOW}\n```",
        "labels": ["skipped"],
    }
    issues.add(hosted, **usual | issue)
    hosted.open_pull("topic", body=body, author="author")
    ci = CI(github, hosted)
    ci.run(base).job("linux-test")
    failure = log(**{"TestOpsCUDA::test_add_cuda_float32": SLOW})
    ci.run(head, event="pull_request", branch="topic").job("linux-test", "failure", failure)

    repo.release("triage", "pr", "2", code=code)
    listed = repo.release("triage", "quarantine", "--json").json["tests"]
    assert [each["issue"] for each in listed] == ([] if "labels" in issue else [1])


def test_a_disabled_test_that_never_fails_has_recovered(repo, github):
    repo.commit("Start", {"rlrelease.toml": "[triage]\ndisabled-label = 'skipped'\nrelease-after = 1\n"})
    issues.add(github.host(repo, by_path=True), "DISABLED test_a", labels=["skipped"])
    ran(repo, None)

    assert [each["state"] for each in repo.release("triage", "quarantine", "--json").json["tests"]] == ["recovered"]


def test_issues_that_cannot_be_read_excuse_nothing(repo, github, clock):
    repo.commit("Settings", {"rlrelease.toml": "[triage]\ndisabled-label = 'skipped'\n"})
    issues.add(github.host(repo, by_path=True), "DISABLED test_a", SLOW, ["skipped"])
    assert judged(repo, SLOW)["mergeable"]
    github.fail(faults.drop(), on="GET .*/issues", times=9)

    assert "DISABLED issues could not be read" in repo.release("triage", "report", "--head", "HEAD", code=1).out


@pytest.mark.parametrize("issue", ["7", '"https://github.com/acme/widgets/issues/7"'])
@pytest.mark.parametrize(("body", "code"), [("Fixes #7", 1), ("Fixes #70, see #7", 0)])
def test_a_pull_request_that_claims_the_fix_must_pass_the_test(repo, github, issue, body, code):
    base = repo.commit("Start", {"quarantine.toml": entry().replace("issue = 7", f"issue = {issue}")})
    repo.git("switch", "-qc", "topic")
    head = repo.commit("A change")
    hosted = github.host(repo, by_path=True)
    hosted.open_pull("topic", body=body)
    ci = CI(github, hosted)
    ci.run(base).job("test")
    ci.run(head, event="pull_request", branch="topic").job("test", "failure", log(test_a=SLOW))

    repo.release("triage", "pr", "1", code=code)


def test_run_goes_by_the_trunk_s_file_and_not_by_an_edit(repo):
    settings = "[triage]\ncommand = 'cp report.xml {junit}'\nreruns = 0\n"
    repo.commit("Start", {"rlrelease.toml": settings, "report.xml": junit(test_a=None), "quarantine.toml": entry()})
    ran(repo, None, job="local")

    repo.write({"report.xml": junit(test_a=SLOW)})
    assert repo.release("triage", "run", "--json").json["failures"][0]["quarantined"]
    repo.write({"report.xml": junit(test_a="KeyError: 1"), "quarantine.toml": entry("KeyError: 1")})
    assert "excuses nothing until it is merged" in repo.release("triage", "run", code=1).out


def test_add_notices_a_wrong_id(repo):
    repo.commit("Start")
    ran(repo, SLOW)
    flags = (*ADD[4:], "--fails-with", SLOW)

    assert f"as in {TEST}" in repo.release(*ADD[:3], "test_a", *flags, code=2).err
    assert "Check its id" in repo.release(*ADD[:3], f"{TEST}x", *flags).out
    assert "Check its id" not in repo.release(*ADD[:4], *flags).out
