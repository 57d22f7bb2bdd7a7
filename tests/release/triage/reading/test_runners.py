import json
import subprocess
import sys

import pytest

from tools.release.triage.reading import Kind
from tools.release.triage.reading.files import read_bytes, read_file, read_paths

from .samples import messages, read, tries

SUITE = """
import pytest

@pytest.fixture
def leaky():
    yield
    raise OSError("cleanup")

def test_ok():
    print("ValueError: only printed")

def test_teardown(leaky):
    pass

def test_chain():
    try:
        {}["k"]
    except KeyError as error:
        raise ValueError("no k, and a message too long for pytest to sum up whole") from error

class TestGroup:
    @pytest.mark.parametrize("text", ["a - b::c"])
    def test_text(self, text):
        assert text == ""
"""


@pytest.mark.parametrize("flags", ["-q", "-vs --color=yes --tb=native"])
def test_pytest_s_log_and_report_agree(tmp_path, monkeypatch, flags):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    (tmp_path / "unit").mkdir()
    (tmp_path / "unit/test_a.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", "--junitxml=report.xml", *flags.split()]
    (tmp_path / "job.log").write_bytes(subprocess.run(command, cwd=tmp_path, capture_output=True).stdout)

    log, report = read_file(tmp_path / "job.log"), read_file(tmp_path / "report.xml")

    assert messages(log) == messages(report)
    assert messages(log) == {
        "unit/test_a.py::test_teardown": "OSError: cleanup",
        "unit/test_a.py::test_chain": "ValueError: no k, and a message too long for pytest to sum up whole",
        "unit/test_a.py::TestGroup::test_text[a - b::c]": "AssertionError: assert 'a - b::c' == ''",
    }
    assert (log.failures, log.stopped_early) == ((), False)
    assert sorted(tries(read_paths([tmp_path])).values()) == ["f", "f", "f", "p"]


SESSION = "=== test session starts ===\n{}\n=== 1 test in 0.1s ===\n"


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ("t.py::a RERUN [ 50%]\nt.py::a PASSED [ 50%]", {"t.py::a": "fp"}),
        ("t.py::a ('RERUN', {'yellow': True}) [0.1s]\nt.py::a PASSED", {"t.py::a": "fp"}),
        ("=== test session starts ===\nt.py::a ERROR: only printed\nPASSED\nc10::Error FAILED", {"t.py::a": "p"}),
        ("stepcurrent: none\nFAILED CONSISTENTLY: test/t.py::a\nt.py::a PASSED", {"t.py::a": "f"}),
        ("[gw1] [ 50%] FAILED t.py::a\nFAILED t.py::a - assert 0", {"t.py::a": "f"}),
        (SESSION.format("t.py::a FAILED") + SESSION.format("t.py::a PASSED"), {"t.py::a": "f"}),
        (
            SESSION.format("t.py::a FAILED") + "Retrying single test...\n" + SESSION.format("t.py::a PASSED"),
            {"t.py::a": "fp"},
        ),
        ("t.py::a FAILED [0.1s]\nFAILED CONSISTENTLY: test/t.py::a", {"t.py::a": "f"}),
        (
            "test_a (t.T.test_a) ... ok\nERROR: test_b (t.T)\nRan 2 tests in 0.1s",
            {"t.py::T::test_a": "p", "t.py::T::test_b": "f"},
        ),
        (
            "[ RUN      ] S.A\n[  FAILED  ] S.A (0 ms)\n[       OK ] S.B (0 ms)\n[  FAILED  ] S.A",
            {"S::A": "f", "S::B": "p"},
        ),
        (
            "1/2 Test #1: a ....***Timeout 1.00 sec\n2/2 Test #2: b ....   Passed 0.1 sec\n\t1 - a (Timeout)",
            {"a": "f", "b": "p"},
        ),
        (
            "--- FAIL: TestA (0s)\nFAIL\tm/x\t0.1s\n--- PASS: TestA (0s)\nok  \tm/y\t0.1s",
            {"m/x::TestA": "f", "m/y::TestA": "p"},
        ),
        ("test a::b ... FAILED\ntest a::c ... ignored", {"a::b": "f", "a::c": "s"}),
        ("FAIL a.test.js\n  ● sums\n  ● sums\nTests: 1 failed", {"a.test.js::sums": "f"}),
        ("RUN\n FAIL  a.test.ts > sums", {"a.test.ts::sums": "f"}),
        ("[ERROR] a.BTest.c -- Time elapsed: 0.1 s <<< FAILURE!", {"a.BTest::c": "f"}),
        ("[ERROR] c(a.BTest)  Time elapsed: 0.1 s  <<< ERROR!", {"a.BTest::c": "f"}),
        ("BTest > c() FAILED", {"BTest::c()": "f"}),
    ],
)
def test_tests_and_their_tries(log, expected):
    assert tries(read(log)) == expected


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ("FAIL: test_a (t.T)\n---\nTraceback (most recent call last):\n  f()\nKeyError: 1\n", "KeyError: 1"),
        ("[ RUN      ] S.A\na.cc:3: Failure\nValue of: ok\n[  FAILED  ] S.A (0 ms)", "a.cc:3 Value of: ok"),
        ("=== RUN   TestA\n    a_test.go:6: got 1\n--- FAIL: TestA (0.1s)", "a_test.go:6: got 1"),
        (
            "---- a stdout ----\nthread 'a' panicked at a.rs:1:2:\nno\nnote: run with",
            "thread 'a' panicked at a.rs:1:2: no",
        ),
        ("BTest > c() FAILED\n    java.io.IOException: no\n        at B.c(B.java:3)", "java.io.IOException: no"),
    ],
)
def test_messages(log, message):
    assert list(messages(read(log)).values()) == [message]


