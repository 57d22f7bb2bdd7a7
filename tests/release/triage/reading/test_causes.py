import pytest

from tools.release.triage.reading import Kind, Rule, signature
from tools.release.triage.reading.rules import built_in

from .samples import EXIT, NOISE, job, read, step

# The line that starts with `=> ` is the cause.
ERRORS = [
    "=> a.cpp:3:5: error: 'x' was not declared\n    3 | x;\na.cpp:9:1: error: expected ';'\nmake: *** [a.o] Error 1",
    'FAILED: a.o\n=> a.cu(12): error: identifier "y" is undefined\nninja: build stopped: subcommand failed.',
    "=> C:\\src\\a.cpp(10,3): error C2065: 'x': undeclared identifier",
    "=> a.c:(.text+0xa): undefined reference to `q'\ncollect2: error: ld returned 1 exit status",
    "=> CMake Error at CMakeLists.txt:3 (message):\n  No CUDA\n-- Configuring incomplete, errors occurred!",
    "=> error[E0308]: mismatched types\n --> src/lib.rs:1:12\nerror: could not compile `r` (lib)",
    "# example/a\n=> a/a.go:15:2: undefined: x\nFAIL\texample/a [build failed]",
    "=> [ERROR] /src/A.java:[3,9] cannot find symbol\n[INFO] BUILD FAILURE\n[ERROR] -> [Help 1]",
    "=> src/a.ts(3,7): error TS2322: Type 'string' is not assignable to type 'number'.",
    '=> ✘ [ERROR] Could not resolve "x"\n  Mark it as external, which will remove this error.\n1 error',
    "=> \u2009ERR_PNPM_OUTDATED_LOCKFILE\u2009 Cannot install",
    "=> Makefile:2: *** missing separator.  Stop.",
    "=> make: protoc: No such file or directory\nmake: *** [Makefile:2: a] Error 127",
    "=> thread 'a' (55) has overflowed its stack\nfatal runtime error: stack overflow\nerror: test failed, to rerun",
    "ruff failed\n=>   Cause: Failed to parse ruff.toml\n  Cause: TOML parse error at line 1",
    "[ERROR] [ERROR] Some problems were encountered while processing the POMs:\n=> [ERROR] 'version' is missing.",
    "=> ERROR: Cannot install a==9\nThe conflict is caused by:\nERROR: ResolutionImpossible: for help visit the guide",
    "=> Coverage failure: total of 50 is less than fail-under=90",
    "=> │ Error: Unsupported argument\n│   on main.tf line 3\n##[error]Terraform exited with code 1.",
    "=> Hunk #1 FAILED at 1.",
    "=> E   assert [1, 2] == [1, 3]",
    "=> a.py:3:1: imports are out of order",
    "=> a.py:1:80: E501 line too long (90 > 79 characters)",
    '=> a.py:3: error: Name "y" is not defined  [name-defined]\nFound 1 error in 1 file (checked 1 source file)',
    "ruff.....................Passed\n=> black....................Failed\n- hook id: black",
    "=> /docs/a.rst:4: WARNING: undefined label: 'b'\nbuild finished with problems, 1 warning.",
    "=> ERROR: No matching distribution found for nope",
    "=> E: Unable to locate package libnope-dev",
    "=> ./ci.sh: line 4: nope: command not found",
    "=> ./ci.sh: line 9:  412 Killed                  python train.py",
    "=> ./ci.sh: line 9:  412 Segmentation fault      (core dumped) ./a.out",
    "=> ==31==ERROR: AddressSanitizer: heap-use-after-free on address 0x602000000010\nREAD of size 4",
    "=> panic: boom\n\ngoroutine 1 [running]:\nmain.init()\nexit status 2\nFAIL\texample/a\t0.003s",
    "=> torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB",
    "=> KeyError: 'lr'\nsubprocess.CalledProcessError: Command 'train' returned non-zero exit status 1.",
    "=> FAIL Required test coverage of 90% not reached. Total coverage: 81.00%",
    "=> //:any_test     FAILED in 3 out of 3 in 1.2s\nExecuted 38 out of 38 tests: 37 tests pass and 1 fails locally.",
    "=> double free or corruption (!prev)\ntest_a 1/1 failed!",
    "=> WARNING: autodoc: failed to import function 'f'\n" + "writing a page\n" * 900 + "build finished with problems.",
    "curl: (6) Could not resolve host: cache\nBuilding locally\n=> KeyError: 'lr'",
    "=> a.c:1:1: error: no type\nb.c:1:1: error: no name\nmake: *** [all] Error 1",
    "lint.....Failed\n- hook id: lint\n=> a.py:1:80: E501 line too long",
    '      File "<string>", line 1, in <module>\n=>       ModuleNotFoundError: no x\nerror: metadata-generation-failed',
    "=> npm error The lock file is old\nnpm error\nnpm error Options:\nnpm error A complete log of this run is in a",
    "  0 passing (9ms)\n  1 failing\n  1) waits:\n=>      Error: Too slow.",
    "=> Diff in src/main.rs:1:\n-fn main(){}\n+fn main() {}",
    "=> TypeError: x is null\nError: Command failed: node b.js\n ELIFECYCLE  Test failed. See above for more details.",
    "=> ValueError: no such key\nRuntimeError: Training stopped, see the output above",
]
VAGUE = [
    "=> diff --git a/a.txt b/a.txt\n--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n+raise Error: x",
    "=> [warn] a.js\n[warn] Code style issues found in the above file.\nerror Command failed with exit code 1.",
    "=> not ok 1 - adds\n  error: '1 == 2'\nok 2 - subtracts\n# fail 1",
    "=> [2/9] TEST FAILURE: login took too long\nTotal: 9, Success: 8, Failures: 1\nSome tests failed: 1",
    "=> The model Foo has no page.",
    "Error: the cache is down, falling back to a build\n=> diff --git a/a.txt b/a.txt",
]
CLEANING_UP = [
    "",
    "Cleaning up\nError response from daemon: No such container: db\nError: the volume is busy\n",
    "Stopping services\ndb stopped\nerror: could not upload the coverage report\nDone in 12s\n",
    "+ cleanup\nError response from daemon: No such container: db\nkill: (4242): No such process\n",
]
INFRASTRUCTURE = [
    "=> fatal: unable to access 'https://example.invalid/': Could not resolve host: example.invalid",
    "=> OSError: [Errno 28] No space left on device",
    "=> Error response from daemon: toomanyrequests: You have reached your pull rate limit.",
    "=> urllib.error.HTTPError: HTTP Error 503: Service Unavailable",
    "=> RuntimeError: CUDA error: uncorrectable ECC error encountered",
]


