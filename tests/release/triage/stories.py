"""What CI leaves behind, written as pytest and Actions write it."""

from xml.sax.saxutils import escape, quoteattr

EXIT_CODE = "##[error]Process completed with exit code 1.\n"


def junit(**tests):
    """Each test's message, or None if it passed."""
    cases = [
        f'<testcase classname="tests.test_x" name="{name}">'
        + (f"<failure message={quoteattr(message)}>{escape(message)}</failure>" if message else "")
        + "</testcase>"
        for name, message in tests.items()
    ]
    return f'<testsuites name="pytest tests"><testsuite name="pytest">{"".join(cases)}</testsuite></testsuites>'


def log(**failures):
    lines = [f"FAILED tests/test_x.py::{name} - {message}\n" for name, message in failures.items()]
    summary = f"=========== {len(failures)} failed, 7 passed in 1.20s ===========\n"
    return f"=========== short test summary info ===========\n{''.join(lines)}{summary}{EXIT_CODE}"


def verdicts(outcome):
    """By each test's own name, or by its job for a failure outside tests."""
    return {(each["test"] or each["job"]).rpartition("::")[2]: each["verdict"] for each in outcome.json["failures"]}


def flake(repo):
    """Store that `test_a` failed at HEAD, and passed on the second attempt."""
    for attempt, message in enumerate(("OSError: busy", None), 1):
        (report := repo.path.parent / "junit.xml").write_text(junit(test_a=message))
        repo.release("triage", "ingest", report, "--commit", "HEAD", "--job", "tests", "--attempt", attempt)
