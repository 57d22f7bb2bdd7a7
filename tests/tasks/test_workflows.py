"""What actionlint and zizmor cannot know: that the workflows fit this repository's sessions and tools."""

import itertools
import json
import re
import shlex
import subprocess
import sys

import pytest
import yaml

from rlbench.cli.comparisons import compare
from tests.release.triage.stories import EXIT_CODE, junit
from tests.support.github.routes.actions import CI
from tests.support.repos import ROOT, Repository
from tools.release.cli.ship import ship
from tools.release.project import Project
from tools.release.site.options import settings_of as site_settings
from tools.release.triage.jobs import matches

WORKFLOWS = {file.name: yaml.safe_load(file.read_text("utf-8")) for file in (ROOT / ".github/workflows").iterdir()}
JOBS = {f"{file}:{key}": job for file, workflow in WORKFLOWS.items() for key, job in workflow["jobs"].items()}
ON = True  # YAML reads the key `on` as a boolean.
COMMANDS = {"bench": compare, "bench-nightly": compare, "ship": ship}
"""Where each session sends its arguments."""


def scripts(job):
    return [step["run"] for step in job["steps"] if "run" in step]


def calls(job):
    """Each session that the job names, with the arguments that it gives it."""
    for session, rest in re.findall(r"nox [^\n]*?-s (\S+?)(?:\)|$| -- ([^\n>]*))", "\n".join(scripts(job)), re.M):
        listed = job.get("strategy", {}).get("matrix", {}).get("session", [])
        yield from ((name, shlex.split(rest)) for name in (listed if "$" in session else [session]))