@pytest.mark.parametrize(
    ("output", "kind"),
    [*((each, Kind.SPECIFIC) for each in ERRORS), *((each, Kind.INFRASTRUCTURE) for each in INFRASTRUCTURE)],
)
def test_the_cause_is_found_among_harmless_errors(output, kind):
    expected = output.partition("=> ")[2].split("\n")[0].strip()
    log = job(step(NOISE), step(f"{NOISE}{output.replace('=> ', '', 1)}\n{EXIT}"), step("Error: No such container"))

    findings = read(log)

    assert findings.cause.text == expected
    assert log.split("\n")[findings.cause.line - 1].endswith(expected)
    assert {failure.kind for failure in findings.failures} == {kind}
    assert not any("optional" in failure.message or "container" in failure.message for failure in findings.failures)


@pytest.mark.parametrize("closing", CLEANING_UP)
@pytest.mark.parametrize("output", [*ERRORS[:4], *ERRORS[-8:], *VAGUE])
def test_what_a_step_prints_as_it_cleans_up_is_not_the_cause(output, closing):
    findings = read(job(step(f"{NOISE}{output.replace('=> ', '', 1)}\n{closing}{EXIT}")))

    assert findings.cause.text == output.partition("=> ")[2].split("\n")[0].strip()
    assert not any(word in each.message for each in findings.failures for word in ("container", "volume", "upload"))


def gradle(task, file):
    return (
        f"> Task :{task} FAILED\n\nFAILURE: Build failed with an exception.\n\n* What went wrong:\n"
        f"Execution failed for task ':{task}'.\n> These files are not tidy:\n   * {file}\n\n"
        "* Try:\n> Run with --info.\n\nBUILD FAILED in 11s\n"
    )


@pytest.mark.parametrize("noise", ["Error response from daemon: conflict: unable to delete f3b5\n", "Error: odd\n"])
@pytest.mark.parametrize("layout", ["{build}{noise}", "{noise}{build}"])
def test_a_gradle_failure_is_known_by_its_task_and_its_reason(layout, noise):
    def failures(*about):
        findings = read(job(step(layout.format(build=gradle(*about), noise=noise) + EXIT)))
        assert findings.cause.text == f"Execution failed for task ':{about[0]}'."
        assert {each.kind for each in findings.failures} == {Kind.SPECIFIC}
        return {signature(each.message) for each in findings.failures}

    assert failures("format", "A.java") - failures("style", "A.java")
    assert failures("format", "A.java") - failures("format", "B.java")


def test_gradle_adds_no_failure_to_those_of_its_tests():
    build = gradle("test", "").replace("These files are not tidy:", "There were failing tests.")

    assert read(job(step(f"BTest > c() FAILED\n    java.io.IOException: no\n\n{build}{EXIT}"))).failures == ()


