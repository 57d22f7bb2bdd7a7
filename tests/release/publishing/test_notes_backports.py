"""Notes for projects that backport, merge forward and commit their releases."""

import pytest

from tools.release.git.objects import Commit
from tools.release.history.housekeeping import is_housekeeping

from .test_notes import land, revert, summaries

BOT = "patchback[bot]"


@pytest.fixture
def repo(repo):
    repo.commit("Start", {"version.txt": "0.6.0", "pyproject.toml": '[project]\nname = "acme"\n'})
    repo.git("tag", "v0.6.0")
    return repo


def entries(repo, version):
    found = repo.release("notes", version, "--json").json["entries"]
    return [(entry["summary"], entry["pr"], entry["authors"]) for entry in found]


def start_patch(repo):
    repo.git("switch", "-qc", "release/0.6.1", "v0.6.0")


def merge(repo, message, *commits):
    repo.git("switch", "-qc", "topic")
    shas = [land(repo, commit, "Bo") for commit in commits]
    repo.git("switch", "-q", "-")
    repo.git("merge", "-q", "--no-ff", "-m", message, "topic")
    repo.git("branch", "-qD", "topic")
    return shas


@pytest.mark.parametrize(
    "message",
    [
        "[PR #12/{sha:.8} backport][0.6] fix: leak (#40)",
        "[Backport 0.6.x] fix: leak (#40)\n\nfix: leak (#12)",
        "Backport #12 (#40)",
        "fix: leak (#12) (#40)\n\n(cherry picked from commit {sha})",
    ],
)
def test_a_backport_is_credited_and_linked_to_its_original(repo, message):
    repo.git("remote", "add", "origin", "git@github.com:acme/rl.git")
    sha = land(repo, "fix: leak (#12)")
    start_patch(repo)
    land(repo, message.format(sha=sha), BOT)
    notes = repo.release("notes", "0.6.1").out
    assert notes.endswith("## Bug fixes\n\n- leak ([#12](https://github.com/acme/rl/pull/12)) by Ann\n")


def test_a_backport_whose_original_is_missing_still_gives_its_number(repo):
    start_patch(repo)
    land(repo, "Backport PR #12 on branch 0.6.x (Leak) (#40)\n\nCo-authored-by: Cy <cy@example.invalid>", BOT)
    assert entries(repo, "0.6.1") == [("Leak", 12, ["Cy"])]


def test_fixes_that_were_backported_together_are_listed_apart_and_only_once(repo):
    land(repo, "Leak (#10)")
    land(repo, "Hang (#11)", "Bo")
    land(repo, "New (#12)")
    start_patch(repo)
    land(repo, "Backport two fixes (#10) (#11) (#40)", BOT)
    assert entries(repo, "0.6.1") == [("Leak", 10, ["Ann"]), ("Hang", 11, ["Bo"])]
    repo.git("tag", "v0.6.1")
    assert summaries(repo, "0.7.0") == ["New"]


def test_a_revert_of_one_fix_leaves_the_rest_of_its_backport(repo):
    leak, hang = land(repo, "Leak (#10)"), land(repo, "Hang (#11)")
    start_patch(repo)
    repo.git("cherry-pick", "--no-commit", leak, hang)
    repo.commit("Backport #10 and #11 (#40)")
    revert(repo, leak, "Revert #10")
    assert summaries(repo, "0.6.1") == ["Hang"]


def test_a_merge_of_picks_is_those_picks(repo):
    leak, hang = land(repo, "Leak (#10)"), land(repo, "Hang (#11)")
    start_patch(repo)
    picks = [f"Picked\n\n(cherry picked from commit {sha})" for sha in (leak, hang)]
    merge(repo, "Merge pull request #40 from bo/fixes\n\nFixes", *picks)
    assert [entry[1:] for entry in entries(repo, "0.6.1")] == [(10, ["Ann"]), (11, ["Ann"])]


def test_two_series_with_their_own_backports_announce_a_fix_once(repo):
    land(repo, "Leak (#10)")
    land(repo, "Hang (#11)")
    start_patch(repo)
    land(repo, "[PR #10 backport][0.6] Leak (#40)", BOT)
    repo.git("tag", "v0.6.1")
    repo.git("switch", "-qc", "release/0.7.0", "v0.6.0")
    land(repo, "Backport #10 and #11 (#41)", BOT)
    assert summaries(repo, "0.7.0") == ["Hang"]


@pytest.mark.parametrize("strategy", ["ours", "ort"])
def test_an_old_series_that_is_merged_late_brings_no_news(repo, strategy):
    start_patch(repo)
    land(repo, "Ancient (#2)")
    repo.git("tag", "v0.6.1")
    repo.git("switch", "-q", "main")
    land(repo, "Shipped (#3)")
    repo.git("tag", "v1.4.0")
    repo.git("merge", "-q", "-s", strategy, "-m", "Merge pull request #89 from acme/old\n\nMerge 0.6", "v0.6.1")
    land(repo, "New (#90)")
    assert summaries(repo, "1.4.1") == ["New"]


def test_a_merged_revert_and_its_change_are_left_out(repo):
    (change,) = merge(repo, "Merge pull request #1 from bo/one\n\nGone", "Work")
    repo.git("switch", "-qc", "undo")
    repo.git("revert", "--no-edit", change)
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "-m", "Merge pull request #2 from bo/undo\n\nThink again", "undo")
    assert summaries(repo, "0.7.0") == []


def test_a_release_commit_may_name_the_project_but_not_a_dependency(repo):
    land(repo, "Bump numpy to 0.7.0")
    land(repo, "Bump acme to 0.7.0, update changelog (#9)")
    assert summaries(repo, "0.7.0") == ["Bump numpy to 0.7.0"]


def titled(title):
    return Commit(title, "", (), b"", b"", None, title.encode())


@pytest.mark.parametrize(
    "title",
    [
        "start version 3.2.0",
        "Designate 3.6 release",
        "Bump release version",
        "Increment version to 3.12.15.dev0",
        "[release/v1.4.x-0.6bx] Prepare release 1.4.0/0.6b0 (#9)",
        "Move back to a dev version following 2.1.0 release",
        "Prepare for next development iteration",
        "Post-release version bump",
        "REL: Prepare for the Acme 2.1.0 release",
        "Cherry pick 9.1.1 release notes",
        "acme 1.2.0",
    ],
)
def test_release_commits_are_known_by_their_words(title):
    assert is_housekeeping(titled(title), ["acme"])


@pytest.mark.parametrize(
    "title",
    [
        "Release the lock",
        "Update release process",
        "Add version 3.13",
        "Update to 3.13",
        "fix: bump version number",
        "Prepare for Python 3.14",
        "Bump the minimum version to 3.10",
        "Add a release date",
    ],
)
def test_other_work_on_versions_is_news(title):
    assert not is_housekeeping(titled(title), ["acme"])
