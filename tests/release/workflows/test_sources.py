"""Which branch a release comes from."""

import pytest

from tests.support.repos import Repository

from .habits import files_of, fix, merge_keeping_version, release, settle, switch, until_bump, with_series_branch

EVERYTHING = 'from-trunk = ["alpha", "beta", "rc", "minor", "patch"]\n'


@pytest.mark.parametrize(
    ("template", "branch"),
    [("{series}.x", "1.0.x"), ("maintenance/{major}.{minor}.x", "maintenance/1.0.x"), ("stable", "stable")],
)
def test_every_command_agrees_on_a_series_branch(repo, template, branch):
    settle(with_series_branch(repo, branch), f'branch = "{template}"')

    assert repo.release("cut", "1.0.1", "--json").json["branch"] == branch
    assert f"Did you mean {branch}?" in repo.release("candidates", "--onto", "1.0.1", code=2).err
    assert [entry["pr"] for entry in repo.release("notes", "1.0.1", "--json").json["entries"]] == [2]
    assert until_bump(repo, "1.0.1")["branch"] == branch
    assert repo.subjects(f"v1.0.0..{branch}") == ["Fix the bug (#2)", "[Versioning] v1.0.1"]


def test_candidates_and_their_release_share_the_branch_that_the_first_one_cuts(repo):
    settle(with_series_branch(repo), 'branch = "{series}.x"')
    repo.release("ship", "1.1.0rc1")
    fix(repo, "later")

    for version in ("1.1.0rc2", "1.1.0"):
        assert repo.release("ship", version, "--json").json["branch"] == "1.1.x"
    assert "feature.txt" in files_of(repo, "v1.1.0")
    assert "later.txt" not in files_of(repo, "v1.1.0")


def test_the_trunk_releases_until_the_series_has_a_branch(repo):
    settle(with_series_branch(repo), 'branch = "{series}.x"\nfrom-trunk = ["beta", "rc", "minor"]')

    assert repo.release("ship", "1.1.0b1", "--json").json["branch"] == "main"
    assert repo.sha("v1.1.0b1^{commit}") == repo.sha("main")
    repo.release("cut", "1.1.0rc1")
    assert until_bump(repo, "1.1.0rc1")["branch"] == "1.1.x"


def test_a_patch_comes_from_the_trunk_unless_fixes_are_picked_or_a_later_series_is_out(repo):
    release(repo, "1.0.0")
    fix(repo, "a", "Fix a (#4)")
    settle(repo, EVERYTHING)

    def branch(*flags):
        return repo.release("ship", "1.0.1", "--dry-run", "--json", *flags).json["branch"]

    assert (branch(), branch("--pick", "4")) == ("main", "release/1.0.1")
    release(repo, "1.1.0")
    assert branch() == "release/1.0.1"


def test_stable_moves_on_to_each_new_series(repo):
    settle(with_series_branch(repo, "stable"), 'branch = "stable"\nfrom-trunk = ["minor"]')
    merge_keeping_version(repo, "stable")
    assert repo.release("ship", "1.1.0", "--json").json["branch"] == "main"
    fix(repo, "b", "Fix b (#5)")

    repo.release("ship", "1.1.1", "--pick", "5")

    assert repo.subjects("v1.1.0..stable") == ["Fix b (#5)", "[Versioning] v1.1.1"]
    assert "stable has gone on to v1.1.0" in repo.release("ship", "1.0.1", code=2).err


def test_a_branch_that_missed_a_release_of_its_series_would_take_it_back(repo):
    settle(with_series_branch(repo), 'branch = "{series}.x"')
    switch(repo, "urgent", "v1.0.0")
    fix(repo, "security")
    release(repo, "1.0.1")

    assert "1.0.x lacks 1 change (Fix security) of v1.0.1" in repo.release("ship", "1.0.2", code=1).err


def test_stable_does_not_open_a_series_with_the_code_of_the_one_before(repo):
    settle(with_series_branch(repo, "stable"), 'branch = "stable"')

    assert "stable has none of main's work since v1.0.0" in repo.release("ship", "1.1.0", code=1).err
    assert repo.git("tag") == "v1.0.0"