@pytest.mark.parametrize("noise", ["Error: the volume is busy", "curl: (6) Could not resolve host: metrics"])
def test_an_error_after_the_report_of_failure_does_not_explain_it(noise):
    findings = read(job(step(f"> Task :a FAILED\nBUILD FAILED in 1s\n{noise}\n{EXIT}")))

    assert Kind.GENERIC in {each.kind for each in findings.failures}


def test_an_earlier_error_does_not_make_two_unknown_failures_the_same():
    def failures(last_words):
        output = "Error: no cache\n" + "Building a page\n" * 8 + f"{last_words}\n{EXIT}"
        return set(read(job(step(output))).failures)

    assert failures("The page a has no title.") - failures("The page b has no author.")


def test_an_error_that_the_step_outlives_again_and_again_is_not_the_cause():
    output = ("Error: odd filter\n" + "Running a case\n" * 130) * 2 + "Error: odd filter\n" + "Running a case\n" * 7

    assert read(job(step(f"{output}The case login is broken\n{EXIT}"))).cause.text == "The case login is broken"


def test_an_action_s_error_may_take_several_lines():
    log = job(step("##[error]The update failed\nLAST")).replace("failed\n", "failed\n\nOne\nTwo\nThree\nFour\n")

    assert [each.message for each in read(log).failures] == ["The update failed One Two Three Four"]


@pytest.mark.parametrize("prefix", ["web:build: ", "packages/web test: ", "web-1  | "])
def test_a_task_runner_s_prefix_is_no_part_of_a_line(prefix):
    assert read(f"{prefix}TypeError: x is null\n{prefix}Done\n{EXIT}").cause.text == "TypeError: x is null"


def test_a_job_that_passed_has_no_cause():
    findings = read(job(step(NOISE), step("error: retrying\n##[error]fetch failed\nfetched\na\nb\nc")))

    assert (findings.cause, findings.failures, findings.stopped_early) == (None, (), False)


def test_unknown_last_words_are_the_cause_but_no_evidence():
    findings = read(job(step(f"{NOISE}This pull request needs a label.\n+ exit 1\n{EXIT}", "echo 'error: no'")))

    assert findings.cause.text == "This pull request needs a label."
    assert [failure.kind for failure in findings.failures] == [Kind.GENERIC]


def test_a_warning_about_the_network_excuses_nothing():
    output = f"a.py:3: UserWarning: Could not resolve host: cache\nThe manifest is stale.\n{EXIT}"

    assert [(each.message, each.kind) for each in read(job(step(output))).failures] == [
        ("The manifest is stale.", Kind.GENERIC)
    ]


def test_advice_is_not_the_cause():
    output = "Your change is 2500 lines long, over the\nlimit of 2000.\nPlease split it. See\nhttps://example.invalid/"

    assert read(job(step(f"{NOISE}{output}\n{EXIT}"))).cause.text.startswith("Your change")


def test_the_compiler_caches_log_is_not_read_outside_a_group_either():
    epilogue = f"""
        {"=" * 19} sccache compilation log {"=" * 19}
        /tmp/probe.cpp:3:23: error: expected ';'
        =========== If your build fails, please take a look at the log above ===========
        Cache errors          2
        {EXIT}"""

    assert read(job(step("        The manifest is stale." + epilogue))).cause.text == "The manifest is stale."


def test_a_failure_that_a_script_names_again_as_it_exits_is_the_cause():
    later = "test_b.py::test_b PASSED\n" + NOISE * 10
    output = f"ImportError: no x\ntest_a 1/1 failed!\n{later}Uploading the metrics\nRuntimeError: test_a 1/1 failed!"

    assert read(job(step(f"{output}\n{EXIT}"))).cause.text == "ImportError: no x"


def test_clean_up_that_fails_is_not_the_cause():
    tidying = step(NOISE, "zip -r logs.zip logs"), step(f"Error: no container\n{EXIT}", "docker stop ci")

    assert read(job(step(f"ValueError: bad\n{EXIT}"), *tidying)).cause.text == "ValueError: bad"


def test_a_network_fault_in_one_step_does_not_hide_the_next_steps_error():
    findings = read(job(step(f"curl: (6) Could not resolve host: cache\n{EXIT}"), step(f"ValueError: bad\n{EXIT}")))

    assert "ValueError: bad" in [failure.message for failure in findings.failures]


def test_a_bare_exit_code_is_generic():
    assert [failure.kind for failure in read(job(step(EXIT))).failures] == [Kind.GENERIC]


def test_a_step_that_was_allowed_to_fail_is_passed_over():
    findings = read(job(step(f"Error: no cache\n{EXIT}"), step(NOISE), step(f"ValueError: bad\n{EXIT}")))

    assert findings.cause.text == "ValueError: bad"


