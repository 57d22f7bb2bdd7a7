"""`triage pr` against the fake GitHub."""

import re
from dataclasses import dataclass

import pytest
from markdown_it import MarkdownIt

from tests.support.github import faults
from tests.support.github.routes.actions import CI
from tools.release.project import Project
from tools.release.triage.pulls import judge_pull

from .stories import EXIT_CODE, junit, log, verdicts

BOOM, OOPS = "ValueError: boom", "KeyError: 'oops'"


@dataclass
class World:
    repo: object
    hosted: object
    ci: CI
    trunk: list
    """The pull request forks from the second of these."""
    head: str

    def on_head(self, **fields):
        return self.ci.run(self.head, **{"event": "pull_request", "branch": "topic", **fields})

    def judge(self, *flags, code):
        return self.repo.release("triage", "pr", "1", "--json", *flags, code=code)

    def comment(self, code):
        self.judge("--comment", code=code)
        [comment] = self.hosted.records["comments"].values()
        return comment["body"]

    def merged_into(self, base):
        return f"HEAD is now at 1234abc Merge {self.head} into {base}\n"


@pytest.fixture
def world(repo, github):
    trunk = [repo.commit("First"), repo.commit("Second")]
    repo.git("switch", "-qc", "topic")
    head = repo.commit("A change")
    repo.git("switch", "-q", "main")
    trunk += [repo.commit("Third"), repo.commit("Fourth")]
    hosted = github.host(repo, by_path=True)
    hosted.open_pull("topic")
    return World(repo, hosted, CI(github, hosted), trunk, head)


def test_one_verdict_of_each_kind_from_an_empty_cache(world, github):
    world.ci.run(world.trunk[0]).job("test", "failure", log(test_f=OOPS)).job("test", attempt=2)
    world.ci.run(world.trunk[1]).job("test", "failure", log(test_z=BOOM))
    world.ci.run(world.trunk[3]).job("test")
    world.on_head(name="CI for #1").job("test", "failure", log(test_a=BOOM, test_f=OOPS, test_z=BOOM)).job("lint")

    first = world.judge(code=1)
    assert verdicts(first) == {"test_a": "new", "test_f": "flaky", "test_z": "broken-trunk"}
    broken = first.json["failures"][2]
    assert (broken["first_bad"], broken["fixed_in"]) == (world.trunk[1], world.trunk[3])
    assert [run["commit"] for run in broken["runs"]] == [world.head, world.trunk[1]]

    downloads = len(github.storage.requests)
    assert world.judge(code=1).json == first.json
    assert len(github.storage.requests) == downloads
    assert not any("Authorization" in request.headers for request in github.storage.requests)


@pytest.mark.parametrize("told_by", ["log", "listing", "time"])
def test_the_base_is_the_one_that_ci_tested(world, told_by):
    tested = world.trunk[3]
    world.ci.run(world.trunk[1]).job("test")
    world.ci.run(tested).job("test", "failure", log(test_z=BOOM))
    sides = {"head": {"ref": "topic", "sha": world.head}, "base": {"ref": "main", "sha": tested}}
    fields = {"listing": {"pull_requests": [{"number": 1, **sides}]}, "time": {"created_at": "2090-01-01T00:00:00Z"}}
    opening = world.merged_into(tested) if told_by == "log" else ""
    world.on_head(**fields.get(told_by, {})).job("test", "failure", opening + log(test_z=BOOM))

    report = world.judge(code=0).json
    assert (report["base"], report["merge_base"]) == (tested, world.trunk[1])


def test_each_run_is_compared_with_its_own_base(world):
    world.ci.run(world.trunk[1], "Push").job("test")
    world.ci.run(world.trunk[3], "Push").job("test", "failure", log(test_a=BOOM))
    world.ci.run(world.trunk[3]).job("test", "failure", log(test_z=BOOM))
    world.on_head().job("test", "failure", world.merged_into(world.trunk[3]) + log(test_z=BOOM))
    world.on_head(workflow="Push", event="push").job("test", "failure", log(test_a=BOOM))
    assert verdicts(world.judge(code=1)) == {"test_a": "new", "test_z": "broken-trunk"}


