"""After the release: the next version, and the forward merge."""

import pytest

from tests.support.repos import Repository

from .habits import TODAY, files_of, fix, release, settle, switch
from .stories import statuses

pytestmark = pytest.mark.slow

SETTINGS = """
branch = "stable"
from-trunk = ["minor", "rc"]
[[changelog.files]]
path = "CHANGES.md"
reopen = "## Unreleased\\n\\n"
[ship]
next-version = "{major}.{minor}.{patch+1}.dev0"
next-trunk-version = "{major}.{minor+1}.0.dev0"
next-message = "Start {version} after {previous}"
forward-merge = "push"
"""
OLD = "## 1.0.0 (2025-01-02)\n\n- First.\n"
SHIP = ("ship", "1.0.1", "--yes", "--json")


@pytest.fixture
def project(repo):
    """1.0.0 is out. `stable` has a fix and the trunk a feature, each with its own version and changelog entry."""
    release(repo, "1.0.0", files={"CHANGES.md": OLD, "code.txt": "bug\n"})
    switch(repo, "stable", "main")
    repo.commit("Start 1.0.1", {"version.txt": "1.0.1.dev0\n", "CHANGES.md": f"## Unreleased\n\n- A fix.\n\n{OLD}"})
    fix(repo, "a")
    switch(repo, "main")
    repo.commit("Start 1.1", {"version.txt": "1.1.0.dev0\n", "CHANGES.md": f"## Unreleased\n\n- A feature.\n\n{OLD}"})
    settle(repo, SETTINGS)
    return repo


@pytest.fixture
def remote(project, tmp_path):
    bare = Repository.create(tmp_path / "origin.git", "--bare")
    project.git("remote", "add", "origin", bare.path)
    project.git("push", "-q", "--tags", "origin", "main", "stable")
    return bare


def on_stable(repo, message, files):
    switch(repo, "stable")
    repo.commit(message, files)
    switch(repo, "main")


def test_the_branch_goes_on_and_the_trunk_gains_the_release_but_keeps_its_version(project, remote):
    project.release(*SHIP)

    assert remote.subjects("v1.0.1..stable") == ["Start 1.0.2.dev0 after 1.0.1"]
    assert remote.git("show", "stable:version.txt") == "1.0.2.dev0"
    assert remote.git("show", "stable:CHANGES.md").startswith(f"## Unreleased\n\n## 1.0.1 ({TODAY})\n\n- A fix.")
    assert remote.sha("main^2") == remote.sha("v1.0.1^{commit}")
    assert remote.git("show", "main:version.txt") == "1.1.0.dev0"
    expected = f"## Unreleased\n\n- A feature.\n\n## 1.0.1 ({TODAY})\n\n- A fix.\n\n{OLD}"
    assert (project.path / "CHANGES.md").read_text() == expected
    assert (project.sha("main"), project.sha("stable")) == (remote.sha("main"), remote.sha("stable"))
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize(("on_trunk", "code"), [("First.", 0), ("The first.", 1)])
def test_the_branchs_correction_of_an_earlier_section_is_carried_over_or_handed_over(project, on_trunk, code):
    on_stable(
        project, "Correct", {"CHANGES.md": project.git("show", "stable:CHANGES.md").replace("First", "1st") + "\n"}
    )
    project.commit("Go on", {"CHANGES.md": f"## Unreleased\n\n- Features.\n\n{OLD}".replace("First.", on_trunk)})

    project.release(*SHIP, code=code)

    entries = [line for line in project.git("show", "main:CHANGES.md").split("\n") if line.startswith("- ")]
    assert entries == (["- Features.", "- The first."] if code else ["- Features.", "- A fix.", "- 1st."])


def test_a_second_release_merges_too(project, remote):
    project.release(*SHIP)
    changes = project.git("show", "stable:CHANGES.md").replace("Unreleased\n", "Unreleased\n\n- Another.\n")
    on_stable(project, "Fix b", {"CHANGES.md": f"{changes}\n"})

    project.release("ship", "1.0.2", "--yes")

    entries = [line for line in remote.git("show", "main:CHANGES.md").split("\n") if line.startswith("- ")]
    assert entries == ["- A feature.", "- Another.", "- A fix.", "- First."]