def test_the_trunk_does_not_take_back_a_hotfix_unless_it_is_named(repo):
    settle(with_series_branch(repo, "urgent"), EVERYTHING)
    switch(repo, "urgent")
    release(repo, "1.0.1")
    switch(repo, "main")

    assert "main lacks 1 change" in repo.release("ship", "1.0.2", code=1).err
    assert "warning: main lacks 1 change" in repo.release("ship", "1.0.2", "--onto", "main", "--dry-run").err


def test_a_patch_from_a_trunk_that_has_gone_on_is_warned_of(repo):
    release(repo, "1.0.0")
    repo.commit("Start 1.1", {"version.txt": "1.1.0.dev0\n"})
    assert "warning: main is at 1.1.0.dev0" in repo.release("ship", "1.0.1", "--onto", "main", "--dry-run").err


@pytest.mark.parametrize(("rides_along", "code"), [({}, 0), ({"a.txt": "fixed\n"}, 1)])
def test_a_version_bump_is_no_work_unless_a_fix_rides_along(repo, rides_along, code):
    release(repo, "1.0.0", files={"a.txt": "bug\n"})
    switch(repo, "1.0.x", "v1.0.0")
    repo.commit("Prepare release 1.0.1", {"version.txt": "1.0.1\n", **rides_along})
    switch(repo, "main")

    assert ("1.0.x holds" in repo.release("ship", "1.0.1", "--dry-run", code=code).err) == bool(code)


def test_the_branch_of_a_released_beta_is_no_obstacle(repo):
    release(repo, "1.0.0")
    switch(repo, "release/1.1.0b1", "main")
    fix(repo, "beta")
    release(repo, "1.1.0b1")
    switch(repo, "main")
    assert until_bump(repo, "1.1.0")["branch"] == "release/1.1.0"


@pytest.mark.parametrize(("text", "is_warned"), [('branch = "{series}.x"\n', True), ("not toml\n", False)])
def test_settings_that_only_the_trunk_has_are_pointed_out(repo, text, is_warned):
    with_series_branch(repo).commit("Settings", {"rlrelease.toml": text})
    switch(repo, "1.0.x")
    assert ("main has settings" in repo.release("ship", "1.0.1", "--onto", "1.0.x", "--dry-run").err) == is_warned


@pytest.mark.parametrize("branch", ["1.0.x", "1.0", "v1.0-fixes", "maintenance/1.0.X", "stable", "rel_1_0", "1.x"])
def test_without_settings_it_refuses_to_leave_a_series_work_out(repo, branch):
    before = with_series_branch(repo, branch).state()

    assert f"{branch} holds 1 change (Fix the bug (#2))" in repo.release("ship", "1.0.1", code=1).err
    assert repo.state() == before
    assert repo.git("show", f"{until_bump(repo, '1.0.1', '--onto', branch)['commit']}:a.txt") == "fixed"


def test_work_that_was_merged_forward_is_still_left_out_of_a_patch(repo):
    merge_keeping_version(with_series_branch(repo, "stable"), "stable")
    assert "stable holds" in repo.release("ship", "1.0.1", code=1).err


def test_a_branch_that_was_never_fetched_is_seen(repo, tmp_path):
    clone = with_series_branch(repo).clone(tmp_path / "clone", "--single-branch")

    assert "1.0.x holds" in clone.release("ship", "1.0.1", code=1).err
    assert clone.git("show", f"{until_bump(clone, '1.0.1', '--onto', '1.0.x')['commit']}:a.txt") == "fixed"


@pytest.mark.parametrize("branch", ["fix-1.0-crash", "fix-1.0", "1.1.x", "release/1.0.2", "bot/x-1.0.1", "topic"])
def test_other_branches_are_no_obstacle(repo, branch):
    assert until_bump(with_series_branch(repo, branch), "1.0.1")["branch"] == "release/1.0.1"


def test_a_pointer_that_follows_the_trunk_is_no_obstacle(repo):
    with_series_branch(repo, "topic").git("branch", "stable", "main")
    assert until_bump(repo, "1.0.1")["branch"] == "release/1.0.1"


