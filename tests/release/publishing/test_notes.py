import itertools

import pytest

_names = itertools.count()


@pytest.fixture
def repo(repo):
    repo.commit("Start", {"version.txt": "0.6.0"})
    repo.git("tag", "v0.6.0")
    return repo


def land(repo, message, author="Ann"):
    name = f"file{next(_names)}"
    return repo.commit(message, {name: name}, f"--author={author} <someone@example.invalid>")


def revert(repo, sha, message):
    repo.git("revert", "--no-commit", sha)
    return repo.commit(message)


def summaries(repo, version):
    return [entry["summary"] for entry in repo.release("notes", version, "--json").json["entries"]]


def test_notes_group_changes_and_credit_their_authors(repo):
    repo.git("remote", "add", "origin", "git@github.com:acme/rl.git")
    land(repo, "[BugFix] Fix `step_mdp` keys (#1)")
    land(repo, "[Feature][LLM] Add chat\n\nPull Request resolved: https://github.com/acme/rl/pull/2", "Bo")
    land(repo, "[CI, Bugfix] Mend the wheels (#3)\n\nCo-authored-by: Cy <cy@example.invalid>")
    land(repo, "feat(envs)!: drop gym (#4)")
    plain = land(repo, "Tidy up")
    repo.commit("Nothing at all (#5)")
    repo.commit("[Versioning] v0.7.0", {"version.txt": "0.7.0"})
    assert repo.release("notes", "0.7.0").out.split("\n\n") == [
        "# 0.7.0",
        "Changes since v0.6.0.",
        "## Breaking changes",
        "- envs: drop gym ([#4](https://github.com/acme/rl/pull/4)) by Ann",
        "## Features",
        "- \\[LLM\\] Add chat ([#2](https://github.com/acme/rl/pull/2)) by Bo",
        "## Bug fixes",
        "- Fix `step_mdp` keys ([#1](https://github.com/acme/rl/pull/1)) by Ann\n"
        "- Mend the wheels ([#3](https://github.com/acme/rl/pull/3)) by Ann, Cy",
        "## Other changes",
        f"- Tidy up ({plain[:9]}) by Ann\n",
    ]


def test_titles_stay_text(repo):
    land(repo, "[BugFix] <img src=x> [link](u) @everyone (#1)", "*Ann*")
    assert r"- \<img src=x\> \[link\](u) @&#8203;everyone (#1) by \*Ann\*" in repo.release("notes", "0.7.0").out


def test_a_reverted_change_and_its_revert_are_left_out(repo):
    revert(repo, land(repo, "[Feature] Gone (#1)"), 'Revert "[Feature] Gone" (#2)')
    undo = revert(repo, land(repo, "[Feature] Back (#3)"), 'Revert "[Feature] Back (#3)"')
    revert(repo, undo, f'Reapply "[Feature] Back (#3)"\n\nThis reverts commit {undo}.')
    revert(repo, land(repo, "[Feature] Relanded (#4)"), 'Revert "[Feature] Relanded" (#5)')
    land(repo, "[Feature] Relanded (#6)")
    assert [entry["pr"] for entry in repo.release("notes", "0.7.0", "--json").json["entries"]] == [3, 6]


def test_a_fix_that_shipped_in_a_patch_is_not_announced_again_but_its_revert_is(repo):
    land(repo, "[Feature] New (#1)")
    land(repo, "[BugFix] Shipped (#2)")
    regretted = land(repo, "[BugFix] Regretted (#3)")
    repo.release("cut", "0.6.1")
    repo.release("pick", "2", "3", "--onto", "release/0.6.1")
    assert summaries(repo, "0.6.1") == ["Shipped", "Regretted"]
    repo.git("tag", "v0.6.1", "release/0.6.1")
    revert(repo, regretted, 'Revert "[BugFix] Regretted" (#4)')
    assert summaries(repo, "0.7.0") == ["New", 'Revert "[BugFix] Regretted"']