def test_a_partial_rerun_is_merged_with_the_first_attempt(world):
    run = world.on_head().job("unit", "failure", log(test_f=OOPS)).job("slow", "failure", log(test_a=BOOM))
    run.job("unit", attempt=2)
    assert verdicts(world.judge(code=1)) == {"test_a": "new", "test_f": "flaky"}


def test_a_job_listed_again_with_its_old_times_was_not_run_again(world):
    world.ci.run(world.trunk[0]).job("test", "failure", log(test_f=OOPS)).job("test", attempt=2)
    run = world.on_head()
    for attempt in range(1, 9):
        run.job("test", "failure", log(test_f=OOPS), attempt=attempt, minute=60)
    assert verdicts(world.judge(code=0)) == {"test_f": "flaky"}


def test_a_pass_in_a_replaced_run_or_a_namesake_excuses_nothing(world):
    world.on_head().job("test")
    world.on_head().job("test", "failure", log(test_a=BOOM)).job("test")
    world.on_head(state="skipped")
    assert verdicts(world.judge(code=1)) == {"test_a": "new"}


def test_an_expired_log_is_reported_and_not_excused(world):
    world.ci.run(world.trunk[1]).job("test", "failure", None)
    world.on_head().job("test", "failure", None)
    outcome = world.judge(code=1)
    assert verdicts(outcome) == {"CI / test": "new"}
    assert outcome.json["notes"] == ["CI / test: The log has expired."]


def test_a_new_rule_applies_to_logs_that_were_read_before(world):
    world.on_head().job("test", "failure", f"The licence server is busy\n{EXIT_CODE}")
    assert verdicts(world.judge(code=1)) == {"CI / test": "new"}
    world.repo.write({"rlrelease.toml": '[[triage.rules]]\npattern = "server is busy"\nkind = "infrastructure"\n'})
    assert [failure["verdict"] for failure in world.judge(code=0).json["failures"]] == ["flaky"]


def test_a_workflow_that_fails_before_any_job_is_new(world):
    world.ci.run(world.trunk[1], state="startup_failure")
    world.on_head(state="startup_failure")
    assert verdicts(world.judge(code=1)) == {"CI": "new"}


def test_artifacts_go_to_the_job_and_attempt_that_made_them(world):
    def reports(version, **tests):
        return {f"junit-{version}": {"junit.xml": junit(**tests)}, f"wheels-{version}": b"not a report"}

    run = world.on_head()
    run.job("test (3.11)", "failure", EXIT_CODE, artifacts=reports("3.11", test_a=BOOM, test_f=OOPS))
    run.job("test (3.12)", artifacts=reports("3.12", test_a=None, test_f=None))
    run.job("test (3.11)", "failure", EXIT_CODE, attempt=2, artifacts=reports("3.11", test_a=BOOM, test_f=None))
    assert verdicts(world.judge(code=1)) == {"test_a": "new", "test_f": "flaky"}


def test_a_damaged_artifact_leaves_the_log_to_speak(world):
    world.on_head().job("test", "failure", log(test_a=BOOM), artifacts={"junit": b"PK\x03\x04 cut short"})
    outcome = world.judge(code=1)
    assert verdicts(outcome) == {"test_a": "new"}
    assert "The artifact junit was not read" in outcome.json["notes"][0]


def test_unfinished_cancelled_and_missing_jobs_block(world):
    world.repo.write({"rlrelease.toml": '[triage]\nrequired = ["docs*", "lint"]\nignored = ["triage"]\n'})
    world.ci.protect("main", "lint", "build [gpu]", "triage")
    world.ci.protect("main", "cla", by="rulesets")
    world.on_head().job("lint").job("test", "in_progress").job("slow", "cancelled").job("triage", "in_progress")
    world.on_head(workflow="Later", state="queued")
    world.ci.status(world.head, "buildkite", "pending")
    report = world.judge(code=1).json
    assert report["pending"] == ["CI / test", "Later", "buildkite"]
    assert (report["cancelled"], report["missing"]) == (["CI / slow"], ["docs*", "build [gpu]", "cla"])