def test_go_s_json_is_read_as_its_text():
    events = [{"Action": "output", "Output": text} for text in ("--- FAIL: TestA (0s)\n", "FAIL\tm\t0.1s\n")]
    log = "\n".join(json.dumps(event, separators=(",", ":")) for event in events)

    assert tries(read_bytes(log.encode(), "input")) == {"m::TestA": "f"}


def test_a_crash_is_blamed_on_the_running_test_and_stops_the_run():
    findings = read("=== test session starts ===\nt.py::a PASSED\nt.py::b Fatal Python error: Aborted\n")

    assert messages(findings) == {"t.py::b": "Fatal Python error: Aborted"}
    assert findings.stopped_early


def test_an_error_that_stops_another_file_is_listed_beside_a_failing_test():
    findings = read("SyntaxError: bad\nGot exit code 1\n" + SESSION.format("t.py::a FAILED\nt.py::b PASSED"))

    assert [failure.message for failure in findings.failures] == ["SyntaxError: bad"]


def test_a_test_that_only_quotes_a_fault_is_not_infrastructure():
    findings = read(
        "FAILED t.py::a - OSError: No space left on device\nFAILED t.py::b - assert 'No space left on device' in ''"
    )

    assert [case.kind for case in findings.tests] == [Kind.INFRASTRUCTURE, Kind.SPECIFIC]


def test_colours_that_were_saved_as_carets_hide_no_test():
    log = (
        "[gw1]^[[36m [ 50%] ^[[0m^[[31mFAILED^[[0m t.py::a\nRERUN t.py::a\n"
        "^[[31mFAILED^[[0m t.py::^[[1ma^[[0m - ValueError: no match for ^[[:alpha:]]^[\\w]"
    )

    assert messages(read(log)) == {"t.py::a": "ValueError: no match for ^[[:alpha:]]^[\\w]"}


def test_failed_tests_that_cannot_be_read_are_never_matched():
    findings = read("FAIL a.test.js\nadds\n    Error: no\nTest Suites: 1 failed\nTests: 2 failed, 2 total\n")

    assert findings.cause.text == "Error: no"
    assert Kind.GENERIC in {failure.kind for failure in findings.failures}
