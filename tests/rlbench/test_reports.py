import json

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from rlbench.cli.main import main

from .samples import rlbench


def report(folder, base, head, *flags, code):
    """`base` and `head` give each benchmark's operations a second."""
    for file, side in (("base.json", base), ("head.json", head)):
        entries = [
            {"name": name, "fullname": f"test_a.py::{name}", "stats": {"ops": ops, "mean": 1 / ops, "max": 2 / ops}}
            for name, ops in side.items()
        ]
        (folder / file).write_text(json.dumps({"benchmarks": entries}))
    outcome = rlbench(folder, "report", "base.json", "head.json", "--markdown=comment.md", *flags, code=code)
    return outcome, (folder / "comment.md").read_text()


def test_report_applies_the_plain_rule_to_operations_a_second_and_says_so(tmp_path):
    base = dict.fromkeys(["up", "edge", "nearly", "down", "old"], 1000)
    head = {"up": 1051, "edge": 1050, "nearly": 951, "down": 949, "new": 2e6}

    outcome, comment = report(tmp_path, base, head, code=1)

    for text in (outcome.out, comment):
        assert "Total Benchmarks: 6. Improved: 1. Worsened: 1. Added: 1. Removed: 1." in text
        assert "plain ±5% rule" in text
    assert "| Name | Max | Mean | Ops | Ops on Repo HEAD | Change | 95% interval | Verdict |" in comment
    assert "| `down` | 2.107 ms | 1.054 ms | 949.0000 Ops/s | 1.0000 KOps/s | **-5.10%** |  | **slower** |" in comment
    worst = report(tmp_path, base, head, "--json", code=1)[0].json["benchmarks"][0]
    assert (worst["name"], worst["change_pct"]) == ("down", 5.37)


def test_a_huge_suite_fits_in_a_comment_and_keeps_its_regression(tmp_path):
    base = {f"test_{number}[{'é' * 60}]": 1000 for number in range(3000)} | {"zebra": 1000}

    _, comment = report(tmp_path, base, base | {"zebra": 10}, code=1)

    assert 60_000 < len(comment.encode()) < 65_536
    assert "`zebra`" in comment
    assert "</details>\n\nTo fit in a comment, this leaves out" in comment


def test_a_terminal_that_lacks_a_character_gets_its_escape(tmp_path):
    report(tmp_path, {"名": 1e5}, {"名": 1e5}, code=0)

    result = CliRunner(charset="latin-1").invoke(main, ["-C", str(tmp_path), "report", "base.json", "head.json"])

    assert (result.exit_code, "\\u540d" in result.stdout) == (0, True)


def test_so_does_one_that_lacks_a_character_of_the_help():
    result = CliRunner(charset="koi8-r").invoke(main, ["--help"])

    assert (result.exit_code, "\\xb1" in result.stdout) == (0, True)


def test_names_stay_text(tmp_path):
    name = "t[a|b `c` <img src=x> @team **d**\n\x1b[2J]"

    outcome, comment = report(tmp_path, {name: 1}, {name: 2}, code=0)

    html = MarkdownIt("commonmark").enable("table").render(comment)
    assert "<code>t[a|b `c` &lt;img src=x&gt; @team **d** \\x1b[2J]</code></td>" in html
    assert "\x1b" not in outcome.out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "Give a file that `pytest --benchmark-json` wrote"),
        ("[]", "Expected `object`"),
        ('{"benchmarks": [{"name": "a", "stats": {"mean": 0}}]}', "benchmarks[0].stats.mean"),
        ('{"benchmarks": [{"name": "a", "stats": {"mean": NaN}}]}', "benchmarks[0].stats.mean"),
        ('{"benchmarks": [{"name": "a", "stats": {}}]}', "neither `mean` nor `ops`"),
        ('{"benchmarks": [{"name": "a", "stats": {"mean": 1, "max": NaN}}]}', "benchmarks[0].stats.max"),
        ('{"benchmarks": []}', "Nothing was compared"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)

    assert message in rlbench(tmp_path, "report", "bad.json", "bad.json", code=2).err
