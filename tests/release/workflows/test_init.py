"""What `init` learns from a history of releases, apart from version sites and changelogs."""

import pytest

from .habits import fix, learned, merge_keeping_version, release, switch, until_bump

EARLY = ["alpha", "beta", "rc", "minor"]


def series(repo, number, branch, *, merge=True, patches=2, start=False):
    """X.Y.0 from the trunk, and then its patches from a branch."""
    fix(repo, f"feature{number}")
    release(repo, f"{number}.0")
    repo.git("switch", "-qC", branch)
    for patch in range(1, patches + 1):
        if start:
            repo.commit(f"Start version {number}.{patch}", {"version.txt": f"{number}.{patch}.dev\n"})
        fix(repo, f"bug{number}.{patch}")
        release(repo, f"{number}.{patch}")
    switch(repo, "main")
    following = f"1.{int(number[2:]) + 1}.0"
    repo.commit(f"Start version {following}", {"version.txt": f"{following}.dev\n"})
    if merge:
        merge_keeping_version(repo, branch)


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("{}.x", "{series}.x"),
        ("maintenance/{}.X", "maintenance/{series}.X"),
        ("v{}-fixes", "v{series}-fixes"),
        ("demo-{}", "demo-{series}"),
        ("stable", "stable"),
        ("release/stable", "release/stable"),
    ],
)
@pytest.mark.parametrize("merge", [True, False])
@pytest.mark.slow
def test_a_series_branch(repo, name, template, merge):
    for number in ("1.1", "1.2"):
        series(repo, number, name.format(number), merge=merge)

    keys = learned(repo)

    assert (keys["branch"], keys["from-trunk"], keys["commit-message"]) == (template, EARLY, "Release {version}")
    assert keys["ship"].get("forward-merge") == ("push" if merge else None)
    assert until_bump(repo, "1.2.3")["branch"] == name.format("1.2")
    assert until_bump(repo, "1.3.0")["branch"] == "main"


def test_a_deleted_branch_is_known_from_its_merge(repo):
    series(repo, "1.1", "maint/1.1")
    repo.git("branch", "-D", "maint/1.1")
    assert learned(repo)["branch"] == "maint/{series}"


@pytest.mark.parametrize(
    ("versions", "deleted"), [("1.0.0 1.1.0 1.2.0", True), ("1.0.0 1.1.0 1.2.0", False), ("24.0 24.1 24.2", True)]
)
def test_a_pull_request_that_is_named_after_its_release_is_no_series_branch(repo, versions, deleted):
    repo.commit("Start", {"version.txt": "0.1.0\n"})
    *past, upcoming = versions.split()
    for number, version in enumerate(past):
        switch(repo, f"release-{version}", "main")
        release(repo, version)
        repo.commit("Back to development", {"version.txt": f"{version}+dev\n"})
        switch(repo, "main")
        title = f"Merge pull request #{number + 1} from us/release-{version}"
        repo.git("merge", "-q", "--no-ff", "-m", title, f"release-{version}")
        if deleted:
            repo.git("branch", "-D", f"release-{version}")
        fix(repo, version)

    keys = learned(repo)

    assert (keys.get("branch"), keys["from-trunk"]) == (None, [*EARLY, "patch"])
    assert until_bump(repo, upcoming)["branch"] == "main"


@pytest.mark.parametrize(("name", "template"), [("v1.3-branch", "v{series}-branch"), ("rel/1.3.0", "rel/{version}")])
def test_deleted_branches_are_named_like_the_one_that_waits(repo, name, template):
    for number in ("1.1", "1.2"):
        fix(repo, number)
        switch(repo, "gone", "main")
        fix(repo, f"backport{number}")
        release(repo, f"{number}.0")
        switch(repo, "main")
        repo.git("branch", "-D", "gone")
    repo.commit("Go on", {"version.txt": "1.3.0.dev\n"})
    repo.git("branch", name)
    repo.git("branch", "drop-1.3-shims")

    assert learned(repo)["branch"] == template
    assert until_bump(repo, "1.3.0")["branch"] == name


def test_the_newest_series_decides_the_name(repo):
    series(repo, "1.1", "1.1-patches", patches=4)
    series(repo, "1.2", "1.2-fixes", patches=1)
    repo.git("branch", "merge-1.2.1-into-main")
    assert learned(repo)["branch"] == "{series}-fixes"


def test_minor_releases_that_come_from_the_branch_too(repo):
    for number in ("1.1", "1.2"):
        fix(repo, number)
        switch(repo, f"{number}.x", "main")
        release(repo, f"{number}.0")
        switch(repo, "main")
    repo.commit("Go on", {"version.txt": "1.2.0\n"})

    keys = learned(repo)
    assert (keys["branch"], keys.get("from-trunk")) == ("{series}.x", None)


def test_a_branch_for_each_version(repo):
    repo.commit("Start", {"version.txt": "0.1.0\n"})
    for version, start in (("1.0.0", "main"), ("1.0.1", "v1.0.0"), ("1.1.0", "main")):
        switch(repo, f"rel/{version}", start)
        release(repo, version)
    switch(repo, "main")

    keys = learned(repo)
    assert (keys["branch"], keys.get("from-trunk"), keys.get("ship")) == ("rel/{version}", None, None)