def test_the_previous_tag_need_not_be_an_ancestor(repo):
    land(repo, "[Feature] New (#1)")
    old, new = land(repo, "[BugFix] Old (#2)"), land(repo, "[BugFix] Fresh (#3)")
    repo.git("switch", "-q", "--detach", "v0.6.0")
    repo.git("cherry-pick", old)
    repo.git("tag", "v0.6.1")
    repo.git("switch", "-qc", "release/0.6.2", "v0.6.0")
    repo.git("cherry-pick", "-x", old, new)
    assert summaries(repo, "0.6.2") == ["Fresh"]


def test_a_final_release_covers_its_candidates(repo):
    land(repo, "[Feature] Early (#1)")
    repo.git("tag", "v0.7.0rc1")
    land(repo, "[BugFix] Late (#2)")
    assert summaries(repo, "0.7.0rc2") == ["Late"]
    assert summaries(repo, "0.7.0") == ["Early", "Late"]


def test_a_merged_pull_request_is_one_entry_by_its_writer(repo):
    for branch, message in [("one", "Merge pull request #1 from bo/one\n\n[Feature] Merged"), ("two", "Merge two")]:
        repo.git("switch", "-qc", branch, "v0.6.0")
        land(repo, f"Work on {branch}", "Bo")
        repo.git("switch", "-q", "main")
        repo.git("merge", "-q", "--no-ff", "-m", message, branch)
    entries = repo.release("notes", "0.7.0", "--json").json["entries"]
    assert [(entry["summary"], entry["authors"]) for entry in entries] == [("Merged", ["Bo"]), ("Work on two", ["Bo"])]


def test_a_first_release_lists_everything_up_to_its_tag(repo):
    land(repo, "After the tag")
    assert summaries(repo, "0.6.0") == ["Start"]


@pytest.mark.parametrize(("tag", "expected"), [("v0.7.0a1", ["Late"]), ("v0.7.0.dev0", ["Early", "Late"])])
def test_a_pre_release_leaves_out_what_a_patch_shipped_meanwhile(repo, tag, expected):
    land(repo, "[Feature] Early (#1)")
    repo.git("tag", tag)
    land(repo, "[BugFix] Shipped (#2)")
    land(repo, "[BugFix] Late (#3)")
    repo.release("cut", "0.6.1")
    repo.release("pick", "2", "--onto", "release/0.6.1")
    repo.git("tag", "v0.6.1", "release/0.6.1")
    assert summaries(repo, "0.7.0rc1") == expected


def test_a_candidate_that_never_became_a_release_shipped_nothing(repo):
    land(repo, "[BugFix] Waiting (#1)")
    repo.git("tag", "v0.6.1rc1")
    assert summaries(repo, "0.7.0rc1") == ["Waiting"]


def test_the_trunk_does_not_stand_in_for_an_old_series(repo):
    land(repo, "[Feature] New (#1)")
    repo.git("tag", "v0.7.0")
    assert "Run `cut 0.6.1` first" in repo.release("notes", "0.6.1", code=2).err


def test_rev_names_another_commit(repo):
    land(repo, "[Feature] Early (#1)")
    early = repo.sha("HEAD")
    land(repo, "[Feature] Late (#2)")
    written = repo.release("notes", "0.7.0", "--rev", early, "--json").json
    assert (written["commit"], [entry["summary"] for entry in written["entries"]]) == (early, ["Early"])


def test_notes_take_in_what_others_have_pushed(repo, tmp_path):
    repo.release("cut", "0.6.1")
    clone = repo.clone(tmp_path / "clone")
    clone.release("cut", "0.6.1")
    repo.release("pick", land(repo, "[BugFix] Theirs (#1)"), "--onto", "release/0.6.1")
    clone.git("fetch", "-q")
    assert summaries(clone, "0.6.1") == ["Theirs"]


def test_version_bumps_are_left_out_as_the_usual_tools_word_them(repo):
    for title in ["Bump version: 0.6.0 → 0.7.0", "chore(main): release 0.7.0 (#9)", "Prepare for release v0.7.0"]:
        land(repo, title)
    land(repo, "Bump numpy from 1.0 to 1.1")
    assert summaries(repo, "0.7.0") == ["Bump numpy from 1.0 to 1.1"]
