"""Several --onto at once."""

import pytest

from tests.support.repos import Repository

from .stories import BRANCH as OLD
from .stories import edit, on

NEW = "release/0.10"


@pytest.fixture
def repo(repo):
    edit(repo, "A feature of 0.10", 30, "feature")
    repo.git("tag", "v0.10.0")
    repo.git("branch", NEW)
    return repo


@pytest.fixture
def origin(repo, tmp_path):
    bare = Repository.create(tmp_path / "origin.git", "--bare")
    repo.git("remote", "add", "origin", bare.path)
    repo.git("push", "-q", "origin", "main", OLD, NEW)
    return bare


def pick(repo, *args, code=0):
    return repo.release("pick", *args, "--onto", OLD, "--onto", NEW, "--json", code=code).json


def standing(answer):
    return [(plan["branch"], *(pick["status"] for pick in plan["picks"])) for plan in answer["branches"]]


def line(repo, branch, number):
    return repo.git("show", f"{branch}:a.txt").split("\n")[number - 1]


def test_every_branch_moves_newest_first_and_one_undo_takes_all_back(repo):
    source = edit(repo, "Fix it", 10, "fixed")
    before = repo.git("for-each-ref")

    assert standing(pick(repo, source)) == [(NEW, "picked"), (OLD, "picked")]
    assert (line(repo, OLD, 10), line(repo, NEW, 10)) == ("fixed", "fixed")
    assert standing(pick(repo, source)) == [(NEW, "present"), (OLD, "present")]

    repo.release("undo")
    assert repo.git("for-each-ref") == before


def test_a_branch_without_a_number_goes_by_its_last_release(repo):
    repo.git("branch", "stable", NEW)
    answer = repo.release("pick", edit(repo, "Fix it", 10, "fixed"), "--onto", OLD, "--onto", "stable", "--json").json
    assert standing(answer) == [("stable", "picked"), (OLD, "picked")]


def test_a_conflict_on_one_branch_moves_none(repo):
    source = edit(repo, "Fix the feature", 30, "fixed")
    before = repo.state()

    answer = pick(repo, source, code=1)

    assert standing(answer) == [(NEW, "picked"), (OLD, "conflict")]
    assert [(plan["blocked"], plan["tip"]) for plan in answer["branches"]] == [(True, repo.sha(b)) for b in (NEW, OLD)]
    assert repo.state() == before


@pytest.mark.parametrize("edited", [OLD, NEW])
def test_a_checkout_that_cannot_follow_moves_none(repo, tmp_path, edited):
    source = edit(repo, "Fix it", 10, "fixed")
    folders = {branch: tmp_path / branch.replace("/", "-") for branch in (OLD, NEW)}
    for branch, folder in folders.items():
        repo.git("worktree", "add", "-q", folder, branch)
    (folders[edited] / "a.txt").write_text("mine\n")
    before = repo.git("for-each-ref")

    pick(repo, source, code=2)
    assert (repo.git("for-each-ref"), (folders[edited] / "a.txt").read_text()) == (before, "mine\n")

    Repository(folders[edited]).git("restore", "a.txt")
    pick(repo, source)
    assert all("fixed\n" in (folder / "a.txt").read_text() for folder in folders.values())


def test_the_older_branch_starts_from_the_newer_ones_backport(repo):
    edit(repo, "Rewrite", 10, "completely different")
    source = edit(repo, "Fix it (#7)", 10, "completely repaired")
    with on(repo, NEW):
        edit(repo, f"Fix it (#7)\n\n(cherry picked from commit {source})", 10, "mended by hand")
    assert standing(pick(repo, source, code=1)) == [(NEW, "present"), (OLD, "conflict")]

    answer = pick(repo, source, "--adapt")

    assert standing(answer) == [(NEW, "present"), (OLD, "adapted")]
    assert [each["rule"] for each in answer["branches"][1]["picks"][0]["adaptations"]] == ["newer-series"]
    assert (line(repo, OLD, 10), line(repo, OLD, 30)) == ("mended by hand", "line 30")
    assert f"cherry picked from commit {source}" in repo.git("log", "-1", "--format=%b", OLD)


def test_a_backport_of_several_fixes_is_no_starting_point(repo):
    edit(repo, "Rewrite", 10, "completely different")
    source = edit(repo, "Fix it (#7)", 10, "completely repaired")
    other = repo.commit("Add more (#8)", {"more.txt": "more\n"})
    with on(repo, NEW):
        repo.write({"more.txt": "more\n"})
        links = "".join(f"\n(cherry picked from commit {sha})" for sha in (source, other))
        edit(repo, f"Backport #7 and #8\n{links}", 10, "mended by hand")

    assert standing(pick(repo, source, "--adapt", code=1)) == [(NEW, "present"), (OLD, "conflict")]


def test_a_push_is_all_or_none(repo, origin, tmp_path):
    source = edit(repo, "Fix it", 10, "fixed")
    colleague = origin.clone(tmp_path / "colleague", "--branch", OLD)
    colleague.commit("Theirs", {"theirs.txt": "theirs\n"})
    colleague.git("push", "-q")
    before = origin.git("for-each-ref"), repo.git("branch", "-v")

    pick(repo, source, "--push", code=1)
    assert (origin.git("for-each-ref"), repo.git("branch", "-v")) == before

    repo.git("fetch", "-q")
    pick(repo, source, "--push")
    assert (line(origin, OLD, 10), line(origin, NEW, 10)) == ("fixed", "fixed")


def test_each_branch_gets_one_pull_request(repo, github):
    edit(repo, "Fix it (#70)", 10, "fixed")
    hosted = github.host(repo, by_path=True)

    for _ in range(2):
        answer = pick(repo, "70", "--pr")

    assert sorted(pull.title for pull in hosted.pulls.values()) == [f"[{NEW}] Fix it (#70)", f"[{OLD}] Fix it (#70)"]
    assert [line(hosted.bare, plan["pushed"], 10) for plan in answer["branches"]] == ["fixed", "fixed"]


def test_resolving_takes_one_branch(repo):
    assert "takes one --onto" in pick(repo, "HEAD", "--resolve", code=2)["error"]
