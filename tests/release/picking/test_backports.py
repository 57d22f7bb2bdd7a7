"""Backports as bots and people word them, and messages that only sound like one."""

import pytest

from .stories import BRANCH, edit, on, pick, revert, statuses

BACKPORTS = [
    "[PR #12/{sha:.8} backport][0.6] Other words (#40)",
    "[PR #12 backport][0.6] Other words (#40)",
    "Other words (#40)\n\n**This is a backport of PR #12 as merged into main\n({sha}).**",
    "[Backport release/0.6.x] Other words (#40)\n\nFix it (#12)",
    "[0.6] Fix it (gh-12) (#40)",
    "Backport PR #12 on branch 0.6.x (Other words) (#40)",
    "Other words (BACKPORT #12 to release/0.6) (#40)",
    "[0.6.x] Other words\n\nBackport of {sha} from main.",
    "Other words\n\nBackport of: #12",
    "Other words\n\nBackport-of: https://github.com/acme/rl/pull/12",
    "Other words\n\nManual backport of #12 to `0.6`.",
    "Other words\n\n(cherry-picked from {sha:.10})",
    "Other words\n\nBackports the following commits to 0.6:\n - Fix it (#12)",
    "cherry-pick #12",
    "Automated cherry pick of #12: Other words",
    "Other words (PR #12)",
    "Other words (!12)",
]
MENTIONS = [
    "Follow-up to #12 (#40)",
    "Follow-up to the fix (#12)",
    "Mend a crash caused by (PR #12)",
    "Add a helper (#40)\n\nNeeded to backport #12.",
    "Add a helper (#40)\n\nThis is needed for the\nbackport of #12.",
    "Mend the build (#40)\n\nBackport of #12 to 0.6 broke the build.",
    "Fix the backport of #12 (#40)",
    "Backport the tests from #12 (#40)",
    "Backport #12 (tests only)",
    "Other words\n\nPartial backport of #12.",
    "Other words\n\n(partially cherry picked from commit {sha})",
    "Other words\n\nIts message said:\n\n    (cherry picked from commit {sha})",
    "Other words\n\nBackport of other/project#12.",
    "Backport #120 (#40)\n\nFixes #12.",
    "Backport some fixes (#40)\n\nNot included:\n- Fix it (#12)",
    'Revert "Other words (backport #12) (#30)"',
    "[0.6.x] Fix it (#40)",
    "[0.6] gh-12: Other words (#40)",
    'Fixes (#40)\n\n* Fix it (#12)\n\n(cherry picked from commit {sha})\n\n* Revert "Fix it (#12)"\n\n* Tidy',
]


def merge(repo, branch, message):
    """Merge an adapted fix into the release branch, and return the fix."""
    repo.git("switch", "-qc", "topic", BRANCH)
    inner = edit(repo, "Other words", 1, "adapted")
    repo.git("switch", "-q", BRANCH)
    repo.git("merge", "-q", "--no-ff", "-m", f"Merge pull request #40 from acme/{branch}\n\n{message}", "topic")
    repo.git("switch", "-q", "main")
    return inner


def standings(repo):
    return [entry["status"] for entry in repo.release("candidates", "--onto", BRANCH, "--json").json["candidates"]]


@pytest.mark.parametrize("message", BACKPORTS)
def test_an_adapted_backport_is_present(repo, message):
    source = edit(repo, "Fix it (#12)", 1, "fixed")
    with on(repo, BRANCH):
        edit(repo, message.format(sha=source), 1, "adapted")
    assert statuses(pick(repo, "12")) == ["present"]


@pytest.mark.parametrize("message", MENTIONS)
def test_a_mention_is_no_backport(repo, message):
    source = edit(repo, "Fix it (#12)", 1, "fixed")
    with on(repo, BRANCH):
        edit(repo, message.format(sha=source), 20, "something else")
    assert statuses(pick(repo, "12")) == ["picked"]


@pytest.mark.parametrize(
    "subject", ["Fix it (gh-12)", "Fix it (pr 12)", "Fix it [#12]", "Fix it (#12).", "Fix it\n\nPR: #12"]
)
def test_a_number_is_found_however_it_is_spelled(repo, subject):
    source = edit(repo, subject, 1, "fixed")
    assert pick(repo, "12")["picks"][0]["source"] == source


