import gzip
import io
import tarfile
import zipfile

import pytest

from tests.support.repos import release
from tools.release.errors import ReleaseError
from tools.release.triage.reading import Cause, files, junit, streams
from tools.release.triage.reading.files import read_bytes, read_paths

from .samples import EXIT, job, messages, step, tries

LOG = "building\n\x1b[31mValueError: café\x1b[0m\n"
REPORT = '<testsuite name="pytest"><testcase classname="t" name="a"><failure message="café"/></testcase></testsuite>'


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_any_encoding(encoding, newline):
    assert read_bytes(LOG.replace("\n", newline).encode(encoding), "input").cause == Cause(2, "ValueError: café")
    assert messages(read_bytes((newline + REPORT).encode(encoding), "input")) == {"t.py::a": "café"}


@pytest.mark.parametrize("padding", range(4))
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_character_at_the_end_of_the_head_does_not_change_the_encoding(encoding, padding):
    log = "x" * padding + "é🐍\n" * 2000 + "ValueError: café ✗\n"
    assert read_bytes(log.encode(encoding), "input").cause.text == "ValueError: café ✗"


@pytest.mark.parametrize(("declared", "saved"), [("Shift_JIS", "shift_jis"), ("utf-16", "utf-8")])
def test_a_reports_declared_encoding_counts_where_it_can_be_true(declared, saved):
    report = f'<?xml version="1.0" encoding="{declared}"?>' + REPORT.replace("café", "日本語")
    assert messages(read_bytes(report.encode(saved), "input")) == {"t.py::a": "日本語"}


@pytest.mark.parametrize(
    "prefix",
    [
        "2026-01-05T10:00:00.1Z ",
        "[2026-01-05T10:00:00.123Z] ",
        "10:00:00 ",
        "job\tstep\t2026-01-05T10:00:00.1Z ",
        "#8 1.25 ",
        "10%\r",
    ],
)
def test_what_ci_systems_put_before_a_line(prefix):
    assert read_bytes(f"{prefix}ValueError: no\n".encode(), "input").cause == Cause(1, "ValueError: no")


@pytest.mark.parametrize("size", [1, 3, 16])
def test_where_the_pieces_fall_changes_nothing(monkeypatch, size):
    inputs = [job(step(LOG + EXIT)).encode(), REPORT.replace("café", "&#27;[1mcafé &amp;").encode()]
    whole = [read_bytes(data, "input") for data in inputs]
    monkeypatch.setattr(streams, "PIECE", size)

    assert [read_bytes(data, "input") for data in inputs] == whole


def test_a_folder_of_archives_is_one_job(tmp_path):
    (tmp_path / "report.gz").write_bytes(gzip.compress(REPORT.encode()))
    with tarfile.open(tmp_path / "results.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "report.gz", "report.gz")
    (tmp_path / "report.gz").unlink()
    lint = "a.py:1:1: F401 unused\n"
    others = {"coverage.xml": "<?xml version='1.0'?><coverage/>", "a.py": "ValueError: no", "core": bytes(99)}
    (tmp_path / "logs.zip").write_bytes(zipped({"job.txt": lint, "job/1_lint.txt": lint, "exit.log": EXIT, **others}))

    findings = read_paths([tmp_path])

    assert tries(findings) == {"t.py::a": "f"}
    assert [failure.message for failure in findings.failures] == [lint.strip()]


def test_a_pass_in_another_report_is_a_retry_only_if_a_log_says_so():
    reports = {"1.xml": REPORT, "2.xml": REPORT.replace('<failure message="café"/>', "")}
    log = "t.py::a FAILED\nRetrying single test...\nt.py::a PASSED"

    assert tries(read_bytes(zipped(reports), "input")) == {"t.py::a": "f"}
    assert tries(read_bytes(zipped({**reports, "job.log": log}), "input")) == {"t.py::a": "fp"}


REFUSED = {
    "truncated or is not well-formed": REPORT[:-20].encode(),
    "declares XML entities": b'<!DOCTYPE a [<!ENTITY b "c">]><testsuite>&b;</testsuite>',
    "more than 100 deep": b"<testsuite>" * 101,
    "larger than the limit": b"<testsuite>" + b" " * 5000,
    "not JUnit": b"<?xml version='1.0'?><coverage/>",
    "input is truncated or damaged .File is not": zipped({"a.log": LOG})[:-30],
    "truncated or damaged .Compressed": gzip.compress(LOG.encode())[:-9],
    "input expands past the limit": zipped({"a.log": "a" * 10_001}),
    "expands past the limit": gzip.compress(b"a" * 10_001),
    "inside more than 4 archives": zipped({"a": zipped({"a": zipped({"a": zipped({"a": zipped({"a": ""})})})})}),
    "not text": bytes(range(256)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(monkeypatch, message):
    monkeypatch.setattr(files, "MAX_BYTES", 10_000)
    monkeypatch.setattr(junit, "MAX_BYTES", 5000)

    with pytest.raises(ReleaseError, match=message):
        read_bytes(REFUSED[message], "input")


def test_explain_needs_no_repository(tmp_path):
    (tmp_path / "job.log").write_text("t.py::b RERUN\nt.py::b PASSED\nFAILED t.py::a - KeyError: \x07\n")

    text = release("-C", tmp_path, "triage", "explain", "job.log").out
    answer = release("-C", tmp_path, "triage", "explain", "job.log", "--json").json

    assert text.splitlines() == [
        r"Cause, at line 3: FAILED t.py::a - KeyError: \x07",
        "",
        "1 test failed:",
        r"  t.py::a  KeyError: \x07",
        "",
        "1 test passed after failing:",
        "  t.py::b",
    ]
    assert (answer["cause"]["line"], answer["failed"], answer["flaky"]) == (3, 1, 1)
    assert [failure["test"] for failure in answer["failures"]] == ["t.py::a"]
    assert "Cannot read" in release("-C", tmp_path, "triage", "explain", "absent.log", code=2).err


def test_explain_takes_the_repository_s_rules(repo):
    repo.write({"job.log": "no licence\n", "rlrelease.toml": "[[triage.rules]]\npattern = '^no licence'\n"})
    assert repo.release("triage", "explain", "job.log", "--json").json["cause"] == {"line": 1, "text": "no licence"}

    repo.write({"rlrelease.toml": "[[triage.rules]]\npattern = '('\n"})
    assert "not a regular expression" in repo.release("triage", "explain", "job.log", code=2).err