def test_picking_the_work_or_naming_the_branch_settles_it(repo):
    with_series_branch(repo)

    assert "warning: 1.0.x holds" in repo.release("ship", "1.0.1", "--onto=release/1.0.1", "--until=cut").err
    assert "holds" not in repo.release("ship", "1.0.1", "--pick", repo.sha("1.0.x")).err


def test_until_stops_after_its_step_and_asks_no_index(demo, origin, monkeypatch):
    monkeypatch.setenv("TWINE_REPOSITORY_URL", "http://127.0.0.1:1/")

    done = demo.release("ship", "0.6.1", "--until", "bump", "--json")

    assert "warning" not in done.err
    assert (done.json["shipped"], done.json["commit"]) == (False, demo.sha("release/0.6.1"))
    assert (demo.git("tag"), origin.git("branch", "--list", "release/*")) == ("v0.6.0", "")


@pytest.mark.slow
def test_until_push_leaves_the_upload_to_ci(demo, origin, index):
    asked = demo.release("ship", "0.6.1", "--until", "push", code=2).err
    assert asked.endswith("Pass --yes to push release/0.6.1 and v0.6.1 to origin.\n")

    demo.release("ship", "0.6.1", "--until", "push", "--yes")
    assert (origin.git("tag", "--points-at", "release/0.6.1"), list(index.glob("demo*"))) == ("v0.6.1", [])


def test_the_trunk_is_pushed_with_its_tag_and_takes_in_what_has_landed(plain, origin, tmp_path):
    colleague = origin.clone(tmp_path / "colleague")
    fix(colleague, "late")
    colleague.git("push", "-q")

    plain.release("ship", "0.7.0", "--onto", "main", "--yes")

    assert origin.sha("main") == origin.sha("v0.7.0^{commit}") == plain.sha("HEAD")
    assert (plain.path / "late.txt").exists()


def test_a_clone_with_only_the_release_branch_can_ship(repo, tmp_path):
    bare = Repository(with_series_branch(repo).clone(tmp_path / "origin.git", "--bare").path)
    clone = bare.clone(tmp_path / "clone", "--single-branch", "--branch=1.0.x")
    clone.git("update-ref", "-d", "refs/remotes/origin/HEAD")

    clone.release("ship", "1.0.1", "--onto", "1.0.x", "--yes")
    assert bare.git("show", "v1.0.1:a.txt") == "fixed"


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (["--onto", "1.0.y"], "", "There is no branch 1.0.y"),
        (["--onto", "a b"], "", "cannot name a branch"),
        (["--onto", "main", "--onto", "1.0.x"], "", "--onto takes one value"),
        (["--until", "lunch"], "", "lunch"),
        (["--also", "2.0"], "", "--also 2.0"),
        ([], 'branch = "{serie}.x"', "{serie}"),
        ([], 'branch = "{date}"', "cannot use {date}"),
        ([], 'branch = "{core.series}"', "the group core"),
        ([], 'branch = "a {series}"', "cannot name a branch"),
        ([], 'branch = "{series}.x"\nbranch-prefix = "r/"', "Keep one"),
        ([], 'branch = "HEAD"', "cannot name"),
        ([], 'branch = "v{version}"', "cannot name"),
        ([], 'from-trunk = ["major"]', "from-trunk"),
        ([], 'tag = "latest"', "for every release"),
        ([], 'tag = "v{series}"', "would not stand for 1.0.1"),
        ([], 'tag = "v{version"', "unmatched brace"),
        ([], 'commit-message = " "', "is empty"),
        ([], 'tag-message = "{version.__class__}"', "unknown placeholder"),
    ],
)
def test_what_makes_no_sense_is_named_and_changes_nothing(repo, arguments, settings, message):
    settle(with_series_branch(repo), settings)
    before = repo.state()

    assert message in repo.release("ship", "1.0.1", *arguments, code=2).err
    assert repo.state() == before


@pytest.mark.parametrize("command", [["candidates"], ["ship", "1.0.1"]])
def test_a_second_onto_is_not_dropped_in_silence(repo, command):
    with_series_branch(repo).git("branch", "other", "v1.0.0")
    assert "1.0.x and other" in repo.release(*command, "--onto", "1.0.x", "--onto", "other", code=2).err