def test_a_job_is_followed_from_pending_to_its_end(world):
    run = world.on_head().job("test", "in_progress")
    assert world.judge(code=1).json["pending"] == ["CI / test"]
    run.jobs[0].update(status="completed", conclusion="success")
    assert world.judge(code=0).json["mergeable"]


def test_other_systems_fail_as_jobs(world):
    world.ci.status(world.head, "buildkite", "error", "Build 7 failed")
    world.ci.check(world.head, "circle", "timed_out")
    world.ci.check(world.head, "codecov", "failure")
    world.ci.check(world.head, "codecov", "success")
    assert verdicts(world.judge(code=1)) == {"buildkite": "new", "circle": "new"}


def test_no_checks_at_all_is_told_apart(world):
    report = judge_pull(Project.open(world.repo.path), 1)
    assert (report.head, report.unchecked, report.mergeable) == (world.head, True, False)
    world.ci.protect("main", "test")
    assert not judge_pull(Project.open(world.repo.path), 1).unchecked


def test_a_ghstack_pull_is_compared_with_the_trunk(world):
    world.repo.git("push", "-q", "origin", "topic:refs/heads/gh/me/1/base")
    world.repo.git("switch", "-q", "topic")
    head = world.repo.commit("On top")
    world.repo.git("push", "-q", "origin", "topic:refs/heads/gh/me/1/head")
    world.hosted.open_pull("gh/me/1/head", "gh/me/1/base")
    world.ci.run(world.trunk[1]).job("test", "failure", log(test_z=BOOM))
    text = f"HEAD is now at 1234abc Merge {head} into {world.head}\n{log(test_z=BOOM)}"
    world.ci.run(head, event="pull_request").job("test", "failure", text)
    report = judge_pull(Project.open(world.repo.path), 2)
    assert (report.base, report.mergeable) == (world.trunk[1], True)


def test_a_shallow_clone_still_compares_with_the_base_that_ci_tested(world, tmp_path):
    world.ci.run(world.trunk[2]).job("test", "failure", log(test_z=BOOM))
    world.on_head().job("test", "failure", world.merged_into(world.trunk[2]) + log(test_z=BOOM))
    outcome = world.hosted.bare.clone(tmp_path / "shallow", "--depth=1").release("triage", "pr", "1", "--json")
    assert verdicts(outcome) == {"test_z": "broken-trunk"}
    assert "fetch-depth: 0" in outcome.json["notes"][0]


def test_a_rate_limit_on_the_trunk_leaves_a_note(world, github):
    world.on_head().job("test", "failure", log(test_a=BOOM))
    github.fail(faults.primary_limit(reset_in=3000), on="/workflows/")
    assert "Only part of the trunk's history" in world.judge(code=1).json["notes"][0]


def test_one_comment_is_edited_in_place(world, github):
    world.ci.run(world.trunk[1]).job("test", "failure", log(test_z=BOOM))
    run = world.on_head().job("test", "failure", log(test_a=OOPS, test_z=BOOM))
    world.judge("--comment", "--dry-run", code=1)
    assert not github.writes

    body = world.comment(code=1)
    assert "## ❌ 1 New Failure, 1 Unrelated Failure\n" in body
    assert f"As of commit {world.head} with merge base {world.trunk[1]}." in body
    assert re.findall("<b>(.*?)</b>", body) == ["NEW FAILURES", "BROKEN TRUNK"]
    assert "Rebase onto the `viable/strict` branch" in body

    run.job("test", attempt=2)
    assert "## ✅ You can merge normally! (2 Unrelated Failures)\n" in world.comment(code=0)
    world.comment(code=0)
    assert len(github.writes) == 2


def test_text_from_logs_stays_text(world):
    nasty = "ValueError: `</details><img src=x> @everyone [a](http://127.0.0.1/) \x1b]0;title\x07 **loud**"
    world.ci.run(world.trunk[1]).job("a` <i>@team](x)", "failure", log(test_a=f"{nasty} before"))
    world.on_head().job("a` <i>@team](x)", "failure", log(test_a=nasty))
    page = MarkdownIt().render(world.comment(code=1))
    outside_code = re.sub("<code>.*?</code>", "", page)
    assert "everyone" in page
    assert not re.search(r"<img|<i>|<strong>loud|@\w|href=\"(x|http://127.0.0.1/\")", outside_code)
    assert page.count("</details>") == 1
    assert not re.search("[\x1b\x07]", page + world.repo.release("triage", "pr", "1", code=1).out)


