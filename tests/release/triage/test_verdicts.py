"""Verdicts, from files through the history to `triage report`."""

import itertools

import pytest

from .stories import EXIT_CODE, junit, log, verdicts

BOOM, OOPS = "ValueError: boom", "KeyError: 'oops'"
UNUSED = "src/a.py:{}:1: F401 'os' imported but unused\n"
UNDEFINED = "src/b.py:9:5: F821 undefined name 'x'\n"
SILENT = '<testsuite><testcase name="a"><failure/></testcase></testsuite>'
LOST = "##[error]The runner has received a shutdown signal. This can happen when the runner service is stopped.\n"


class Story:
    """A trunk of empty commits, and a head that forks from the one at `base`."""

    def __init__(self, repo, folder, base=7):
        self.repo, self.files = repo, (folder / str(number) for number in itertools.count())
        subjects = ['Revert "Step 2"' if step == 3 else f"Step {step}" for step in range(10)]
        committer = "committer A <a@example.invalid> 1 +0000"
        stream = "".join(
            f"commit refs/heads/main\nmark :{step + 1}\n{committer}\ndata {len(text)}\n{text}\n"
            for step, text in enumerate(subjects)
        )
        stream += f"commit refs/heads/topic\n{committer}\ndata 0\nfrom :{base + 1}\n"
        repo.git("fast-import", input=stream.encode())
        self.trunk = repo.git("rev-list", "--reverse", "main").split()
        self.base = self.trunk[base]

    def ingest(self, commit, text, *flags, job="test", code=0):
        (file := next(self.files)).write_text(text)
        return self.repo.release("triage", "ingest", file, "--commit", commit, "--job", job, *flags, code=code)

    def line(self, marks, message=OOPS):
        """`test_f` on each trunk commit: passed (.), failed (F), both (~) or not run (a space)."""
        for commit, mark in zip(self.trunk, marks, strict=False):
            tries = {".": [None], "F": [message], "~": [message, None], " ": []}[mark]
            for attempt, outcome in enumerate(tries, 1):
                self.ingest(commit, junit(test_f=outcome), "--attempt", attempt)

    def report(self, *flags, code=None):
        outcome = self.repo.release("triage", "report", "--head", "topic", "--json", *flags, code=code)
        assert outcome.code == (0 if outcome.json["mergeable"] else 1)
        return outcome


@pytest.fixture
def story(repo, tmp_path):
    return Story(repo, tmp_path)


@pytest.mark.parametrize("written", [junit, log])
def test_an_old_failure_does_not_hide_a_new_one(story, written):
    story.ingest(story.base, written(test_z=BOOM))
    story.ingest("topic", written(test_a=BOOM, test_z=BOOM))
    assert verdicts(story.report(code=1)) == {"test_a": "new", "test_z": "broken-trunk"}


@pytest.mark.parametrize(
    ("at_base", "at_head", "expected"),
    [
        pytest.param(junit(test_z=BOOM), junit(test_z=OOPS), ["new"], id="another exception"),
        pytest.param(log(test_z=BOOM), junit(test_z=BOOM), ["broken-trunk"], id="a log and a report"),
        pytest.param(
            junit(test_z="OSError: <Env at 0x7f3a2c001d90> lost /tmp/tmpab12cd/x after 1.52s"),
            junit(test_z="OSError: <Env at 0x7f99aa00e010> lost /tmp/tmpzz98yx/x after 0.31s"),
            ["broken-trunk"],
            id="addresses, paths and durations",
        ),
        pytest.param(
            UNUSED.format(1) + EXIT_CODE,
            UNUSED.format(3) + UNDEFINED + EXIT_CODE,
            ["new", "broken-trunk"],
            id="one more lint error",
        ),
        pytest.param(
            UNUSED.format(1) + EXIT_CODE,
            UNUSED.format(1) + UNUSED.format(8) + EXIT_CODE,
            ["new"],
            id="the same lint error twice",
        ),
        pytest.param(SILENT, SILENT, ["new"], id="a test with no message"),
        pytest.param(EXIT_CODE, EXIT_CODE, ["new"], id="only an exit code"),
        pytest.param("All is quiet.\n", "All is quiet.\n", ["new"], id="no rule matches"),
        pytest.param(junit(test_z=None), LOST, ["flaky"], id="a lost runner"),
    ],
)
def test_failures_match_by_signature(story, at_base, at_head, expected):
    story.ingest(story.base, at_base)
    story.ingest("topic", at_head, "--conclusion", "failure")
    assert [failure["verdict"] for failure in story.report().json["failures"]] == expected


