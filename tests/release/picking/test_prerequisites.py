"""What a conflicting pick needs."""

from .stories import BRANCH, edit, numbered, on, pick, picked, revert, statuses


def needs(repo, *refs):
    return [entry["needs"] for entry in pick(repo, *refs, code=1)["picks"]]


def test_a_conflict_names_only_the_commits_it_rests_on(repo):
    first = edit(repo, "[Feature] Rewrite (#1)", 10, "one")
    edit(repo, "Elsewhere in the file (#2)", 30, "far")
    repo.commit("Push every line down (#3)", {"a.txt": "new\n" * 5 + (repo.path / "a.txt").read_text()})
    second = edit(repo, "[Deprecation] Next to it (#4)", 16, "two")
    edit(repo, "Another file (#5)", 10, "other", "b.txt")
    edit(repo, "[BugFix] Fix it (#6)", 17, "three")
    assert needs(repo, "6") == [[first, second]]
    shown = repo.release("pick", "6", "--onto", BRANCH, code=1).out
    assert "conflicts in a.txt" in shown
    assert "[Feature] Rewrite (#1)  <- feature" in shown
    assert "[Deprecation] Next to it (#4)  <- deprecation" in shown
    assert picked(repo) == []

    answer = pick(repo, "6", "--with-deps")
    assert [(entry["pr"], entry["status"]) for entry in answer["picks"]] == [
        (1, "picked"),
        (4, "picked"),
        (6, "picked"),
    ]
    assert answer["picks"][0]["evidence"] == "needed by #6, feature"
    assert len(picked(repo)) == 3


def test_commits_that_cancel_out_are_dropped_together(repo):
    needed = edit(repo, "Needed", 10, "one")
    detour = edit(repo, "Detour", 10, "two")
    revert(repo, detour, "Back again")
    assert needs(repo, edit(repo, "Fix it", 10, "three")) == [[needed]]


def test_what_the_branch_has_is_not_asked_for_again(repo):
    pick(repo, edit(repo, "Picked already", 10, "one"))
    needed = edit(repo, "Needed", 10, "two")
    assert needs(repo, edit(repo, "Fix it", 10, "three")) == [[needed]]


def test_plans_follow_new_renamed_and_binary_files(repo):
    added = repo.commit("Add", {"new.txt": numbered(), "logo.png": b"\0one"})
    assert needs(repo, edit(repo, "Fix the new file", 1, "fixed", "new.txt")) == [[added]]
    assert needs(repo, repo.commit("Redraw", {"logo.png": b"\0two"})) == [[added]]
    before_move = edit(repo, "Edit", 10, "one")
    repo.git("mv", "a.txt", "moved.txt")
    repo.commit("Move")
    assert needs(repo, edit(repo, "Fix the moved file", 10, "two", "moved.txt")) == [[before_move]]


def test_a_deletion_needs_the_edits_before_it(repo):
    edits = [edit(repo, "One", 1, "one"), edit(repo, "Two", 30, "two")]
    assert needs(repo, repo.commit("Delete", {"a.txt": None})) == [edits]


def test_a_new_file_in_a_folder_that_moved_needs_no_plan(repo):
    repo.commit("Folder", {"old/one.txt": "one\n", "old/two.txt": "two\n"})
    repo.git("branch", "-f", BRANCH)
    repo.git("mv", "old", "new")
    repo.commit("Move")
    pick(repo, repo.commit("Add", {"new/three.txt": "three\n"}))
    assert repo.git("show", f"{BRANCH}:old/three.txt") == "three"


def test_there_is_no_plan_when_the_branch_went_its_own_way(repo):
    with on(repo, BRANCH):
        edit(repo, "Own change", 10, "ours")
    edit(repo, "Earlier", 10, "one")
    source = edit(repo, "Fix it", 10, "two")
    assert needs(repo, source, "--with-deps") == [None]
    assert "no plan" in repo.release("pick", source, "--onto", BRANCH, code=1).out
    assert picked(repo) == ["Own change"]


def test_one_run_plans_for_every_conflict_and_applies_them_in_trunk_order(repo):
    first = edit(repo, "Under b (#1)", 10, "one", "b.txt")
    second = edit(repo, "Under a (#2)", 10, "one")
    edit(repo, "Fix a (#3)", 10, "two")
    edit(repo, "Fix b (#4)", 10, "two", "b.txt")
    assert needs(repo, "3", "4") == [[second], [first]]
    assert statuses(pick(repo, "3", "4", "--with-deps")) == ["picked"] * 4
    assert picked(repo) == repo.subjects("v0.6.0..main")


def test_a_reverted_prerequisite_is_not_brought_in_unasked(repo):
    regretted = edit(repo, "Regretted (#1)", 10, "one")
    source = edit(repo, "Fix it (#2)", 11, "two")
    edit(repo, f"Revert it\n\nThis reverts commit {regretted}.", 10, "line 10")
    assert pick(repo, source, "--with-deps", code=1)["picks"][0]["prerequisites"][0]["marks"] == ["reverted"]
    assert statuses(pick(repo, source, "--with-deps", "--allow-reverted")) == ["picked", "picked"]


def test_a_prerequisite_is_marked_for_what_its_files_change(repo):
    repo.commit("Require Python", {"pyproject.toml": '[project]\nrequires-python = ">=3.9"\n'})
    repo.git("branch", "-f", BRANCH)
    repo.write({"pyproject.toml": '[project]\nrequires-python = ">=3.10"\n'})
    edit(repo, "Tidy up", 10, "one")

    shown = repo.release("pick", edit(repo, "Fix it", 10, "two"), "--onto", BRANCH, code=1).out
    assert "Tidy up  <- drops-python" in shown


def test_a_search_that_runs_out_of_time_says_so_and_with_deps_goes_on(repo, monkeypatch):
    monkeypatch.setattr("tools.release.picking.prerequisites.MOST_SECONDS", 0)
    edit(repo, "Needed", 10, "one")
    source = edit(repo, "Fix it", 10, "two")

    (stopped,) = pick(repo, source, code=1)["picks"]
    assert (stopped["needs"], stopped["search_stopped"]) == (None, True)
    assert statuses(pick(repo, source, "--with-deps")) == ["picked", "picked"]


def test_a_slow_search_stops_at_a_sweeping_commit_and_not_at_a_small_one(repo, monkeypatch):
    monkeypatch.setattr("tools.release.picking.prerequisites._USUAL_SECONDS", 0)
    paths = [f"many/{number}.txt" for number in range(12)]
    repo.commit("Add files", dict.fromkeys(paths, "first\n"))
    repo.commit("Sweep", {**dict.fromkeys(paths, "second\n"), "a.txt": numbered().replace("line 10\n", "one\n")})
    large = edit(repo, "Fix after the sweep", 10, "two")
    needed = edit(repo, "Small", 30, "one")
    small = edit(repo, "Fix after that", 30, "two")

    (stopped,) = pick(repo, large, code=1)["picks"]
    assert (stopped["needs"], stopped["search_stopped"]) == (None, True)
    assert needs(repo, small) == [[needed]]


def test_a_conflict_is_told_before_the_search_with_the_adaptation_first(repo):
    edit(repo, "Next to it", 10, "one")
    done = repo.release("pick", edit(repo, "Fix it", 11, "two"), "--onto", BRANCH, code=1)

    assert f"conflicts on {BRANCH}. --adapt can settle that." in done.err
    assert done.out.index("Add --adapt") < done.out.index("Add --with-deps")
