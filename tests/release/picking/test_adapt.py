"""`--adapt` from the command line. The rules themselves are tested in `tests/release/adapting`."""

from pathlib import Path

import pytest

from tests.support.repos import Repository

from .stories import BRANCH, edit, numbered, on, pick, picked, statuses

FIXED = numbered().replace("line 11\n", "fixed\n")


@pytest.fixture
def repo(repo):
    """#2 conflicts only because #1 changed the line above its own."""
    edit(repo, "Feature (#1)", 10, "feature")
    edit(repo, "Fix (#2)", 11, "fixed")
    return repo


def shown(repo, path="a.txt", revision=BRANCH):
    return repo.git("show", f"{revision}:{path}") + "\n"


def clash(repo, number=3, path="a.txt", branches=(BRANCH,)):
    """A pull request that no rule can adapt, since the branch has its own text for line 30."""
    for branch in branches:
        with on(repo, branch):
            edit(repo, "Own", 30, "ours", path)
    return edit(repo, f"Clash (#{number})", 30, "theirs", path)


def resolve(repo, ref, files):
    worktree = Repository(Path(pick(repo, ref, "--resolve", code=1)["worktree"]))
    worktree.write(files)
    worktree.git("add", "-A")
    repo.release("pick", "--continue")


def test_without_the_flag_a_conflict_is_a_conflict(repo):
    assert statuses(pick(repo, "2", code=1)) == ["conflict"]
    assert "--adapt" in repo.release("pick", "2", "--onto", BRANCH, code=1).out


def test_a_fix_that_the_branch_has_among_other_lines_is_empty(repo):
    repo.commit("Note (#3)", {"b.txt": "top\n"})
    with on(repo, BRANCH):
        repo.commit("Own", {"b.txt": "top\nnew\nown\n"})
    repo.commit("Add a line (#4)", {"b.txt": "top\nnew\n"})
    assert statuses(pick(repo, "4", "--adapt")) == ["empty"]


def test_a_changelog_entry_is_not_picked_without_the_code(repo):
    helper = "def write(path):\n    path.write_text('')\n"
    repo.commit("Add a helper (#3)", {"pkg/files.py": helper})
    repo.commit("Fix it (#4)", {"pkg/files.py": helper.replace("'')", "'', 'utf-8')"), "changes/4.md": "Fixed.\n"})
    [entry] = pick(repo, "4", "--adapt", code=1)["picks"]
    assert entry["declined"] == [{"path": "pkg/files.py", "reason": "none of the fix's code would be left"}]


def test_only_the_fix_is_carried(repo):
    [entry] = pick(repo, "2", "--adapt")["picks"]
    patch = ["-line 11", "+fixed"]
    assert entry["status"] == "adapted"
    assert entry["adaptations"] == [{"path": "a.txt", "line": 11, "rule": "nearby", "original": patch, "patch": patch}]
    assert shown(repo) == FIXED
    assert picked(repo) == ["Fix (#2)"]


def test_the_commit_says_so_and_is_then_present(repo):
    pick(repo, "2", "--adapt")
    message = repo.git("log", "-1", "--format=%B", BRANCH)
    assert message == f"Fix (#2)\n\n(cherry picked from commit {repo.sha('main')})\nAdapted: a.txt (nearby)"
    assert statuses(pick(repo, "2")) == statuses(pick(repo, "2", "--adapt")) == ["present"]


def test_a_dry_run_stores_the_tree_and_moves_nothing(repo):
    before = repo.state()
    assert shown(repo, revision=pick(repo, "2", "--adapt", "--dry-run")["tree"]) == FIXED
    assert repo.state() == before


def test_a_later_pick_goes_on_top_of_an_adapted_one(repo):
    edit(repo, "Again (#3)", 11, "fixed again")
    edit(repo, "Clean (#4)", 1, "clean", "b.txt")
    assert statuses(pick(repo, "2", "3", "4", "--adapt")) == ["adapted", "adapted", "picked"]
    assert shown(repo) == FIXED.replace("fixed", "fixed again")


def test_a_file_is_followed_through_a_rename_and_keeps_its_mode(repo):
    with on(repo, BRANCH):
        repo.git("mv", "a.txt", "old name.txt")
        (repo.path / "old name.txt").chmod(0o755)
        repo.commit("Rename")
    pick(repo, "2", "--adapt")
    assert shown(repo, "old name.txt") == FIXED
    assert repo.git("ls-tree", BRANCH, "old name.txt").startswith("100755")


def test_a_declined_pick_blocks_the_rest_and_says_why(repo):
    clash(repo)
    before = repo.state()
    answer = pick(repo, "2", "3", "--adapt", code=1)
    assert statuses(answer) == ["adapted", "conflict"]
    [declined] = answer["picks"][1]["declined"]
    assert declined["path"] == "a.txt"
    assert "line 30" in declined["reason"]
    assert repo.state() == before