@pytest.mark.parametrize(
    ("at_base", "at_head", "expected"),
    [
        ("test (default, 1, 4, linux.2xlarge)", "test (default, 3, 5, linux.4xlarge)", "broken-trunk"),
        ("test (default, 1, 4)", "test (default, 2, 4)", "broken-trunk"),
        ("test (shard 2/4)", "test (shard 1/3)", "broken-trunk"),
        ("test-shard-1", "test-shard-2", "broken-trunk"),
        ("test (3.11, 1)", "test (3.11, 2)", "broken-trunk"),
        ("test (3.11)", "test (3.12)", "new"),
        ("test (node 18)", "test (node 20)", "new"),
        ("test (cpu, 1, 4)", "test (cuda, 1, 4)", "new"),
    ],
)
def test_shards_do_not_matter_but_configurations_do(story, at_base, at_head, expected):
    story.ingest(story.base, junit(test_z=BOOM), job=at_base)
    story.ingest("topic", junit(test_z=BOOM), job=at_head)
    assert verdicts(story.report()) == {"test_z": expected}


def test_numbered_jobs_that_all_run_a_test_are_not_shards(story):
    story.ingest(story.base, junit(test_z=BOOM), job="node (18)")
    for job in ("node (18)", "node (20)"):
        story.ingest("topic", junit(test_z=BOOM), job=job)
    found = {failure["job"]: failure["verdict"] for failure in story.report().json["failures"]}
    assert found == {"node (18)": "broken-trunk", "node (20)": "new"}


@pytest.mark.parametrize(
    ("trunk", "tries", "expected"),
    [
        pytest.param(".~......", 1, "flaky", id="passed and failed on one commit"),
        pytest.param(".~......", 4, "new", id="more failures than its rate explains"),
        pytest.param("~.~.~...", 2, "flaky", id="as many as its rate explains"),
        pytest.param("....F.F.", 1, "flaky", id="two blips"),
        pytest.param("....F...", 1, "new", id="one blip"),
        pytest.param("..F..F..", 1, "new", id="a blip that was reverted"),
        pytest.param(".......~", 1, "flaky", id="passed and failed at the base"),
        pytest.param("FFFFFFF ", 1, "new", id="an untested base and an old failure"),
        pytest.param(".....FF F", 1, "broken-trunk", id="failures on both sides of an untested base"),
        pytest.param("........FF", 1, "new", id="broken only after the base"),
    ],
)
def test_what_the_trunk_saw(story, trunk, tries, expected):
    story.line(trunk)
    for attempt in range(1, tries + 1):
        story.ingest("topic", junit(test_f=OOPS), "--attempt", attempt)
    assert verdicts(story.report()) == {"test_f": expected}


@pytest.mark.parametrize(
    ("message", "expected"), [("assert 0.61 < 0.5", "flaky"), ("assert 71.0 < 0.5", "new"), (BOOM, "new")]
)
def test_a_flaky_test_is_excused_only_in_its_usual_way(story, message, expected):
    story.line(".~......", "assert 0.53 < 0.5")
    story.line("   ~", "assert 0.58 < 0.5")
    story.ingest("topic", junit(test_f=message))
    assert verdicts(story.report()) == {"test_f": expected}


@pytest.mark.parametrize(("trunk", "fixed"), [("....FF FF.", 9), ("....FFFFFF", None), ("....FFFF.F", None)])
def test_a_broken_trunk_names_its_first_commit_and_any_fix(story, trunk, fixed):
    story.line(trunk)
    story.ingest("topic", junit(test_f=OOPS))
    [failure] = story.report(code=0).json["failures"]
    assert (failure["first_bad"], failure["fixed_in"]) == (story.trunk[4], fixed and story.trunk[fixed])
    assert ("a rebase would help" in failure["evidence"]) == bool(fixed)


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        pytest.param(junit(test_f=None), ("--attempt", 2), "flaky", id="a rerun"),
        pytest.param("Done.\n", ("--attempt", 2, "--conclusion", "success"), "flaky", id="a green job with no report"),
        pytest.param(junit(test_other=None), ("--attempt", 2), "new", id="a rerun that left it out"),
        pytest.param(junit(test_f=None), ("--job", "windows"), "new", id="another job"),
        pytest.param(junit(test_f=None), (), "new", id="another file of the same attempt"),
    ],
)
def test_which_passes_at_the_head_excuse_a_failure(story, text, flags, expected):
    story.ingest("topic", junit(test_f=OOPS))
    story.ingest("topic", text, *flags)
    assert verdicts(story.report()) == {"test_f": expected}


