"""`init --workflows` and `doctor`. `nox -s lint` gives the workflow to actionlint and zizmor."""

import pytest
import yaml

from tests.support.github.routes import merging
from tests.support.repos import ROOT
from tools.release.bot.setup import file_checks, workflow
from tools.release.git.repo import Repo
from tools.release.merging import rules
from tools.release.project import Project
from tools.release.settings import load

FOLDER = ".github/workflows"
GOOD = "name: C++ tests\non: [pull_request, push, workflow_dispatch]\n"


@pytest.fixture
def hosted(repo, github):
    """Everything is set up, and the token is an admin's."""
    repo.commit("Start", {"version.txt": "1.0.0\n", f"{FOLDER}/ci.yml": GOOD, f"{FOLDER}/stale.yaml": "on: schedule"})
    repo.release("init", "--workflows")
    repo.commit("Set up the bot")
    hosted = github.host(repo, by_path=True)
    hosted.records["permissions"]["maintainer"] = "admin"
    hosted.records["settings"]["workflows may open pulls"] = True
    hosted.records["shared variables"]["RLRELEASE_SOURCE"] = "git+URL"
    return hosted


def found(repo, status="missing", code=1):
    findings = repo.release("doctor", "--json", code=code).json["findings"]
    return [each["message"] for each in findings if each["status"] == status]


def test_the_workflow_follows_ci_and_runs_nothing_of_a_pull_request(repo, hosted, github):
    written = yaml.safe_load((repo.path / workflow.PATH).read_text())
    steps = written["jobs"]["bot"]["steps"]
    assert written[True]["workflow_run"]["workflows"] == [r"C\+\+ tests"]
    assert not any("${{" in step.get("run", "") or "ref" in step.get("with", {}) for step in steps)
    assert (found(repo, code=0), github.writes) == ([], [])


def test_it_is_written_again_only_where_nothing_is_lost(repo, hosted):
    assert repo.release("init", "--workflows", "--json").json["workflows"][0]["changed"] is False
    repo.write({f"{FOLDER}/lint.yml": "name: Lint\non: pull_request\n"})
    before = repo.state()
    repo.release("init", "--workflows", "--dry-run")
    assert repo.state() == before
    repo.release("init", "--workflows")
    text = (repo.path / workflow.PATH).read_text()
    assert '"Lint"' in text
    for edited, reason in ((f"{text}# Mine\n", "not committed"), ("name: Mine\n", "not written by")):
        repo.write({workflow.PATH: edited})
        assert reason in repo.release("init", "--workflows", code=2).err
        assert (repo.path / workflow.PATH).read_text() == edited


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({workflow.PATH: None}, ["No workflow is named rlbot"]),
        ({f"{FOLDER}/lint.yml": "name: Lint\non: pull_request"}, ["does not follow Lint"]),
        ({f"{FOLDER}/ci.yml": "name: C++ tests\non: {pull_request: {branches: [main]}}"}, ["stacks", "backports"]),
        ({"rlrelease.toml": "[bot]\nname = 'other'"}, ["skips the comments that say @other"]),
        ({"rlrelease.toml": "[merge]\nqeue = true"}, ["unknown key"]),
        ({"rlrelease.toml": "[merge]\nqueue = true\nworkflows = ['stale.yaml', 'x.yml']"}, ["x.yml", "cannot start"]),
        ({rules.FILE: "- {name: A, patterns: ['*.txt'], approved_by: [stranger]}"}, ["No merge rule", "stranger"]),
        ({rules.FILE: "- {name: A}"}, ["not a list of merge rules"]),
    ],
)
def test_what_is_missing_in_the_files(repo, hosted, files, words):
    repo.write(files)
    missing = found(repo)
    assert len(missing) == len(words)
    assert all(word in message for word, message in zip(words, missing, strict=True))


def test_an_edited_workflow_that_is_unsafe_or_too_weak(repo, hosted):
    text = (repo.path / workflow.PATH).read_text().replace("      issues: write", "      issues: read")
    repo.write({workflow.PATH: text.replace("fetch-depth: 0", "ref: ${{ github.head_ref }}")})
    unsafe, weak = found(repo)
    assert ("checks out a pull request" in unsafe, "write permission for issues" in weak) == (True, True)


def test_what_is_missing_on_github_or_cannot_be_read(repo, hosted, monkeypatch):
    hosted.records["settings"].clear()
    hosted.records["shared variables"].clear()
    merging.add_rule(hosted, "main", "merge_queue")
    opening, source, queue = found(repo)
    assert ("may not open" in opening, "RLRELEASE_SOURCE" in source, "merge_group" in queue) == (True, True, True)
    hosted.records["secrets"]["RLBOT_TOKEN"] = "secret"
    assert found(repo) == [source, queue]
    hosted.records["permissions"].clear()
    assert len(found(repo, "unknown")) == 3
    monkeypatch.setenv("GH_TOKEN", "expired")
    assert "Renew the token" in found(repo)[0]


def test_this_repository_has_the_bot():
    project, workflows = Project(Repo(ROOT, ROOT, ROOT, False), load(ROOT)), workflow.in_checkout(ROOT)
    findings = [
        *file_checks.about_workflow(project, workflows),
        *file_checks.about_filters(project, workflows, "main"),
        *file_checks.about_queue(project, workflows, "main"),
    ]
    assert [each.message for each in findings if each.status == "missing"] == []