def test_the_text_shows_each_place_and_its_rule(repo):
    out = repo.release("pick", "2", "--onto", BRANCH, "--adapt").out
    assert "a.txt:11 [nearby]" in out
    assert "+fixed" in out
    assert "Picked 1 commit" in out


def test_candidates_says_which_can_be_adapted(repo):
    clash(repo)
    listed = repo.release("candidates", "--onto", BRANCH, "--adapt", "--json").json["candidates"]
    assert [entry["status"] for entry in listed] == ["clean", "adapted", "conflict"]
    quiet = repo.release("candidates", "--onto", BRANCH, "--adapt", "-q").out
    assert quiet.split() == [entry["source"] for entry in listed[:2]]


def test_a_clean_pick_is_left_as_it_is(repo):
    edit(repo, "Clean (#3)", 1, "clean", "b.txt")
    assert pick(repo, "3", "--adapt", "--dry-run")["tree"] == pick(repo, "3", "--dry-run")["tree"]
    assert statuses(pick(repo, "3", "--adapt")) == ["picked"]
    assert "Adapted" not in repo.git("log", "-1", "--format=%B", BRANCH)


@pytest.mark.parametrize(
    ("path", "tail", "reason"),
    [("a.bin", "\0", "it is binary"), ("big.txt", "x" * 1_000_000, "it has more than"), ("a.py", "(", "not parse")],
    ids=["binary", "large", "unparsable"],
)
def test_a_file_that_cannot_be_read_is_declined(repo, path, tail, reason):
    with on(repo, BRANCH):
        repo.commit("Own", {path: f"a = 0\nb = 1\n{tail}\n"})
    repo.commit("Add (#3)", {path: f"a = 1\nb = 1\n{tail}\n"})
    repo.commit("Change (#4)", {path: f"a = 1\nb = 2\n{tail}\n"})
    [declined] = pick(repo, "4", "--adapt", code=1)["picks"][0]["declined"]
    assert declined["path"] == path
    assert reason in declined["reason"]


def test_ship_plans_an_adapted_pick(repo):
    report = repo.release("ship", "0.6.1", "--pick", "2", "--adapt", "--dry-run", "--json").json
    assert statuses(report) == ["adapted"]


def test_resolve_leaves_only_what_could_not_be_settled(repo):
    edit(repo, "Feature (#3)", 10, "feature", "b.txt")
    clash(repo, 4)
    repo.git("reset", "-q", "--soft", "HEAD^")
    repo.write({"b.txt": (repo.path / "b.txt").read_text().replace("line 11\n", "fixed\n")})
    edit(repo, "Three places (#4)", 9, "ninth")
    answer = pick(repo, "2", "4", "--adapt", "--resolve", code=1)
    worktree = Repository(Path(answer["worktree"]))
    assert worktree.git("status", "--porcelain").split("\n") == ["UU a.txt", "M  b.txt"]
    waiting = (worktree.path / "a.txt").read_text()
    assert waiting.count("<<<<<<<") == 1
    assert "ninth\nline 10\nfixed\n" in waiting

    settled = FIXED.replace("line 9\n", "ninth\n").replace("line 30\n", "both\n")
    worktree.write({"a.txt": settled})
    worktree.git("add", "a.txt")
    assert statuses(repo.release("pick", "--continue", "--json").json) == ["adapted", "picked"]
    assert (shown(repo), shown(repo, "b.txt")) == (settled, FIXED)


class TestAHandResolution:
    OLDER = "release/0.5.1"
    BOTH = numbered().replace("line 30\n", "both\n")

    @pytest.fixture
    def repo(self, repo):
        repo.git("branch", self.OLDER, "v0.6.0")
        clash(repo, branches=(BRANCH, self.OLDER))
        resolve(repo, "3", {"a.txt": self.BOTH, "b.txt": "needed too\n"})
        return repo

    def older(self, repo, *flags, code=0):
        return repo.release("pick", "3", "--onto", self.OLDER, "--json", *flags, code=code).json["picks"][0]

    def test_is_reused_for_the_next_series(self, repo):
        with on(repo, self.OLDER):
            edit(repo, "Elsewhere", 2, "older")
        assert self.older(repo, code=1)["status"] == "conflict"
        assert {each["rule"] for each in self.older(repo, "--adapt")["adaptations"]} == {"remembered"}
        assert shown(repo, revision=self.OLDER) == self.BOTH.replace("line 2\n", "older\n")
        assert shown(repo, "b.txt", self.OLDER) == "needed too\n"

    def test_is_not_used_for_another_conflict(self, repo):
        with on(repo, self.OLDER):
            edit(repo, "Otherwise", 30, "something else")
        assert self.older(repo, "--adapt", code=1)["status"] == "conflict"

    def test_is_forgotten_once_git_has_dropped_it(self, repo):
        repo.git("branch", "-D", BRANCH)
        repo.git("reflog", "expire", "--expire=now", "--all")
        repo.git("gc", "-q", "--prune=now")
        assert self.older(repo, "--adapt", code=1)["status"] == "conflict"