def test_a_pull_requests_own_runs_are_no_evidence(story):
    story.ingest(story.base, junit(test_a=BOOM), "--pr", 7)
    story.ingest("topic", junit(test_a=BOOM))
    assert verdicts(story.report("--pr", 7)) == {"test_a": "new"}
    assert verdicts(story.report("--pr", 8)) == {"test_a": "broken-trunk"}


def test_a_trunk_commit_does_not_excuse_itself(story):
    story.line("........FF")
    for head, expected in ((8, "new"), (9, "broken-trunk")):
        assert verdicts(story.report("--head", story.trunk[head])) == {"test_f": expected}


@pytest.mark.parametrize("word", ["pending", "cancelled"])
def test_an_unfinished_job_is_no_pass(story, word):
    story.ingest("topic", junit(test_a=None), "--conclusion", word)
    report = story.report(code=1).json
    assert (report[word], report["failures"]) == (["test"], [])
    story.ingest("topic", junit(test_a=None), "--attempt", 2)
    story.report(code=0)


@pytest.mark.parametrize("text", ["All is quiet.\n", UNDEFINED])
def test_a_stated_conclusion_corrects_one_that_was_inferred(story, text):
    story.ingest("topic", text)
    story.report(code=1)
    story.ingest("topic", text, "--conclusion", "success")
    story.report(code=0)


def test_no_results_are_no_pass(story):
    assert "No Checks Found" in story.repo.release("triage", "report", "--head", "topic", code=1).out


def test_a_required_job_that_a_failure_kept_from_running_is_missing(story):
    story.repo.write({"rlrelease.toml": '[triage]\nrequired = ["gpu"]\n'})
    story.ingest("topic", junit(test_a=None), job="lint")
    story.ingest("topic", "Skipped.\n", "--conclusion", "skipped", job="gpu")
    story.report(code=0)
    story.ingest("topic", LOST, job="build")
    assert story.report(code=1).json["missing"] == ["gpu"]


def test_the_table(story):
    story.ingest(story.base, junit(test_a=None))
    story.ingest("topic", junit(test_a=BOOM))
    story.repo.release("triage", "ingest", "--commit", "topic", "--job", "gpu", "--conclusion", "queued")
    assert story.repo.release("triage", "report", "--head", "topic", code=1).out.splitlines() == [
        "❌ 1 New Failure, 1 Pending Job",
        f"Head {story.repo.sha('topic'):.9}, base {story.base:.9}",
        "",
        "VERDICT  JOB   TEST",
        "new      test  tests/test_x.py::test_a",
        "         > ValueError: boom",
        f"         Passed at the base {story.base:.9}.",
        "pending  gpu",
    ]


def test_flaky_ranks_chance_and_leaves_out_breakage(story):
    for step, commit in enumerate(story.trunk):
        tests = {"test_often": step % 2 == 0, "test_seldom": step == 1, "test_broken": 3 < step < 8}
        story.ingest(commit, junit(**{name: BOOM if fails else None for name, fails in tests.items()}))
        if step < 2:
            story.ingest(commit, junit(test_often=None, test_seldom=None), "--attempt", 2)
    ranked = story.repo.release("triage", "flaky", "--json").json["tests"]
    assert [(each["test"].partition("::")[2], each["failures"]) for each in ranked] == [
        ("test_often", 4),
        ("test_seldom", 1),
    ]
    assert "test_seldom" not in story.repo.release("triage", "flaky", "--limit", 1).out


def test_one_skipped_job_is_missing_though_another_meets_the_requirement(story):
    story.repo.write({"rlrelease.toml": '[triage]\nrequired = ["test*"]\n'})
    story.ingest("topic", LOST, job="test-cpu")
    story.ingest("topic", "Skipped.\n", "--conclusion", "skipped", job="test-gpu")
    assert story.report(code=1).json["missing"] == ["test-gpu"]


def test_with_none_required_an_excused_build_does_not_pass_for_the_jobs_after_it(story):
    story.ingest("topic", LOST, job="build")
    story.ingest("topic", "Skipped.\n", "--conclusion", "skipped")
    assert story.report(code=1).json["missing"] == ["test"]


def test_a_network_fault_on_every_attempt_is_new(story):
    for attempt, expected in enumerate(["flaky", "flaky", "new"], 1):
        story.ingest("topic", junit(test_a="OSError: Could not resolve host: typo.invalid"), "--attempt", attempt)
        assert verdicts(story.report()) == {"test_a": expected}


def test_a_tests_own_server_is_not_the_infrastructure(story):
    story.ingest("topic", junit(test_a="HTTPError: 503 Server Error: Service Unavailable for url: http://localhost/"))
    assert verdicts(story.report()) == {"test_a": "new"}


