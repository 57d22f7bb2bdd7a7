"""Logs as GitHub Actions writes them."""

from textwrap import dedent

from tools.release.triage.reading.files import read_bytes

EXIT = "##[error]Process completed with exit code 1."
NOISE = """\
-- Performing Test HAVE_AVX512 - Failed
Traceback (most recent call last):
  File "<string>", line 1, in <module>
ModuleNotFoundError: No module named 'optional'
fatal: no tag exactly matches 'abc'
make: [Makefile:3: clean] Error 1 (ignored)
""" + "".join(f"copying module_{n}.py -> build\n" for n in range(300))


def step(output, script="./ci.sh"):
    return f"##[group]Run {script}\n\x1b[36;1m{script}\x1b[0m\nshell: bash\n##[endgroup]\n{dedent(output).strip()}\n"


def job(*steps):
    lines = "".join([*steps, "Post job cleanup.\nerror: could not remove the cache\n"]).splitlines()
    return "".join(f"2026-01-05T10:00:00.1234567Z {line}\n" for line in lines)


def read(text, rules=()):
    return read_bytes(dedent(text).encode(), "input", rules)


def tries(findings):
    """Each test's tries by their initials: "fp" failed, then passed."""
    return {case.test: "".join(outcome[0] for outcome in case.tries) for case in findings.tests}


def messages(findings):
    return {case.test: case.message for case in findings.tests if case.failed}