@pytest.fixture(scope="module")
def cells():
    """nox refuses to list a session that it lacks."""
    named = {session for job in JOBS.values() for session, _ in calls(job)}
    command = [sys.executable, "-m", "nox", "--list", "--json", "-s", *sorted(named)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_every_session_that_a_workflow_names_exists(cells):
    expected = {"lint", "tests", "tests-cpu", "tests-gpu", "bench", "bench-nightly", "learning", "peers", "ship"}
    expected |= {"tests-newest-git", "tests-newest-python", "tests-lower-bounds"}
    assert {cell["name"] for cell in cells} >= expected | {"comment-triage", "comment-bench", "viable", "baseline"}


def test_every_flag_that_a_workflow_gives_exists():
    given = [(COMMANDS[name], words) for job in JOBS.values() for name, words in calls(job) if name in COMMANDS]
    assert len(given) == 5
    for command, words in given:
        command.make_context("session", ["BASE", "HEAD", *words] if command is compare else words)


@pytest.mark.parametrize("name", sorted(JOBS.keys() - {"pages.yml:deploy"}))
def test_a_job_calls_nox_and_puts_no_expression_in_a_script(name):
    assert scripts(JOBS[name])
    assert all("nox " in script and "${{" not in script for script in scripts(JOBS[name]))


def test_no_job_that_can_write_runs_a_pull_requests_code():
    for workflow in WORKFLOWS.values():
        assert "pull_request_target" not in workflow[ON] or workflow["name"] == "rlbot"
        if "pull_request" in workflow[ON]:
            assert not re.search(r"write|secrets\.", json.dumps(list(workflow.values())))
        steps = [step for job in workflow["jobs"].values() for step in job["steps"]]
        checkouts = [step["with"] for step in steps if step.get("uses", "").startswith("actions/checkout")]
        assert not any(options.keys() & {"ref", "repository"} for options in checkouts)


def test_only_one_job_may_publish_pages_and_it_runs_no_code_of_ours():
    [deploy] = [job for job in JOBS.values() if "pages" in job.get("permissions", {})]
    assert [step["uses"].partition("@")[0] for step in deploy["steps"]] == ["actions/deploy-pages"]
    assert set(JOBS["pages.yml:gather"]["permissions"].values()) == {"read"}


def test_the_settings_name_the_artifacts_that_the_workflows_upload():
    settings = site_settings(Project.open(ROOT))
    for job, pattern in (
        ("ci.yml:docs", settings.preview_artifact),
        ("benchmarks.yml:bench", settings.benchmarks_artifact),
    ):
        assert matches(JOBS[job]["steps"][-1]["with"]["name"], [pattern])


def test_workflows_follow_others_that_exist_and_take_pull_requests_to_any_branch():
    triggers = [workflow[ON] for workflow in WORKFLOWS.values()]
    followed = {name for on in triggers for name in on.get("workflow_run", {}).get("workflows", ())}
    assert followed == {workflow["name"] for workflow in WORKFLOWS.values() if "pull_request" in workflow[ON]}
    assert not any(on.get("pull_request") for on in triggers)


def test_viable_strict_follows_every_workflow_that_tests_the_trunk():
    pushed = [workflow["name"] for workflow in WORKFLOWS.values() if "push" in workflow[ON]]
    assert sorted(WORKFLOWS["viable.yml"][ON]["workflow_run"]["workflows"]) == sorted(pushed)


def filled(template, cell):
    def value(found):
        result = {"matrix": {"cell": cell}, "github": {"run_attempt": 1}}
        for key in found[1].split("."):
            result = result[key]
        return str(result)

    return re.sub(r"\$\{\{ (\S+) \}\}", value, template)


def test_triage_gives_each_report_to_the_job_that_made_it(cells, github, tmp_path):
    repo = Repository.create(tmp_path / "repo")
    repo.commit("Start", {"rlrelease.toml": (ROOT / "rlrelease.toml").read_bytes()})
    repo.git("switch", "-qc", "topic")
    head = repo.commit("A change")
    hosted = github.host(repo, by_path=True)
    hosted.open_pull("topic")
    run, expected, numbers = CI(github, hosted).run(head, event="pull_request"), {}, itertools.count()
    for key, job in WORKFLOWS["ci.yml"]["jobs"].items():
        uploads = [step["with"]["name"] for step in job["steps"] if "upload-artifact" in step.get("uses", "")]
        uploads = [name for name in uploads if name.startswith("junit")]
        for cell in [cell for cell in cells if cell["name"] == key] if "strategy" in job else [{}]:
            name, test = filled(job["name"], cell), f"test_{next(numbers)}"
            reports = {filled(upload, cell): {"report.xml": junit(**{test: "ValueError: boom"})} for upload in uploads}
            run.job(name, "failure" if reports else "success", EXIT_CODE, artifacts=reports)
            expected |= {test: f"CI / {name}"} if reports else {}

    failures = repo.release("triage", "pr", "1", "--json", code=1).json["failures"]
    assert len(expected) == 3 + sum(cell["name"] in ("tests-cpu", "tests-gpu") for cell in cells)
    assert {each["test"].rpartition("::")[2]: each["job"] for each in failures} == expected


def test_what_tests_a_pull_request_also_tests_a_merge_group():
    triggers = [workflow[ON] for workflow in WORKFLOWS.values() if "pull_request" in workflow[ON]]
    assert [("merge_group" in on) for on in triggers] == [True, True]


def test_a_cache_is_saved_only_by_an_event_that_may_write_it():
    saved, restored = [], []
    for workflow in WORKFLOWS.values():
        for step in (step for job in workflow["jobs"].values() for step in job["steps"]):
            action = step.get("uses", "").partition("@")[0]
            if action in ("actions/cache", "actions/cache/save"):
                only_on_push = "github.event_name == 'push' &&" in step.get("if", "")
                assert only_on_push or workflow[ON].keys() <= {"push", "schedule", "workflow_dispatch"}
                saved.append((step["with"]["path"], step["with"]["key"].split("${{ github.")[0]))
            elif action == "actions/cache/restore":
                restored.append((step["with"]["path"], step["with"]["restore-keys"]))
    assert set(saved) == set(restored) != set()
