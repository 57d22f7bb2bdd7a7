"""Merge rules, what an approval holds for, and who may ask."""

import pytest

from tests.support.community import failing
from tests.support.github import faults
from tests.support.github.routes import labels
from tools.release import globs
from tools.release.errors import ReleaseError
from tools.release.merging import rules

from .test_merge import refusal

RULES = """
- name: Docs
  patterns: ["docs/**", "-docs/conf.py"]
  approved_by: [writer, acme/docs]
  mandatory_checks_name: [docs]
- name: Core
  patterns: ["src/*.py", "docs/**"]
  approved_by: [Lead]
  ignore_flaky_failures: false
"""


@pytest.fixture
def ruled(start):
    return start(files={rules.FILE: RULES})


def test_one_rule_must_cover_every_file_and_have_its_approver(ruled):
    ruled.ready("a", {"src/a.py": "", "docs/a.md": "", "setup.py": ""})
    assert "The nearest, Core, leaves out 1 file: setup.py" in refusal(ruled, 1)
    ruled.approve(ruled.ready("b", {"docs/conf.py": ""}), by="writer")
    assert "needs an approval from Lead (rule Core)" in refusal(ruled, 2, "merge -f 'in a hurry'")
    ruled.approve(2, by="lead")
    ruled.say(2, "@rlbot merge")
    assert ruled.files() == ["docs"]


def test_a_teams_member_approves_and_the_rules_checks_are_waited_for(ruled):
    ruled.hosted.records["teams"]["acme/docs"] = ["member"]
    ruled.approve(ruled.ready("a", {"docs/a.md": ""}), by="member")
    assert "waits for docs, which the rule Docs needs" in ruled.say(1, "@rlbot merge").reply
    ruled.finish(ruled.test(1), **{"docs (3.12)": "success"})
    assert ruled.files() == ["docs"]


def test_a_team_that_the_token_may_not_read_approves_nothing(ruled, github):
    ruled.hosted.records["teams"]["acme/docs"] = ["member"]
    ruled.approve(ruled.ready("a", {"docs/a.md": ""}), by="member")
    github.fail(faults.status(403), on="memberships", times=10)
    assert "needs an approval from" in refusal(ruled, 1)


@pytest.mark.parametrize("stacked", [False, True])
def test_a_file_that_the_trunk_has_moved_needs_the_rule_of_its_new_place(start, stacked):
    text = "".join(f"line {number}\n" for number in range(20))
    rules = "[{name: Drafts, patterns: [draft]}, {name: All, patterns: ['**'], approved_by: [lead]}]"
    team = start(files={"draft": text, ".github/merge_rules.yaml": rules})
    if stacked:
        team.clone.commit("Add to the draft", {"draft": f"{text}more\n"})
        team.clone.release("stack", "submit")
        team.approve(1)
    else:
        team.ready("a", {"draft": f"{text}more\n"})
    team.push("main", {"draft": None, "core.py": text})
    assert "needs an approval from lead" in refusal(team, 1)


def test_a_rule_may_refuse_to_excuse_flakes(ruled):
    flake = failing(test_f="OSError: busy")
    ruled.ci.run(ruled.hosted.branches()["main"]).job("tests", "failure", flake).job("tests", attempt=2)
    ruled.approve(ruled.open("a", {"src/a.py": ""}), by="lead")
    ruled.test(1, tests=flake)
    assert "excuses no flaky failure" in refusal(ruled, 1)


def test_moving_a_file_needs_the_rule_of_where_it_was(ruled):
    ruled.push("main", {"src/a.py": "text\n" * 20})
    ruled.approve(ruled.ready("a", {"src/a.py": None, "docs/a.md": "text\n" * 20}), by="writer")
    assert "from Lead" in refusal(ruled, 1)


def test_rules_and_settings_come_from_the_default_branch_as_it_is_now(team):
    lax = {rules.FILE: "- {name: Mine, patterns: ['**']}", "rlrelease.toml": "[merge]\napprovals = 0\n"}
    team.push("release/0.6", lax, start="main")
    team.ready("a", base="release/0.6")
    team.runner.commit("Whatever is checked out", {**lax, "rlrelease.toml": "not even TOML"})
    team.push("main", {rules.FILE: RULES})
    assert "no merge rule that covers" in refusal(team, 1)


def test_broken_rules_merge_nothing_until_they_are_mended(team):
    team.ready("a")
    team.push("main", {rules.FILE: "- name: No patterns"})
    command = team.say(1, "@rlbot merge", code=2)
    assert ("not a list of merge rules" in command.reply, team.files()) == (True, [])
    team.push("main", {rules.FILE: None})
    team.tick()
    assert team.files() == ["a"]


def test_an_approval_outlives_a_rebase_and_nothing_else(team):
    team.ready("a"), team.ready("b")
    team.push("main", {"c": "c\n"})
    team.push("a", {"a": "a\n"}, "Reworded too", start="main")
    team.push("b", {"b": "b\n", "extra": "more\n"}, start="main")
    team.test(1), team.test(2)
    assert "changed since reviewer approved" in refusal(team, 2)
    team.say(1, "@rlbot merge")
    assert team.files() == ["a", "c"]


def test_settings_open_commands_to_the_author_only(start):
    team = start("[bot]\nauthor-commands = ['merge', 'label', 'rebase']\nreserved-labels = ['ciflow/*']\n")
    team.hosted.records["permissions"]["author"] = "read"
    labels.create(team.hosted, "bug", "ciflow/gpu", "backport 0.6", "no issue")
    team.ready("a")
    team.say(1, "@rlbot merge", by="stranger", code=1)
    for words in (
        "merge -i",
        "merge -f 'I say so'",
        "merge -r",
        "rebase",
        "label ciflow/gpu",
        "label 'backport 0.6'",
        "rerun",
    ):
        assert team.say(1, f"@rlbot {words}", by="author", code=1).reactions == ["-1"]
    team.say(1, "@rlbot label bug", by="author")
    team.say(1, "@rlbot merge", by="author")
    assert (team.files(), team.hosted.pulls[1].labels) == (["a"], ["bug"])


@pytest.mark.parametrize("text", ["", "name: x", "- {name: x}", "- {name: x, patterns: a}", "- [", "- *a", "\0"])
def test_a_file_that_holds_no_rules_is_an_error(text):
    with pytest.raises(ReleaseError, match=r"merge_rules\.yaml"):
        rules.parse(text.encode())


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("docs/**", "docs/a/b.md", "docs2/a"),
        ("docs", "docs/a.md", "src/docs"),
        ("*.md", "a.md", "docs/a.md"),
        ("**/*.md", "a.md", "a.mdx"),
        ("a[1].py", "a[1].py", "a1.py"),
    ],
)
def test_patterns(pattern, inside, outside):
    assert (globs.selects([pattern], inside), globs.selects([pattern], outside)) == (True, False)
