"""What a pick makes depends on the commits, and not on what is checked out or on the user's settings."""

from pathlib import Path

import pytest

from tools.release.git import files
from tools.release.git.repo import Repo

BODY = "".join(f"x{number} = {number}\n" for number in range(30))
PICK = ("pick", "2", "--onto", "stable")


@pytest.fixture
def news(repo):
    """Makes a trunk whose fix adds an entry above an unreleased one, which conflicts unless it is merged by union."""

    def make(on_both):
        repo.git("checkout", "-q", "--orphan", "trunk")
        repo.git("rm", "-qrf", "--ignore-unmatch", ".")
        repo.commit("Start", {"docs/NEWS": "- old\n", **on_both})
        repo.git("branch", "-M", "main")
        repo.git("branch", "stable")
        repo.commit("Feature (#1)", {"docs/NEWS": "- feature\n- old\n"})
        repo.commit("Fix (#2)", {"docs/NEWS": "- fix\n- feature\n- old\n"})

    return make


@pytest.mark.parametrize("place", ["trunk", "untracked", "user", "default", "attr.tree"])
def test_a_union_merge_that_the_branch_does_not_ask_for_is_not_made(repo, news, tmp_path, place):
    news({})
    if place in ("trunk", "attr.tree"):
        repo.commit("Union", {".gitattributes": "NEWS merge=union\n"})
    elif place == "untracked":
        repo.write({"docs/.gitattributes": "NEWS merge=union\n"})
    elif place == "user":
        (tmp_path / "attributes").write_text("* merge=union\n")
        repo.git("config", "core.attributesFile", tmp_path / "attributes")
    else:
        repo.git("config", "merge.default", "union")
    if place == "attr.tree":
        repo.git("config", "attr.tree", "main")

    assert repo.release(*PICK, "--json", code=1).json["picks"][0]["conflicts"] == ["docs/NEWS"]


@pytest.mark.parametrize("where", [".gitattributes", "docs/.gitattributes"])
def test_the_branchs_own_attributes_count_even_in_a_bare_clone(repo, news, tmp_path, where):
    news({where: "NEWS merge=union\n"})
    repo.commit("No more union", {where: None})
    bare = repo.clone(tmp_path / "bare.git", "--bare")

    for each in (repo, bare):
        each.release(*PICK)
        assert "- fix" in each.git("show", "stable:docs/NEWS")


def test_a_merge_driver_runs_as_the_branch_has_it(repo, news):
    news({".gitattributes": "NEWS merge=mine\n", "tools/merge.sh": 'echo branch > "$1"\n'})
    repo.commit("Another driver", {"tools/merge.sh": 'echo trunk > "$1"\n'})
    repo.git("config", "merge.mine.driver", "sh ./tools/merge.sh %A")

    repo.release(*PICK)

    assert repo.git("show", "stable:docs/NEWS") == "branch"


def test_a_copy_is_recognised_although_the_checkout_calls_the_file_binary(repo, news):
    news({"a.py": BODY})
    fix = repo.commit("Mend it", {"a.py": BODY + "fixed\n"})
    repo.git("switch", "-q", "stable")
    repo.commit("Something else", {"a.py": "first\n" + BODY})
    repo.commit("The same, by hand", {"a.py": "first\n" + BODY + "fixed\n"})
    repo.write({".gitattributes": "*.py binary\n"})

    assert repo.release("pick", fix, "--onto", "stable", "--json").json["picks"][0]["status"] == "present"


def test_a_new_file_follows_its_folder_whatever_the_settings(repo, news):
    news({"kite/a.py": BODY})
    repo.git("config", "merge.directoryRenames", "false")
    repo.git("config", "diff.renames", "false")
    repo.commit("Move (#3)", {"kite/a.py": None, "src/kite/a.py": BODY})
    repo.commit("Guard (#4)", {"src/kite/a.py": BODY + "guard\n", "src/kite/guard.py": "g = 1\n"})

    repo.release("pick", "4", "--onto", "stable")

    assert repo.git("diff", "--name-only", "stable^", "stable").split() == ["kite/a.py", "kite/guard.py"]


def test_a_conflict_outside_the_sparse_cone_is_resolved_in_a_whole_worktree(repo, news):
    news({"src/a.py": BODY, "tests/test_a.py": "pass\n"})
    repo.git("sparse-checkout", "set", "src")

    worktree = Path(repo.release(*PICK, "--resolve", "--json", code=1).json["worktree"])
    assert (worktree / "tests/test_a.py").exists()
    (worktree / "docs/NEWS").write_text("- fix\n- old\n")
    repo.git("-C", worktree, "add", "docs/NEWS")
    repo.release("pick", "--continue")

    assert repo.git("show", "stable:docs/NEWS") == "- fix\n- old"


def test_moved_code_is_looked_for_in_files_that_the_checkout_calls_binary(repo):
    start = repo.commit("Start", {"src/a.py": "needle\n", "blob": b"needle\0"})
    repo.commit("Hide the diffs", {".gitattributes": "*.py -diff\n"})

    assert files.search(Repo.open(repo.path), start, ["needle"]) == ["src/a.py"]