@pytest.mark.parametrize(
    "message",
    [
        "Backport two fixes (#10) (#11) (#40)",
        "Backport #10 and #11 to 0.6 (#40)",
        "Fixes for 0.6.1 (#40)\n\nBackport of #10, #11.",
        "Fixes for 0.6.1 (#40)\n\nBackports:\n- #10\n- #11: the hang",
        "Fixes for 0.6.1 (#40)\n\n* Leak (#10)\n\n(cherry picked from commit {first})\n\n* Hang (#11)",
    ],
)
def test_each_fix_in_one_backport_is_present(repo, message):
    first = edit(repo, "Leak (#10)", 1, "one")
    edit(repo, "Hang (#11)", 10, "two")
    edit(repo, "Crash (#12)", 20, "three")
    with on(repo, BRANCH):
        edit(repo, message.format(first=first), 1, "both, adapted")
    assert standings(repo) == ["present", "present", "clean"]


def test_a_number_that_came_with_the_title_is_not_backported_too(repo):
    edit(repo, "Speed it up (#10)", 1, "one")
    edit(repo, "Mend the speed-up (#10) (#11)", 20, "two")
    with on(repo, BRANCH):
        edit(repo, "[Backport] Mend the speed-up (#10) (#11) (#40)", 20, "adapted")
    assert standings(repo) == ["clean", "present"]


def test_a_squash_is_not_present_for_one_pick_that_it_holds(repo):
    with on(repo, BRANCH):
        fix = edit(repo, "Fix it", 1, "fixed")
    edit(repo, f"Work (#12)\n\n* Fix it\n\n(cherry picked from commit {fix})\n\n* More", 20, "more")
    assert standings(repo) == ["clean"]


def test_a_link_to_another_repository_is_no_backport(repo):
    repo.git("remote", "add", "origin", "git@github.com:acme/rl.git")
    edit(repo, "Fix it (#12)", 1, "fixed")
    with on(repo, BRANCH):
        edit(repo, "Mend our copy\n\nBackport of https://github.com/other/project/pull/12", 20, "other")
    assert standings(repo) == ["clean"]


@pytest.mark.parametrize("message", ["[0.6.x] Fix it (#40)", "Backport what we need from #12 (#40)"])
def test_a_hint_is_enough_where_the_lines_agree(repo, message):
    edit(repo, "Fix it (#12)", 1, "fixed")
    with on(repo, BRANCH):
        repo.write({"changelog.txt": "Fixed it"})
        edit(repo, message, 1, "fixed")
        edit(repo, "Built on it", 1, "moved on")
    assert standings(repo) == ["present"]


@pytest.mark.parametrize(
    ("branch", "status"),
    [
        ("backport-12-to-0.6.x", "present"),
        ("patchback/backports/0.6.x/0123456789abcdef/pr-12", "present"),
        ("mergify/bp/release/0.6/pr-12", "present"),
        ("backport-11-12", "present"),
        ("backport-12-tests", "conflict"),
        ("revert-30-backport-12-to-0.6.x", "conflict"),
    ],
)
def test_a_merged_branch_may_name_the_original(repo, branch, status):
    edit(repo, "Fix it (#12)", 1, "fixed")
    merge(repo, branch, "Other words")
    assert standings(repo) == [status]


@pytest.mark.parametrize("message", ["Revert #12", "Revert the backport of #12", '[0.6] Revert "Fix it (#12)" (#41)'])
def test_a_reverted_backport_is_not_present(repo, message):
    edit(repo, "Fix it (#12)", 1, "fixed")
    with on(repo, BRANCH):
        revert(repo, edit(repo, "Other words (backport #12) (#40)", 1, "adapted"), message)
    assert standings(repo) == ["clean"]


def test_a_merged_backport_goes_with_the_commit_that_it_merged(repo):
    edit(repo, "Fix it (#12)", 1, "fixed")
    inner = merge(repo, "backport-12", "[0.6.x] Fix it")
    with on(repo, BRANCH):
        repo.git("revert", "--no-edit", inner)
    assert standings(repo) == ["clean"]


@pytest.mark.parametrize(("line", "status"), [("pinned", "clean"), ("line 1", "reverted")])
def test_a_revert_inside_a_squash_counts_only_if_the_patch_bears_it_out(repo, line, status):
    source = edit(repo, "Pin it (#10)", 1, "pinned")
    repo.write({"other.txt": "more"})
    edit(repo, f'Other work (#11)\n\n* Revert "Pin it (#10)"\n\nThis reverts commit {source}.\n\n* Work', 1, line)
    assert standings(repo)[0] == status
    assert repo.release("notes", "0.7.0", "--json").json["entries"][-1]["pr"] == 11