@pytest.mark.parametrize(
    "crash",
    [
        "tests/test_x.py::test_a FAILED\n##[error]Process completed with exit code 137.\n",
        f"=== test session starts ===\ntests/test_x.py::test_a FAILED\ntests/test_x.py::test_b\n{EXIT_CODE}",
    ],
)
def test_an_old_failure_does_not_hide_a_crash(story, crash):
    story.ingest(story.base, log(test_a=BOOM))
    story.ingest("topic", log(test_a=BOOM).removesuffix(EXIT_CODE) + crash)
    assert verdicts(story.report(code=1)) == {"test_a": "broken-trunk", "test": "new"}


def test_an_old_failure_does_not_hide_a_timeout(story):
    story.ingest(story.base, junit(test_a=BOOM))
    story.ingest("topic", junit(test_a=BOOM), "--conclusion", "timed_out")
    assert verdicts(story.report(code=1)) == {"test_a": "broken-trunk", "test": "new"}


@pytest.mark.parametrize(
    "line", ["RuntimeError: Command docker exec -t ci /exec failed with exit code 1", "Error: make exited with code 2"]
)
def test_a_wrappers_report_matches_nothing(story, line):
    story.ingest(story.base, f"{line}\n{EXIT_CODE}")
    story.ingest("topic", f"{line}\n{EXIT_CODE}")
    assert verdicts(story.report(code=1)) == {"test": "new"}


@pytest.mark.parametrize(("task", "expected"), [("format", "broken-trunk"), ("compileJava", "new")])
def test_a_clean_up_error_does_not_make_two_gradle_tasks_one_failure(story, task, expected):
    build = (
        "> Task :{0} FAILED\n\nFAILURE: Build failed with an exception.\n\n* What went wrong:\n"
        "Execution failed for task ':{0}'.\n> A.java is wrong\n\nBUILD FAILED in 11s\n"
        f"Error response from daemon: No such container: builder\n{EXIT_CODE}"
    )
    story.ingest(story.base, build.format("format"))
    story.ingest("topic", build.format(task))
    assert verdicts(story.report()) == {"test": expected}


@pytest.mark.parametrize(
    ("on_trunk", "at_head", "expected"),
    [
        ((0.513, 0.514, 0.503, 0.504, 0.515), 0.472, "broken-trunk"),
        ((0.513, 0.514, 0.503, 0.504, 0.515), 0.44, "new"),
        ((0.5131, 0.5133, 0.5132, 0.5135, 0.5134), 0.5, "new"),
        ((0.513, 0.513, 0.513, 0.513, 0.513), 0.514, "new"),
        ((0.472, 0.472, 0.472, 0.513, 0.513), 0.472, "new"),
    ],
)
def test_a_value_may_differ_only_as_far_as_it_varies_on_the_trunk(story, on_trunk, at_head, expected):
    for commit, value in zip([*story.trunk[3:8], "topic"], [*on_trunk, at_head], strict=True):
        story.ingest(commit, junit(test_a=f"assert {value} > 0.8"))
    assert verdicts(story.report()) == {"test_a": expected}


@pytest.mark.parametrize(
    ("at_base", "at_head", "expected"),
    [
        ("took 1.2 s", "took 95 s", "new"),
        ("took 900ms", "took 1.3 seconds", "broken-trunk"),
        ("took 2 s", "took 2 minutes", "new"),
        ("took 0.00s", "took 0.01s", "broken-trunk"),
        ("used 12 MB", "used 12 GiB", "new"),
        ("used 12 MB", "used 14.5 MB", "broken-trunk"),
        ("out of memory, with 3 MiB free", "out of memory, with 90 MiB free", "broken-trunk"),
    ],
)
def test_a_duration_or_a_size_may_differ_but_not_by_many_times(story, at_base, at_head, expected):
    story.ingest(story.base, junit(test_a=f"RuntimeError: The step {at_base}"))
    story.ingest("topic", junit(test_a=f"RuntimeError: The step {at_head}"))
    assert verdicts(story.report()) == {"test_a": expected}


def test_a_pass_on_another_runner_is_no_retry_of_a_test_that_still_fails(story):
    for attempt in (1, 2):
        story.ingest("topic", junit(test_a=BOOM), "--attempt", attempt, job="test (default, 1, 1, gpu)")
    story.ingest("topic", junit(test_a=None), "--attempt", 2, job="test (default, 1, 1, cpu)")
    assert verdicts(story.report(code=1)) == {"test_a": "new"}
