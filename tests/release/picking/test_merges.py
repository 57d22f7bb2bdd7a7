"""Projects that land pull requests as merge commits, or merge their release branches back."""

import math
from types import SimpleNamespace

import pytest

from .stories import BRANCH, edit, on, pick, statuses

PULL = "Merge pull request #7 from bo/topic\n\nfix: mend both"


def merge(repo, message):
    """Merge two commits by Bo, and return them."""
    repo.git("switch", "-qc", "topic")
    parts = [repo.commit(f"Part {n}", {"c.txt": f"{n}\n"}, "--author=Bo <bo@example.invalid>") for n in (1, 2)]
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "-m", message, "topic")
    return parts


def candidates(repo, branch=BRANCH):
    return repo.release("candidates", "--onto", branch, "--json").json


def notes(repo, version):
    return [(entry["summary"], entry["authors"]) for entry in repo.release("notes", version, "--json").json["entries"]]


def test_a_merge_is_shown_by_its_title_and_credited_to_its_writer(repo):
    merge(repo, PULL)
    assert "fix: mend both (#7)" in repo.release("candidates", "--onto", BRANCH).out
    assert "fix: mend both (#7)" in repo.release("pick", "7", "--onto", BRANCH).out
    assert notes(repo, "0.6.1") == [("mend both", ["Bo"])]


def test_a_merge_is_present_once_each_of_its_commits_is(repo):
    first, second = merge(repo, PULL)
    pick(repo, first)
    assert statuses(pick(repo, "7", "--dry-run", code=1)) == ["conflict"]
    pick(repo, second)
    assert statuses(pick(repo, "7")) == ["present"]
    repo.git("tag", "v0.6.1", BRANCH)
    assert notes(repo, "0.7.0") == []


def test_the_search_for_a_plan_runs_out_of_time_inside_a_merge(repo, monkeypatch):
    repo.git("switch", "-qc", "topic")
    edit(repo, "Needed", 10, "one")
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "-m", PULL, "topic")
    pick(repo, edit(repo, "Elsewhere", 30, "other"))
    source = edit(repo, "Fix it", 10, "two")
    assert len(pick(repo, source, code=1)["picks"][0]["needs"]) == 1

    monkeypatch.setattr("tools.release.history.equivalence.time", SimpleNamespace(monotonic=lambda: math.inf))
    assert pick(repo, source, code=1)["picks"][0]["needs"] is None
    assert statuses(pick(repo, source, "--with-deps")) == ["picked", "picked"]


@pytest.mark.parametrize("taken_back", [0, 1])
def test_a_merge_is_not_present_if_the_copy_of_one_of_its_commits_was_reverted(repo, taken_back):
    repo.git("switch", "-qc", "topic")
    parts = [repo.commit(f"Add {name}", {name: name}) for name in ("c.txt", "d.txt")]
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "-m", PULL, "topic")
    pick(repo, *parts)
    with on(repo, BRANCH):
        copies = repo.git("rev-list", "--reverse", "v0.6.0..").split()
        repo.git("revert", "--no-edit", copies[taken_back])
    assert statuses(pick(repo, "7")) == ["picked"]
    assert repo.git("diff", "main", BRANCH) == ""


@pytest.mark.parametrize("message", [PULL, "Merge branch 'topic'"])
def test_reverting_a_merge_reverts_its_commits(repo, message):
    parts = merge(repo, message)
    repo.git("revert", "--no-edit", "--mainline=1", "HEAD")
    assert statuses(pick(repo, *parts, code=1)) == ["reverted", "reverted"]
    assert notes(repo, "0.7.0") == []
    pick(repo, *parts, "--allow-reverted")
    assert [revert["source"] for revert in candidates(repo)["missing_reverts"]] == [repo.sha("main")]


def test_picks_stay_known_after_their_branch_is_merged_back(repo):
    repo.commit("feat: new", {"new.txt": "new"})
    fix = edit(repo, "fix: shipped", 1, "mended")
    pick(repo, fix)
    repo.git("tag", "v0.6.1", BRANCH)
    repo.git("merge", "-q", "--no-edit", BRANCH)
    with on(repo, BRANCH):
        edit(repo, "Adapt it", 1, "adapted")
    assert statuses(pick(repo, fix)) == ["present"]
    assert notes(repo, "0.7.0") == [("new", ["Maintainer"])]