def test_steps_that_fail_after_a_lost_runner_are_not_failures():
    findings = read(job(step("##[error]The runner has received a shutdown signal."), step(f"TypeError: null\n{EXIT}")))

    assert [failure.kind for failure in findings.failures] == [Kind.INFRASTRUCTURE]
    assert findings.stopped_early


def test_a_network_fault_that_a_retry_overcame_excuses_nothing():
    output = f"curl: (56) Connection reset by peer\nSuccessfully installed a-1\nThe manifest is stale.\n{EXIT}"

    assert [failure.kind for failure in read(job(step(output))).failures] == [Kind.GENERIC]


def test_a_group_that_a_script_opens_is_still_read():
    findings = read(job(step(f"##[group]Run tests\nValueError: bad\n##[endgroup]\n{EXIT}")))

    assert findings.cause.text == "ValueError: bad"


def test_a_timeout_is_listed_beside_a_failing_test():
    findings = read(job(step("t.py::test_a FAILED\n##[error]The action 'Test' has timed out after 60 minutes.")))

    assert [case.test for case in findings.tests if case.failed] == ["t.py::test_a"]
    assert [failure.message for failure in findings.failures] == [findings.cause.text]
    assert findings.stopped_early


def test_each_lint_error_is_a_failure_wherever_it_moves():
    def signatures(*lines):
        report = "".join(f"S101 Use of `assert` detected\n --> a.py:{line}:5\n  |\n" for line in lines)
        return [signature(failure.message) for failure in read(f"{report}Found {len(lines)} errors.").failures]

    assert signatures(3) == ["S101 Use of `assert` detected --> a.py:<line>"]
    assert signatures(7, 20) == signatures(3) * 2


def test_lintrunner_errors_carry_their_file():
    findings = read(">>> Lint for a.py:\n\n  Error (MYPY) [arg-type]\n    Bad argument.\n")

    assert [each.message for each in findings.failures] == [">>> Lint for a.py: Error (MYPY) [arg-type] Bad argument."]


def test_a_repository_s_rules_come_first():
    log = job(step(f"  licence server said no\nValueError: harmless\n{EXIT}"))
    rules = [Rule("^licence server", "infrastructure"), Rule("harmless", "ignore")]

    assert read(log).cause.text == "ValueError: harmless"
    assert [(each.message, each.kind) for each in read(log, rules).failures] == [
        ("licence server said no", Kind.INFRASTRUCTURE)
    ]


def test_built_in_rules_without_words_are_anchored():
    assert all(rule.words or rule.pattern.startswith("^") for rule in built_in())


def test_too_many_errors_are_never_all_excused(monkeypatch):
    monkeypatch.setattr("tools.release.triage.reading.clues._MAX_CHARACTERS", 100)

    findings = read("".join(f"a.c:{n}:1: error: bad {n}\n" for n in range(20)))

    assert findings.failures[-1].kind is Kind.GENERIC


REPORTER = f"FileNotFoundError: out.xml\n{EXIT}"


@pytest.mark.parametrize(
    ("name", "output", "cause"),
    [
        ("actions/github-script@v7", "##[error]HttpError: Not allowed", "HttpError: Not allowed"),
        ("actions/github-script@v7", "##[error]HttpError: Not allowed\nWent on", "FileNotFoundError: out.xml"),
        ("./lint.sh", "##[error]Only an annotation", "FileNotFoundError: out.xml"),
        ("actions/download-artifact@v4", "##[error]Artifact not found", "FileNotFoundError: out.xml"),
        ("acme/notify@v4", "##[error]503 Service Unavailable", "FileNotFoundError: out.xml"),
    ],
)
def test_an_action_that_fails_outranks_a_step_that_always_runs(name, output, cause):
    findings = read(job(step(output, name), step(REPORTER)))

    assert findings.cause.text == cause
    assert "FileNotFoundError: out.xml" in [failure.message for failure in findings.failures]


def test_the_heading_of_an_announced_error_is_not_its_cause():
    log = job(step(f"##[error]--- stderr ---\n{EXIT}")).replace("---\n", "---\nError: Too slow\n    at a.js:1\n")

    cause = read(log).cause

    assert cause.text == log.split("\n")[cause.line - 1] == "Error: Too slow"


def test_a_suite_that_runs_as_one_test_is_explained_by_its_first_failed_spec():
    specs = "Summarizing 2 Failures:\n  [FAIL] Queue [It] drains\n  [FAIL] Queue [It] fills\n"

    findings = read(job(step(f"{specs}--- FAIL: TestSuite (1.0s)\nFAIL\nFAIL\texample/a\t1.1s\n{EXIT}")))

    assert findings.cause.text == "[FAIL] Queue [It] drains"
    assert [case.test for case in findings.tests if case.failed] == ["example/a::TestSuite"]
