"""Other people's text stays text: for a CI runner, in any encoding, and in any file name."""

import json
import os

import pytest

from tools.release.text import for_display, json_document

TITLE = "[CI] Recognise ##[error] lines (#1)"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("::error file=a.py::bad", ": :error file=a.py::bad"),
        ("one\n \t::stop-commands::x", "one\n \t: :stop-commands::x"),
        ("\u00a0::add-mask::1", "\u00a0: :add-mask::1"),
        ("one\r::error::x", "one\\r::error::x"),
        ("see ###[group] and ##[error]", "see ### [group] and ## [error]"),
        ("tests/test_a.py::test_b\n\n::\n\n:::{note}", "tests/test_a.py::test_b\n\n::\n\n:::{note}"),
    ],
)
def test_only_what_a_runner_would_obey_is_broken_up(text, shown):
    assert for_display(text) == shown


def test_json_holds_the_very_text_and_no_command():
    value = {"##[a]": "###[b] \\##[c] caf\udce9 \u2192"}

    assert json.loads(document := json_document(value)) == value
    assert "##[" not in document
    assert document.isascii()


@pytest.mark.parametrize(
    "command", ["candidates", "pick 1 --dry-run", "pick 1 --json", "ship 1.0.1 --pick 1 --until bump"]
)
def test_a_title_issues_no_workflow_command(repo, command):
    repo.commit("Start", {"version.txt": "1.0.0\n"})
    repo.git("branch", "release/1.0.1")
    repo.commit(TITLE, {"a": "a"})

    done = repo.release(*command.split(), "--onto", "release/1.0.1")

    assert "[error] lines" in done.out + done.err
    assert "##[" not in done.out + done.err


def test_a_conflict_in_a_file_whose_name_is_not_utf8_is_resolved(repo):
    name = os.fsdecode(b"caf\xe9.txt")
    repo.commit("Start", {name: "1\n"})
    repo.git("branch", "stable")
    repo.commit("One (#1)", {name: "2\n"})
    repo.commit("Two (#2)", {name: "3\n"})

    stopped = repo.release("pick", "2", "--onto", "stable", "--resolve", "--json", code=1).json
    assert stopped["picks"][0]["conflicts"] == [name]
    repo.git("-C", stopped["worktree"], "checkout", "main", "--", name)
    repo.release("pick", "--continue")

    assert repo.git("show", f"stable:{name}") == "3"
