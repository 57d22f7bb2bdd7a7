import pytest

from tools.release.triage.reading import Kind

from .samples import messages, read, tries

PASS = '<testcase classname="c" name="a"/>'
FAIL = '<testcase classname="c" name="a"><failure message="no"/></testcase>'


def suite(cases, name="suite"):
    return f'<testsuites><testsuite name="{name}" tests="99" failures="99">{cases}</testsuite></testsuites>'


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        (suite(f"<testsuite>{PASS}</testsuite>"), "p"),
        (suite(FAIL + PASS), "f"),
        (suite(PASS + PASS), "p"),
        (suite(PASS + PASS, "pytest"), "fp"),
        (suite(PASS + PASS + FAIL, "pytest"), "fff"),
        (suite(FAIL + FAIL.replace("failure", "error"), "pytest"), "f"),
        (suite('<testcase name="a"><flakyFailure/><flakyError/></testcase>'), "ffp"),
        (suite('<testcase name="a"><failure/><rerunFailure/></testcase>'), "ff"),
        (suite('<testcase name="a"><skipped/><error/></testcase>'), "f"),
        (suite('<testcase name="a" status="notrun"/>'), "s"),
        (suite('<testcase name="a" status="notrun"><skipped message="Unable to find executable"/></testcase>'), "f"),
    ],
)
def test_tries(report, expected):
    assert list(tries(read(report)).values()) == [expected]


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ('<failure type="java.io.IOException" message="no"/>', "java.io.IOException: no"),
        ('<failure message="Failed">a_test.go:6: got 1</failure>', "a_test.go:6: got 1"),
        ('<error message="collection failure">import a\nE   ImportError: no a</error>', "ImportError: no a"),
        ('<failure message="AssertionError: &#10;Not equal&#10;x"/>', "AssertionError: Not equal"),
        ('<failure message="&#27;[31mred\x1b[0m\x00"/>', "red"),
        (
            '<error message="failed on setup with &quot;OSError: no&#10;[+1 more line; full report in element text]"/>',
            "OSError: no",
        ),
        (
            '<error message="failed on setup with &quot;file a.py, line 1&#10;  def test_a(b):&quot;">'
            "file a.py, line 1\n  def test_a(b):\nE       fixture 'b' not found</error>",
            "fixture 'b' not found",
        ),
    ],
)
def test_messages(failure, message):
    assert messages(read(suite(f'<testcase classname="c" name="a">{failure}</testcase>'))) == {"c::a": message}


def test_a_failure_without_a_message_is_no_evidence():
    assert read(suite('<testcase name="a"><failure/></testcase>')).tests[0].kind is Kind.GENERIC


def test_a_suite_s_own_error_is_a_failure_outside_tests():
    assert [each.message for each in read(suite('<error message="no database"/>')).failures] == ["no database"]


def test_an_error_in_collection_means_that_the_rest_never_ran():
    findings = read(suite('<testcase classname="" name="unit.test_a"><error message="no"/></testcase>', "pytest"))

    assert (tries(findings), findings.stopped_early) == ({"unit/test_a.py": "f"}, True)