def test_thousands_of_failures_fit_in_a_comment(world):
    old = {f"test_old_{number}": BOOM for number in range(1500)}
    world.ci.run(world.trunk[1]).job("test", "failure", log(**old))
    world.on_head().job("test", "failure", log(**old, **{f"test_new_{number}": OOPS for number in range(1500)}))
    body = world.comment(code=1)
    assert len(body) < 65_536
    left_out = [int(count.replace(",", "")) for count in re.findall(r"and ([\d,]+) more, left out", body)]
    assert [1500 - body.count("::test_new_"), 1500 - body.count("::test_old_")] == left_out
    assert "viable/strict" in body


def test_without_github_the_next_step_is_named(repo):
    assert "triage ingest" in repo.release("triage", "pr", "1", code=2).err


def test_a_workflows_name_may_have_a_slash(world):
    world.ci.protect("main", "test", "build / wheels")
    world.repo.write({"rlrelease.toml": '[triage]\nignored = ["summary"]\n'})
    world.on_head(workflow="CI / Linux").job("test").job("build / wheels").job("summary", "failure")
    world.judge(code=0)
    world.ci.protect("main", "wheels")
    assert world.judge(code=1).json["missing"] == ["wheels"]


@pytest.mark.parametrize(("state", "code"), [("success", 0), ("failure", 1), ("in_progress", 1)])
def test_a_cancelled_twin_hides_no_run(world, state, code):
    world.on_head().job("test", state)
    world.on_head(state="cancelled", created_at="2025-01-01T00:00:02Z").job("test", "cancelled")
    assert world.judge(code=code).json["cancelled"] == []


def test_a_run_that_was_cancelled_much_later_is_no_twin(world):
    world.on_head().job("test")
    world.on_head(created_at="2025-01-02T00:00:00Z").job("test", "cancelled")
    assert world.judge(code=1).json["cancelled"] == ["CI / test"]


@pytest.mark.parametrize("path", ["jobs/{job}/logs", "runs/{run}/artifacts", "runs/{run}/jobs"])
def test_a_lasting_error_on_the_trunk_is_named_and_the_rest_is_read(world, github, path):
    world.ci.run(world.trunk[1]).job("test", "failure", log(test_z=BOOM))
    old = world.ci.run(world.trunk[0]).job("test", "failure", log(test_b=OOPS))
    world.ci.run(world.trunk[3]).job("test")
    world.on_head().job("test", "failure", log(test_z=BOOM))
    github.fail(faults.status(500), on=path.format(job=old.jobs[0]["id"], run=old.fields["id"]), times=99)

    body = world.comment(code=0)
    assert "500 Injected fault" in body
    assert "The trunk has since fixed 1 of 1" in body
    github.heal()
    assert world.judge(code=0).json["notes"] == []


@pytest.mark.parametrize("fault", [faults.status(500), faults.primary_limit(reset_in=3000)])
def test_a_log_of_the_head_that_cannot_be_had_excuses_nothing(world, github, fault):
    world.ci.run(world.trunk[1]).job("test", "failure", log(test_z=BOOM))
    world.on_head().job("test", "failure", log(test_z=BOOM))
    github.fail(fault, on="/logs", times=99)
    assert "The log could not be downloaded" in world.comment(code=1)
    github.heal()
    world.judge(code=0)


def test_a_comment_that_cannot_be_posted_does_not_cost_the_report(world, github):
    world.on_head().job("test", "failure", log(test_a=BOOM))
    github.fail(faults.primary_limit(reset_in=3000), on="POST")
    outcome = world.judge("--comment", code=1)
    assert (verdicts(outcome), outcome.json["comment_url"]) == ({"test_a": "new"}, None)
    assert outcome.json["notes"][-1].startswith("The comment could not be posted. The rate limit")
    github.fail(faults.status(403), on="POST")
    world.judge("--comment", code=2)