@pytest.mark.parametrize("until", ["push", "next"])
def test_another_clone_finishes_and_nothing_is_done_twice(project, remote, tmp_path, until):
    project.release(*SHIP, "--until", until)
    other = remote.clone(tmp_path / "other")
    settle(other, SETTINGS)

    assert "merge v1.0.1 into main" in other.release("ship", "1.0.1", code=2).err
    other.release(*SHIP)
    finished = remote.git("for-each-ref")
    steps = statuses(project.release("ship", "1.0.1", "--json").json)

    assert (steps["confirm"], steps["next"], steps["merge"]) == ("skipped", "present", "present")
    assert remote.git("for-each-ref") == finished
    assert remote.subjects("v1.0.1..stable") == ["Start 1.0.2.dev0 after 1.0.1"]


def test_the_merge_builds_on_the_remote_and_pushes_no_private_commit(project, remote, tmp_path):
    colleague = remote.clone(tmp_path / "colleague")
    fix(colleague, "theirs")
    colleague.git("push", "-q")
    private = fix(project, "private")

    project.release(*SHIP)

    assert {"theirs.txt", "a.txt"} <= set(files_of(remote, "main"))
    assert "private.txt" not in files_of(remote, "main")
    assert project.sha("main") == private


def test_a_backport_is_not_merged_back_over_later_work(project, remote):
    project.commit("Fix the code (#7)", {"code.txt": "fixed\n"})
    project.commit("Rewrite the code (#8)", {"code.txt": "rewritten\n"})
    project.git("push", "-q", "origin", "main")

    project.release(*SHIP, "--pick", "7")

    assert (remote.git("show", "v1.0.1:code.txt"), remote.git("show", "main:code.txt")) == ("fixed", "rewritten")
    assert "a.txt" in files_of(remote, "main")


def test_a_backport_that_the_branch_took_back_stays_on_the_trunk(project):
    original = project.commit("Fix the code (#7)", {"code.txt": "fixed\n"})
    switch(project, "stable")
    project.git("cherry-pick", "-x", original)
    project.git("revert", "--no-edit", "HEAD")
    switch(project, "main")

    project.release(*SHIP)
    assert (project.git("show", "v1.0.1:code.txt"), project.git("show", "main:code.txt")) == ("bug", "fixed")


def test_a_file_that_only_the_backport_changed_is_named(project):
    original = project.commit("Fix the code (#7)", {"code.txt": "fixed\n"})
    message = f"Fix the code (#7)\n\n(cherry picked from commit {original})"
    on_stable(project, message, {"code.txt": "fixed\n", "shim.txt": "for old code\n"})

    assert "passes over changes that v1.0.1 has in shim.txt" in project.release(*SHIP).err


def test_each_group_keeps_the_higher_of_its_versions(repo):
    release(repo, "1.0.0", files={"a/version.txt": "2.0.0\n", "b/version.txt": "3.0.0\n"})
    repo.git("branch", "stable")
    repo.commit("Go on", {"version.txt": "1.1.0.dev0\n", "a/version.txt": "2.1.0.dev0\n"})
    groups = "".join(f'[version.groups.{name}]\nsites = [{{ path = "{name}/version.txt" }}]\n' for name in "ab")
    main = '[version]\nsites = [{ path = "version.txt" }]\n'
    settle(repo, f'branch = "stable"\n{main}{groups}[ship]\nforward-merge = "push"')

    repo.release(*SHIP, "--also", "a=2.0.1", "--also", "b=3.0.1")
    assert [repo.git("show", f"main:{name}/version.txt") for name in "ab"] == ["2.1.0.dev0", "3.0.1"]


def test_a_real_conflict_is_handed_over_with_the_release_out(project, remote):
    on_stable(project, "Fix it one way", {"code.txt": "one way\n"})
    project.commit("Fix it another way", {"code.txt": "another way\n"})
    project.git("push", "-q", "origin", "main")
    trunk = remote.sha("main")

    assert "conflicts in code.txt" in project.release("ship", "1.0.1", "--yes", code=1).out
    assert (remote.sha("main"), remote.git("tag", "--list", "v1.0.1")) == (trunk, "v1.0.1")
    project.git("merge", "-q", "-X", "ours", "-m", "By hand", "v1.0.1")
    project.git("push", "-q", "origin", "main")
    assert project.release(*SHIP).json["shipped"]