@pytest.mark.parametrize("how", ["directly", "merged", "squashed"])
@pytest.mark.parametrize("pointer", ["stable", "1.x", "1.0.x"])
@pytest.mark.slow
def test_the_trunk_with_a_pointer_that_follows_it(repo, how, pointer):
    repo.commit("Start", {"version.txt": "0.1.0\n"})
    for number, version in enumerate(("1.0.0", "1.0.1", "1.0.2")):
        fix(repo, version)
        if how != "directly":
            switch(repo, "prepare", "main")
        release(repo, version)
        switch(repo, "main")
        if how == "merged":
            repo.git("merge", "-q", "--no-ff", "-m", f"Merge pull request #{number + 1} from us/prepare", "prepare")
        if how == "squashed":
            repo.commit(f"Release {version} (#{number + 1})", {"version.txt": f"{version}\n"})
        if how != "directly":
            repo.git("branch", "-D", "prepare")
    repo.git("branch", pointer)
    fix(repo, "new")

    keys = learned(repo)

    assert (keys.get("branch"), keys["from-trunk"]) == (None, [*EARLY, "patch"])
    assert until_bump(repo, "1.0.3")["branch"] == "main"


def test_releases_that_are_merges_into_master_beside_a_trunk_called_develop(repo):
    repo.commit("Start", {"version.txt": "0.1.0\n"})
    repo.git("branch", "-m", "develop")
    repo.git("branch", "master")
    repo.write({".git/info/exclude": "rlrelease.toml\n", "rlrelease.toml": 'trunk = "develop"\n'})
    for version in ("1.0.0", "1.1.0", "1.2.0"):
        repo.commit(f"Release {version}", {"version.txt": f"{version}\n"})
        switch(repo, "master")
        repo.git("merge", "-q", "--no-ff", "-m", "Merge", "develop")
        repo.git("tag", f"v{version}")
        switch(repo, "develop")
        repo.git("merge", "-q", "--no-ff", "-m", f"Merge tag 'v{version}' into develop", "master")

    keys = learned(repo)
    assert (keys["branch"], keys.get("from-trunk")) == ("master", None)


@pytest.mark.parametrize(
    ("tag", "template"), [("demo-1.2.0", "demo-{version}"), ("rel_1_2_0", "rel_{version:_}"), ("1.2.0", "{version}")]
)
def test_tags(repo, tag, template):
    release(repo, "1.1.0", tag="v{}")
    release(repo, "1.2.0", tag=tag)
    repo.git("tag", "plugin-v7.0.0")
    assert learned(repo)["tag"] == template


def test_next_versions_and_their_message(repo):
    for number in ("1.1", "1.2"):
        series(repo, number, f"{number}.x", start=True)

    assert learned(repo)["ship"] == {
        "next-version": "{major}.{minor}.{patch+1}.dev",
        "next-trunk-version": "{major}.{minor+1}.0.dev",
        "next-message": "Start version {major}.{minor}.{patch}",
        "forward-merge": "push",
    }


def test_messages_lose_their_pull_request_and_chance_wordings_are_no_habit(repo):
    for number, (version, note) in enumerate((("1.0", "At last"), ("1.1", "Quick one"), ("1.2", "Big"))):
        repo.commit(f"[1.x] Prepare {{the}} v{version} (#{number + 10})", {"version.txt": f"{version}\n"})
        repo.git("tag", "-m", f"{note} {version}", f"v{version}")

    keys = learned(repo)
    assert (keys["commit-message"], keys.get("tag-message")) == ("Prepare {{the}} v{version}", None)


def test_each_setting_has_its_evidence_and_the_users_own_stand(repo):
    series(repo, "1.1", "1.1.x")
    repo.write({"rlrelease.toml": 'commit-message = "Ours"\ntag-prefix = "v"\n[ship]\n# forward-merge = "push"\n'})

    keys = learned(repo)
    written = (repo.path / "rlrelease.toml").read_text()

    assert '# 1.1.2 and 1.1.1 are on 1.1.x.\nbranch = "{series}.x"\n' in written
    assert (keys["commit-message"], "tag" in keys, "forward-merge" in keys["ship"]) == ("Ours", False, False)
    assert "up to date" in repo.release("init").out


@pytest.mark.parametrize("ours", ["[tool.rlrelease]\nremote = 'origin'\n", "[tool]\nrlrelease = { format = 1 }\n"])
def test_settings_in_pyproject_stay_valid(repo, ours):
    series(repo, "1.1", "1.1.x")
    repo.git("remote", "add", "origin", repo.path)
    repo.write({"pyproject.toml": f"{ours}\n[tool.other]\nkey = 1\n"})

    repo.release("init")

    assert until_bump(repo, "1.1.3")["branch"] == "1.1.x"
    assert (repo.path / "pyproject.toml").read_text().endswith("[tool.other]\nkey = 1\n")


def test_it_says_what_it_cannot_reproduce(repo):
    repo.commit("Start", {"version.txt": "0.1\n"})
    for version in ("1.0", "1.1"):
        release(repo, version, files={f"announce/{version}.txt": "Hello\n", "authors.txt": version[-1]})

    assert repo.release("init", "--json").json["unreproduced"] == [
        {"path": "announce/{version}.txt", "releases": ["1.1", "1.0"]},
        {"path": "authors.txt", "releases": ["1.1", "1.0"]},
    ]