@pytest.mark.parametrize(
    ("path", "on_branch", "beside", "code"),
    [
        ("guide.rst", "Use Jinja for pages.\n", {}, 0),
        ("guide.rst", "Use Jinja2 for pages. Never trust their input.\n", {}, 1),
        ("guide.rst", "Use Jinja2 for mails.\n", {}, 1),
        ("guide.py", "Use Jinja for pages.\n", {}, 1),
        ("yarn.lock", "Anything\n", {}, 0),
        ("yarn.lock", "Anything\n", {"package.json": "{}\n"}, 1),
    ],
)
def test_the_trunks_side_stands_only_where_nothing_is_lost(repo, path, on_branch, beside, code):
    release(repo, "1.0.0", files={path: "Use Jinja2 for pages.\n"})
    repo.git("branch", "stable")
    on_stable(repo, "Reword", {path: on_branch, **beside})
    repo.commit("Rewrite", {path: "Templates make the pages.\n", "version.txt": "1.1.0.dev0\n"})
    settle(repo, 'branch = "stable"\n[ship]\nforward-merge = "push"')

    done = repo.release("ship", "1.0.1", code=code)

    assert repo.git("show", f"main:{path}") == "Templates make the pages."
    assert path in (done.out if code else repo.git("log", "-1", "--format=%b", "main"))


@pytest.mark.parametrize("conflict", [False, True])
def test_a_pull_request_is_opened_once(project, github, conflict):
    if conflict:
        on_stable(project, "Fix it one way", {"code.txt": "one way\n"})
        project.commit("Fix it another way", {"code.txt": "another way\n"})
    hosted = github.host(project, by_path=True)
    settle(project, SETTINGS.replace('"push"', '"pull-request"'))
    trunk = hosted.bare.sha("main")

    for status in ("done", "present"):
        assert statuses(project.release(*SHIP).json)["merge"] == status

    (pull,) = hosted.pulls.values()
    assert (pull.title, "code.txt" in pull.body) == ("Merge v1.0.1 into main", conflict)
    assert hosted.bare.sha("merge/v1.0.1" if conflict else "merge/v1.0.1^2") == hosted.bare.sha("v1.0.1^{commit}")
    assert hosted.bare.sha("main") == trunk


def test_a_pull_request_without_github_is_found_out_before_the_tag(project, remote):
    settle(project, SETTINGS.replace('"push"', '"pull-request"'))
    before = project.git("for-each-ref")

    assert "needs a GitHub remote" in project.release(*SHIP, code=2).err
    assert project.git("for-each-ref") == before


def test_the_trunk_goes_on_after_its_own_release_but_not_after_a_candidate(project):
    steps = statuses(project.release("ship", "1.1.0rc1", "--json").json)
    assert (steps["next"], steps["merge"], project.git("show", "main:version.txt")) == (
        "skipped",
        "skipped",
        "1.1.0rc1",
    )

    project.commit("More", {"CHANGES.md": "## Unreleased\n\n- More.\n\n" + (project.path / "CHANGES.md").read_text()})
    project.release("ship", "1.1.0")
    assert project.subjects("v1.1.0..main") == ["Start 1.2.0.dev0 after 1.1.0"]


def test_a_trunk_that_a_merge_brings_to_the_release_goes_on_too(project):
    settle(project, SETTINGS.replace('branch = "stable"\nfrom-trunk = ["minor", "rc"]', ""))

    assert statuses(project.release("ship", "1.1.0", "--json").json)["next"] == "skipped"
    assert project.git("show", "main:version.txt") == "1.2.0.dev0"
    assert project.git("show", "main:CHANGES.md").startswith("## Unreleased\n\n## 1.1.0")


def test_the_trunk_goes_on_after_a_merge_by_hand(project):
    settle(project, SETTINGS.replace('branch = "stable"\nfrom-trunk = ["minor", "rc"]', ""))
    project.release("ship", "1.1.0", "--until", "tag")
    project.git("merge", "-q", "v1.1.0")

    project.release("ship", "1.1.0")
    assert project.git("show", "main:version.txt") == "1.2.0.dev0"


def test_the_trunk_goes_on_though_the_series_got_its_branch_meanwhile(project):
    settle(project, SETTINGS.replace('"stable"', '"{series}.x"'))
    project.release("ship", "1.1.0", "--until", "tag")
    project.git("branch", "1.1.x", "v1.1.0")

    project.release("ship", "1.1.0")
    assert project.git("show", "main:version.txt") == "1.2.0.dev0"


def test_a_rehearsal_merges_only_its_copy(project, remote):
    before = project.git("for-each-ref"), remote.git("for-each-ref")

    assert statuses(project.release("ship", "1.0.1", "--rehearse", "--json").json)["merge"] == "done"
    assert (project.git("for-each-ref"), remote.git("for-each-ref")) == before


@pytest.mark.parametrize("template", ["{version}", "next", "0.1.dev0", "{date}", "{minor+}"])
def test_a_next_version_that_makes_no_sense_stops_it_before_anything(project, template):
    settle(project, SETTINGS.replace("{major}.{minor}.{patch+1}.dev0", template))
    before = project.state()

    assert "next-version" in project.release(*SHIP, code=2).err
    assert project.state() == before
